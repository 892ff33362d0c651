"""Chooses among the tests of a unittest suite, and reports how each comes out.

The suite keeps its own classes and nesting. Each chosen test is put in a `_Step`, and the others are taken out.
"""

from __future__ import annotations

import functools
import unittest
from collections import deque
from collections.abc import Callable, Generator
from contextlib import contextmanager
from itertools import compress
from time import perf_counter
from typing import TYPE_CHECKING, Any

from ..choosing import choose
from ..failures import ExceptionReport, describe
from ..listening import RunListener
from ..suite_log import COPY, REQUEST, emit, own_faults
from ..suite_messages import Began, CaseEnded, CasesListed, Reported, file_of
from .loading import Loading, is_suite, tests_in

if TYPE_CHECKING:
    from ..recording.notes import Notes

_TestSuite: Any = unittest.TestSuite
_run_suite = _TestSuite.run
_RESULT_METHODS = ("addSuccess", "addError", "addFailure", "addSkip", "addSubTest")
_RESULT_METHODS += ("addExpectedFailure", "addUnexpectedSuccess")


class _Step(_TestSuite):
    """Takes the place of one test. Being a suite, it is left to set up the test's class and module itself."""

    def __init__(self, test: Any, id: str, follower: SuiteFollower) -> None:
        super().__init__([test])
        self.test_id, self.kind, self._follower = id, type(test), follower

    def run(self, result: Any, debug: bool = False) -> Any:
        self._follower.run_step(self, result)
        return result


