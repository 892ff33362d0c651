"""Starting the explorers, which run both versions in the sandbox on recorded and generated inputs."""

import json
import os
import pickle
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from rlm_cli.analysis.program import Program
from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.entries import Entry
from rlm_cli.behavior.runs.import_targets import masks_of, targets_in
from rlm_cli.behavior.statements import Marks
from rlm_cli.errors import CannotCheckError
from rlm_cli.results import Witness
from rlm_cli.session.overlay import BEHAVIOR_PACKAGE

Job = dict[str, Any]
_MOST_EXPLORERS = 4
# For imports, and for shrinking and replaying what the search finds.
_EXTRA_SECONDS = 90
# What an interpreter needs in order to start at all.
_KEPT_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "DJANGO_SETTINGS_MODULE")


@dataclass(frozen=True)
class Explored:
    witness: Witness | None = None
    # How many inputs agreed, and how many said nothing and why.
    tally: Mapping[str, int] = field(default_factory=dict)
    reached: Marks = field(default_factory=Marks)
    # Why it could not be run at all.
    obstacle: str = ""
    # Something that the sandbox stopped.
    attempt: str = ""
    is_unimportable: bool = False


def explore(
    context: EngineContext,
    sides: Mapping[str, Program],
    watched: Collection[Entry],
    jobs: Sequence[Job],
    rules: Mapping[str, Any],
    recorded: Mapping[str, list[Any]],
) -> list[Explored]:
    if not jobs:
        return []
    workspace = context.run
    numbered = [{**job, "id": number} for number, job in enumerate(jobs)]
    count = min(len(jobs), context.options.jobs or os.cpu_count() or 1, _MOST_EXPLORERS)
    copies = {name: workspace.copy(program.side, "behavior") for name, program in sides.items()}

    def run(share: list[Job]) -> dict[int, Explored]:
        folder = workspace.new_folder()
        for name in sides:
            (folder / name / "home").mkdir(parents=True)
        plan = {
            "sides": {
                name: {
                    "python": str(copy.overlay.python),
                    "env": _bare(copy.environment()),
                    "home": str(folder / name / "home"),
                    "root": str(copy.root),
                    "scratch": str(workspace.scratch),
                    "masks": masks_of(copy),
                    "targets": targets_in(sides[name], watched),
                }
                for name, copy in copies.items()
            },
            "answers": str(folder / "answers"),
            "jobs": share,
            "rules": dict(rules),
            "reshaped": rules["reshaped"],
            "recorded": dict(recorded),
        }
        done = workspace.children.run(
            [copies["head"].overlay.python, "-m", BEHAVIOR_PACKAGE],
            cwd=folder,
            env=plan["sides"]["head"]["env"],
            limit=sum(job["seconds"] + _EXTRA_SECONDS for job in share),
            stdin=pickle.dumps(plan, 4),
        )
        lines = (folder / "answers").read_text().splitlines() if (folder / "answers").exists() else []
        if done.exit_code and not lines:
            raise CannotCheckError(f"rlm's explorer failed ({done.last_words}); please report this")
        answers = {answer["id"]: _explored(answer, numbered[answer["id"]]) for answer in map(json.loads, lines)}
        return {
            job["id"]: answers.get(job["id"], Explored(obstacle=f"its run stopped: {done.last_words}")) for job in share
        }

    with ThreadPoolExecutor(count) as pool:
        shares = list(pool.map(run, [numbered[start::count] for start in range(count)]))
    return [shares[number % count][number] for number in range(len(jobs))]


def _bare(env: Mapping[str, str]) -> dict[str, str]:
    return {
        **{name: env[name] for name in _KEPT_VARIABLES if name in env},
        **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",
    }


def _explored(answer: dict[str, Any], job: Job) -> Explored:
    if "fault" in answer:
        return Explored(obstacle=f"rlm itself failed ({answer['fault']}); please report this")
    if "obstacle" in answer:
        return Explored(obstacle=answer["obstacle"])
    if "unimportable" in answer:
        call = f"__import__({job['head']['module']!r})"
        witness = Witness(
            call=call,
            before="imports",
            after=f"raises {answer['unimportable']}",
            module="builtins",
            expected=("returns",),
        )
        return Explored(witness, is_unimportable=True)
    found = answer["witness"]
    witness = found and Witness(
        call=found["call"],
        before=found["before"],
        after=found["after"],
        module=job["head"]["module"],
        expected=tuple(found["expected"] or ()),
    )
    reached = Marks(*(frozenset(answer["reached"][side]) for side in ("base", "head")))
    return Explored(witness, answer["tally"], reached, attempt=answer["attempt"])
