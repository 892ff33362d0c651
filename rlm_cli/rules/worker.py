"""This program loads rule files, and evaluates each rule in a fork, since a rule may raise, exit or hang."""

import ast
import os
import sys
import traceback
import types

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.probes.channel import Channel, read_request
from rlm_cli.probes.forking import Fork
from rlm_cli.rule_model import Assertion, Judgement, Suggestion, Violation, describe_error
from rlm_cli.rules.messages import EvaluatedRule, LoadedFile, RulesRequest
from rlm_cli.rules.specs import RuleSpec

Rule = Assertion | Suggestion


def main() -> None:
    request: RulesRequest = read_request()
    log = Channel.appending_to(request.log)
    rules: dict[tuple[str, str], Rule] = {}
    for path in request.files:
        try:
            found = _load(os.path.join(request.root, path))
        except BaseException as error:
            log.send(LoadedFile(path, fault=describe_error(error), line=_line_in(path, error)))
            continue
        rules |= {(path, name): rule for name, rule, _ in found}
        log.send(LoadedFile(path, tuple(_spec_of(path, *each) for each in found)))
    if request.change:
        change = CodeChange.restored(request.change, os.environ)
        for spec in request.specs:
            log.send(_evaluate_in_a_fork(spec, rules.get((spec.file, spec.id)), change, request.seconds_each))


def _spec_of(path: str, name: str, rule: Rule, line: int) -> RuleSpec:
    required, weight = isinstance(rule, Assertion), float(getattr(rule, "weight", 1.0))
    description, origin = f"{rule.description}", f"{path}:{line}"  # A subclass of str could not be sent.
    return RuleSpec(id=name, description=description, origin=origin, required=required, weight=weight, file=path)


def _load(file: str) -> list[tuple[str, Rule, int]]:
    """Import a rule file, and return each rule with its name and line. A name defined twice is listed twice."""
    with open(file, "rb") as source:
        tree = ast.parse(source.read(), file)
    module = sys.modules[f"rlm_rules_{len(sys.modules)}"] = types.ModuleType(f"rlm_rules_{len(sys.modules)}")
    module.__file__ = file
    sys.path.append(os.path.dirname(file))
    exec(compile(tree, file, "exec", dont_inherit=True), vars(module))
    found = []
    for name, value in vars(module).items():
        if isinstance(value, Rule):
            lines = [node.lineno for node in tree.body if getattr(node, "name", None) == name]
            found += [(name, value, line) for line in lines or [1]]
    return found


def _line_in(path: str, error: BaseException) -> int:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(path)]
    return (lines[-1] if lines else getattr(error, "lineno", None)) or 1


def _judge(spec: RuleSpec, rule: Rule | None, change: CodeChange) -> Judgement:
    if not spec.file:
        return spec.judge(change)
    if rule is None:
        raise LookupError(f"{spec.file} did not load this time")
    return Judgement(() if Assertion(rule.description, rule.check).evaluate(change) else (Violation(""),))


def _evaluate_in_a_fork(spec: RuleSpec, rule: Rule | None, change: CodeChange, seconds: float) -> EvaluatedRule:
    def evaluate() -> EvaluatedRule:
        try:
            return EvaluatedRule(spec, _judge(spec, rule, change))
        except BaseException as error:
            return EvaluatedRule(spec, Judgement(), describe_error(error))

    evaluated, exit_code = Fork(evaluate).wait(seconds)
    fault = f"it did not finish in {seconds:g} s" if exit_code is None else "it ended its process"
    return evaluated or EvaluatedRule(spec, Judgement(), fault)


if __name__ == "__main__":
    main()
