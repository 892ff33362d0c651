"""Differences that generated inputs cannot be expected to show. Only a proof rules them out."""

import ast
from collections.abc import Hashable, Iterator

from rlm_cli.analysis.program import Meaning, Origin, Program
from rlm_cli.analysis.references import uses_in, uses_of
from rlm_cli.analysis.scopes import free_names, scope_of
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import FUNCTIONS, dotted_name, tokens
from rlm_cli.behavior.accounting.effects import Effect, effect_of, is_constant_variable
from rlm_cli.behavior.accounting.import_steps import steps_of
from rlm_cli.behavior.decorators import (
    CACHING,
    decorator_meanings,
    decorator_names,
    opaque_decorators,
)
from rlm_cli.behavior.entries import Entries, Entry, Role
from rlm_cli.behavior.libraries import is_plain, reads_the_surroundings
from rlm_cli.behavior.statements import changed_code

_MOST_DEPTH = 3


def blind_spot(entries: Entries, entry: Entry) -> str:
    """Empty if there is none."""
    if not entry.pair:
        return ""
    sides = list(zip(entries.sides, entry.pair, strict=True))
    found = (
        *_other_variables(sides),
        *_reassigned_names(sides),
        *_decoration(sides),
        *_unrun_assignments(sides),
        *_one_sided_variables(entries, entry),
        *_caching(sides),
        *_binding(sides),
        *_surroundings(entries, entry),
    )
    return next(iter(found), "")


def _other_variables(sides: list[tuple[Program, Symbol]]) -> Iterator[str]:
    """Two variables can start out equal, and come apart through code that the search does not run."""
    before, after = (
        {_short_name(meaning): meaning for meaning in uses_of(*side).meanings.values() if _may_change(side[0], meaning)}
        for side in sides
    )
    for name in sorted(before.keys() & after.keys()):
        if before[name] != after[name]:
            yield f"{name} can change while the program runs, and the two versions do not use the same {name}"


def _reassigned_names(sides: list[tuple[Program, Symbol]]) -> Iterator[str]:
    """The search sees such a name only with its first value."""
    before, after = (_reassigned_names_in(*side) for side in sides)
    for key in sorted(before.keys() ^ after.keys(), key=str):
        yield f"{(before | after)[key]} can be given another value, and only one version reads it when it is called"


def _reassigned_names_in(program: Program, symbol: Symbol) -> dict[Hashable, str]:
    """Those that a function's body reads, itself or through the functions that it names."""
    found, functions = {}, [symbol] if symbol.is_function else []
    for current in functions:
        nodes = [node for node in program.definitions(current) if isinstance(node, FUNCTIONS)]
        at_call = {name for node in nodes for name in scope_of(node).free}
        at_import = {name for node in nodes for name in free_names(node)} - at_call
        uses = uses_of(program, current)
        for written, meaning in uses.meanings.items():
            if meaning.symbol and not meaning.is_stable and written.partition(".")[0] not in at_import:
                found[program.key(meaning.symbol)] = meaning.symbol.short_name
        owner = program.owner(current)
        methods = [member for member in program.members(owner) if member.short_name in uses.attributes] if owner else []
        helpers = (each for each in (*uses.symbols, *methods) if each.is_function and each not in functions)
        functions += list(helpers) if current == symbol or _is_one_sided(program, current) else []
    return found


def _is_one_sided(program: Program, symbol: Symbol) -> bool:
    return (program.change.new_self if program.is_base else program.change.old_self)(symbol) is None


def _short_name(meaning: Meaning) -> str:
    return meaning.symbol.short_name if meaning.symbol else meaning.name.rpartition(".")[2]


def _may_change(program: Program, meaning: Meaning) -> bool:
    if meaning.symbol and meaning.symbol.kind is SymbolKind.VARIABLE:
        is_a_logger = "getLogger" in meaning.symbol.content and meaning.is_stable
        return not is_constant_variable(program, meaning) and not is_a_logger
    is_conditional = meaning.origin is Origin.UNSETTLED and not (
        isinstance(meaning.key, tuple) and meaning.key[0] == "copy"
    )
    return bool(_short_name(meaning)) and not meaning.is_stable and not is_conditional


def _decoration(sides: list[tuple[Program, Symbol]]) -> Iterator[str]:
    """A decorator may register or mark a function, or step in only when a call fails or is not allowed."""
    before, after = (_decorators_and_keywords(*side) for side in sides)
    if before != after:
        yield "its decorators or class keywords changed, and calling it does not show all that they do"


