"""Works out which names a function, class or comprehension binds, and which it takes from around it.

For example:

    def counter(start):      # locals: start, total, add. cells: total, since `add` sees it change.
        total = start
        def add(n):          # locals: n. free: total, print. assigned_free: total.
            nonlocal total
            print(total := total + n)
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_cli.analysis.syntax import DEFINITIONS, FUNCTIONS, IMPORTS

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (*DEFINITIONS, ast.Lambda, *COMPREHENSIONS)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Delete, *IMPORTS, *DEFINITIONS)
_Position = tuple[float, float]
_FIRST: _Position = (0, 0)
_LAST: _Position = (float("inf"), 0)


class _Occurrence(NamedTuple):
    position: _Position
    # The outermost loop around it, in which an earlier line may run after a later one.
    loop: ast.AST | None


@dataclass
class Scope:
    # In the order in which they first appear.
    locals: list[str] = field(default_factory=list)
    globals: set[str] = field(default_factory=set)
    # What it, or a scope inside it, uses from further out.
    free: set[str] = field(default_factory=set)
    # The free names that an inner function uses, perhaps after this scope has ended.
    captured: set[str] = field(default_factory=set)
    assigned_free: set[str] = field(default_factory=set)
    # Locals that an inner function can see change. The others can be captured by value.
    cells: set[str] = field(default_factory=set)
    is_generator: bool = False


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
    return [parameter for parameter in every if parameter]


def defaults_of(arguments: ast.arguments) -> dict[str, ast.expr]:
    positional = [*arguments.posonlyargs, *arguments.args]
    pairs = [
        *zip(positional[len(positional) - len(arguments.defaults) :], arguments.defaults, strict=True),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def bound_by(node: ast.AST) -> list[str]:
    """The names that this very node binds or unbinds."""
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    if isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
        return [node.name] if node.name else []
    return [node.rest] if isinstance(node, ast.MatchMapping) and node.rest else []


def evaluated_outside(node: ast.AST) -> list[ast.expr]:
    """The parts of a scope's node that the scope around it evaluates. Annotations are left out."""
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *(keyword.value for keyword in node.keywords)]
    if isinstance(node, (*FUNCTIONS, ast.Lambda)):
        return [*getattr(node, "decorator_list", []), *defaults_of(node.args).values()]
    return [node.generators[0].iter] if isinstance(node, COMPREHENSIONS) else []


def annotations_in(node: ast.AST) -> list[ast.expr]:
    """The annotations of this very function or variable."""
    if isinstance(node, FUNCTIONS):
        return list(filter(None, [*(parameter.annotation for parameter in parameters_of(node.args)), node.returns]))
    return [node.annotation] if isinstance(node, ast.AnnAssign) else []


def inner_annotations(node: ast.AST) -> Iterator[ast.expr]:
    """The annotations that calling a function evaluates: those of the functions and classes that it defines."""
    body = node.body if isinstance(node, FUNCTIONS) else []
    for part in (part for statement in body for part in ast.walk(statement)):
        annotated = part.body if isinstance(part, ast.ClassDef) else [part] if isinstance(part, FUNCTIONS) else []
        yield from (annotation for each in annotated for annotation in annotations_in(each))


def mangled(name: str, owner: str) -> str:
    """What Python makes of a name that is written inside a class: `__total` in `Cart` is `_Cart__total`."""
    prefix = owner.rpartition(".")[2].lstrip("_")
    return f"_{prefix}{name}" if prefix and name.startswith("__") and not name.endswith("__") else name


def own_nodes(nodes: list[ast.AST] | list[ast.stmt]) -> Iterator[ast.AST]:
    """Every node that runs in the same scope as these, in source order."""
    pending: list[ast.AST] = list(reversed(nodes))
    while pending:
        yield (node := pending.pop())
        pending += reversed(_children(node))


def assigned_in(nodes: list[ast.AST] | list[ast.stmt]) -> list[str]:
    """The names that these nodes bind in the scope in which they stand."""
    names = []
    for node in own_nodes(nodes):
        names += bound_by(node) + (_walruses(node) if isinstance(node, COMPREHENSIONS) else [])
    return list(dict.fromkeys(names))


def scope_of(node: ast.AST) -> Scope:
    """The scope that a node opens. It is kept on the node, and so released with the tree."""
    if "_rlm_scope" not in vars(node):
        vars(node)["_rlm_scope"] = _ScopeBuilder(node).scope
    return vars(node)["_rlm_scope"]


