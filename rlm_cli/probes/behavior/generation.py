"""Generates new values for a spec, leaning towards the constants of the code and their neighbors."""

from __future__ import annotations

import contextlib
import math
import random
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from .messages import Inputs
from .recipes import CallArgument, Recipe, Tag, UnfitError, call, call_with, code, const, name
from .specs import INT, STR, Parameter, Spec, spec_of

# What the scratch folder holds when each call starts.
SAMPLE_FILES = ("a.txt", "b.py", "sub/c.txt", "sub/deep/d.txt")
_PATHS = (*SAMPLE_FILES, ".", "sub", "sub/deep", "new.txt", "sub/../a.txt", ".hidden", "a.tar.gz")
_WORDS = ("", "a", "b", "ab", "A", "Ab", "a b", " ", "0", "1", "5", "12", "-1", "x", "é", "ß", "two", "Hello World")
_CHARACTERS = "aabbcsxyzABZ0019  \t\n_-.,:;=/'\"\\()<&%#é"
_FLOATS = (0.0, 1.0, -1.0, 0.5, 1.5, 2.5, 0.1, 0.2, 0.3, 100.0, 1e-9, 1e16, 2.675)
_CLASSES = {"CATEGORY_DIGIT": "019٣", "CATEGORY_SPACE": " \t\n", "CATEGORY_WORD": "aZ_1é"}
_FAILURES = ("1 // 0", "{}[0]", "int('')", "__import__('sys').exit()")
_FUNCTION_BODIES = {
    "anything": ("a and a[0]", "a and a[0]", "None", *_FAILURES),
    "bool": ("True", "False", "bool(a and a[0])"),
}
_SCALARS = {"int": int, "float": float, "str": str}
# The specs that stand for any number of their parts, and the recipe that each is made as.
_REPEATED: dict[str, Tag] = {
    "items": "tuple",
    "iterator": "list",
    **{t: t for t in ("list", "set", "frozenset", "dict")},
}
_MOST_POOLED = 300
_TAME = 60
_NO_BASES = Recipe("tuple", None, ())


