"""One shot, linear retry, independent samples and each tree strategy, at equal tokens, on fixtures/tasks.

    python benchmarks/search.py --model openai:NAME --base-url http://127.0.0.1:8089/v1 --results FOLDER

A patch counts as solved if it passes the task's own tests and hidden ones, and as wrongly accepted if a method
returned it and it does not. Where two methods send the same prompt, both get the same reply and are charged for it.
That pairs the comparison, and spares a slow model most of its work. Replies and results are kept in the folder, so a
run that is stopped goes on where it was. The allocator learns from a method's earlier tasks, as it would from a
repository's history. Every other task of each kind is held out: tune only with `--part tuning`.

With `--models fast=NAME,balanced=NAME --prices 'NAME=IN,OUT;NAME=IN,OUT'` it compares the allocator on both tiers with
each tier alone. Those runs have rlm's usual limits and no limit on tokens, since their cost is what is measured.
"""

import argparse
import hashlib
import itertools
import json
import math
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from unittest import mock

from results_log import ResultsLog

from rlm_cli.config.loading import from_caller
from rlm_cli.config.option import Values
from rlm_cli.git.patch import apply_patch
from rlm_cli.repair.assessor import Assessor
from rlm_cli.repair.attempt import Attempt, Fate
from rlm_cli.repair.budget import model_tiers
from rlm_cli.repair.budget.allocation import Experience, ModelTier
from rlm_cli.repair.budget.ledger import LimitReachedError
from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import Model, ModelReply, Prompt, Stop, Usage
from rlm_cli.repair.optimizer.samples import WrittenSample, passes_acceptance, read_dataset
from rlm_cli.repair.outcome import Outcome, Record
from rlm_cli.repair.prompting.author import Revision
from rlm_cli.repair.prompting.prompts import JUDGE
from rlm_cli.repair.run import RepairListener, RepairRun
from rlm_cli.repair.search.tree import ThoughtNode
from rlm_cli.repair.task import Task
from rlm_cli.scratch import Scratch

TASKS = Path(__file__).parents[1] / "fixtures/tasks"
TREES = ("bfs", "dfs", "best-first")
METHODS = ("one shot, unchecked", "one shot, verified", "linear retry", "independent samples", "default", *TREES)
ALL_TIERS = "the allocator on all tiers"
PARTS = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}
# High enough that the tokens run out first.
MOST_ROUNDS = 20


@dataclass
class Row:
    task: str
    steps: int
    method: str
    returned: bool
    solved: bool
    tokens: int
    dollars: float
    strategy: str
    # The fields of each Experience.
    history: list[tuple]


class SharedReplies:
    """Stands between the runs of one task and the real model."""

    def __init__(self, limit: float, replies: ResultsLog) -> None:
        self._limit, self._replies = limit, replies
        self._turn = threading.Lock()
        self.begin()

    def begin(self) -> None:
        self.tokens, self._asked = 0, Counter[str]()

    def complete(self, model: Model, name: str, prompt: Prompt, seconds: float) -> ModelReply:
        with self._turn:
            # A patch that was paid for is always judged.
            if self.tokens >= self._limit and prompt.system != JUDGE:
                raise LimitReachedError("The method has used its tokens.")
            self._asked[prompt.text] += 1
            key = hashlib.sha256(ascii((name, prompt.text, self._asked[prompt.text])).encode()).hexdigest()
            if key not in self._replies.rows:
                fresh = model.complete(prompt, seconds)
                used = fresh.usage or Usage(prompt.most_input, prompt.most_output)
                said = {"asked": prompt.messages[-1].text, "text": fresh.text, "stop": fresh.stop.name}
                self._replies.add(key, said | {"usage": astuple(used)})
            kept = self._replies.rows[key]
            usage = Usage(*kept["usage"])
            self.tokens += usage.whole_input + usage.output
            return ModelReply(kept["text"], Stop[kept["stop"]], usage)


class Contest:
    def __init__(self, sample: WrittenSample, task: Task, replies: SharedReplies, earlier: list[Row]) -> None:
        self._sample, self._task, self._replies, self._earlier = sample, task, replies, earlier
        self._verdicts: dict[str, bool] = {}
        self._history: list[Experience] = []

    def row(self, method: str) -> Row:
        self._replies.begin()
        past = (fields for row in self._earlier if row.method == method for fields in row.history)
        self._history = [Experience(kind, level, ModelTier(tier), *rest) for kind, level, tier, *rest in past]
        if method == ALL_TIERS:
            records = [self._run_with({})]
        elif method not in METHODS:
            records = [self._run_with({"model": method})]
        elif method == "independent samples":
            records = [self._run(1)]
            while (
                records[-1].outcome not in (Outcome.VERIFIED, Outcome.BUDGET_EXHAUSTED) and len(records) < MOST_ROUNDS
            ):
                records.append(self._run(1))
        elif method == "one shot, unchecked":
            records = [self._run_unchecked()]
        elif method == "default":
            records = [self._run(MOST_ROUNDS, None)]
        else:
            records = [
                self._run(1 if method.startswith("one shot") else MOST_ROUNDS, method if method in TREES else "linear")
            ]
        patch = records[-1].patch
        dollars = sum(record.spending.usd for record in records)
        solved = bool(patch and self._is_right(patch))
        result = bool(patch), solved, self._replies.tokens, dollars, records[-1].allocation.strategy
        history = [astuple(experience) for record in records for experience in record.experiences]
        return Row(self._sample.name, self._sample.steps, method, *result, history)

    def _run(self, rounds: int, strategy: str | None = "linear") -> Record:
        """With no strategy, the allocator chooses one. Limits for both kinds leave it free to."""
        limits = {"max-rounds": rounds, "max-depth": MOST_ROUNDS}
        return self._run_with(limits | ({"strategy": strategy, "effort": "fast"} if strategy else {}))

    def _run_with(self, settings: Values) -> Record:
        task = replace(self._task, asked=self._task.asked | settings)
        repair = RepairRun(task, RepairListener(), self._history).carry_out()
        if repair.was_interrupted or repair.record.outcome is Outcome.PROVIDER_ERROR:
            raise InterruptedError(repair.record.message)
        return repair.record

    def _run_unchecked(self) -> Record:
        """Whatever edit applies is returned."""

        def accept(_: object, node: ThoughtNode, draft: Revision) -> Attempt:
            files = draft.files or node.state.files
            return Attempt(Fate.UNUSABLE if files == node.state.files else Fate.VERIFIED, files)

        with mock.patch("rlm_cli.repair.patch_search.PatchSearch._checked", accept):
            return self._run(1)

    def _is_right(self, patch: str) -> bool:
        if patch not in self._verdicts:
            files = apply_patch(self._task.start, patch.encode(), "")
            self._verdicts[patch] = passes_acceptance(self._task, files, self._sample.acceptance)
        return self._verdicts[patch]


