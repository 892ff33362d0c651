"""Each side runs its own code, in the project's interpreter, without reaching the checkout."""

import os
import sys

import pytest
from support.environments import BUILDERS, PYTEST, make_environment, pip_install, site_of
from support.sample import Repo, detail, outcome, tally, write_files

from rlm_cli.session import carried_files
from rlm_cli.session.interpreter import InterpreterChoice

SETUPTOOLS = '[build-system]\nbuild-backend = "setuptools.build_meta"\nrequires = []\n'
HATCH = '[build-system]\nbuild-backend = "hatchling.build"\nrequires = []\n'
# The package's folder, the build configuration, and pip's options.
INSTALLS = {
    "editable src": ("src/shop", SETUPTOOLS, ["-e"]),
    "editable flat, by import hook": ("shop", SETUPTOOLS, ["-e"]),
    "editable strict": ("src/shop", SETUPTOOLS, ["--config-settings=editable_mode=strict", "-e"]),
    "editable hatch": ("src/shop", HATCH, ["-e"]),
    "editable under another name": ("lib", SETUPTOOLS + '[tool.setuptools.package-dir]\nshop = "lib"\n', ["-e"]),
    "regular src": ("src/shop", SETUPTOOLS, []),
    "regular flat": ("shop", HATCH, []),
    "regular in an odd folder": (
        "code/shop",
        HATCH + '[tool.hatch.build]\nsources = ["code"]\nonly-include = ["code"]\n',
        [],
    ),
}
TESTS = """
import importlib, subprocess, sys
from shop.cart import total

def test_here():
    assert total([]) == 0

def test_child_with_a_clean_environment():
    subprocess.run([sys.executable, "-c", "import shop.cart; assert not shop.cart.total([])"], env={}, cwd="/", check=True)

def test_command():
    subprocess.run(["shop-check"], cwd="/", check=True)

def test_deleted():
    import shop.extra
"""


@pytest.mark.parametrize("style", INSTALLS)
@pytest.mark.long_table
def test_each_side_imports_its_own_code(repo, monkeypatch, style):
    folder, build, options = INSTALLS[style]
    project = '[project]\nname = "shop"\nversion = "1"\nscripts = {shop-check = "shop.cart:check"}\n'
    cart = Repo.SHOP["shop/cart.py"] + "def check():\n    return total([])\n"
    repo.commit({"pyproject.toml": project + build, f"{folder}/__init__.py": "", f"{folder}/cart.py": cart})
    repo.commit({f"{folder}/extra.py": "A = 1\n", "tests/test_it.py": TESTS})
    pip_install(make_environment(repo.path / ".venv", PYTEST + BUILDERS), *options, repo.path)
    monkeypatch.delenv("VIRTUAL_ENV")
    # The checkout and the install keep the deleted module, and the good code.
    repo.break_total(f"{folder}/cart.py").git("add", f"{folder}/cart.py")
    repo.git("rm", "--cached", f"{folder}/extra.py")
    repo.edit(f"{folder}/cart.py", " + 1", "")
    names = ["child_with_a_clean_environment", "command", "deleted", "here"]
    expected = [
        "failed",
        *(f"test-fails tests/test_it.py::test_{name}" for name in names),
        "type-error tests/test_it.py:14",
    ]
    assert outcome(repo.verify(["types", "tests", "imports"], repo.change(staged=True))) == expected


def test_a_namespace_is_shared_with_third_parties(repo, tmp_path):
    python = make_environment(tmp_path / "env")
    write_files(site_of(python), {"acme/theirs/__init__.py": "", "acme/ours/__init__.py": "N = 1\n"})
    test = "import acme.theirs, acme.ours\ndef test():\n    assert acme.ours.N == 1\n"
    repo.commit({"src/acme/ours/__init__.py": "N = 1\n", "tests/test_it.py": test}).edit(
        "src/acme/ours/__init__.py", "1", "2"
    )
    assert outcome(repo.verify("tests", python=python)) == ["failed", "test-fails tests/test_it.py::test"]


