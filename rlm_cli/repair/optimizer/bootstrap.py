"""This module solves tasks, keeps the best solutions as examples, and measures their effect on other tasks."""

import hashlib
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from rlm_cli.config.loading import from_caller, load_repair_settings
from rlm_cli.config.option import Values
from rlm_cli.errors import RlmError
from rlm_cli.git.repository import Repository
from rlm_cli.repair.history import History
from rlm_cli.repair.optimizer.samples import Dataset, PastSample, Sample, SampleTrial, read_dataset, run_trial
from rlm_cli.repair.outcome import Example, Outcome

Metric = Callable[[Sample, SampleTrial], float]
_HELD_OUT = 1 / 3
# Learning may use this share of the budget. The rest is for measuring.
_FOR_LEARNING = 0.5
_SUGGESTION_WEIGHT = 0.3
_STOPS = (Outcome.BUDGET_EXHAUSTED, Outcome.PROVIDER_ERROR, Outcome.INTERRUPTED)


@dataclass(frozen=True)
class ChosenExample:
    name: str
    score: float
    example: Example = field(repr=False)


@dataclass(frozen=True)
class Optimization:
    """The examples that were chosen, best first, and how they did."""

    examples: tuple[ChosenExample, ...]
    learned_from: tuple[str, ...]
    # These tasks were run without the examples and with them, giving the metric's mean before and after.
    held_out: tuple[str, ...]
    before: float | None
    after: float | None
    spent_usd: float
    stored: bool
    # This is the outcome of the run that cut the optimization short, if one did.
    stopped_by: Outcome | None = None
    notices: tuple[str, ...] = ()


class BootstrapFewShot:
    """Chooses examples for `repository`. Options left out come from RLM_* variables and the user's config."""

    def __init__(
        self,
        consider_suggestions: bool = True,
        *,
        max_examples: int = 3,
        budget: float | None = None,
        model: str | None = None,
        base_url: str | None = None,
        price: tuple[float, float] | None = None,
        repository: str | os.PathLike[str] | None = ".",
    ) -> None:
        if max_examples < 1:
            raise ValueError("max_examples must be 1 or more")
        self.consider_suggestions = consider_suggestions
        self._max_examples = max_examples
        self._repository = repository
        self._asked = from_caller({"budget": budget, "model": model, "base-url": base_url, "price": price}, os.environ)

    def compile(self, dataset: Dataset, metric: Metric | None = None) -> Optimization:
        """Choose and store examples. `metric(task, trial)` scores a run, by default 1 if it passed, or else 0."""
        repository = None if self._repository is None else Repository.find(Path(self._repository), os.environ)
        considers, most = self.consider_suggestions, self._max_examples
        optimizer = Optimizer(self._asked, metric, considers, most, lambda _: None, os.environ)
        return optimizer.optimize(read_dataset(dataset), repository)


class Optimizer:
    """One optimization, whose runs share a budget. It serves both `rlm optimize` and `BootstrapFewShot`."""

    def __init__(
        self,
        asked: Values,
        metric: Metric | None,
        considers_suggestions: bool,
        most: int,
        tell: Callable[[str], None],
        environment: Mapping[str, str],
    ) -> None:
        self._asked, self._most, self._tell, self._environment = asked, most, tell, environment
        self._metric: Metric = metric or (lambda _, trial: trial.passed)
        self._weight = _SUGGESTION_WEIGHT * considers_suggestions
        self._budget = load_repair_settings(None, asked, environment)[0].budget
        self._spent, self._has_begun = 0.0, False
        self._stop: SampleTrial | None = None

    def optimize(self, samples: Sequence[Sample], repository: Repository | None) -> Optimization:
        """Learn from two thirds of the tasks. Store the examples, unless they do worse on the other third."""
        if len(samples) < 2:
            cause = f"It takes a task to learn from and another to measure on, and there is {len(samples) or 'none'}"
            cure = "Name a folder of task files, or first verify more patches with `rlm refactor` or `rlm fix`."
            raise RlmError(cause, cure)
        # Sorting by a hash makes the split the same each time, whatever the order of the files.
        ordered = sorted(samples, key=lambda sample: hashlib.sha256(sample.name.encode(errors="replace")).digest())
        cut = math.ceil(len(ordered) * _HELD_OUT)
        learned, chosen = self._learn(ordered[cut:])
        examples = [entry.example for entry in chosen]
        scores = self._measure(ordered[:cut], examples) if chosen else {}
        before, after = map(fmean, zip(*scores.values(), strict=True)) if scores else (None, None)
        notices = [self._stop.message] if self._stop else []
        is_good = before is not None and after is not None and after >= before
        stored = bool(is_good and repository and History(repository, notices.append).save_examples(examples))
        held_out, stopped_by = tuple(scores), self._stop and self._stop.outcome
        return Optimization(chosen, learned, held_out, before, after, self._spent, stored, stopped_by, tuple(notices))

    def _learn(self, samples: Sequence[Sample]) -> tuple[tuple[str, ...], tuple[ChosenExample, ...]]:
        names, found = [], []
        for sample in samples:
            recorded = SampleTrial.of(sample.record, None, 0) if isinstance(sample, PastSample) else None
            trial = recorded or self._try(sample, [], _FOR_LEARNING * self._budget)
            if not trial:
                break
            names.append(sample.name)
            if trial.passed and trial.example and (score := float(self._metric(sample, trial))) > 0:
                combined = (1 - self._weight) * score + self._weight * trial.suggestion_rate
                found.append(ChosenExample(sample.name, combined, trial.example))
        # Among equals the shorter one wins, since every later prompt pays for it.
        found.sort(key=lambda entry: (-entry.score, len(entry.example.task + entry.example.reply)))
        return tuple(names), tuple(found[: self._most])

    def _measure(self, samples: Sequence[Sample], examples: Sequence[Example]) -> dict[str, tuple[float, float]]:
        scores = {}
        for sample in samples:
            before = self._try(sample, [], self._budget)
            if not before or not (after := self._try(sample, examples, self._budget)):
                break
            scores[sample.name] = float(self._metric(sample, before)), float(self._metric(sample, after))
        return scores

    def _try(self, sample: Sample, examples: Sequence[Example], limit: float) -> SampleTrial | None:
        if self._stop and self._stop.outcome is not Outcome.BUDGET_EXHAUSTED:
            return None
        asked = self._asked | {"budget": max(0.0, limit - self._spent)}
        try:
            trial = run_trial(sample, asked, examples, self._environment)
        except RlmError as error:
            if not self._has_begun:
                raise RlmError(f"{sample.name}: {error.cause}", error.cure) from error
            trial = SampleTrial(Outcome.INCONCLUSIVE, str(error))  # What was paid for is not lost.
            self._tell(f"{sample.name}: {error}")
        self._has_begun = True
        self._spent += trial.spent_usd
        result = "fails its acceptance tests" if trial.accepted is False else trial.outcome
        self._tell(f"{sample.name}{', with the examples' if examples else ''}: {result}")
        if trial.outcome in _STOPS:
            self._stop = trial
            return None
        return trial