def free_names(node: ast.AST) -> set[str]:
    """The names that a statement or expression takes from the scope in which it stands."""
    names = set()
    for part in own_nodes([node]):
        if isinstance(part, SCOPES):
            names |= scope_of(part).free
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load):
            names.add(part.id)
    return names


class _ScopeBuilder:
    def __init__(self, node: ast.AST) -> None:
        self.scope = scope = Scope()
        self._bindings: dict[str, list[_Occurrence]] = {}
        self._captures: dict[str, list[_Occurrence]] = {}
        self._used: set[str] = set()
        self._outer: set[str] = set()
        self._assigned_inside: set[str] = set()
        if isinstance(node, (*FUNCTIONS, ast.Lambda)):
            self._bindings = {parameter.arg: [_Occurrence(_FIRST, None)] for parameter in parameters_of(node.args)}
        if isinstance(node, COMPREHENSIONS):
            self._outer.update(_walruses(node))
        for part in _inside(node):
            self._visit(part, None, node if isinstance(node, COMPREHENSIONS) else None)
        scope.locals = [name for name in self._bindings if name not in self._outer | scope.globals]
        own = set() if isinstance(node, ast.ClassDef) else set(scope.locals)
        scope.free = (self._used | self._outer | scope.globals) - own
        scope.captured = set(self._captures) - own
        scope.assigned_free = (self._outer | self._assigned_inside) - own
        scope.cells = {name for name in own if name in self._captures and self._may_change_later(name)}

    def _visit(self, node: ast.AST, statement: ast.AST | None, loop: ast.AST | None) -> None:
        statement = node if isinstance(node, _SIMPLE) else statement
        loop = loop or (node if isinstance(node, _LOOPS) else None)
        for name in bound_by(node):
            self._bindings.setdefault(name, []).append(_Occurrence(_end(statement or node), loop))
        if isinstance(node, ast.Name):
            self._used.add(node.id)
        elif isinstance(node, ast.NamedExpr):  # It may run after code that stands later.
            self._bindings.setdefault(node.target.id, []).append(_Occurrence(_LAST, loop))
        elif isinstance(node, ast.Global):
            self.scope.globals.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            self._outer.update(node.names)
        elif isinstance(node, ast.Yield | ast.YieldFrom):
            self.scope.is_generator = True
        elif isinstance(node, SCOPES):
            self._take_inner(node, loop)
        for child in _children(node):
            self._visit(child, statement, loop)

    def _take_inner(self, node: ast.stmt | ast.expr, loop: ast.AST | None) -> None:
        inner = scope_of(node)
        runs_now = isinstance(node, COMPREHENSIONS) and not isinstance(node, ast.GeneratorExp)
        self._used |= inner.free
        for name in _walruses(node) if isinstance(node, COMPREHENSIONS) else []:
            self._bindings.setdefault(name, []).append(_Occurrence(_LAST, loop))
        for name in inner.captured if runs_now else inner.free:
            self._captures.setdefault(name, []).append(_Occurrence((node.lineno, node.col_offset), loop))
        self._assigned_inside |= inner.assigned_free

    def _may_change_later(self, name: str) -> bool:
        return name in self._assigned_inside or any(
            bound_at > captured_at or (loop is not None and loop is other_loop)
            for bound_at, loop in self._bindings[name]
            for captured_at, other_loop in self._captures[name]
        )


def _inside(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, COMPREHENSIONS):
        clauses = [part for clause in node.generators for part in (clause.iter, clause.target, *clause.ifs)]
        return [*clauses[1:], *([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])]
    body = vars(node)["body"]
    return body if isinstance(body, list) else [body]


def _children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.AnnAssign):
        return [node.target, *filter(None, [node.value])]
    return list(evaluated_outside(node) if isinstance(node, SCOPES) else ast.iter_child_nodes(node))


def _walruses(comprehension: ast.AST) -> list[str]:
    """The names that `:=` binds in a comprehension, which belong to the function around it."""
    names = []
    for node in own_nodes(_inside(comprehension)):
        if isinstance(node, ast.NamedExpr):
            names.append(node.target.id)
        elif isinstance(node, COMPREHENSIONS):
            names += _walruses(node)
    return names


def _end(node: ast.AST) -> _Position:
    return getattr(node, "end_lineno", None) or 0, getattr(node, "end_col_offset", None) or 0