def _decorators_and_keywords(program: Program, symbol: Symbol) -> list[str]:
    parts: list[ast.AST] = []
    for node in (node for node in program.definitions(symbol) if isinstance(node, (*FUNCTIONS, ast.ClassDef))):
        parts += opaque_decorators(program, symbol.path, node)
        keywords = [
            word for each in node.decorator_list for word in getattr(each, "keywords", ()) if word.arg == "typed"
        ]
        parts += [word for word in (*keywords, *getattr(node, "keywords", ())) if "ABCMeta" not in tokens(word)]
    words = program.change.renamed_words if program.is_base else {}
    return [words.get(word, word) for word in tokens(parts)]


def _unrun_assignments(sides: list[tuple[Program, Symbol]]) -> Iterator[str]:
    """Importing a module runs one branch of each `if`, and comparing a value does not show what else making it did."""
    if sides[0][1].kind is not SymbolKind.VARIABLE or sides[0][1].content == sides[1][1].content:
        return
    for program, symbol in sides:
        steps = [step for step in steps_of(program, symbol.path) if step.symbol == symbol]
        if len(steps) < len(program.definitions(symbol)):
            yield "it is assigned under a condition, and that assignment may not have run"
        if any(effect_of(program, step) >= Effect.REGISTERS for step in steps):
            yield "the call that makes it may have an effect"


def _one_sided_variables(entries: Entries, entry: Entry) -> Iterator[str]:
    """A variable is made once and may be shared, where the code that it replaces ran every time."""
    assert entry.pair
    sides = list(zip(entries.sides, entry.pair, strict=True))
    used = [
        {
            program.key(m.symbol): m
            for m in uses_of(program, symbol).meanings.values()
            if m.symbol and _may_change(program, m)
        }
        for program, symbol in sides
    ]
    for (program, symbol), own, other in zip(sides, used, used[::-1], strict=True):
        for variable in filter(None, (meaning.symbol for key, meaning in own.items() if key not in other)):
            steps = (step for step in steps_of(program, variable.path) if step.symbol == variable)
            values = (getattr(node, "value", None) for node in program.definitions(symbol))
            is_shared = any(value and dotted_name(value) for value in values)
            if is_shared or (_is_one_sided(program, variable) and any(effect_of(program, step) for step in steps)):
                yield f"only one version uses {variable.short_name}, which is made once, when its module is imported"


def _caching(sides: list[tuple[Program, Symbol]]) -> Iterator[str]:
    """A cache gives old answers once anything that the function reads has changed."""
    functions = [program.function(symbol) for program, symbol in sides]
    if not functions[0] or not functions[1]:
        return
    caches = [bool(CACHING & decorator_meanings(p, s.path, f)) for (p, s), f in zip(sides, functions, strict=True) if f]
    program, pending = sides[1][0], [sides[1][1]]
    for symbol in pending if caches[0] != caches[1] else ():
        meanings = uses_of(program, symbol).meanings.values()
        if symbol.owner or any(
            _may_change(program, m) or not (m.symbol or is_plain(m) or m.origin is Origin.MODULE) for m in meanings
        ):
            yield "its result is cached on one side only, and depends on more than its arguments"
        pending += [m.symbol for m in meanings if m.symbol and m.symbol.is_function and m.symbol not in pending]


def _binding(sides: list[tuple[Program, Symbol]]) -> Iterator[str]:
    """A static method is searched through its class, where a plain function does the same."""
    before, after = (
        (function := program.function(symbol)) and {"staticmethod", "classmethod"} & set(decorator_names(function))
        for program, symbol in sides
    )
    if before and not after and sides[1][1].owner:
        yield "a call on an instance now passes it that instance"


def _surroundings(entries: Entries, entry: Entry) -> Iterator[str]:
    assert entry.pair
    for program, symbol, changed in zip(entries.sides, entry.pair, changed_code(entries, entry), strict=True):
        nodes = program.definitions(symbol) if entry.role is Role.VALUE and entry in entries.edited else changed
        # A value is made once, so all that goes into it counts. A function's statements count with what they name.
        depth = _MOST_DEPTH if entry.role is Role.VALUE else 1
        for name in _outside_names(program, symbol, list(nodes), depth):
            if reads_the_surroundings(name):
                yield f"the changed code reads {name}, which is the same for every input"


def _outside_names(program: Program, symbol: Symbol, nodes: list[ast.AST], depth: int) -> Iterator[str]:
    meanings = uses_in(program, symbol.path, list(program.definitions(symbol))).meanings
    written = {
        dotted_name(part) or ""
        for node in nodes
        for part in ast.walk(node)
        if isinstance(part, ast.Name | ast.Attribute)
    }
    for name in sorted(written):
        top, dot, rest = name.partition(".")
        if (meaning := meanings.get(top)) and meaning.name:
            yield meaning.name + dot + rest
        used = (meaning := meanings.get(name)) and meaning.symbol
        if used and depth and used.kind is not SymbolKind.CLASS:
            inner = _outside_names(program, used, list(program.definitions(used)), depth - 1)
            yield from (each for each in inner if each.startswith(("os.environ", "os.getenv")))
