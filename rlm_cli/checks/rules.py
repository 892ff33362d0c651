"""This module is the rules check, in which assertions gate the change and suggestions score it."""

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.protocol import Answer, Context, Decide
from rlm_cli.config.settings import Settings
from rlm_cli.results import Constraint, Finding, Phase, Severity, Status, count, some_of
from rlm_cli.rule_model import Violation
from rlm_cli.rules.messages import EvaluatedRule

ASSERTIONS = "assertions-hold"


def conditions(change: CodeChange, settings: Settings) -> list[Constraint]:
    return [
        Constraint(ASSERTIONS, Phase.POST, "rules", "Required rules hold"),
        Constraint("suggestions-met", Phase.POST, "rules", "Suggestions are met", blocking=False),
    ]


def _assertions(context: Context) -> Answer:
    results = context.rules.assertions()
    faults = (f"{result.spec.id} could not be evaluated: {result.fault}" for result in results if result.fault)
    gaps = tuple(filter(None, [context.rules.base_fault, *faults]))
    findings = [f for result in results if not result.fault for f in _findings(context, result, Severity.ERROR)]
    judged = [result for result in results if result.judgement.applies]
    waiting = [result.spec.id for result in results if not result.judgement.applies]
    parts = [f"{sum(result.is_met for result in judged):,} of {len(judged):,} met"] if judged else []
    parts += [f"no commit message yet for {some_of(waiting)}"] if waiting else []
    status = Status.PASSED if judged else Status.SKIPPED
    return Answer("; ".join(parts) or "there are none", tuple(findings), gaps, status)


def _suggestions(context: Context) -> Answer:
    results, report = context.rules.suggestions(), context.rules.report()
    findings = tuple(finding for result in results for finding in _findings(context, result, Severity.NOTE))
    unmet = sum(not result.is_met for result in results)
    score = f"score {report.total_score:g} of {sum(result.spec.weight for result in results):g}"
    detail = score + (f"; {count(unmet, 'suggestion')} unmet" if unmet else "") if results else "there are none"
    status = Status.PASSED if results and not unmet else Status.SKIPPED
    return Answer(detail, findings, status=status, suggestions=report)


def _findings(context: Context, result: EvaluatedRule, severity: Severity) -> list[Finding]:
    rule, violations = result.spec, result.judgement.violations
    if result.fault:
        violations = (Violation(f"it could not be evaluated: {result.fault}"),)
    inherited = " (as the base has it)" if any(rule is old for old in context.rules.inherited) else ""
    return [
        Finding(
            check="rules",
            code=rule.id,
            severity=severity,
            message=f"Not met: {rule.description}{inherited}" + (f": {violation.message}" if violation.message else ""),
            place=context.change.place(violation.path, violation.line) if violation.path else None,
            cause=rule.id + inherited,
        )
        for violation in violations
    ]


DECIDERS: dict[str, Decide] = {ASSERTIONS: _assertions, "suggestions-met": _suggestions}
