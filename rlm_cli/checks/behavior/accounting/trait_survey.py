"""Accounts for the edits that calling a function cannot show: to its name, docstring, annotations and signature."""

import ast
import re

from rlm_cli.change.mentions import mentions_of
from rlm_cli.change.program import Program
from rlm_cli.change.scopes import inner_annotations
from rlm_cli.change.signatures import pair_parameters
from rlm_cli.change.symbols import Symbol, SymbolKind
from rlm_cli.change.syntax import FUNCTIONS, is_text
from rlm_cli.checks.behavior.accounting.account import Account, Entry
from rlm_cli.checks.behavior.accounting.annotations import annotations_as_text, declared_types
from rlm_cli.checks.behavior.accounting.class_survey import overrides_or_is_overridden
from rlm_cli.checks.behavior.accounting.inert import Inert
from rlm_cli.checks.behavior.accounting.introspection import CONSTRUCTORS, Trait, inspection_of, uses_as_value
from rlm_cli.checks.behavior.libraries import has_library_base, is_inherited_from_python

_EDITS = {
    Trait.NAME: "its name changed",
    Trait.DOCSTRING: "its docstring changed",
    Trait.ANNOTATIONS: "its annotations changed, or now mean something else",
    Trait.ANNOTATIONS_AS_WRITTEN: "its annotations are strings on one side only",
    Trait.PARAMETERS: "its parameters changed",
}
_EXCUSES = {
    Trait.DOCSTRING: Inert.TEXT,
    Trait.ANNOTATIONS: Inert.ANNOTATION,
    Trait.ANNOTATIONS_AS_WRITTEN: Inert.ANNOTATION,
}


def survey_traits(base: Program, head: Program, entry: Entry, account: Account) -> None:
    assert entry.old and entry.new
    old, new = entry.old, entry.new
    before, after = base.function(old), head.function(new)
    pairing = pair_parameters(before.args, after.args) if before and after else None
    is_written_alike = annotations_as_text(base, old) == annotations_as_text(head, new)
    differs = {
        Trait.NAME: old.short_name != new.short_name and new.kind is not SymbolKind.VARIABLE,
        Trait.DOCSTRING: _docstrings(base, old) != _docstrings(head, new),
        Trait.ANNOTATIONS: declared_types(base, old) != declared_types(head, new),
        Trait.ANNOTATIONS_AS_WRITTEN: not is_written_alike,
        Trait.PARAMETERS: pairing and (pairing.added or not pairing.is_unseen_by_callers),
    }
    for trait in (trait for trait in Trait if differs[trait]):
        if inspection := inspection_of(head, new, trait, old.short_name):
            account.give_up(entry, f"{_EDITS[trait]}, and {inspection.reader} may read that")
            account.observers.setdefault(entry, []).extend(inspection.observers)
        elif trait in _EXCUSES:
            account.excuse(new.path, _EXCUSES[trait])
    if pairing and not pairing.is_unseen_by_callers:
        _survey_unseen_callers(head, entry, bool(pairing.dropped) or not pairing.keeps_calls, account)
    is_postponed = [program.module(symbol.path).postpones_annotations for program, symbol in ((base, old), (head, new))]
    if after and is_postponed[0] != is_postponed[1] and _decorates_annotated_code(after):
        account.doubt(entry, "the annotations inside it are strings on one side only")


def _survey_unseen_callers(head: Program, entry: Entry, breaks_positional_calls: bool, account: Account) -> None:
    """Only a call that is written out in a function or a variable can be seen to follow a new signature."""
    symbol, name, owner = entry.symbol, entry.symbol.short_name, head.owner(entry.symbol)
    callee = owner if owner and name in CONSTRUCTORS else symbol
    calls = [place for place in mentions_of(head, callee) if place.call]
    unseen = [place for place in calls if place.holder.kind in (SymbolKind.MODULE, SymbolKind.CLASS)]
    unseen += uses_as_value(head, callee)
    if caller := _caller_outside(head, symbol, bool(calls), breaks_positional_calls):
        account.give_up(entry, f"its signature changed, and {caller} may call it")
    elif unseen and breaks_positional_calls:
        account.give_up(
            entry, f"its signature changed, and {unseen[0].holder.name} uses it in a way that cannot be followed"
        )
    elif unseen or (breaks_positional_calls and overrides_or_is_overridden(head, symbol)):
        account.doubt(entry, "its signature changed, and not every call of it is written out")


def _caller_outside(head: Program, symbol: Symbol, has_own_callers: bool, breaks_positional_calls: bool) -> str:
    name, owner = symbol.short_name, head.owner(symbol)
    if name.startswith("__") and name.endswith("__") and name not in CONSTRUCTORS:
        return "Python" if breaks_positional_calls or name == "__call__" else ""
    if not owner or (name in CONSTRUCTORS and not has_library_base(head, owner)):
        return ""
    if is_inherited_from_python(head, owner, name) and name not in CONSTRUCTORS:
        return "Python" if breaks_positional_calls else ""
    is_a_hook = not has_own_callers or (breaks_positional_calls and not name.startswith("_"))
    return "a library's base class" if is_a_hook and has_library_base(head, owner) else ""


def _docstrings(program: Program, symbol: Symbol) -> list[str]:
    nodes = program.definitions(symbol) if symbol.qualname else [program.module(symbol.path).tree]
    firsts = (node.body[0] for node in nodes if isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Module)) and node.body)
    words = program.change.renamed_words if program.is_base else {}
    return [
        re.sub(r"\w+", lambda word: words.get(word[0], word[0]), ast.unparse(first))
        for first in firsts
        if is_text(first)
    ]


def _decorates_annotated_code(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    inner = (part for statement in function.body for part in ast.walk(statement))
    is_read = any(isinstance(part, ast.ClassDef) or getattr(part, "decorator_list", None) for part in inner)
    return is_read and any(True for _ in inner_annotations(function))