def test_pythonpath_into_the_checkout_leads_into_the_copy(repo, monkeypatch):
    repo.commit({name.replace("shop/", "code/shop/"): text for name, text in Repo.SHOP.items()})
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "code"))
    assert repo.break_total("code/shop/cart.py").verify("tests").verdict == "failed"


def test_code_that_still_comes_from_the_checkout_is_inconclusive(shop):
    test = f"import sys\nsys.path.insert(0, {str(shop.path / 'my-lib')!r})\nimport rates\ndef test(): ...\n"
    result = (
        shop.commit({"my-lib/rates.py": "", "tests/test_it.py": test})
        .append("my-lib/rates.py", "A = 1\n")
        .verify("tests")
    )
    assert outcome(result) == ["inconclusive"]
    assert "rates" in detail(result, "tests-pass")


def test_a_copy_has_what_tests_expect_and_no_model_key(shop, monkeypatch):
    test = """
        import os, subprocess
        def test():
            import shop._version
            assert open(".env").read() + open("data/a/b.csv").read() + open("build/wanted").read() == "123"
            assert subprocess.check_output(["git", "describe", "--tags"]).strip() == b"v1"
            assert not os.path.exists("build/other") and "ANTHROPIC_API_KEY" not in os.environ
            open("absolute/written", "w").close()
            subprocess.run(["git", "commit", "--allow-empty", "-m", "From a test"], check=True)
        """
    (shop.path / "absolute").symlink_to(shop.path / "shop")
    shop.append("pyproject.toml", '[tool.rlm]\ncarry = ["build/want*"]\n')
    shop.commit({".gitignore": "_version.py\n.env\ndata/\nbuild/\n", "tests/test_it.py": test}).git("tag", "v1")
    shop.write({"shop/_version.py": "", ".env": "1", "data/a/b.csv": "2", "build/wanted": "3", "build/other": ""})
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    before = shop.append("shop/cart.py", "# Note\n").everything()
    assert tally(shop.verify("tests")) == "2 passed"
    assert shop.everything() == before


def test_files_too_large_to_carry_are_named_when_tests_fail_on_both_sides(shop, monkeypatch):
    monkeypatch.setattr(carried_files, "_MOST_BYTES_EACH", 3)
    shop.commit({".gitignore": "*.db\n", "tests/test_it.py": "def test():\n    open('big.db')\n"})
    (notice,) = shop.write({"big.db": "12345", "README": ""}).verify("tests").notices
    assert "big.db" in notice


def test_a_compiled_module_does_not_stand_in_for_its_changed_source(shop):
    shop.commit({".gitignore": "*.so\n"}).write({"shop/cart.so": "stale"})
    assert tally(shop.append("shop/cart.py", "# Note\n").verify("tests")) == "1 passed"


def interpreter_of(repo):
    return detail(repo.write({"README": "a"}).verify("imports"), "interpreter-found").partition(", ")[2]


def test_the_order_in_which_interpreters_are_found(shop, tmp_path, monkeypatch):
    on_path, poetry, uv, conda, active = (make_environment(tmp_path / name, ()) for name in "abcde")
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", f"{on_path.parent}{os.pathsep}{os.environ['PATH']}")
    assert interpreter_of(shop) == str(on_path)
    (on_path.parent / "poetry").write_text(f"#!/bin/sh\necho {poetry}\n")
    (on_path.parent / "poetry").chmod(0o755)
    assert interpreter_of(shop.write({"poetry.lock": ""})) == str(poetry)
    make_environment(shop.path / ".venv", ())
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    assert interpreter_of(shop) == ".venv/bin/python"
    for variable, python in (("UV_PROJECT_ENVIRONMENT", uv), ("CONDA_PREFIX", conda), ("VIRTUAL_ENV", active)):
        monkeypatch.setenv(variable, str(python.parent.parent))
        assert interpreter_of(shop) == str(python)


