"""This module holds the built-in checks that review new code. They use `ast`, since libcst is slow to load."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.signatures import pair_parameters
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import FUNCTIONS, dotted_name, is_text, source_lines
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.rule_model import Violation
from rlm_cli.rules.fields import Definition, Fields, Passage
from rlm_cli.rules.patterns import Options

_DEBUGGERS = ("pdb", "ipdb", "pudb", "icecream", "snoop", "pysnooper")
# In these places, printing is the program's job.
_PRINTS = re.compile(r"(^|/)(cli|scripts?|bin|tools|examples?|bench\w*|commands?|docs?|(__)?main(__)?|setup)(/|\.py$)")
_TALKS_TO_A_USER = re.compile(rb"__main__|\b(argparse|click|typer)\b|sys\.argv")
_DEBUG_TEXT = re.compile(r"^\W*(DEBUG|DBG|XXX|(?i:debug:|(debug|here)\W*$))|\w=$")
# Ignoring one of these is the usual way to say "if it is there" or "until it ends".
_ORDINARY = {"ImportError", "ModuleNotFoundError", "FileNotFoundError"}
_ORDINARY |= {"StopIteration", "KeyboardInterrupt", "CancelledError"}
_BRANCHES = ("<If", "<IfExp", "<For", "<AsyncFor", "<While", "<ExceptHandler", "<match_case", "<comprehension")
_MARKED_RISE = 5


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
            is_output = node.keywords or is_test_code(path) or may_print(side, path)
            return "print()" if is_debugging or not is_output else None
        return f"{name}()" if name == "breakpoint" or name.endswith("set_trace") else None

    sign = rb"print|breakpoint|set_trace|db\b|icecream|snoop"
    return _new_faults(fields, (ast.Call, ast.Import, ast.ImportFrom), sign, fault)


def no_swallowed_errors(fields: Fields, options: Options) -> list[Violation]:
    with_an_else: set[ast.AST] = set()

    def fault(node: ast.AST, side: Snapshot, path: str) -> str | None:
        if isinstance(node, ast.Try) and node.orelse:  # With an `else`, passing is how the code says "otherwise".
            with_an_else.update(node.handlers)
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
        is_empty = all(isinstance(statement, ast.Pass) or is_text(statement) for statement in node.body)
        lines = source_lines(side.read(path) or b"")[node.lineno - 1 : node.end_lineno]
        is_explained = any("#" in line for line in lines) or caught & _ORDINARY or node in with_an_else
        return "an except that does nothing and does not say why" if is_empty and not is_explained else None

    return _new_faults(fields, (ast.Try, ast.ExceptHandler), rb"except", fault)


def no_any_or_cast(fields: Fields, options: Options) -> list[Violation]:
    def fault(node: ast.AST, side: Snapshot, path: str) -> str | None:
        target = node.func if isinstance(node, ast.Call) else node
        holder, _, name = (dotted_name(target) or "").rpartition(".") if isinstance(target, ast.expr) else ("", "", "")
        if name != ("cast" if isinstance(node, ast.Call) else "Any") or is_test_code(path):
            return None
        from_typing = {item.bound_as for item in fields.change.imports(side, path) if item.module.startswith("typing")}
        return name if (holder or name) in from_typing else None

    return _new_faults(fields, (ast.Call, ast.Name, ast.Attribute), rb"\b(Any|cast)\b", fault)


def complexity_not_raised(fields: Fields, options: Options) -> list[Violation]:
    """Compare McCabe counts. A new branch is often the point, so only a jump or a count over `max` fails."""
    change, most, rises = fields.change, options.get("max", 10), []
    for symbol, old, new in _changed(fields):
        if isinstance(new, FUNCTIONS) and not is_test_code(symbol.path):
            rises.append((symbol, _complexity(change.pairs.backward[symbol]) if old else None, _complexity(symbol)))
    # A new function may only hold what was taken out of another.
    taken_out = sum(max(0, before - after) for _, before, after in rises if before)
    found = []
    for symbol, before, after in rises:
        if not before and after - taken_out > most:
            found.append(_violation(symbol, f"has {after} paths"))
        elif before and after > before and (after > most or after - before >= _MARKED_RISE):
            found.append(_violation(symbol, f"went from {before} to {after} paths"))
    return found


def annotations_kept(fields: Fields, options: Options) -> list[Violation]:
    found = []
    for symbol, old, new in _changed(fields):
        if isinstance(old, FUNCTIONS) and isinstance(new, FUNCTIONS):
            kept = pair_parameters(old.args, new.args).kept
            had = {kept.get(parameter.arg) for parameter in parameters_of(old.args) if parameter.annotation}
            lost = [each.arg for each in parameters_of(new.args) if each.arg in had and not each.annotation]
            if old.returns and not new.returns:
                lost.append("its result")
            if lost:
                found.append(_violation(symbol, f"lost the type of {', '.join(lost)}"))
    return found


def docstrings_kept(fields: Fields, options: Options) -> list[Violation]:
    return [
        _violation(symbol, "lost its docstring")
        for symbol, old, new in _changed(fields)
        if old and ast.get_docstring(old) and not ast.get_docstring(new)
    ]


def _violation(symbol: Symbol, what: str) -> Violation:
    return Violation(f"{symbol.qualname or symbol.module} {what}", symbol.path, symbol.line)


def _new_faults(
    fields: Fields, kinds: tuple[type, ...], sign: bytes, fault: Callable[[ast.AST, Snapshot, str], str | None]
) -> list[Violation]:
    """Find the nodes of these kinds that `fault` newly objects to. Files without the `sign` are not parsed."""
    change = fields.change

    def find(side: Snapshot, path: str) -> Iterator[Passage]:
        if not re.search(sign, side.read(path) or b""):
            return
        nodes = change.once((_differing_nodes, side.tree, path), lambda: _differing_nodes(change, side, path))
        for node in (node for kind in kinds for node in nodes.get(kind, ())):
            if what := fault(node, side, path):
                yield Passage(what, path, getattr(node, "lineno", 1))

    return [Violation(*passage) for passage in fields.new(find)]


def _differing_nodes(change: CodeChange, side: Snapshot, path: str) -> dict[type, list[ast.AST]]:
    """Group a file's nodes by type, leaving out the functions that are the same on both sides."""
    twins = change.pairs.backward if side is change.head else change.pairs.forward
    symbols = change.outline(side, path).symbols.values()
    unchanged = (s for s in symbols if s.is_function and s in twins and twins[s].content == s.content)
    same_ends = {last for symbol in unchanged if len(symbol.spans) == 1 for _, last in symbol.spans}
    pending: list[Any] = [change.tree(side, path)]
    by_kind: dict[type, list[ast.AST]] = defaultdict(list)
    for node in pending:  # Several times quicker than ast.walk.
        if type(node) is list:
            pending += node
        elif isinstance(node, ast.AST) and not (isinstance(node, FUNCTIONS) and node.end_lineno in same_ends):
            by_kind[type(node)].append(node)
            pending += () if type(node) in (ast.Name, ast.Constant) else vars(node).values()
    return by_kind


def _changed(fields: Fields) -> Iterator[tuple[Symbol, Definition | None, Definition]]:
    """Yield each changed function, class and module, with its old definition, if any, and its new one."""
    change = fields.change
    for file in (file for file in fields.python_files if file.new_path):
        for symbol in change.outline(change.head, file.path).symbols.values():
            old = change.pairs.backward.get(symbol)
            if symbol.kind is SymbolKind.VARIABLE or (old and old.content == symbol.content):
                continue
            if new := _definition(Program.after(change), symbol):
                yield symbol, old and _definition(Program.before(change), old), new


def _definition(program: Program, symbol: Symbol) -> Definition | None:
    if not symbol.qualname:
        return program.change.tree(program.side, symbol.path)
    return next((node for node in reversed(program.definitions(symbol)) if isinstance(node, Definition)), None)


def _complexity(symbol: Symbol) -> int:
    return 1 + sum(map(symbol.content.count, _BRANCHES))
