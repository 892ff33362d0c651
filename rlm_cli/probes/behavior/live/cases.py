"""Makes inputs for a held call. Each is the test's own call, after some edits or with some argument replaced."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator, Sequence

from .. import recipes
from ..generation import ValueGenerator, laid_out
from ..messages import Inputs, Job
from ..mutation import Mutator, Operands
from ..recipes import Recipe, UnfitError, attribute, code, const, entry, is_data, steps
from ..side_messages import CallSurvey, LiveSubject, Site
from ..specs import NONE, Parameter
from .moment import FUNCTION

_MOST_STEPS = 5
_MOST_SEEDS = 10


class LiveCases:
    is_declared = True

    def __init__(self, job: Job, subject: LiveSubject, survey: CallSurvey, sites: Sequence[Site], seed: int) -> None:
        self._job, self._subject, self._chance = job, subject, random.Random(seed)
        self.generator = ValueGenerator(self._chance, [*subject.constants, *job.constants], job.favorites, job.relaid)
        self.generator.is_tame = True
        self._mutator = Mutator(self.generator, ())

        def weight(word: object) -> float:
            is_own = word in survey.names or word in survey.strings
            return 8 if word in job.words else 3 if is_own else 1 if word in survey.other_words else 0.2

        self._used_words = survey.names | survey.strings | survey.other_words
        self._sites = sorted(sites, key=lambda site: -weight(site.place.key))
        self._open = [each for each in subject.parameters if self._can_vary(each)]
        # An absent key may belong to any of the mappings, so each guess is less likely.
        self._weights = [weight(site.place.key) / (1 + 2 * site.is_absent) for site in self._sites]
        self._weights += [max(3, weight(each.name)) for each in self._open]
        self.has_few_inputs = not subject.given and not self._weights
        self.as_tested = as_tested(subject)

    def is_trusted(self, case: Recipe) -> bool:
        """Whether a caller may pass it. The type of an item that was added or taken away is only a guess."""
        added = {site.place for site in self._sites if site.is_absent and site.place.how == "item"}
        return not any(
            step.tag == "edit" and (step.detail in added or _deletes_an_item(step)) for step in case.children
        )

    def seeds(self) -> Iterator[Recipe]:
        """The test's own call, the solver's hints, and each other choice for a field that the change names."""
        yield self.as_tested
        for hint in self._job.hints:
            yield steps(self._call({**self._subject.given, **{name: const(value) for name, value in hint.items()}}))
        named = (site for site in self._sites if site.place.key in self._job.words and not site.is_absent)
        edits = [_edit(site, value) for site in named for value in (*site.choices, *_flipped(site.model))]
        edits += [Recipe("edit", site.place) for site in self._sites if site.can_be_unset]
        yield from (steps(edit, *self.as_tested.children) for edit in edits[:_MOST_SEEDS])

    def new(self) -> Recipe:
        return self.varied(self.as_tested, ())

    def varied(self, case: Recipe, compared: Sequence[Operands]) -> Recipe:
        chance, (*earlier, last) = self._chance, case.children
        self.generator.begin()
        if not self._weights and not self._subject.methods:
            raise UnfitError
        if self._subject.methods and (not self._weights or chance.random() < 0.1):
            method = chance.choice(sorted(self._subject.methods))
            arguments = self.generator.arguments(self._subject.methods[method])
            return steps(*earlier[-_MOST_STEPS:], recipes.call_with(attribute(code("self"), method), arguments), last)
        aims = [chance.choice(compared)] if compared and chance.random() < 0.6 else []
        chosen = chance.choices([*self._sites, *self._open], self._weights)[0]
        if aims and (likely := self._likely_operands(aims[0])) and chance.random() < 0.7:
            chosen = chance.choice(likely)
        if isinstance(chosen, Parameter):
            return steps(*earlier, self._with_another(last, chosen, aims))
        edited = next((step for step in earlier if step.detail == chosen.place), None)
        kept = [step for step in earlier if step is not edited][-_MOST_STEPS:]
        edit = self._edit_of(chosen, edited, aims)
        is_undone = edit.children == (chosen.model,) and not chosen.is_absent
        return steps(*kept, *[edit] * (not is_undone), last)

    def aligned(self, parent: Recipe, variation: Recipe) -> Recipe:
        """The parent with the same steps as its variation: where that made a new edit, an edit that changes nothing."""
        own = {step.detail: step for step in parent.children if step.tag == "edit"}
        unchanged = {site.place: _edit(site, site.model) for site in self._sites if site.model and not site.is_absent}
        *earlier, _ = variation.children
        return steps(*({**unchanged, **own}.get(step.detail, step) for step in earlier), parent.children[-1])

    def calling_result(self, case: Recipe, parameters: Sequence[Parameter]) -> Recipe:
        raise UnfitError

    def _likely_operands(self, operands: Operands) -> list[Site]:
        """The sites that hold an operand, or else those that the code names and that might go into one."""
        present = [site for site in self._sites if site.model and site.operand is not None]
        is_text = isinstance(operands[0], (str, bytes))
        named = (site for site in present if site.place.key in self._used_words)
        alike = [site for site in named if isinstance(site.operand, (str, bytes)) == is_text]
        return [site for site in present if site.operand in operands and self._chance.random() < 0.8] or alike

    def _edit_of(self, site: Site, edited: Recipe | None, aims: Sequence[Operands]) -> Recipe:
        chance = self._chance
        is_an_item = site.place.how == "item" and type(site.place.key) is str and not site.is_absent
        if chance.random() < (0.5 if site.can_be_unset else 0.1 * is_an_item):
            return Recipe("edit", site.place)
        if not site.model or (site.choices and not aims and chance.random() < 0.3):
            return _edit(site, chance.choice(site.choices))
        current = edited.target if edited and edited.children and edited.target.tag == site.model.tag else site.model
        is_enough = site.is_absent and current is site.model and chance.random() < 0.4
        return _edit(site, current if is_enough else self._mutator.nudge(current, aims))

    def _can_vary(self, parameter: Parameter) -> bool:
        subject, name = self._subject, parameter.name
        if parameter.is_variadic or name in ("self", "cls"):
            return bool(subject.others.get(name))
        is_plain = parameter.spec.can_be_mutated and self._mutator.can_change(subject.rebuilt.get(name, const(None)))
        return is_plain or bool(subject.others.get(name)) or self._can_generate(parameter)

    def _can_generate(self, parameter: Parameter) -> bool:
        with contextlib.suppress(UnfitError):
            is_known = parameter.is_declared or parameter.name not in self._subject.given
            takes_none = parameter.spec.tag == "union" and NONE in parameter.spec.parts
            return is_known and (takes_none or self._is_safe(self.generator.value(parameter.spec)))
        return False

    def _is_safe(self, value: Recipe) -> bool:
        """A made-up object of a library, such as a session or a request, would lack all that the test set up."""
        labels = (part.detail for part in recipes.walk(value) if part.tag == "name")
        return is_data(value) or all(label.startswith(("datetime:", "decimal:", "builtins:")) for label in labels)

    def _with_another(self, call: Recipe, parameter: Parameter, aims: Sequence[Operands]) -> Recipe:
        chance, subject, name = self._chance, self._subject, parameter.name
        variadic = {each.name for each in subject.parameters if each.is_variadic}
        values = {key: value for key, value in subject.given.items() if key in variadic}
        values.update({each.parameter: each.value for each in call.arguments if each.parameter not in variadic})
        current = values.get(name)
        model = subject.rebuilt.get(name) if current is None or current.tag == "code" else current
        can_mutate = model and parameter.spec.can_be_mutated and model != const(None) and name not in ("self", "cls")
        if subject.others.get(name) and (not can_mutate or chance.random() < 0.3):
            values[name] = code(chance.choice(subject.others[name]))
        elif model and can_mutate and (aims or not parameter.is_declared or chance.random() < 0.6):
            values[name] = self._mutator.nudge(model, aims)
        elif self._can_generate(parameter) and self._is_safe(value := self.generator.value(parameter.spec)):
            values[name] = value
        else:
            raise UnfitError
        return self._call(values)

    def _call(self, values: Inputs) -> Recipe:
        return entry(code(FUNCTION), laid_out(self._subject.parameters, values))


def as_tested(subject: LiveSubject) -> Recipe:
    return steps(entry(code(FUNCTION), laid_out(subject.parameters, subject.given)))


def _edit(site: Site, value: Recipe) -> Recipe:
    return Recipe("edit", site.place, (value,))


def _deletes_an_item(edit: Recipe) -> bool:
    return edit.detail.how == "item" and not edit.children


def _flipped(model: Recipe | None) -> list[Recipe]:
    return [const(not model.detail)] if model and type(model.detail) is bool else []
