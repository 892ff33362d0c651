"""What the user's own pytest would have and rlm's runs lack: some variables, and some ignored files."""

import os
import re

from rlm_cli.change.ignoring import ignored
from rlm_cli.change.paths import join
from rlm_cli.checks.protocol import Context
from rlm_cli.runners.failures import Failure
from rlm_cli.runners.suite_run import Result, SuiteRun
from rlm_cli.workspace.children import child_environment

_QUOTED = re.compile(r"""['"]([^'"\n]{1,300})['"]""")


def gaps_from_withholding(context: Context, run: SuiteRun, old_failures: list[str]) -> list[str]:
    """A gap for the first of those failures that may be rlm's doing, so that it is no excuse."""
    results = run.results | run.collectors
    for id in old_failures:
        if reason := _what_is_withheld(context, results[id]):
            return [f"{id} fails on both sides, maybe only because {reason}"]
    return []


def _what_is_withheld(context: Context, result: Result) -> str:
    """A clause that names something withheld which the failure mentions, and the cure. Empty if there is none."""
    workspace, head = context.workspace, context.change.head
    for failure in result.failures:
        text = "\n".join([failure.text, *_failing_lines(context, failure)])
        for name in sorted(os.environ.keys() - child_environment().keys()):
            if re.search(rf"\b{re.escape(name)}\b", text):
                return f"rlm keeps {name} from the tests. Set a stand-in for it in a conftest, or deselect the test"
        named = {*_QUOTED.findall(text), *([failure.missing.replace(".", "/") + ".py"] if failure.missing else [])}
        for path in sorted({join(folder, name) for name in named for folder in ("", workspace.project)}):
            is_in_the_repository = path and not path.startswith(("/", "../")) and path.isprintable()
            is_tracked = path in context.change.base.entries or path in head.entries
            if is_in_the_repository and not is_tracked and _is_left_out(context, path):
                return f"rlm does not copy the ignored {path}. List it under `carry`"
    return ""


def _failing_lines(context: Context, failure: Failure) -> list[str]:
    change = context.change
    return [
        change.place(frame.path, frame.line).source for frame in failure.frames if frame.path in change.head.entries
    ]


def _is_left_out(context: Context, path: str) -> bool:
    change = context.change
    copy = context.workspace.copy(change.head, "tests").root
    is_there = os.path.exists(change.repository.root / path) and not os.path.lexists(copy / path)
    return is_there and bool(ignored(change.repository, [path]))
