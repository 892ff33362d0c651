"""History, and the optimizer that learns from it or from task files."""

import dataclasses
import json
import os
import random
import signal
import sqlite3
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import ROOT
from support.scripted import Say, block, swap

from rlm_cli import BootstrapFewShot, ComputeAllocation, ModelTier, RlmError
from rlm_cli.git.repository import Repository
from rlm_cli.repair.history import History
from rlm_cli.repair.optimizer.samples import read_dataset
from rlm_cli.repair.outcome import Outcome, Record, SearchStep

RECORD = Record(
    started=1.0,
    command="fix",
    request="[bold]\x1b[2J",
    outcome=Outcome.NOT_FOUND,
    allocation=ComputeAllocation(1, ModelTier.FAST, 1, 1, 0.0, "why"),
    tree=SearchStep("root", "start", children=(SearchStep("child", "failed"),)),
)


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def history(shop, warnings):
    return History(Repository.find(shop.path, os.environ), warnings.append)


def repository_at(git_folder):
    return SimpleNamespace(common_dir=git_folder, environment=os.environ)


def test_a_run_is_listed_shown_and_gives_its_patch(shop, server):
    assert "no runs" in shop.run("history").stdout
    server.will(swap("shop/cart.py", "sum(prices)", "sum(prices, 0)"))
    report = shop.repair("refactor", "tidy total", *server.flags(), "--only", "tests")
    assert "verified" in shop.run("history").stdout
    assert shop.run("history", "1", "--patch").stdout == report["patch"]
    stored = json.loads(shop.run("history", "last", "--format", "json").stdout)
    assert stored.items() <= report.items() and stored["tree"]["children"]
    assert [shop.run("history", run).returncode for run in ("2", "x")] == [2, 2]


def test_records_come_back_whole_as_text_and_only_for_their_repository(shop, history, tmp_path):
    assert history.runs(id=history.save(RECORD)) == [dataclasses.replace(RECORD, id=1)]
    assert History(repository_at(tmp_path), print).runs() == []
    assert "[bold]\\x1b[2J" in shop.run("history").stdout


def test_the_first_stored_format_opens(history):
    history.path.parent.mkdir(parents=True)
    with sqlite3.connect(history.path) as db:
        db.executescript((ROOT / "tests/support/stored/history-1.sql").read_text())
    old = History(repository_at(Path("/project/.git")), pytest.fail)
    (record,) = old.runs()
    assert (record.outcome, record.tree.depth, record.experiences[0].solved) == ("verified", 2, True)
    assert "sum(prices, 0)" in record.patch and old.examples() == [record.example]


def test_a_damaged_file_is_set_aside_and_a_newer_one_left_alone(history, warnings):
    history.save(RECORD)
    history.path.write_bytes(b"rubbish" * 500)
    assert history.save(RECORD) == 1
    (aside,) = history.path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == b"rubbish" * 500 and str(aside) in warnings[0]
    with sqlite3.connect(history.path) as db:
        db.execute("PRAGMA user_version = 99")
    before = history.path.read_bytes()
    assert (history.save(RECORD), history.path.read_bytes(), "newer rlm" in warnings[1]) == (None, before, True)


def test_a_damaged_run_does_not_take_the_others_with_it(history, warnings):
    history.save(RECORD), history.save(RECORD)
    with sqlite3.connect(history.path) as db:
        db.execute("UPDATE runs SET record = CAST(x'7bff' AS TEXT) WHERE id = 1")
    assert ([record.id for record in history.runs()], "Run 1" in warnings[0]) == ([2], True)


def test_concurrent_writers_that_are_killed_lose_nothing_that_was_saved(history, warnings):
    reading, writing = os.pipe()
    children = []
    for _ in range(6):
        if not (child := os.fork()):
            try:
                while history.save(RECORD):
                    os.write(writing, b".")
            finally:
                os._exit(1)
        children.append(child)
    saved, chance = len(os.read(reading, 1)), random.Random(7)
    for child in children:
        time.sleep(chance.uniform(0, 0.1))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
    os.close(writing)
    saved += len(os.read(reading, 1 << 20))
    assert saved <= len(history.runs()) <= saved + 6 and warnings == []


