"""Whole inputs for one subject: those that were recorded or solved for, new ones, and variations on old ones."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator, Sequence
from typing import Any

from .generation import Generator, laid_out
from .mutation import Comparison, Mutator
from .recipes import RECEIVER, Node, UnfitError, attribute, call, const, is_member_access, name, rewritten, steps, walk
from .specs import Parameter
from .type_guesses import Spec

_SELF: Node = ("ref", RECEIVER, ())
_RESULT = -1
# Recorded separately from the call's arguments, a constructor's need other numbers for what they share.
_MAKER_OFFSET = 10_000
_PROTOCOL = (
    *("a == b", "a != b", "a < b", "a <= b", "a > b", "a >= b", "hash(a) == hash(b)", "bool(a)", "len(a)", "list(a)"),
    *("str(a)", "repr(a)", "callable(a)", "a == 0", "__import__('copy').copy(a) == a"),
)
# What shows that a class gained, lost or changed one of these.
_USES = {
    "__slots__": ("setattr(a, 'anything', 1)", "__import__('weakref').ref(a)() is a"),
    **{f"__{name}__": (f"{name}(a)",) for name in ("bool", "len", "str", "repr")},
    "__iter__": ("list(a)",),
    "__members__": ("list(type(a))",),
    "__match_args__": ("getattr(a, '__match_args__', ())",),
}


class Cases:
    def __init__(
        self, job: dict[str, Any], subject: dict[str, Any], recorded: dict[str, list[dict[str, Node]]]
    ) -> None:
        self._job, self._subject, self._form = job, subject, subject["form"]
        self._parameters: tuple[Parameter, ...] = subject["parameters"]
        self._chance = random.Random(0)
        self.generator = Generator(self._chance, subject["constants"])
        self._making = subject.get("making", ())
        self._mutator = Mutator(self.generator, {parameter[0] for parameter in self._making})
        self._calls = recorded.get(job["target"], [])
        self._made = (
            [self._construction(inputs) for inputs in recorded.get(job["constructor"], [])] if self._making else []
        )
        self._seen: dict[str, list[Node]] = {}
        for inputs in self._calls:
            for parameter, value in inputs.items():
                nodes = [node for _, node in walk(value)]
                if {node[1] for node in nodes if node[0] == "ref"} <= {node[1] for node in nodes if node[0] == "bind"}:
                    self._seen.setdefault(parameter, []).append(value)
        self.is_declared = _is_declared(("make", None, self._parameters)) and _is_declared(subject.get("receiver", ()))
        specs = [parameter[2] for parameter in self._parameters]
        self.has_few_inputs = self._form == "class" or all(
            map(_has_few_values, [*specs, subject.get("receiver", ("bool",))])
        )

    def is_trusted(self, case: Node) -> bool:
        """Whether something better than a guess says that the function takes arguments of these types."""
        known = {parameter[0] for parameter in self._parameters if parameter[4]} | self._seen.keys() | {""}
        is_made_blindly = not (self._made or self._calls or _is_declared(self._subject.get("receiver", ())))
        return not is_made_blindly and all(known.issuperset(node[1][1]) for _, node in walk(case) if node[0] == "entry")

    def seeds(self) -> Iterator[Node]:
        if self._form == "value":
            yield steps(name(self._subject["label"]))
        for variable in self._job.get("variables", ()):
            yield steps(name(variable))
        if (bound := self._job["bound"]) is not None:
            made = f"{{k: v for k, v in globals().items() if k not in {bound} and not k.startswith('__')}}"
            yield steps(("code", made, ()))
        if self._form in ("value", "module"):
            return
        for base in self._subject.get("lost_bases", ()):
            yield steps(call(name("builtins:issubclass"), name(self._subject["owner"]), name(base)))
        for hint in self._job["hints"] * 4:
            with contextlib.suppress(UnfitError):
                yield self.new({parameter: const(value) for parameter, value in hint.items()})
        for fullness in (0, 0, 0, 0):
            with contextlib.suppress(UnfitError):
                yield self.new(fullness=fullness)
        for inputs in sorted(self._calls, key=lambda inputs: len(repr(inputs))):
            yield from self._replays(inputs)

    def new(self, given: dict[str, Node] | None = None, fullness: float | None = None) -> Node:
        chance, generator = self._chance, self.generator
        generator.begin()
        if self._form == "class":
            return self._use_of_class()
        # Where the tests show what a parameter is given, that beats a guess.
        shown = {
            parameter: self._mutator.mutate(chance.choice(self._seen[parameter]), ())
            for parameter, _, spec, is_optional, is_declared in self._parameters
            if parameter in self._seen
            and (not is_declared or spec == ("unknown",))
            and not (is_optional and chance.random() < 0.5)
        }
        arguments = generator.arguments(self._parameters, {**shown, **(given or {})}, fullness)
        if self._form == "function":
            return steps(_entry(name(self._subject["label"]), arguments))
        if self._form == "constructor":
            made = ("bind", RECEIVER, (_entry(name(self._subject["owner"]), arguments),))
            return steps(made, *self._follow_ups())
        receiver: Node = ("bind", RECEIVER, (self._receiver(),))
        preparing = [self._use_of(_SELF) for _ in range(chance.choice((0, 0, 0, 1, 2, 4))) if self._subject["methods"]]
        calls = [*preparing, self._on(_SELF, arguments)]
        calls[0] = rewritten(calls[0], lambda node: receiver if node is not receiver and node == _SELF else node)
        return steps(*calls, *self._follow_ups())

    def varied(self, case: Node, comparisons: Sequence[Comparison]) -> Node:
        chance, calls = self._chance, list(case[2])
        self.generator.begin()
        index = chance.randrange(len(calls))
        is_bound = calls[index][0] == "bind"
        step = calls[index][2][0] if is_bound else calls[index]
        if step[0] == "entry" and chance.random() < 0.08 and len(calls) < 6:
            return steps(*calls, _again(step))
        for _ in range(chance.choice((1, 1, 1, 2, 3))):
            step = self._varied_call(step, comparisons)
        calls[index] = ("bind", calls[index][1], (step,)) if is_bound else step
        return steps(*calls)

    def calling_result(self, case: Node, parameters: Sequence[Parameter]) -> Node:
        """A returned function shows what it does only when it is called."""
        *earlier, last = case[2]
        number = _RESULT - len(earlier)
        labels, _, values = self.generator.arguments(parameters)
        return steps(*earlier, ("bind", number, (last,)), ("call", labels, (("ref", number, ()), *values)))

    def _varied_call(self, step: Node, comparisons: Sequence[Comparison]) -> Node:
        chance = self._chance
        tag, detail, children = step
        if tag != "entry":
            return step if self._form == "class" or is_member_access(step) else self._mutator.mutate(step, comparisons)
        specs = {parameter[0]: parameter for parameter in self._parameters if parameter[1] not in ("star", "stars")}
        roll, names = chance.random(), detail[1]
        if roll < 0.2 and specs and all(name in specs or not name for name in names) and self._form != "property":
            return self._with_one_replaced(step, specs[chance.choice(list(specs))])
        # A literal's or a record's neighbours are not of its type.
        free = [
            index + 1
            for index, name in enumerate(names)
            if (name not in specs or _is_free(specs[name][2])) and not (index == 1 and is_member_access(step))
        ]
        free += [0] if children[0][0] == "attribute" and _is_free(self._subject.get("receiver", ())) else []
        if not free:
            return step
        whole = self._mutator.mutate(("tuple", None, tuple(children[index] for index in free)), comparisons)
        changed = dict(zip(free, whole[2]))
        return tag, detail, tuple(changed.get(index, child) for index, child in enumerate(children))

    def _with_one_replaced(self, step: Node, parameter: Parameter) -> Node:
        names, children = step[1][1], step[2]
        values = {name: value for name, value in zip(names, children[1:]) if name}
        which, _, spec, is_optional, is_declared = parameter
        if is_optional and which in values and self._chance.random() < 0.5:
            del values[which]
        elif which in self._seen and (not is_declared or self._chance.random() < 0.3):
            takes_none = spec[0] == "union" and ("node", const(None)) in spec[1] and self._chance.random() < 0.3
            values[which] = const(None) if takes_none else self._chance.choice(self._seen[which])
        else:
            values[which] = self.generator.value(spec)
        unnamed = [value for name, value in zip(names, children[1:]) if not name]
        return _entry(children[0], laid_out(self._parameters, values), *unnamed)

    def _replays(self, inputs: dict[str, Node]) -> Iterator[Node]:
        subject = self._subject
        arguments = laid_out(self._parameters, inputs)
        if self._form == "function":
            yield steps(_entry(name(subject["label"]), arguments))
            return
        receiver = next(iter(inputs.values()), const(None))
        is_exact = any(node == name(subject["owner"]) for path, node in walk(receiver) if len(path) <= 3)
        if self._form == "constructor" and (is_exact or subject["member"] != "__init__"):
            yield steps(_entry(name(subject["owner"]), arguments))
        elif self._form == "property" or is_exact:
            yield steps(self._on(("bind", RECEIVER, (receiver,)), arguments))
        else:  # A subclass may override the method.
            own = subject["own_parameters"][1:]
            yield steps(_entry(attribute(name(subject["owner"]), subject["member"]), laid_out(own, inputs), receiver))

    def _on(self, receiver: Node, arguments: tuple[tuple[str, ...], tuple[str, ...], list[Node]]) -> Node:
        member = self._subject["member"]
        if self._form != "property":
            return _entry(attribute(receiver, member), arguments)
        if arguments[2] and self._chance.random() < 0.6:
            return _entry(name("builtins:setattr"), arguments, receiver, const(member))
        return _entry(name("builtins:getattr"), ((), (), []), receiver, const(member))

    def _construction(self, inputs: dict[str, Node]) -> Node:
        labels, _, values = laid_out(self._making, inputs)
        made: Node = ("call", labels, (name(self._subject["owner"]), *values))
        return rewritten(
            made, lambda node: (node[0], node[1] + _MAKER_OFFSET, node[2]) if node[0] in ("bind", "ref") else node
        )

    def _receiver(self) -> Node:
        if self._made and self._chance.random() < (0.5 if _is_declared(self._subject["receiver"]) else 0.9):
            return self._chance.choice(self._made)
        return self.generator.value(self._subject["receiver"])

    def _use_of(self, receiver: Node, members: Sequence[str] = ()) -> Node:
        methods = self._subject["methods"]
        member = self._chance.choice(members or [*methods, *self._subject["readable"]])
        if member not in methods:
            return call(name("builtins:getattr"), receiver, const(member))
        labels, _, values = self.generator.arguments(methods[member])
        return "call", labels, (attribute(receiver, member), *values)

    def _follow_ups(self) -> list[Node]:
        """Where private state cannot be compared, what it holds shows in later calls."""
        if not self._job["is_reshaped"] or not (self._subject["methods"] or self._subject["readable"]):
            return []
        return [self._use_of(_SELF) for _ in range(self._chance.randint(0, 3))]

    def _use_of_class(self) -> Node:
        chance, made, members = self._chance, self._receiver(), self._subject["redirected"]
        roll = chance.random()
        if roll < 0.15:  # An enum is made by name, but also looked up by value.
            by_value = call(name(self._subject["owner"]), self.generator.value(("anything",)))
            return steps(by_value if made[0] == "attribute" else made)
        if roll < 0.5 and members:
            return steps(self._use_of(made, members))
        if roll < 0.55 and (fields := [parameter[0] for parameter in self._making if parameter[1] == "either"]):
            field = chance.choice(fields)
            return steps(call(("code", f"lambda a: setattr(a, {field!r}, a.{field})", ()), made))
        telling = [use for member in self._job["members"] for use in _USES.get(member, ())]
        if roll > 0.8 and telling and self._subject["methods"]:
            return self._use_after_other_calls(made, chance.choice(telling))
        use = chance.choice([*_PROTOCOL, *telling])
        if not use.endswith((" b", "(b)")):
            return steps(call(("code", f"lambda a: {use}", ()), made))
        # Unequal things may have any hashes.
        other = made if "hash" in use or chance.random() < 0.5 else self._mutator.mutate(made, ())
        return steps(call(("code", f"lambda a, b: {use}", ()), made, other))

    def _use_after_other_calls(self, made: Node, use: str) -> Node:
        first, *others = (self._use_of(_SELF) for _ in range(self._chance.randint(1, 4)))
        first = rewritten(first, lambda node: ("bind", RECEIVER, (made,)) if node == _SELF else node)
        # As the entry, so that a difference in the earlier calls is left to their own methods.
        return steps(first, *others, _entry(("code", f"lambda a: {use}", ()), ((), (), []), _SELF))


def _entry(callee: Node, arguments: tuple[tuple[str, ...], tuple[str, ...], list[Node]], *leading: Node) -> Node:
    labels, names, values = arguments
    blanks = ("",) * len(leading)
    return "entry", (blanks + labels, blanks + names), (callee, *leading, *values)


def _again(step: Node) -> Node:
    """The same call, on the same receiver."""
    return rewritten(step, lambda node: _SELF if node[:2] == ("bind", RECEIVER) else node)


def _parts(spec: Spec) -> list[Spec]:
    tag = spec[0] if spec else ""
    if tag in ("union", "tuple"):
        return list(spec[1])
    if tag in ("record", "namespace"):
        return [part for _, part in spec[1]]
    if tag == "make":
        return [parameter[2] for parameter in spec[2]]
    return [] if tag in ("node", "between") else list(spec[1:])


def _has_few_values(spec: Spec) -> bool:
    is_built = spec[0] in ("union", "tuple", "make", "record", "namespace")
    return spec[0] in ("bool", "node", "function") or (is_built and all(map(_has_few_values, _parts(spec))))


def _is_free(spec: Spec) -> bool:
    is_literal = spec[:1] == ("node",) and spec[1][0] == "const" and spec[1][1] is not None
    return not is_literal and all(map(_is_free, _parts(spec)))


def _is_declared(spec: Spec) -> bool:
    return (spec[:1] != ("make",) or all(parameter[4] for parameter in spec[2])) and all(
        map(_is_declared, _parts(spec))
    )
