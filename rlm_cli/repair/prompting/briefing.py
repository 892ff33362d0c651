"""This module words what a model is told about the task, and about how an attempt has fared."""

import dataclasses
import re
from functools import cached_property

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.renames import SymbolStatus
from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.git.patch import readable_diff
from rlm_cli.git.paths import is_python, is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.attempt import Assessment, Attempt, Standing
from rlm_cli.repair.budget.allocation import Extent
from rlm_cli.repair.excerpts import Excerpt, VisibleCode, fenced
from rlm_cli.repair.llm.protocol import estimate_tokens
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.relevance import CodeFinder, Focus
from rlm_cli.repair.task import Task
from rlm_cli.results import Finding, some_of

_MOST_DIFFED_FILES = 200
_SHORT_CODE_TOKENS = 600
_EVERYWHERE = re.compile(r"\b(all|both|each|every\w*|across|throughout|whole|entire)\b", re.IGNORECASE)
_TAKES_OUT = re.compile(
    r"\b(remov|delet|drop|rid\b|dead|unused|dedup|inlin|fold|mov|merg|combin|consolidat|unif|renam|split|class)",
    re.IGNORECASE,
)


class Briefing:
    """The parts of prompts that the author, the planner and the judge share. A `room` is in tokens."""

    def __init__(self, task: Task, criteria: tuple[str, ...], may_edit_tests: bool) -> None:
        self.task = task
        self.criteria = criteria
        self.visible = VisibleCode(task.change)
        self._may_edit_tests = may_edit_tests

    def finder(self, files: Snapshot) -> CodeFinder:
        return self.task.change.once(("finder", files.tree), lambda: CodeFinder(self.visible, files))

    @cached_property
    def extent(self) -> Extent:
        return self.finder(self.task.start).extent(self._first_focus)

    @cached_property
    def whole_functions_suffice(self) -> bool:
        """Whether the code to edit is short and all Python, and nothing is to be taken out of it."""
        own = [*self._first_focus.core, *self._first_focus.followers]
        is_short = estimate_tokens(self.visible.render(self.task.start, own)) <= _SHORT_CODE_TOKENS
        return is_short and all(is_python(each.path) for each in own) and not _TAKES_OUT.search(self.task.request)

    def focus(self, attempt: Attempt) -> Focus:
        """Choose the code to show for revising an attempt."""
        first = self._first_focus
        if attempt.files == self.task.start or not attempt.assessment:
            return first
        written = self.excerpts_of(self.task.patch_alone(attempt.files))
        now = self.finder(attempt.files).for_findings(attempt.assessment.errors, [*first.core, *written])
        # With no error to point the way, what the request reaches may still be to do.
        pending = () if attempt.errors else first.followers
        return Focus(now.core, (*now.followers, *pending), (*now.background, *first.followers, *first.background))

    def left_untouched(self, attempt: Attempt) -> list[Excerpt]:
        """For a request that applies everywhere, return the code that the author was shown in files that it left alone.

        Operations find every place by themselves.
        """
        if self.task.is_fix or attempt.rewrite or not _EVERYWHERE.search(self.task.request):
            return []
        first, edited = self._first_focus, {file.path for file in self.task.patch_alone(attempt.files).files}
        shown = (*first.core, *first.followers, *first.background)
        own = (each for each in shown if each.path not in edited and not is_test_code(each.path))
        return [each for each in own if self.visible.can_show(attempt.files, each.path)]

    def suspects(self, attempt: Attempt) -> list[Excerpt]:
        """Return the functions outside the tests in which the errors arise."""
        errors = attempt.assessment.errors if attempt.assessment else ()
        excerpts = (excerpt for error in errors for excerpt in self._suspects_of(error, attempt.files))
        return [excerpt for excerpt in dict.fromkeys(excerpts) if excerpt.qualname and not is_test_code(excerpt.path)]

    def _suspects_of(self, error: Finding, files: Snapshot) -> list[Excerpt]:
        """A `raise` is there on purpose, and a model that is pointed at it takes it out. So its caller is named."""
        is_meant = error.origin and error.origin.source.lstrip().startswith("raise ")
        place = error.place if is_meant else error.origin or error.place
        if not (place and self.visible.can_show(files, place.path)):
            return []
        if not is_test_code(place.path):
            return [self.visible.excerpt_at(files, place.path, place.line)]
        words = re.findall(r"(\w+)\(", place.source)
        called = (self._definitions_of(word, files) for word in words)
        return [found[0] for found in called if len(found) == 1]

    def _definitions_of(self, word: str, files: Snapshot) -> list[Excerpt]:
        """Many failing tests call the same function, and each search goes through the whole project."""
        named = self.task.change.once(("named", files.tree, word), lambda: self.finder(files).named(word))
        return [each for each in named if each.qualname]

    def instruction(self, attempt: Attempt) -> str:
        names = some_of([f"`{excerpt.qualname}`" for excerpt in self.suspects(attempt)], 4)
        correction = (
            f"This code has a bug{f', which shows in {names}' if names else ''}. Write only the corrected "
            "functions, so that these checks pass."
        )
        if self.task.is_fix:
            order = f"{correction} Do not revert the change."
        elif attempt.errors:
            order = f"The refactoring must keep the behavior, and do this: {self.task.request}\n\n{correction}"
        else:
            order = f"Refactor the code, keeping its behavior: {self.task.request}"
        tests = "You may update tests to follow the change." if self._may_edit_tests else ""
        done = f"This part is done already: {attempt.rewrite.description}." if attempt.rewrite else ""
        return prompts.paragraphs(
            tests, done, prompts.listed("The result must meet these criteria:", self.criteria), order
        )

    def users_change(self, room: int) -> str:
        code = [file.path for file in self.task.change.files if not is_test_code(file.path)]
        diff = self.diff(self.task.change, context=2, paths=code or None)
        shown = fenced([prompts.shortened(diff, room)], "diff")
        return diff and f"The user's change, which is already applied:\n{shown}"

    def feedback(self, attempt: Attempt, room: int) -> str:
        assessment, critique = attempt.assessment, attempt.critique
        failures = self.evidence(assessment, room) if assessment else []
        issues = ()
        if critique and not critique.passed:
            issues = (*critique.issues, *critique.suggestions)[:6] or ("it is not done",)
        works = assessment and assessment.standing is Standing.PASSING and not issues
        also = "It works. Keep that, and also meet these suggestions:" if works else "Also meet these suggestions:"
        return prompts.paragraphs(
            prompts.shortened(attempt.complaint, room),
            prompts.listed("These checks fail:", failures),
            prompts.listed("The checks pass, but a reviewer finds that this is not what was asked:", issues),
            prompts.listed(also, self.unmet_suggestions(attempt)),
        )

    def evidence(self, assessment: Assessment, room: int) -> list[str]:
        return prompts.evidence(assessment.reasons, map(self._without_withheld_lines, assessment.errors), room)

    def problems(self, attempt: Attempt) -> tuple[str, ...]:
        """Tell the user why an attempt is not verified."""
        failures = self.evidence(attempt.assessment, 1000) if attempt.assessment else []
        issues = (attempt.critique.issues or ("it is not what was asked",)) if attempt.critique else ()
        said = (attempt.complaint, *failures, *(f"model-judged: {issue}" for issue in issues))
        return tuple(filter(None, said)) or ("the run ended before it was judged",)

    def unmet_suggestions(self, attempt: Attempt) -> list[str]:
        """List the unmet suggestions, except those that the user's own change already left unmet."""
        result, baseline = attempt.assessment and attempt.assessment.result, self.task.baseline
        before = baseline.suggestions.results if baseline else ()
        old = {entry.suggestion.description for entry in before if not entry.success}
        entries = result.suggestions.results if result else ()
        return [entry.feedback for entry in entries if entry.feedback and entry.suggestion.description not in old]

    def diff(self, change: CodeChange, context: int, paths: list[str] | None = None) -> str:
        """Render a change as a diff, with Python files first and withheld files left out."""
        files = [file for file in change.files if paths is None or file.path in paths]
        files.sort(key=lambda file: (not file.path.endswith(".py"), is_test_code(file.path)))
        names = [{file.path, file.old_path or file.path} for file in files]
        shown = [pair for pair in names[:_MOST_DIFFED_FILES] if not any(map(self.visible.is_withheld, pair))]
        groups = ([p for pair in shown for p in pair if p.endswith(".py") is is_code] for is_code in (True, False))
        return "\n".join(filter(None, (readable_diff(change.base, change.head, group, context) for group in groups)))

    def excerpts_of(self, change: CodeChange) -> list[Excerpt]:
        """Return the code that a change wrote."""
        present = (symbol for symbol in change.symbols if symbol.status is not SymbolStatus.REMOVED)
        written = (symbol for symbol in present if symbol.kind is not SymbolKind.MODULE)
        excerpts = [self.visible.excerpt_at(change.head, symbol.path, symbol.line) for symbol in written]
        named = {excerpt.path for excerpt in excerpts}
        others = [path for path in change.by_new_path if path not in named and self.visible.can_show(change.head, path)]
        hunks = ((path, hunk) for path in others[:20] for hunk in change.lines(path).hunks[:3])
        return [*excerpts, *(Excerpt(path, line=hunk.new.start) for path, hunk in hunks)]

    @cached_property
    def _first_focus(self) -> Focus:
        task, finder = self.task, self.finder(self.task.start)
        if not task.baseline:
            return finder.for_request(task.request)
        return finder.for_findings(Assessment.of(task.baseline).errors, self.excerpts_of(task.change))

    def _without_withheld_lines(self, finding: Finding) -> Finding:
        place, origin = (
            dataclasses.replace(at, source="") if at and self.visible.is_withheld(at.path) else at
            for at in (finding.place, finding.origin)
        )
        return dataclasses.replace(finding, place=place, origin=origin)
