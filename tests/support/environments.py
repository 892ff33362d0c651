"""Real virtual environments, made quickly by linking packages from the one that runs these tests."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
BUILDERS = ("setuptools", "hatchling", "editables", "pathspec", "trove-classifiers", "tomlkit")


def make_environment(folder, packages=PYTEST, python=sys.executable):
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    site = site_of(folder / "bin/python")
    for name in packages:
        found = distribution(name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(found.locate_file(top))
    return folder / "bin/python"


def site_of(python):
    return next(python.parent.parent.glob("lib/python*/site-packages"))


def pip_install(python, *arguments):
    command = [sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-build-isolation"]
    done = subprocess.run([*command, "--no-deps", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def other_python(*versions):
    """An interpreter of one of these versions from PATH or pyenv. Skips the test if there is none."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for version in versions:
        for python in [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]:
            if python and subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
                return python
    return pytest.skip(f"needs Python {' or '.join(versions)}")
