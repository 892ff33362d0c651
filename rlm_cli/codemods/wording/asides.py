"""Reads the words after an operation: those that ask for what it does anyway, and those that say more about it.

Each kind has a closed vocabulary. So a word such as `not` or `only` stops the reading, unless it has a meaning here.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

from rlm_cli.codemods import operations as ops
from rlm_cli.codemods.wording.patterns import ends, matches
from rlm_cli.codemods.wording.phrases import DELETE, FILES, KINDS, PROJECT, place
from rlm_cli.codemods.wording.steps import Reading
from rlm_cli.codemods.wording.tokens import Tokens, dotted, vocabulary

BREAKS = (",", ".", ";", "!", "?", "and", "but", "then", "while", "just", "(", ")")
_PURPOSES = ("so", "if", "to", "for")
_EVERYWHERE = (
    f"(throughout|across|in|within|through|over|of) [all of] [the|this|our] [entire|whole|rest of the] {PROJECT}"
)
_VIRTUES = "(clarity|consistency|readability|brevity|simplicity|organization|organisation|modularity|maintainability)"
_BETTER = (
    "[a bit|a little] [more|better] (clear|clearer|cleaner|shorter|simpler|descriptive|consistent|readable|concise"
    "|accurate|specific|explicit|intuitive|modular|organized|organised|meaningful|obvious|easier to (read|find))"
)
_IT = "(it|they|them|things|the (name|names|code|purpose)|its (name|purpose))"
TAIL = (
    f"[,] ({_EVERYWHERE}|(everywhere|wherever) [(it is|it's|they are) (used|called)]|globally|accordingly|please|thanks"
    "|thank you|for me|instead|as well|too|(if|as|where|wherever) (needed|necessary|required|applicable|appropriate)"
    f"|(for|to improve) [better|more|improved] {_VIRTUES} [and {_VIRTUES}]|to (avoid|reduce) (confusion|ambiguity)"
    f"|(to be|to (make|keep) {_IT}|so [that] (it's|{_IT} (is|are))) {_BETTER} [and {_BETTER}]"
    "|so [that] (nothing breaks|everything [still] works|[all] [the] tests [still] pass))"
)
_FOLLOWING = vocabulary(
    "update updating updated adjust adjusting fix fixing change changing handle correct point align ensure ensuring "
    "make making import importing modify modifying propagate propagating reflect reflecting apply applying replace "
    "replacing edit revise amend adapt redirect switch sync carry go rename refactor including"
)
# These could also ask for other work, so the clause must say that it is only to keep up.
_NEED_A_REASON = {"refactor", "edit", "revise", "adapt"}
_OTHER_WORK = {"move", "rename", "replace", "switch", "import", "make", "use", *_NEED_A_REASON}
_KEEPING_UP = vocabulary("accordingly respectively reflect match account based new such references imports usages")
_FOLLOWERS = vocabulary(
    "usage usages use uses user users reference references refs import imports importers call calls caller callers "
    "site sites call-sites callsites occurrences occurrence instances mentions dependents repo repository codebase "
    "project code tests docs documentation everything everywhere accordingly updates overrides subclasses places "
    "docstrings invocations files modules paths examples exports __all__ anywhere anything"
)
_USES = vocabulary("usage usages uses references refs imports calls occurrences instances mentions invocations")
# These verbs have an object of their own. They only keep up with a step if one of these words is in their clause.
_NEEDED_AFTER = {
    **dict.fromkeys(("make", "making"), vocabulary("sure updates corresponding necessary")),
    **dict.fromkeys(("rename", "replace", "replacing", "switch"), _USES),
}
_PLACES = vocabulary("repo repository codebase project everywhere accordingly")
_GLUE = vocabulary(
    "the a an all any every each its their it them this that these those of to in into for on at with from as is are "
    "be get gets and also both other rest entire whole throughout across through within over where wherever necessary "
    "needed relevant related corresponding respective existing affected remaining current new based reflect reflects "
    "match accordance according correctly properly appropriately consistently well too sure so they which refer point "
    "now base test testing functions statements statement location path place change changes renamed rename "
    "move moved used using imported called referenced work works still there made required , please such respectively "
    "account depend depends rely relies broken will should have has been was were need needs require requires else "
    "around instead follow unit source calling referencing mentioned appears occurs found associated various "
    "appropriate proper accurately refers points matches reflected applied changed fixed adjusted it's spot spots "
    "instance classes methods locations naming migration relocation renaming refactoring modification"
)
_UNCHANGED = "(the same|unchanged|as is|as it is|as they are|intact|identical)"
_ALREADY_SO = (
    f"(keep|keeping|preserve|preserving|leave|leaving|maintain|maintaining) [all [of]] [the|its|their]"
    " [existing|same|current]"
    f" (behavior|behaviour|functionality|logic|comments|formatting|docstrings|docstring|everything else) [{_UNCHANGED}]"
    "| (don't|do not|without) (change|changing|alter|altering|break|breaking) [the|any|its]"
    " (behavior|behaviour|functionality|logic|anything else)"
    "| (make sure|ensure|check|verify) [that] ([all] [the] tests [still] pass|nothing breaks|everything still works)"
    "| (keep|keeping) the tests (passing|green) | (tests|docs) included | run the tests | thanks | thank you"
)
_SO_AFTER_A_MOVE = (
    "(don't|do not|without) (change|changing) [the|any|their] [variable|function] (names|name)"
    f"| (keep|keeping) [the|their|its] (same (name|names)|(name|names) [{_UNCHANGED}])"
    "| (keep|keeping|leave|leaving) the tests (in the same place|in place|where they are)"
    "| (remove|delete|removing|deleting) (it|them) from the (old|original) (file|module|location|place)"
    "| (along with|together with|with|including|bring|bringing|add|adding|include|move|copy|carry) [over|along]"
    " [all [of]] [any|the|its|their] [necessary|needed|required|relevant|correct|right] imports"
    " [[that] (it|they) (needs|need|uses|use|requires|require)] [over|along] [with (it|them)]"
    "| (remove|removing|delete|drop|clean up|cleaning up) [any|all] [the] [now] (unused|unneeded|unnecessary) imports"
)
_KEPT_IN_THE_SOURCE = (
    "((import|importing) (it|them) back|(re-export|reexport|re-exporting) (it|them)"
    "|(have|let|make) {place} import (it|them) [back|from there]"
    "|(keep|keeping|leave|leaving) ((it|them) (importable|available)|(a|the) re-export))"
    " [(in|into|to|from|at|through) (there|(the|its|their) (old|original) (file|module|location|place|path)|{place})]"
    " [for [backward|backwards] compatibility]"
)
_IS_UNUSED = "[,] (since|because|as) (it is|it's|they are) (unused|(never|not|no longer) (used|needed))"
_IS_GONE = DELETE + " (it|the [old|original|empty] {0}) [afterwards|after]"
_DELETING = DELETE + " [the] [old|original|empty] {place} [afterwards|after]"
_SLOTS = {"place": place}
_REASON = "[,] (because|since|as (that|it|this|they)|to [better] (indicate|show|signal|reflect|match|clarify))"
_NO_MERE_REASON = vocabulary("and but then also not never no must should keep without except unless if please , ;")
_KEEPING = {"keep", "keeping", "retain", "retaining", "maintain", "maintaining", "preserve", "preserving"}
_OF_THE_PACKAGE = {"init", "__init__", "package", "public", "export", "exported", "external", "overall", "top-level"}


def asides(tokens: Tokens, at: int, reading: Reading) -> Iterator[tuple[Reading, int]]:
    if not reading.steps:
        return
    last = reading.steps[-1]
    is_a_file = last.subjects[0].kind in FILES
    wordings = [_ALREADY_SO, *[_SO_AFTER_A_MOVE] * isinstance(last.operation, ops.Move | ops.Merge)]
    if isinstance(last.operation, ops.Merge) or (is_a_file and isinstance(last.operation, ops.Rename)):
        wordings.append(_IS_GONE.format("(file|module|files|modules)"))
        for found, end in matches(_DELETING, tokens, at, _SLOTS):
            if any(f".{each.subjects[0].dotted}".endswith(f".{found['place']}") for each in reading.steps):
                yield reading, end
    if isinstance(last.operation, ops.Move):
        yield from _about_the_source(tokens, at, reading)
    if isinstance(last.operation, ops.Inline):
        wordings.append(_IS_GONE.format("(function|helper|definition|variable|constant)"))
    yield from ((reading, end) for wording in wordings for end in ends(wording, tokens, at))
    for end in stops(tokens, at):
        yield from ((after, end) for read in (_follow_up, _kept_export) if (after := read(tokens, at, end, reading)))


def _about_the_source(tokens: Tokens, at: int, reading: Reading) -> Iterator[tuple[Reading, int]]:
    """Read words that say whether the module from which a name moves is to go on offering it."""
    last = reading.steps[-1]
    for found, end in matches("(remove|delete|removing|deleting) (it|them) from {place}", tokens, at, _SLOTS):
        yield reading.with_last(sources=(*last.sources, found["place"])), end
    for found, end in matches(_KEPT_IN_THE_SOURCE, tokens, at, _SLOTS):
        sources = (*last.sources, found["place"]) if "place" in found else last.sources
        yield reading.with_last(operation=replace(last.operation, keeps_export=True), sources=sources), end


def reasons(tokens: Tokens, at: int) -> Iterator[int]:
    """Where a reason such as `because that is clearer` ends. It holds no word that could set a condition."""
    yield from ends(_IS_UNUSED, tokens, at)
    for start in ends(_REASON, tokens, at):
        for end in stops(tokens, start):
            said = [tokens.word(n) for n in range(start, end)]
            if _NO_MERE_REASON.isdisjoint(said) and not any(word.endswith("n't") for word in said):
                yield end


def stops(tokens: Tokens, at: int) -> Iterator[int]:
    """The places up to the end of the sentence where a clause that starts here could end."""
    for end in range(at + 1, len(tokens) + 1):
        if (
            end == len(tokens)
            or tokens.word(end) in BREAKS
            or (tokens.word(end) in _PURPOSES and ends(TAIL, tokens, end))
        ):
            yield end
        if tokens.word(end) in (".", ";", "!", "?"):
            return


def mentioned(reading: Reading) -> set[str]:
    """The parts of every name that the steps have."""
    names = [name for step in reading.steps for name in step.operation.new_names]
    names += [phrase.dotted for step in reading.steps for phrase in (*step.subjects, step.destination) if phrase]
    return {part for name in names for part in name.split(".")}


def _other_names(tokens: Tokens, at: int, end: int, known: set[str], reading: Reading) -> tuple[str, ...] | None:
    """The words that are neither known nor names from the steps. None if one of them cannot be a module's name."""
    found, names = [], mentioned(reading)
    for index in range(at, end):
        token, is_new_name = tokens[index], {"new", "renamed", "updated"} & {tokens.word(index - n) for n in (1, 2)}
        is_an_old_use = token.word == "old" and tokens.word(index + 1) in _FOLLOWERS - {"code", "tests", "files"}
        if token.word in known or token.word in KINDS or (token.word in ("name", "names") and is_new_name):
            continue
        if is_an_old_use:
            continue
        if not token.is_name or token.word in _NO_MERE_REASON or token.word in ("only", "just", "old", "name", "names"):
            return None
        if not names.issuperset(dotted(token.text).split(".")):
            is_a_place = {tokens.word(index - 1), tokens.word(index - 2)} & {"in", "into", "from", "to"}
            describes_a_noun = tokens.word(index + 1) in (*_FOLLOWERS, *FILES, "functions")
            if not (token.is_code or describes_a_noun or (is_a_place and index + 1 == end)):
                return None
            found.append(dotted(token.text))
    return tuple(found)


