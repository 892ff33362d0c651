"""Hooks share one budget among the searches of a change."""

import json

import pytest

from rlm_cli.behavior import running
from rlm_cli.behavior.runs import budget

pytestmark = pytest.mark.slow
OLD = {"label": "return f'{text}!'", "title": "return text.upper()", "is_long": "return len(text) > 3"}
NEW = {"label": "return f'{text}?'", "title": "return text.lower()", "is_long": "return len(text) >= 3"}


def module(bodies):
    return {"shop/words.py": "".join(f"def {name}(text: str):\n    {body}\n" for name, body in bodies.items())}


def test_a_hook_searches_the_most_suspicious_first_and_says_what_it_did_not_reach(shop, monkeypatch):
    def entries(*command):
        report = json.loads(shop.run(*command, "--only=behavior", RLM_FORMAT="json").stdout)
        return {entry["symbol"].rpartition(".")[2]: entry for entry in report["behavior"]}

    monkeypatch.setattr(budget, "_QUICK_SECONDS", 8)  # There is then time for one.
    shop.commit(module(OLD)).write(module(NEW)).git("add", "--all")
    found = entries("hook", "pre-commit")
    assert [found[name]["result"] for name in NEW] == ["unchecked", "unchecked", "differs"]
    assert "run `rlm verify`" in found["label"]["detail"]
    for command in (["verify", "--staged"], ["hook", "pre-commit", "--behavior-seconds=0.5"]):
        assert [entry["result"] for entry in entries(*command).values()] == ["differs"] * 3


def test_a_module_gets_more_time_if_its_import_may_touch_many_variables(repo, monkeypatch):
    jobs, explore = [], running.explore
    monkeypatch.setattr(running, "explore", lambda *arguments: jobs.extend(arguments[3]) or explore(*arguments))
    table = "ROWS = []\n" + "".join(f"LIMIT_{number} = [{number}]\n" for number in range(97))
    fillers = {f"{name}.py": f"import table\n{name} = []\n{name}.append(table.ROWS)\n" for name in ("early", "late")}
    repo.commit({"table.py": table, "app.py": "import early\nimport late\n", **fillers})
    _, entries = repo.write({"app.py": "import late\nimport early\n"}).behavior(behavior_seconds=2)
    assert [(len(job.variables), job.seconds) for job in jobs] == [(100, 4)]
    assert entries["app"].result == "agreed"