class ValueGenerator:
    def __init__(
        self, chance: random.Random, constants: Iterable[Any], favorites: Sequence[Any] = (), relaid: Sequence[str] = ()
    ) -> None:
        self.chance, self._favorites, self._relaid = chance, favorites, relaid
        self.pools: dict[type, list[Any]] = {int: [], float: [], str: [], bytes: []}
        # Set once a call has run out of time or memory: large numbers are the usual reason.
        self.is_tame = False
        self._anything, self._functions = INT, 0
        # Values of the input being made, so that two of its parts are often equal.
        self._recent: dict[type, list[Any]] = {int: [], float: [], str: []}
        for constant in constants:
            self.learn(constant)

    def learn(self, value: Any) -> None:
        pool = self.pools.get(type(value))
        if pool is not None and len(pool) < _MOST_POOLED and value == value and value not in pool:
            pool.append(value)

    def begin(self) -> None:
        """Start on another input, in which every value that may be anything has the same type."""
        self._anything = STR if self.chance.random() < 0.3 else INT
        self._recent, self._functions = {kind: [] for kind in self._recent}, 0

    def value(self, spec: Spec) -> Recipe:
        """Raises UnfitError if no value can be made."""
        tag, parts = spec.tag, spec.parts
        if tag in _SCALARS:
            return const(self.scalar(_SCALARS[tag]))
        if tag in _REPEATED:
            whole = Recipe(
                _REPEATED[tag], None, tuple(self.value(part) for _ in range(self._length()) for part in parts)
            )
            return call(name("builtins:iter"), whole) if tag == "iterator" else whole
        if tag == "tuple":
            return Recipe("tuple", None, tuple(map(self.value, parts)))
        if tag in ("record", "namespace", "object"):
            fields = dict(zip(spec.names, map(self._member, spec.names, parts)))
            if tag == "namespace":
                return call(name("types:SimpleNamespace"), **fields)
            record = Recipe("dict", None, tuple(part for key, value in fields.items() for part in (const(key), value)))
            return record if tag == "record" else call(call(name("builtins:type"), const("Thing"), _NO_BASES, record))
        if tag == "union":
            for part in self.chance.sample(parts, len(parts)):
                with contextlib.suppress(UnfitError):
                    return self.value(part)
        if tag == "make":
            return call_with(spec.recipe, self.arguments(spec.parameters))
        if tag == "function":
            return self._function(parts[0])
        if tag == "anything":
            return self.value(self._anything)
        return spec.recipe if tag == "exactly" else const(self._other_scalar(spec))

    def made(self, label: str, parameters: Sequence[Parameter]) -> Recipe:
        return call_with(name(label), self.arguments(parameters))

    def _other_scalar(self, spec: Spec) -> Any:
        tag, chance = spec.tag, self.chance
        if tag == "bool":
            return chance.random() < 0.5
        if tag == "bytes":
            return chance.choice([*self.pools[bytes], b"\xff", *[self.scalar(str).encode(errors="replace")] * 9])
        if tag == "path":
            return chance.choice(_PATHS) if chance.random() < 0.7 else self.scalar(str)
        if tag == "between":
            return chance.choice([*spec.bounds, chance.randint(*spec.bounds), chance.randint(*spec.bounds)])
        if tag == "numeral":
            return f"{self.scalar(int)}{chance.choice(['', '.5', '.25', '.005', '.99', '.10'])}"
        if tag == "ordinary-float":
            return round(self.scalar(int) + chance.random(), 2)
        raise UnfitError

    def arguments(
        self, parameters: Sequence[Parameter], given: Inputs | None = None, fullness: float | None = None
    ) -> list[CallArgument]:
        """Arguments for a call, apart from those `given`. `fullness` is how likely an optional one is to be passed."""
        chance, chosen = self.chance, dict(given or {})
        fullness = chance.choice([1 / (len(parameters) + 8), 0.3, 0.6, 0.9]) if fullness is None else fullness
        for which, passing, spec, is_optional, _ in (each for each in parameters if each.name not in chosen):
            if passing in ("star", "stars"):
                spec, is_optional = spec_of("items", spec) if passing == "star" else spec_of("dict", STR, spec), True
            if not is_optional:
                chosen[which] = self.value(spec)
            elif chance.random() < fullness * (0.3 if passing == "stars" else 1):
                with contextlib.suppress(UnfitError):
                    chosen[which] = self.value(spec)
        return laid_out(parameters, chosen, by_position=bool(fullness) and chance.random() < 0.2)

    def scalar(self, kind: type) -> Any:
        recent, favorites = self._recent[kind], [value for value in self._favorites if type(value) is kind]
        if favorites and self.chance.random() < 0.6:
            return self.chance.choice(favorites)
        if recent and self.chance.random() < 0.2:
            return self.chance.choice(recent)
        recent.append(value := {int: self._int, float: self._float, str: self._text}[kind]())
        return value

    def _length(self) -> int:
        sizes = [size + step for size in self.pools[int] if 4 < size <= 100 for step in (-1, 0, 1)]
        return self.chance.choice(sizes if sizes and self.chance.random() < 0.02 else (0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8))

    def _int(self) -> int:
        chance, pool, roll = self.chance, self.pools[int] + self._recent[int], self.chance.random()
        if roll < 0.4 or (roll < 0.75 and not pool):
            value = chance.choice((0, 0, 1, 1, -1, 2, 3, chance.randint(-5, 12), chance.randint(-5, 30)))
        elif roll < 0.75:
            a, b = chance.choice(pool), chance.choice(pool)
            value = chance.choice((a, a, a, a, -a, a + b, a - b, a * b, a * chance.randint(2, 9)))
            value += chance.choice((-1, 0, 0, 1))
        elif roll < 0.985:
            value = chance.randint(-(10 ** chance.randint(1, 3)), 10 ** chance.randint(2, 4))
        else:
            value = chance.choice((10**6, 2**31, -(2**31), 2**53, 2**64)) + chance.randint(-1, 1)
        return value % _TAME if self.is_tame and abs(value) > _TAME else value if abs(value) < 2**200 else 0

    def _float(self) -> float:
        chance, roll = self.chance, self.chance.random()
        pool = [float(value) for value in (*self.pools[float], *self.pools[int], *self._recent[float])]
        if roll < 0.06:
            return chance.choice((math.nan, math.nan, math.inf, -math.inf, 1e308))
        if roll < 0.35 and pool:
            value = chance.choice(pool)
            above, below = math.nextafter(value, math.inf), math.nextafter(value, -math.inf)
            return chance.choice((value, value, value + 0.5, value - 0.5, above, below))
        if roll < 0.55:
            return chance.choice(_FLOATS)
        return round(chance.uniform(-0.2, 1) * 10 ** chance.randint(0, 3), chance.randint(1, 3))

    def _text(self) -> str:
        pool, chance = self.pools[str], self.chance
        if chance.random() < 0.35:
            return chance.choice(pool if pool and chance.random() < 0.6 else _WORDS)
        return "".join(self.piece() for _ in range(chance.choice((1, 2, 2, 3, 3, 4, 5, 7, self._length()))))

    def piece(self) -> str:
        """A short piece of text, often taken from one of the code's own strings."""
        chance, roll = self.chance, self.chance.random()
        if roll < 0.5 and self.pools[str]:
            word = chance.choice(self.pools[str])
            if re.search(r"\\[dwsb.]|[\[(].*[\])]|\.[*+]|^\^|\$$", word) and roll < 0.4:
                return self._matching(word)
            return word if roll < 0.33 else chance.choice((word.upper(), word.lower(), word[:-1], *word[:9]))
        return chance.choice(_WORDS) if roll < 0.7 else str(self._int()) if roll < 0.76 else chance.choice(_CHARACTERS)

    def _matching(self, pattern: str) -> str:
        """Text that a regular expression matches, or nearly."""
        chance, parser = self.chance, getattr(re, "_parser", None) or vars(re)["sre_parse"]

        def sample(items: Any) -> str:
            return "".join(one(str(op), detail) for op, detail in items)

        def one(op: str, detail: Any) -> str:
            if op in ("LITERAL", "RANGE"):
                return chr(detail if op == "LITERAL" else chance.choice((*detail, chance.randint(*detail))))
            if op == "IN":
                return sample([chance.choice(detail)])
            if op in ("BRANCH", "SUBPATTERN"):
                return sample(chance.choice(detail[-1]) if op == "BRANCH" else detail[-1])
            if op.endswith("REPEAT"):
                least, most, repeated = detail
                times = chance.choice((least, least + 1, min(most, least + 3)))
                return "".join(sample(repeated) for _ in range(min(times, 40)))
            return "" if op in ("AT", "ASSERT", "ASSERT_NOT") else chance.choice(_CLASSES.get(str(detail), _CHARACTERS))

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return sample(parser.parse(pattern))[:200]
        except (re.error, OverflowError, RecursionError):
            return pattern

    def _member(self, name: str, spec: Spec) -> Recipe:
        """A stand-in for a method whose parameters were meant to change does not show the arguments that it gets."""
        is_relaid = spec.tag == "function" and name in self._relaid
        return self._function(spec.parts[0], shows_arguments=False) if is_relaid else self.value(spec)

    def _function(self, result: Spec, shows_arguments: bool = True) -> Recipe:
        """A callable that prints shows when and with what it is called."""
        self._functions += 1
        tells = f"print({self._functions}{', *a' * shows_arguments}) or " * (self.chance.random() < 0.4)
        if result.tag in _FUNCTION_BODIES and self.chance.random() < 0.7:
            return code(f"lambda *a, **k: {tells}{self.chance.choice(_FUNCTION_BODIES[result.tag])}")
        if self.chance.random() < 0.1:
            return code(f"lambda *a, **k: {self.chance.choice(_FAILURES[:3])}")
        value = self.value(result)
        if value.tag == "call" and value.target == name("asyncio:sleep"):  # A coroutine serves only once.
            return call(
                code(f"lambda value: lambda *a, **k: {tells}__import__('asyncio').sleep(0, value)"), value.children[-1]
            )
        return call(code(f"lambda value: lambda *a, **k: {tells}value"), value)


def laid_out(parameters: Sequence[Parameter], values: Inputs, by_position: bool = False) -> list[CallArgument]:
    """Pass required arguments by position and optional ones by keyword, as far as the signature allows."""
    by_position |= any(
        each.passing == "star" and each.name in values and bool(values[each.name].children) for each in parameters
    )
    arguments: list[CallArgument] = []
    has_gap = False
    for which, passing, _, is_optional, _ in parameters:
        value = values.get(which)
        if value is None:
            has_gap |= passing in ("position", "either")
        elif passing == "stars":
            keys, items = value.unbound.children[::2], value.unbound.children[1::2]
            arguments += [CallArgument(item, key.detail, which) for key, item in zip(keys, items) if key.detail]
        elif passing == "keyword" or (passing == "either" and (has_gap or (is_optional and not by_position))):
            has_gap |= passing == "either"
            arguments.append(CallArgument(value, which, which))
        elif not has_gap:
            items = value.unbound.children if passing == "star" else [value]
            arguments += [CallArgument(item, "", which) for item in items]
    return arguments
