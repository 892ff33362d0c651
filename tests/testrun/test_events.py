"""What a run comes to, given the events of the probe and the way in which its process ended."""

import pytest

from rlm_cli.errors import CannotCheckError
from rlm_cli.probes import suite_messages as messages
from rlm_cli.probes.channel import encode
from rlm_cli.probes.failures import ExceptionReport
from rlm_cli.probes.recording.trace import Trace
from rlm_cli.probes.suite_messages import Began, Case, CaseEnded, Reported
from rlm_cli.process.children import Finished
from rlm_cli.testrun.events import EventReader
from rlm_cli.testrun.probed_runner import conclude
from rlm_cli.testrun.tracing import Tracing

A, B = "t.py::a", "t.py::b"
LISTED = messages.CasesListed([Case(A, A, 0, 1), Case(B, B, 0, 2)], [A, B])
ERROR = ExceptionReport("KeyError", "/copy/rates", (("t.py", 3, "a"),))


def passing(id):
    return [Began(id), Reported(id, None, 1.0), Reported(id, "passed", 2.0), Reported(id, None, 4.0), CaseEnded(id, False)]  # fmt: skip


@pytest.fixture
def ended(tmp_path):
    def end(events, exit_code=0, output=""):
        (tmp_path / "events").write_bytes(b"".join(map(encode, events)))
        request = dict.fromkeys(messages.SuiteRequest._fields) | {"copy": "/copy", "watched": ()}
        request |= {name: str(tmp_path / name) for name in ("events", "stacks")}
        return conclude(EventReader(messages.SuiteRequest(**request), 1), Finished(exit_code, output), "pytest")

    return end


def test_the_phases_of_a_test_add_up_and_any_failure_wins(ended):
    late = [Began(B), Reported(B, "passed"), Reported(B, "failed", failure=ERROR), CaseEnded(B, False)]
    suite, is_cut_short = ended([LISTED, *passing(A), *late], 1)
    assert (suite.results[A].seconds, suite.failing, suite.bad_ending, is_cut_short) == (7, [B], "", False)
    assert suite.results[B].failures[0].summary == "KeyError: rates"


@pytest.mark.parametrize(("exit_code", "outcome"), [(0, "crashed"), (-11, "crashed"), (None, "hung")])
def test_the_test_that_was_running_takes_the_blame_and_the_rest_are_left(ended, exit_code, outcome):
    suite, is_cut_short = ended([LISTED, Began(A), Reported(A, "passed")], exit_code)
    assert (suite.results[A].outcome, suite.unfinished, is_cut_short) == (outcome, [B], True)


def test_a_hang_in_collection_says_nothing_of_other_files(ended):
    suite, _ = ended([Began(".", True), Began("t.py", True)], None)
    assert (suite.result_of_absent(A).outcome, suite.result_of_absent("other.py::a")) == ("hung", None)


@pytest.mark.parametrize(
    ("last", "exit_code", "ending"),
    [
        ([], 1, "pytest ends with exit code 1: the end"),
        ([], None, "pytest does not exit after its last test"),
        ([messages.RunnerFailed(ERROR)], 3, "pytest ends with KeyError: rates"),
    ],
)
def test_a_session_can_end_badly_although_every_test_passed(ended, last, exit_code, ending):
    assert ended([LISTED, *passing(A), *passing(B), *last], exit_code, "== the end ==")[0].bad_ending == ending


@pytest.mark.parametrize("events", [[], [messages.CasesListed([], [])]])
def test_a_usage_error_is_no_empty_suite(ended, events):
    suite, _ = ended(events, 4, "ERROR: not found: /copy/t.py::c\n\n(no match)")
    assert suite.cannot_start.failures[0].summary == "not found: t.py::c"


def test_a_fault_of_the_probe_is_blamed_on_no_test(ended):
    with pytest.raises(CannotCheckError, match="please report this"):
        ended([LISTED, Began(A), messages.ProbeFailed("KeyError()")])


def test_a_trace_counts_only_if_every_process_sent_its_part(tmp_path):
    (tmp_path / "copy").mkdir()
    tracing = Tracing(type("Checkout", (), {"path": tmp_path / "copy", "files": []}), tmp_path / "traces")

    def send(id):
        trace = Trace({id: {"!"}, "": {id}}, {}, *({id} for _ in Trace._fields[2:-3]))
        (tmp_path / "traces" / id).write_bytes(encode(trace))

    send(A)
    assert tracing.result([A, B]) is None
    send(B)
    trace = tracing.result([A, B])
    assert (trace.keys[""], trace.read, trace.processes) == ({A, B}, {A, B}, 2)
    (tmp_path / "traces/cut short").write_bytes(encode(trace)[:-1])
    assert tracing.result([A, B]) is None
