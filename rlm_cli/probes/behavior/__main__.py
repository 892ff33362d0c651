"""The explorer process, which reads a `SearchPlan` from stdin and logs a `SearchResult` for each job."""

from __future__ import annotations

import functools
import os
import traceback

from ..channel import Channel, read_request
from .cases import Cases
from .differences import ShapeComparer
from .limits import limit_memory
from .messages import Job, SearchPlan, SearchResult
from .search import DifferenceSearch
from .side_client import CannotRunError, ImportFailedError, SideClient
from .side_messages import Subject
from .trials import ContractTrials, Trials
from .witnesses import Replays

# Other errors on import, such as a missing variable or package, may be caused by the sandbox or the environment.
_OWN_FAULTS = ("NameError", "AttributeError", "TypeError", "ImportError", "ZeroDivisionError", "IndexError")


class Explorer:
    def __init__(self, plan: SearchPlan) -> None:
        self._plan = plan
        setups = [plan.old, plan.new] if plan.old else [plan.new]
        # The search runs instrumented code. Its finds are replayed on the plain code, and with another hash seed.
        self._instrumented = [SideClient(plan, setup, is_instrumented=True) for setup in setups]
        self._plain = [SideClient(plan, setup, is_instrumented=False) for setup in setups]
        self._other_seed = SideClient(plan, setups[0], is_instrumented=False, hash_seed=1)

    def run_jobs(self) -> None:
        log = Channel.appending_to(self._plan.log)
        for side in self._instrumented:
            side.start()
        for job in self._plan.jobs:
            for side in (*self._instrumented, *self._plain, self._other_seed) if job.needs_a_first_import else ():
                side.close()
            try:
                result = self._search(job)
            except CannotRunError as reason:
                result = SearchResult(obstacle=str(reason))
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)[-3:]
                path = " > ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames)
                result = SearchResult(obstacle=f"rlm itself failed ({error!r} at {path}); please report this")
            log.send(result)

    def _search(self, job: Job) -> SearchResult:
        plan, kind = self._plan, ContractTrials if job.contract else Trials
        trials = kind(job, plan.allowances, self._instrumented[0], self._instrumented[-1])
        subject = trials.old.describe()
        try:
            new_subject = trials.new.describe()
        except ImportFailedError as failure:
            if job.role == "module" and failure.reason.startswith(_OWN_FAULTS) and self._fails_to_import_again(job):
                return SearchResult(import_error=failure.reason)
            raise
        subject.constants += [*new_subject.constants, *job.constants]
        if job.role == "class":
            _note_what_the_class_lost(subject, new_subject, ShapeComparer(plan.allowances))
            subject.redirected += subject.usable_members if job.is_heir else []
        shown = {} if job.is_read else trials.old.doctest_inputs()
        recorded = {key: [*shown.get(key, ()), *plan.recorded.get(key, ())] for key in (job.target, job.constructor)}
        cases = Cases(job, subject, recorded)
        trials.is_declared = cases.is_declared

        @functools.cache
        def replays() -> Replays:
            for side in self._plain if job.contract else (*self._plain, self._other_seed):
                side.start()
            plain = kind(job, plan.allowances, self._plain[0], self._plain[-1])
            plain.is_declared = cases.is_declared
            return Replays(trials, plain, self._other_seed)

        return DifferenceSearch(trials, cases, replays).run()

    def _fails_to_import_again(self, job: Job) -> bool:
        self._plain[-1].begin(job)
        try:
            self._plain[-1].describe()
        except ImportFailedError:
            return True
        return False


def _note_what_the_class_lost(old: Subject, new: Subject, comparer: ShapeComparer) -> None:
    """Note the bases that others may test for or catch, and the members that now come from somewhere else."""
    public = (base for base in old.bases if ":_" not in base and not base.startswith(("abc:", "typing:")))
    old.lost_bases = [base for base in public if comparer.new_name(base) not in new.bases]
    old.redirected = [
        member
        for member in old.usable_members
        if comparer.new_name(old.homes[member]) != new.homes.get(member, "")
        # One of its own that is simply gone is a change of interface, and its readers are compared.
        and (member in new.homes or old.homes[member] != old.owner)
    ]


if __name__ == "__main__":
    limit_memory()
    Explorer(read_request()).run_jobs()
