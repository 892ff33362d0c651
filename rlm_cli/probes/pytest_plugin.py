"""The pytest plugin runs the tests that rlm asks for, and logs what happens.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any

from . import suite_messages as messages
from .choosing import choose
from .failures import MOST_CHARACTERS, ExceptionReport, describe, inside
from .suite_log import COPY, REQUEST, emit, end_session, own_faults
from .suite_messages import REQUEST_VARIABLE, Case, Reported

# Already loaded: pytest is what imports this module.
hookimpl = sys.modules["pytest"].hookimpl
Wrapper = Generator[None, Any, None]

_ids: dict[str, str] = {}
_wanted_files = None if REQUEST.files is None else {os.path.join(COPY, path) for path in REQUEST.files}
_unwanted_files = {os.path.join(COPY, path) for path in REQUEST.without_files}
# The chosen tests that are followed by one that is left out.
before_a_gap: set[str] = set()

# These options stop early, leave tests out, wait for a person or fail a run whose tests all pass. They decide which
# tests run and not how, so they are turned off in a plain run too.
_ALWAYS = {
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip", "stepwise_reset"), False),
    **dict.fromkeys(("usepdb", "trace", "looponfail", "testmon"), False),
    "maxfail": REQUEST.most_failures,
    "cov_fail_under": 0,
    "continue_on_collection_errors": True,
    "pastebin": None,
}


def override(options: Any) -> None:
    for name, value in (_ALWAYS if REQUEST.is_plain else {**_ALWAYS, **_for_speed_and_steadiness(options)}).items():
        if hasattr(options, name):
            setattr(options, name, value)


def _for_speed_and_steadiness(options: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {"no_cov": True, "tbstyle": "native"}
    if not REQUEST.keeps_shuffle:
        settings.update(randomly_seed=0, randomly_reorganize=False)
        settings.update(random_order_enabled=False, random_order_bucket="none")
    if REQUEST.in_one_process:
        settings.update(numprocesses=0, dist="no", tx=[])
    if getattr(options, "hypothesis_seed", None) is None:
        settings["hypothesis_seed"] = "0"
    return settings


def _start_a_worker_for_each_share(options: Any) -> None:
    """In xdist's `each` mode a worker runs all that it collects, which is its share. Groups may span files."""
    options.numprocesses = 0 if getattr(options, "dist", "") == "loadgroup" else len(REQUEST.shares)
    vars(options).update(dist="each", distload=False, maxprocesses=None, maxworkerrestart="0")


def _is_in_this_share(config: Any, path: str) -> bool:
    if not (REQUEST.shares and hasattr(config, "workerinput")):
        return True
    number = next((number for number, share in enumerate(REQUEST.shares) if path in share), 0)
    return config.workerinput["workerid"] == f"gw{number}"


def path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


@cache  # Following links takes longer than many a test does.
def _in_the_repository(path: str) -> str:
    return inside(path, COPY) or os.path.relpath(path, COPY)


def id_of(node: Any) -> str:
    """The node's id, starting with its path in the repository, whatever pytest took as its root."""
    if node.nodeid not in _ids or not node.nodeid:
        _, separator, names = node.nodeid.partition("::")
        _ids[node.nodeid] = _in_the_repository(path_of(node)) + separator + names.replace(COPY, "")
    return _ids[node.nodeid]


def explain(error: BaseException) -> ExceptionReport:
    """Describe an exception, looking through those that pytest and doctest wrap around the real one."""
    kind, facts = type(error).__name__, vars(error)
    if kind == "MultipleDoctestFailures":
        return explain(facts["failures"][0])
    if kind in ("DocTestFailure", "UnexpectedException"):
        return _explain_doctest(facts["test"], facts["example"], facts.get("got"), facts.get("exc_info"))
    if kind in ("CollectError", "ConftestImportFailure") and (cause := error.__cause__ or error.__context__):
        return explain(cause)
    if kind == "FixtureLookupError":
        return describe(error, COPY)._replace(text=facts["msg"] or f"fixture {facts['argname']!r} not found")
    return describe(error, COPY)


def _explain_doctest(test: Any, example: Any, got: str | None, raised: Any) -> ExceptionReport:
    if raised:
        failure = describe(raised[1], COPY)
    else:
        actual, wanted = (output.strip() or "nothing" for output in (got or "", example.want))
        failure = ExceptionReport("DocTestFailure", f"{example.source.strip()} gave {actual}, not {wanted}")
    if test.lineno is not None and (path := inside(test.filename or "", COPY)):
        return failure._replace(frames=((path, test.lineno + example.lineno + 1, "<doctest>"), *failure.frames))
    return failure


def failure_of(report: Any) -> ExceptionReport:
    crash = getattr(report.longrepr, "reprcrash", None)
    text = str(crash.message if crash else report.longrepr)[-MOST_CHARACTERS:]
    failure = ExceptionReport(*report.rlm_failure) if hasattr(report, "rlm_failure") else ExceptionReport("", text)
    return failure._replace(part=subtest_of(report))


def subtest_of(report: Any) -> str:
    context = getattr(report, "context", None)
    values = getattr(context, "kwargs", None)
    if not isinstance(values, dict):
        return ""
    labels = [getattr(context, "msg", None), *(f"{key}={value}" for key, value in values.items())]
    return ", ".join(str(label) for label in labels if label) or "subtest"


