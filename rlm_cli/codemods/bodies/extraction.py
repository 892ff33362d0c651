"""Makes a function of some statements, and calls it in their place."""

import ast
import builtins
import re

from rlm_cli.analysis.syntax import first_line, is_text
from rlm_cli.codemods.bodies.region_types import RegionTypes
from rlm_cli.codemods.bodies.regions import Region, statements_on
from rlm_cli.codemods.draft import CHOOSE_ANOTHER, Draft
from rlm_cli.codemods.evaluation import always_leaves
from rlm_cli.codemods.names import Foreign, class_around, decorators_of
from rlm_cli.codemods.overrides import declared_members
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode, last_name
from rlm_cli.editing.fitting import reindented
from rlm_cli.editing.source import Span, indent_of
from rlm_cli.editing.splices import Splices
from rlm_cli.editing.statements import paste, with_comments

_LONGEST_LINE = 88
_GET_A_CLASS = ("__new__", "__init_subclass__", "__class_getitem__")
_LOOK_AT_THE_FRAME = ("locals", "vars", "eval", "exec", "_getframe", "currentframe")


class Extraction:
    """The new function is a method if the statements use `self` or `cls`, and otherwise stands in the module."""

    def __init__(self, draft: Draft, file: ParsedFile, first: int, last: int, name: str) -> None:
        self._draft, self._file, self._name, source = draft, file, name, file.source
        self._region = region = Region(draft, file, statements_on(file, first, last))
        statements, function = region.statements, region.function
        # Comments on the lines that were named go along.
        top, bottom = first_line(statements[0]), statements[-1].end_lineno or last
        while top > first and source.line(top - 1).lstrip().startswith("#"):
            top -= 1
        while bottom < last and source.line(bottom + 1).lstrip().startswith("#"):
            bottom += 1
        self._lines = Span(source.start_of(top), source.start_of(bottom + 1))
        self._indent = indent_of(source.line(statements[0].lineno))
        self._outer_indent = indent_of(source.line(function.node.lineno))
        self._unit = indent_of(source.line(function.node.body[0].lineno)).removeprefix(self._outer_indent)
        self._receiver, self._types = self._find_receiver(), RegionTypes(draft, region)
        self._is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in region.own_nodes)
        self._is_async = any(_awaits(node) for node in region.own_nodes)

    @property
    def takes_whole_body(self) -> bool:
        return all(is_text(each) or each in self._region.statements for each in self._region.function.node.body)

    def plan(self) -> None:
        draft, file, source = self._draft, self._file, self._file.source
        self._check_statements()
        self._check_name()
        body = Splices(source, file.path)
        lead, calling, ending, returns = self._exit(body)
        definition = self._definition(body.result(self._lines), ending, returns)
        call = "".join(f"{self._indent}{line}\n" for line in (lead + self._call(lead) + calling).split("\n"))
        draft.splices(file).replace(self._lines, source.with_own_newlines(call))
        if self._receiver:
            draft.splices(file).insert(source.start_of(self._region.function.node.end_lineno + 1), "\n" + definition)
        else:
            outermost = next(spot for spot in self._region.first.upwards() if spot.above is file.tree)
            paste(draft.splices(file), with_comments(source, file.tree, outermost.node).start, definition)

    def _find_receiver(self) -> str:
        """The name of `self` or `cls`, if the statements need their class."""
        region, function = self._region, self._region.function
        takes = [parameter.arg for parameter in (*function.node.args.posonlyargs, *function.node.args.args)]
        is_method = function.frame.is_class and takes and "staticmethod" not in decorators_of(function)
        needs_class = next((spot for spot in region.spots if _needs_its_class(spot)), None)
        if is_method and takes[0] not in region.written and (needs_class or takes[0] in region.inputs):
            return takes[0]
        if needs_class and class_around(function):
            self._draft.give_up(needs_class, f"{ast.unparse(needs_class.node)} means something else outside its class")
        return ""

    def _check_statements(self) -> None:
        region = self._region
        if self._is_generator and isinstance(region.function.node, ast.AsyncFunctionDef):
            self._draft.give_up(region.first, "an async generator cannot hand its `yield` to another")
        for spot in region.spots:
            word = last_name(spot.node) or (spot.node.arg if isinstance(spot.node, ast.keyword) else "")
            looks = spot.is_called and word in _LOOK_AT_THE_FRAME and not (word == "vars" and spot.above.args)
            if (looks and isinstance(self._draft.names.referent(spot), Foreign)) or word == "stacklevel":
                self._draft.give_up(spot, f"{word} depends on which function it is in")
        for spot in self._file.spelled("locals", ast.Name):
            if spot.frame is region.frame and set(region.written) - set(region.outputs):
                self._draft.give_up(spot, "locals() would no longer show the variables of those lines")

    def _check_name(self) -> None:
        draft, name, region, names = self._draft, self._name, self._region, self._draft.names
        if self._receiver and (owner := class_around(region.function)):
            relatives = {relative for heir in names.heirs(owner) for relative in names.ancestry(heir)}
            for spot in (spot for spot, holder in declared_members(names, name) if holder in relatives):
                draft.refuse(spot, f"{name} is taken in a class related to {owner.node.name}", CHOOSE_ANOTHER)
            for base in names.lineage(owner):
                if isinstance(base, Foreign) and draft.libraries.class_has(base, name):
                    draft.refuse(owner, f"{name} is taken in the base class {base.name}", CHOOSE_ANOTHER)
            return
        owner = region.frame.owner(name)
        if name in owner.binders:
            draft.refuse(owner.binders[name][0], f"{name} is taken", CHOOSE_ANOTHER)
        for use in self._file.global_uses(name):
            what = "the builtin" if hasattr(builtins, name) else "another"
            draft.refuse(use, f"{name} would hide {what} {name}, which is in use", CHOOSE_ANOTHER)
        if _is_private(name) and class_around(region.function):
            draft.refuse(region.first, f"Python would mangle {name} inside a class", CHOOSE_ANOTHER)

    def _exit(self, body: Splices) -> tuple[str, str, str, str]:
        """How control comes back: the code before the call and after it, the last statement, and the return type."""
        region, outputs = self._region, ", ".join(self._region.outputs)
        types = self._types
        is_last = region.statements[-1] is region.function.node.body[-1]
        only_returns = all(isinstance(jump.node, ast.Return) for jump in region.jumps)
        if only_returns and (always_leaves(region.statements) or (is_last and region.jumps)):
            return "return ", "", "", types.of_the_function()
        if not region.jumps:
            return (f"{outputs} = ", "", f"return {outputs}", types.of_outputs()) if outputs else ("", "", "", "None")
        jump, kinds = region.jumps[0], {ast.dump(jump.node) for jump in region.jumps}
        is_plain = isinstance(getattr(jump.node, "value", None) or ast.Constant(None), ast.Constant)
        if len(kinds) > 1 or outputs or not is_plain:
            self._draft.give_up(
                jump, "only some paths through those lines leave here; take in the rest, or leave it out"
            )
        for each in region.jumps:
            body.replace(each.span, "return True")
        if always_leaves(region.statements):
            return "", f"\n{ast.unparse(jump.node)}", "", "bool"
        return "if ", f":\n{self._unit}{ast.unparse(jump.node)}", "return False", "bool"

    def _call(self, lead: str) -> str:
        arguments = [name for name in self._region.inputs if name != self._receiver]
        callee = "await " * self._is_async + f"{self._receiver}." * bool(self._receiver) + self._name
        callee = f"yield from {callee}" if self._is_generator else callee
        call = self._listed(callee, arguments, len(self._indent + lead))
        return f"({call})" if self._is_generator and lead in ("return ", "if ") else call

    def _definition(self, code: str, ending: str, returns: str) -> str:
        region, types = self._region, self._types
        indent = self._outer_indent if self._receiver else ""
        inner = indent + self._unit
        parameters = [types.declared(name) for name in region.inputs if name != self._receiver]
        parameters = [self._receiver, *parameters] if self._receiver else parameters
        arrow = f" -> {returns}" if returns and types.is_annotated and not self._is_generator else ""
        opening = f"{'async ' * self._is_async}def {self._name}"
        header = self._listed(opening, parameters, len(f"{indent}{arrow}:")) + f"{arrow}:"
        is_of_the_class = "classmethod" in decorators_of(region.function) or region.function.node.name in _GET_A_CLASS
        lines = ["@classmethod"] * bool(self._receiver and is_of_the_class) + header.split("\n")
        shared = [
            name for name in region.frame.declared if any(map(region.holds, self._file.top.binders.get(name, [])))
        ]
        lines += [f"{self._unit}global {', '.join(shared)}"] if shared else []
        text = "".join(f"{indent}{line}\n" for line in lines) + reindented(code, self._indent, inner).rstrip("\r\n")
        return text + "\n" + (f"{inner}{ending}\n" if ending else "")

    def _listed(self, opening: str, items: list[str], used: int) -> str:
        line = f"{opening}({', '.join(items)})"
        if used + len(line) <= _LONGEST_LINE or not items:
            return line
        return "\n".join([f"{opening}(", *(f"{self._unit}{item}," for item in items), ")"])


def _awaits(node: ast.AST) -> bool:
    if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
        return any(isinstance(part, ast.Await) or getattr(part, "is_async", False) for part in ast.walk(node))
    return isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith)


def _is_private(name: str) -> bool:
    return bool(re.fullmatch(r"__\w*(?<!__)", name))


def _needs_its_class(spot: ScopedNode) -> bool:
    word = last_name(spot.node)
    is_super = word == "super" and spot.is_called and not spot.above.args
    return is_super or _is_private(word) or (word == "__class__" and isinstance(spot.node, ast.Name))