def _asks_for_more(said: list[str], operation: ops.Operation) -> bool:
    """Whether words that seem only to ask the users of a name to keep up could also ask for other work."""
    # A further verb starts a clause of its own, as in `update the imports and move the tests`.
    verbs = (index + 1 for index, word in enumerate(said[:-1]) if word in ("and", ",", "also"))
    has_another_verb = any(said[at] in _OTHER_WORK and said[at : at + 2] != ["import", "statements"] for at in verbs)
    # Calls can only use a new parameter if they are told what to pass.
    leaves_a_value_open = isinstance(operation, ops.AddParameter) and (
        said[0] == "including" or not {"it", "use", "using", operation.parameter}.isdisjoint(said)
    )
    return (
        has_another_verb
        or leaves_a_value_open
        or (said[0] in _NEEDED_AFTER and _NEEDED_AFTER[said[0]].isdisjoint(said))
        or (not _NEED_A_REASON.isdisjoint(said) and _KEEPING_UP.isdisjoint(said))
        or (said[0] == "rename" and not _USES.issuperset(_FOLLOWERS.intersection(said) - _PLACES))
    )


def _follow_up(tokens: Tokens, at: int, end: int, reading: Reading) -> Reading | None:
    """Read words such as `update all usages in the repo`."""
    said, last = [tokens.word(index) for index in range(at, end)], reading.steps[-1]
    is_import = said[0] in ("import", "importing") and isinstance(last.operation, ops.Move | ops.Merge)
    is_about_followers = said[0] in _FOLLOWING and not _FOLLOWERS.isdisjoint(said[1:])
    if not (is_import or is_about_followers) or (said[0].startswith("import") and not is_import):
        return None
    if _asks_for_more(said, last.operation):
        return None
    known = (_FOLLOWING | _FOLLOWERS | _GLUE) - {"import"} - ({"match"} if is_import else set())
    if (names := _other_names(tokens, at + 1, end, known | {"import"}, reading)) is None:
        return None
    if is_import and any(name in sys.stdlib_module_names for name in names):
        return None
    return (
        reading.with_last(imported=last.imported + names)
        if is_import
        else reading.with_last(modules=last.modules + names)
    )


def _kept_export(tokens: Tokens, at: int, end: int, reading: Reading) -> Reading | None:
    """Read words such as `keep the old name in the package's __init__`."""
    last, said = reading.steps[-1], {dotted(tokens[index].text).lower().removesuffix("'s") for index in range(at, end)}
    if not (isinstance(last.operation, ops.Rename) and tokens.word(at) in _KEEPING and said & _OF_THE_PACKAGE):
        return None
    known = _GLUE - {"new"} | _OF_THE_PACKAGE | {"usage", "api", "name", "old", "original", "same", "package's"}
    names = _other_names(tokens, at + 1, end, known | {"__init__.py", "initialization"}, reading)
    if names is None or last.operation.new.lower() in said:
        return None
    return reading.with_last(operation=replace(last.operation, keeps_export=True), modules=last.modules + names)
