"""Getting one revision from a model: show it the code, let it ask for more, apply its edits."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.keys import restored
from rlm_cli.repair.attempt import Attempt
from rlm_cli.repair.budget.metered import CostTally, MeteredModel
from rlm_cli.repair.edits.applying import apply_edits
from rlm_cli.repair.edits.matching import NoMatchError
from rlm_cli.repair.edits.reply import CUT_OFF, EditError, Proposal, read_reply
from rlm_cli.repair.excerpts import Excerpt
from rlm_cli.repair.llm.protocol import Message, Prompt, Stop, estimate_tokens
from rlm_cli.repair.outcome import Example
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.asking import input_room, output_room, refitting
from rlm_cli.repair.prompting.briefing import Briefing
from rlm_cli.repair.prompting.relevance import Focus
from rlm_cli.results import some_of

_MOST_READS = 3
# Code that is merely related is paid for on every call, and the model can ask for more.
_BACKGROUND_TOKENS = 6000


@dataclass(frozen=True)
class Revision:
    conversation: tuple[Message, ...]
    # None if the reply came to nothing, and then `complaint` says why.
    files: Snapshot | None = None
    complaint: str = ""
    has_given_up: bool = False
    is_empty: bool = False


class Author:
    def __init__(self, briefing: Briefing, model: MeteredModel, examples: Sequence[Example], tab: CostTally) -> None:
        self._briefing, self._shelf, self._model, self._examples, self._tab = (
            briefing,
            briefing.shelf,
            model,
            examples,
            tab,
        )

    def revise(self, attempt: Attempt, approach: str) -> Revision:
        return refitting(self._model, lambda: self._revise(attempt, approach))

    def situation(self, attempt: Attempt, room: int) -> str:
        """The task, the code and what is wrong with it, for one who has heard nothing yet."""
        before, after = self._frame(attempt, "", room)
        pieces = self._chosen(attempt.files, self._briefing.focus(attempt), room - estimate_tokens(before + after))
        return self._message(attempt, before, pieces, after)

    def _revise(self, attempt: Attempt, approach: str) -> Revision:
        room = input_room(self._model, prompts.AUTHOR, *(turn.text for turn in self._shots()))
        focus, files = self._briefing.focus(attempt), attempt.files
        before, after = self._frame(attempt, approach, room)
        needed = [*focus.core, *focus.followers]
        # Earlier turns are never edited: some APIs refuse that, and it spoils the cache. Too long, and it starts anew.
        left = room - estimate_tokens(after + "".join(turn.text for turn in attempt.conversation))
        if attempt.conversation and left > room // 4 and self._all_fit(files, needed, left * 3 // 4):
            text = self._message(attempt, "", needed, after)
            return self._converse(attempt, (*attempt.conversation, Message("user", text)), [*needed, *focus.background])
        room -= estimate_tokens(before + after)
        groups = self._groups(files, focus, room)
        if len(groups) == 1:
            pieces = self._chosen(files, focus, room)
            return self._converse(attempt, (Message("user", self._message(attempt, before, pieces, after)),), pieces)
        return self._in_parts(attempt, groups, before, after)

    def _frame(self, attempt: Attempt, approach: str, room: int) -> tuple[str, str]:
        """What goes before the code, and what after."""
        briefing = self._briefing
        after = (
            briefing.feedback(attempt, room // 5),
            approach and f"Take this approach: {approach}",
            briefing.instruction(attempt),
        )
        return briefing.users_change(room // 5), prompts.paragraphs(*after)

    def _message(self, attempt: Attempt, before: str, pieces: Sequence[Excerpt], after: str) -> str:
        files = attempt.files
        tests = self._shelf.text(files, [piece for piece in pieces if is_test_code(piece.path)])
        # What matters most goes nearest to the task.
        paths = [piece.path for piece in (*self._briefing.suspects(attempt), *pieces)]
        own = sorted((piece for piece in pieces if not is_test_code(piece.path)), key=lambda p: -paths.index(p.path))
        code = self._shelf.text(files, own)
        return prompts.paragraphs(
            tests and f"The tests:\n\n{tests}", before, code and f"The code as it is now:\n\n{code}", after
        )

    def _all_fit(self, files: Snapshot, pieces: Sequence[Excerpt], room: int) -> bool:
        return estimate_tokens(self._shelf.text(files, pieces)) <= room

    def _within(self, files: Snapshot, pieces: Sequence[Excerpt], room: int) -> list[Excerpt]:
        """With each that is too large for the room as its parts, or failing that, as stretches of its lines."""
        found = []
        for piece in (piece for piece in pieces if self._shelf.holds(files, piece.path)):
            for part in [piece] if self._all_fit(files, [piece], room) else self._shelf.parts(files, piece):
                found += [part] if self._all_fit(files, [part], room) else self._shelf.stretches(files, part)
        return found

    def _chosen(self, files: Snapshot, focus: Focus, room: int) -> list[Excerpt]:
        needed = self._shelf.fitting(files, self._within(files, [*focus.core, *focus.followers], room), room)
        size = estimate_tokens(self._shelf.text(files, needed))
        return self._shelf.fitting(files, focus.background, min(room * 7 // 8, size + _BACKGROUND_TOKENS), needed)

    def _groups(self, files: Snapshot, focus: Focus, room: int) -> list[list[Excerpt]]:
        """All that may have to change, in sets that fit. Each begins with some of the core, for reference."""
        if self._all_fit(files, [*focus.core, *focus.followers], room):
            return [[]]
        shared = self._shelf.fitting(files, focus.core, room // 3)
        # Of a large change under repair, only the places of the errors call for an edit.
        is_pointed_at = self._briefing.task.is_fix
        pending = self._within(files, focus.followers if is_pointed_at else [*focus.core, *focus.followers], room // 2)
        pending, groups = [piece for piece in pending if piece not in shared], []
        while pending and len(group := self._shelf.fitting(files, pending, room, shared)) > len(shared):
            groups.append(group)
            pending = [piece for piece in pending if piece not in group]
        return groups or [[]]

    def _in_parts(self, attempt: Attempt, groups: list[list[Excerpt]], before: str, after: str) -> Revision:
        """Each part sees the edits of those before it. They stand or fall together."""
        joined = attempt
        for number, pieces in enumerate(groups, 1):
            note = (
                f"The task is too large to show at once. This is part {number} of {len(groups)}: edit only the code "
                "shown here, where it still needs it. If none does, reply: NO CHANGE"
            )
            text = self._message(joined, before, pieces, prompts.paragraphs(note, after))
            draft = self._converse(joined, (Message("user", text),), pieces)
            if draft.files:
                joined = dataclasses.replace(joined, files=draft.files, discarded=None)
            elif not draft.is_empty:
                return dataclasses.replace(draft, conversation=())
        return Revision((), joined.files)

    def _converse(self, attempt: Attempt, conversation: tuple[Message, ...], pieces: Sequence[Excerpt]) -> Revision:
        shown = [piece.path for piece in pieces]
        for reads in range(_MOST_READS + 1):
            prompt = Prompt(prompts.AUTHOR, (*self._shots(), *conversation), output_room(self._model))
            reply = self._model.ask(prompt, self._tab)
            conversation = (*conversation, Message("assistant", reply.text.strip() or "(no reply)"))
            try:
                if reply.stop is Stop.CUT_OFF:
                    return Revision((), complaint=CUT_OFF)
                source = b"".join(attempt.files.read(path) or b"" for path in set(shown))
                proposal = read_reply(restored(reply.text, source), attempt.files.entries)
                if proposal.edits:
                    return Revision(conversation, self._applied(attempt, proposal, list(dict.fromkeys(shown))))
            except EditError as error:
                return Revision(conversation, complaint=str(error))
            if proposal.reason_to_give_up:
                return Revision((), complaint=proposal.reason_to_give_up, has_given_up=True)
            if not proposal.wanted or reads == _MOST_READS:
                break
            text, more = self._wanted(attempt.files, proposal.wanted, conversation)
            conversation, shown = (*conversation, Message("user", text)), shown + more
        return Revision(conversation, complaint=prompts.NO_EDIT, is_empty=True)

    def _applied(self, attempt: Attempt, proposal: Proposal, shown: list[str]) -> Snapshot:
        """A model may well write its edit against its rejected attempt, or write its whole patch anew."""
        bases = dict.fromkeys(filter(None, [attempt.files, attempt.discarded, self._briefing.task.start]))
        misses = []
        for base in bases:
            try:
                return apply_edits(base, proposal.edits, self._shelf, shown)
            except NoMatchError as miss:
                misses.append(miss)
        raise misses[0]

    def _wanted(
        self, files: Snapshot, names: Sequence[str], conversation: tuple[Message, ...]
    ) -> tuple[str, list[str]]:
        room = input_room(self._model, prompts.AUTHOR, *(turn.text for turn in (*self._shots(), *conversation))) - 100
        found = {name: self._briefing.finder(files).named(name) for name in names[:10]}
        pieces = self._within(files, [piece for pieces in found.values() for piece in pieces], room)
        chosen = self._shelf.fitting(files, pieces, room)
        missing = [name[:100] for name in found if not found[name]]
        text = prompts.paragraphs(
            self._shelf.text(files, chosen),
            f"Not available: {some_of(missing, 10)}." if missing else "",
            "There is no room for the rest." if len(chosen) < len(set(pieces)) else "",
            "Now write your edit.",
        )
        return text, [piece.path for piece in chosen]

    def _shots(self) -> list[Message]:
        turns: list[Message] = []
        for example in self._examples:
            pair = [Message("user", example.task), Message("assistant", example.reply)]
            fits = sum(estimate_tokens(turn.text) for turn in (*turns, *pair)) <= self._model.window // 5
            turns += pair if fits else []
        return turns
