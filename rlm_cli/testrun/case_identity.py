"""Which test of one run is which test of another."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.git.paths import is_python
from rlm_cli.testrun.suite_run import Case


def pair_cases(ours: Iterable[Case], theirs: Iterable[Case], translate: Callable[[str], str] = str) -> dict[str, Case]:
    """Their case for each of our ids. `translate` gives our name for their test function.

    Parameter ids may hold the time or an address, so the cases of a function that find no equal id pair up in order.
    """
    unpaired: dict[str, dict[str, Case]] = defaultdict(dict)
    for case in theirs:
        unpaired[translate(case.function)][parameters_of(case)] = case
    pairs, waiting = {}, []
    for case in ours:
        if twin := unpaired[case.function].pop(parameters_of(case), None):
            pairs[case.id] = twin
        else:
            waiting.append(case)
    for case in sorted(waiting, key=lambda case: case.position):
        if left := unpaired[case.function] or _doctest_by_another_name(case.function, unpaired):
            pairs[case.id] = left.pop(min(left, key=lambda parameters: left[parameters].position))
    return pairs


def _doctest_by_another_name(function: str, unpaired: dict[str, dict[str, Case]]) -> dict[str, Case]:
    """Its name starts at the outermost package, which moves when an `__init__.py` is added or removed."""
    path, _, name = function.partition("::")
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    modules = [".".join(parts[start:]) for start in range(len(parts))]
    ends = (name.removeprefix(module) for module in modules if f"{name}.".startswith(f"{module}."))
    others = (unpaired.get(f"{path}::{module}{end}") for end in ends for module in modules)
    return next(filter(None, others), {})


def parameters_of(case: Case) -> str:
    return case.id.removeprefix(case.function)


def at_head(change: CodeChange, id: str) -> str:
    """The head's name for a test function, class or file of the base."""
    return _translate(change, id, forward=True)


def at_base(change: CodeChange, id: str) -> str:
    return _translate(change, id, forward=False)


def _translate(change: CodeChange, id: str, forward: bool) -> str:
    path, *names = id.split("::")
    side, changed = (change.base, change.by_old_path) if forward else (change.head, change.by_new_path)
    if path not in changed:
        return id
    other_path = (change.new_path(path) if forward else change.old_path(path)) or path
    if is_python(path) and names:
        symbols = change.outline(side, path).symbols
        twin_of = change.new_self if forward else change.old_self
        # A doctest goes by the dotted name of what it documents.
        documented = next((symbol for symbol in symbols.values() if [symbol.name] == names), None)
        if documented and (twin := twin_of(documented)):
            return f"{twin.path}::{twin.name}"
        for depth in range(len(names), 0, -1):
            if (symbol := symbols.get(".".join(names[:depth]))) and (twin := twin_of(symbol)):
                return "::".join([twin.path, *twin.qualname.split("."), *names[depth:]])
    if names == [path.rpartition("/")[2]]:  # A text file of doctests goes by its own name.
        names = [other_path.rpartition("/")[2]]
    return "::".join([other_path, *names])
