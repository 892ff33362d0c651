"""Inputs near a given one. Every change keeps the type, and leaves an object's private state alone."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from .generation import Generator
from .recipes import Node, Path, at, const, replaced

Comparison = tuple[Any, Any]
_MOST_LENGTH = 300
_SHORT = 24


class Mutator:
    def __init__(self, generator: Generator, settable: Collection[str]) -> None:
        """`settable` are the attributes that a constructor takes as they are, so that any value is a valid state."""
        self._generator = generator
        self._chance = generator.chance
        self._settable = settable

    def mutate(self, node: Node, comparisons: Sequence[Comparison]) -> Node:
        sites = list(self._sites(node, ()))
        if not sites:
            return node
        path = self._chance.choice(sites)
        if comparisons and self._chance.random() < 0.45:
            return self._aim(node, sites, self._chance.choice(comparisons))
        return replaced(node, path, self._changed(at(node, path)))

    def _sites(self, node: Node, path: Path) -> Iterator[Path]:
        tag, _, children = node
        if tag in ("list", "set", "frozenset") or _is_scalar(node):
            yield path
        for index, child in enumerate(children):
            if tag == "then" and child[0] == "fill":
                members = enumerate(zip(child[1], child[2][1:]), 1)
                yield from (
                    (*path, index, n)
                    for n, (member, value) in members
                    if member in self._settable and _is_scalar(value)
                )
            elif tag != "then" and not (tag == "dict" and index % 2 == 0):
                yield from self._sites(child, (*path, index))

    def _aim(self, node: Node, sites: list[Path], comparison: Comparison) -> Node:
        """Move some part of the input by as much as the two sides of a comparison were apart."""
        chance = self._chance
        seen, wanted = chance.sample(comparison, 2)
        values = {path: found[1] for path in sites if (found := at(node, path))[0] == "const"}
        if type(seen) in (str, bytes):
            holders = [path for path, value in values.items() if type(value) is type(seen) and seen in value]
            if not holders:
                return node
            path = chance.choice(holders)
            value = values[path]
            start = chance.choice((value.find(seen), value.rfind(seen)))
            return replaced(node, path, const(value[:start] + wanted + value[start + len(seen) :]))
        exact = [path for path, value in values.items() if type(value) is type(seen) and value == seen]
        path = chance.choice(exact if exact and chance.random() < 0.6 else sites)
        gap = (wanted - seen) * (1 if path in exact else chance.choice((1, -1)))
        tag, value, items = at(node, path)
        if type(value) is float or not math.isfinite(gap):
            return replaced(node, path, const(value + gap)) if type(value) is float else node
        gap = round(gap) + chance.choice((0, 0, 0, 1, -1))
        if type(value) is int:
            return replaced(node, path, const(value + gap))
        whole = value if tag == "const" else items
        if type(value) is bool or not whole:
            return node
        if not 0 <= len(whole) + gap <= (_MOST_LENGTH if tag == "const" or len(whole) == seen else _SHORT):
            return node
        resized = (
            (whole * _MOST_LENGTH)[: len(whole) + gap]
            if chance.random() < 0.5
            else (whole + whole[-1:] * gap)[: len(whole) + gap]
        )
        return replaced(node, path, const(resized) if tag == "const" else (tag, None, resized))

    def _changed(self, node: Node) -> Node:
        tag, value, items = node
        chance, generator = self._chance, self._generator
        if tag != "const":
            return tag, None, self._rearranged(list(items))
        if type(value) is bool:
            return const(not value)
        if type(value) is bytes:
            return const(self._edited(value.decode("latin-1")).encode("latin-1", errors="replace"))
        if chance.random() < 0.35:
            return const(generator.scalar(type(value)))
        if type(value) is str:
            return const(self._edited(value))
        nearby = chance.choice(
            (value + 1, value - 1, value + 1, value - 1, value + 10, -value, value * 2, type(value)(0))
        )
        return const(nearby if abs(nearby) < 2**200 else value)

    def _rearranged(self, items: list[Node]) -> tuple[Node, ...]:
        chance, roll = self._chance, self._chance.random()
        if not items:
            return ()
        index = chance.randrange(len(items))
        if roll < 0.3:
            del items[index]
        elif roll < 0.8 and len(items) < _MOST_LENGTH:
            items.insert(chance.randint(0, len(items)), items[index] if roll < 0.45 else self.mutate(items[index], ()))
        elif roll < 0.95:
            chance.shuffle(items)
        else:
            items = items[:index]
        return tuple(items)

    def _edited(self, text: str) -> str:
        chance, piece = self._chance, self._generator.piece()
        start = chance.randint(0, len(text))
        end = min(len(text), start + chance.choice((1, 1, 2, 5, 20)))
        edits = (
            text[:start] + piece + text[start:],
            text[:start] + piece + text[end:],
            text[:start] + text[end:],
            text[:end] + text[start:],
            piece + text,
            text + piece,
            text[:start],
            chance.choice((text.upper(), text.lower(), text.title(), f" {text} ")),
        )
        return chance.choice(edits)[: max(len(text), _MOST_LENGTH)]


def _is_scalar(node: Node) -> bool:
    return node[0] == "const" and type(node[1]) in (bool, int, float, str, bytes)
