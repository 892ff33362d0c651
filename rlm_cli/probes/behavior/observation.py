"""Running one input on one side, and noting everything that comes of it."""

from __future__ import annotations

import contextlib
import dis
import inspect
import io
import os
import shutil
import signal
import sys
import types
import warnings
from collections.abc import Callable, Generator
from typing import Any

from .capture import Capturer
from .fake_clock import Steady
from .generation import SAMPLE_FILES
from .instrument import Overrun, Tracker
from .recipes import Builder, Node, apply
from .sandbox import Blocked, Sandbox
from .shapes import MOST_ITEMS, Shaper, attributes_of, name_of
from .specs import Describer

_MOST_EXAMPLES = 40
_EXAMPLE_SECONDS = 0.3
_MOST_OUTPUT = 20_000
_MOST_ROWS_OF_A_VARIABLE = 30_000
_RAISE = dis.opmap["RAISE_VARARGS"]


class Observer:
    def __init__(self, plan: dict[str, Any], sandbox: Sandbox, steady: Steady, tracker: Tracker) -> None:
        self._plan, self._sandbox, self._steady, self._tracker = plan, sandbox, steady, tracker
        self._shaper = Shaper(plan["root"], plan["masks"], most_rows=3000)
        self._junk: list[object] = []
        self._most_rows = 0
        self._last_result: object = None
        self._variables, self._raw_variables = dict(os.environ), dict(vars(os.environ).get("_data", {}))
        self._pristine = self._restore_home()
        signal.signal(signal.SIGALRM, _overrun)

    def observe(
        self, module: types.ModuleType, job: dict[str, Any], case: Node, options: dict[str, Any]
    ) -> dict[str, Any]:
        tracker, sandbox = self._tracker, self._sandbox
        tracker.hits, tracker.operands, tracker.reverses_sets = {}, [], options.get("reverses_sets", False)
        # Moves whatever is made next, so that an outcome which depends on addresses does not repeat.
        self._junk += [
            kind() for _ in range(options.get("junk", 0)) for kind in (object, list, dict, lambda: Tracker())
        ]
        self._steady.reset()
        # A table is read once, so it can be read whole. A registry's order is often the order in which it is searched.
        self._most_rows = _MOST_ROWS_OF_A_VARIABLE if job["kind"] in ("value", "module") else 0
        self._shaper.keeps_order = job["needs_a_first_import"]
        self._last_result = None
        builder, steps = Builder(vars(module), self._plan["reshaped"]), []
        signal.setitimer(signal.ITIMER_REAL, options["seconds"], 0.05)
        try:
            for node in case[2]:
                steps.append(self._step(builder, node, job, options))
                if steps[-1]["how"] not in ("returns", "raises"):
                    break
            state = self._shaper.shape(
                {**{name: vars(module).get(name) for name in job["globals"]}, **self._set_variables()}
            )
        except Overrun:
            steps, state = [{"how": "hangs"}], []
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        files = self._files() if sandbox.has_written else self._pristine
        if sandbox.has_written:
            self._restore_home()
        os.chdir(sandbox.home)
        changed = {
            path: files.get(path) for path in {*files, *self._pristine} if files.get(path) != self._pristine.get(path)
        }
        facts = {"steps": steps, "state": state, "files": self._shaper.shape(changed)}
        return {**facts, "hits": list(tracker.hits), "operands": tracker.operands}

    def doctest_inputs(self, module: types.ModuleType, qualname: str) -> dict[str, list[dict[str, Node]]]:
        """How the examples in the docstrings of a function, its class and its module call what is watched."""
        holders: list[Any] = [module]
        for part in qualname.split("."):
            holders.append(getattr(holders[-1], part, None))
        texts = [
            text for holder in holders if isinstance(text := getattr(holder, "__doc__", None), str) and ">>>" in text
        ]
        found: dict[str, list[dict[str, Node]]] = {}
        if not texts:
            return found
        from doctest import DocTestParser

        capturer, tracker = Capturer(self._plan["root"], self._plan["scratch"]), self._tracker

        def note(target: str, arguments: dict[str, Any]) -> None:
            tracker.on_call = None
            calls = found.setdefault(target, [])
            if len(calls) < _MOST_EXAMPLES and (nodes := capturer.capture(list(arguments.values()))) is not None:
                calls.append(dict(zip(arguments, nodes)))
            tracker.on_call = note

        tracker.on_call = note
        for text in reversed(texts):
            namespace = dict(vars(module))
            for example in DocTestParser().get_examples(text):
                signal.setitimer(signal.ITIMER_REAL, _EXAMPLE_SECONDS)
                with contextlib.suppress(BaseException), _captured():
                    exec(example.source, namespace)
        signal.setitimer(signal.ITIMER_REAL, 0)
        return found

    def _step(self, builder: Builder, node: Node, job: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        number, node = (node[1], node[2][0]) if node[0] == "bind" else (None, node)
        step: dict[str, Any] = {"is_entry": node[0] == "entry", "is_private": node[0] == "name" and ":_" in node[1]}
        self._sandbox.attempts.clear()
        try:
            with _captured():
                values, given = _call_parts(builder, node)
                terms = _Terms(job, builder, node, values) if "ensure" in job and step["is_entry"] else None
        except Overrun:
            raise
        except BaseException:
            return {"how": "unfit"}
        if self._sandbox.attempts or (terms and not terms.are_met()):
            return {"how": "unfit"}
        step["before"] = None if options.get("is_quick") else self._shaper.shape(given)
        with _captured() as printed:
            result = self._attempt(step, lambda: apply(node, values) if values else builder.build(node))
        step["output"] = [self._shaper.text(text) for text in printed]
        step["after"] = self._shaper.shape(given)
        if step["how"] == "returns":
            is_repeated = type(result) in (list, dict, set) and step["is_entry"] and self._last_result is result
            step["shares"], self._last_result = _shared_with(result, given) or "last" * is_repeated, result
            if number is not None:
                builder.bound[number] = result
            if options.get("describes") and isinstance(result, types.FunctionType):
                with contextlib.suppress(Exception):
                    step["inner"] = Describer(self._plan["root"]).parameters(result, follows_wrappers=False)
            if terms:
                step["promise"] = terms.judge(result)
        return step

    def _attempt(self, step: dict[str, Any], run: Callable[[], Any]) -> Any:
        result = None
        try:
            result, self._shaper.has_left_out = _driven(run(), step), False
            step.update(how="returns", value=self._shaper.shape(result, runs_code=True, most_rows=self._most_rows))
            step["has_left_out"] = self._shaper.has_left_out and not isinstance(result, types.FunctionType)
        except Overrun:
            raise
        except Blocked:
            pass
        except (MemoryError, RecursionError) as error:
            step.update(how="exhausts", error=name_of(type(error)))
        except BaseException as error:
            code = f"({error.code or 0!r})" if isinstance(error, SystemExit) else ""
            step.update(how="raises", error=name_of(type(error)), code=self._shaper.text(code), blame=_blame(error))
            step["carries"] = self._shaper.shape(_carried_by(error))
        if attempts := self._sandbox.attempts:  # Even if the function swallowed the refusal.
            step.update(how="blocked", attempt=(attempts[0][0], self._shaper.text(attempts[0][1])))
        return result

    def _set_variables(self) -> dict[str, str | None]:
        """What was done to the environment, which is then undone."""
        if vars(os.environ).get("_data") == self._raw_variables:  # Decoding them all for every input is slow.
            return {}
        before, after = self._variables, dict(os.environ)
        os.environ.clear()
        os.environ.update(before)
        return {f"${name}": after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}

    def _files(self) -> dict[str, bytes | None]:
        found: dict[str, bytes | None] = {}
        for folder, folders, files in os.walk(self._sandbox.home):
            for name in (*folders, *files):
                path = os.path.join(folder, name)
                content = b"(folder)" if name in folders else b""
                with contextlib.suppress(OSError):
                    if os.path.isfile(path):
                        with open(path, "rb") as file:
                            content = file.read(_MOST_OUTPUT)
                found[os.path.relpath(path, self._sandbox.home)] = content
        return found

    def _restore_home(self) -> dict[str, bytes | None]:
        home = self._sandbox.home
        for name in os.listdir(home):
            path = os.path.join(home, name)
            with contextlib.suppress(OSError):
                shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
        for name in SAMPLE_FILES:
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(os.path.join(home, name)), exist_ok=True)
                with open(os.path.join(home, name), "w") as file:
                    file.write(f"one line\n\n# {name}\nkey = 2\n")
        self._sandbox.has_written = False
        return self._files()