def task(name):
    module = f"def {name}(n: int) -> int:\n    return n + n\n"
    test = f"from m import {name}\n\n\ndef test_it():\n    assert {name}(2) == 4\n"
    hidden = f"import inspect\nimport m\n\n\ndef test_done():\n    assert '2 *' in inspect.getsource(m.{name})\n"
    base = {"m.py": module, "test_m.py": test}
    return {
        "name": name,
        "command": "refactor",
        "request": f"multiply in `{name}`",
        "base": base,
        "acceptance": {"test_hidden.py": hidden},
    }


@pytest.mark.parametrize(("considers", "best"), [(True, "neat"), (False, "wordy")])
@pytest.mark.slow
def test_the_optimizer_keeps_what_passes_ranks_it_and_measures_on_other_tasks(
    shop, server, history, monkeypatch, considers, best
):
    monkeypatch.setenv("RLM_ONLY", "tests,rules")
    monkeypatch.setenv("RLM_MAX_ROUNDS", "1")
    bodies = {"neat": "2 * n", "wordy": "2 * n  # TODO", "astray": "n * 2"}

    def reply(request):
        name = request.turns[-1].rpartition("in `")[2].partition("`")[0]
        body = bodies.get(name, "2 * n" if len(request.turns) > 1 else "n")
        return block("m.py", f"def {name}(n: int) -> int:\n    return {body}")

    optimizer = BootstrapFewShot(
        considers, max_examples=2, model="openai:x", base_url=server.will(reply).url(), repository=shop.path
    )
    dataset = [task(name) for name in (*bodies, "double", "plus")]
    result = optimizer.compile(dataset, lambda task, trial: trial.passed * (0.99 if task.name == "neat" else 1))
    assert (set(result.learned_from), result.examples[0].name, len(result.examples)) == (set(bodies), best, 2)
    assert (len(result.held_out), result.before, result.after, result.stored) == (2, 0, 1, True)
    assert history.examples()[0] == result.examples[0].example
    assert all("getsource" not in request.text for request in server.requests)


def test_optimize_learns_from_history_within_its_budget(shop, server, history, monkeypatch):
    monkeypatch.setenv("RLM_ONLY", "tests")
    assert "there is none" in shop.run("optimize").stderr
    server.will(Say(swap("shop/cart.py", "sum(prices)", "sum(prices, 0)")))
    shop.append("shop/cart.py", "# Not yet committed.\n")
    for request in ("tidy total", "give sum a start"):
        shop.repair("refactor", request, *server.flags())
    shop.commit({"shop/cart.py": None})
    poor = shop.repair("optimize", *server.flags(), "--price", "100,100", "--budget", "0.01")
    assert (poor["exit"], poor["stopped_by"], poor["spent_usd"], history.examples()) == (1, "budget-exhausted", 0, [])
    done = shop.run("optimize", *server.flags())
    assert (done.returncode, "1 solved before, 1 after" in done.stdout, len(history.examples())) == (0, True, 1)
    assert server.asked()[-1].turns[1] == history.examples()[0].reply
    assert (shop.run("optimize", "--clear").returncode, history.examples()) == (0, [])


@pytest.mark.parametrize(
    "fault",
    [
        {"comand": "fix"},
        {"command": "fix"},
        {"version": 2},
        {"base": {"../x.py": ""}},
        {"base": {"x": 1}},
        {"base": {"a": "", "a/b": ""}},
    ],
)
def test_a_bad_task_is_refused(fault):
    with pytest.raises(RlmError, match="task 1"):
        read_dataset([task("f") | fault])


def test_the_benchmarks_tasks_load():
    samples = read_dataset(ROOT / "fixtures/tasks")
    assert len(samples) >= 30 and all(sample.acceptance and sample.solution for sample in samples)
    assert len({(sample.command, sample.steps > 1) for sample in samples}) == 4
