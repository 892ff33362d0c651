"""This module asks a model to say a request as typed operations, which rlm then carries out exactly."""

import ast
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rlm_cli.analysis.syntax import parse_annotation, source_lines
from rlm_cli.codemods.operations import OPERATIONS, Extract, Operation
from rlm_cli.codemods.wording.tokens import dotted
from rlm_cli.errors import RlmError
from rlm_cli.repair.budget.metered import CostTally, MeteredModel
from rlm_cli.repair.excerpts import Excerpt
from rlm_cli.repair.llm.protocol import Message, Prompt
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.briefing import Briefing
from rlm_cli.repair.prompting.json_replies import STRINGS, object_schema, objects_in

_TYPES = {str: {"type": "string"}, int: {"type": "integer"}, bool: {"type": "boolean"}, tuple[str, ...]: STRINGS}
# Without a pattern, a small model runs on inside a string until its tokens are used up.
_NAME = {"type": "string", "pattern": '^[^ ",(){}]*$'}
_CODE_FIELDS = ("default", "annotation", "passing", "passing_in_tests")
_MOST_STEPS, _CODE_TOKENS, _REPLY_TOKENS = 40, 2000, 1500
_SYSTEM = """\
You turn a refactoring request into operations, which a tool carries out exactly. The tool also updates all imports, \
calls, tests and docs. Reply with JSON alone:
{"operations": [{"operation": "...", "target": "...", and its other fields}], "still_to_do": "..."}
A target is a full dotted name. Use only operations that the request asks for, in order. If none fits, the list is \
empty. In still_to_do, say what the request asks for that they do not do, or leave it empty. The operations are:
"""
_Kinds = dict[str, type[Operation]]


def operations_for(request: str) -> _Kinds:
    """The operations that a request may need, by their names in a plan. A small model uses all that it is offered."""
    words = re.sub(r"\w*_\w*", "x", request)  # The name merge_cookies asks for no merge.
    offered = (kind for kind in OPERATIONS if kind.CUES and re.search(rf"\b({kind.CUES})", words, re.IGNORECASE))
    return {re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower(): kind for kind in offered}


def _fields_of(kind: type[Operation]) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(kind) if not field.kw_only]


def _schema_of(kinds: _Kinds) -> dict[str, Any]:
    def step(name: str) -> dict[str, Any]:
        fields = _fields_of(kinds[name])
        types = {f.name: _NAME if f.type is str and f.name not in _CODE_FIELDS else _TYPES[f.type] for f in fields}
        return object_schema(operation={"type": "string", "enum": [name]}, **types)

    steps = {"type": "array", "items": {"anyOf": list(map(step, kinds))}}
    return object_schema(operations=steps, still_to_do={"type": "string"})


def _menu_of(kinds: _Kinds) -> str:
    return "\n".join(f"{name}({', '.join(f.name for f in _fields_of(k))}): {k.PURPOSE}." for name, k in kinds.items())


@dataclass(frozen=True)
class OperationPlan:
    operations: tuple[Operation, ...]
    # What the model says that they leave undone.
    still_to_do: str = ""


