"""Annotates an extracted function, if the one that it comes from is annotated."""

import ast
import builtins
import re
from functools import cached_property

from rlm_cli.analysis.scopes import annotations_in
from rlm_cli.analysis.syntax import parse_annotation
from rlm_cli.codemods.bodies.regions import Region
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.overrides import position_of
from rlm_cli.codemods.parsed_file import ScopedNode
from rlm_cli.codemods.required_imports import future_annotations, is_only_for_types
from rlm_cli.errors import CannotCheckError
from rlm_cli.typecheck.checkers import default_checker

# Code before the region may have narrowed such a type, and the region may rely on that.
_NARROWABLE = re.compile(r"\||\b(Union|Optional|object)\b")
_BUILTIN_GENERICS = ("list", "dict", "set", "frozenset", "tuple", "type")
_LITERAL = re.compile(r"Literal\[((?:'[^']*'|[^\]'])*)\]")


class RegionTypes:
    """A type is the variable's own annotation or else the type checker's. One that the file cannot spell is empty."""

    def __init__(self, draft: Draft, region: Region) -> None:
        self._draft, self._region, self._file = draft, region, region.file
        self.is_annotated = bool(annotations_in(region.function.node))

    def declared(self, name: str) -> str:
        """A parameter as the new function declares it."""
        return f"{name}: {found}" if self.is_annotated and (found := self._written(self._of(name))) else name

    def of_outputs(self) -> str:
        found = [self._of(name) for name in self._region.outputs] if self.is_annotated else [""]
        return self._written(found[0] if len(found) == 1 else f"tuple[{', '.join(found)}]") if all(found) else ""

    def of_the_function(self) -> str:
        return self._written(self._text_of(self._region.function.node.returns))

    def _of(self, name: str) -> str:
        region = self._region
        binders = region.frame.owner(name).binders[name]
        own = next(filter(None, (self._text_of(_annotation_of(binder)) for binder in binders)), "")
        is_narrowed = any(
            getattr(getattr(use.above, "func", None), "id", "") == "isinstance" for use in region.uses(name)
        )
        # Assigning an instance of a subclass narrows a variable too.
        is_assigned = any(isinstance(use.above, ast.Assign) for use in self._telling_uses(name))
        is_narrowed |= is_assigned and bool(re.fullmatch(r"[\w.]+", own)) and not hasattr(builtins, own)
        if own and not (is_narrowed or _NARROWABLE.search(own)):
            return own
        printed = [self._inferred.get(use, "") for use in self._telling_uses(name)]
        widened = [_LITERAL.sub(_type_of_literal, text).replace("LiteralString", "str") for text in printed]
        union = " | ".join(dict.fromkeys(widened)) if all(widened) else ""
        return union if self._written(union) else "" if is_narrowed else own

    def _telling_uses(self, name: str) -> list[ScopedNode]:
        """The first use in the region, and each assignment there."""
        uses = [use for use in self._region.uses(name) if self._region.holds(use) and not use.fstring]
        return [use for use in uses if use is uses[0] or isinstance(use.node.ctx, ast.Store)]

    @cached_property
    def _inferred(self) -> dict[ScopedNode, str]:
        region, side, checker = self._region, self._draft.names.side, default_checker(self._draft.run)
        names = dict.fromkeys([*region.inputs, *region.outputs])
        uses = [use for name in names for use in self._telling_uses(name)]
        try:
            types = checker.inferred_types(side, [position_of(use, use.node.id) for use in uses], checker.config(side))
        except CannotCheckError:
            return {}
        known = ((use, found) for use, found in zip(uses, types, strict=True) if not found.is_partly_unknown)
        return {use: found.printed.partition(": ")[2] for use, found in known}

    def _text_of(self, annotation: ast.expr | None) -> str:
        is_quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
        return getattr(annotation, "value", "") if is_quoted else ast.unparse(annotation) if annotation else ""

    def _written(self, text: str) -> str:
        """A type as it can stand in the new header: in quotes if it could not be evaluated there."""
        node, top = parse_annotation(text) if text else None, self._file.top
        if node is None or any(isinstance(part, ast.Call | ast.MatMult) for part in ast.walk(node)):
            return ""
        names = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
        if not all(name in top.binders or hasattr(builtins, name) for name in names) or "Self" in names:
            return ""
        start = next(spot for spot in self._region.first.upwards() if spot.above is self._file.tree).span.start
        binders = [top.binders[name][0] for name in names if name in top.binders]
        is_early = any(is_only_for_types(binder) or binder.span.start >= start for binder in binders)
        is_own_text = text in (ast.unparse(each) for each in annotations_in(self._region.function.node))
        is_too_new = "|" in text or (_has_builtin_generics(node) and not _has_builtin_generics(self._file.tree))
        needs_quotes = is_early or (is_too_new and not is_own_text)
        return f'"{text}"' if needs_quotes and not future_annotations(self._file) else text


def _has_builtin_generics(tree: ast.AST) -> bool:
    """Whether it has a type such as `set[str]`, which fails on the oldest Pythons that a project may support."""
    subscripted = (part.value for part in ast.walk(tree) if isinstance(part, ast.Subscript))
    return any(getattr(part, "id", "") in _BUILTIN_GENERICS for part in subscripted)


def _annotation_of(binder: ScopedNode) -> ast.expr | None:
    """The annotation of a variable. That of `*args` or `**kwargs` is of their items, and so is none."""
    if isinstance(binder.node, ast.arg):
        return None if binder.node in (binder.above.vararg, binder.above.kwarg) else binder.node.annotation
    return binder.above.annotation if isinstance(binder.above, ast.AnnAssign) else None


def _type_of_literal(found: re.Match[str]) -> str:
    values = getattr(parse_annotation(f"[{found[1]}]"), "elts", [])
    values = [getattr(value, "operand", value) for value in values]
    names = (
        type(v.value).__name__ if isinstance(v, ast.Constant) else ast.unparse(v).partition(".")[0] for v in values
    )
    return " | ".join(dict.fromkeys(names))
