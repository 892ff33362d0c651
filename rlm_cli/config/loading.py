"""Merging flags, variables and the config files of both sides into the settings of a run."""

import os
import posixpath
import shlex
from collections.abc import Mapping
from pathlib import Path

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.project import project_folder
from rlm_cli.config.gate import HELD_BACK, keep_gate, keep_spending
from rlm_cli.config.repair import REPAIR_READERS, RepairSettings
from rlm_cli.config.settings import READERS, RuleSources, Settings, Values, nearest, read_setting
from rlm_cli.config.toml import parse_toml, read_toml, read_toml_or_nothing, table
from rlm_cli.errors import RlmError
from rlm_cli.git import revisions, snapshot
from rlm_cli.git.paths import ancestors, join
from rlm_cli.git.repository import Repository
from rlm_cli.git.snapshot import Snapshot

# A change may not grant itself trust, nor choose a file for rlm to overwrite or a server to send a key to.
_NOT_IN_FILES = ("config-from", "report", "emit-tests", "base-url", "shard")
# Under this key, values say which file they are from.
_PATH = "(path)"
_ABOUT_RULES = (_PATH, "rules", "rule-files", "rule-packs")


def from_caller(flags: Mapping[str, object]) -> Values:
    """What whoever runs rlm asked for: flags over variables. Flags that were not given are None."""
    values = {}
    for key in READERS:
        variable = "RLM_" + key.upper().replace("-", "_")
        if flags.get(key) is not None:
            values[key] = read_setting(key, flags[key], f"--{key}")
        elif os.environ.get(variable):
            values[key] = read_setting(key, os.environ[variable], variable)
    if flags.get("only") and not flags.get("skip") and "skip" in values:
        values["skip"] = tuple(check for check in values["skip"] if check not in values["only"])
    return values


def load_settings(change: CodeChange, caller: Values) -> tuple[Settings, list[str]]:
    """The settings, and a notice for each loosening that the change was not allowed to make."""
    project = project_folder(change)
    values, gate = _from_file(change.head, project, strictly=True), {}
    at_base = _from_file(change.base, project, strictly=False)
    if caller.get("config-from") != "head":
        written = values.get("accept", ())
        values, held_back = keep_gate(at_base, values)
        old_args = at_base.get("pytest-args", ())
        is_overridden = "pytest-args" in caller or old_args == values.get("pytest-args", ())
        gate = {
            "loosened": tuple(held_back),
            "accepted-once-merged": written,
            "base-rule-sources": _rule_sources({**at_base, **caller}),
            "base-pytest-args": None if is_overridden else old_args,
        }
    if "only" in caller:
        values.pop("skip", None)
    # One more accepted finding or contract does not take back the file's.
    added = {key: (*values.get(key, ()), *caller.get(key, ())) for key in ("accept", "ensure", "assume")}
    merged = {**values, **caller, **added, **gate, "rule-sources": _rule_sources({**values, **caller})}
    notices = [HELD_BACK.format(what) for what in gate.get("loosened", ())]
    if "pytest-args" not in caller and (args := values.get("pytest-args", ())) not in ((), at_base.get("pytest-args")):
        notices.append(f"This change's config chooses the tests: pytest-args is now {shlex.join(args)}.")
    fields = {
        key.replace("-", "_"): value for key, value in merged.items() if key not in (*_ABOUT_RULES, *REPAIR_READERS)
    }
    return Settings(**fields), notices


def load_repair_settings(change: CodeChange | None, caller: Values) -> tuple[RepairSettings, list[str]]:
    values, notices = repair_values(change, caller)
    return RepairSettings(**{key.replace("-", "_"): value for key, value in values.items()}), notices


def repair_values(change: CodeChange | None, caller: Values) -> tuple[Values, list[str]]:
    """The user's own config comes last. The change under repair may not raise what is spent on it."""
    own, values, notices = _from_user_file(), {}, []
    if change:
        project = project_folder(change)
        values = _from_file(change.head, project, strictly=True)
        if caller.get("config-from") != "head":
            values, held_back = keep_spending(own, _from_file(change.base, project, strictly=False), values)
            notices = [HELD_BACK.format(what) for key, what in held_back.items() if key not in caller]
    layers = (own, values, caller)
    merged = {key: value for layer in layers for key, value in layer.items() if key in REPAIR_READERS}
    merged["criterion"] = tuple(dict.fromkeys(entry for layer in layers for entry in layer.get("criterion", ())))
    for key in ("models", "prices"):
        merged[key] = {name: value for layer in layers for name, value in layer.get(key, {}).items()}
    if caller.get("models") and "model" not in caller:
        merged.pop("model", None)
    return merged, notices


def user_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "rlm/config.toml")


def _from_user_file() -> Values:
    path = user_file()
    try:
        raw = parse_toml(path.read_bytes(), str(path))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise RlmError(f"Cannot read {path}: {error.strerror}", "Make it a readable file, or remove it.") from error
    if unknown := [key for key in raw if key not in REPAIR_READERS]:
        cure = f"It holds only the settings of models. Did you mean {nearest(unknown[0], REPAIR_READERS)!r}?"
        raise RlmError(f"Unknown key {unknown[0]!r} in {path}", cure)
    return {key: read_setting(key, value, f"{key} in {path}") for key, value in raw.items()}


def _rule_sources(values: Values) -> RuleSources:
    config = values.get(_PATH, "")
    files = tuple(dict.fromkeys(join(posixpath.dirname(config), path) for path in values.get("rule-files", ())))
    return RuleSources(
        config, tuple(dict.fromkeys(values.get("rule-packs", RuleSources.packs))), files, values.get("rules", ())
    )


def configured_base(repository: Repository, head: str | None) -> str | None:
    """The `base` in the config of the last commit, unless that would compare the branch with itself."""
    side = snapshot.of_commit(repository, repository.commit(head or "HEAD"), "HEAD")
    base = _from_file(side, repository.folder, strictly=False).get("base")
    return base if base and revisions.is_another_branch(repository, base) else None


def _from_file(side: Snapshot, project: str, strictly: bool) -> Values:
    read = read_toml if strictly else read_toml_or_nothing
    for folder in ancestors(project):
        own, shared = join(folder, "rlm.toml"), join(folder, "pyproject.toml")
        tools = table(read(side, shared), "tool")
        if own in side.entries:
            return _checked(read(side, own), own, strictly) | {_PATH: own}
        if "rlm" in tools:
            return _checked(tools["rlm"], f"[tool.rlm] of {shared}", strictly) | {_PATH: shared}
    return {}


def _checked(raw: object, where: str, strictly: bool) -> Values:
    if strictly and not isinstance(raw, dict):
        raise RlmError(f"{where} is not a table", "Write [tool.rlm] on a line of its own, with its keys below.")
    values = {}
    for key, value in table(raw).items():
        try:
            if key in _NOT_IN_FILES:
                raise RlmError(f"{key!r} cannot be set in {where}", f"Pass --{key} instead.")
            if key == "tool":
                raise RlmError(f"Unknown key 'tool' in {where}", "Put the keys at the top, with no [tool.rlm] line.")
            if key not in READERS:
                known = (name for name in READERS if name not in _NOT_IN_FILES)
                raise RlmError(f"Unknown key {key!r} in {where}", f"Did you mean {nearest(key, known)!r}?")
            values[key] = read_setting(key, value, f"{key} in {where}")
        except RlmError:
            if strictly:
                raise
    return values
