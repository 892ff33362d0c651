"""This module gives the search its steps: ask a model for a patch, check it, and have it judged."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from rlm_cli.codemods import Rewrite
from rlm_cli.errors import RlmError
from rlm_cli.keys import redacted
from rlm_cli.repair.assessor import Assessor
from rlm_cli.repair.attempt import AFRESH, FATES, Assessment, Attempt, Fate, Standing, has_stalled
from rlm_cli.repair.budget.allocation import Experience, ModelTier
from rlm_cli.repair.budget.escalation import Escalation
from rlm_cli.repair.budget.ledger import Ledger
from rlm_cli.repair.budget.metered import CostTally, MeteredModel
from rlm_cli.repair.guards.asked_names import missing_names
from rlm_cli.repair.guards.shown_right import is_shown_right
from rlm_cli.repair.llm.protocol import ModelUnavailableError
from rlm_cli.repair.mechanical import rewritten
from rlm_cli.repair.outcome import Critique, Example
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.author import Author, Revision
from rlm_cli.repair.prompting.briefing import Briefing
from rlm_cli.repair.prompting.judge import PatchJudge
from rlm_cli.repair.prompting.operation_planner import OperationPlanner, operations_for
from rlm_cli.repair.search.tree import ThoughtNode
from rlm_cli.results import some_of

T = TypeVar("T")
_FIRST, _CORRECTION, _POLISH = "first attempt", "correct what failed", "meet the suggestions"
_EVIDENCE_TOKENS = 600
_PLANS_OF_OPERATIONS = 2


class UndecidedError(Exception):
    """A patch can be neither accepted nor faulted, and another would fare the same."""


@dataclass
class PatchSearch:
    """The `Problem` that the search solves. Each node's state is an `Attempt`."""

    briefing: Briefing
    assessor: Assessor
    escalation: Escalation
    models: Mapping[ModelTier, MeteredModel]
    ledger: Ledger
    examples: Sequence[Example]
    # Whether a verified patch is revised to meet more suggestions.
    polishes: bool
    costs: dict[ThoughtNode, CostTally] = field(default_factory=lambda: defaultdict(CostTally))
    # For each tree of files, the node that reached it first.
    _first_with: dict[str, ThoughtNode] = field(default_factory=dict)
    _tier: ModelTier = ModelTier.BALANCED
    _restarts: Iterator[int] = field(default_factory=itertools.count)
    _restarted_from: set[str] = field(default_factory=set)
    # The model's plan of operations once it has been carried out, and what the model says that it leaves undone.
    _planned: tuple[Rewrite, str] | None = None

    def propose(self, node: ThoughtNode) -> Sequence[str]:
        attempt: Attempt = node.state
        self._first_with.setdefault(attempt.files.tree, node)
        level = self.escalation.next_level(node.depth, self.ledger.left)
        self._tier, width = level.model_tier, level.parallel_calls
        if attempt.fate is Fate.VERIFIED:
            return [_POLISH]
        if has_stalled(node):
            return [AFRESH]
        task, planned = self.briefing.task, []
        if attempt.fate is Fate.START and not task.is_fix and operations_for(task.request):
            self._tier, self._planned = self._ask_with_fallback(self._tier, lambda model: self._plan(model, node))
            planned = [self._planned[0].description] if self._planned else []
        if width == 1:
            return planned or [_CORRECTION if node.parent else _FIRST]
        if planned and self._planned and self._assess_plan(self._planned[0]).standing is Standing.PASSING:
            return planned  # Other ways are not worth paying for yet.
        self._tier, found = self._ask_with_fallback(
            self._tier, lambda model: Author(self.briefing, model, (), self.costs[node]).plans(attempt, width)
        )
        return [*planned, *found][:width]

    def _fresh_start(self, node: ThoughtNode) -> tuple[Attempt, str]:
        """Give the files to start from, with no conversation, and an approach that makes the prompt a new one.

        Files with fewer errors than the task began with may be a step on the way, so they get one fresh start.
        """
        *attempts, start = (other.state for other in node.lineage()[1:])
        closer = (each for each in attempts if each.fate is Fate.FAILED and each.errors < start.errors)
        untried = (each for each in closer if each.files.tree not in self._restarted_from)
        best = min(untried, key=lambda each: each.errors, default=start)
        self._restarted_from.add(best.files.tree)
        return replace(best, conversation=()), prompts.fresh_approach(next(self._restarts))

    def _plan(self, model: MeteredModel, node: ThoughtNode) -> tuple[Rewrite, str] | None:
        """Ask for operations and carry them out. A plan that is refused may be corrected once."""
        planner, refusal = OperationPlanner(self.briefing, model, self.costs[node]), ""
        for _ in range(_PLANS_OF_OPERATIONS):
            try:
                plan = planner.plan(refusal)
                return (rewritten(self.assessor, plan.operations)[0], plan.still_to_do) if plan.operations else None
            except RlmError as error:
                refusal = str(error)
        return None

    def _assess_plan(self, rewrite: Rewrite) -> Assessment:
        """The edits are a codemod's, but a model chose them, so it must not have chosen what no patch may do."""
        if reasons := self.assessor.objections(rewrite.result):
            return Assessment(Standing.REJECTED, reasons=reasons)
        return self.assessor.assess(rewrite.result, rewrite)

    def _after_operations(self, node: ThoughtNode, rewrite: Rewrite, still_to_do: str) -> Attempt:
        assessment, name = self._assess_plan(rewrite), self.models[self._tier].name
        if assessment.standing is Standing.REJECTED or rewrite.result == node.state.files:
            why = self.briefing.evidence(assessment, _EVIDENCE_TOKENS)
            complaint = prompts.listed("The operations were rejected and not applied.", why) or prompts.NO_CHANGE
            return replace(node.state, fate=Fate.REJECTED, complaint=complaint, model=name)
        self._first_with.setdefault(rewrite.result.tree, node)
        attempt = Attempt(FATES[assessment.standing], rewrite.result, assessment, model=name, rewrite=rewrite)
        if missing := missing_names(self.briefing.task, rewrite.result):
            still_to_do = still_to_do or f"Add {some_of(missing)}."
        if attempt.fate is Fate.VERIFIED and still_to_do:
            critique = Critique(False, 0.5, (f"Still to do: {still_to_do}",), (), name)
            return replace(attempt, fate=Fate.NOT_AS_ASKED, critique=critique)
        return replace(attempt, fate=Fate.UNFINISHED) if attempt.fate is Fate.VERIFIED else attempt

    def develop(self, node: ThoughtNode) -> None:
        assert node.parent
        parent = node.parent.state
        approach = "" if node.thought in (_FIRST, _CORRECTION, _POLISH) else node.thought
        if node.thought == AFRESH:
            parent, approach = self._fresh_start(node)

        def write(model: MeteredModel) -> Revision:
            node.state = replace(parent, fate=Fate.UNFINISHED, complaint="", discarded=None, model=model.name)
            return Author(self.briefing, model, self.examples, self.costs[node]).revise(parent, approach)

        if self._planned and node.thought == self._planned[0].description and not node.parent.parent:
            tier, node.state = self._tier, self._after_operations(node, *self._planned)
        else:
            tier, revision = self._ask_with_fallback(self._tier, write)
            node.state = self._checked(node, revision)
        if node.state.fate is Fate.UNFINISHED:
            self.judge(node, tier)
        fate = node.state.fate
        if fate is Fate.INCONCLUSIVE:
            raise UndecidedError
        self.escalation.note(tier, fate is Fate.VERIFIED)
        node.is_terminal = (
            (fate is Fate.VERIFIED and not (self.polishes and self.briefing.unmet_suggestions(node.state)))
            or (fate is Fate.GAVE_UP and not self.escalation.passes_over(tier))
            # The search builds on the original of a duplicate, unless the duplicate is the only way on.
            or (fate is Fate.DUPLICATE and len(node.parent.children) > 1)
        )

    def is_solution(self, node: ThoughtNode) -> bool:
        return node.state.fate is Fate.VERIFIED

    def experiences(self) -> tuple[Experience, ...]:
        return tuple(replace(own, model=self.models[own.tier].name) for own in self.escalation.experiences())

    def judge(self, node: ThoughtNode, tier: ModelTier) -> None:
        """Ask a model whether a patch that passes the checks does what was asked, and set its fate."""
        tier, critique = self._ask_with_fallback(
            tier, lambda model: PatchJudge(self.briefing, model, self.costs[node]).critique(node.state)
        )
        if critique and critique.passed and critique.issues and (stronger := self.escalation.next_stronger(tier)):
            # A weak model approves nearly anything, even as it lists what is wrong.
            self.judge(node, stronger)
            return
        result = node.state.assessment and node.state.assessment.result
        is_doubted = not (critique and critique.passed) and result and not self.briefing.criteria
        if is_doubted and is_shown_right(self.briefing.task, node.state.files, result):
            node.state = replace(node.state, fate=Fate.VERIFIED, critique=critique)
        elif critique:
            fate = Fate.VERIFIED if critique.passed else Fate.NOT_AS_ASKED
            node.state = replace(node.state, fate=fate, critique=critique)
        else:
            complaint = f"the checks pass, but {self.models[tier].name} gave no readable verdict on it"
            node.state = replace(node.state, fate=Fate.INCONCLUSIVE, complaint=complaint)

    def _ask_with_fallback(self, tier: ModelTier, ask: Callable[[MeteredModel], T]) -> tuple[ModelTier, T]:
        """Ask a tier's model, or another if it is unavailable. Also return the tier that answered."""
        model = self.models[tier]
        try:
            return tier, model.refitting(lambda: ask(model))
        except ModelUnavailableError as error:
            if not (other := self.escalation.fall_back(tier, str(error))):
                raise
        return self._ask_with_fallback(other, ask)

    def _checked(self, node: ThoughtNode, revision: Revision) -> Attempt:
        """Run the checks on a revision. One that passes stays unfinished until it is judged."""
        kept, files = replace(node.state, conversation=revision.conversation), revision.files
        if files is None:
            complaint = redacted(revision.complaint, self.briefing.task.environment)
            return replace(kept, fate=Fate.GAVE_UP if revision.has_given_up else Fate.UNUSABLE, complaint=complaint)
        if files in (kept.files, self.briefing.task.start):
            # A small model that sees itself copy the code does so again.
            return replace(kept, fate=Fate.UNUSABLE, complaint=prompts.NO_CHANGE, conversation=())
        is_new = self._first_with.setdefault(files.tree, node) is node
        assessment = self.assessor.assess(files, kept.rewrite)
        if is_new and assessment.standing is not Standing.REJECTED:
            fate = Fate.UNFINISHED if assessment.standing is Standing.PASSING else FATES[assessment.standing]
            return Attempt(fate, files, assessment, None, revision.conversation, model=kept.model, rewrite=kept.rewrite)
        why = self.briefing.evidence(assessment, _EVIDENCE_TOKENS)
        said = "Your edit was rejected and not applied." if is_new else "That was tried already. Try something else."
        fate = Fate.REJECTED if is_new else Fate.DUPLICATE
        return replace(kept, fate=fate, complaint=prompts.listed(said, why) or said, discarded=files)