def test_pdm_is_not_started_and_its_note_is_read(shop, tmp_path, monkeypatch):
    on_path, chosen = (make_environment(tmp_path / name, ()) for name in "ab")
    (on_path.parent / "pdm").write_text("#!/bin/sh\ntouch written-by-pdm\n")
    (on_path.parent / "pdm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{on_path.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("VIRTUAL_ENV")
    assert interpreter_of(shop.write({"pdm.lock": "", ".pdm-python": str(tmp_path / "removed")})) == str(on_path)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    assert interpreter_of(shop.write({".pdm-python": f"{chosen}\n"})) == str(chosen)
    assert not (shop.path / "written-by-pdm").exists()


@pytest.mark.parametrize("place", ["repo1a2b/py_env-python3", "hooks/python-K9IU35QY"])
def test_the_environment_that_a_hook_runner_made_for_rlm_is_passed_over(shop, tmp_path, monkeypatch, place):
    own, on_path = (make_environment(tmp_path / name, ()) for name in (place, "system"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / place))
    monkeypatch.setenv("PRE_COMMIT", "1")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", os.pathsep.join([str(own.parent), str(on_path.parent), os.environ["PATH"]]))
    assert interpreter_of(shop) == str(on_path)


def test_a_broken_environment_is_inconclusive(shop, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    (shop.path / ".venv/bin").mkdir(parents=True)
    (shop.path / ".venv/bin/python").symlink_to("/gone/python")
    assert outcome(shop.break_total().verify()) == ["inconclusive"]


def test_a_test_may_scaffold_a_package_with_the_projects_name(shop):
    test = """
        import subprocess, sys
        def test(tmp_path):
            (tmp_path / "shop").mkdir()
            (tmp_path / "shop/__init__.py").write_text("MADE = 1")
            subprocess.run([sys.executable, "-c", "from shop import MADE"], cwd=tmp_path, check=True)
    """
    assert outcome(shop.write({"tests/test_scaffold.py": test}).verify("tests")) == ["passed"]


def test_an_interpreter_found_by_chance_must_be_one_that_the_project_allows(shop, monkeypatch, plain_python):
    monkeypatch.setattr("rlm_cli.session.run.detect_interpreter", lambda *_: InterpreterChoice(plain_python, "PATH"))
    shop.append("pyproject.toml", 'requires-python = ">=4"\n').commit().write({"shop/new.py": "syntax of the future\n"})
    result = shop.verify(["types", "imports"])
    assert (outcome(result), "requires Python >=4" in detail(result, "interpreter-found")) == (["inconclusive"], True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"requirements.txt": "pluggy<0.1\n"}, {"requirements.txt": "pluggy\n"}),
        ({"uv.lock": "version = 1\n"}, {"uv.lock": "version = 2\n"}),
        ({"setup.cfg": "[options.entry_points]\npytest11 =\n  a = shop\n"}, {"setup.cfg": ""}),
    ],
)
@pytest.mark.long_table
def test_once_the_environment_follows_the_change_an_old_failure_is_no_excuse(shop, before, after):
    assert outcome(shop.commit(before).write(after).verify("tests")) == ["passed"]
    shop.commit({**before, "tests/test_old.py": "def test():\n    assert False\n"})
    assert outcome(shop.write(after).verify("tests")) == ["inconclusive"]


def test_whatever_goes_into_an_extension_is_native_code(shop):
    recipe = "from setuptools import *\nmacros = [('K', '1')]\nsetup(version='1', ext_modules=[Extension('a', ['a.c'], define_macros=macros)])\n"
    shop.commit({"setup.py": recipe, "a.c": '#include "k.inc"\n', "k.inc": "1\n"})
    edits = [
        {"setup.py": recipe.replace("version='1'", "version='2'")},
        {"setup.py": recipe.replace("'K', '1'", "'K', '2'")},
        {"setup.py": recipe, "k.inc": "2\n"},
    ]
    assert [shop.write(edit).verify("tests").verdict for edit in edits] == ["passed", "inconclusive", "inconclusive"]
