"""The rules in force for a change: those of its own config, and the assertions that the base had."""

import copy
import dataclasses
import math
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import tomli

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import decode_source, source_lines
from rlm_cli.config.settings import RuleSources, Settings, nearest
from rlm_cli.config.toml import read_toml
from rlm_cli.errors import CannotCheckError, RlmError, describe_crash
from rlm_cli.git.paths import is_within, relative_to
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.rule_model import Judgement, Suggestion, SuggestionReport
from rlm_cli.rules.isolation import NoAnswerError, evaluate_apart, rules_in
from rlm_cli.rules.messages import Evaluated
from rlm_cli.rules.specs import RuleSpec, adjusted, defined, id_in
from rlm_cli.session.run import Run


class Rulebook:
    def __init__(self, change: CodeChange, settings: Settings, workspace: Run) -> None:
        """Raises RlmError for a rule of the head that makes no sense."""
        self._change, self._workspace, self._memo = change, workspace, Memo()
        self._judged, self._unread = change, ""
        self.rules = self._read(change.head, settings.rule_sources)
        # Assertions of the base that the change drops, demotes or edits. They stay in force until it is merged.
        self.inherited = self._inherited(settings) if settings.base_rule_sources else []

    def about(self, other: CodeChange) -> "Rulebook":
        """The same rules, to judge the same head against another parent."""
        book = copy.copy(self)
        book._judged, book._memo = other, Memo()
        return book

    @property
    def has_assertions(self) -> bool:
        return bool(self._unread) or any(rule.required and rule.enabled for rule in (*self.rules, *self.inherited))

    def assertions(self) -> list[Evaluated]:
        """Where the base's version of a rule and the head's come to the same, only the head's."""
        if self._unread:
            raise CannotCheckError(self._unread)
        own = self._evaluate("required", self._change.head, [rule for rule in self.rules if rule.required])
        outcomes = {(result.spec.id, result.is_met, bool(result.fault)) for result in own}
        old = self._evaluate("inherited", self._change.base, self.inherited)
        return own + [result for result in old if (result.spec.id, result.is_met, bool(result.fault)) not in outcomes]

    def suggestions(self) -> list[Evaluated]:
        results = self._evaluate("suggested", self._change.head, [rule for rule in self.rules if not rule.required])
        return [result for result in results if result.judgement.applies]

    def report(self) -> SuggestionReport:
        return SuggestionReport(
            Suggestion(result.spec.description, result.spec.judge, result.spec.weight).scored(
                result.is_met, why_not(result)
            )
            for result in self.suggestions()
        )

    def loosened(self) -> list[tuple[RuleSpec, str]]:
        """The base's assertions that the change weakens. Other edits count if they let this very change through."""
        own = {rule.id: rule for rule in self.rules}
        found = []
        for old in self.inherited:
            new = own.get(old.id)
            if not new or not new.enabled or not new.required:
                found.append((old, "demotes" if new and new.enabled else "turns off" if new else "drops"))
            elif _is_narrower(old.options, new.options):
                found.append((old, "narrows"))
            elif {(r.spec is old, r.is_met) for r in self.assertions() if r.spec.id == old.id} == {
                (True, False),
                (False, True),
            }:
                found.append((old, "edits, so as to pass it,"))
        return found

    def _evaluate(self, key: str, source: Snapshot, rules: list[RuleSpec]) -> list[Evaluated]:
        def evaluate() -> list[Evaluated]:
            chosen = [rule for rule in rules if rule.enabled]
            apart = iter(
                evaluate_apart(self._workspace, source, [r for r in chosen if not r.is_built_in], self._judged)
            )
            return [self._here(rule) if rule.is_built_in else next(apart) for rule in chosen]

        return self._memo.once(key, evaluate)

    def _here(self, rule: RuleSpec) -> Evaluated:
        try:
            return Evaluated(rule, rule.judge(self._judged))
        except Exception as error:
            return Evaluated(rule, Judgement(), describe_crash(error))

    def _inherited(self, settings: Settings) -> list[RuleSpec]:
        sources = settings.base_rule_sources
        assert sources
        edited = {path for path in sources.files if self._is_edited(path)}
        if not edited and dataclasses.replace(sources, config="") == dataclasses.replace(
            settings.rule_sources, config=""
        ):
            return []
        try:
            old = self._read(self._change.base, sources)
        except (NoAnswerError, CannotCheckError) as error:
            said = error.cause if isinstance(error, RlmError) else error
            self._unread = f"the base's rules could not be read ({said}); --config-from head does without them"
            return []
        except RlmError:  # It gated nothing, and this change may be its repair.
            return []
        same = [_essence(rule) for rule in self.rules if rule.required and rule.enabled and rule.file not in edited]
        return [rule for rule in old if rule.required and rule.enabled and _essence(rule) not in same]

    def _is_edited(self, path: str) -> bool:
        """The file, or something that it may import or read, directly or through the files beside it."""
        change, folder = self._change, posixpath.dirname(path)
        beside = [other for other in change.base.python_files if is_within(other, folder)]
        reached = [path]
        for current in reached:
            words = set(re.findall(r"[\w-]+", decode_source(change.base.read(current) or b"")))
            if current in change.by_old_path or any(PurePosixPath(old).stem in words for old in change.by_old_path):
                return True
            reached += [
                other
                for other in beside
                if other not in reached and relative_to(other, folder).partition("/")[0].removesuffix(".py") in words
            ]
        return False

    def _read(self, side: Snapshot, sources: RuleSources) -> list[RuleSpec]:
        for path in sources.files:
            if side.read(path) is None:
                raise RlmError(
                    f"The rule file {path} is not in the repository",
                    f"Add it, or correct rule-files in {sources.config}.",
                )
        specs = [defined(entry, f"{name} pack", is_built_in=True) for name in sources.packs for entry in _pack(name)]
        specs += rules_in(self._workspace, side, [path for path in sources.files if not path.endswith(".toml")])
        tables = [(path, read_toml(side, path).get("rules")) for path in sources.files if path.endswith(".toml")]
        entries = [
            found
            for path, table in (*tables, (sources.config, list(sources.tables)))
            for found in _placed(side, path, table)
        ]
        specs += [defined(entry, where) for entry, where in entries if "check" in entry]
        rules = {spec.id: spec for spec in specs}
        changes = [(id_in(entry, where), entry, where) for entry, where in entries if "check" not in entry]
        _refuse_twins([(spec.id, spec.origin) for spec in specs])
        _refuse_twins([(id, where) for id, _, where in changes])
        for id, entry, where in changes:
            if id not in rules:
                hint = f"Did you mean {nearest(id, rules)}? " if rules else ""
                raise RlmError(
                    f"The entry at {where} adjusts {id}, which is no rule", f"{hint}A new rule needs a `check`."
                )
            rules[id] = adjusted(rules[id], entry, where)
        return list(rules.values())