class _Terms:
    """A contract, over the arguments of one call."""

    def __init__(self, job: dict[str, Any], builder: Builder, node: Node, values: list[Any]) -> None:
        self._job = job
        function = values[0].__func__ if inspect.ismethod(values[0]) else values[0]
        receiver = [values[0].__self__] if inspect.ismethod(values[0]) else []
        bound = apply(
            ("call", ("",) * len(receiver) + node[1][0], ()), [inspect.signature(function).bind, *receiver, *values[1:]]
        )
        bound.apply_defaults()
        self._namespace = {**builder.namespace, **bound.arguments}

    def are_met(self) -> bool:
        try:
            return all(eval(text, self._namespace) for text in self._job["assume"])
        except (Exception, Blocked):
            return False

    def judge(self, result: Any) -> str:
        try:
            return "kept" if eval(self._job["ensure"], {**self._namespace, "result": result}) else "is false"
        except (Blocked, MemoryError, RecursionError):
            return "kept"
        except Exception as error:
            return f"raises {type(error).__name__}"


def _call_parts(builder: Builder, node: Node) -> tuple[list[Any], list[Any]]:
    """The callee and the arguments; and the receiver, or None, and the arguments."""
    if node[0] not in ("call", "entry"):
        return [], []
    tag, member, holders = node[2][0]
    receiver = builder.build(holders[0]) if tag == "attribute" else None
    callee = getattr(receiver, member) if tag == "attribute" else builder.build(node[2][0])
    arguments = [builder.build(child) for child in node[2][1:]]
    return [callee, *arguments], [receiver, *arguments]


