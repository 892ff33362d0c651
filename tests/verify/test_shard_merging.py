"""`rlm merge`: the unsharded verdict, and no pass from a part."""

import json

import pytest
from support.reports import condition, finding, read_junit, result

from rlm_cli.report import render
from rlm_cli.results import Shard, SuiteSummary

BROKEN_MODULE = {"code": "collection-error", "check": "tests", "path": "b.py", "test": "b.py"}


def shard(index, *findings, count=2, subject="change", suite="suite", tests="passed", detail="3 passed", **more):
    types = more.pop("types", "passed") if index == 1 else "skipped"
    verdict = "failed" if "failed" in (types, tests) else "inconclusive" if "unknown" in (types, tests) else "passed"
    conditions = (condition("call-sites-type-check", types, types, "types"), condition("tests-pass", tests, detail))
    given = {"tests": more.pop("summary", SuiteSummary(6, 3)), "conditions": conditions, **more}
    return result(verdict, *findings, shard=Shard(index, count, subject, suite), **given)


def failing(index, **more):
    broken = finding("test-fails", check="tests", test=f"t.py::test_{index}")
    return shard(index, broken, tests="failed", detail="1 broken by the change, 2 passed", **more)


@pytest.fixture
def run(repo):
    (repo.path / ".git").rename(repo.path / "no repository")

    def run(*reports, flags=("--format", "json")):
        files = {
            f"{n}.json": entry if isinstance(entry, str | bytes) else render(entry, "json")
            for n, entry in enumerate(reports)
        }
        return repo.write(files).run("merge", *files, *flags)

    return run


@pytest.fixture
def merge(run):
    def merge(*reports):
        done = run(*reports)
        report = json.loads(done.stdout)
        assert done.returncode == {"passed": 0, "failed": 1, "inconclusive": 3}[report["verdict"]]
        return report | {entry["id"]: (entry["status"], entry["detail"]) for entry in report["conditions"]}

    return merge


def test_shards_give_the_report_of_one_run(run):
    twins = [finding(), finding()]
    broken = [finding(**BROKEN_MODULE, message=f"<object at {address}>") for address in ("0x1", "0x2")]
    wrong = finding("test-fails", check="tests", test="t.py::test_a")
    note = finding("api-break", "note")
    common = {"tests": "failed", "notices": ("Said by both.",)}
    first = shard(
        1,
        *twins,
        broken[0],
        note,
        types="failed",
        detail="1 broken by the change, 1,000 passed, 1 failing at the base too",
        summary=SuiteSummary(1006, 1000, ("old.py",)),
        **common,
    )
    second = shard(
        2,
        broken[1],
        wrong,
        detail="2 broken by the change, 3 passed, 1 skipped or xfailed, 2 failing at the base too",
        summary=SuiteSummary(1006, 6, ("old.py", "t.py::test_old")),
        **common,
    )
    detail = "2 broken by the change, 1,003 passed, 1 skipped or xfailed, 2 failing at the base too"
    whole = result(
        "failed",
        *(*twins, broken[0], wrong, note),
        conditions=(first.conditions[0], condition("tests-pass", "failed", detail)),
        tests=SuiteSummary(1006, 1006, ("old.py", "t.py::test_old")),
        notices=common["notices"],
    )
    assert run(second, first).stdout == render(whole, "json")


VERDICTS = {
    "all pass": ([shard(1), shard(2)], "passed"),
    "an empty share": ([shard(1), shard(2, tests="skipped", detail="no tests ran", suite="")], "passed"),
    "a later shard fails": ([shard(1), failing(2)], "failed"),
    "types are unknown": ([shard(1, types="unknown"), shard(2)], "inconclusive"),
    "a share is unknown": ([shard(1), shard(2, tests="unknown")], "inconclusive"),
    "a failure and an unknown": ([shard(1, tests="unknown"), failing(2)], "failed"),
    "a failure and a missing shard": ([failing(2)], "failed"),
    "a rerun that passed": ([shard(1), shard(2), failing(2), shard(2)], "failed"),
    "one whole run": ([result("inconclusive")], "inconclusive"),
    "nothing changed": ([result("passed", conditions=(), shard=Shard(n, 2, "s")) for n in (1, 2)], "passed"),
}


