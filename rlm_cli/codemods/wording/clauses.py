"""Has the wordings that ask for each operation, and makes steps of what they match."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from rlm_cli.codemods import operations as ops
from rlm_cli.codemods.wording import phrases
from rlm_cli.codemods.wording.patterns import Found, Slot, matches
from rlm_cli.codemods.wording.phrases import DELETE, FILES, PARAMETER, PARAMETERS, Phrase
from rlm_cli.codemods.wording.steps import Reading, Step
from rlm_cli.codemods.wording.tokens import Tokens, dotted

_TO = "(to|into|as|->)"
_OF = "(of|in|on|from|for|inside|within)"
_INTO = "[over] (to|into|in|inside [of]|under|->)"
_MOVE = "(move|relocate|shift|transfer|migrate|put|place|extract|pull|split|separate|break out|factor out)"
_RENAME = "(rename|change the name of|change|update the name of)"
_OLD_PARAMETER = f"[the] [unused] ({PARAMETER} [called|named] {{word}} | {{word}} {PARAMETER})"
_OLD_PARAMETERS = f"[the] [unused] (({PARAMETER}|{PARAMETERS}) {{words}} | {{words}} ({PARAMETER}|{PARAMETERS}))"
_LOCAL_KIND = "(local [variable]|temporary [variable]|temp)"
_LOCAL = f"[the] ({_LOCAL_KIND} {{word}} | {{word}} {_LOCAL_KIND})"
_CONTENT = "(everything|[all [of]] [the|that|its|their] (content|contents|code)|all)"
# Deleting the module leaves nowhere else for the rest of it to be.
_DEFINITIONS = "[all [of]] [the|its|their] (functions|classes|definitions) [and (functions|classes|constants)]"
_CREATE = "(create|make|add)"
_HOLDING = "(with|containing|holding|(that|which) (contains|holds|has|houses)|to (contain|hold|house))"
_OCCURRENCES = "[all [of]|every] [the] (instances|instance|occurrences|occurrence) of"
_REFERENCES = "[all [of]] [the] (references|usages|uses|mentions) (of|to)"
_LINES = "[the] [code (on|in|at|from)] (line|lines) {lines}"
_AS_A_FUNCTION = "[out] (as|into|to) [a|its own] [new|separate|private|helper]* [function|method|helper] [called|named]"
_DEFAULT_IS = "(with [a|the] default [value] [of|=]|(defaulting|that defaults|which defaults) to|default [:|=])"
_DEFAULT = rf"[,|\(] {_DEFAULT_IS} {{default}} [,|\)]"
_UNDERSCORE = "[an|a] [leading|single] underscore [prefix]"
Build = Callable[[Found, tuple[Phrase, ...]], list[Step]]


def _lines(tokens: Tokens, at: int) -> Iterator[tuple[tuple[int, int], int]]:
    for end in (at + 3, at + 1):
        written = tokens.written(at, end) if end <= len(tokens) else ""
        if found := re.fullmatch(r"(\d{1,9})(?: ?(?:-|\u2013|:|to|through|\.\.) ?(\d{1,9}))?", written):
            yield (int(found[1]), int(found[2] or found[1])), end


def _file_with_lines(tokens: Tokens, at: int) -> Iterator[tuple[tuple[Phrase, int, int], int]]:
    if found := re.fullmatch(r"(.+):(\d{1,9})(?:[-:](\d{1,9}))?", tokens[at].text):
        yield (Phrase(dotted(found[1]), "file", is_code=True), int(found[2]), int(found[3] or found[2])), at + 1


def _one(tokens: Tokens, at: int) -> Iterator[tuple[tuple[Phrase, ...], int]]:
    return (((found,), end) for found, end in phrases.thing(tokens, at))


_SLOTS: dict[str, Slot] = {
    **dict.fromkeys(("word", "module"), phrases.word),
    "thing": _one,
    "things": phrases.things,
    "words": phrases.words,
    "new": phrases.new_name,
    "at": phrases.location,
    "home": phrases.place,
    "deleted": phrases.place,
    "destination": phrases.destination,
    "there": phrases.there,
    "parameter": phrases.new_parameter,
    "default": phrases.value,
    "lines": _lines,
    "range": _file_with_lines,
}


def _step(kind: type[ops.Operation], subject: Phrase, *fields: object, **named: object) -> Step:
    return Step(kind(subject.dotted, *fields, kind=subject.kind, **named), (subject,))


def _each(kind: type[ops.Operation], *slots: str) -> Build:
    """One step for each subject, whose fields are the values of these slots."""
    return lambda found, subjects: [_step(kind, each, *(found[slot] for slot in slots)) for each in subjects]


def _for_each_word(kind: type[ops.Operation]) -> Build:
    return lambda found, subjects: [_step(kind, subjects[0], word) for word in found.get("words") or [found["word"]]]


def _renames(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    names = found.get("words") or (found["new"],)
    if len(names) != len(subjects) or subjects[0].is_selection:
        return []
    return [_step(ops.Rename, subject, new) for subject, new in zip(subjects, names, strict=True)]


def _changes(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    """`change a to b` is a rename only of what has no value to change, as the words or the code must show."""
    is_named = all(
        each.kind and each.kind not in ("constant", "variable", "attribute", "field", "local") for each in subjects
    )
    if is_named:
        return _renames(found, subjects)
    are_names = subjects[0].is_code and not subjects[0].kind and re.search(r"[a-z](_[a-z]|[A-Z])", found["new"])
    return [replace(step, has_no_value=True) for step in _renames(found, subjects)] if are_names else []


def _underscored(_: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    return [_step(ops.Rename, subject, "_{}") for subject in subjects]


def _bare(_: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    names = [subject.name.rpartition(".")[2] for subject in subjects]
    if not all(re.fullmatch(r"_[^_].*", name) for name in names):
        return []
    return [_step(ops.Rename, subject, name[1:]) for subject, name in zip(subjects, names, strict=True)]


def _moves(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    first, *others = subjects
    operation = ops.Move(
        first.dotted, found["destination"].dotted, tuple(each.name for each in others), kind=first.kind
    )
    return [Step(operation, subjects, found["destination"])]


def _moves_to_a_new_file(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    """`create fees.py with fee` is a move only if the words name something that there is already."""
    is_named = all(each.is_code or each.place for each in subjects)
    return _moves(found, subjects) if is_named and found["destination"].is_new else []


def _merges(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    into = found["destination"]
    if any(each.is_selection or each.kind not in (None, *FILES) for each in subjects):
        return []
    merged = [replace(each, kind="module") for each in subjects if each.name != into.name or not subjects[1:]]
    return [replace(_step(ops.Merge, each, into.dotted), destination=into) for each in merged]


def _emptied(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    is_the_source = f".{subjects[0].dotted}".endswith(f".{found.get('deleted', subjects[0].dotted)}")
    return _merges(found, subjects) if is_the_source else []


def _extractions(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    subject, *lines = found["range"] if "range" in found else (subjects[0], *found["lines"])
    return [_step(ops.Extract, subject, found["word"], *lines)] if found["word"] not in phrases.KINDS else []


def _additions(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    fields = found["parameter"] | ({"default": found["default"]} if "default" in found else {})
    return [Step(ops.AddParameter(subjects[0].dotted, kind=subjects[0].kind, **fields), subjects)]


def _orders(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    return [_step(ops.ReorderParameters, subjects[0], found["words"])]


def _keywords(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    return [_step(ops.MakeKeywordOnly, subjects[0], found.get("words") or (found["word"],))]


def _swaps(found: Found, subjects: tuple[Phrase, ...]) -> list[Step]:
    return [_step(ops.ReorderParameters, subjects[0], found["words"], is_swap=True)] if len(found["words"]) == 2 else []


_EXTRACT = "(extract|move|pull|turn|factor) [out]"
_IN_IT = f"[{_OF} {{thing}}]"
_A_FUNCTION = "[a] [new|helper]* [function|method|helper] [called|named] {word}"
_INTO_ITS_CALLERS = (
    "[(into|at|in) [all|every|each] [of] [its|their|the] [only] (caller|callers|call [site|sites]|uses)]"
)
_KEYWORD_ONLY = f"[as|into] [a] (keyword-only|keyword only) [{PARAMETER}|{PARAMETERS}] {_IN_IT}"
_AND_MOVE_ITS_CONTENT = f"[,] (and|by) [then] ({_MOVE}|moving|putting) ({_CONTENT}|{_DEFINITIONS}) [(in|of|from) it]"
_THAT_FILE = "(it|(the|that) [old|original|empty] (file|module)|{deleted})"
_TO_TAKE = "[to|so that it] [also] (include|take|accept|have|takes|accepts)"
_NEW_ORDER = "(as|to [be]|into|:) ({words}|\\( {words} \\))"
_rename_parameter, _rename_local = _each(ops.RenameParameter, "new", "word"), _each(ops.RenameLocal, "new", "word")
# The first wording that leads to a reading of the whole request decides, so the more specific ones come first.
# Each has its verbs apart, since a later clause may leave them out, as in `rename a to b and c to d`.
_WORDINGS: tuple[tuple[str, str, Build], ...] = (
    (_RENAME, f"{_OLD_PARAMETER} {_OF} {{thing}} {_TO} {{new}}", _rename_parameter),
    ("rename", f"{_OLD_PARAMETER} {_TO} {{new}} {_IN_IT}", _rename_parameter),
    ("rename", f"{_LOCAL} {_OF} {{thing}} {_TO} {{new}}", _rename_local),
    ("rename", f"{_LOCAL} {_TO} {{new}} {_IN_IT}", _rename_local),
    ("(change|update|rename)", "[the] (function|class|method|file|module) name [from|of] {thing} to {new}", _renames),
    ("(rename|(change|update) the name of)", f"{{thing}} {_TO} {{new}} [{{at}}]", _renames),
    ("(rename|(change|update) the names of)", f"{{things}} {_TO} {{words}} [[,] respectively]", _renames),
    ("(change|update|rename)", "{thing} name [{at}] to {new}", _renames),
    ("(rename|change|replace)", f"({_OCCURRENCES}|the name) {{thing}} (to|with|by) {{new}}", _renames),
    ("rename", f"{_REFERENCES} {{thing}} to {{new}}", _renames),
    ("(change|update|refactor)", "{thing} to be (called|named) {new}", _renames),
    ("change", "{thing} to {new}", _changes),
    ("(call|name)", "{thing} {new} instead", _renames),
    ("give", "{thing} the [new] name {new}", _renames),
    ("", "{thing} (should|must|needs to) be (renamed [to|as]|called|named) {new}", _renames),
    ("(prefix|start|begin)", f"{{things}} with {_UNDERSCORE}", _underscored),
    ("rename", f"{{things}} (to (start|begin) with|to have|with) {_UNDERSCORE}", _underscored),
    ("(add|prepend)", f"{_UNDERSCORE} (to [the (start|front) of]|before|in front of) {{things}}", _underscored),
    ("(make|mark)", f"{{things}} [as] private [(by adding|with) {_UNDERSCORE}]", _underscored),
    ("(remove|drop|strip)", "the [leading] underscore [prefix] (from|in|of|on|before) {things}", _bare),
    ("make", "{things} public [by removing the [leading] underscore]", _bare),
    (_EXTRACT, f"{{range}} {_AS_A_FUNCTION} {{word}}", _extractions),
    (_EXTRACT, f"{_LINES} {_IN_IT} {_AS_A_FUNCTION} {{word}}", _extractions),
    ("extract", f"{{thing}} [,] {_LINES} [,] {_AS_A_FUNCTION} {{word}}", _extractions),
    ("(extract|make|create)", f"{_A_FUNCTION} (from|out of) ({{range}}|{_LINES} {_OF} {{thing}})", _extractions),
    ("inline", f"{_LOCAL} {_IN_IT}", _each(ops.Inline, "word")),
    ("inline", f"{{things}} {_INTO_ITS_CALLERS}", _each(ops.Inline)),
    ("(merge|fold|combine|consolidate)", "[the contents of] {things} (into|with|in) {destination}", _merges),
    (_MOVE, f"{_DEFINITIONS} {_OF} {{thing}} {_INTO} {{destination}} [,] and [then] {DELETE} {_THAT_FILE}", _emptied),
    (_MOVE, f"{_CONTENT} {_OF} {{things}} {_INTO} {{destination}}", _merges),
    (_MOVE, f"{{thing}} (content|contents) {_INTO} {{destination}}", _merges),
    (DELETE, f"{{thing}} {_AND_MOVE_ITS_CONTENT} {_INTO} {{destination}}", _merges),
    (_MOVE, f"[out] [only|just|both] {{things}} [out] [out of {{home}} [and]] {_INTO} {{destination}}", _moves),
    (_MOVE, "{things} [over] {destination:there}", _moves),
    (_CREATE, f"{{destination}} {_HOLDING} [only|just] {{things}}", _moves_to_a_new_file),
    ("(take|grab)", f"{{things}} [out] [out of {{home}}] and {_MOVE} (it|them) {_INTO} {{destination}}", _moves),
    ("", f"{{things}} (should|must|needs to) (be moved|go|live|move) {_INTO} {{destination}}", _moves),
    ("(add|introduce|incorporate|include)", f"{{parameter}} [{_DEFAULT}] (to|into|{_OF}) {{things}}", _additions),
    ("(add|introduce)", "{parameter}", _additions),
    ("give", "{thing} {parameter}", _additions),
    ("(modify|update|change|extend|make|let|have)", f"{{thing}} {_TO_TAKE} {{parameter}}", _additions),
    ("(remove|drop|delete|get rid of)", f"{_OLD_PARAMETERS} {_IN_IT}", _for_each_word(ops.RemoveParameter)),
    ("(make|turn|mark)", f"({_OLD_PARAMETERS}|{{words}}) {_IN_IT} {_KEYWORD_ONLY}", _keywords),
    ("(reorder|rearrange|order|change the order of)", f"[the] {PARAMETERS} {_IN_IT} {_NEW_ORDER}", _orders),
    ("(swap|switch|exchange)", f"[the order of] {_OLD_PARAMETERS} {_IN_IT}", _swaps),
    ("(import|add [an] import (of|for))", "{word} (in|into|to) {thing}", _each(ops.AddImport, "word")),
)


def clauses(tokens: Tokens, at: int, reading: Reading) -> Iterator[tuple[Reading, int]]:
    """Each way to read an operation from here, or words that prepare for one."""
    for verbs, rest, build in _WORDINGS:
        wordings = [f"{verbs} {rest}", *[rest] * (bool(verbs) and verbs == reading.verb and _has_a_preposition(rest))]
        for found, end in (each for wording in wordings for each in matches(wording, tokens, at, _SLOTS)):
            is_literal = tokens.word(at) in ("rename", "move")
            if after := _with_steps(reading, found, build, is_literal):
                yield replace(after, verb=verbs), end
    yield from _preparations(tokens, at, reading)


def _has_a_preposition(wording: str) -> bool:
    """Without its verb, only such a wording is still more than a bare name."""
    return "{destination}" in wording or "{new}" in wording


def _with_steps(reading: Reading, found: Found, build: Build, is_literal: bool) -> Reading | None:
    subjects = found.get("thing") or found.get("things") or (Phrase("it"),)
    if subjects[0].name == "it" and "range" not in found:
        if subjects[1:] or not (reading.topic or reading.place):
            return None
        subjects = reading.topic or (Phrase(reading.place, is_code=True),)
    else:
        outer = ".".join(filter(None, (reading.place, found.get("at"), found.get("home"))))
        subjects = tuple(replace(each, place=f"{outer}.{each.place}".strip(".")) for each in subjects)
    if any(each.name == "it" or (each.is_selection and not each.place) for each in subjects[1:]):
        return None
    created = reading.created
    if (destination := found.get("destination")) and (
        destination.name == "it" or (created and created.name == destination.name)
    ):
        earlier = (step.destination for step in reversed(reading.steps) if step.destination)
        if not (destination := created or next(earlier, None)):
            return None
        found, created = found | {"destination": destination}, None
    if not (steps := [replace(step, is_literal=is_literal) for step in build(found, subjects)]):
        return None
    imports = [_step(ops.AddImport, steps[0].subjects[0], module) for module in reading.imports]
    topic = tuple(_afterwards(step, subject) for step in steps for subject in step.subjects)
    return replace(
        reading,
        steps=(*reading.steps, *imports, *steps),
        topic=tuple(dict.fromkeys(topic)),
        created=created,
        imports=(),
    )


def _afterwards(step: Step, subject: Phrase) -> Phrase:
    """What a step's subject is called once the step is done."""
    if isinstance(step.operation, ops.Rename | ops.Extract):
        outer = subject.dotted if isinstance(step.operation, ops.Extract) else subject.dotted.rpartition(".")[0]
        return Phrase(step.operation.new.replace("{}", subject.name.rpartition(".")[2]), place=outer, is_code=True)
    if step.destination:
        return Phrase(subject.name.rpartition(".")[2], place=step.destination.name, is_code=True)
    return subject


def _preparations(tokens: Tokens, at: int, reading: Reading) -> Iterator[tuple[Reading, int]]:
    """Words such as `create a new file` or `in cart.py`, which only a later clause completes."""
    for found, end in matches(f"{_CREATE} {{destination}}", tokens, at, _SLOTS):
        if not reading.created and (found["destination"].is_new or tokens[end - 1].text.endswith(".py")):
            yield replace(reading, created=replace(found["destination"], is_new=True)), end
    for found, end in matches("import {module}", tokens, at, _SLOTS):
        yield replace(reading, imports=(*reading.imports, found["module"])), end


def openings(tokens: Tokens, at: int, reading: Reading) -> Iterator[tuple[Reading, int]]:
    """Words before a clause's verb that say where its subject is, or what it is."""
    for found, end in matches("(in|inside|within|from) {place} [,]", tokens, at, {"place": phrases.place}):
        yield replace(reading, place=found["place"], topic=()), end
    for found, end in matches("for {things} [,]", tokens, at, _SLOTS):
        yield replace(reading, topic=found["things"]), end
