"""The answer to "Behaviour is preserved": each entry's result, and the findings that follow."""

from collections import Counter

from rlm_cli.change.paths import is_python, is_test_code
from rlm_cli.checks.behavior.conclusions import Conclusion, Conclusions
from rlm_cli.checks.behavior.entries import Entry, Role
from rlm_cli.checks.behavior.ladder import Ladder
from rlm_cli.checks.protocol import Answer, Context
from rlm_cli.results import Behavior, BehaviorResult, Finding, Place, Severity, Status, count, some_of


def preservation(context: Context) -> Answer:
    change, is_refactor = context.change, context.settings.refactor
    if all(not is_python(file.path) or is_test_code(file.path) for file in change.files):
        return Answer("no Python code changed outside the tests", status=Status.SKIPPED)
    ladder = Ladder(context)
    ladder.climb()
    conclusions = Conclusions(ladder)
    found = {entry: conclusions.of(entry) for entry in list(ladder.evidence)}
    # A module is tried whenever its top level changes, but is worth a mention only if that shows something.
    found = {e: c for e, c in found.items() if e.role is not Role.MODULE or c.witness or e in ladder.entries.edited}
    unchecked = [entry for entry in ladder.entries.edited if found[entry].result is Behavior.UNCHECKED]
    if is_refactor:
        ladder.look_for_tests([entry for entry in unchecked if entry.role is Role.FUNCTION])
    findings, results = [], []
    for entry in sorted(found, key=lambda entry: (entry.symbol.path, entry.symbol.line)):
        conclusion, detail = found[entry], found[entry].detail
        if conclusion.witness and not conclusion.is_borrowed:
            findings.append(_differs(context, ladder, entry, conclusion))
        elif entry in unchecked and ladder.is_tested(entry):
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


def _summary(ladder: Ladder, results: list[BehaviorResult]) -> str:
    parts = []
    for kind in Behavior:
        if names := [result.symbol.rpartition(".")[2] for result in results if result.result is kind]:
            word = "differ" if kind is Behavior.DIFFERS and len(names) > 1 else kind
            # One that a test runs has no finding, and would otherwise go unnamed.
            parts.append(f"{len(names):,} {word}" + (f" ({some_of(names)})" if kind is Behavior.UNCHECKED else ""))
    sides = ((ladder.entries.added, "new"), (ladder.entries.removed, "removed"))
    one_sided = [count(len(symbols), f"{what} symbol") for symbols, what in sides if symbols]
    return "; ".join(filter(None, [", ".join(parts) or "nothing that existed changed", " and ".join(one_sided)]))


def _differs(context: Context, ladder: Ladder, entry: Entry, conclusion: Conclusion) -> Finding:
    witness = conclusion.witness
    assert witness
    return Finding(
        check="behavior",
        code="behavior-differs",
        severity=Severity.ERROR if context.settings.refactor else Severity.NOTE,
        message=f"{witness.call}: {witness.before} -> {witness.after}",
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