@pytest.mark.parametrize("case", VERDICTS)
def test_the_verdict(merge, case):
    reports, verdict = VERDICTS[case]
    report = merge(*reports)
    assert (report["verdict"], "shard" in report) == (verdict, False)


GAPS = {
    "missing": ([shard(1)], "--shard 2/2"),
    "many missing": ([shard(2, count=10**9)], "shards 1, 3, 4, 5, 6 and 999,999,994 more"),
    "twice is not two": ([shard(1), shard(1)], "shard 2 of 2 is missing"),
    "another change": (
        [failing(3, count=3, subject="other"), shard(1, count=3), shard(2, count=3)],
        "settings: 0.json",
    ),
    "one of each change": ([failing(1, subject="other"), shard(2)], "different changes"),
    "another count": ([shard(1), shard(2), failing(3, count=3)], "settings: 2.json"),
    "another suite": ([shard(1), shard(2, suite="other")], "different tests"),
    "no suite found": ([shard(1), shard(2, suite="", tests="skipped", summary=SuiteSummary())], "different tests"),
    "a whole run too": ([shard(1), shard(2), result("failed", finding())], "--shard: 2.json"),
}


@pytest.mark.parametrize("case", GAPS)
def test_what_is_not_the_whole_is_inconclusive(merge, case):
    reports, said = GAPS[case]
    report = merge(*reports)
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])
    assert said in report["shards-complete"][1]


def test_no_condition_passes_for_a_missing_shard(merge):
    report = merge(shard(2))
    assert (report["call-sites-type-check"][0], report["tests-pass"][0]) == ("unknown", "unknown")


def test_a_duplicate_counts_once_and_a_gap_is_kept(merge):
    unsure = shard(2, tests="unknown", detail="2 tests left without an outcome: a, b; 1 passed")
    report = merge(shard(1), shard(1), unsure)
    assert (report["tests"]["run"], report["tests-pass"][1]) == (6, "4 passed; 2 tests left without an outcome: a, b")


def test_formats_and_report_files(run, repo):
    done = run(shard(1), failing(2), flags=("--report", "junit=out/rlm.xml"))
    assert (done.returncode, done.stdout.startswith("FAILED: 1 error"), "shard" in done.stdout) == (1, True, False)
    assert read_junit(repo.read("out/rlm.xml")).failures == 3


def edited(**keys):
    return json.dumps(json.loads(render(shard(2), "json")) | keys)


BAD_INPUT = {
    "empty": ([""], (), "did not finish"),
    "cut short": ([edited()[:80]], (), "1.json is not a JSON report"),
    "binary": ([b"\xff\x00\x80"], (), "1.json is not a JSON report"),
    "a list": (["[]"], (), "'schema'"),
    "a repair": (['{"schema": 1, "outcome": "verified"}'], (), "'verdict'"),
    "a newer schema": ([edited(schema=2)], (), "schema is 2"),
    "a newer verdict": ([edited(verdict="new")], (), "this version"),
    "a bad finding": ([edited(findings=[3])], (), "'check'"),
    "a bad shard": ([edited(shard={"index": 3, "count": 2, "subject": "change"})], (), "no shard 3 of 2"),
    "no file": ([], ("absent.json",), "absent.json"),
    "no format": ([], ("--format", "sarf"), "sarif"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_message_and_exit_2(run, case):
    reports, flags, said = BAD_INPUT[case]
    done = run(shard(1), *reports, flags=flags)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert said in done.stderr


def test_whole_runs_are_not_shards(run):
    done = run(result("passed"), result("failed", finding()))
    assert (done.returncode, "--shard" in done.stderr) == (2, True)