def why_not(result: Evaluated) -> str:
    if result.fault:
        return f"it could not be evaluated: {result.fault}"
    said = [f"{v.path}:{v.line}: {v.message}" if v.path else v.message for v in result.judgement.violations]
    return "; ".join(filter(None, [*said[:3], f"and {len(said) - 3:,} more" if len(said) > 3 else ""]))


def _is_narrower(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    lists = {key: (set(old.get(key, ())), set(new.get(key, ()))) for key in ("exclude", "paths", "keywords")}
    return (
        not lists["exclude"][1] <= lists["exclude"][0]
        or not lists["keywords"][0] <= lists["keywords"][1]
        or (bool(lists["paths"][1]) and not (lists["paths"][0] and lists["paths"][0] <= lists["paths"][1]))
        or new.get("max", math.inf) > old.get("max", math.inf)
        or new.get("min", 0) < old.get("min", 0)
    )


def _essence(rule: RuleSpec) -> object:
    return rule.id, rule.check, dict(rule.options), rule.file


def _pack(name: str) -> list[dict[str, Any]]:
    """In a wheel the packs are inside the package; in a checkout they are beside it."""
    package = Path(__file__).parent.parent
    folder = next(path for path in (package / "_rule_packs", package.parent / "rules") if path.is_dir())
    known = sorted(file.stem for file in folder.glob("*.toml"))
    if name not in known:
        raise RlmError(f"There is no rule pack called {name}", f"In rule-packs, choose among {', '.join(known)}.")
    return tomli.loads((folder / f"{name}.toml").read_text(encoding="utf-8"))["rules"]


def _placed(side: Snapshot, path: str, entries: object) -> Iterator[tuple[Mapping[str, Any], str]]:
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise RlmError(f"{path} has no list of rules", "Start each rule with [[rules]] on a line of its own.")
    lines = source_lines(side.read(path) or b"") if entries else []
    starts = [n for n, line in enumerate(lines, 1) if re.match(r"\s*\[\[\s*(tool\.rlm\.)?rules\s*\]\]", line)]
    for index, entry in enumerate(entries):
        yield entry, f"{path}:{starts[index]}" if len(starts) == len(entries) else f"{path}, rule {index + 1}"


def _refuse_twins(places: list[tuple[str, str]]) -> None:
    seen: dict[str, str] = {}
    for id, where in places:
        if id in seen:
            cure = "Give one another id. To adjust a rule, write one entry with its id and no `check`."
            raise RlmError(f"Duplicate rule id {id}, at {where} and at {seen[id]}", cure)
        seen[id] = where
