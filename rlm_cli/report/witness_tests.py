"""This module renders a result's witnesses as a pytest file."""

import re
from collections import Counter

from rlm_cli.report.escaping import plain
from rlm_cli.results import Finding, VerificationResult, Witness

FIRST_LINE = '"""Witnesses from rlm verify. Each test asserts what the base did, or what a contract promises."""'
_RUN = '''
import importlib


def run(module, source, **names):
    """Evaluate an expression as if it stood in that module."""
    return eval(source, {**vars(importlib.import_module(module)), **names})
'''
_RAISED = """

def raised_by(module, source):
    try:
        run(module, source)
    except BaseException as error:
        return type(error).__name__
    return None
"""
_CONTRACT = """

def keeps(module, parts, promise):
    import asyncio
    import inspect

    function, args, keywords = run(module, parts)
    if inspect.ismethod(function):
        function, args = function.__func__, (function.__self__, *args)
    bound = inspect.signature(function).bind(*args, **keywords)
    bound.apply_defaults()
    result = function(*args, **keywords)
    result = asyncio.run(result) if inspect.iscoroutine(result) else result
    return eval(promise, {**vars(importlib.import_module(module)), **bound.arguments, "result": result})
"""


def render_tests(result: VerificationResult) -> str:
    numbers: Counter[str] = Counter()
    tests = []
    for finding in result.findings:
        if finding.witness and not finding.accepted:
            symbol = (finding.symbol or "").removeprefix(finding.witness.module)
            name = re.sub(r"\W+", "_", symbol, flags=re.ASCII).strip("_").lower()
            numbers[name] += 1
            tests.append(_test(f"{name}_{numbers[name]}" if numbers[name] > 1 else name, finding, finding.witness))
    body = "".join(f"\n\n{test}\n" for test in tests)
    helpers = [text for call, text in (("raised_by(", _RAISED), ("keeps(", _CONTRACT)) if call in body]
    return f"{FIRST_LINE}\n" + ("".join([_RUN, *helpers, body]) if tests else "")


def _test(name: str, finding: Finding, witness: Witness) -> str:
    arguments = f"{witness.module!r}, {witness.call!r}"
    fixture = ""
    match witness.expected:
        case ("equals", literal) if _needs_repr(literal, witness):
            lines = [f"assert repr(run({arguments})) == repr({literal})"]
        case ("equals", literal):
            lines = [f"assert run({arguments}) == {literal}"]
        case ("raises", kind):
            lines = [f"assert raised_by({arguments}) == {kind!r}"]
        case ("returns",):
            lines = [f"assert raised_by({arguments}) is None"]
        case ("type", kind):
            lines = [f"assert type(run({arguments})).__name__ == {kind!r}"]
        case ("repr", text):
            lines = [f"assert repr(run({arguments})) == {text!r}"]
        case ("output", out, err):
            fixture = "capsys"
            lines = [f"raised_by({arguments})", f"assert tuple(capsys.readouterr()) == {(out, err)!r}"]
        case ("keeps", parts):
            lines = [f"assert keeps({witness.module!r}, {parts!r}, {witness.before!r})"]
        case _:
            where = f"See {witness.test}" if witness.test else "No assertion can show this one"
            return f"# {plain(where)}. {plain(finding.message[:300])}"
    return "\n    ".join([f"def test_{name}({fixture}):", *lines])


def _needs_repr(literal: str, witness: Witness) -> bool:
    """Whether `==` would mislead: nan equals nothing, while 1, 1.0 and True equal each other."""
    outcomes = (witness.before, witness.after)
    before, after = (re.sub(r"\.0\b", "", text).replace("True", "1").replace("False", "0") for text in outcomes)
    return "nan" in literal or before == after
