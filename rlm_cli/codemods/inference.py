"""Infers the class of a value where the code shows it plainly. That works in doctests, and needs no type checker."""

import ast
import posixpath

from rlm_cli.analysis.syntax import FUNCTIONS
from rlm_cli.codemods.names import Foreign, Names, OwnModule, Referent, assigned_value
from rlm_cli.codemods.parsed_file import ScopedNode, last_name
from rlm_cli.git.paths import ancestors, is_test_code, join

_LITERALS = (ast.JoinedStr, ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp)
_CONTAINERS = ("dict", "list", "set", "frozenset", "tuple", "str", "bytes", "int", "float")
_MOST_STEPS = 6


def holder_of(names: Names, value: ScopedNode, steps: int = _MOST_STEPS) -> Referent:
    """Where the value's members are looked up: its class, or itself if it is a class or a module."""
    node = value.node
    if isinstance(node, _LITERALS) or (isinstance(node, ast.Constant) and node.value is not None):
        return Foreign("object")
    if isinstance(node, ast.Call):
        if last_name(node.func) == "super":
            return class_around(value)
        if last_name(node.func) == "type" and len(node.args) == 1:
            return holder_of(names, value.at(node.args[0]), steps)
        called = names.referent(value.at(node.func))
        return called if is_class(called) or (isinstance(called, Foreign) and called.name in _CONTAINERS) else None
    if isinstance(node, ast.Attribute) and node.attr == "__class__":
        return holder_of(names, value.at(node.value), steps)
    meant = names.referent(value)
    if isinstance(meant, OwnModule | Foreign) or is_class(meant):
        return meant
    if not (isinstance(node, ast.Name) and steps):
        return None
    binders = value.owner(node.id).binders.get(node.id, [])
    found = {_of_binder(names, binder, steps - 1) for binder in binders}
    return found.pop() if len(found) == 1 else None


def is_class(referent: Referent) -> bool:
    return isinstance(referent, ScopedNode) and isinstance(referent.node, ast.ClassDef)


def class_around(spot: ScopedNode) -> ScopedNode | None:
    return next((spot.at(frame.node) for frame in spot.frame.outwards() if frame.is_class), None)


def decorators_of(function: ScopedNode) -> list[str]:
    return [last_name(getattr(node, "func", node)) for node in getattr(function.node, "decorator_list", [])]


def _of_binder(names: Names, binder: ScopedNode, steps: int) -> Referent:
    if not isinstance(binder.node, ast.arg):
        value = assigned_value(binder)
        return holder_of(names, value, steps) if value and not isinstance(binder.above, ast.AnnAssign) else None
    function = binder.at(binder.frame.node)
    positional = [*function.node.args.posonlyargs, *function.node.args.args]
    if function.frame.is_class and positional[:1] == [binder.node] and "staticmethod" not in decorators_of(function):
        return class_around(function)
    is_given_fixtures = getattr(function.node, "name", "").startswith("test") or "fixture" in decorators_of(function)
    if is_given_fixtures and is_test_code(binder.file.path) and "parametrize" not in decorators_of(function):
        return _of_fixture(names, binder, steps)
    return None


def _of_fixture(names: Names, parameter: ScopedNode, steps: int) -> Referent:
    """The class of what the pytest fixture of this parameter's name returns or yields."""
    name = parameter.node.arg
    conftests = (join(folder, "conftest.py") for folder in ancestors(posixpath.dirname(parameter.file.path)))
    frames = [*parameter.frame.outwards(), *(names.file(path).top for path in conftests if path in names.texts)]
    for fixture in (binder for frame in frames for binder in frame.binders.get(name, [])):
        if isinstance(fixture.node, FUNCTIONS) and "fixture" in decorators_of(fixture):
            exits = (node for node in ast.walk(fixture.node) if isinstance(node, ast.Return | ast.Yield))
            values = [fixture.at(n.value) for n in exits if n.value and fixture.at(n).frame is fixture.inner]
            found = {holder_of(names, value, steps) for value in values}
            return found.pop() if len(found) == 1 else None
    return None
