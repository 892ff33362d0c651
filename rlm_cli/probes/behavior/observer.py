"""Runs one input on one side, and notes everything that comes of it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import Callable
from time import process_time
from typing import Any

from .bound_contract import BoundContract
from .capture import Capturer
from .effects.databases import DATABASES
from .effects.log import LOG
from .exceptions import blame_for, carried_by, message_of, origin_of
from .fake_clock import FakeClock
from .home import Home
from .instrument import Overrun, Tracker
from .live.editing import Editor
from .messages import Inputs, Job
from .printing import captured_output
from .recipes import ABSENT, Builder, Recipe, apply, is_data
from .reflection import attributes_of, label_of
from .sandbox import Blocked, Sandbox
from .shaper import Shaper
from .shapes import MOST_ITEMS, Shape
from .side_messages import Observation, ObserveCase, SidePlan, StepOutcome
from .signatures import SignatureReader
from .watchdog import time_limit

_MOST_EXAMPLES = 40
_EXAMPLE_SECONDS = 0.3
_MOST_ROWS = 3000
# A variable is read only once, so more of it can be read.
_MOST_ROWS_OF_A_VARIABLE = 30_000
_CALLED_IN_TURN = (types.FunctionType, functools.partial)


class Observer:
    def __init__(
        self,
        plan: SidePlan,
        job: Job,
        module: types.ModuleType,
        sandbox: Sandbox,
        clock: FakeClock,
        tracker: Tracker,
        namespace: dict[str, Any],
    ) -> None:
        """`namespace` has the names that inputs may use: the module's, and those of a held call."""
        self._plan, self._job, self._module, self._namespace = plan, job, module, namespace
        self.editor = Editor(namespace)
        self._sandbox, self._clock, self._tracker = sandbox, clock, tracker
        # The order in which imports fill a registry is often the order in which it is searched.
        self._shaper = Shaper(plan.copy, _MOST_ROWS, keeps_order=job.needs_a_first_import)
        self._empty = self._shaper.shape({})
        self._home = Home(sandbox)
        self._junk: list[object] = []
        self._last_result: object = None
        self._cpu_seconds = 0.0

    def observe(self, request: ObserveCase) -> Observation:
        self._tracker.begin(request.reverses_sets)
        # This moves whatever is made next, so that an outcome which depends on addresses does not repeat.
        self._junk += [kind() for _ in range(request.junk_objects) for kind in (object, list, dict, Tracker)]
        self._clock.reset()
        self._last_result = None
        builder, steps = Builder(self._namespace, self._plan.reshaped), []
        try:
            with time_limit(request.seconds):
                for recipe in request.case.children:
                    steps.append((self._edit if recipe.tag == "edit" else self._step)(builder, recipe, request))
                    if steps[-1].ending not in ("returns", "raises"):
                        break
                variables = {name: vars(self._module).get(name) for name in self._job.shared_variables}
                state = self._shape_of({**variables, **self._home.undo_variables()})
        except Overrun:
            steps, state = [StepOutcome("hangs")], []
        files, tracker = (
            self._shape_of({**self._home.undo_files(), **self._sandbox.written_to_open_files()}),
            self._tracker,
        )
        earlier, self._cpu_seconds = self._cpu_seconds, process_time()
        spent = self._cpu_seconds - earlier
        return Observation(steps, state, files, frozenset(tracker.hits), tuple(tracker.comparisons), spent)

    def _edit(self, builder: Builder, edit: Recipe, _: ObserveCase) -> StepOutcome:
        try:
            value = builder.build(edit.target) if edit.children else ABSENT
            self.editor.edit(edit.detail, value)
        except (Exception, Blocked):
            return StepOutcome("unfit")
        return StepOutcome("returns", value=self._shaper.shape(value) if edit.children else ())

    def _shape_of(self, table: dict[str, Any]) -> Shape:
        return self._shaper.shape(table) if table else self._empty

    def doctest_inputs(self, qualname: str) -> dict[str, list[Inputs]]:
        """How the examples in the docstrings of a function, its class and its module call each target."""
        holders: list[Any] = [self._module]
        for part in qualname.split("."):
            holders.append(getattr(holders[-1], part, None))
        docstrings = (getattr(holder, "__doc__", None) for holder in holders)
        texts = [text for text in docstrings if isinstance(text, str) and ">>>" in text]
        found: dict[str, list[Inputs]] = {}
        if not texts:
            return found
        from doctest import DocTestParser

        capturer, tracker = Capturer(self._plan.copy), self._tracker

        def note(target: str, arguments: dict[str, Any]) -> None:
            tracker.on_call = None
            calls = found.setdefault(target, [])
            if len(calls) < _MOST_EXAMPLES and (inputs := capturer.capture(arguments)) is not None:
                calls.append(inputs)
            tracker.on_call = note

        tracker.on_call = note
        for text in reversed(texts):
            namespace = dict(vars(self._module))
            for example in DocTestParser().get_examples(text):
                with contextlib.suppress(BaseException), time_limit(_EXAMPLE_SECONDS), captured_output():
                    exec(example.source, namespace)
        return found

    def _step(self, builder: Builder, whole: Recipe, request: ObserveCase) -> StepOutcome:
        recipe, contract = whole.unbound, None
        is_entry = any(part.tag == "entry" for part in (recipe, *recipe.children[1:2]))
        step = StepOutcome("unfit", is_entry, is_private=recipe.tag == "name" and ":_" in recipe.detail)
        self._sandbox.attempts.clear()
        try:
            # Capturing output is a fair part of a quick call's time, and building plain data prints nothing.
            with contextlib.nullcontext() if _has_plain_parts(recipe) else captured_output():
                callee, given = _callee_and_given(builder, recipe) if recipe.is_call else (None, [])
                if self._job.contract and recipe.tag == "entry":
                    contract = BoundContract(self._job.contract, builder, callee, recipe, given[1:])
        except Overrun:
            raise
        except BaseException:
            return step
        if self._sandbox.first_attempt() or (contract and not contract.is_assumed()):
            return step
        can_change = not recipe.is_call or given[0] is not None or any(p.tag != "const" for p in recipe.children[1:])
        step.before = self._shaper.shape(given) if can_change and not request.is_quick else ()
        with captured_output() as printed, LOG.opened(self._shaper.shape) as effects:
            result = self._run(
                step, lambda: apply(callee, recipe.keywords, given[1:]) if given else builder.build(recipe)
            )
        if effects:
            text = self._shaper.text
            step.effects = tuple(each._replace(text=text(each.text), meaning=text(each.meaning)) for each in effects)
            step.answers = frozenset(DATABASES.book.given)
        if any(printed):
            step.stdout, step.stderr, step.warnings = map(self._shaper.text, printed)
        step.after = self._shaper.shape(given) if can_change else ()
        if step.ending == "returns":
            is_repeated = type(result) in (list, dict, set) and step.is_entry and self._last_result is result
            step.shared_with, self._last_result = _shared_with(result, given) or "last" * is_repeated, result
            if whole.tag == "bind":
                builder.bound[whole.detail] = result
            if request.describes_result and isinstance(result, _CALLED_IN_TURN):
                with contextlib.suppress(Exception):
                    reader = SignatureReader(self._plan.copy.root)
                    parameters = reader.parameters(result, follows_wrappers=False)
                    settled = getattr(result, "keywords", ())  # What a partial has bound is not for its callers.
                    step.result_parameters = tuple(each for each in parameters if each.name not in settled)
            step.breach = contract.breach(result) if contract else ""
        return step

    def _run(self, step: StepOutcome, work: Callable[[], Any]) -> Any:
        """Do the work, and note in `step` how it ended."""
        result, shaper = None, self._shaper
        try:
            result, shaper.has_left_out = _driven(work(), step), False
            most_rows = _MOST_ROWS_OF_A_VARIABLE if self._job.is_read else _MOST_ROWS
            step.value, step.ending = shaper.shape(result, runs_code=True, most_rows=most_rows), "returns"
            step.is_value_partial = shaper.has_left_out and not isinstance(result, _CALLED_IN_TURN)
        except Overrun:
            raise
        except Blocked:
            pass
        except (MemoryError, RecursionError) as error:
            step.ending, step.error = "exhausts", label_of(type(error))
        except BaseException as error:
            step.ending, step.error, step.blame = "raises", label_of(type(error)), blame_for(error)
            step.exit_status = shaper.text(f"({error.code or 0!r})") if isinstance(error, SystemExit) else ""
            step.carries, step.origin = shaper.shape(carried_by(error)), origin_of(error, self._plan.copy.root)
            step.message = message_of(error, shaper.text) if self._job.code or self._job.compares_messages else ""
        if attempt := self._sandbox.first_attempt():
            step.ending, step.attempt = "blocked", attempt._replace(target=shaper.text(attempt.target))
        return result


