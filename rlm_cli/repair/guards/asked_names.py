"""Holds a patch to the names that its request gives to new things, which a weak judge does not read closely."""

import re

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.task import Task

_THING = r"\b(?:function|helper|method|\w*class|constant|variable|parameter|argument|module|file|enum|property|type)"
# After "named" any word is a name. Elsewhere it has to look like code.
_NAMED = re.compile(
    rf"""{_THING},? (?:(?:named |called (?=[`'"]))[`'"]?(\w+)|(?:called )?[`'"]?(\w*(?:_|[a-z][A-Z])\w*))"""
    r"(?![\w/-]|\.(?!py\b)\w)"
)


def missing_names(task: Task, files: Snapshot) -> list[str]:
    """List the names that the request introduces and that no file of the patch has, in its path or its text."""
    if task.is_fix or not (asked := dict.fromkeys(map("".join, _NAMED.findall(task.request)))):
        return []
    paths = [file.path for file in task.patch_alone(files).files]
    written = "\n".join(f"{path}\n{(files.read(path) or b'').decode(errors='replace')}" for path in paths)
    absent = (name for name in asked if not re.search(rf"\b{name}\b", written))
    # A name that the project had is one to work on, and perhaps to remove.
    return [name for name in absent if not _is_in(task, name)]


def _is_in(task: Task, name: str) -> bool:
    return bool(task.change.index(task.start).holding(name)) or any(name in path for path in task.start.entries)
