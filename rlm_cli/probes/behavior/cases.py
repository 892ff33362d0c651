"""Makes whole inputs for one subject: those that were recorded or solved for, new ones, and variations on old ones."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping, Sequence

from . import recipes
from .generation import ValueGenerator, laid_out
from .messages import Inputs, Job
from .mutation import Mutator, Operands
from .objects import ObjectSupply
from .recipes import RECEIVER, CallArgument, Recipe, UnfitError, attribute, bind, call, code, const, entry, name, steps
from .side_messages import ClassFacts, Subject
from .specs import ANYTHING, NONE, UNKNOWN, Parameter, Spec

_SELF = recipes.ref(RECEIVER)
# Results that are called in their turn are bound to this number and those below it.
_RESULT = -1
# A constructor's arguments are recorded apart from the call's, so what they share needs other numbers.
_CONSTRUCTOR_OFFSET = 10_000
_ALIAS = -50
_EMPTY_TYPES = {(tag,) for tag in ("list", "tuple", "set", "frozenset", "dict", "NoneType")}
_FEW_VALUES = 3
_MOST_OPTIONS, _CALLS_WITH_AN_OPTION = 8, 12
_MUTABLE = ("list", "dict", "set", "call")
_PROTOCOL = (
    *("a == b", "a != b", "a < b", "a <= b", "a > b", "a >= b", "hash(a) == hash(b)", "bool(a)", "len(a)", "list(a)"),
    *("str(a)", "repr(a)", "callable(a)", "a == 0", "__import__('copy').copy(a) == a"),
)
# Expressions that show whether a class gained, lost or changed each of these members.
_USES = {
    "__slots__": ("setattr(a, 'anything', 1)", "__import__('weakref').ref(a)() is a"),
    **{f"__{name}__": (f"{name}(a)",) for name in ("bool", "len", "str", "repr")},
    "__iter__": ("list(a)",),
    "__members__": ("list(type(a))",),
    "__match_args__": ("getattr(a, '__match_args__', ())",),
}


class Cases:
    def __init__(
        self,
        job: Job,
        subject: Subject,
        recorded: Mapping[str, Sequence[Inputs]],
        facts_of: Callable[[str], ClassFacts],
    ) -> None:
        self._job, self._subject, self._form, self._parameters = job, subject, subject.form, subject.parameters
        self._chance = random.Random(0)
        self.generator = ValueGenerator(self._chance, subject.constants, job.favorites, job.relaid)
        self._mutator = Mutator(self.generator, {parameter.name for parameter in subject.constructor})
        self._calls = recorded.get(job.target, [])
        constructions = recorded.get(job.constructor, []) if subject.constructor else []
        self._instances = [self._construction(inputs) for inputs in constructions]
        # For each parameter, its recorded values that do not refer to another argument.
        self._seen: dict[str, list[Recipe]] = {}
        for inputs in self._calls:
            for parameter, value in inputs.items():
                if recipes.is_self_contained(value):
                    self._seen.setdefault(parameter, []).append(value)
        self._seen_types = {name: set().union(*map(recipes.types_in, seen)) for name, seen in self._seen.items()}
        passed = [*(value for values in self._seen.values() for value in values), *self._instances]
        self.objects = ObjectSupply(facts_of, self.generator, passed)
        whole = Spec("make", (NONE if self._form == "function" else subject.receiver,), parameters=subject.parameters)
        self.is_declared = whole.is_declared
        self.has_few_inputs = self._form == "class" or whole.has_few_values

    def is_trusted(self, case: Recipe) -> bool:
        """Whether something better than a guess says that the function takes arguments of these types."""
        declared = {parameter.name for parameter in self._parameters if parameter.is_declared} | {""}
        if not (self._instances or self._calls or self._subject.receiver.is_declared or self._form == "function"):
            return False
        return all(
            each.parameter in declared or self._is_like_a_recorded_one(each)
            for part in recipes.walk(case)
            if part.tag == "entry"
            for each in part.arguments
        )

    def _is_like_a_recorded_one(self, argument: CallArgument) -> bool:
        known = self._seen_types.get(argument.parameter)
        is_spread = any(each.name == argument.parameter and each.is_variadic for each in self._parameters)
        return bool(known) and (is_spread or recipes.types_in(argument.value) <= known)

    def seeds(self) -> Iterator[Recipe]:
        """The inputs to try first: variables, the solver's hints, a few plain calls, and the recorded ones."""
        job, subject = self._job, self._subject
        if self._form == "value":
            yield steps(name(subject.label))
        yield from (steps(name(variable)) for variable in job.variables)
        if (bound := job.bound_names) is not None:
            yield steps(code(f"{{k: v for k, v in globals().items() if k not in {bound} and not k.startswith('__')}}"))
        if job.is_read:
            return
        for base in subject.lost_bases:
            yield steps(call(name("builtins:issubclass"), name(subject.owner), name(base)))
        for hint in [*job.hints] * 4:
            with contextlib.suppress(UnfitError):
                yield self.new({parameter: const(value) for parameter, value in hint.items()})
        for _ in range(4):
            with contextlib.suppress(UnfitError):
                yield self.new(fullness=0)
        yield from map(self._replay, sorted(self._calls, key=lambda inputs: len(repr(inputs))))
        yield from self._with_one_option()

    def _with_one_option(self) -> Iterator[Recipe]:
        """Recorded calls, each with one of the options that the change names. Chance seldom sets just that one."""
        options = [each for each in self._parameters if each.is_optional and each.name in self._job.words]
        for option in (each for each in options[:_MOST_OPTIONS] if self._calls and not each.is_variadic):
            for inputs in self._chance.choices(self._calls, k=_CALLS_WITH_AN_OPTION):
                self.generator.begin()
                with contextlib.suppress(UnfitError):
                    yield self._replay({**inputs, option.name: self.generator.value(option.spec)})

    def new(self, given: Inputs | None = None, fullness: float | None = None) -> Recipe:
        self.generator.begin()
        if self._form == "class":
            return self._use_of_class()
        case = self._new_call(given, fullness)
        return case if given or fullness is not None or self._job.contract else self._in_another_way(case)

    def _in_another_way(self, case: Recipe) -> Recipe:
        """Now and then, set a variable first, pass one object twice, or stop a generator early."""
        chance, subject, (*earlier, last) = self._chance, self._subject, case.children
        roll = chance.random()
        if roll < 0.1 and subject.setters:
            label = chance.choice(sorted(subject.setters))
            setting = recipes.call_with(name(label), self.generator.arguments(subject.setters[label]))
            # A first call may remember what the variable was.
            return steps(*(case.children if chance.random() < 0.3 else ()), setting, *case.children)
        if 0.1 < roll < 0.25 and subject.early_stops and last.tag == "entry":
            return steps(*earlier, *_stopped_early(last, chance.choice(subject.early_stops)))
        return steps(*earlier, _with_an_alias(last, chance)) if roll > 0.93 and last.tag == "entry" else case

    def _new_call(self, given: Inputs | None, fullness: float | None) -> Recipe:
        chance, subject = self._chance, self._subject
        # Where the tests show what a parameter is given, that beats a guess.
        shown = {
            parameter.name: self._like_a_recorded_one(parameter)
            for parameter in self._parameters
            if parameter.name in self._seen
            and (not parameter.is_declared or parameter.spec == UNKNOWN)
            and not (parameter.is_optional and chance.random() < 0.5)
        }
        arguments = self.generator.arguments(self._parameters, {**shown, **(given or {})}, fullness)
        if self._form == "function" and subject.receiver != NONE and chance.random() < 0.1:
            # A static method or a class method is called on instances too.
            return steps(entry(attribute(self.generator.value(subject.receiver), subject.member), arguments))
        if self._form == "function":
            return steps(entry(name(subject.label), arguments))
        if self._form == "constructor":
            return steps(bind(RECEIVER, entry(name(subject.owner), arguments)), *self._follow_ups())
        receiver = bind(RECEIVER, self._receiver())
        preparing = [self._use_of(_SELF) for _ in range(chance.choice((0, 0, 0, 1, 2, 4))) if subject.methods]
        first, *others = [*preparing, self._entry_on(_SELF, arguments)]
        return steps(recipes.substituted(first, _SELF, receiver), *others, *self._follow_ups())

    def _like_a_recorded_one(self, parameter: Parameter) -> Recipe:
        """A recorded value, changed a little. If the tests pass only empty values, the guess fills those in."""
        known = self._seen_types[parameter.name]
        is_barren = all(kind in _EMPTY_TYPES for kind in known)
        if (is_barren or len(self._seen[parameter.name]) < _FEW_VALUES) and self._chance.random() < 0.5:
            with contextlib.suppress(UnfitError):
                types = recipes.types_in(guess := self.generator.value(parameter.spec))
                # A guessed object is only a stand-in for the class that the tests pass.
                is_alike = types <= known and not any("object" in kind for kind in types)
                if is_alike or (is_barren and (min(types) in known or known == {("NoneType",)})):
                    return guess
        return self._mutator.mutate(self._chance.choice(self._seen[parameter.name]), ())

    def varied(self, case: Recipe, compared: Sequence[Operands]) -> Recipe:
        """An input near `case`, which may be aimed at one of the comparisons that `case` ran."""
        chance, calls = self._chance, list(case.children)
        self.generator.begin()
        index = chance.randrange(len(calls))
        step = calls[index].unbound
        if step.tag == "entry" and chance.random() < 0.08 and len(calls) < 6:
            again = recipes.rewritten(
                step, lambda part: _SELF if (part.tag, part.detail) == ("bind", RECEIVER) else part
            )
            return steps(*calls, again)
        for _ in range(chance.choice((1, 1, 1, 2, 3))):
            step = self._varied_call(step, compared)
        calls[index] = bind(calls[index].detail, step) if calls[index].tag == "bind" else step
        return steps(*calls)

    def aligned(self, parent: Recipe, variation: Recipe) -> Recipe:
        return parent

    def calling_result(self, case: Recipe, parameters: Sequence[Parameter]) -> Recipe:
        """The input followed by a call of the function that it returns, which shows what that function does."""
        *earlier, last = case.children
        number = _RESULT - len(earlier)
        return steps(
            *earlier, bind(number, last), recipes.call_with(recipes.ref(number), self.generator.arguments(parameters))
        )

    def _varied_call(self, step: Recipe, compared: Sequence[Operands]) -> Recipe:
        chance = self._chance
        if step.tag != "entry":
            return step if self._form == "class" or step.is_member_access else self._mutator.mutate(step, compared)
        if self._seen and chance.random() < 0.15:
            return self.objects.with_a_relative(step, {each.name for each in self._parameters if each.is_declared})
        single = {parameter.name: parameter for parameter in self._parameters if not parameter.is_variadic}
        roll, filled = chance.random(), [argument.parameter for argument in step.arguments]
        if roll < 0.2 and single and all(each in single or not each for each in filled) and self._form != "property":
            return self._with_one_replaced(step, chance.choice(list(single.values())))
        free = [
            index
            for index, each in enumerate(filled, 1)
            if (each not in single or single[each].spec.can_be_mutated) and not (index == 2 and step.is_member_access)
        ]
        if step.target.tag == "attribute" and self._subject.receiver.can_be_mutated:
            free.append(0)
        if not free:
            return step
        whole = self._mutator.mutate(Recipe("tuple", None, tuple(step.children[index] for index in free)), compared)
        changed = dict(zip(free, whole.children))
        return step.with_children(changed.get(index, child) for index, child in enumerate(step.children))

    def _with_one_replaced(self, step: Recipe, parameter: Parameter) -> Recipe:
        chance, which, spec = self._chance, parameter.name, parameter.spec
        values = {argument.parameter: argument.value for argument in step.arguments if argument.parameter}
        if parameter.is_optional and which in values and chance.random() < 0.5:
            del values[which]
        elif which in self._seen and (not parameter.is_declared or chance.random() < 0.3):
            takes_none = spec.tag == "union" and NONE in spec.parts and chance.random() < 0.3
            values[which] = const(None) if takes_none else chance.choice(self._seen[which])
        else:
            values[which] = self.generator.value(spec)
        leading = [CallArgument(argument.value) for argument in step.arguments if not argument.parameter]
        return step.with_arguments([*leading, *laid_out(self._parameters, values)])

    def _replay(self, inputs: Inputs) -> Recipe:
        subject, arguments = self._subject, laid_out(self._parameters, inputs)
        if self._form == "function":
            return steps(entry(name(subject.label), arguments))
        owner, receiver = name(subject.owner), next(iter(inputs.values()), const(None))
        # A recorded object names its own class near the top. Deeper down are the classes of what it holds.
        is_exact = _holds(receiver, owner, depth=3)
        if self._form == "constructor" and (is_exact or subject.member != "__init__"):
            return steps(entry(owner, arguments))
        if self._form == "property" or is_exact:
            return steps(self._entry_on(bind(RECEIVER, receiver), arguments))
        # The receiver is of a subclass, which may override the method.
        arguments = [CallArgument(receiver), *laid_out(subject.own_parameters[1:], inputs)]
        return steps(entry(attribute(owner, subject.member), arguments))

    def _entry_on(self, receiver: Recipe, arguments: list[CallArgument]) -> Recipe:
        if self._form != "property":
            return entry(attribute(receiver, self._subject.member), arguments)
        access = [CallArgument(receiver), CallArgument(const(self._subject.member))]
        if arguments and self._chance.random() < 0.6:
            return entry(name("builtins:setattr"), access + arguments)
        return entry(name("builtins:getattr"), access)

    def _construction(self, inputs: Inputs) -> Recipe:
        def renumbered(part: Recipe) -> Recipe:
            return part._replace(detail=part.detail + _CONSTRUCTOR_OFFSET) if part.tag in ("bind", "ref") else part

        return recipes.rewritten(
            recipes.call_with(name(self._subject.owner), laid_out(self._subject.constructor, inputs)), renumbered
        )

    def _receiver(self) -> Recipe:
        if self._instances and self._chance.random() < (0.5 if self._subject.receiver.is_declared else 0.9):
            return self._chance.choice(self._instances)
        return self.generator.value(self._subject.receiver)

    def _use_of(self, receiver: Recipe, members: Sequence[str] = ()) -> Recipe:
        member = self._chance.choice(members or self._subject.usable_members)
        if member not in self._subject.methods:
            return call(name("builtins:getattr"), receiver, const(member))
        return recipes.call_with(attribute(receiver, member), self.generator.arguments(self._subject.methods[member]))

    def _follow_ups(self) -> list[Recipe]:
        """Later calls on the same object, which show what it holds where its private state cannot be compared."""
        if not self._job.is_reshaped or not self._subject.usable_members:
            return []
        return [self._use_of(_SELF) for _ in range(self._chance.randint(0, 3))]

    def _use_of_class(self) -> Recipe:
        chance, subject, made = self._chance, self._subject, self._receiver()
        roll = chance.random()
        if roll < 0.15:  # An enum is made by name, but also looked up by value.
            by_value = call(name(subject.owner), self.generator.value(ANYTHING))
            return steps(by_value if made.tag == "attribute" else made)
        if roll < 0.5 and subject.redirected:
            return steps(self._use_of(made, subject.redirected))
        if roll < 0.55 and (fields := [each.name for each in subject.constructor if each.passing == "either"]):
            field = chance.choice(fields)
            return steps(call(code(f"lambda a: setattr(a, {field!r}, a.{field})"), made))
        telling = [use for member in self._job.changed_members for use in _USES.get(member, ())]
        if roll > 0.8 and telling and subject.methods:
            return self._use_after_other_calls(made, chance.choice(telling))
        use = chance.choice([*_PROTOCOL, *telling])
        if not use.endswith((" b", "(b)")):
            return steps(call(code(f"lambda a: {use}"), made))
        # Unequal things may have any hashes.
        other = made if "hash" in use or chance.random() < 0.5 else self._mutator.mutate(made, ())
        return steps(call(code(f"lambda a, b: {use}"), made, other))

    def _use_after_other_calls(self, made: Recipe, use: str) -> Recipe:
        first, *others = (self._use_of(_SELF) for _ in range(self._chance.randint(1, 4)))
        # The use is the entry, so that a difference in the earlier calls is left to their own methods.
        last = entry(code(f"lambda a: {use}"), [CallArgument(_SELF)])
        return steps(recipes.substituted(first, _SELF, bind(RECEIVER, made)), *others, last)


