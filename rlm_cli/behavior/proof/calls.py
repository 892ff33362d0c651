"""Calls: of builtins that the prover knows, of helpers that it inlines, and of everything else."""

import ast
from dataclasses import dataclass

from rlm_cli.analysis.program import Meaning, Origin
from rlm_cli.analysis.scopes import defaults_of, free_names, mangled, parameters_of, scope_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import dotted_name
from rlm_cli.behavior.proof.builtins import RESULT_KINDS, STR_METHODS, call_builtin, non_negative
from rlm_cli.behavior.proof.flow import Jump
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.operators import by_kind
from rlm_cli.behavior.proof.renamed_members import members_meant, renamed_keywords
from rlm_cli.behavior.proof.terms import Kind, NoProofError, Term

_MOST_DEPTH = 4
_GUARDS = ("isinstance", "type", "hasattr", "getattr", "callable")
# An unchanged helper is the same on both sides as it is. Looking inside helps only if it is small.
_MOST_TOKENS_OF_AN_UNCHANGED_HELPER = 250


@dataclass(frozen=True)
class _Arguments:
    # For each value: "" if positional, its keyword, or the stars that unpack it.
    labels: tuple[str, ...]
    values: list[Term]

    @property
    def are_positional(self) -> bool:
        return not any(self.labels)

    def in_new_words(self, m: Machine, callees: list[Symbol]) -> "_Arguments":
        """With the keywords that the head uses for the same parameters."""
        renamed = {} if self.are_positional else renamed_keywords(m.program, callees)
        return _Arguments(tuple(renamed.get(label, label) for label in self.labels), self.values)


def call(m: Machine, node: ast.Call) -> Term:
    if meaning := static_meaning(m, node.func):
        return _call_global(m, meaning, node)
    if not isinstance(node.func, ast.Attribute):
        callee = m.narrow(m.evaluate(node.func))
        is_global = callee.op == "opaque" and not callee.args and callee.detail[0] == "global"
        return _opaque(m, callee.detail[1] if is_global else None, callee, _arguments(m, node))
    holder, name = m.narrow(m.evaluate(node.func.value)), node.func.attr
    if m.method.is_deep and (result := _call_own_method(m, holder, name, node)):
        return result
    if holder.kind is Kind.LIST and name == "append" and len(node.args) == 1 and _is_plain(node):
        m.mark("append", holder, m.evaluate(node.args[0]))
        return m.terms.none
    if holder.kind is Kind.STR and hasattr("", name):
        arguments = _arguments(m, node)
        kind = STR_METHODS.get((name, len(arguments.values)))
        if kind and arguments.are_positional and all(value.kind is Kind.STR for value in arguments.values):
            return m.terms.opaque(("str", name), holder, *arguments.values, kind=kind)
        return _opaque(m, ("str", name), holder, arguments)
    method = read_attribute(m, holder, name)
    callees = members_meant(m.program, m.frame.symbol, name) if node.keywords and m.program.is_base else []
    return _opaque(m, m.attribute_name(holder, name), method, _arguments(m, node).in_new_words(m, callees))


def read_attribute(m: Machine, holder: Term, name: str) -> Term:
    if m.receiver and holder is m.receiver[0] and name in m.fields:
        return m.field(name)
    return m.effect(("attribute", m.attribute_name(holder, name)), holder)


def static_meaning(m: Machine, node: ast.expr) -> Meaning | None:
    """For a global name, or for a function reached through modules that are imported at the top."""
    written = dotted_name(node)
    if written is None or m.home_of(top := written.partition(".")[0]):
        return None
    if not isinstance(node, ast.Attribute):
        return m.meaning_of(top)
    if any(mangled(part, m.frame.symbol.owner) != part for part in written.split(".")):
        return None
    holder = m.program.resolve_expression(m.path, node.value)
    is_imported_whole = all(
        item.name is None for item in m.program.module(m.path).imports.get(written.rpartition(".")[0], [])
    )
    is_module = holder and (
        holder.origin is Origin.MODULE or holder.name == "os.path" or (is_imported_whole and written.count(".") == 1)
    )
    return m.program.resolve_expression(m.path, node) if is_module else None


def _call_global(m: Machine, meaning: Meaning, node: ast.Call) -> Term:
    name, symbol = meaning.name if meaning.origin is Origin.BUILTIN else "", meaning.symbol
    if name in ("vars", "dir") and not node.args:
        raise NoProofError(f"it uses {name}(), which sees frames")
    if name == "super" and not node.args:
        return _super(m)
    if meaning.name == "typing.cast" and len(node.args) == 2 and _is_plain(node) and m.method.is_deep:
        for name in sorted(free_names(node.args[0])):  # The type does nothing, but it must exist.
            m.load(name)
        return m.evaluate(node.args[1])
    if (
        symbol
        and meaning.is_stable
        and meaning.is_certain
        and m.method.is_deep
        and _can_inline(m, symbol, node, skipped=0)
    ):
        return _inline(m, symbol, _arguments(m, node))
    callee, arguments = m.load_global(meaning), _arguments(m, node).in_new_words(m, [symbol] if symbol else [])
    if not (name and arguments.are_positional):
        return _opaque(m, meaning.key, callee, arguments)

    if name in _GUARDS and arguments.values:
        m.guard_against(arguments.values[0])

    def apply(*values: Term) -> Term:
        if known := call_builtin(m, name, list(values)):
            return known
        result = _opaque(m, meaning.key, callee, _Arguments(arguments.labels, list(values)), RESULT_KINDS.get(name))
        return non_negative(m, result) if name == "len" else result

    return by_kind(m, apply, *arguments.values)


