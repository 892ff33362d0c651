"""This module defines the tree of thoughts: approaches, the states that they lead to, and what each is worth."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

# Thoughts this alike, word for word, are one approach.
_SAME_THOUGHT = 0.9


@dataclass(eq=False)
class ThoughtNode:
    """One approach, and the state that it led to."""

    thought: str
    state: Any = None
    children: list["ThoughtNode"] = field(default_factory=list)
    value_estimate: float = 0.0
    # A terminal node is not built on, being a dead end or a solution that cannot be improved.
    is_terminal: bool = False
    parent: "ThoughtNode | None" = field(default=None, repr=False, kw_only=True)

    @property
    def depth(self) -> int:
        return len(self.lineage()) - 1

    def lineage(self) -> list["ThoughtNode"]:
        """Return the nodes from this one up to the root."""
        nodes: list[ThoughtNode] = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes

    def walk(self) -> Iterator["ThoughtNode"]:
        pending: list[ThoughtNode] = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)


class ThoughtTree:
    """A tree of approaches. `evaluator` values a node from 0 to 1, and defaults to its `value_estimate`.

    A child starts with its parent's state. Backtracking is exact as long as states are replaced, never mutated.
    """

    def __init__(
        self,
        root: ThoughtNode | str = "",
        *,
        evaluator: Callable[[ThoughtNode], float] | None = None,
        max_branches: int = 3,
        max_depth: int = 4,
        pruning_threshold: float = 0.3,
    ) -> None:
        if max_branches < 1 or max_depth < 0 or not 0 <= pruning_threshold <= 1:
            raise ValueError("max_branches must be 1 or more, max_depth 0 or more, and pruning_threshold from 0 to 1")
        self.root = self.current = ThoughtNode(root) if isinstance(root, str) else root
        self.max_branches = max_branches
        self.max_depth = max_depth
        self.pruning_threshold = pruning_threshold
        self._evaluator = evaluator or (lambda node: node.value_estimate)

    def branch(self, thoughts: Iterable[str]) -> list[ThoughtNode]:
        """Add alternatives below the current node, within the limits. One that repeats a sibling is left out."""
        node, added = self.current, []
        for thought in [thoughts] if isinstance(thoughts, str) else thoughts:
            has_room = len(node.children) < self.max_branches and node.depth < self.max_depth
            if has_room and not any(_are_alike(thought, child.thought) for child in node.children):
                added.append(ThoughtNode(thought, node.state, parent=node))
                node.children.append(added[-1])
        return added

    def evaluate_state(self, node: ThoughtNode) -> float:
        node.value_estimate = min(1.0, max(0.0, float(self._evaluator(node))))
        return node.value_estimate

    def backtrack(self, to_node: ThoughtNode) -> Any:
        """Make that node the current one, and return its state."""
        if to_node.lineage()[-1] is not self.root:
            raise ValueError("that node is not in this tree")
        self.current = to_node
        return to_node.state

    def is_pruned(self, node: ThoughtNode) -> bool:
        return node is not self.root and node.value_estimate < self.pruning_threshold


def _are_alike(thought: str, other: str) -> bool:
    a, b = (re.findall(r"\w+", text.lower()) for text in (thought, other))
    return SequenceMatcher(None, a, b, autojunk=False).ratio() >= _SAME_THOUGHT
