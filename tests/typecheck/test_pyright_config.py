import pytest
from support.snapshots import FakeSnapshot

from rlm_cli.errors import CannotCheckError
from rlm_cli.typecheck.pyright.config import find_config


def config(files, project=""):
    return find_config(FakeSnapshot(files), project)


def test_the_nearest_config_is_used_and_its_paths_start_at_the_repository():
    files = {"pyrightconfig.json": '{"include": ["all"]}', "a/pyproject.toml": '[tool.pyright]\ninclude = ["src"]'}
    assert config(files, "a/b").settings == {"include": ["a/src"]}
    assert config(files | {"a/pyproject.toml": ""}, "a/b").settings == {"include": ["all"]}
    assert config({}).settings is None


def test_json_may_have_comments_and_trailing_commas():
    text = '{ // One\n "stubPath": "a/*b*/c", /* Two */ "defineConstant": {"URL": "x://,]",}, }'
    assert config({"pyrightconfig.json": text}).settings == {"stubPath": "a/*b*/c", "defineConstant": {"URL": "x://,]"}}


@pytest.mark.parametrize(
    ("path", "is_covered"),
    [
        ("src/a.py", True),
        ("src2/a.py", False),
        ("src/x/gen_1.py", False),
        ("src/old/a.py", False),
        ("src/.a/b.py", False),
    ],
)
def test_what_a_config_covers(path, is_covered):
    text = '{"include": ["src"], "exclude": ["**/gen_?.py"], "ignore": ["src/o*"]}'
    assert config({"pyrightconfig.json": text}).covers(path) is is_covered


def test_a_config_that_extends_itself_cannot_be_used():
    with pytest.raises(CannotCheckError, match="missing or circular"):
        config({"pyrightconfig.json": '{"extends": "pyrightconfig.json"}'})