def _carried_by(error: BaseException) -> types.SimpleNamespace:
    """What a handler can act on, such as a status. Text is only wording."""
    public = ((name, value) for name, value in attributes_of(error).items() if not name.startswith("_"))
    return types.SimpleNamespace(**{name: value for name, value in public if type(value) in (int, bool, float)})


def _overrun(*_: object) -> None:
    raise Overrun


@contextlib.contextmanager
def _captured() -> Generator[list[str], None, None]:
    """Afterwards: what was printed, what went to stderr, and the kinds of warning."""
    sinks = [_Sink(), _Sink()]
    saved, printed = (sys.stdin, sys.stdout, sys.stderr), []
    sys.stdin = io.TextIOWrapper(io.BytesIO(b"y\n1\n"), "utf-8")
    streams = sys.stdout, sys.stderr = [
        io.TextIOWrapper(sink, "utf-8", "backslashreplace", write_through=True) for sink in sinks
    ]
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            yield printed
        finally:
            sys.stdin, sys.stdout, sys.stderr = saved
            del streams
            printed += [sink.getvalue()[:_MOST_OUTPUT].decode(errors="replace") for sink in sinks]
            kinds = {warning.category.__name__ for warning in warned} - {"ResourceWarning"}
            printed.append(", ".join(sorted(kinds)))


class _Sink(io.BytesIO):
    def close(self) -> None:
        pass


def _driven(result: Any, step: dict[str, Any]) -> Any:
    """A coroutine or a context manager does nothing until it is used."""
    step["use"] = ""
    if inspect.iscoroutine(result) or inspect.isasyncgen(result):
        import asyncio

        step["use"] = "awaited" if inspect.iscoroutine(result) else "iterated asynchronously"
        return asyncio.run(result if inspect.iscoroutine(result) else _collected(result))
    if type(result).__name__ == "_GeneratorContextManager":
        step["use"] = "entered"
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


def _blame(error: BaseException) -> str:
    """Whether the call did not fit the signature, the code chose to raise, or something in it failed."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if not trace or trace.tb_frame.f_code is apply.__code__:
        return "signature" if isinstance(error, TypeError) and "argument" in str(error) else "accident"
    return "choice" if trace.tb_frame.f_code.co_code[trace.tb_lasti] == _RAISE else "accident"


def _shared_with(result: Any, given: list[Any]) -> str:
    """Where in the arguments the very collection that was returned is."""
    for index, value in enumerate(given if type(result) in (list, dict, set) else ()):
        for suffix, part in (("", value), *((f".{name}", part) for name, part in attributes_of(value).items())):
            if part is result:
                return f"[{index}]{suffix}"
    return ""
