"""Finds the differences that generated inputs cannot be expected to show. Only a proof rules them out."""

import ast
from collections.abc import Hashable, Iterator
from itertools import chain

from rlm_cli.analysis.meanings import Meaning, Origin
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.references import uses_in, uses_of
from rlm_cli.analysis.scopes import free_names, scope_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS, dotted_name, tokens
from rlm_cli.behavior.accounting.effects import Effect, effect_of, is_constant_variable
from rlm_cli.behavior.accounting.import_steps import steps_of
from rlm_cli.behavior.decorators import CACHING, decorator_meanings, decorator_names, opaque_decorators
from rlm_cli.behavior.entries import Entries, Entry, Role
from rlm_cli.behavior.libraries import is_plain, reads_the_surroundings
from rlm_cli.behavior.statements import changed_code

_MOST_DEPTH = 3
# A symbol in one version of the program.
_Version = tuple[Program, Symbol]


def blind_spot(entries: Entries, entry: Entry) -> str:
    """Why agreeing runs would not show that an entry is the same. Empty if they would."""
    if not entry.pair:
        return ""
    old, new = zip(entries.sides, entry.pair, strict=True)
    finders = (_other_variables, _reassigned_names, _decoration, _unrun_assignments, _one_sided_variables, _caching)
    reasons = (reason for find in (*finders, _binding) for reason in find(old, new))
    return next(chain(reasons, _surroundings(entries, entry)), "")


def _other_variables(old: _Version, new: _Version) -> Iterator[str]:
    """Two variables can start out equal, and come apart through code that the search does not run."""
    before, after = ({_short_name(meaning): meaning for meaning in _changeable_uses(*side)} for side in (old, new))
    for name in sorted(before.keys() & after.keys()):
        if before[name] != after[name]:
            yield f"{name} can change while the program runs, and the two versions do not use the same {name}"


def _reassigned_names(old: _Version, new: _Version) -> Iterator[str]:
    """The search sees a name that code reassigns only with its first value."""
    before, after = _reassigned_names_in(*old), _reassigned_names_in(*new)
    for key in sorted(before.keys() ^ after.keys(), key=str):
        yield f"{(before | after)[key]} can be given another value, and only one version reads it when it is called"


def _reassigned_names_in(program: Program, symbol: Symbol) -> dict[Hashable, str]:
    """The reassigned names that a function's body reads, itself or through the functions that it names."""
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
        functions += list(helpers) if current == symbol or not program.counterpart(current) else []
    return found


def _changeable_uses(program: Program, symbol: Symbol) -> list[Meaning]:
    return [meaning for meaning in uses_of(program, symbol).meanings.values() if _may_change(program, meaning)]


def _short_name(meaning: Meaning) -> str:
    return meaning.symbol.short_name if meaning.symbol else meaning.name.rpartition(".")[2]


def _may_change(program: Program, meaning: Meaning) -> bool:
    if meaning.own_variable:
        is_a_logger = "getLogger" in meaning.own_variable.content and meaning.is_stable
        return not is_constant_variable(program, meaning) and not is_a_logger
    is_a_copy = isinstance(meaning.key, tuple) and meaning.key[0] == "copy"
    is_conditional = meaning.origin is Origin.UNSETTLED and not is_a_copy
    return bool(_short_name(meaning)) and not meaning.is_stable and not is_conditional


def _decoration(old: _Version, new: _Version) -> Iterator[str]:
    """A decorator may register or mark a function, or step in only when a call fails or is not allowed."""
    if _decorators_and_keywords(*old) != _decorators_and_keywords(*new):
        yield "its decorators or class keywords changed, and calling it does not show all that they do"


def _decorators_and_keywords(program: Program, symbol: Symbol) -> list[str]:
    parts: list[ast.AST] = []
    for node in program.headers(symbol):
        parts += opaque_decorators(program, symbol.path, node)
        typed = [word for each in node.decorator_list for word in getattr(each, "keywords", ()) if word.arg == "typed"]
        parts += [word for word in (*typed, *getattr(node, "keywords", ())) if "ABCMeta" not in tokens(word)]
    return program.respelled(tokens(parts))


def _unrun_assignments(old: _Version, new: _Version) -> Iterator[str]:
    """Importing a module runs one branch of each `if`, and comparing a value does not show what else making it did."""
    (_, before), (_, after) = old, new
    for program, symbol in (old, new) if before.is_variable and before.content != after.content else ():
        steps = [step for step in steps_of(program, symbol.path) if step.symbol == symbol]
        if len(steps) < len(program.definitions(symbol)):
            yield "it is assigned under a condition, and that assignment may not have run"
        if any(effect_of(program, step) >= Effect.REGISTERS for step in steps):
            yield "the call that makes it may have an effect"


def _one_sided_variables(old: _Version, new: _Version) -> Iterator[str]:
    """A variable is made once and may be shared, where the code that it replaces ran every time."""
    used = [{side[0].key(m.symbol): m.symbol for m in _changeable_uses(*side) if m.symbol} for side in (old, new)]
    for (program, symbol), own, other in zip((old, new), used, used[::-1], strict=True):
        is_shared = any(value and dotted_name(value) for value in program.values(symbol))
        for variable in (variable for key, variable in own.items() if key not in other):
            steps = (step for step in steps_of(program, variable.path) if step.symbol == variable)
            if is_shared or (not program.counterpart(variable) and any(effect_of(program, step) for step in steps)):
                yield f"only one version uses {variable.short_name}, which is made once, when its module is imported"


def _caching(old: _Version, new: _Version) -> Iterator[str]:
    """A cache gives old answers once anything that the function reads has changed."""
    functions = ((program, symbol.path, node) for program, symbol in (old, new) if (node := program.function(symbol)))
    is_cached = {bool(CACHING & decorator_meanings(*function)) for function in functions}
    program, start = new
    for symbol in (pending := [start] if is_cached == {True, False} else []):
        meanings = uses_of(program, symbol).meanings.values()
        reads_outside = any(not (m.symbol or is_plain(m) or m.origin is Origin.MODULE) for m in meanings)
        if symbol.owner or reads_outside or any(_may_change(program, m) for m in meanings):
            yield "its result is cached on one side only, and depends on more than its arguments"
        pending += [m.symbol for m in meanings if m.symbol and m.symbol.is_function and m.symbol not in pending]


def _binding(old: _Version, new: _Version) -> Iterator[str]:
    """A static method is searched through its class, where a plain function does the same."""
    before, after = (
        (function := program.function(symbol)) and {"staticmethod", "classmethod"} & set(decorator_names(function))
        for program, symbol in (old, new)
    )
    if before and not after and new[1].owner:
        yield "a call on an instance now passes it that instance"


def _surroundings(entries: Entries, entry: Entry) -> Iterator[str]:
    """The search does not vary the environment, the platform or the command line."""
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
    parts = (part for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute))
    for name in sorted({dotted_name(part) or "" for part in parts}):
        top, dot, rest = name.partition(".")
        if (meaning := meanings.get(top)) and meaning.name:
            yield meaning.name + dot + rest
        used = (meaning := meanings.get(name)) and meaning.symbol
        if used and depth and not used.is_class:
            inner = _outside_names(program, used, list(program.definitions(used)), depth - 1)
            yield from (each for each in inner if each.startswith(("os.environ", "os.getenv")))
