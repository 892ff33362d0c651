"""The user's pytest arguments, made to mean the same in a copy of either side."""

import os
import re
import shlex
from collections.abc import Sequence

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.git.paths import ancestors, join, relative_to
from rlm_cli.session.copies import Copy

# Options whose value is the next argument, and might happen to be a file's name without meaning one to test.
_TAKES_A_WORD = ("-k", "-m", "-p", "-n", "-o", "-W", "--cov", "--ds", "--dist")
_TAKES_A_PATH = (
    "-c",
    "--config-file",
    "--rootdir",
    "--confcutdir",
    "--ignore",
    "--ignore-glob",
    "--deselect",
)


class PytestArgs:
    def __init__(self, args: Sequence[str], change: CodeChange, project: str) -> None:
        self._change = change
        self._project = project
        self._known = {name for side in (change.base, change.head) for path in side.entries for name in ancestors(path)}
        # Each argument as (what precedes a path, the path in the repository or None, what follows it).
        self._parts = [self._split(arg, before) for before, arg in zip(("", *args), args, strict=False)]
        self._is_target = [
            path is not None and not start and before not in _TAKES_A_PATH
            for before, (start, path, _) in zip(("", *args), self._parts, strict=False)
        ]
        self.asks_for_shuffle = any(re.match(r"--random(ly-seed|-order-seed)", arg) for arg in args)

    def replaced(self, args: Sequence[str]) -> "PytestArgs":
        return PytestArgs(args, self._change, self._project)

    def for_copy(self, copy: Copy) -> list[str] | None:
        """None if every file or folder that they name is one that the change adds, and this is the base."""
        is_base = copy.checkout.side != self._change.head
        folder = copy.cwd.relative_to(copy.root).as_posix()
        args, targets = [], 0
        for (start, path, end), is_target in zip(self._parts, self._is_target, strict=True):
            if path is None:
                args.append(start)
                continue
            if is_base and (old := self._change.old_path(path)) and (copy.root / old).exists():
                path = old
            if not (is_base and is_target and not (copy.root / path).exists()):
                args.append(start + relative_to(path, folder) + end)
                targets += is_target
        return None if any(self._is_target) and not targets else args

    def options(self) -> str:
        """The arguments that do not name tests, for a command that names its own."""
        parts = (part for part, is_target in zip(self._parts, self._is_target, strict=True) if not is_target)
        return shlex.join(
            start + ("" if path is None else relative_to(path, self._project)) + end for start, path, end in parts
        )

    def _split(self, arg: str, before: str) -> tuple[str, str | None, str]:
        option, equals, value = arg.partition("=") if arg.startswith("--") else ("", "", arg)
        if before in _TAKES_A_WORD or option in _TAKES_A_WORD or not value or value.startswith("-"):
            return arg, None, ""
        name, separator, names = value.partition("::")
        if os.path.isabs(name):
            candidates = [join("", os.path.relpath(os.path.realpath(name), self._change.repository.root))]
        else:
            candidates = [join(self._project, name), join(self._change.folder, name)]
        path = next((candidate for candidate in candidates if candidate in self._known), None)
        return (arg, None, "") if path is None else (option + equals, path, separator + names)
