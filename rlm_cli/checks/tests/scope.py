"""Decides how much of the suite one comparison runs, and afterwards says how much ran and why."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.results import Finding, Severity
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.recall import Recollection
from rlm_cli.testrun.suite_run import Case, SuiteRun

# Selected tests run twice. Starting the second run, and watching the libraries in both, takes about this long.
SECONDS_TO_COMPARE = 1.0
# A worker has to start and collect the tests, so it is only worth having for this many seconds of them.
SECONDS_A_WORKER = 2.0
# What a runner spends on a test, beyond the time that it reports.
_SECONDS_A_TEST = 0.001
# On a suite as quick as this, a newer full record would save less than making it costs.
QUICK_SECONDS = 5.0
_MOST_LIKELIEST = 20
_MOST_LIKELIEST_SECONDS = 2.0


@dataclass(frozen=True)
class SuiteScope:
    # What is known of the head. With a reason, every test runs.
    known: Recollection
    # Where runs are recorded, and whether what it knows of the base is used.
    archive: Archive | None = None
    recalls_base: bool = False
    is_hasty: bool = False
    # Only these, in the hope of a quick failure.
    only: tuple[Case, ...] | None = None
    most_failures: int = 0
    # Whether the run notes which changed statements it reaches.
    watches_lines: bool = True


def why_not_select(known: Recollection, measured_seconds: float = 0.0) -> str:
    """Say why every test should run. Empty if running only the needed ones is worth it.

    `measured_seconds` is what comparing took last time. With a large framework, that can outlast the whole suite.
    """
    if known.reason:
        return known.reason
    if not known.results:
        return "the change reaches every test"
    needed = _seconds_of(known, known.needed)
    if shares := shares_of(known):
        needed = SECONDS_A_WORKER + max(sum(share.values()) for share in shares)
    files = known.files_for()
    needed += sum(known.collecting.get(path, 0) for path in (known.collecting if files is None else files))
    cost = 2 * needed + SECONDS_TO_COMPARE if known.is_compared else needed
    is_slower = cost > _seconds_of_all(known)
    is_slower |= bool(
        known.is_compared and measured_seconds and known.whole and cost + measured_seconds > known.whole.seconds
    )
    return "that is quicker than choosing among them" if is_slower else ""


def may_record_hastily(known: Recollection, change: CodeChange) -> bool:
    """A quick suite needs no full record of each uncommitted edit, while a record of the base still fits."""
    is_fleeting = change.is_working_tree and known.edited <= change.by_new_path.keys()
    return not known.reason and is_fleeting and _seconds_of_all(known) < QUICK_SECONDS


def _seconds_of(known: Recollection, tests: Collection[str]) -> float:
    return sum(known.seconds.get(id, 0) + _SECONDS_A_TEST for id in tests)


def _seconds_of_all(known: Recollection) -> float:
    return _seconds_of(known, known.seconds) / max(1, known.processes - 1) + sum(known.collecting.values())


def shares_of(known: Recollection) -> list[dict[str, float]]:
    """Divide the needed tests' files, with their seconds, among workers. Empty if one process should run them all.

    Only a suite whose recorded run had workers is known to be safe in several processes.
    """
    seconds = defaultdict[str, float](float)
    for id, case in known.needed.items():
        seconds[case.path] += known.seconds.get(id, 0)
    workers = min(known.processes - 1, len(seconds), int(sum(seconds.values()) / SECONDS_A_WORKER))
    if workers < 2:
        return []
    shares: list[dict[str, float]] = [{} for _ in range(workers)]
    for path in sorted(seconds, key=seconds.__getitem__, reverse=True):
        min(shares, key=lambda share: sum(share.values()))[path] = seconds[path]
    return shares


def likeliest(known: Recollection, last_failures: list[str]) -> tuple[Case, ...]:
    """Choose a few tests to run first: those that failed last time, then quick ones that call the most changed code."""
    failed = set(last_failures) - known.failing

    def calls(id: str) -> int:
        return sum(id in tests for tests in known.callers.values())

    ranked = sorted(
        (id for id in known.needed if id in failed or (calls(id) and id not in known.failing)),
        key=lambda id: (id not in failed, -calls(id), known.seconds.get(id, 0)),
    )
    chosen, seconds = [], 0.0
    for id in ranked[:_MOST_LIKELIEST]:
        if (seconds := seconds + known.seconds.get(id, 0)) <= _MOST_LIKELIEST_SECONDS or id in failed:
            chosen.append(known.needed[id])
    return tuple(chosen)


def describe_run(
    head: SuiteRun, scope: SuiteScope, findings: Sequence[Finding], old_failures: int, dropped: int, is_shard: bool
) -> str:
    tallies = {
        "broken by the change": sum(finding.severity is Severity.ERROR for finding in findings),
        "passed": len(set(head.passed) - head.recalled),
        "skipped or xfailed": len(set(head.set_aside) - head.recalled),
        "failing at the base too": old_failures,
        "removed or skipped by edits to the tests": dropped,
    }
    said = ", ".join(f"{number:,} {what}" for what, number in tallies.items() if number) or "no tests ran"
    ran = len(head.results) - len(head.recalled)
    if scope.only is not None or (scope.most_failures and head.unfinished):
        return f"{said}; stopped after {ran:,} of {len(head.cases):,} (--fail-fast)"
    if is_shard or not head.cases:
        return said
    if head.recalled and not ran:
        return "none ran: nothing that they run or read differs from a recorded run"
    if head.recalled:
        return f"{said}; ran {ran:,} of {len(head.cases):,}: the others are as in a recorded run"
    return f"{said}; ran all: {scope.known.reason or 'the change reaches them'}"
