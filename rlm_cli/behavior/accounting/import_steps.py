"""Unrolls a module into the steps that importing it takes. A step that is the same on both sides has the same key."""

import ast
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from rlm_cli.analysis.bindings import builds_exports, is_for_type_checkers
from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.scopes import annotations_in, assigned_in, evaluated_outside, free_names
from rlm_cli.analysis.symbols import Symbol, assigned_names
from rlm_cli.analysis.syntax import BLOCKS, DEFINITIONS, FUNCTIONS, IMPORTS, is_text, tokens


class StepKind(Enum):
    DEFINITION = auto()
    IMPORT = auto()
    # Any other statement. One with blocks is a single step, in which definitions count by name only.
    STATEMENT = auto()


@dataclass(frozen=True, eq=False)
class Step:
    kind: StepKind
    key: Hashable
    node: ast.stmt
    # What it defines. For other steps, the module or class whose body it stands in.
    symbol: Symbol
    imports: tuple[Import, ...] = ()
    # For each name that it reads, how often its scope has bound that name so far.
    sees: Mapping[str, int] = field(default_factory=dict)

    @property
    def description(self) -> str:
        if self.kind is StepKind.IMPORT:
            return f"importing {self.imports[0].target}"
        if self.kind is StepKind.DEFINITION:
            return f"defining {self.symbol.name}"
        return f"`{ast.unparse(self.node).splitlines()[0][:50]}` in {self.symbol.name}"


@computed_once
def steps_of(program: Program, path: str) -> list[Step]:
    """A module's steps in the order in which they run. The steps of a class's body follow the class."""
    return list(_steps(program, program.symbols(path)[""], program.module(path).tree.body))


def _running(block: list[ast.stmt]) -> list[ast.stmt]:
    """The statements of a block without those that do nothing when it runs."""
    chosen = (part for node in block for part in (_running(node.orelse) if is_for_type_checkers(node) else [node]))
    return [node for node in chosen if not is_text(node) and not isinstance(node, ast.Pass)]


def is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def inner_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """The statements in the blocks of an `if`, `try`, `for` or the like, one level down."""
    for child in (child for block in BLOCKS for child in _running(getattr(node, block, []))):
        yield from [child] if isinstance(child, ast.stmt) else inner_statements(child)


def outside_functions(node: ast.AST) -> list[str]:
    """A node's tokens without its docstrings and the bodies of its functions."""
    own = [value for name, value in ast.iter_fields(node) if name not in BLOCKS]
    blocks = [] if isinstance(node, FUNCTIONS) else [getattr(node, block, []) for block in BLOCKS]
    inner = (word for block in blocks for child in block if not is_text(child) for word in outside_functions(child))
    return [type(node).__name__, *tokens(own), *inner, "end"]


def _steps(program: Program, scope: Symbol, body: list[ast.stmt]) -> Iterator[Step]:
    bound: Counter[str] = Counter()
    for node in _running(body):
        sees = {name: bound[name] for name in _names_read(program, scope, node)}
        if isinstance(node, IMPORTS) and not scope.qualname:
            for item in program.module(scope.path).imports_in(node):
                yield Step(StepKind.IMPORT, _source_key(program, scope.path, item), node, scope, (item,))
        elif defined := _defined_by(program, scope, node):
            if scope.qualname or not builds_exports(node):
                yield from (Step(StepKind.DEFINITION, program.key(each), node, each, sees=sees) for each in defined)
            if isinstance(node, ast.ClassDef):
                yield from _steps(program, defined[0], node.body)
        elif not builds_exports(node):
            key = (scope.qualname and program.key(scope), *_meaning_tokens(program, scope, node))
            yield Step(StepKind.STATEMENT, key, node, scope, tuple(_imports_inside(program, scope.path, node)), sees)
            for inner in _classes_inside(node):
                for each in _defined_by(program, scope, inner):
                    yield from _steps(program, each, inner.body)
        bound.update(assigned_in([node]))


def _defined_by(program: Program, scope: Symbol, node: ast.stmt) -> list[Symbol]:
    names = [node.name] if isinstance(node, DEFINITIONS) else list(assigned_names(node))
    symbols = program.symbols(scope.path)
    return list(filter(None, (symbols.get(f"{scope.qualname}.{name}".lstrip(".")) for name in names)))


def _names_read(program: Program, scope: Symbol, node: ast.stmt) -> set[str]:
    annotations = [] if program.module(scope.path).postpones_annotations else annotations_in(node)
    parts = evaluated_outside(node) if isinstance(node, DEFINITIONS) else [node]
    return {name for part in (*parts, *annotations) for name in free_names(part)}


def _classes_inside(node: ast.stmt) -> Iterator[ast.ClassDef]:
    for inner in inner_statements(node):
        if isinstance(inner, ast.ClassDef):
            yield inner
        elif not isinstance(inner, FUNCTIONS):
            yield from _classes_inside(inner)


def _imports_inside(program: Program, path: str, node: ast.stmt) -> Iterator[Import]:
    if isinstance(node, IMPORTS):
        yield from program.module(path).imports_in(node)
    elif not isinstance(node, FUNCTIONS) and not is_main_guard(node):
        yield from (item for inner in inner_statements(node) for item in _imports_inside(program, path, inner))


def _source_key(program: Program, path: str, item: Import) -> Hashable:
    """What an import loads, whatever that is called on this side."""
    is_submodule = item.name is not None and program.path_of(item.target, path) is not None
    return program.imported(item.target if is_submodule else item.module, None, path).key


def _meaning_tokens(program: Program, scope: Symbol, node: object) -> Iterator[Hashable]:
    """The statement with each name replaced by what it means, so that following a rename or a move changes nothing."""
    path, words = scope.path, program.new_spellings
    if isinstance(node, list):
        yield from ("[", *(word for part in _running(node) for word in _meaning_tokens(program, scope, part)), "]")
    elif isinstance(node, ast.stmt) and (defined := _defined_by(program, scope, node)):
        yield from map(program.key, defined)
    elif isinstance(node, IMPORTS):
        for item in program.module(path).imports_in(node):
            imported = program.imported(item.module, item.name, path)
            yield _source_key(program, path, item), imported.key, words.get(item.bound_as, item.bound_as)
    elif isinstance(node, ast.Name | ast.Attribute) and (meaning := program.resolve_expression(path, node)):
        local = node.id if isinstance(node, ast.Name) and program.is_undefined(path, node.id) else None
        yield words.get(local, local) if local else meaning.key
    elif isinstance(node, ast.AST) and not isinstance(node, ast.Constant):
        yield type(node).__name__
        for name, value in ast.iter_fields(node):
            yield from [words.get(value, value)] if name == "attr" else _meaning_tokens(program, scope, value)
    else:
        yield from tokens(node)
