"""New values for a spec, leaning towards the constants of the code and their neighbours."""

from __future__ import annotations

import contextlib
import math
import random
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from .recipes import Node, UnfitError, call, const, name
from .specs import Parameter
from .type_guesses import INT, STR, Spec

# What the scratch folder holds when each call starts.
SAMPLE_FILES = ("a.txt", "b.py", "sub/c.txt", "sub/deep/d.txt")
_PATHS = (*SAMPLE_FILES, ".", "sub", "sub/deep", "new.txt", "sub/../a.txt", ".hidden", "a.tar.gz")
_WORDS = ("", "a", "b", "ab", "A", "Ab", "a b", " ", "0", "1", "5", "12", "-1", "x", "é", "ß", "two", "Hello World")
_CHARACTERS = "aabbcsxyzABZ0019  \t\n_-.,:;=/'\"\\()<&%#é"
_FLOATS = (0.0, 1.0, -1.0, 0.5, 1.5, 2.5, 0.1, 0.2, 0.3, 100.0, 1e-9, 1e16, 2.675)
_MOST_POOLED = 300
_TAME = 60


class Generator:
    def __init__(self, chance: random.Random, constants: Iterable[Any]) -> None:
        self.chance = chance
        self.pools: dict[type, list[Any]] = {int: [], float: [], str: [], bytes: []}
        # Set once a call has run out of time or memory: large numbers are the usual reason.
        self.is_tame = False
        self._anything = INT
        # Values of the input being made, so that two of its parts are often equal.
        self._recent: dict[type, list[Any]] = {int: [], float: [], str: []}
        for constant in constants:
            self.learn(constant)

    def learn(self, value: Any) -> None:
        pool = self.pools.get(type(value))
        if pool is not None and len(pool) < _MOST_POOLED and value == value and value not in pool:
            pool.append(value)

    def begin(self) -> None:
        self._anything = STR if self.chance.random() < 0.3 else INT
        self._recent = {kind: [] for kind in self._recent}

    def value(self, spec: Spec) -> Node:
        tag, chance = spec[0], self.chance
        if tag in ("int", "float", "str"):
            return const(self.scalar({"int": int, "float": float, "str": str}[tag]))
        if tag in ("list", "set", "frozenset", "items", "iterator"):
            items = tuple(self.value(spec[1]) for _ in range(self._length()))
            return (
                call(name("builtins:iter"), ("list", None, items))
                if tag == "iterator"
                else (tag.replace("items", "tuple"), None, items)
            )
        if tag == "dict":
            return "dict", None, tuple(self.value(part) for _ in range(self._length()) for part in spec[1:])
        if tag == "tuple":
            return "tuple", None, tuple(map(self.value, spec[1]))
        if tag == "record":
            return "dict", None, tuple(node for key, part in spec[1] for node in (const(key), self.value(part)))
        if tag == "namespace":
            return call(name("types:SimpleNamespace"), **{key: self.value(part) for key, part in spec[1]})
        if tag == "union":
            for part in chance.sample(spec[1], len(spec[1])):
                with contextlib.suppress(UnfitError):
                    return self.value(part)
        if tag == "make":
            labels, _, values = self.arguments(spec[2])
            return "call", labels, (spec[1], *values)
        if tag == "function":
            return self._function(spec[1])
        return self._simple(spec)

    def _simple(self, spec: Spec) -> Node:
        tag, chance = spec[0], self.chance
        if tag in ("node", "anything"):
            return spec[1] if tag == "node" else self.value(self._anything)
        makers = {
            "bool": lambda: chance.random() < 0.5,
            "bytes": lambda: chance.choice(
                [*self.pools[bytes], b"\xff", *[self.scalar(str).encode(errors="replace")] * 9]
            ),
            "path": lambda: chance.choice(_PATHS) if chance.random() < 0.7 else self.scalar(str),
            "between": lambda: chance.choice([spec[1], spec[2], chance.randint(*spec[1:]), chance.randint(*spec[1:])]),
            "numeral": lambda: f"{self.scalar(int)}{chance.choice(['', '.5', '.25', '.005', '.99', '.10'])}",
            "ordinary-float": lambda: round(self.scalar(int) + chance.random(), 2),
        }
        if tag not in makers:
            raise UnfitError
        return const(makers[tag]())

    def arguments(
        self, parameters: Sequence[Parameter], given: dict[str, Node] | None = None, fullness: float | None = None
    ) -> tuple[tuple[str, ...], tuple[str, ...], list[Node]]:
        """Labels, parameter names and values. `fullness` is how likely an optional one is to be passed."""
        chance, given = self.chance, given or {}
        fullness = chance.choice([0.1, 0.3, 0.6, 0.9]) if fullness is None else fullness
        chosen: dict[str, Node] = {}
        for parameter, how, spec, is_optional, _ in parameters:
            is_variable = how in ("star", "stars")
            try:
                if parameter in given:
                    chosen[parameter] = given[parameter]
                elif is_variable and chance.random() < fullness * (1 if how == "star" else 0.3):
                    chosen[parameter] = self.value(("items", spec) if how == "star" else ("dict", STR, spec))
                elif not is_variable and (not is_optional or chance.random() < fullness):
                    chosen[parameter] = self.value(spec)
            except UnfitError:
                if not (is_optional or is_variable):
                    raise
        return laid_out(parameters, chosen, by_position=bool(fullness) and chance.random() < 0.2)

    def scalar(self, kind: type) -> Any:
        recent = self._recent[kind]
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
            value = chance.choice((a, a, a, a, -a, a + b, a - b, a * b, a * chance.randint(2, 9))) + chance.choice(
                (-1, 0, 0, 1)
            )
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
            return chance.choice(
                (
                    value,
                    value,
                    value + 0.5,
                    value - 0.5,
                    math.nextafter(value, math.inf),
                    math.nextafter(value, -math.inf),
                )
            )
        if roll < 0.55:
            return chance.choice(_FLOATS)
        return round(chance.uniform(-0.2, 1) * 10 ** chance.randint(0, 3), chance.randint(1, 3))

    def _text(self) -> str:
        pool, chance = self.pools[str], self.chance
        if chance.random() < 0.35:
            return chance.choice(pool if pool and chance.random() < 0.6 else _WORDS)
        return "".join(self.piece() for _ in range(chance.choice((1, 2, 2, 3, 3, 4, 5, 7, self._length()))))

    def piece(self) -> str:
        chance, roll = self.chance, self.chance.random()
        if roll < 0.5 and self.pools[str]:
            word = chance.choice(self.pools[str])
            if re.search(r"\\[dwsb.]|[\[(].*[\])]|\.[*+]|^\^|\$$", word) and roll < 0.4:
                return self._matching(word)
            return word if roll < 0.33 else chance.choice((word.upper(), word.lower(), word[:-1], *word[:9]))
        return chance.choice(_WORDS) if roll < 0.7 else str(self._int()) if roll < 0.76 else chance.choice(_CHARACTERS)

    def _matching(self, pattern: str) -> str:
        """Text that a regular expression matches, or nearly."""
        parser = getattr(re, "_parser", None) or vars(re)["sre_parse"]
        classes = {"CATEGORY_DIGIT": "019٣", "CATEGORY_SPACE": " \t\n", "CATEGORY_WORD": "aZ_1é"}

        def sample(items: Any) -> str:
            return "".join(one(str(op), detail) for op, detail in items)

        def one(op: str, detail: Any) -> str:
            if op in ("LITERAL", "RANGE"):
                return chr(detail if op == "LITERAL" else self.chance.choice((*detail, self.chance.randint(*detail))))
            if op in ("IN", "BRANCH", "SUBPATTERN"):
                return sample(
                    [self.chance.choice(detail)]
                    if op == "IN"
                    else self.chance.choice(detail[1])
                    if op == "BRANCH"
                    else detail[-1]
                )
            if op.endswith("REPEAT"):
                times = self.chance.choice((detail[0], detail[0] + 1, min(detail[1], detail[0] + 3)))
                return "".join(sample(detail[2]) for _ in range(min(times, 40)))
            return (
                ""
                if op in ("AT", "ASSERT", "ASSERT_NOT")
                else self.chance.choice(classes.get(str(detail), _CHARACTERS))
            )

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return sample(parser.parse(pattern))[:200]
        except (re.error, OverflowError, RecursionError):
            return pattern

    def _function(self, result: Spec) -> Node:
        if result == ("anything",) or result[0] == "bool":
            bodies = (
                ("a and a[0]", "a and a[0]", "None", "1 // 0")
                if result[0] != "bool"
                else ("True", "False", "bool(a and a[0])")
            )
            return "code", f"lambda *a, **k: {self.chance.choice(bodies)}", ()
        return call(("code", "lambda value: lambda *a, **k: value", ()), self.value(result))


