"""Runs one input on one side, and notes everything that comes of it."""

from __future__ import annotations

import contextlib
import dis
import inspect
import io
import signal
import sys
import types
import warnings
from collections.abc import Callable, Generator
from typing import Any

from .capture import Capturer
from .fake_clock import FakeClock
from .home import Home
from .instrument import Overrun, Tracker
from .messages import ContractTerms, Inputs, Job
from .recipes import Builder, Recipe, apply, is_data
from .reflection import attributes_of, label_of
from .sandbox import Blocked, Sandbox
from .shaper import Shaper
from .shapes import MOST_ITEMS, Shape
from .side_messages import Blame, Observation, ObserveCase, SidePlan, StepOutcome
from .signatures import SignatureReader

_MOST_EXAMPLES = 40
_EXAMPLE_SECONDS = 0.3
_MOST_OUTPUT = 20_000
_MOST_ROWS = 3000
# A variable is read only once, so more of it can be read.
_MOST_ROWS_OF_A_VARIABLE = 30_000
_RAISE = dis.opmap["RAISE_VARARGS"]


class Observer:
    def __init__(
        self, plan: SidePlan, job: Job, module: types.ModuleType, sandbox: Sandbox, clock: FakeClock, tracker: Tracker
    ) -> None:
        self._plan, self._job, self._module = plan, job, module
        self._sandbox, self._clock, self._tracker = sandbox, clock, tracker
        # The order in which imports fill a registry is often the order in which it is searched.
        self._shaper = Shaper(plan.copy, _MOST_ROWS, keeps_order=job.needs_a_first_import)
        self._empty = self._shaper.shape({})
        self._home = Home(sandbox)
        self._junk: list[object] = []
        self._last_result: object = None
        signal.signal(signal.SIGALRM, _overrun)

    def observe(self, request: ObserveCase) -> Observation:
        self._tracker.begin(request.reverses_sets)
        # This moves whatever is made next, so that an outcome which depends on addresses does not repeat.
        self._junk += [kind() for _ in range(request.junk_objects) for kind in (object, list, dict, Tracker)]
        self._clock.reset()
        self._last_result = None
        namespace = vars(self._module)
        builder, steps = Builder(namespace, self._plan.reshaped), []
        signal.setitimer(signal.ITIMER_REAL, request.seconds, 0.05)
        try:
            for recipe in request.case.children:
                steps.append(self._step(builder, recipe, request))
                if steps[-1].ending not in ("returns", "raises"):
                    break
            variables = {name: namespace.get(name) for name in self._job.shared_variables}
            state = self._shape_of({**variables, **self._home.undo_variables()})
        except Overrun:
            steps, state = [StepOutcome("hangs")], []
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        files = self._shape_of(self._home.undo_files())
        return Observation(steps, state, files, frozenset(self._tracker.hits), tuple(self._tracker.comparisons))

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
                signal.setitimer(signal.ITIMER_REAL, _EXAMPLE_SECONDS)
                with contextlib.suppress(BaseException), _captured_output():
                    exec(example.source, namespace)
        signal.setitimer(signal.ITIMER_REAL, 0)
        return found

    def _step(self, builder: Builder, whole: Recipe, request: ObserveCase) -> StepOutcome:
        recipe, contract = whole.unbound, None
        step = StepOutcome("unfit", recipe.tag == "entry", is_private=recipe.tag == "name" and ":_" in recipe.detail)
        self._sandbox.attempts.clear()
        try:
            # Capturing output is a fair part of a quick call's time, and building plain data prints nothing.
            with contextlib.nullcontext() if _has_plain_parts(recipe) else _captured_output():
                callee, given = _callee_and_given(builder, recipe) if recipe.is_call else (None, [])
                if self._job.contract and step.is_entry:
                    contract = _BoundContract(self._job.contract, builder, callee, recipe, given[1:])
        except Overrun:
            raise
        except BaseException:
            return step
        if self._sandbox.attempts or (contract and not contract.is_assumed()):
            return step
        can_change = not recipe.is_call or given[0] is not None or any(p.tag != "const" for p in recipe.children[1:])
        step.before = self._shaper.shape(given) if can_change and not request.is_quick else ()
        with _captured_output() as printed:
            result = self._run(
                step, lambda: apply(callee, recipe.keywords, given[1:]) if given else builder.build(recipe)
            )
        if any(printed):
            step.stdout, step.stderr, step.warnings = map(self._shaper.text, printed)
        step.after = self._shaper.shape(given) if can_change else ()
        if step.ending == "returns":
            is_repeated = type(result) in (list, dict, set) and step.is_entry and self._last_result is result
            step.shared_with, self._last_result = _shared_with(result, given) or "last" * is_repeated, result
            if whole.tag == "bind":
                builder.bound[whole.detail] = result
            if request.describes_result and isinstance(result, types.FunctionType):
                with contextlib.suppress(Exception):
                    reader = SignatureReader(self._plan.copy.root)
                    step.result_parameters = reader.parameters(result, follows_wrappers=False)
            step.breach = contract.breach(result) if contract else ""
        return step

    def _run(self, step: StepOutcome, work: Callable[[], Any]) -> Any:
        """Do the work, and note in `step` how it ended."""
        result, shaper = None, self._shaper
        try:
            result, shaper.has_left_out = _driven(work(), step), False
            most_rows = _MOST_ROWS_OF_A_VARIABLE if self._job.is_read else _MOST_ROWS
            step.value, step.ending = shaper.shape(result, runs_code=True, most_rows=most_rows), "returns"
            step.is_value_partial = shaper.has_left_out and not isinstance(result, types.FunctionType)
        except Overrun:
            raise
        except Blocked:
            pass
        except (MemoryError, RecursionError) as error:
            step.ending, step.error = "exhausts", label_of(type(error))
        except BaseException as error:
            step.ending, step.error, step.blame = "raises", label_of(type(error)), _blame(error)
            step.exit_status = shaper.text(f"({error.code or 0!r})") if isinstance(error, SystemExit) else ""
            step.carries = shaper.shape(_carried_by(error))
        if attempts := self._sandbox.attempts:  # This counts even if the function swallowed the refusal.
            step.ending, step.attempt = "blocked", attempts[0]._replace(target=shaper.text(attempts[0].target))
        return result


