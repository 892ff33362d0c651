"""The answer to "Behaviour is preserved": each entry's result, and the findings that follow."""

from collections import Counter

from rlm_cli.behavior.accounting.survey import product_files
from rlm_cli.behavior.conclusions import Conclusion, Conclusions
from rlm_cli.behavior.entries import Entry, Role
from rlm_cli.behavior.evidence import Ladder
from rlm_cli.checks.protocol import Answer, Context
from rlm_cli.results import Behavior, BehaviorResult, Finding, Place, Severity, Status, count, some_of


def preservation(context: Context) -> Answer:
    change, is_refactor = context.change, context.settings.refactor
    if not product_files(change):
        return Answer("no Python code changed outside the tests", status=Status.SKIPPED)
    ladder = Ladder(context)
    ladder.climb()
    conclusions = Conclusions(ladder)
    found = {entry: conclusions.of(entry) for entry in list(ladder.evidence)}
    found = {entry: conclusion for entry, conclusion in found.items() if _is_worth_listing(ladder, found, entry)}
    unchecked = [entry for entry in ladder.entries.edited if found[entry].result is Behavior.UNCHECKED]
    findings, results = [], []
    for entry in sorted(found, key=lambda entry: (entry.symbol.path, entry.symbol.line)):
        conclusion, detail = found[entry], found[entry].detail
        if conclusion.witness and not conclusion.is_borrowed:
            findings.append(_differs(context, ladder, entry, conclusion))
        elif entry in unchecked and not is_refactor and ladder.is_tested(entry):
            detail += "; a passing test runs the change"
        elif entry in unchecked:
            findings.append(_unverified(context, entry, detail))
        place = _place(context, entry)
        results.append(
            BehaviorResult(
                entry.symbol.name, conclusion.result, detail, place, conclusion.witness, conclusion.assumptions
            )
        )
    tally, detail = Counter(result.result for result in results), _summary(ladder, results)
    # Without --refactor nobody claimed that it is preserved, so it neither fails nor is shown as passed.
    is_open = not is_refactor and (tally[Behavior.DIFFERS] or tally[Behavior.UNCHECKED])
    if is_open:
        detail += "; required only with --refactor"
    return Answer(detail, tuple(findings), status=Status.SKIPPED if is_open else Status.PASSED, behavior=tuple(results))


def _is_worth_listing(ladder: Ladder, found: dict[Entry, Conclusion], entry: Entry) -> bool:
    """An untouched reader is listed unless it turned out not to be needed. A module is tried on the off chance."""
    if entry in ladder.entries.edited or found[entry].witness:
        return True
    is_needless = not found[entry].holds and all(found[cause].holds for cause in ladder.changes_behind(entry))
    return entry.role is not Role.MODULE and not is_needless


def _summary(ladder: Ladder, results: list[BehaviorResult]) -> str:
    parts = []
    for kind in Behavior:
        if names := [result.symbol.rpartition(".")[2] for result in results if result.result is kind]:
            word = "differ" if kind is Behavior.DIFFERS and len(names) > 1 else kind
            # One that a test runs has no finding, and would otherwise go unnamed.
            parts.append(f"{len(names):,} {word}" + (f" ({some_of(names)})" if kind is Behavior.UNCHECKED else ""))
    sides = ((ladder.entries.account.added, "new"), (ladder.entries.account.removed, "removed"))
    one_sided = [count(len(symbols), f"{what} symbol") for symbols, what in sides if symbols]
    return "; ".join(filter(None, [", ".join(parts) or "nothing that existed changed", " and ".join(one_sided)]))


def _differs(context: Context, ladder: Ladder, entry: Entry, conclusion: Conclusion) -> Finding:
    witness = conclusion.witness
    assert witness
    contained = ", which no code in the repository can see" * conclusion.is_contained
    return Finding(
        check="behavior",
        code="behavior-differs",
        severity=Severity.ERROR if context.settings.refactor and not conclusion.is_contained else Severity.NOTE,
        message=f"{witness.call}: {witness.before} -> {witness.after}" + contained,
        place=_place(context, entry, ladder),
        symbol=entry.symbol.name,
        witness=witness,
        causes=tuple(cause.symbol.name for cause in ladder.changes_behind(entry)),
    )


def _unverified(context: Context, entry: Entry, detail: str) -> Finding:
    is_refactor = context.settings.refactor
    return Finding(
        check="behavior",
        code="unverified-function",
        severity=Severity.WARNING if is_refactor else Severity.NOTE,
        message=f"{entry.symbol.qualname or entry.symbol.module}: {detail}",
        place=_place(context, entry),
        symbol=entry.symbol.name,
        leaves_open=is_refactor,
    )


def _place(context: Context, entry: Entry, ladder: Ladder | None = None) -> Place:
    """With the ladder, the first line that changed."""
    symbol = entry.symbol
    changed = ladder.first_changed_line(entry) if ladder else None
    return context.change.place(symbol.path, changed or symbol.line) if entry.new else Place(symbol.path, symbol.line)
