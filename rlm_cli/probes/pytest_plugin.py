"""The pytest plugin: selects what rlm asks for, and logs each event as it happens so that a crash loses none.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import sys
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import choosing, failures, guard

# Already loaded: pytest is what imports this module.
hookimpl = sys.modules["pytest"].hookimpl
Wrapper = Generator[None, Any, None]

with open(os.environ["_RLM_PYTEST_PLAN"]) as _file:
    PLAN = json.load(_file)
COPY = PLAN["copy"]

# Bound now, because tests replace such things.
_write, _dumps, _getpid = os.write, json.JSONEncoder().encode, os.getpid
_log = os.open(PLAN["events"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_pid = _getpid()
_ids: dict[str, str] = {}
# The chosen tests that are followed by one that is left out.
before_a_gap: set[str] = set()
# Ignored by default, so rlm can send it to a whole process group to ask where it is stuck.
faulthandler.register(signal.SIGURG, os.open(PLAN["stacks"], os.O_WRONLY | os.O_APPEND | os.O_CREAT))

# These options stop early, leave tests out, wait for a person or fail a run whose tests all pass. They decide which
# tests run and not how, so they are turned off in a plain run too.
_ALWAYS = {
    "maxfail": PLAN["most_failures"],
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "usepdb": False,
    "trace": False,
    "looponfail": False,
    "testmon": False,
    "cov_fail_under": 0,
    "continue_on_collection_errors": True,
    "pastebin": None,
}


def emit(event: str, **facts: object) -> None:
    if _getpid() == _pid:
        _write(_log, _dumps({"event": event, **facts}).encode() + b"\n")


@contextmanager
def own_faults() -> Generator[None, None, None]:
    """Raised inside a test, a fault of this plugin would fail it on both sides and so excuse it."""
    try:
        yield
    except Exception as error:
        emit("fault", text=repr(error))


def override(options: Any) -> None:
    for name, value in (_ALWAYS if PLAN["is_plain"] else {**_ALWAYS, **_for_speed_and_steadiness(options)}).items():
        if hasattr(options, name):
            setattr(options, name, value)


def _for_speed_and_steadiness(options: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {"no_cov": True, "tbstyle": "native"}
    if not PLAN["keep_shuffle"]:
        settings.update(
            randomly_seed=0, randomly_reorganize=False, random_order_enabled=False, random_order_bucket="none"
        )
    if PLAN["in_one_process"]:
        settings.update(numprocesses=0, dist="no", tx=[])
    if getattr(options, "hypothesis_seed", None) is None:
        settings["hypothesis_seed"] = "0"
    return settings


def id_of(node: Any) -> str:
    """The node's id, starting with its path in the repository, whatever pytest took as its root."""
    if node.nodeid not in _ids or not node.nodeid:
        _, separator, names = node.nodeid.partition("::")
        path = str(getattr(node, "path", None) or node.fspath)
        relative = failures.inside(path, COPY) or os.path.relpath(path, COPY)
        _ids[node.nodeid] = relative + separator + names.replace(COPY, "")
    return _ids[node.nodeid]


def explain(error: BaseException) -> dict[str, Any]:
    kind = type(error).__name__
    facts = vars(error)
    if kind == "MultipleDoctestFailures":
        return explain(facts["failures"][0])
    if kind in ("DocTestFailure", "UnexpectedException"):
        return _explain_doctest(facts["test"], facts["example"], facts.get("got"), facts.get("exc_info"))
    if kind in ("CollectError", "ConftestImportFailure") and (cause := error.__cause__ or error.__context__):
        return explain(cause)
    if kind == "FixtureLookupError":
        return {
            **failures.describe(error, COPY),
            "text": facts["msg"] or f"fixture {facts['argname']!r} not found",
        }
    return failures.describe(error, COPY)


def _explain_doctest(test: Any, example: Any, got: str | None, raised: Any) -> dict[str, Any]:
    if raised:
        failure = failures.describe(raised[1], COPY)
    else:
        actual, wanted = (output.strip() or "nothing" for output in (got or "", example.want))
        text = f"{example.source.strip()} gave {actual}, not {wanted}"
        failure = {"kind": "DocTestFailure", "text": text, "frames": []}
    if test.lineno is not None and (path := failures.inside(test.filename or "", COPY)):
        failure["at"] = [path, test.lineno + example.lineno + 1]
    return failure


def failure_of(report: Any) -> dict[str, Any]:
    crash = getattr(report.longrepr, "reprcrash", None)
    text = crash.message if crash else str(report.longrepr)
    failure = getattr(report, "rlm_failure", None) or {"kind": "", "text": text[-2000:], "frames": []}
    return {**failure, "part": subtest_of(report)}


def subtest_of(report: Any) -> str:
    context = getattr(report, "context", None)
    values = getattr(context, "kwargs", None)
    if not isinstance(values, dict):
        return ""
    labels = [
        getattr(context, "msg", None),
        *(f"{key}={value}" for key, value in values.items()),
    ]
    return ", ".join(str(label) for label in labels if label) or "subtest"


