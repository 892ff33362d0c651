"""Matches the tests of one run with those of another, across renames and parameter ids that vary."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.git.paths import is_python
from rlm_cli.testrun.suite_run import Case, SuiteRun


def pair_cases(ours: Iterable[Case], theirs: Iterable[Case], translate: Callable[[str], str] = str) -> dict[str, Case]:
    """Find their case for each of our ids. `translate` gives our name for one of their test functions.

    Parameter ids may hold the time or an address, so the cases of a function that find no equal id pair up in order.
    """
    unpaired: dict[str, dict[str, Case]] = defaultdict(dict)
    for case in theirs:
        unpaired[translate(case.function)][case.parameters] = case
    pairs, waiting = {}, []
    for case in ours:
        if twin := unpaired[case.function].pop(case.parameters, None):
            pairs[case.id] = twin
        else:
            waiting.append(case)
    for case in sorted(waiting, key=lambda case: case.position):
        if left := unpaired[case.function] or _doctest_by_another_name(case.function, unpaired):
            pairs[case.id] = left.pop(min(left, key=lambda parameters: left[parameters].position))
    return pairs


def _doctest_by_another_name(function: str, unpaired: dict[str, dict[str, Case]]) -> dict[str, Case]:
    """Find a doctest whose name starts at another package, as it does once an `__init__.py` is added or removed."""
    path, _, name = function.partition("::")
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    modules = [".".join(parts[start:]) for start in range(len(parts))]
    ends = (name.removeprefix(module) for module in modules if is_part_of(name, module))
    others = (unpaired.get(f"{path}::{module}{end}") for end in ends for module in modules)
    return next(filter(None, others), {})


def pair_across(change: CodeChange, new: SuiteRun, base: SuiteRun) -> dict[str, Case]:
    """Find the base's case for each id of a run of the new code, following renames."""
    return pair_cases(new.cases.values(), base.cases.values(), lambda id: at_head(change, id))


def successor_ids(change: CodeChange, base: SuiteRun, new: SuiteRun) -> dict[str, str]:
    """For each test that passed on the base, find the id that it has in the new run, or would have if it were there."""
    found = {old.id: id for id, old in pair_across(change, new, base).items()}
    passed = (base.cases[id] for id in base.passed)
    return {old.id: found.get(old.id) or at_head(change, old.function) + old.parameters for old in passed}


def case_at_base(change: CodeChange, case: Case) -> Case:
    function = at_base(change, case.function)
    return case._replace(id=function + case.parameters, function=function)


def at_head(change: CodeChange, id: str) -> str:
    """The name that a test function, class or file of the base has after the change."""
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