def laid_out(
    parameters: Sequence[Parameter], values: dict[str, Node], by_position: bool = False
) -> tuple[tuple[str, ...], tuple[str, ...], list[Node]]:
    """Required arguments by position and optional ones by keyword, as far as the signature allows."""
    spread = any(how == "star" and values.get(parameter, const(0))[2] for parameter, how, *_ in parameters)
    arguments: list[tuple[str, str, Node]] = []
    has_gap = False
    for parameter, how, _, is_optional, _ in parameters:
        value = values.get(parameter)
        if value is None:
            has_gap |= how in ("position", "either")
        elif how in ("star", "stars"):
            items = _content(value)
            if how == "stars":
                arguments += [(key[1], parameter, item) for key, item in zip(items[::2], items[1::2]) if key[1]]
            elif not has_gap:
                arguments += [("", parameter, item) for item in items]
        elif how == "keyword" or (how == "either" and (has_gap or (is_optional and not (spread or by_position)))):
            has_gap |= how == "either"
            arguments.append((parameter, parameter, value))
        elif not has_gap:
            arguments.append(("", parameter, value))
    return (
        tuple(entry[0] for entry in arguments),
        tuple(entry[1] for entry in arguments),
        [entry[2] for entry in arguments],
    )


def _content(node: Node) -> tuple[Node, ...]:
    return node[2][0][2] if node[0] == "bind" else node[2]