class OperationPlanner:
    def __init__(self, briefing: Briefing, model: MeteredModel, tally: CostTally) -> None:
        self._briefing, self._model, self._tally = briefing, model, tally
        self._kinds = operations_for(briefing.task.request)
        self._system = _SYSTEM + _menu_of(self._kinds)
        self._conversation: tuple[Message, ...] = ()

    def plan(self, refusal: str = "") -> OperationPlan:
        """Ask for a plan, or for another one after a refusal. Raises RlmError if a step of it is malformed."""
        text = (
            f"The tool refused that: {refusal}\nCorrect the plan, or leave that part to do."
            if refusal
            else self._task()
        )
        self._conversation += (Message("user", text),)
        room = min(self._model.output_room, _REPLY_TOKENS)
        prompt = Prompt(self._system, self._conversation, room, _schema_of(self._kinds), True)
        reply = self._model.ask(prompt, self._tally)
        self._conversation += (Message("assistant", reply.text.strip() or "(no reply)"),)
        answer = next((found for found in objects_in(reply.text) if isinstance(found.get("operations"), list)), None)
        if not answer:
            return OperationPlan(())
        if len(answer["operations"]) > _MOST_STEPS:
            raise RlmError(f"The plan has more than {_MOST_STEPS} steps", "Give fewer.")
        still_to_do = " ".join(str(answer.get("still_to_do") or "").split())[:500]
        is_nothing = still_to_do.lower().strip(".") in ("none", "nothing", "n/a", "null")
        steps = tuple(_operation_from(step, self._kinds) for step in answer["operations"])
        return OperationPlan(steps, "" if is_nothing else still_to_do)

    def _task(self) -> str:
        briefing, request = self._briefing, f"The request: {self._briefing.task.request}"
        focus = briefing.finder(briefing.task.start).for_request(briefing.task.request)
        code = "\n".join(
            line for excerpt in dict.fromkeys((*focus.core, *focus.background[:3])) for line in self._shown(excerpt)
        )
        room = min(_CODE_TOKENS, self._model.input_room(self._system, request) // 2)
        return prompts.paragraphs(prompts.shortened(code, room), request)

    def _shown(self, excerpt: Excerpt) -> Iterator[str]:
        """A function with its line numbers, or else the names that a file or a class defines."""
        side, visible = self._briefing.task.start, self._briefing.visible
        symbols = visible.symbols(side, excerpt.path) if visible.can_show(side, excerpt.path) else {}
        if not (symbol := symbols.get(excerpt.qualname)):
            return
        yield f"{symbol.name} ({symbol.kind}, {excerpt.path})"
        lines = source_lines(side.read(excerpt.path) or b"")
        if symbol.is_function:
            yield from (f"{n} {lines[n - 1]}" for first, last in symbol.spans for n in range(first, last + 1))
        else:
            members = (each for each in symbols.values() if each.qualname and each.owner == excerpt.qualname)
            yield from (f"  {each.kind} {each.short_name}" for each in members)


def _operation_from(step: object, kinds: _Kinds) -> Operation:
    name = step.get("operation") if isinstance(step, dict) else None
    if not (isinstance(step, dict) and isinstance(name, str) and name in kinds):
        raise RlmError(f"{str(name)[:50]} is no operation for this request", f"Use one of: {', '.join(kinds)}.")
    values = {}
    for field in _fields_of(kinds[name]):
        value = step.get(field.name)
        if value is None and field.default is not dataclasses.MISSING:
            continue
        is_names = isinstance(value, list) and all(isinstance(each, str) for each in value)
        if not (is_names if field.type == tuple[str, ...] else type(value) is field.type):
            raise RlmError(f"{name} needs {field.name}", f"Give it as a JSON {_TYPES[field.type]['type']}.")
        if field.name in _CODE_FIELDS and value and not _is_plain(str(value)):
            raise RlmError(f"{field.name} of {name} is more than a literal or a name", "Leave that to do.")
        is_a_name = field.name in ("target", "new")
        values[field.name] = tuple(value) if isinstance(value, list) else dotted(str(value)) if is_a_name else value
    operation = kinds[name](**values)
    # Taking a whole body passes every check, and looks to a weak judge as if something had been split off.
    return dataclasses.replace(operation, is_a_part=True) if isinstance(operation, Extract) else operation


def _is_plain(code: str) -> bool:
    """Whether a value runs no code of the model's. A codemod's patch is held to less than one that a model writes."""
    node = parse_annotation(code)
    runs_code = not node or any(isinstance(part, ast.Call | ast.Lambda | ast.NamedExpr) for part in ast.walk(node))
    return not runs_code and "\n" not in code and "#" not in code
