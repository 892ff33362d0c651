"""Compares the sides on as few tests as will do: the likeliest to fail, then those that are affected, then all."""

import dataclasses

from rlm_cli import debug_log
from rlm_cli.checks.protocol import Answer, Context
from rlm_cli.checks.tests.comparison import SuiteComparison
from rlm_cli.checks.tests.missed_tests import doubt_about
from rlm_cli.checks.tests.scope import SuiteScope, likeliest, may_record_hastily, why_not_select
from rlm_cli.results import Severity
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.recall import Recollection, recall, with_predecessors

_DISTURBED = "some test fails when its calls are recorded"


def compare_sides(context: Context) -> tuple[Answer, Answer]:
    """Answer how the tests stood before the change, and what the change did to them."""
    try:
        return _compare_quickly(context)
    except _FailsUnderRlmError as error:
        plain = dataclasses.replace(context, test_runner=context.test_runner.plain())
        reason = f"{error} passes only in plain {plain.test_runner.name}, so that was used"
        return _Attempts(plain, None, watches_lines=False).everything(reason)


class _FailsUnderRlmError(Exception):
    """The test that it names fails on both sides only because of how rlm starts the runner."""


def _compare_quickly(context: Context) -> tuple[Answer, Answer]:
    settings = context.settings
    asked = settings.why_everything_is_checked or ("--shard" if settings.shard else "")
    if settings.no_cache or settings.shard or (asked and settings.is_ci):
        return _Attempts(context, None).everything(asked or "--no-cache")
    archive = Archive(context.change, context.run, context.test_runner)
    if archive.is_disturbed:
        return _Attempts(context, None).everything(asked or _DISTURBED)
    return _Attempts(context, archive).fewest(archive, asked)


class _Attempts:
    def __init__(self, context: Context, archive: Archive | None, watches_lines: bool = True) -> None:
        self._context, self._archive, self._watches_lines = context, archive, watches_lines
        self._recalls_base = bool(archive) and not context.settings.why_everything_is_checked
        self._failing = 0
        # --accept, or another parent of a merge, may take back an error that is found now.
        self._errors_are_final = not context.settings.accept and not context.change.incoming

    def fewest(self, archive: Archive, asked: str) -> tuple[Answer, Answer]:
        """Run only the tests that the records cannot answer for. `asked` is the user's reason to run them all."""
        context = self._context
        known = recall(archive, context.change.head)
        self._failing = len(known.failing)
        selection = with_predecessors(known)
        reason = asked or why_not_select(selection, archive.seconds_to_compare)
        if not reason and selection.is_compared and archive.rests_from_comparing():
            reason = "lately, what the selected tests leave behind has differed each time"
        first = likeliest(known, archive.last_failures) if context.settings.fail_fast else ()
        if first and (reason or len(first) < len(known.needed)):
            scope = SuiteScope(known, archive, self._recalls_base, only=first, most_failures=1)
            comparison = SuiteComparison(context, scope)
            if self._has_failed(comparison):
                return self._conclude(comparison, is_kept=False)
        if reason:
            return self.everything(reason, None if asked else known)
        comparison = self._compare(SuiteScope(selection, archive, recalls_base=True))
        if self._has_failed(comparison):
            return self._conclude(comparison, is_kept=False)
        if comparison.is_unsteady or comparison.is_disturbed_by_recording():
            return self.everything("a selected test is unsteady")
        doubt = doubt_about(selection, comparison.sides, comparison.head)
        if comparison.sides.has_run_as_recorded:
            archive.note_whether_comparing_helped(not doubt)
        if doubt:
            return self.everything(doubt)
        return self._conclude(comparison, is_kept=True)

    def everything(self, reason: str, known: Recollection | None = None) -> tuple[Answer, Answer]:
        """`known` is what the records say, if nothing has cast doubt on it."""
        debug_log.note("every test runs: %s", reason)
        scope = SuiteScope(
            Recollection(reason, set_aside=known.set_aside if known else {}),
            self._archive,
            self._recalls_base,
            is_hasty=bool(known and may_record_hastily(known, self._context.change)),
            watches_lines=self._watches_lines,
        )
        comparison = self._compare(scope)
        if comparison.is_disturbed_by_recording():
            if self._archive:
                self._archive.note_disturbance()
            # The recording goes first, and the marks on changed lines only if that is not enough.
            return _Attempts(self._context, None, watches_lines=bool(self._archive)).everything(_DISTURBED)
        if self._archive and comparison.fails_only_in_order:
            self._archive.forget()  # Going by these records, the same change might pass next time.
        return self._conclude(comparison, is_kept=not comparison.is_unsteady)

    def _compare(self, scope: SuiteScope) -> SuiteComparison:
        """With --fail-fast, first try to stop at the first failure that is not a known one."""
        if self._context.settings.fail_fast and self._errors_are_final:
            comparison = SuiteComparison(self._context, dataclasses.replace(scope, most_failures=1 + self._failing))
            if self._has_failed(comparison) or not comparison.head.unfinished:
                return comparison
        return SuiteComparison(self._context, scope)

    def _has_failed(self, comparison: SuiteComparison) -> bool:
        """Whether some test is surely broken, so that running more of them cannot change the verdict."""
        errors = (finding for finding in comparison.answers[1].findings if finding.severity is Severity.ERROR)
        is_sound = not comparison.head.cannot_start and not comparison.is_unsteady
        return self._errors_are_final and is_sound and any(f.code != "collection-error" and f.test for f in errors)

    def _conclude(self, comparison: SuiteComparison, is_kept: bool) -> tuple[Answer, Answer]:
        if ids := comparison.failing_only_under_rlm():
            raise _FailsUnderRlmError(ids[0])
        if self._archive:
            self._archive.note_failures(comparison.head.failing)
            if is_kept:
                comparison.sides.keep_record()
        return comparison.answers