class _BoundContract:
    """A contract, together with the arguments of one call."""

    def __init__(self, terms: ContractTerms, builder: Builder, callee: Any, call: Recipe, arguments: list[Any]) -> None:
        self._terms = terms
        function, receiver = (callee.__func__, [callee.__self__]) if inspect.ismethod(callee) else (callee, [])
        bound = apply(inspect.signature(function).bind, ("",) * len(receiver) + call.keywords, receiver + arguments)
        bound.apply_defaults()
        self._namespace = {**builder.namespace, **bound.arguments}

    def is_assumed(self) -> bool:
        try:
            return all(eval(text, self._namespace) for text in self._terms.assume)
        except (Exception, Blocked):
            return False

    def breach(self, result: Any) -> str:
        try:
            return "" if eval(self._terms.ensure, {**self._namespace, "result": result}) else "is false"
        except (Blocked, MemoryError, RecursionError):
            return ""
        except Exception as error:
            return f"raises {type(error).__name__}"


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


def _carried_by(error: BaseException) -> types.SimpleNamespace:
    """The attributes that a handler can act on, such as a status. Text is left out, because it is only wording."""
    public = ((name, value) for name, value in attributes_of(error).items() if not name.startswith("_"))
    return types.SimpleNamespace(**{name: value for name, value in public if type(value) in (int, bool, float)})


def _overrun(*_: object) -> None:
    raise Overrun


@contextlib.contextmanager
def _captured_output() -> Generator[list[str], None, None]:
    """Gives a list that afterwards holds what went to stdout, what went to stderr, and the kinds of warning."""
    sinks = [_Sink(), _Sink()]
    saved, printed = (sys.stdin, sys.stdout, sys.stderr), []
    sys.stdin = io.TextIOWrapper(io.BytesIO(b"y\n1\n"), "utf-8")
    streams = [io.TextIOWrapper(sink, "utf-8", "backslashreplace", write_through=True) for sink in sinks]
    sys.stdout, sys.stderr = streams
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            yield printed
        finally:
            sys.stdin, sys.stdout, sys.stderr = saved
            del streams  # This flushes them.
            printed += [sink.getvalue()[:_MOST_OUTPUT].decode(errors="replace") for sink in sinks]
            kinds = {warning.category.__name__ for warning in warned} - {"ResourceWarning"}
            printed.append(", ".join(sorted(kinds)))


class _Sink(io.BytesIO):
    def close(self) -> None:
        """Stay readable after the text stream around it is closed or freed."""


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


def _blame(error: BaseException) -> Blame:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if not trace or trace.tb_frame.f_code is apply.__code__:
        return "signature" if isinstance(error, TypeError) and "argument" in str(error) else "accident"
    return "choice" if trace.tb_frame.f_code.co_code[trace.tb_lasti] == _RAISE else "accident"


def _shared_with(result: Any, given: list[Any]) -> str:
    """The path to where the very collection that was returned is in the arguments, if it is."""
    for index, value in enumerate(given if type(result) in (list, dict, set) else ()):
        for suffix, part in (("", value), *((f".{name}", part) for name, part in attributes_of(value).items())):
            if part is result:
                return f"[{index}]{suffix}"
    return ""
