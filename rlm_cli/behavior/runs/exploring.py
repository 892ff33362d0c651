"""Starts the explorers, which run both versions in the sandbox on recorded and generated inputs."""

import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from rlm_cli.analysis.program import Program
from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.entries import Entry
from rlm_cli.behavior.runs.locations import watched_copy
from rlm_cli.errors import CannotCheckError
from rlm_cli.probes.behavior.messages import Allowances, Inputs, Job, SearchPlan, SearchResult, SideSetup
from rlm_cli.probes.channel import LogReader, encode
from rlm_cli.results import Witness
from rlm_cli.session.overlay import BEHAVIOR_PACKAGE

_MOST_EXPLORERS = 4
# Each job gets this on top, for imports and for shrinking and replaying what its search finds.
_EXTRA_SECONDS = 90
# What an interpreter needs in order to start at all.
_KEPT_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "DJANGO_SETTINGS_MODULE")
_FIXED_VARIABLES = {"PATH": os.defpath, "LANG": "C.UTF-8", "TZ": "UTC", "PYTHONHASHSEED": "0"}
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def explore(
    context: EngineContext,
    programs: Sequence[Program],
    watched: Collection[Entry],
    jobs: Sequence[Job],
    allowances: Allowances,
    recorded: Mapping[str, Sequence[Inputs]],
) -> list[SearchResult]:
    """Give a result for each job. `programs` are the old and the new version or, for contracts, only the new."""
    if not jobs:
        return []
    run = context.run
    count = min(len(jobs), context.options.jobs or os.cpu_count() or 1, _MOST_EXPLORERS)
    copies = [run.copy(program.side, "behavior") for program in programs]

    def run_explorer(share: Sequence[Job]) -> list[SearchResult]:
        folder, setups = run.new_folder(), []
        for program, copy in zip(programs, copies, strict=True):
            home = folder / ("base" if program.is_base else "head") / "home"
            home.mkdir(parents=True)
            kept = {name: value for name, value in copy.environment().items() if name in _KEPT_VARIABLES}
            python, environment = str(copy.overlay.python), kept | _FIXED_VARIABLES | _ONE_THREAD
            setups.append(SideSetup(watched_copy(run, copy, program, watched), python, environment, str(home)))
        old, new = setups[0] if len(setups) > 1 else None, setups[-1]
        plan = SearchPlan(old, new, share, allowances, recorded, log=str(folder / "results"))
        limit = sum(job.seconds + _EXTRA_SECONDS for job in share)
        command = [new.python, "-m", BEHAVIOR_PACKAGE]
        done = run.children.run(command, cwd=folder, env=new.environment, limit=limit, stdin=encode(plan))
        results = LogReader(plan.log).read_new()
        if done.exit_code and not results:
            raise CannotCheckError(f"rlm's explorer failed ({done.last_words}); please report this")
        return results + [SearchResult(obstacle=f"its run stopped: {done.last_words}") for _ in share[len(results) :]]

    with ThreadPoolExecutor(count) as pool:
        shares = list(pool.map(run_explorer, [jobs[start::count] for start in range(count)]))
    return [shares[number % count][number // count] for number in range(len(jobs))]


def first_witness(job: Job, result: SearchResult) -> Witness | None:
    if result.import_error:
        call, after = f"__import__({job.new.module!r})", f"raises {result.import_error}"
        return Witness(call=call, before="imports", after=after, module="builtins", expected=("returns",))
    for call, before, after, _, expected in result.witnesses:
        return Witness(call=call, before=before, after=after, module=job.new.module, expected=expected)
    return None
