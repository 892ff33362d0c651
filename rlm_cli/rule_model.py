"""This module defines the two kinds of rule and their results. All but `Violation` and `Judgement` is public."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Check = Callable[[Any], object]


@dataclass(frozen=True)
class Violation:
    """A place where a rule is not met. One about a commit message or the whole change has no path."""

    message: str
    path: str | None = None
    line: int = 1


@dataclass(frozen=True)
class Judgement:
    """The result of a built-in check. It is true if the rule is met, and otherwise lists where it is not."""

    violations: tuple[Violation, ...] = ()
    # A rule does not apply if there is nothing to judge, as with a rule on messages and no commit.
    applies: bool = True

    def __bool__(self) -> bool:
        return not self.violations


@dataclass(frozen=True)
class Assertion:
    """A hard rule: `check(subject)` must be true."""

    description: str
    check: Check

    def __post_init__(self) -> None:
        _validate(self.description, self.check)

    def evaluate(self, subject: Any) -> "AssertionResult":
        """Run the check. Its exceptions propagate, since such a rule is neither met nor unmet."""
        success = _truth(self.check(subject))
        return AssertionResult(self, success, None if success else f"Not met: {self.description}")


@dataclass(frozen=True)
class AssertionResult:
    assertion: Assertion
    success: bool
    feedback: str | None

    def __bool__(self) -> bool:
        return self.success


@dataclass(frozen=True)
class Suggestion:
    """A preference: it scores its weight if `check(subject)` is true, and otherwise 0."""

    description: str
    check: Check
    weight: float = 1.0

    def __post_init__(self) -> None:
        _validate(self.description, self.check)
        if not is_weight(self.weight):
            raise ValueError(f"a weight must be a number, 0 or more, not {self.weight!r}")

    def evaluate(self, subject: Any) -> "SuggestionResult":
        """Run the check. If it raises anything but KeyboardInterrupt, the suggestion is unmet."""
        try:
            return self.scored(_truth(self.check(subject)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.scored(False, f"it could not be evaluated: {describe_error(error)}")

    def scored(self, success: bool, why_not: str = "") -> "SuggestionResult":
        feedback = None if success else f"Not met: {self.description}" + (f" ({why_not})" if why_not else "")
        return SuggestionResult(self, success, float(self.weight) if success else 0.0, feedback)


@dataclass(frozen=True)
class SuggestionResult:
    suggestion: Suggestion
    success: bool
    score: float
    feedback: str | None = None


@dataclass(frozen=True)
class SuggestionReport:
    """The results of a set of suggestions, and their totals."""

    results: Iterable[SuggestionResult] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "results", tuple(self.results))

    @property
    def total_score(self) -> float:
        return math.fsum(result.score for result in self.results)

    @property
    def success_rate(self) -> float:
        """The share of the suggestions that are met, or 1 if there are none."""
        outcomes = [result.success for result in self.results]
        return sum(outcomes) / len(outcomes) if outcomes else 1.0

    @property
    def feedback_messages(self) -> list[str]:
        return [result.feedback for result in self.results if result.feedback and not result.success]

    def to_optimization_metric(self) -> dict[str, Any]:
        return {"score": self.total_score, "success_rate": self.success_rate, "feedback": self.feedback_messages}


def suggest(description: str, weight: float = 1.0) -> Callable[[Check], Suggestion]:
    """Make the function a suggestion. In a rule file, its name is the rule's id."""
    _validate(description, bool)
    return lambda check: Suggestion(description, check, weight)


def require(description: str) -> Callable[[Check], Assertion]:
    """Make the function an assertion. In a rule file, its name is the rule's id."""
    _validate(description, bool)
    return lambda check: Assertion(description, check)


def is_weight(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def describe_error(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


def _validate(description: object, check: object) -> None:
    if not isinstance(description, str):
        raise TypeError('a rule starts with its description, as in @suggest("Stays small")')
    if not callable(check):
        raise TypeError("a rule's check must be a function of the change")


def _truth(answer: object) -> bool:
    # A generator or a coroutine is always true, so the rule could never be unmet.
    if hasattr(answer, "__await__") or hasattr(answer, "__next__"):
        getattr(answer, "close", bool)()
        raise TypeError("the check must return true or false, not a generator or a coroutine")
    return bool(answer)