class SuiteFollower:
    def __init__(self, loading: Loading, listener: RunListener, notes: Notes | None) -> None:
        self._loading, self._listener, self._notes = loading, listener, notes
        self.has_listed = False
        # The classes whose tests the runner puts first, in that order.
        self.groups: tuple[type, ...] = ()
        # By the id of each listed test: the test, so that the id stays its own, and its step if it is to run.
        self._listed: dict[int, tuple[Any, _Step | None]] = {}
        self._ranks: dict[str, int] = {}
        self._before_a_gap: set[str] = set()
        self._waiting: deque[_Step] = deque()
        # The running test's id, its reports so far, and those of its subtests that did not fail.
        self._id, self._reports, self._subtests = "", list[Reported](), list[Reported]()
        # Why the current class or module could not be set up.
        self._set_up_reports: list[Reported] = []
        self._failures = 0

    def install(self) -> None:
        _TestSuite.run = lambda suite, result, debug=False: self._run(suite, result, debug)

    def list_tests(self, suite: Any) -> bool:
        """Tell rlm of the suite's tests that it has not heard of, and say whether any test is to run."""
        tests = [test for test in tests_in(suite) if id(test) not in self._listed]
        self._listed.update({id(test): (test, None) for test in tests})
        if self._notes:
            self._notes.examine_imports()
        if tests or not self.has_listed:
            pairs = self._loading.cases_of(tests)
            cases = [case for case, _ in pairs]
            chosen = choose(cases, REQUEST.cases)
            ids = [case.id for case in compress(cases, chosen)]
            emit(CasesListed(cases, ids, is_addition=self.has_listed))
            self._before_a_gap.update(c.id for c, keep, then in zip(cases, chosen, chosen[1:]) if keep and not then)
            for case, test in compress(pairs, chosen):
                self._listed[id(test)] = test, _Step(test, case.id, self)
            if not self.has_listed:
                self.has_listed, wanted = True, self._listener.collected(ids.copy())
                self._ranks = {id: rank for rank, id in enumerate(wanted)} if wanted != ids else {}
                self._listener.ready()
        return not self._listener.wants_to_stop and any(step for _, step in self._listed.values())

    def _run(self, suite: Any, result: Any, debug: bool) -> Any:
        if self._loading.going_on:  # A module runs tests as it is imported.
            return _run_suite(suite, result, debug)
        if not self.list_tests(suite):
            self._listed.clear()
        self._waiting = deque(self._arrange(suite))
        self._listed.clear()
        if self._notes:
            self._notes.begin_tests([step.test_id for step in self._waiting])
        result.failfast = False
        for name in _RESULT_METHODS:
            setattr(result, name, self._overheard(name, getattr(result, name)))
        _TestSuite.run = _run_suite  # A test may run suites of its own.
        try:
            return _run_suite(suite, result, debug)
        finally:
            self.install()

    def _arrange(self, suite: Any) -> list[_Step]:
        """Leave only the steps in the suite, and list them in the order in which they will run."""
        members = []
        for member in suite:
            if is_suite(member):
                members.append((member, self._arrange(member)))
            elif step := self._listed.pop(id(member), (None, None))[1]:
                members.append((step, [step]))
        members = [(member, steps) for member, steps in members if steps]
        if self._ranks:
            first: dict[type, int] = {}
            for step in sorted((step for _, steps in members for step in steps), key=self._rank):
                first.setdefault(step.kind, self._rank(step))
            members.sort(key=lambda pair: min((self._group(s), first[s.kind], self._rank(s)) for s in pair[1]))
        suite._tests = [member for member, _ in members]
        return [step for _, steps in members for step in steps]

    def _rank(self, step: _Step) -> int:
        return self._ranks.get(step.test_id, len(self._ranks))

    def _group(self, step: _Step) -> int:
        return next((n for n, group in enumerate(self.groups) if issubclass(step.kind, group)), len(self.groups))

    def run_step(self, step: _Step, result: Any) -> None:
        """Run one test. If it is the first or last of its class or module, their fixtures count as part of it."""
        (test,), id, notes = step, step.test_id, self._notes
        while self._waiting and self._waiting.popleft() is not step:
            pass
        following = self._waiting[0] if self._waiting else None
        emit(Began(id))
        self._id, self._reports, self._subtests, started = id, [], [], perf_counter()
        if notes:
            notes.enter_file(file_of(id), self._loading.module_at(file_of(id), test), ())
            notes.begin_test(id, ())
        self._listener.before_test(id)
        with self._in_fixtures():
            is_set_up = self._set_up(step, test, result)
        if is_set_up:
            test(result)
        with self._in_fixtures():
            _tear_down(step, following, result)
        has_failed = any(report.outcome == "failed" for report in self._reports)
        # unittest says nothing of a test that skips a subtest. It has passed if another subtest has.
        reports = [*self._reports, *sorted(self._subtests, key=lambda report: report.outcome != "passed")]
        if reports and not has_failed:
            emit(reports[0])
        emit(Reported(id, None, perf_counter() - started))
        self._listener.after_test(id, bool(reports) and not has_failed and reports[0].outcome == "passed")
        if notes:
            notes.end_test(following.test_id if following else None, id in self._before_a_gap)
        emit(CaseEnded(id, is_interrupted=False))
        self._id, self._failures = "", self._failures + has_failed
        if self._listener.wants_to_stop or 0 < REQUEST.most_failures <= self._failures:
            result.stop()

    @contextmanager
    def _in_fixtures(self) -> Generator[None, None, None]:
        """What the fixture of a class or module does, it does for every test of the file."""
        owner = self._notes.hand_over(file_of(self._id)) if self._notes else ""
        yield
        if self._notes:
            self._notes.hand_over(owner)

    def _set_up(self, step: _Step, test: Any, result: Any) -> bool:
        step._tearDownPreviousClass(test, result)
        step._handleModuleFixture(test, result)
        step._handleClassSetUp(test, result)
        result._previousTestClass = step.kind
        if not (getattr(step.kind, "_classSetupFailed", False) or result._moduleSetUpFailed):
            return True
        # unittest reports that once, for no test. To rlm it is the outcome of each test that it keeps from running.
        if self._reports:
            self._set_up_reports = self._reports.copy()
        else:
            for report in self._set_up_reports:
                self._note(report._replace(id=self._id))
        return False

    def _overheard(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def overhear(test: Any, *args: Any, **named: Any) -> Any:
            if self._id:
                with own_faults():
                    is_of_a_subtest = name == "addSubTest" or hasattr(test, "_subDescription")
                    self._note(_report_of(self._id, name, [*args, *named.values()]), is_of_a_subtest)
            return method(test, *args, **named)

        return overhear

    def _note(self, report: Reported, is_of_a_subtest: bool = False) -> None:
        """A failure is sent at once, since the test may go on to crash. Anything else shows that it is alive."""
        (self._subtests if is_of_a_subtest and report.outcome != "failed" else self._reports).append(report)
        emit(report if report.outcome == "failed" else Reported(report.id, None))


def _tear_down(step: _Step, following: _Step | None, result: Any) -> None:
    """Do now what unittest would before the next test, and leave it nothing to tear down twice."""
    if following and following.kind is step.kind:
        return
    step._tearDownPreviousClass(None, result)
    if following and following.kind.__module__ == step.kind.__module__:
        result._previousTestClass = type("TornDown", (), {"__module__": step.kind.__module__})
    else:
        step._handleModuleTearDown(result)
        result._previousTestClass = None


def _report_of(id: str, method: str, args: list[Any]) -> Reported:
    """Translate a call of one of the result's methods, whose arguments after the test are `args`."""
    if method == "addSuccess" or (method == "addSubTest" and args[1] is None):
        return Reported(id, "passed")
    if method == "addSkip":
        return Reported(id, "skipped", reason=str(args[0]))
    if method == "addExpectedFailure":
        return Reported(id, "xfailed")
    if method == "addUnexpectedSuccess":
        return Reported(id, "failed", failure=ExceptionReport("", "Unexpected success"))
    part = str(args[0]._subDescription()).strip("()[]") if method == "addSubTest" else ""
    return Reported(id, "failed", failure=describe(args[-1][1], COPY)._replace(part=part))
