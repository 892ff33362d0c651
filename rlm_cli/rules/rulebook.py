"""This module works out which rules judge a change: those of its own config, and the assertions of the base."""

import copy
import dataclasses
import math
import posixpath
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import decode_source
from rlm_cli.config.settings import RuleSources, Settings
from rlm_cli.errors import CannotCheckError, RlmError, describe_crash
from rlm_cli.git.paths import is_within, relative_to
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.rule_model import Judgement, Suggestion, SuggestionReport, SuggestionResult
from rlm_cli.rules.isolation import evaluate_apart
from rlm_cli.rules.loading import load_rules
from rlm_cli.rules.messages import EvaluatedRule
from rlm_cli.rules.specs import RuleSpec
from rlm_cli.session.run import Run


class Rulebook:
    """The rules in force for one change. Each is evaluated once, when it is first asked for."""

    def __init__(self, change: CodeChange, settings: Settings, run: Run) -> None:
        """Read the rules. Raise RlmError if one of the change's own is malformed."""
        self._change, self._judged, self._run, self._memo = change, change, run, Memo()
        self.rules = load_rules(run, change.head, settings.rule_sources)
        # Why the base's assertions are not known, if that is so. The change then cannot pass them.
        self.base_fault = ""
        base_sources = settings.base_rule_sources
        # The base's assertions that the change drops, demotes or edits stay in force until it is merged.
        self.inherited = self._inherited(base_sources, settings.rule_sources) if base_sources else []

    def about(self, other: CodeChange) -> "Rulebook":
        """Return the same rules for judging the same new code against another parent of a merge."""
        book = copy.copy(self)
        book._judged, book._memo = other, Memo()
        return book

    @property
    def has_assertions(self) -> bool:
        return bool(self.base_fault) or any(rule.required and rule.enabled for rule in (*self.rules, *self.inherited))

    def assertions(self) -> list[EvaluatedRule]:
        """Evaluate the assertions. The base's version of one is left out if it ends as the new version does."""
        own = self._evaluate("required", self._change.head, [rule for rule in self.rules if rule.required])
        outcomes = {(result.spec.id, result.is_met, bool(result.fault)) for result in own}
        old = self._evaluate("inherited", self._change.base, self.inherited)
        return own + [result for result in old if (result.spec.id, result.is_met, bool(result.fault)) not in outcomes]

    def suggestions(self) -> list[EvaluatedRule]:
        results = self._evaluate("suggested", self._change.head, [rule for rule in self.rules if not rule.required])
        return [result for result in results if result.judgement.applies]

    def report(self) -> SuggestionReport:
        return SuggestionReport(map(_scored, self.suggestions()))

    def loosened(self) -> list[tuple[RuleSpec, str]]:
        """List the base's assertions that the change weakens, each with a verb that says how."""
        own = {rule.id: rule for rule in self.rules}
        found = []
        for old in self.inherited:
            new = own.get(old.id)
            if not new or not new.enabled or not new.required:
                found.append((old, "demotes" if new and new.enabled else "turns off" if new else "drops"))
            elif _is_narrower(old.options, new.options):
                found.append((old, "narrows"))
            elif self._is_met_only_as_edited(old):
                found.append((old, "edits, so as to pass it,"))
        return found

    def _is_met_only_as_edited(self, old: RuleSpec) -> bool:
        is_met = {"old" if r.spec is old else "new": r.is_met for r in self.assertions() if r.spec.id == old.id}
        return is_met == {"old": False, "new": True}

    def _evaluate(self, key: str, source: Snapshot, rules: list[RuleSpec]) -> list[EvaluatedRule]:
        def evaluate() -> list[EvaluatedRule]:
            chosen = [rule for rule in rules if rule.enabled]
            apart = iter(evaluate_apart(self._run, source, [r for r in chosen if not r.is_built_in], self._judged))
            return [self._evaluate_in_process(rule) if rule.is_built_in else next(apart) for rule in chosen]

        return self._memo.once(key, evaluate)

    def _evaluate_in_process(self, rule: RuleSpec) -> EvaluatedRule:
        try:
            return EvaluatedRule(rule, rule.judge(self._judged))
        except Exception as error:
            return EvaluatedRule(rule, Judgement(), describe_crash(error))

    def _inherited(self, sources: RuleSources, own_sources: RuleSources) -> list[RuleSpec]:
        base, edited = self._change.base, {path for path in sources.files if self._is_edited(path)}
        if not edited and dataclasses.replace(sources, config=own_sources.config) == own_sources:
            return []
        try:
            old = load_rules(self._run, base, sources)
        except (RlmError, CannotCheckError) as error:
            # Packs hold only suggestions, so without a rule file or a `required` key no assertion is lost.
            if any(path in base.entries for path in sources.files) or "required" in repr(sources.tables):
                cause = error.cause if isinstance(error, RlmError) else error
                self.base_fault = f"the base's rules could not be read ({cause}); --config-from head does without them"
            return []
        kept = [_what_it_checks(r) for r in self.rules if r.required and r.enabled and r.file not in edited]
        return [rule for rule in old if rule.required and rule.enabled and _what_it_checks(rule) not in kept]

    def _is_edited(self, path: str) -> bool:
        """Whether the change edits a rule file, or anything that it or its helpers may import or read."""
        change, folder = self._change, posixpath.dirname(path)
        beside = (other for other in change.base.python_files if is_within(other, folder))
        helpers = {other: relative_to(other, folder).partition("/")[0].removesuffix(".py") for other in beside}
        reached = [path]
        for current in reached:
            words = set(re.findall(r"[\w-]+", decode_source(change.base.read(current) or b"")))
            if current in change.by_old_path or any(PurePosixPath(old).stem in words for old in change.by_old_path):
                return True
            reached += [other for other, name in helpers.items() if name in words and other not in reached]
        return False


def _scored(result: EvaluatedRule) -> SuggestionResult:
    said = [f"{v.path}:{v.line}: {v.message}" if v.path else v.message for v in result.judgement.violations]
    where = "; ".join(filter(None, [*said[:3], f"and {len(said) - 3:,} more" if len(said) > 3 else ""]))
    suggestion = Suggestion(result.spec.description, result.spec.judge, result.spec.weight)
    return suggestion.scored(result.is_met, f"it could not be evaluated: {result.fault}" if result.fault else where)


def _is_narrower(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether the new options cover fewer files than the old, or demand less of them."""
    old_paths, new_paths = set(old.get("paths", ())), set(new.get("paths", ()))
    return (
        not set(new.get("exclude", ())).issubset(old.get("exclude", ()))
        or not set(old.get("keywords", ())).issubset(new.get("keywords", ()))
        or (bool(new_paths) and not (old_paths and old_paths <= new_paths))
        or new.get("max", math.inf) > old.get("max", math.inf)
        or new.get("min", 0) < old.get("min", 0)
    )


def _what_it_checks(rule: RuleSpec) -> object:
    return rule.id, rule.check, dict(rule.options), rule.file