def _stopped_early(step: Recipe, stop: str) -> list[Recipe]:
    """The use of a generator, and then a look at an argument in which its clean-up may show."""
    for index, argument in enumerate(step.children[1:], 1):
        if argument.tag in _MUTABLE:
            return [call(code(stop), recipes.replaced(step, (index,), bind(_ALIAS, argument))), recipes.ref(_ALIAS)]
    return [call(code(stop), step)]


def _with_an_alias(step: Recipe, chance: random.Random) -> Recipe:
    """The call with one list, dict, set or object as two of its arguments, if two are of one kind."""
    kinds = [(each.value.tag, recipes.class_made_by(each.value)) for each in step.arguments]
    pairs = [(a, b) for b, kind in enumerate(kinds, 1) for a in range(1, b) if kinds[a - 1] == kind]
    if not (pairs := [pair for pair in pairs if step.children[pair[0]].tag in _MUTABLE]):
        return step
    first, second = chance.choice(pairs)
    bound = recipes.replaced(step, (first,), bind(_ALIAS, step.children[first]))
    return recipes.replaced(bound, (second,), recipes.ref(_ALIAS))


def _holds(recipe: Recipe, part: Recipe, depth: int) -> bool:
    return recipe == part or (depth > 0 and any(_holds(child, part, depth - 1) for child in recipe.children))
