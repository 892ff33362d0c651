"""What a reviewer looks for in the code that a change adds. On `ast`, which is much quicker to load than libcst."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.signatures import pair_parameters
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS, Function, dotted_name, source_lines
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.rule_model import Violation
from rlm_cli.rules.fields import Fields, Passage
from rlm_cli.rules.patterns import Options

_DEBUGGERS = ("pdb", "ipdb", "pudb", "icecream", "snoop", "pysnooper")
# Where printing is the program's job.
_PRINTS = re.compile(r"(^|/)(cli|scripts?|bin|tools|examples?|bench\w*|commands?|docs?|(__)?main(__)?|setup)(/|\.py$)")
_TALKS_TO_A_USER = re.compile(rb"__main__|\b(argparse|click|typer)\b|sys\.argv")
_DEBUG_TEXT = re.compile(r"^\W*(DEBUG|DBG|XXX|(?i:debug:|(debug|here)\W*$))|\w=$")
# Passing over these is the usual way to say "if it is there".
_ORDINARY = {
    "ImportError",
    "ModuleNotFoundError",
    "StopIteration",
    "FileNotFoundError",
    "KeyboardInterrupt",
    "CancelledError",
}
_BRANCHES = ("<If", "<IfExp", "<For", "<AsyncFor", "<While", "<ExceptHandler", "<match_case", "<comprehension")
_MARKED_RISE = 5
T = TypeVar("T")
Definition = Function | ast.ClassDef | ast.Module


def no_debugging(fields: Fields, options: Options) -> list[Violation]:
    change = fields.change

    def may_print(side: Snapshot, path: str) -> bool:
        old = change.old_path(path) if side is change.head else path
        already = old and b"print(" in (change.base.read(old) or b"")
        return bool(already or _PRINTS.search(path) or _TALKS_TO_A_USER.search(side.read(path) or b""))

    def fault(node: ast.AST, side: Snapshot, path: str) -> str | None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or alias.name for alias in node.names]
            return next((f"import {module}" for module in modules if module in _DEBUGGERS), None)
        name = dotted_name(node.func) or "" if isinstance(node, ast.Call) else ""
        if name == "print" and isinstance(node, ast.Call):
            texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
            is_debugging = any(isinstance(text, str) and _DEBUG_TEXT.search(text) for text in texts)
            return (
                "print()"
                if is_debugging or not (node.keywords or is_test_code(path) or may_print(side, path))
                else None
            )
        return f"{name}()" if name == "breakpoint" or name.endswith("set_trace") else None

    return _new_faults(
        fields, (ast.Call, ast.Import, ast.ImportFrom), rb"print|breakpoint|set_trace|db\b|icecream|snoop", fault
    )


def no_swallowed_errors(fields: Fields, options: Options) -> list[Violation]:
    asking: set[ast.AST] = set()

    def fault(node: ast.AST, side: Snapshot, path: str) -> str | None:
        if isinstance(node, ast.Try) and node.orelse:  # With an `else`, passing is how the code says "otherwise".
            asking.update(node.handlers)
        if not isinstance(node, ast.ExceptHandler):
            return None
        parts = [part for statement in node.body for part in ast.walk(statement)]
        if any(isinstance(part, ast.Raise) for part in parts):
            return None
        if node.type is None:
            return "a bare except"
        caught = names_in(node.type)
        if caught & {"Exception", "BaseException"}:
            is_used = any(isinstance(part, ast.Call) or getattr(part, "id", "") == node.name for part in parts)
            return None if is_used else "an except that swallows every error"
        is_empty = all(
            isinstance(s, ast.Pass) or (isinstance(getattr(s, "value", None), ast.Constant) and isinstance(s, ast.Expr))
            for s in node.body
        )
        is_explained = any(
            "#" in line for line in source_lines(side.read(path) or b"")[node.lineno - 1 : node.end_lineno]
        )
        return (
            "an except that does nothing and does not say why"
            if is_empty and not (is_explained or caught & _ORDINARY or node in asking)
            else None
        )

    return _new_faults(fields, (ast.Try, ast.ExceptHandler), rb"except", fault)


def no_any_or_cast(fields: Fields, options: Options) -> list[Violation]:
    def fault(node: ast.AST, side: Snapshot, path: str) -> str | None:
        target = node.func if isinstance(node, ast.Call) else node
        holder, _, name = (dotted_name(target) or "").rpartition(".") if isinstance(target, ast.expr) else ("", "", "")
        if name != ("cast" if isinstance(node, ast.Call) else "Any") or is_test_code(path):
            return None
        return name if (holder or name) in _typing_names(fields.change, side, path) else None

    return _new_faults(fields, (ast.Call, ast.Name, ast.Attribute), rb"\b(Any|cast)\b", fault)


def complexity_not_raised(fields: Fields, options: Options) -> list[Violation]:
    """McCabe's count. A new branch is often the point of a change, so it must pass `max` or jump."""
    change, most, rises = fields.change, options.get("max", 10), []
    for symbol, old, new in _changed(fields):
        if isinstance(new, FUNCTIONS) and not is_test_code(symbol.path):
            rises.append((symbol, _complexity(change.pairs.backward[symbol]) if old else None, _complexity(symbol)))
    # A new function may only hold what was taken out of another.
    taken_out = sum(max(0, before - after) for _, before, after in rises if before)
    return [
        Violation(
            f"{symbol.qualname} {f'went from {before} to' if before else 'has'} {after} paths", symbol.path, symbol.line
        )
        for symbol, before, after in rises
        if (after > before and (after > most or after - before >= _MARKED_RISE) if before else after - taken_out > most)
    ]