def _call_own_method(m: Machine, holder: Term, name: str, node: ast.Call) -> Term | None:
    member = m.member_of_receiver(holder, name)
    function = member and m.program.function(member)
    if not member or not function or _may_be_overridden(m, member):
        return None
    decorators = [dotted_name(decorator) for decorator in function.decorator_list]
    if decorators not in ([], ["staticmethod"]):
        return None
    m.reliance.assumptions.add(f"self.{name} is the method that {member.owner} defines")
    arguments = _arguments(m, node)
    if not _can_inline(m, member, node, skipped=0 if decorators else 1):
        return _opaque(m, ("method", m.attribute_name(holder, name)), holder, arguments)
    bound = arguments if decorators else _Arguments(("", *arguments.labels), [holder, *arguments.values])
    return _inline(m, member, bound)


def _may_be_overridden(m: Machine, member: Symbol) -> bool:
    """A subclass anywhere, or the instance itself, may replace any method but a mangled one or one that is new."""
    is_new = not m.program.is_base and m.program.change.old_self(member) is None
    return not is_new and mangled(member.short_name, member.owner) == member.short_name


def _super(m: Machine) -> Term:
    owner, frame = m.program.owner(m.frame.symbol), m.frame
    if not owner or not frame.first_parameter or frame.parent:
        raise NoProofError("it calls super() outside a method's own body")
    m.reliance.symbols.add((m.program.is_base, owner))
    return m.effect(("super", m.program.key(owner)), m.load(frame.first_parameter))


def _opaque(m: Machine, hint: object, callee: Term, arguments: _Arguments, kind: Kind | None = None) -> Term:
    """The hint keeps the solver from wondering whether calls of differently named things are the same call."""
    return m.effect(("call", hint, arguments.labels), callee, *arguments.values, kind=kind or Kind.UNKNOWN)


def _arguments(m: Machine, node: ast.Call) -> _Arguments:
    labels, values = [], []
    for label, part in _labelled(node):
        value = m.evaluate(part)
        labels.append(label)
        # Unpacking runs code before the later arguments are evaluated, except for a lone *argument.
        values.append(m.effect(("unpack", label, len(node.args)), value) if label.startswith("*") else value)
    return _Arguments(tuple(labels), values)


def _labelled(node: ast.Call) -> list[tuple[str, ast.expr]]:
    positional = [("*", arg.value) if isinstance(arg, ast.Starred) else ("", arg) for arg in node.args]
    return [*positional, *((keyword.arg or "**", keyword.value) for keyword in node.keywords)]


def _is_plain(node: ast.Call) -> bool:
    return not any(label for label, _ in _labelled(node))


def _can_inline(m: Machine, symbol: Symbol, node: ast.Call, skipped: int) -> bool:
    function = m.program.function(symbol)
    if not isinstance(function, ast.FunctionDef) or symbol in m.inlining or len(m.inlining) > _MOST_DEPTH:
        return False
    if scope_of(function).is_generator or (function.decorator_list and not symbol.owner):
        return False
    if "stacklevel" in symbol.content:  # What it reports depends on how deep it is called.
        return False
    change = m.program.change
    twin = (change.new_self if m.program.is_base else change.old_self)(symbol)
    if twin and twin.content == symbol.content and len(symbol.content) > _MOST_TOKENS_OF_AN_UNCHANGED_HELPER:
        return False
    return _bind(function.args, ("",) * skipped + tuple(label for label, _ in _labelled(node))) is not None


def _bind(signature: ast.arguments, labels: tuple[str, ...]) -> dict[str, int | ast.expr] | None:
    """For each parameter, which argument it gets or its constant default. None if the call is not that simple."""
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    keywords = {parameter.arg for parameter in (*signature.args, *signature.kwonlyargs)}
    if signature.vararg or signature.kwarg or labels.count("") > len(positional):
        return None
    # In a class, Python mangles the name of a parameter and not the keyword that is meant for it.
    if any(label and (label not in keywords or label.startswith("__")) for label in labels):
        return None
    bound: dict[str, int | ast.expr] = {label or positional[index]: index for index, label in enumerate(labels)}
    constants = {name: node for name, node in defaults_of(signature).items() if is_constant(node)}
    is_whole = len(bound) == len(labels) and len(constants | bound) == len(parameters_of(signature))
    return {**constants, **bound} if is_whole else None


def is_constant(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return isinstance(node.operand, ast.Constant) and isinstance(node.operand.value, int | float)
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Tuple) and all(map(is_constant, node.elts)))


def _inline(m: Machine, symbol: Symbol, arguments: _Arguments) -> Term:
    function = m.program.function(symbol)
    bound = function and _bind(function.args, arguments.labels)
    assert function and bound is not None
    m.inlining.append(symbol)
    m.reliance.consumed.add(symbol)
    with m.entered(scope_of(function), symbol) as frame, m.collecting() as exits:
        names = [parameter.arg for parameter in parameters_of(function.args)]
        frame.first_parameter = names[0] if names else None
        for name in names:
            source = bound[name]
            m.store(name, arguments.values[source] if isinstance(source, int) else m.evaluate(source))
        m.execute(function.body)
        m.leave(Jump.RETURN)
    m.inlining.pop()
    value = m.resume(exits, Jump.RETURN)
    m.rethrow(exits)
    m.state.variables = {key: held for key, held in m.state.variables.items() if key[0] != frame.number}
    return value
