"""Works out, from annotations and constructors, which classes an object whose attribute is read may have."""

import ast
from collections.abc import Iterable, Iterator

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.mentions import Mention, spelling
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import COMPREHENSIONS, bound_by, own_nodes, parameters_of, scope_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS, Function, dotted_name, parse_annotation

# Classes of the repository, and the dotted names of others. None if it may be anything.
Classes = frozenset[Symbol | str] | None
_LITERALS = {ast.List: "list", ast.ListComp: "list", ast.Dict: "dict", ast.DictComp: "dict", ast.JoinedStr: "str"}
_LITERALS |= {ast.Set: "set", ast.SetComp: "set", ast.Tuple: "tuple"}
_MAKE_THEIR_OWN = ("open", "list", "dict", "set", "tuple", "str", "bytes", "sorted")
# The other names of `typing` describe what an object can do, which any class may.
_CONCRETE_IN_TYPING = ("IO", "TextIO", "BinaryIO", "List", "Dict", "Set", "Tuple", "Deque", "Pattern", "Match")
_LOCAL_SCOPES = (*FUNCTIONS, ast.Lambda, *COMPREHENSIONS)
_MOST_DEPTH = 6


def receiver_of(place: Mention) -> Classes:
    """For the mention of an attribute, the classes of the object that it is read from."""
    return classes_of(place.node.value, place) if isinstance(place.node, ast.Attribute) else None


def is_of_another_class(place: Mention, family: list[Symbol]) -> bool:
    """Whether the object is known not to be an instance of any of these."""
    found, bases = receiver_of(place), {name for each in family for name in place.program.ancestry(each).other_bases}
    plain_bases = {name.rpartition(".")[2].lower() for name in bases}
    is_a_stream = any(name.startswith("io.") for name in bases)
    return found is not None and not any(
        each in family if isinstance(each, Symbol) else each.rpartition(".")[2].lower() in plain_bases or is_a_stream
        for each in found
    )


def classes_of(node: ast.expr | None, place: Mention, depth: int = 0) -> Classes:
    """The classes that the value of an expression may have. `place` is any mention in the same scope."""
    program = place.program
    match node:
        case _ if depth > _MOST_DEPTH or node is None:
            return None
        case ast.Constant():
            return frozenset([] if node.value is None else [type(node.value).__name__])
        case ast.IfExp(body=first, orelse=second) | ast.BoolOp(values=[first, second]):
            return _either(classes_of(part, place, depth + 1) for part in (first, second))
        case ast.Name(id=name) if scope := _scope_that_binds(name, place):
            return _of_local(name, scope, place, depth + 1) if isinstance(scope, FUNCTIONS) else None
        case ast.Call(func=ast.Name(id="super")) if owner := program.owner(place.holder):
            return frozenset([owner])
        case ast.Call():
            return _of_result(node.func, place, depth + 1)
        case _ if (meaning := place.meaning_of(node)) and (symbol := meaning.symbol) and meaning.is_stable:
            return frozenset([symbol]) if symbol.is_class else _of_member(program, symbol, depth + 1)
        case ast.Attribute():
            owners = classes_of(node.value, place, depth + 1)
            return _either(_of_attribute(program, owner, node.attr, depth + 1) for owner in owners or ())
    return frozenset([_LITERALS[type(node)]]) if type(node) in _LITERALS else None


def _either(choices: Iterable[Classes]) -> Classes:
    found = list(choices)
    return None if not found or None in found else frozenset(each for classes in found for each in classes or ())


def _scope_that_binds(name: str, place: Mention) -> ast.AST | None:
    scopes = (each.node for each in place.outwards() if isinstance(each.node, _LOCAL_SCOPES))
    return next((scope for scope in scopes if name in scope_of(scope).locals), None)


def _of_local(name: str, function: Function, place: Mention, depth: int) -> Classes:
    """The classes of a local variable: its declared type, or else those of all its values if each is understood."""
    parameters = parameters_of(function.args)
    owner = place.program.owner(place.holder)
    if owner and parameters and parameters[0].arg == name in ("self", "cls"):
        return frozenset([owner])
    nodes = list(own_nodes(function.body))
    starred = (function.args.vararg, function.args.kwarg)
    declared = [each.annotation for each in parameters if each.arg == name and each not in starred]
    declared += [n.annotation for n in nodes if isinstance(n, ast.AnnAssign) and dotted_name(n.target) == name]
    if declared:
        return _either(_of_annotation(place.program, place.path, each) for each in declared)
    values = list(_values_given_to(name, nodes))
    bindings = sum(isinstance(node, ast.Name) and name in bound_by(node) for node in nodes)
    return _either(classes_of(value, place, depth) for value in values) if len(values) == bindings else None


