"""VerificationChain: from a change to its conditions, and from those to a verdict."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks import api, behavior, imports, integrity, rules, setup, tests, types
from rlm_cli.checks.protocol import Answer, Check, Context
from rlm_cli.config.settings import Settings, check_accepted
from rlm_cli.errors import CannotCheckError, RlmError, describe_crash
from rlm_cli.memo import Memo
from rlm_cli.results import (
    NOT_CHOSEN,
    ChangeSummary,
    ConditionResult,
    Constraint,
    Finding,
    Phase,
    Severity,
    Status,
    SuiteSummary,
    Verdict,
    VerificationResult,
)
from rlm_cli.rule_model import SuggestionReport
from rlm_cli.rules.rulebook import Rulebook
from rlm_cli.session.run import Run
from rlm_cli.session.session import Session
from rlm_cli.testrun.runners import runner_for
from rlm_cli.typecheck.checkers import default_checker
from rlm_cli.verify.cached_answers import cached_or_decided
from rlm_cli.verify.notices import run_notices
from rlm_cli.verify.policy import condition_result, graded, verdict_of
from rlm_cli.verify.shard_identity import shard_of

CHECKS: dict[str, Check] = {
    "setup": setup,
    "types": types,
    "tests": tests,
    "imports": imports,
    "behavior": behavior,
    "integrity": integrity,
    "api": api,
    "rules": rules,
}
_COSTLY = ("behavior", "api")
_CUT_SHORT = Answer("", gaps=("not run, since another check had failed",))
# Told of each condition when work on it starts (with None) and when it is decided.
Observer = Callable[[Constraint, ConditionResult | None], None]


@contextlib.contextmanager
def verification(
    change: CodeChange, settings: Settings, notices: Sequence[str], session: Session | None = None
) -> Iterator["Verification"]:
    """Open one run of the chain. Given a session, it uses the servers that earlier runs left there."""
    if not any(settings.runs(check) for check in CHECKS if check != "setup"):
        raise RlmError("--only and --skip leave no check to run", "Leave at least one, such as types or tests.")
    with contextlib.closing(Run(change, settings, session)) as workspace:
        if change.files:
            with contextlib.suppress(CannotCheckError):  # The precondition on the interpreter will say so.
                change = change.parsed_by(workspace.interpreter.executable)
        pytest = runner_for(change, workspace, settings.pytest_args)
        book = Rulebook(change, settings, workspace)
        check_accepted(settings, (rule.id for rule in (*book.rules, *book.inherited)))
        context = Context(change, settings, workspace, default_checker(workspace), pytest, book)
        yield Verification(context, notices)


class Verification:
    """One run of the chain."""

    def __init__(self, context: Context, notices: Sequence[str]) -> None:
        others = list(map(context.change.against, context.change.incoming))
        merged = frozenset(path for change in (context.change, *others) if others for path in change.by_new_path)
        self._context = context = dataclasses.replace(context, merged=merged)
        self._notices = notices
        self.rules, self.workspace, self.pytest = context.rules, context.run, context.test_runner
        self._other_parents = [
            dataclasses.replace(context, change=other, memo=Memo(), rules=context.rules.about(other))
            for other in others
        ]

    def conditions(self) -> list[Constraint]:
        change, settings = self._context.change, self._context.settings
        found = [constraint for check in CHECKS.values() for constraint in check.conditions(change, settings)]
        found = [constraint for constraint in found if constraint.id != rules.ASSERTIONS or self.rules.has_assertions]
        return sorted(found, key=lambda constraint: constraint.phase is Phase.POST)

    def stop(self) -> None:
        """From any thread. What is not yet decided becomes unknown."""
        self.workspace.children.close()

    def decide(
        self, constraints: Sequence[Constraint], observe: Observer = lambda *_: None, cheap_first: bool = False
    ) -> VerificationResult:
        """With `cheap_first`, the costly checks run only if the others find no error."""
        change, settings, workspace = self._context.change, self._context.settings, self._context.run
        cheap_first |= settings.fail_fast
        summary = ChangeSummary(
            base=change.base.label,
            head=change.head.label,
            base_commit=change.base.commit,
            files=tuple(file.path for file in change.files),
        )
        if not change.files:  # A contract is about the code as it is, changed or not.
            constraints = [constraint for constraint in constraints if constraint.id == behavior.CONTRACTS]
            if not constraints:
                return VerificationResult(
                    verdict=Verdict.PASSED, change=summary, shard=shard_of(change, settings, SuiteSummary())
                )
        has_failed_fast = threading.Event()

        def ask(constraint: Constraint, is_cut_short: bool) -> tuple[ConditionResult, Answer]:
            observe(constraint, None)
            answer = _CUT_SHORT if is_cut_short else self._answer(constraint)
            if answer.gaps and has_failed_fast.is_set():
                answer = _CUT_SHORT
            answer = dataclasses.replace(answer, findings=tuple(graded(f, settings) for f in answer.findings))
            result = condition_result(constraint, answer)
            if settings.fail_fast and result.status is Status.FAILED:
                has_failed_fast.set()
                self.stop()
            observe(constraint, result)
            return result, answer

        pool = ThreadPoolExecutor(settings.jobs or len(constraints) or 1)
        try:
            # Postconditions first: with few jobs, a precondition that waits for their runs must not take the place.
            order = sorted(range(len(constraints)), key=lambda index: constraints[index].phase != Phase.POST)
            later = [index for index in order if cheap_first and constraints[index].check in _COSTLY]
            pending = {index: pool.submit(ask, constraints[index], False) for index in order if index not in later}
            has_failed = bool(later) and any(done.result()[0].status is Status.FAILED for done in pending.values())
            pending |= {index: pool.submit(ask, constraints[index], has_failed) for index in later}
            decided = [pending[index].result() for index in range(len(constraints))]
        except BaseException:
            workspace.children.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        conditions = tuple(result for result, _ in decided)
        suite = next((answer.tests for _, answer in decided if answer.tests), SuiteSummary())
        findings = sorted((finding for _, answer in decided for finding in answer.findings), key=_by_severity)
        return VerificationResult(
            verdict=verdict_of(conditions),
            change=summary,
            conditions=conditions,
            findings=tuple(findings),
            tests=suite,
            suggestions=next((answer.suggestions for _, answer in decided if answer.suggestions), SuggestionReport()),
            behavior=tuple(result for _, answer in decided for result in answer.behavior),
            notices=(*self._notices, *run_notices(change, workspace, bool(suite.failing_at_base))),
            shard=shard_of(change, settings, suite),
        )

    def _answer(self, constraint: Constraint) -> Answer:
        if constraint.check != "setup" and not self._context.settings.runs(constraint.check):
            return Answer(NOT_CHOSEN, status=Status.SKIPPED)
        if (shard := self._context.settings.shard) and shard[0] > 1 and constraint.check not in ("setup", "tests"):
            return Answer("left to shard 1", status=Status.SKIPPED)
        check = CHECKS.get(constraint.check)
        decide = check.DECIDERS.get(constraint.id) if check else None
        if decide is None:
            return Answer("", gaps=("no check in this version of rlm handles it",))
        try:
            answer = cached_or_decided(self._context, constraint, decide)
            for parent in self._other_parents:
                if answer.findings:
                    answer = _also_in(decide(parent), answer)
            return answer
        except CannotCheckError as reason:
            return Answer("", gaps=(str(reason),))
        except Exception as error:
            return Answer("", gaps=(describe_crash(error),))


def _also_in(other: Answer, answer: Answer) -> Answer:
    """During a merge, a finding is new only if it is new against every parent."""

    def identity(finding: Finding) -> object:
        return finding.test or (finding.symbol if finding.check == "behavior" else (finding.place, finding.message))

    severities = {identity(finding): finding for finding in other.findings}
    kept = tuple(
        max(finding, severities[identity(finding)], key=_by_severity)
        for finding in answer.findings
        if identity(finding) in severities
    )
    inherited = len(answer.findings) - len(kept)
    detail = answer.detail + (f"; {inherited:,} of these came with the merged branch" if inherited else "")
    return dataclasses.replace(
        answer, detail=detail, findings=kept, gaps=tuple(dict.fromkeys(answer.gaps + other.gaps))
    )


def _by_severity(finding: Finding) -> int:
    return list(Severity).index(finding.severity)
