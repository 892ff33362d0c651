from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from support.sample import write_files

from rlm_cli.session.dependencies import Dependencies
from rlm_cli.session.installed import installed_distributions
from rlm_cli.session.manifests import Manifest


@pytest.fixture
def dependencies(tmp_path):
    installed = {
        "web": ("web/__init__.py", "Requires-Dist: core\nRequires-Dist: speed; extra == 'fast'\n"),
        "bundle": ("bundle-2.dist-info/RECORD", "Requires-Dist: core\nRequires-Dist: not valid\n"),
        "core": ("acme/core/__init__.py", ""),
        "speed": ("_speed.cpython-311.so", ""),
    }
    for name, (file, requires) in installed.items():
        files = {"RECORD": f"{file},,\n", "METADATA": f"Name: {name}\nVersion: 2\n{requires}"}
        write_files(tmp_path / f"{name}-2.dist-info", files)
    python = SimpleNamespace(name="Python 3.11.0", markers={"python_full_version": "3.11.0", "python_version": "3.11"})
    return Dependencies(python, installed_distributions([tmp_path]))


@pytest.mark.parametrize(
    ("requirement", "module", "expected"),
    [
        ("web", "web.views", True),
        ("web", "acme.core", False),
        ("web", "_speed", False),
        ("web[fast]", "_speed", True),
        ("bundle", "acme.core", True),
        ("Pillow", "PIL.Image", True),
        ("python-dateutil", "dateutil", True),
        ("PyYAML", "yaml", True),
        ("requests", "yaml", False),
    ],
)
def test_which_modules_a_requirement_declares(dependencies, requirement, module, expected):
    assert dependencies.declares([Requirement(requirement)], module) is expected


def test_only_requirements_that_the_change_touches_are_held_against_the_environment(dependencies):
    before = Manifest(required=[*map(Requirement, ["old", "core<2"])])
    added = ["old", "core", "web>2", "new", "elsewhere; python_version < '3'"]
    after = Manifest(python=">=3.12", required=[*map(Requirement, added)])
    assert dependencies.unmet(before, after) == [
        "web>2 (2 is installed)",
        "new (not installed)",
        "Python >=3.12 (this is Python 3.11.0)",
    ]
    assert dependencies.outgrown(before, after) == ["core<2"]
