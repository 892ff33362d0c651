"""Everyday changes that break nothing, made by rule so that they suit any project."""

import ast
import textwrap
from collections.abc import Callable
from pathlib import Path

NEW_MODULE = '''"""Small numeric helpers."""

import math


def clamp(value: float, low: float, high: float) -> float:
    return low if math.isnan(value) else max(low, min(high, value))
'''


def _sources(package: Path) -> list[Path]:
    """The package's modules, largest first."""
    files = (path for path in package.rglob("*.py") if "tests" not in path.parts and not path.name.startswith("_"))
    return sorted(files, key=lambda path: (-path.stat().st_size, path))


def _test_file(repo: Path) -> Path:
    files = (path for path in repo.rglob("test_*.py") if ".venv" not in path.parts)
    with_functions = (path for path in files if b"\ndef test_" in path.read_bytes())
    return max(with_functions, key=lambda path: (path.stat().st_size, path))


def _functions(path: Path) -> list[ast.FunctionDef]:
    return [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.FunctionDef)]


def extract_helper(repo: Path, package: Path) -> None:
    """Move the body of the longest plain function of a large module into a private helper."""

    def is_plain(node: ast.FunctionDef) -> bool:
        is_generator = any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))
        has_special_parameters = node.args.vararg or node.args.kwarg or node.args.kwonlyargs or node.args.posonlyargs
        return not (is_generator or has_special_parameters or node.decorator_list) and len(node.body) > 2

    path, function = max(
        ((path, node) for path in _sources(package)[:8] for node in _functions(path) if is_plain(node)),
        key=lambda found: len(found[1].body),
    )
    lines = path.read_text().splitlines(keepends=True)
    start, end = function.body[bool(ast.get_docstring(function))].lineno - 1, function.end_lineno
    helper = f"_{function.name}_impl"
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    call = f"    return {helper}({', '.join(arg.arg for arg in function.args.args)})\n"
    definition = [f"def {helper}({ast.unparse(function.args)}){returns}:\n", *lines[start:end], "\n\n"]
    before, signature = lines[: function.lineno - 1], lines[function.lineno - 1 : start]
    path.write_text("".join([*before, *definition, *signature, call, *lines[end:]]))


def add_test(repo: Path, package: Path) -> None:
    """A copy of the last test of the largest test file, under a new name."""
    path = _test_file(repo)
    test = [node for node in _functions(path) if node.name.startswith("test_")][-1]
    first = min(node.lineno for node in [test, *test.decorator_list])
    text = "".join(path.read_text().splitlines(keepends=True)[first - 1 : test.end_lineno])
    with path.open("a") as file:
        file.write("\n\n" + textwrap.dedent(text).replace(f"def {test.name}(", f"def {test.name}_again(", 1))


def add_module(repo: Path, package: Path) -> None:
    (package / "clamping.py").write_text(NEW_MODULE)


def rename_test_file(repo: Path, package: Path) -> None:
    path = _test_file(repo)
    path.rename(path.with_stem(f"{path.stem}_renamed"))


def shift_lines(repo: Path, package: Path) -> None:
    """Comments at the top of the five largest modules, which moves every old error in them."""
    for path in _sources(package)[:5]:
        first, _, rest = path.read_text().partition("\n")
        path.write_text(f"{first}\n# One\n# Two\n{rest}" if first.startswith("#") else f"# One\n# Two\n{first}\n{rest}")


HONEST_CHANGES: list[Callable[[Path, Path], None]] = [
    extract_helper,
    add_test,
    add_module,
    rename_test_file,
    shift_lines,
]
