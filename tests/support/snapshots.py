"""Snapshots and changes held in memory, for testing the analyses without git."""

import hashlib
import re
from textwrap import dedent
from types import SimpleNamespace

from rlm_cli import CodeChange
from rlm_cli.git.changed_files import ChangedFile, FileStatus
from rlm_cli.git.snapshot import Snapshot, TreeEntry


class FakeSnapshot(Snapshot):
    def __init__(self, files):
        contents = {
            path: text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode()
            for path, text in sorted(files.items())
            if text is not None
        }
        entries = {path: TreeEntry("100644", hashlib.sha1(text).hexdigest()) for path, text in contents.items()}
        blobs = {entries[path].id: text for path, text in contents.items()}
        repository = SimpleNamespace(blobs=blobs, is_partial=False, read_blobs=lambda ids: [blobs[id] for id in ids])
        super().__init__(repository, hashlib.sha1(repr(entries).encode()).hexdigest(), None, "memory")
        vars(self)["entries"] = entries

    def imports_from(self, module):
        pattern = rf"(?m)^[ \t]*(?:from|import) +{re.escape(module)}\b.*"
        texts = (self.read(path).decode(errors="replace") for path in self.python_files)
        return [line for text in texts for line in re.findall(pattern, text)]


def change_of(files, edits=None):
    """The change that makes those edits to those files. None deletes a file, and no file counts as renamed."""
    base, head = FakeSnapshot(files), FakeSnapshot(files | (edits or {}))
    change = CodeChange(base, head, "")
    paths = sorted(path for path in edits or {} if base.entries.get(path) != head.entries.get(path))
    vars(change)["files"] = tuple(
        ChangedFile(path, FileStatus.CHANGED if path in head.entries else FileStatus.REMOVED, path)
        if path in base.entries
        else ChangedFile(path, FileStatus.ADDED, None)
        for path in paths
    )
    return change
