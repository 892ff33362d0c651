"""A virtual environment laid over the project's: the same packages, but the project's code from a copy.

PYTHONPATH would not do. Editable installs get ahead of it, and tests start Python with clean environments.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from rlm_cli import probes
from rlm_cli.scratch import remove_tree
from rlm_cli.session.interpreter import Interpreter
from rlm_cli.session.layout import Layout

PYTEST_PLUGIN = "_rlm_pytest_plugin"
PYTEST_SERVER = "_rlm_pytest_server"
RECORDING_PLUGIN = "_rlm_recording"
BEHAVIOR_PACKAGE = "_rlm_behavior"
_PROBES = ("guard", "failures", "pytest_plugin", "pytest_server", "choosing", "counting", "recording")
_PYTHON_COMMAND = re.compile(r"(python|pypy)[\d.]*t?")
_LAUNCHER = "import sys\nfrom {module} import {name}\nif __name__ == '__main__':\n    sys.exit({call}())\n"


class Overlay:
    def __init__(self, folder: Path, interpreter: Interpreter, copy: Path, layout: Layout) -> None:
        self.folder = folder
        self.python = folder / "bin/python"
        self._interpreter = interpreter
        self._copy = copy
        self._layout = layout
        self._links = folder / "aliases"
        self.roots = [copy / root for root in layout.roots] + ([self._links] if layout.aliases else [])

    def write(
        self, removed: Iterable[str], mask_installed: bool, temporary: Iterable[Path], checkouts: Iterable[Path]
    ) -> None:
        """`removed` are names that are the project's on the other side only. In `temporary`, tests make folders.

        pyright runs no import hook, so `mask_installed` hides the project's installed files from view instead.
        """
        interpreter = self._interpreter
        site = self.folder / interpreter.site_layout
        remove_tree(self.folder)
        site.mkdir(parents=True)
        self.python.parent.mkdir()
        real = interpreter.executable.resolve()
        (self.folder / "pyvenv.cfg").write_bytes(
            b"home = %s\ninclude-system-site-packages = false\n" % bytes(real.parent)
        )
        for name in ("python", "python3", "python{}.{}".format(*interpreter.version)):
            (self.python.parent / name).symlink_to(real)
        for name in ("share", "etc", "include"):  # Packages look for their data below sys.prefix.
            if (interpreter.prefix / name).is_dir():
                (self.folder / name).symlink_to(interpreter.prefix / name)
        for name in _PROBES:
            shutil.copy2(probes.path(name), site / f"_rlm_{name}.py")
        bytecode = self.folder.with_name("bytecode")  # It outlasts this environment.
        bytecode.mkdir(exist_ok=True)
        (site / "__pycache__").symlink_to(bytecode)
        (site / BEHAVIOR_PACKAGE).symlink_to(probes.path("behavior").with_suffix(""))

        homes: dict[str, list[str]] = {name: [] for name in removed}
        homes |= {name: [str((self._copy / home).parent)] for name, home in self._layout.names.items()}
        for name, home in self._layout.aliases.items():
            link = self._links / name.replace(".", "/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self._copy / home)
            homes[name] = [str(link.parent)]
        sites = list(interpreter.site_folders)
        if mask_installed:
            masked = [name.split(".") for name in homes]
            sites = [_view(folder, self.folder / f"view{n}/site-packages", masked) for n, folder in enumerate(sites)]
        arguments = (
            str(self._copy),
            [*map(str, self.roots)],
            homes,
            [*map(str, sites)],
            [*self._layout.hidden],
            [*map(str, temporary)],
            [str(Path(known).resolve()) for known in (*checkouts, *interpreter.search_path, *interpreter.site_folders)],
        )
        (site / "_rlm.pth").write_text(f"import _rlm_guard; _rlm_guard.install{arguments!a}\n")

    def write_scripts(self, declared: Mapping[str, str]) -> None:
        """The environment's commands, started by this overlay's Python, and those that the side declares."""
        for name, target in declared.items():
            if entry := re.fullmatch(r"([\w.]+)\s*:\s*((\w+)[\w.]*)\s*(\[.*\])?", target):
                self._write_script(name, _LAUNCHER.format(module=entry[1], name=entry[3], call=entry[2]).encode())
        scripts = self._interpreter.scripts
        for script in scripts.iterdir() if scripts.is_dir() else ():
            if os.path.lexists(self.python.parent / script.name) or _PYTHON_COMMAND.fullmatch(script.name):
                continue
            if (body := _python_script_body(script)) is None:
                (self.python.parent / script.name).symlink_to(script)
            else:
                self._write_script(script.name, body)

    def _write_script(self, name: str, body: bytes) -> None:
        python = str(self.python)
        if re.search(r"\s", python) or len(python) > 120:  # More than a shebang line can hold.
            start = f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n"
        else:
            start = f"#!{python}\n"
        script = self.python.parent / os.path.basename(name)
        if not script.is_symlink():
            script.write_bytes(os.fsencode(start) + body)
            script.chmod(0o755)


def _python_script_body(script: Path) -> bytes | None:
    try:
        with script.open("rb") as file:
            start = file.read(1024)
            shebang = re.match(rb"#!(/bin/sh\n'''exec' .*python.*\n' '''|.*(python|pypy)[^/\n]*)\n", start)
            return start[shebang.end() :] + file.read() if shebang else None
    except OSError:
        return None


def _view(folder: Path, view: Path, masked: list[list[str]]) -> Path:
    """The folder itself or, if it holds any of the masked names, a folder of links to all the rest."""
    entries = list(folder.iterdir())
    tops = {name[0] for name in masked}

    def stem(entry: Path) -> str:
        return entry.name.removesuffix(".pyi").removesuffix(".py")

    if not any(stem(entry) in tops for entry in entries):
        return folder
    view.mkdir(parents=True)
    for entry in entries:
        inner = [name[1:] for name in masked if name[0] == stem(entry)]
        if [] in inner:
            continue
        if not inner or not entry.is_dir() or _view(entry, view / entry.name, inner) == entry:
            (view / entry.name).symlink_to(entry)
    return view
