"""Loads rule files and evaluates rules, each in a process of its own: they may raise, exit or hang.

Reads its request from stdin and appends one JSON line an answer to the file that the request names.
"""

import ast
import dataclasses
import json
import os
import pickle
import signal
import sys
import traceback
import types
from collections.abc import Callable

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.rule_model import Assertion, Judgement, Suggestion, Violation, describe_error
from rlm_cli.rules.specs import RuleSpec

Rule = Assertion | Suggestion


def main() -> None:
    request = pickle.load(sys.stdin.buffer)
    answers = os.open(request["answers"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def answer(**facts: object) -> None:
        os.write(answers, json.dumps(facts).encode() + b"\n")

    rules: dict[tuple[str, str], Rule] = {}
    for path in request["files"]:
        try:
            found = _load(os.path.join(request["root"], path))
        except BaseException as error:
            answer(file=path, fault=describe_error(error), line=_line_in(path, error))
            continue
        rules |= {(path, name): rule for name, rule, _ in found}
        listed = [(name, rule.description, getattr(rule, "weight", None), line) for name, rule, line in found]
        answer(file=path, rules=listed)
    change = CodeChange.restored(request["change"]) if request["specs"] else None
    for number, spec in enumerate(request["specs"]):
        assert change
        rule = rules.get((spec.file, spec.id))
        _in_child(lambda spec=spec, rule=rule: _judge(spec, rule, change), request["seconds"], number, answer)


def _load(file: str) -> list[tuple[str, Rule, int]]:
    """Each rule with its name and line. A name that is defined twice is listed twice."""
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


def _in_child(judge: Callable[[], Judgement], seconds: float, number: int, answer: Callable[..., None]) -> None:
    if (pid := os.fork()) == 0:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            answer(number=number, **dataclasses.asdict(judge()))
        except BaseException as error:
            answer(number=number, fault=describe_error(error))
        finally:
            os._exit(0)
    is_late = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGALRM
    answer(number=number, fault=f"it did not finish in {seconds:g} s" if is_late else "it ended its process")


if __name__ == "__main__":
    main()