def annotations_kept(fields: Fields, options: Options) -> list[Violation]:
    found = []
    for symbol, old, new in _changed(fields):
        if isinstance(old, FUNCTIONS) and isinstance(new, FUNCTIONS):
            kept = pair_parameters(old.args, new.args).kept
            had = {kept.get(parameter.arg) for parameter in parameters_of(old.args) if parameter.annotation}
            lost = [
                parameter.arg
                for parameter in parameters_of(new.args)
                if parameter.arg in had and not parameter.annotation
            ]
            if lost := lost + ["its result"] * bool(old.returns and not new.returns):
                found.append(
                    Violation(f"{symbol.qualname} lost the type of {', '.join(lost)}", symbol.path, symbol.line)
                )
    return found


def docstrings_kept(fields: Fields, options: Options) -> list[Violation]:
    return [
        Violation(f"{symbol.qualname or symbol.module} lost its docstring", symbol.path, symbol.line)
        for symbol, old, new in _changed(fields)
        if old and ast.get_docstring(old) and not ast.get_docstring(new)
    ]


def _per_file(work: Callable[[CodeChange, Snapshot, str], T]) -> Callable[[CodeChange, Snapshot, str], T]:
    """Several rules rest on the same work."""
    return lambda change, side, path: change.once((work, side.tree, path), lambda: work(change, side, path))


def _new_faults(
    fields: Fields, kinds: tuple[type, ...], sign: bytes, fault: Callable[[ast.AST, Snapshot, str], str | None]
) -> list[Violation]:
    """Only the definitions that differ between the sides are walked, and only in files that hold the sign."""
    change = fields.change

    def find(side: Snapshot, path: str) -> Iterator[Passage]:
        nodes = _differing_nodes(change, side, path) if re.search(sign, side.read(path) or b"") else {}
        for node in (node for kind in kinds for node in nodes.get(kind, ())):
            if what := fault(node, side, path):
                yield Passage(what, path, getattr(node, "lineno", 1))

    return [Violation(*passage) for passage in fields.new(find)]


@_per_file
def _differing_nodes(change: CodeChange, side: Snapshot, path: str) -> dict[type, list[ast.AST]]:
    twins = change.pairs.backward if side is change.head else change.pairs.forward
    symbols = change.outline(side, path).symbols.values()
    same = {
        s.spans[0][1]
        for s in symbols
        if s.is_function and len(s.spans) == 1 and s in twins and twins[s].content == s.content
    }
    pending: list[Any] = [change.tree(side, path)]
    by_kind: dict[type, list[ast.AST]] = defaultdict(list)
    for node in pending:  # Several times quicker than ast.walk.
        if type(node) is list:
            pending += node
        elif isinstance(node, ast.AST) and not (isinstance(node, FUNCTIONS) and node.end_lineno in same):
            by_kind[type(node)].append(node)
            pending += () if type(node) in (ast.Name, ast.Constant) else vars(node).values()
    return by_kind


@_per_file
def _typing_names(change: CodeChange, side: Snapshot, path: str) -> set[str]:
    nodes = _differing_nodes(change, side, path)
    imports = [*nodes.get(ast.Import, ()), *nodes.get(ast.ImportFrom, ())]
    aliases = ((getattr(node, "module", None), alias) for node in imports for alias in vars(node)["names"])
    return {alias.asname or alias.name for module, alias in aliases if (module or alias.name).startswith("typing")}


def _changed(fields: Fields) -> Iterator[tuple[Symbol, Definition | None, Definition]]:
    change = fields.change
    for file in (file for file in fields.python_files if file.new_path):
        for symbol in change.outline(change.head, file.path).symbols.values():
            old = change.pairs.backward.get(symbol)
            if symbol.kind is SymbolKind.VARIABLE or (old and old.content == symbol.content):
                continue
            if new := _definitions(change, change.head, file.path).get(symbol.qualname):
                yield symbol, old and _definitions(change, change.base, old.path).get(old.qualname), new


@_per_file
def _definitions(change: CodeChange, side: Snapshot, path: str) -> dict[str, Definition]:
    tree = change.tree(side, path)
    found: dict[str, Definition] = {"": tree} if tree else {}
    pending: list[tuple[ast.AST, str]] = [(tree, "")] if tree else []
    for node, prefix in pending:
        for child in (child for block in BLOCKS for child in getattr(node, block, [])):
            if isinstance(child, (*FUNCTIONS, ast.ClassDef)):
                found[prefix + child.name] = child
            if not isinstance(child, FUNCTIONS):
                pending.append((child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix))
    return found


def _complexity(symbol: Symbol) -> int:
    return 1 + sum(map(symbol.content.count, _BRANCHES))