def _has_plain_parts(recipe: Recipe) -> bool:
    """Whether it calls a named function, or a method of an existing object, with nothing but plain data."""
    if not recipe.is_call:
        return True
    holder = recipe.target.target if recipe.target.tag == "attribute" else recipe.target
    return holder.tag in ("name", "ref") and all(map(is_data, recipe.children[1:]))


def _callee_and_given(builder: Builder, call: Recipe) -> tuple[Any, list[Any]]:
    """What is called, and a list of the receiver, or None, followed by the arguments."""
    is_method = call.target.tag == "attribute"
    receiver = builder.build(call.target.target) if is_method else None
    callee = getattr(receiver, call.target.detail) if is_method else builder.build(call.target)
    return callee, [receiver, *map(builder.build, call.children[1:])]


def _driven(result: Any, step: StepOutcome) -> Any:
    """Await a coroutine or enter a context manager, since neither does anything until it is used."""
    if inspect.iscoroutine(result) or inspect.isasyncgen(result):
        import asyncio

        step.use = "awaited" if inspect.iscoroutine(result) else "iterated asynchronously"
        return asyncio.run(result if inspect.iscoroutine(result) else _collected(result))
    if type(result).__name__ == "_GeneratorContextManager":
        step.use = "entered"
        with result as entered:
            return entered
    return result


async def _collected(generator: Any) -> list[Any]:
    items = []
    async for item in generator:
        items.append(item)
        if len(items) == MOST_ITEMS:
            break
    return items


def _shared_with(result: Any, given: list[Any]) -> str:
    """The path to where the very collection that was returned is in the arguments, if it is."""
    for index, value in enumerate(given if type(result) in (list, dict, set) else ()):
        for suffix, part in (("", value), *((f".{name}", part) for name, part in attributes_of(value).items())):
            if part is result:
                return f"[{index}]{suffix}"
    return ""
