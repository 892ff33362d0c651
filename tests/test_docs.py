import re
import subprocess
import sys
from pathlib import Path

from rlm_cli.config.settings import READERS

DOCS = Path(__file__).parent.parent / "docs"
COMMANDS = ("verify", "refactor", "fix", "history", "optimize", "cache")


def examples(language):
    pages = "".join(page.read_text() for page in DOCS.glob("*.md"))
    return re.findall(rf"^```{language}\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)


def test_the_api_example_runs(shop):
    (example,) = examples("python")
    done = subprocess.run([sys.executable, "-c", example], cwd=shop.break_total().path, capture_output=True, text=True)
    assert done.stdout == "failed ['tests/test_cart.py::test_total']\n"


def test_the_config_examples_are_accepted(shop):
    codes = [
        shop.write({"pyproject.toml": text}).rlm("verify", "--only", "imports").returncode for text in examples("toml")
    ]
    assert set(codes) == {0}


def test_every_flag_and_key_is_in_the_manual(shop):
    flags = set(
        re.findall(r"^  (--[a-z-]+)", "".join(shop.rlm(command, "--help").stdout for command in COMMANDS), re.MULTILINE)
    ) - {"--help"}
    page = "".join((DOCS / name).read_text() for name in ("usage.md", "repair.md", "search.md", "speed.md"))
    assert len(flags) > 10
    assert [name for name in (*flags, *READERS) if not re.search(rf"`(--)?{name}\b", page)] == []
