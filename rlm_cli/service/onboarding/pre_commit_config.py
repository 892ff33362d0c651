"""rlm's hook is spliced into the text of pre-commit's config, since a YAML writer would lay the file out anew."""

import contextlib
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from rlm_cli.errors import RlmError
from rlm_cli.service.onboarding import files
from rlm_cli.service.onboarding.installation import RUNS_RLM

NAME = ".pre-commit-config.yaml"
# Local, so that it needs no address to fetch rlm from.
_ENTRY = """\
repo: local
hooks:
  - id: rlm-verify
    name: rlm verify
    entry: rlm hook pre-commit
    language: system
    stages: [pre-commit, pre-merge-commit, manual]
    always_run: true
    pass_filenames: false
    verbose: true
"""


def add_to(path: Path, name: str) -> bool:
    """Add the hook, or return False if it is there already. An edit is used only if it parses to what is wanted."""
    text = files.read(path) or ""
    config = _parsed(text, name)
    repos = config.get("repos") or []
    if any(map(_runs_rlm, repos)):
        return False
    wanted = config | {"repos": [*repos, yaml.safe_load(_ENTRY)]}
    edited = next((edit for edit in _edits(text) if _means(edit, wanted)), None)
    if edited is None:
        raise RlmError(f"{name} is laid out in a way that rlm cannot add to", f"Add this to `repos`: {_one_line()}")
    files.save(path, edited)
    return True


def _means(text: str, wanted: object) -> bool:
    with contextlib.suppress(yaml.YAMLError):
        return yaml.safe_load(text) == wanted
    return False


def _parsed(text: str, name: str) -> dict[str, Any]:
    cure = "Correct it, with the help of `pre-commit validate-config`, and run `rlm init` again."
    try:
        config = yaml.safe_load(text) or {}
    except yaml.reader.ReaderError as error:
        raise RlmError(f"{name} is not plain UTF-8 text", "Save it as UTF-8, as pre-commit needs it.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        where = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise RlmError(f"{name} is not valid YAML{where}", cure) from error
    if not isinstance(config, dict) or not isinstance(config.get("repos") or [], list):
        raise RlmError(f"{name} has no list of `repos`", cure)
    return config


def _runs_rlm(repo: object) -> bool:
    hooks = repo.get("hooks") if isinstance(repo, dict) else None
    return isinstance(hooks, list) and any(
        hook.get("id") == "rlm-verify" or RUNS_RLM.search(str(hook.get("entry")))
        for hook in hooks
        if isinstance(hook, dict)
    )


def _edits(text: str) -> Iterator[str]:
    """Yield ways to make rlm the last hook, after any that reformat, the neatest first."""
    top = yaml.compose(text, yaml.SafeLoader)
    pairs = top.value if isinstance(top, yaml.MappingNode) else []
    key, repos = next((pair for pair in reversed(pairs) if pair[0].value == "repos"), (None, None))
    if key is None or repos is None:
        yield files.inserted(text, len(text), "repos:\n" + _block(2, 2))
        return
    start, end = repos.start_mark.index, repos.end_mark.index
    if not repos.value or isinstance(repos, yaml.ScalarNode):
        kept = text[:start].rstrip(" ")
        rest_of_line, newline, _ = text[end:].partition("\n")
        at = len(kept + rest_of_line + newline)
        yield files.inserted(kept + text[end:], at, _block(key.start_mark.column + 2, 2))
    elif repos.flow_style:
        at = repos.value[-1].end_mark.index
        yield f"{text[:at]}, {_one_line()}{text[at:]}"
    else:
        dash = repos.start_mark.column
        block = _block(dash, max(2, repos.value[-1].start_mark.column - dash))
        # The list's end is where the next key starts, past the comments that belong to that key.
        lines = text[:end].splitlines(keepends=True)
        while not lines[-1].strip() or lines[-1].lstrip().startswith("#"):
            lines.pop()
        yield from (files.inserted(text, at, block) for at in (len("".join(lines)), end))


def _block(dash: int, width: int) -> str:
    """Lay the entry out as a list item, with its dash in that column and its text `width` columns further."""
    body = textwrap.indent(_ENTRY, " " * (dash + width))
    return f"{body[:dash]}-{body[dash + 1 :]}"


def _one_line() -> str:
    return yaml.safe_dump(yaml.safe_load(_ENTRY), default_flow_style=True, sort_keys=False, width=1000).strip()
