"""This module runs the search: it decides which node to build on next, and when to stop."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from enum import StrEnum
from typing import Protocol

from rlm_cli.repair.search.tree import ThoughtNode, ThoughtTree

# After this many expansions in a row with no better node, more are unlikely to pay.
_PATIENCE = 3
_NOTICEABLE = 0.001


class Strategy(StrEnum):
    """Which open node is built on next."""

    LINEAR = "linear"
    BFS = "bfs"
    DFS = "dfs"
    BEST_FIRST = "best-first"


class Ending(StrEnum):
    """Why a search ended: it has a solution, no node is open, or it stopped getting closer."""

    SOLVED = "solved"
    EXHAUSTED = "exhausted"
    STALLED = "stalled"


class Problem(Protocol):
    """What is searched. Any method may raise to end the search, and the tree keeps what was found."""

    def propose(self, node: ThoughtNode) -> Sequence[str]:
        """Return distinct ways to go on from a node."""
        ...

    def develop(self, node: ThoughtNode) -> None:
        """Carry out a new node's thought and give it the state that results. Siblings are developed in parallel."""
        ...

    def is_solution(self, node: ThoughtNode) -> bool: ...


def search(
    tree: ThoughtTree, strategy: Strategy, problem: Problem, observe: Callable[[], None] = lambda: None
) -> Ending:
    """Grow the tree until it has a solution. One that is not terminal is revised for as long as it improves."""

    def develop(node: ThoughtNode) -> None:
        try:
            problem.develop(node)
            tree.evaluate_state(node)
        finally:
            observe()

    def is_open(node: ThoughtNode) -> bool:
        # With one branch there is nothing to prune in favour of.
        is_pruned = strategy is not Strategy.LINEAR and tree.is_pruned(node)
        return not (node.is_terminal or is_pruned) and node.depth < tree.max_depth

    tree.evaluate_state(tree.root)
    frontier, solution, best, fruitless = list(filter(is_open, [tree.root])), None, 0.0, 0
    while frontier:
        node = max(frontier, key=_value) if strategy is Strategy.BEST_FIRST else frontier[0]
        frontier.remove(node)
        tree.backtrack(node)
        children = tree.branch(problem.propose(node))
        observe()
        _in_parallel(develop, children)
        children.sort(key=_value, reverse=True)
        found = next(filter(problem.is_solution, children), None)
        if solution or found:
            is_better = found and (not solution or _value(found) > _value(solution) + _NOTICEABLE)
            solution = found if is_better else solution
            frontier = [found] if found and is_better and is_open(found) else []
            continue
        opened = list(filter(is_open, children))
        frontier = frontier + opened if strategy is Strategy.BFS else opened + frontier
        top = max(map(_value, children), default=0.0)
        best, fruitless = max(best, top), 0 if top > best + _NOTICEABLE else fruitless + 1
        if frontier and fruitless >= _PATIENCE and strategy is not Strategy.LINEAR:
            return Ending.STALLED
    return Ending.SOLVED if solution else Ending.EXHAUSTED


def _value(node: ThoughtNode) -> float:
    return node.value_estimate


def _in_parallel(work: Callable[[ThoughtNode], None], nodes: list[ThoughtNode]) -> None:
    """Work on all the nodes at once. Errors wait until all finish, since a sibling may find a solution."""

    def run(node: ThoughtNode, done: Future[None]) -> None:
        try:
            done.set_result(work(node))
        except BaseException as error:
            done.set_exception(error)

    futures = [Future[None]() for _ in nodes]
    for pair in zip(nodes, futures, strict=True):  # Ctrl-C would have to wait for a pool's threads.
        threading.Thread(target=run, args=pair, daemon=True).start()
    if errors := [error for future in futures if (error := future.exception())]:
        raise errors[0]
