"""This module asks a model for plans and revisions, shows it the code that it needs, and applies its edits."""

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
from rlm_cli.repair.prompting.briefing import Briefing
from rlm_cli.repair.prompting.json_replies import STRINGS, object_schema, objects_in, strings_in
from rlm_cli.repair.prompting.relevance import Focus
from rlm_cli.results import some_of

_MOST_READS = 3
# Code that is merely related is paid for on every call, and the model can ask for more.
_BACKGROUND_TOKENS = 6000
_PLANS_SCHEMA = object_schema(plans=STRINGS)


@dataclass(frozen=True)
class Revision:
    """What came of asking a model for an edit, and the conversation to go on from."""

    conversation: tuple[Message, ...]
    # `files` is None if the reply was of no use, and then `complaint` says why.
    files: Snapshot | None = None
    complaint: str = ""
    has_given_up: bool = False
    # The reply held no edit, which is fine for one part of a task that was split.
    is_empty: bool = False


class Author:
    """Asks one model for plans and revisions. Every `room` here is a number of tokens."""

    def __init__(self, briefing: Briefing, model: MeteredModel, examples: Sequence[Example], tally: CostTally) -> None:
        self._briefing, self._visible = briefing, briefing.visible
        self._model, self._examples, self._tally = model, examples, tally
        self._system = prompts.AUTHOR_OF_SHORT_CODE if briefing.whole_functions_suffice else prompts.AUTHOR

    def plans(self, attempt: Attempt, number: int) -> tuple[str, ...]:
        """Ask for up to `number` different approaches, since current models take no temperature to vary them by.

        A model that gives none gets general ones.
        """
        model, order = self._model, f"Write no code yet. Give {number} different plans, as JSON."
        room, focus = model.input_room(prompts.PLANNER, order), self._briefing.focus(attempt)
        before, after = self._frame(attempt, "", room)
        excerpts = self._choose_code(attempt.files, focus, room - estimate_tokens(before + after))
        messages = (Message("user", prompts.paragraphs(self._message(attempt, before, excerpts, after), order)),)
        reply = model.ask(Prompt(prompts.PLANNER, messages, model.output_room // 2, _PLANS_SCHEMA), self._tally)
        # A small model may copy the dots of the prompt's example.
        answers = (strings_in(answer.get("plans")) for answer in objects_in(reply.text))
        found = (tuple(plan for plan in plans if plan.strip(". ")) for plans in answers)
        return next(filter(None, found), prompts.GENERAL_APPROACHES)[:number]

    def revise(self, attempt: Attempt, approach: str) -> Revision:
        room, focus, files = self._room(), self._briefing.focus(attempt), attempt.files
        before, after = self._frame(attempt, approach, room)
        needed = [*focus.core, *focus.followers]
        # Earlier turns are never edited, which some APIs refuse. A conversation that gets too long starts anew.
        left = room - estimate_tokens(after + "".join(turn.text for turn in attempt.conversation))
        if attempt.conversation and left > room // 4 and self._all_fit(files, needed, left * 3 // 4):
            text = self._message(attempt, "", needed, after)
            return self._converse(attempt, (*attempt.conversation, Message("user", text)), [*needed, *focus.background])
        room -= estimate_tokens(before + after)
        groups = self._groups(files, focus, room)
        if len(groups) <= 1:
            excerpts = self._choose_code(files, focus, room)
            text = self._message(attempt, before, excerpts, after)
            return self._converse(attempt, (Message("user", text),), excerpts)
        return self._revise_in_parts(attempt, groups, before, after)

    def _frame(self, attempt: Attempt, approach: str, room: int) -> tuple[str, str]:
        """Return the text that goes before the code, and the text that goes after it."""
        briefing, approach = self._briefing, approach and f"Take this approach: {approach}"
        is_untaught = "SEARCH" in attempt.complaint and prompts.SEARCH_BLOCKS not in self._system
        feedback = prompts.paragraphs(briefing.feedback(attempt, room // 5), prompts.SEARCH_BLOCKS * is_untaught)
        # Siblings differ only in the approach. With that last, a server can cache all the rest.
        after = prompts.paragraphs(feedback, briefing.instruction(attempt), approach)
        return briefing.users_change(room // 5), after

    def _message(self, attempt: Attempt, before: str, excerpts: Sequence[Excerpt], after: str) -> str:
        files = attempt.files
        tests = self._visible.render(files, [excerpt for excerpt in excerpts if is_test_code(excerpt.path)])
        # What matters most goes nearest to the task.
        paths = [excerpt.path for excerpt in (*self._briefing.suspects(attempt), *excerpts)]
        own = [excerpt for excerpt in excerpts if not is_test_code(excerpt.path)]
        code = self._visible.render(files, sorted(own, key=lambda excerpt: -paths.index(excerpt.path)))
        tests = tests and f"The tests, which you need not repeat:\n\n{tests}"
        code = code and f"The code as it is now:\n\n{code}"
        return prompts.paragraphs(tests, before, code, after)

    def _all_fit(self, files: Snapshot, excerpts: Sequence[Excerpt], room: int) -> bool:
        return estimate_tokens(self._visible.render(files, excerpts)) <= room

    def _split_to_fit(self, files: Snapshot, excerpts: Sequence[Excerpt], room: int) -> list[Excerpt]:
        """Split each excerpt that is too large into its parts, or failing that, into ranges of lines."""
        found = []
        for excerpt in (excerpt for excerpt in excerpts if self._visible.can_show(files, excerpt.path)):
            for part in [excerpt] if self._all_fit(files, [excerpt], room) else self._visible.parts(files, excerpt):
                found += [part] if self._all_fit(files, [part], room) else self._visible.line_ranges(files, part)
        return found

    def _choose_code(self, files: Snapshot, focus: Focus, room: int) -> list[Excerpt]:
        """Choose the code to show: what may have to change, and then some background."""
        needed = self._visible.fitting(files, self._split_to_fit(files, [*focus.core, *focus.followers], room), room)
        size = estimate_tokens(self._visible.render(files, needed))
        return self._visible.fitting(files, focus.background, min(room * 7 // 8, size + _BACKGROUND_TOKENS), needed)

    def _groups(self, files: Snapshot, focus: Focus, room: int) -> list[list[Excerpt]]:
        """Divide the code to change into groups that fit, unless it all does. Each repeats some of the core."""
        if self._all_fit(files, [*focus.core, *focus.followers], room):
            return []
        shared = self._visible.fitting(files, focus.core, room // 3)
        # Of a large change under repair, only the places of the errors call for an edit.
        to_edit = focus.followers if self._briefing.task.is_fix else [*focus.core, *focus.followers]
        pending = self._split_to_fit(files, to_edit, room // 2)
        pending, groups = [excerpt for excerpt in pending if excerpt not in shared], []
        while pending and len(group := self._visible.fitting(files, pending, room, shared)) > len(shared):
            groups.append(group)
            pending = [excerpt for excerpt in pending if excerpt not in group]
        return groups

    def _revise_in_parts(self, attempt: Attempt, groups: list[list[Excerpt]], before: str, after: str) -> Revision:
        """Ask about each group in turn, on top of the earlier edits. One bad reply fails them all."""
        joined = attempt
        for number, excerpts in enumerate(groups, 1):
            note = (
                f"The task is too large to show at once. This is part {number} of {len(groups)}: edit only the code "
                "shown here, where it still needs it. If none does, reply: NO CHANGE"
            )
            text = self._message(joined, before, excerpts, prompts.paragraphs(note, after))
            revision = self._converse(joined, (Message("user", text),), excerpts)
            if revision.files:
                joined = dataclasses.replace(joined, files=revision.files, discarded=None)
            elif not revision.is_empty:
                return dataclasses.replace(revision, conversation=())
        return Revision((), joined.files)

    def _converse(self, attempt: Attempt, conversation: tuple[Message, ...], excerpts: Sequence[Excerpt]) -> Revision:
        """Send the conversation, and answer requests for more code until the model edits or gives up."""
        shown = [excerpt.path for excerpt in excerpts]
        for reads in range(_MOST_READS + 1):
            prompt = Prompt(self._system, (*self._example_turns(), *conversation), self._model.output_room)
            reply = self._model.ask(prompt, self._tally)
            conversation = (*conversation, Message("assistant", reply.text.strip() or "(no reply)"))
            try:
                if reply.stop is Stop.CUT_OFF:
                    return Revision((), complaint=CUT_OFF)
                source = b"".join(attempt.files.read(path) or b"" for path in set(shown))
                proposal = read_reply(restored(reply.text, source, self._model.environment), attempt.files.entries)
                if proposal.edits:
                    return Revision(conversation, self._apply(attempt, proposal, list(dict.fromkeys(shown))))
            except EditError as error:
                return Revision(conversation, complaint=str(error))
            if proposal.reason_to_give_up:
                return Revision((), complaint=proposal.reason_to_give_up, has_given_up=True)
            if not proposal.wanted or reads == _MOST_READS:
                break
            text, more = self._answer_reads(attempt.files, proposal.wanted, conversation)
            conversation, shown = (*conversation, Message("user", text)), shown + more
        return Revision(conversation, complaint=prompts.NO_EDIT, is_empty=True)

    def _apply(self, attempt: Attempt, proposal: Proposal, shown: list[str]) -> Snapshot:
        """Apply the edits to the first files that they match: the current, the rejected or the original."""
        bases = dict.fromkeys(filter(None, [attempt.files, attempt.discarded, self._briefing.task.start]))
        misses = []
        for base in bases:
            try:
                return apply_edits(base, proposal.edits, self._visible, shown)
            except NoMatchError as miss:
                misses.append(miss)
        raise misses[0]

    def _answer_reads(
        self, files: Snapshot, names: Sequence[str], conversation: tuple[Message, ...]
    ) -> tuple[str, list[str]]:
        """Return the message that shows the code that the model asked for, and the paths in it."""
        room = self._room(*conversation) - 100
        found = {name: self._briefing.finder(files).named(name) for name in names[:10]}
        excerpts = self._split_to_fit(files, [excerpt for excerpts in found.values() for excerpt in excerpts], room)
        chosen = self._visible.fitting(files, excerpts, room)
        missing = [name[:100] for name in found if not found[name]]
        text = prompts.paragraphs(
            self._visible.render(files, chosen),
            f"Not available: {some_of(missing, 10)}." if missing else "",
            "There is no room for the rest." if len(chosen) < len(set(excerpts)) else "",
            "Now write your edit.",
        )
        return text, [excerpt.path for excerpt in chosen]

    def _room(self, *turns: Message) -> int:
        return self._model.input_room(self._system, *(turn.text for turn in (*self._example_turns(), *turns)))

    def _example_turns(self) -> list[Message]:
        turns: list[Message] = []
        for example in self._examples:
            pair = [Message("user", example.task), Message("assistant", example.reply)]
            fits = sum(estimate_tokens(turn.text) for turn in (*turns, *pair)) <= self._model.window // 5
            turns += pair if fits else []
        return turns
