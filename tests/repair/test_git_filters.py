"""`--apply` keeps whatever git's filters and conversions leave out of a commit, or it refuses."""

import os

import pytest

from rlm_cli.errors import RlmError
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository
from rlm_cli.repair.apply import apply_patch
from rlm_cli.repair.task import Task

PATH = "app/a.py"
FILTERS = {
    "filter.drop.clean": "sed /PRIVATE/d",
    "filter.strict.clean": "sed /PRIVATE/d",
    "filter.strict.required": "true",
    "filter.mask.clean": "sed s/hunter2/MASK/",
    "filter.tabs.clean": "expand -t4",
    "filter.tabs.smudge": "unexpand -t4",
    "filter.large.clean": "sed '1s|.*|version https://git-lfs.example.invalid/old|;2,$d'",
    "filter.large.smudge": "touch downloaded",
}
BODY = b"def old():\n    a = 1\n    return a\n"


def start(repo, attributes, files):
    for key, value in FILTERS.items():
        repo.git("config", key, value)
    repo.commit({".gitattributes": f"app/* {attributes}\n", **files})
    return Task.refactor("edit", Repository.find(repo.path, os.environ), {})


def edited(task, old=b"old", new=b"new"):
    return task.start.with_files({PATH: task.start.read(PATH).replace(old, new)})


KEPT = {
    "lines around the edit": ("filter=drop", b"# PRIVATE\ndef old():\n    PRIVATE()\n    return 1\nPRIVATE = 2"),
    "a required filter with no smudge": ("filter=strict", BODY + b"PRIVATE = 1\n"),
    "a masked value": ("filter=mask", b"KEY = 'hunter2'\n" + BODY),
    "a filter that can be undone": ("filter=tabs", b"if 1:\n\told = 1\n"),
    "an ident on the edited line": ("ident", b"old = '$Id$'\n"),
    "an ident from elsewhere": ("ident", b"# $Id: 1234 $\n" + BODY),
    "mixed line endings": ("text", b"a = 1\r\nold = 2\nb = 3\r\nc = old\r\n"),
    "LF where a checkout gives CRLF": ("eol=crlf filter=drop", BODY + b"PRIVATE = 1\n"),
    "CRLF and a filter": ("text filter=drop", (BODY + b"PRIVATE = 1\n").replace(b"\n", b"\r\n")),
}


@pytest.mark.parametrize("name", KEPT)
def test_only_the_edit_changes_the_file_on_disk(repo, name):
    attributes, content = KEPT[name]
    task = start(repo, attributes, {PATH: content})
    files = edited(task)
    apply_patch(task, files)
    assert (repo.path / PATH).read_bytes() == content.replace(b"old", b"new")
    assert snapshot.of_working_tree(task.change.repository) == files


def test_a_working_tree_encoding_is_kept(repo):
    task = start(repo, "working-tree-encoding=UTF-16LE", {PATH: "old = 'é'\n".encode("utf-16-le")})
    assert apply_patch(task, edited(task)) == []
    assert (repo.path / PATH).read_bytes() == "new = 'é'\n".encode("utf-16-le")


def test_added_code_goes_after_the_hidden_end_of_a_function(repo):
    task = start(repo, "filter=drop", {PATH: b"def f():\n    a = 1\n    PRIVATE(a)\n"})
    (notice,) = apply_patch(task, edited(task, b"a = 1\n", b"a = 1\nb = 2\n"))
    assert repo.read(PATH) == "def f():\n    a = 1\n    PRIVATE(a)\nb = 2\n"
    assert PATH in notice


@pytest.mark.parametrize("attributes", ["filter=drop", "filter=large"])
def test_hidden_content_moves_with_its_file(repo, attributes):
    task = start(repo, attributes, {PATH: BODY + b"PRIVATE = 1\n"})
    apply_patch(task, task.start.with_moved({PATH: "app/b.py"}))
    assert (repo.path / "app/b.py").read_bytes() == BODY + b"PRIVATE = 1\n"
    assert not (repo.path / PATH).exists() and not (repo.path / "downloaded").exists()


REFUSED = {
    "a masked line is edited": ("filter=mask", lambda task: edited(task, b"KEY", b"TOKEN"), "same lines"),
    "the code around a hidden line goes": ("filter=drop", lambda task: edited(task, BODY, b""), "same lines"),
    "a pointer is edited": ("filter=large", edited, "same lines"),
    "the file is deleted": ("filter=drop", lambda task: task.start.with_files({PATH: None}), "removes"),
    "the filter ends at the folder": ("filter=drop", lambda task: task.start.with_moved({PATH: "a.py"}), "stay hidden"),
    "a twin moves too": (
        "filter=drop",
        lambda task: task.start.with_moved({PATH: "app/y.py", "app/twin.py": "app/x.py"}),
        "cannot tell",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_patch_that_would_lose_or_expose_hidden_content_is_refused(repo, name):
    attributes, patch, reason = REFUSED[name]
    shared = b"KEY = 'hunter2'\n" + BODY
    task = start(repo, attributes, {PATH: shared + b"    PRIVATE(a)\n", "app/twin.py": shared})
    files, before = patch(task), repo.everything()
    with pytest.raises(RlmError, match=f"{PATH}.*{reason}.*No file was written"):
        apply_patch(task, files)
    assert repo.everything() == before
