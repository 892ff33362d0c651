import pytest
from support.snapshots import FakeSnapshot

from rlm_cli.session.manifests import inline_requirements, read_manifest

# The files, and then the required, optional and development requirements that they declare.
CASES = {
    "pyproject": (
        {
            "pyproject.toml": """
                project = {dependencies = ["a>1", "not valid"], optional-dependencies = {fast = ["b"], docs = ["c"]}}
                dependency-groups = {lint = ["d", {include-group = "other"}]}
                tool.hatch.envs.default.extra-dependencies = ["e"]
                """,
            "requirements.txt": "f\n",
        },
        ("a>1", "b", "c d e f"),
    ),
    "poetry": (
        {
            "pyproject.toml": """
                [tool.poetry]
                dependencies = {python = "^3.9", a = "^1.2", b = {version = "*", optional = true}}
                group.test.dependencies = {c = "1"}
                """
        },
        ("a>=1.2", "b", "c"),
    ),
    "setup.cfg": (
        {"setup.cfg": "[options]\ninstall_requires =\n a\ntests_require = c\n[options.extras_require]\nfast = b\n"},
        ("a", "b", "c"),
    ),
    "setup.py that computes its list": (
        {"setup.py": "NEEDS = ['b']\nsetup(install_requires=NEEDS, tests_require=['c'])\n", "requirements.txt": "a\n"},
        ("a", "b", "c"),
    ),
    "requirements that include each other": (
        {
            "requirements.txt": "a==1 \\\n  --hash=sha256:0\n-r more.txt\n",
            "more.txt": "-e git+file:///b#egg=b\n--requirement=requirements.txt\n",
            "requirements/gpu.txt": "c  # Why\n",
            "requirements-dev.txt": "d\r\n".encode("utf-16"),
        },
        ("a==1 b", "c", "d"),
    ),
    "a built package that lists none": (
        {"pyproject.toml": "project.name = 'shop'\n[build-system]\n", "requirements.txt": "a\n"},
        ("", "", "a"),
    ),
    "environments": (
        {
            "Pipfile": "packages.a = '*'\ndev-packages.c = '*'\n",
            "environment.yml": "dependencies:\n  - conda-forge::b=1\n",
            "tox.ini": "[testenv]\ndeps =\n py39: d\n",
        },
        ("", "a b", "c d"),
    ),
    "broken files": ({"pyproject.toml": "[", "setup.cfg": "no section", "setup.py": "("}, ("", "", "")),
}


@pytest.mark.parametrize("case", CASES)
def test_requirements_are_read_and_grouped(case):
    files, expected = CASES[case]
    manifest = read_manifest(FakeSnapshot(files), "")
    groups = (manifest.required, manifest.optional, manifest.development)
    assert tuple(" ".join(sorted(map(str, group))) for group in groups) == expected


def test_a_script_declares_its_own():
    source = b'# /// script\r\n# dependencies = ["a>1", "b"]\r\n# ///\r\nprint("c")\r\n'
    assert [*map(str, inline_requirements(source))] == ["a>1", "b"]