def reason_of(report: Any) -> str:
    skip = report.longrepr
    return str(getattr(report, "wasxfail", skip[2] if isinstance(skip, tuple) else "")).removeprefix("Skipped: ")


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Wrapper:
    override(early_config.known_args_namespace)
    outcome = yield
    if outcome.excinfo:
        emit(messages.RunnerFailed(explain(outcome.excinfo[1])))


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Wrapper:
    override(config.option)
    if not hasattr(config, "workerinput") and not REQUEST.is_plain:
        config.option.basetemp = REQUEST.temporary
    if not hasattr(config, "workerinput") and REQUEST.shares:
        _start_a_worker_for_each_share(config.option)
    outcome = yield
    if outcome.excinfo:
        emit(messages.RunnerFailed(explain(outcome.excinfo[1])))


@hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    override(config.option)  # Again, since a conftest may set options too.
    # Even when it is turned off, pytest-cov tries to pause itself for a test that is marked no_cover.
    if config.pluginmanager.has_plugin("_cov") and not REQUEST.is_plain:
        config.pluginmanager.unregister(name="_cov")
    file = getattr(config, "inipath", None)
    emit(messages.Configured(list(config.getini("python_files")), file and inside(str(file), COPY)))
    if _wanted_files is not None:  # pytest stops if it does not find a test that an argument names.
        _wanted_files.update(os.path.abspath(arg.partition("::")[0]) for arg in config.args if "::" in arg)


@hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    """Hide the signs of rlm from the tests of a plain run."""
    if REQUEST.is_plain and not session.config.pluginmanager.has_plugin("dsession"):  # xdist's workers need both.
        del os.environ[REQUEST_VARIABLE]
        if sys.argv[1:3] == ["-p", __name__]:
            del sys.argv[1:3]


def _is_left_out(path: Path) -> bool:
    """Whether not to collect a file. Unlike an ignore hook, this also holds for files named as arguments."""
    if str(path) in _unwanted_files:
        return True
    is_wanted = _wanted_files is None or str(path) in _wanted_files
    return not is_wanted and path.name != "__init__.py" and path.is_file()


@hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Wrapper:
    if _is_left_out(Path(path_of(collector))):
        collector.collect = list
    id = id_of(collector)
    emit(messages.Began(id, is_collector=True))
    outcome = yield
    if outcome.excinfo:
        return  # It ends the process, as sys.exit() does. To rlm, this collector is the one that never came back.
    report = outcome.get_result()
    call = getattr(report, "call", None)
    raised, seconds = getattr(call, "excinfo", None), float(getattr(call, "duration", 0))
    failure = (explain(raised.value) if raised else failure_of(report)) if report.failed else None
    emit(Reported(id, report.outcome, seconds, reason_of(report), failure, is_collector=True))


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> Wrapper:
    places: dict[int, tuple[str, int]] = {}
    seen: dict[str, int] = {}
    for item in items:
        path, separator, names = id_of(item).partition("::")
        function = path + separator + names.partition("[")[0]
        seen[function] = seen.get(function, -1) + 1
        places[id(item)] = (function, seen[function])
    yield
    cases = [Case(id_of(item), *places.get(id(item), (id_of(item), 0)), line=_line_of(item)) for item in items]
    chosen = choose(cases, REQUEST.cases)
    emit(messages.CasesListed(cases, [case.id for case in compress(cases, chosen)]))
    chosen = [keep and _is_in_this_share(config, case.path) for case, keep in zip(cases, chosen)]
    before_a_gap.update(case.id for case, keep, follows in zip(cases, chosen, chosen[1:]) if keep and not follows)
    items[:] = list(compress(items, chosen))


def _line_of(item: Any) -> int:
    path, line, _ = item.location
    defined_here = os.path.basename(path) == os.path.basename(id_of(item).partition("::")[0])
    return line + 1 if line is not None and line >= 0 and defined_here else 1


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: Any) -> Wrapper:
    emit(messages.Began(id_of(item)))
    outcome = yield
    emit(messages.CaseEnded(id_of(item), is_interrupted=bool(outcome.excinfo)))


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: Any) -> Wrapper:
    report = (yield).get_result()
    if report.failed and call.excinfo:
        with own_faults():
            # A plain tuple, since xdist and other plugins serialize reports.
            report.rlm_failure = tuple(explain(call.excinfo.value))


# First, because the terminal reporter turns the parent of a failed subtest into a failure of its own.
@hookimpl(tryfirst=True)
def pytest_runtest_logreport(report: Any) -> None:
    with own_faults():
        _log_report(report)


def _log_report(report: Any) -> None:
    id = _ids.get(report.nodeid)
    if id is None:  # xdist's controller, which collects nothing. Its workers have logged this.
        return
    seconds = float(report.duration)
    if report.failed:
        emit(Reported(id, "failed", seconds, failure=failure_of(report)))
    elif subtest_of(report) or report.outcome not in ("passed", "skipped"):
        emit(Reported(id, None))  # It only shows that the test is alive.
    elif report.skipped:
        emit(Reported(id, "xfailed" if hasattr(report, "wasxfail") else "skipped", seconds, reason_of(report)))
    else:
        emit(Reported(id, "passed" if report.when == "call" else None, seconds))


def pytest_internalerror(excinfo: Any) -> None:
    emit(messages.RunnerFailed(explain(excinfo.value)))


@hookimpl(tryfirst=True)
def pytest_sessionfinish() -> None:
    end_session()
