"""This module turns a verified patch into a worked example, and records its task so that it can be run again."""

import contextlib
from difflib import SequenceMatcher

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import source_lines
from rlm_cli.git import snapshot
from rlm_cli.git.patch import patch_as_text
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.attempt import Attempt
from rlm_cli.repair.edits.applying import apply_edits
from rlm_cli.repair.edits.reply import EditError, read_reply
from rlm_cli.repair.excerpts import Excerpt, fenced
from rlm_cli.repair.llm.protocol import estimate_tokens
from rlm_cli.repair.outcome import Example, TaskOrigin
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.briefing import Briefing

_MOST_TOKENS = 1500
_LARGEST_ORIGIN = 500_000


def example_of(briefing: Briefing, start: Attempt, files: Snapshot) -> Example | None:
    """Write the patch as one reply to the task. Return None if that would be too long to teach much."""
    patch, visible = briefing.task.patch_alone(files), briefing.visible
    written = briefing.excerpts_of(patch)
    code = visible.render(start.files, [*briefing.focus(start).core, *written])
    feedback, instruction = briefing.feedback(start, 200), briefing.instruction(start)
    task = prompts.paragraphs(f"The code as it is now:\n\n{code}", feedback, instruction)
    for reply in (_as_definitions(briefing, files, written), _as_replacements(patch)):
        with contextlib.suppress(EditError):
            edited = apply_edits(start.files, read_reply(reply, start.files.entries).edits, visible, [])
            if edited == files and estimate_tokens(task + reply) <= _MOST_TOKENS:
                return Example(task, reply)
    return None


def origin_of(briefing: Briefing, pytest_args: tuple[str, ...]) -> TaskOrigin | None:
    """Record how to set the task up again, unless that is too large or would store a withheld file."""
    change = briefing.task.change
    if not change.base.commit:
        return None
    commit = snapshot.of_commit(change.repository, change.base.commit, "")
    steps = (change.against(commit), change)
    if any(briefing.visible.is_withheld(file.path) for step in steps for file in step.files):
        return None
    to_base, to_start = patch_as_text(commit, change.base), patch_as_text(change.base, change.head)
    origin = TaskOrigin(change.base.commit, change.folder, to_base, to_start, pytest_args, briefing.criteria)
    return origin if len(to_base + to_start) <= _LARGEST_ORIGIN else None


def _as_definitions(briefing: Briefing, files: Snapshot, written: list[Excerpt]) -> str:
    blocks = []
    for path in dict.fromkeys(excerpt.path for excerpt in written):
        lines, symbols = source_lines(files.read(path) or b""), briefing.visible.symbols(files, path)
        old = set(source_lines(briefing.task.start.read(path) or b""))
        spans = (span for own in written if own.path == path and own.qualname for span in symbols[own.qualname].spans)
        imports = "\n".join(line for line in lines if line.startswith(("import ", "from ")) and line not in old)
        parts = [imports, *("\n".join(lines[first - 1 : last]) for first, last in spans)]
        blocks.append(f"{path}\n" + fenced(["\n\n\n".join(filter(None, parts))], "python"))
    return "\n\n".join(blocks)


def _as_replacements(patch: CodeChange) -> str:
    blocks = []
    for file in patch.files:
        old, new = (source_lines(side.read(file.path) or b"") for side in (patch.base, patch.head))
        for group in SequenceMatcher(None, old, new).get_grouped_opcodes(1):
            (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
            search, replace = old[old_start:old_end], new[new_start:new_end]
            blocks.append("\n".join([file.path, "<<<<<<< SEARCH", *search, "=======", *replace, ">>>>>>> REPLACE"]))
    return "\n\n".join(blocks)