def reason_of(report: Any) -> str:
    skip = report.longrepr
    return str(getattr(report, "wasxfail", skip[2] if isinstance(skip, tuple) else "")).removeprefix("Skipped: ")


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Wrapper:
    override(early_config.known_args_namespace)
    outcome = yield
    if outcome.excinfo:
        emit("cannot-start", failure=explain(outcome.excinfo[1]))


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Wrapper:
    override(config.option)
    if not hasattr(config, "workerinput") and not PLAN["is_plain"]:
        config.option.basetemp = PLAN["basetemp"]
    outcome = yield
    if outcome.excinfo:
        emit("cannot-start", failure=explain(outcome.excinfo[1]))


@hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    override(config.option)  # Again, since a conftest may set options too.
    # Even when it is turned off, pytest-cov tries to pause itself for a test that is marked no_cover.
    if config.pluginmanager.has_plugin("_cov") and not PLAN["is_plain"]:
        config.pluginmanager.unregister(name="_cov")
    file = getattr(config, "inipath", None)
    emit("config", python_files=config.getini("python_files"), file=file and failures.inside(str(file), COPY))
    if _Collection.wanted is not None:  # pytest stops if it does not find a test that an argument names.
        _Collection.wanted.update(os.path.abspath(arg.partition("::")[0]) for arg in config.args if "::" in arg)


@hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    if PLAN["is_plain"] and not session.config.pluginmanager.has_plugin("dsession"):  # xdist's workers need both.
        del os.environ["_RLM_PYTEST_PLAN"]
        if sys.argv[1:3] == ["-p", __name__]:
            del sys.argv[1:3]


class _Collection:
    """The files to collect. Unlike an ignore hook, this also holds for files named as arguments."""

    wanted = None if PLAN["files"] is None else {os.path.join(COPY, path) for path in PLAN["files"]}
    unwanted = frozenset(os.path.join(COPY, path) for path in PLAN["without_files"])

    @classmethod
    def leaves_out(cls, path: Path) -> bool:
        if str(path) in cls.unwanted:
            return True
        return cls.wanted is not None and str(path) not in cls.wanted and path.name != "__init__.py" and path.is_file()


@hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Wrapper:
    path = Path(str(getattr(collector, "path", None) or collector.fspath))
    if _Collection.leaves_out(path):
        collector.collect = list
    id = id_of(collector)
    emit("collecting", id=id)
    outcome = yield
    if outcome.excinfo:
        return  # It ends the process, as sys.exit() does. To rlm, this collector is the one that never came back.
    report = outcome.get_result()
    if report.failed:
        raised = getattr(getattr(report, "call", None), "excinfo", None)
        emit(
            "collected",
            id=id,
            outcome="failed",
            failure=explain(raised.value) if raised else failure_of(report),
        )
    else:
        emit("collected", id=id, outcome=report.outcome, reason=reason_of(report))


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items: list[Any]) -> Wrapper:
    places: dict[int, tuple[str, int]] = {}
    seen: dict[str, int] = {}
    for item in items:
        path, separator, names = id_of(item).partition("::")
        function = path + separator + names.partition("[")[0]
        seen[function] = seen.get(function, -1) + 1
        places[id(item)] = (function, seen[function])
    yield
    cases = [(id_of(item), *places.get(id(item), (id_of(item), 0)), _line_of(item)) for item in items]
    chosen = choosing.choose(cases, PLAN)
    emit("cases", cases=cases, chosen=[cases[index][0] for index, keep in enumerate(chosen) if keep])
    before_a_gap.update(case[0] for case, keep, follows in zip(cases, chosen, chosen[1:]) if keep and not follows)
    items[:] = [item for index, item in enumerate(items) if chosen[index]]


def _line_of(item: Any) -> int:
    path, line, _ = item.location
    defined_here = os.path.basename(path) == os.path.basename(id_of(item).partition("::")[0])
    return line + 1 if line is not None and line >= 0 and defined_here else 1


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: Any) -> Wrapper:
    emit("begin", id=id_of(item))
    outcome = yield
    emit("interrupted" if outcome.excinfo else "end", id=id_of(item))


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: Any) -> Wrapper:
    report = (yield).get_result()
    if report.failed and call.excinfo:
        with own_faults():
            report.rlm_failure = explain(call.excinfo.value)


# First, because the terminal reporter turns the parent of a failed subtest into a failure of its own.
@hookimpl(tryfirst=True)
def pytest_runtest_logreport(report: Any) -> None:
    with own_faults():
        _log_report(report)


def _log_report(report: Any) -> None:
    id = _ids.get(report.nodeid)
    if id is None:  # xdist's controller, which collects nothing. Its workers have logged this.
        return
    if report.failed:
        emit("report", id=id, outcome="failed", failure=failure_of(report), seconds=report.duration)
    elif subtest_of(report) or report.outcome not in ("passed", "skipped"):
        emit("alive")
    elif report.skipped:
        outcome = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        emit("report", id=id, outcome=outcome, reason=reason_of(report), seconds=report.duration)
    else:
        emit("report", id=id, outcome="passed" if report.when == "call" else None, seconds=report.duration)


def pytest_internalerror(excinfo: Any) -> None:
    emit("cannot-start", failure=explain(excinfo.value))


@hookimpl(tryfirst=True)
def pytest_sessionfinish() -> None:
    emit("finish", foreign=guard.foreign_modules())