def contest(
    sample: WrittenSample, asked: Values, methods: list[str], replies: SharedReplies, earlier: list[Row]
) -> Iterator[Row]:
    scratch = Scratch(None, os.environ)
    connect, assess, verify_start, done = model_tiers.client_for, Assessor._assess, Assessor.verify_start, {}

    def shared(endpoint: Endpoint) -> object:
        model = connect(endpoint)
        return mock.Mock(complete=lambda *call: replies.complete(model, str(endpoint), *call))

    def once(key: object, work: Callable[..., object], *arguments: object) -> object:
        return done[key] if key in done else done.setdefault(key, work(*arguments))

    with (
        mock.patch.object(model_tiers, "client_for", shared),
        mock.patch.object(Assessor, "_assess", lambda self, files, *rest: once(files.tree, assess, self, files, *rest)),
        mock.patch.object(Assessor, "verify_start", lambda *arguments: once("start", verify_start, *arguments)),
    ):
        arena = Contest(sample, sample.task(scratch.path, asked, os.environ), replies, earlier)
        yield from map(arena.row, methods)


def smallest_first(samples: list[WrittenSample], part: str) -> Iterator[WrittenSample]:
    """The four kinds in turn, so that a run that is cut short has some of each."""
    kinds = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: len("".join(sample.solution.values()))):
        kinds[sample.steps > 1, sample.command].append(sample)
    chosen = (kinds[kind][PARTS[part]] for kind in sorted(kinds))
    return filter(None, itertools.chain(*itertools.zip_longest(*chosen)))


def table(rows: list[Row]) -> str:
    lines = ["| Method | Solved | One-step | Multi-step | Wrongly accepted | Tokens | Cost |", "|---" * 7 + "|"]
    for method in dict.fromkeys(row.method for row in rows):
        own = [row for row in rows if row.method == method]
        groups = (own, [row for row in own if row.steps == 1], [row for row in own if row.steps > 1])
        solved = " | ".join(f"{sum(row.solved for row in group)} of {len(group)}" for group in groups)
        wrong = sum(row.returned and not row.solved for row in own)
        tokens, dollars = sum(row.tokens for row in own), sum(row.dollars for row in own)
        lines.append(f"| {method} | {solved} | {wrong} | {tokens:,} | ${dollars:.3f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=[TASKS], help="task files or folders")
    for flag in ("--model", "--models", "--base-url", "--price", "--prices", "--max-tokens", "--max-branches"):
        parser.add_argument(flag, help="as for rlm refactor")
    parser.add_argument("--budget", default="0.25", help="dollars for each run; a task takes up to 26 runs")
    parser.add_argument("--tokens", type=int, default=6000, help="for each method on each task, in and out")
    parser.add_argument("--minutes", type=float, default=60, help="no task is begun after this")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--part", choices=PARTS, default="held-out")
    parser.add_argument("--results", type=Path, required=True, help="a folder for each result and each reply")
    options = parser.parse_args()
    flags = {name.replace("_", "-"): value for name, value in vars(options).items()}
    asked, rows, started = from_caller(flags | {"timeout": 3600}, os.environ), [], time.monotonic()
    options.results.mkdir(parents=True, exist_ok=True)
    if options.models:
        options.methods, options.tokens = [*asked["models"].values(), ALL_TIERS], math.inf
    models = [options.models, options.prices] if options.models else [options.model, options.tokens]
    settings = [*models, options.max_tokens, options.max_branches]
    log = ResultsLog(options.results / "results.jsonl", settings)
    replies = SharedReplies(options.tokens, ResultsLog(options.results / "replies.jsonl", []))
    try:
        for sample in smallest_first(read_dataset(options.tasks), options.part):
            waiting = [method for method in options.methods if f"{sample.name} {method}" not in log.rows]
            if waiting and time.monotonic() - started > 60 * options.minutes:
                break
            for row in contest(sample, asked, waiting, replies, rows) if waiting else ():
                log.add(f"{row.task} {row.method}", {"row": asdict(row)})
                print(json.dumps(asdict(row)), file=sys.stderr, flush=True)
            rows += [Row(**log.rows[f"{sample.name} {method}"]["row"]) for method in options.methods]
    except (InterruptedError, KeyboardInterrupt) as error:
        print(f"Stopped, without the task in hand. {error}", file=sys.stderr)
    print(f"{table(rows)}\n\n{(time.monotonic() - started) / 60:.0f} minutes")


if __name__ == "__main__":
    main()
