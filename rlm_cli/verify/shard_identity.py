"""Each shard's report carries a digest of its change and settings, so that a merge can tell which belong together."""

import re

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.settings import Settings
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.results import Shard, SuiteSummary
from rlm_cli.session.cache import digest

# This also matches an empty file, which the shell may have just opened for this run's output.
_REPORT = re.compile(rb'\Z|\{\s*"schema": 1,\s*"verdict"')


def shard_of(change: CodeChange, settings: Settings, suite: SuiteSummary) -> Shard | None:
    if not settings.shard:
        return None
    gate = settings.affecting_findings(but=("python", "no_cache", "base"))  # Each shard may have its own machine.
    files = [(file, change.head.entries.get(file.path)) for file in change.files if not _is_a_report(change, file)]
    return Shard(*settings.shard, digest(change.base.tree, files, change.folder, gate), suite.listing)


def _is_a_report(change: CodeChange, file: ChangedFile) -> bool:
    """Say whether a new file is a report, as left by an earlier shard that ran in the same checkout."""
    is_new = change.is_working_tree and file.old_path is None and file.path.endswith(".json")
    return is_new and bool(_REPORT.match(change.head.read(file.path) or b""))