def _values_given_to(name: str, nodes: list[ast.AST]) -> Iterator[ast.expr]:
    for node in nodes:
        if isinstance(node, ast.Assign):
            yield from (node.value for target in node.targets if dotted_name(target) == name)
        elif isinstance(node, ast.withitem) and node.optional_vars and dotted_name(node.optional_vars) == name:
            # Other context managers may give something other than themselves.
            is_a_file = dotted_name(getattr(node.context_expr, "func", node.context_expr)) == "open"
            yield from [node.context_expr] if is_a_file else []


def _of_result(callee: ast.expr, place: Mention, depth: int) -> Classes:
    program, meaning = place.program, place.meaning_of(callee)
    if meaning and meaning.own_class:
        return frozenset([meaning.own_class])
    if meaning and meaning.origin in (Origin.BUILTIN, Origin.EXTERNAL):
        is_a_class = meaning.name.rpartition(".")[2][:1].isupper()
        return frozenset([meaning.name]) if is_a_class or meaning.name in _MAKE_THEIR_OWN else None
    functions = [meaning.symbol] if meaning and meaning.symbol else []
    if not functions and isinstance(callee, ast.Attribute):
        owners = classes_of(callee.value, place, depth) or ()
        functions = [program.inherited_member(c, callee.attr) if isinstance(c, Symbol) else None for c in owners]
    nodes = ((each, each and program.function(each)) for each in functions)
    return _either(node and each and _of_annotation(program, each.path, node.returns) for each, node in nodes)


def _of_attribute(program: Program, owner: Symbol | str, name: str, depth: int) -> Classes:
    if isinstance(owner, str):
        return None
    places = ((each, place) for each in program.ancestry(owner).classes for place in spelling(program, each.path, name))
    own = (place for each, place in places if place.holder.owner == each.qualname and place.function)
    stores = [place for place in own if isinstance(getattr(place.node, "ctx", None), ast.Store)]
    for place in stores:
        if isinstance(place.around, ast.AnnAssign):
            return _of_annotation(program, place.path, place.around.annotation)
    member = program.inherited_member(owner, name)
    choices = [_of_member(program, member, depth)] if member else []
    is_declared = member and any(not isinstance(node, ast.Assign) for node in program.definitions(member))
    for place in () if is_declared else stores:
        choices.append(classes_of(place.around.value, place, depth) if isinstance(place.around, ast.Assign) else None)
    return _either(choices)


def _of_member(program: Program, symbol: Symbol, depth: int) -> Classes:
    """The classes of a variable's value, or of what a property gives."""
    node = next(iter(program.definitions(symbol)), None)
    if isinstance(node, FUNCTIONS):
        is_property = any((dotted_name(each) or "").endswith("property") for each in node.decorator_list)
        return _of_annotation(program, symbol.path, node.returns) if is_property else None
    if isinstance(node, ast.AnnAssign):
        return _of_annotation(program, symbol.path, node.annotation)
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name) and len(symbol.spans) == 1:
        return classes_of(node.value, Mention(program, symbol.path, node, None), depth)
    return None


def _of_annotation(program: Program, path: str, node: ast.expr | None) -> Classes:
    match node:
        case None:
            return None
        case ast.Constant(value=None):
            return frozenset()
        case ast.Constant(value=str(text)):
            return _of_annotation(program, path, parse_annotation(text))
        case ast.BinOp(op=ast.BitOr()):
            return _either(_of_annotation(program, path, part) for part in (node.left, node.right))
    meaning = program.as_type_checked.resolve_expression(path, node.value if isinstance(node, ast.Subscript) else node)
    if meaning and meaning.symbol:
        is_a_protocol = any("Protocol" in base for base in program.ancestry(meaning.symbol).other_bases)
        return frozenset([meaning.symbol]) if meaning.own_class and not is_a_protocol else None
    module, _, name = (meaning.name if meaning else "").rpartition(".")
    if module == "typing" and name in ("Optional", "Union") and isinstance(node, ast.Subscript):
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return _either(_of_annotation(program, path, part) for part in parts)
    is_abstract = module.startswith(("typing", "collections.abc", "contextlib")) and name not in _CONCRETE_IN_TYPING
    return None if name in ("", "object", "type") or is_abstract else frozenset([f"{module}.{name}".lstrip(".")])
