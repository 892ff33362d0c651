"""Finds every place in the product code that spells a symbol's name, and what that place does with it."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.meanings import Meaning, Origin
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS, IMPORTS, Function, dotted_name, is_text

_DOTTED_PATH = re.compile(r"[\w.:]+")
# The attributes that `"{0.total}".format(cart)` reads.
_FORMAT_FIELD = re.compile(r"\{\w*\.([\w.]+)")


@dataclass(frozen=True, eq=False)
class Mention:
    """A node of a module, with the nodes around it."""

    program: Program = field(repr=False)
    path: str
    node: ast.AST
    parent: "Mention | None" = field(repr=False)

    @property
    def word(self) -> str:
        return getattr(self.node, "id", None) or getattr(self.node, "attr", "")

    @cached_property
    def holder(self) -> Symbol:
        """The innermost symbol around it, which is the module for a statement that defines nothing."""
        line = next((line for each in self.outwards() if (line := getattr(each.node, "lineno", 0))), 0)
        return self.program.index.outline(self.path).at(line)

    @property
    def around(self) -> ast.AST | None:
        """The node that holds this one."""
        return self.parent and self.parent.node

    @property
    def function(self) -> Function | None:
        return next((each.node for each in self.outwards() if isinstance(each.node, FUNCTIONS)), None)

    @property
    def statement(self) -> ast.stmt | None:
        return next((each.node for each in self.outwards() if isinstance(each.node, ast.stmt)), None)

    @property
    def call(self) -> ast.Call | None:
        """The call that it is the callee of."""
        return self.around if isinstance(self.around, ast.Call) and self.around.func is self.node else None

    @property
    def given_to(self) -> ast.Call | None:
        """The call that it is an argument of, alone or inside a list, tuple or dict."""
        inner = self
        while inner.parent and isinstance(inner.around, ast.keyword | ast.List | ast.Tuple | ast.Dict | ast.Starred):
            inner = inner.parent
        return inner.around if isinstance(inner.around, ast.Call) and not inner.call else None

    @property
    def is_in_annotation(self) -> bool:
        slots = ("annotation", "returns")
        return any(getattr(each.around, slot, None) is each.node for each in self.outwards() for slot in slots)

    @property
    def is_in_decorator(self) -> bool:
        return any(each.node in getattr(each.around, "decorator_list", ()) for each in self.outwards())

    def outwards(self) -> Iterator["Mention"]:
        current: Mention | None = self
        while current:
            yield current
            current = current.parent

    def meaning_of(self, node: ast.AST | None) -> Meaning | None:
        """What a dotted name means here, also through an import inside a function. Local variables are ignored."""
        program, written = self.program, dotted_name(node) if isinstance(node, ast.expr) else None
        if written is None:
            return None
        top, *attributes = written.split(".")
        items = program.once(("imports", self.function), lambda: _imports_inside(self))
        meaning = program.resolve(self.path, top)
        if item := next((item for item in items if item.bound_as == top), None):
            meaning = program.imported(item.bound_module, item.name, self.path)
        for attribute in attributes:
            if meaning.origin not in (Origin.MODULE, Origin.EXTERNAL):
                return None
            meaning = program.imported(meaning.name, attribute, self.path)
        return meaning


def spelling(program: Program, path: str, word: str) -> list[Mention]:
    """The names, attributes and strings of one module that spell a word. Docstrings are left out."""
    return _mentions_by_word(program, path).get(word, [])


def everywhere(program: Program, word: str) -> Iterator[Mention]:
    """Every place in the product code that spells a word, or an alias that an import gives it."""
    for path in program.mentioning(word):
        for alias in aliases_of(program, path, word) if path in program.product else ():
            yield from spelling(program, path, alias)


def aliases_of(program: Program, path: str, word: str) -> list[str]:
    """The word, and the other names under which a module imports it."""
    may_have_alias = re.search(re.escape(word.encode()) + rb"[\s\\]*(as\b|#)", program.texts[path])
    imports = program.index.imports(path) if may_have_alias else []
    return list(dict.fromkeys([word, *(item.bound_as for item in imports if item.name == word)]))


@computed_once
def mentions_of(program: Program, symbol: Symbol) -> list[Mention]:
    """Every place that may mean the symbol. One that cannot be shown to mean something else counts."""
    return [mention for mention in everywhere(program, symbol.short_name) if _may_mean(mention, symbol)]


def constructor_calls(program: Program, owner: Symbol) -> list[Mention]:
    """The callees that make an instance: the class's name, and in its own methods `cls` or `type(self)`."""
    found = [place for place in mentions_of(program, owner) if place.call]
    for word in ("cls", "__class__", "type"):
        own = (place for place in spelling(program, owner.path, word) if place.holder.owner == owner.qualname)
        callees = (place.parent if word == "type" and place.call else place for place in own)
        found += [place for place in callees if place and place.call and place.word != "type"]
    return found


def _imports_inside(place: Mention) -> list[Import]:
    parts = ast.walk(place.function) if place.function else ()
    statements = (part for part in parts if isinstance(part, IMPORTS))
    return [item for statement in statements for item in place.program.module(place.path).imports_in(statement)]


def _may_mean(mention: Mention, symbol: Symbol) -> bool:
    program, node = mention.program, mention.node
    if not isinstance(node, ast.Name | ast.Attribute):
        return True
    if isinstance(node, ast.Name) and symbol.owner:
        is_beside = mention.path == symbol.path and symbol.owner in (mention.holder.owner, mention.holder.qualname)
        return is_beside and isinstance(node.ctx, ast.Load)
    if meaning := mention.meaning_of(node):
        return meaning.symbol == symbol and (isinstance(node, ast.Attribute) or isinstance(node.ctx, ast.Load))
    is_on_self = isinstance(node, ast.Attribute) and dotted_name(node.value) in ("self", "cls")
    owner, home = program.owner(symbol), program.owner(mention.holder)
    if owner is None:  # The module may have been handed over as a value.
        return not is_on_self and symbol.module.rpartition(".")[2].encode() in program.texts[mention.path]
    # On `self`, a class with a member of this name means its own.
    if is_on_self and home and program.member(home, symbol.short_name):
        return program.are_related(owner, home)
    return True


@computed_once
def _mentions_by_word(program: Program, path: str) -> dict[str, list[Mention]]:
    by_word: dict[str, list[Mention]] = defaultdict(list)
    pending = [Mention(program, path, program.module(path).tree, None)]
    while pending:
        mention = pending.pop()
        match mention.node:
            case ast.Name(id=word) | ast.Attribute(attr=word):
                by_word[word].append(mention)
            case ast.Constant(value=str(text)) if _DOTTED_PATH.fullmatch(text):
                by_word[re.split("[.:]", text)[-1]].append(mention)
            case ast.Constant(value=str(text)):
                for word in {word for chain in _FORMAT_FIELD.findall(text) for word in chain.split(".")}:
                    by_word[word].append(mention)
            case ast.MatchClass(kwd_attrs=words):
                for word in words:
                    by_word[word].append(mention)
        children = (child for child in ast.iter_child_nodes(mention.node) if child._fields and not is_text(child))
        pending += [Mention(program, path, child, mention) for child in children]
    return by_word
