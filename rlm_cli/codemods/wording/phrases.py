"""Reads the words that name something: a definition, several of them, a module, a new name or a new parameter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rlm_cli.codemods.wording.patterns import ends, matches
from rlm_cli.codemods.wording.tokens import Tokens, dotted, vocabulary

FILES = ("module", "package", "file", "folder", "directory", "script", "subpackage", "submodule")
_DEFINITIONS = ("function", "func", "class", "constant", "variable", "method", "property", "attribute", "field")
KINDS = (*FILES, *_DEFINITIONS, "symbol", "helper", "exception", "decorator", "local")
_PLURALS = {f"{kind}{'es' if kind == 'class' else 's'}": kind for kind in KINDS}
# What can stand for a name only in the sentence around it.
PRONOUNS = ("it", "this", "that", "them", "these", "those")
_VAGUE = (*PRONOUNS, "everything", "something", "somewhere", "elsewhere", "anything", "all")
_GRAMMAR = vocabulary(
    "a an the to into in of from on for as at by and or but not with without except only unless if then all any each "
    "every some other another new old its their is are be that which called named outside inside within tests use "
    "never always no don't do please also just make keep update both"
)
# These only describe a thing that its name already picks out.
_DESCRIBING = (
    "[both] [the|our|my] [two|three|four|following] [existing|current|old|core|main|private|internal|public|global"
    "|top-level|utility|standalone|static|async|unused|python]*"
)
DELETE = "(remove|delete|removing|deleting|drop|get rid of)"
PROJECT = "(repo|repository|codebase|code base|code-base|project|code|source code|source|library|application|app)"
_IN = "[located|found|defined|declared|that is|which is] (in|of|from|on|inside [of]|within|under|at|for all [of])"
_OUTSIDE_CLASSES = (
    "[that are|which are] (outside [of]|not (in|inside|within|part of)) [the|a|any] [main] (class|classes)"
    "| , not the classes ,| but not the classes| \\( not the classes \\)"
)
_FAMILIES = {"exception": "exception", "error": "exception", "warning": "warning"}
PARAMETER = "[keyword|positional] (parameter|param|argument|arg|kwarg)"
PARAMETERS = "[keyword|positional] (parameters|params|arguments|args|kwargs)"
_TYPES = {"boolean": "bool", "bool": "bool", "integer": "int", "int": "int", "string": "str", "str": "str"}
_TYPES |= {"float": "float"}


@dataclass(frozen=True)
class Phrase:
    """A name, with what the words around it say. `place` is dotted, outermost first, and may leave out parts."""

    name: str
    kind: str | None = None
    place: str = ""
    # It is written as code is, so it is no English description of something.
    is_code: bool = False
    has_article: bool = False
    # It stands for all the top-level definitions of its kind in its place whose names hold `name`.
    is_selection: bool = False
    # It is a module that is to be made. Its place may be a module that it goes beside.
    is_new: bool = False

    @property
    def dotted(self) -> str:
        return f"{self.place}.{self.name}".strip(".")


def word(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    """One name, which may not yet be known to the project."""
    is_a_kind_of_thing = (
        tokens.word(at - 1) in ("a", "an", "another", "some", "each", "every") and tokens.word(at) in KINDS
    )
    if at < len(tokens) and tokens[at].is_name and tokens.word(at) not in _VAGUE and not is_a_kind_of_thing:
        yield dotted(tokens[at].text), at + 1


def words(tokens: Tokens, at: int) -> Iterator[tuple[tuple[str, ...], int]]:
    """Names with commas or `and` between them. The longest list comes first."""
    for first, end in word(tokens, at):
        for start in ends("(, [and]|and) [then]", tokens, end):
            yield from (
                ((first, *rest), last) for rest, last in words(tokens, start) if rest[0] not in _GRAMMAR - {"a"}
            )
        yield (first,), end


def _kinds(tokens: Tokens, at: int, plural: bool = False) -> Iterator[tuple[str | None, int]]:
    """Up to two words for a kind, as in `helper function`, or none."""
    for length in (2, 1):
        *first, last = (tokens.word(at + offset) for offset in range(length))
        if all(each in KINDS for each in first) and (kind := last if last in KINDS else plural and _PLURALS.get(last)):
            yield "local" if first == ["local"] else kind, at + length
    yield None, at


def _name(tokens: Tokens, at: int, joint: str) -> Iterator[tuple[str, int]]:
    """A name, or several words that make one: `select proxy` with `_` as the joint, or `utils url` with `.`."""
    for first, end in word(tokens, at):
        yield first, end
        for last in range(end, min(end + 3, len(tokens))):
            run = tokens[at : last + 1]
            if not all(each.is_name and each.word not in (*_GRAMMAR, *KINDS, *_PLURALS, *_VAGUE) for each in run):
                break
            yield joint.join(dotted(each.text) for each in run), last + 1


def place(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    """A module, package, class or function, as in `the file signal.py in utils`."""
    for start in ends("[the] [existing|same]", tokens, at):
        for _, named in _kinds(tokens, start):
            for begin in ends("[called|named]", tokens, named):
                for name, end in _name(tokens, begin, ".") if tokens.word(begin) not in ("a", "an", "the") else ():
                    if tokens[begin].is_code or not ends(PROJECT, tokens, end - 1) or tokens.word(end) in FILES:
                        for kind, after in _kinds(tokens, end):
                            name = name.replace(".", "_") if end > begin + 1 and kind in _DEFINITIONS else name
                            yield from ((f"{outer}.{name}".strip("."), last) for outer, last in location(tokens, after))


def location(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    """Words such as `in cart.py` that say where something is, or none."""
    for start in ends(_IN, tokens, at):
        for every in ends("[all [of] [the] (files|modules) (in|of|under)]", tokens, start):
            yield from place(tokens, every)
    yield "", at


def thing(tokens: Tokens, at: int, plural: bool = False) -> Iterator[tuple[Phrase, int]]:
    """One definition or module. `plural` allows the kind of a whole list, as in `the functions a and b`."""
    if tokens.word(at) in PRONOUNS:
        yield from ((Phrase("it"), end) for _, end in _kinds(tokens, at + 1, plural=True))
    for start in ends(_DESCRIBING, tokens, at):
        for before, named in _kinds(tokens, start, plural):
            for begin in ends("[called|named]", tokens, named):
                for name, end in _name(tokens, begin, "_"):
                    for after, last in _kinds(tokens, end, plural):
                        if end > begin + 1 and not after:
                            continue
                        kind = after or before or ("file" if tokens[begin].text.endswith(".py") else None)
                        found = Phrase(name, kind, "", end == begin + 1 and tokens[begin].is_code, start > at)
                        yield from ((replace(found, place=where), stop) for where, stop in location(tokens, last))


def things(tokens: Tokens, at: int) -> Iterator[tuple[tuple[Phrase, ...], int]]:
    """A list of things, of which a place that follows the last holds for all. Or else a selection."""
    yield from (((found,), end) for found, end in selection(tokens, at))
    for first, end in thing(tokens, at, plural=True):
        yield (first,), end
        for start in ends("(, [and]|and)", tokens, end):
            for rest, last in things(tokens, start):
                if not rest[0].is_selection and rest[0].name not in _GRAMMAR - {"a"}:
                    shared = "" if "." in first.name else rest[0].place
                    yield (replace(first, place=first.place or shared), *rest), last


def selection(tokens: Tokens, at: int) -> Iterator[tuple[Phrase, int]]:
    """All the definitions of one kind in a place, as in `the url functions outside the class in genspider`."""
    for start in ends("[all [of]] [the] [outside|standalone|top-level|module-level|free]", tokens, at):
        filters = [("", start), *((name, end) for name, end in word(tokens, start) if name.lower() not in _GRAMMAR)]
        for name, end in filters:
            kind = {"warnings": "warning", "errors": "exception"}.get(tokens.word(end)) or _PLURALS.get(
                tokens.word(end)
            )
            if kind == "class" and name.lower() in _FAMILIES:
                name, kind = "", _FAMILIES[name.lower()]
            if kind not in ("function", "class", "constant", "exception", "warning") or (name and start == at):
                continue
            aside = f"[{_OUTSIDE_CLASSES}]" if kind == "function" else ""
            for middle in ends(aside, tokens, end + 1):
                for where, last in location(tokens, middle):
                    found = Phrase(name, kind, where, is_selection=True)
                    yield from ((found, stop) for stop in ends(aside, tokens, last))


def there(tokens: Tokens, at: int) -> Iterator[tuple[Phrase, int]]:
    return ((Phrase("it"), end) for end in ends("there", tokens, at))


def destination(tokens: Tokens, at: int) -> Iterator[tuple[Phrase, int]]:
    """The module or package that something moves to, which may be a new one."""
    if tokens.word(at) in ("it", "there"):
        yield Phrase("it"), at + 1
    for end in ends("(that|this|the) [new] (file|module)", tokens, at):
        yield Phrase("it"), end
    slots = {"name": word, "folder": _folder, "place": place, "at": location, "before": location}
    kind, beside = f"({'|'.join(FILES)})", "(alongside|next to|beside|in the same (folder|directory) as) {place}"
    here = "in the same (folder|directory|package)"
    named = f"([{{folder}}] {kind} [{here}|{{before}}] [called|named|at|,] {{name}} | {{name}} [{kind}])"
    for found, end in matches(
        f"(a|an|the|one|its own|their own) [new|separate|single]* {named} [{beside}|{here}|{{at}}]", tokens, at, slots
    ):
        is_a_file = any(token.word in FILES or token.text.endswith(".py") for token in tokens[at:end])
        is_new = tokens.word(at + 1) == "new" or (is_a_file and tokens.word(at) != "the")
        if is_new and found["name"] not in (*_GRAMMAR, *KINDS):
            where = ".".join(filter(None, (found.get(slot) for slot in ("place", "at", "before", "folder"))))
            yield Phrase(found["name"], place=where, is_new=True), end
    for start in ends("[new] [module|file|package]", tokens, at):
        for where, end in place(tokens, start):
            outer, _, name = where.rpartition(".")
            is_one_word = end == start + 1
            yield Phrase(where, is_code=tokens[start].is_code) if is_one_word else Phrase(name, place=outer), end


def _folder(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    return ((name, end) for name, end in word(tokens, at) if name.lower() not in (*_GRAMMAR, "separate", "python"))


def new_name(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    wording = f"[be] [the|a] [new] [name|{'|'.join(KINDS)}] [called|named] {{name}} [{'|'.join(KINDS)}]"
    for found, end in matches(wording, tokens, at, {"name": word}):
        is_prose = tokens.word(at) in ("a", "the", "be") and at + 1 < end <= at + 3
        if (
            not is_prose
            or tokens.word(end - 2) in ("called", "named")
            or any(token.is_code for token in tokens[at:end])
        ):
            yield found["name"], end


def value(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    return tokens.expressions(at)


def new_parameter(tokens: Tokens, at: int) -> Iterator[tuple[dict[str, object], int]]:
    """The fields of an `AddParameter`, from words such as `an optional boolean parameter named log`."""
    noun, types = f"({PARAMETER}|flag|option)", "[{type}]"
    declared = "{parameter} [: {annotation}] [= {default}]"
    opening = f"[a|an|the|one] [new|extra|additional|optional|required|{{only}}]* {types}"
    wording = f"{opening} ({noun} [called|named] {declared} | {declared} {types} [{{only}}] [{noun}])"
    slots = {"parameter": _parameter_name, "annotation": value, "default": value, "type": _type, "only": _keyword_only}
    wording = f"({wording} | {{parameter}} as {opening} {noun})"
    for found, end in matches(f"{wording} [of type ({{type}}|{{annotation}})]", tokens, at, slots):
        has_a_noun = any(ends(f"({noun}|boolean)", tokens, index) for index in range(at, end))
        if has_a_noun or "default" in found:
            name, _, annotation = found["parameter"].partition(":")
            fields = {"parameter": name, "default": found.get("default", ""), "is_keyword_only": "only" in found}
            yield fields | {"annotation": found.get("annotation") or found.get("type") or annotation}, end


def _parameter_name(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    is_grammar = tokens.word(at) in (*_GRAMMAR, *_TYPES, "optional", "required", "keyword") or ends(
        PARAMETER, tokens, at
    )
    if re.fullmatch(r"\w+(:\w+)?", tokens[at].text) and (not is_grammar or tokens.word(at + 1) == "="):
        yield tokens[at].text, at + 1


def _type(tokens: Tokens, at: int) -> Iterator[tuple[str, int]]:
    if tokens.word(at) in _TYPES:
        yield _TYPES[tokens.word(at)], at + 1


def _keyword_only(tokens: Tokens, at: int) -> Iterator[tuple[bool, int]]:
    return ((True, end) for end in ends("keyword-only|keyword only", tokens, at))
