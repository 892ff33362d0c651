"""Carrying the base's tests through the renames and moves that the change makes to the code."""

import ast
import difflib
import re
from collections import defaultdict

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_test_code
from rlm_cli.change.program import Program
from rlm_cli.change.scopes import assigned_in, bound_by, free_names
from rlm_cli.change.signatures import pair_parameters
from rlm_cli.change.syntax import parse

_NAME_OR_TEXT = re.compile(
    r"""(?P<text>(?P<quote>['"])(\\.|(?!(?P=quote)).)*(?P=quote))|(?P<name>\w+)(?P<equals>\s*=(?!=))?"""
)
_LOOKS_UP_BY_NAME = re.compile(r"patch|attr\(|spy\(|import_module|importorskip")
_ALIAS = """

def __getattr__(name, moved={moved!r}, before=globals().get("__getattr__")):
    if name in moved:
        return getattr(__import__("importlib").import_module(moved[name][0]), moved[name][1])
    if before:
        return before(name)
    raise AttributeError(name)
"""


class Renames:
    def __init__(self, change: CodeChange) -> None:
        self._change = change
        self._words: dict[str, str] = {}
        self._keywords: dict[str, str] = {}
        self._modules: dict[str, str] = {}
        # The new module and name of each top-level symbol that has either.
        self._homes: dict[tuple[str, str], tuple[str, str]] = {}
        base, head = Program(change, change.base, True), Program(change, change.head, False)
        for old, new in change.pairs.forward.items():
            if is_test_code(old.path) or (old.name == new.name and old.content == new.content):
                continue
            if not old.qualname:
                self._modules |= {old.module: new.module} if old.module != new.module else {}
                continue
            self._words |= {old.short_name: new.short_name} if old.short_name != new.short_name else {}
            self._homes |= (
                {(old.module, old.qualname): (new.module, new.qualname)}
                if old.name != new.name and not old.owner and not new.owner
                else {}
            )
            if (before := base.function(old)) and (after := head.function(new)):
                self._keywords |= pair_parameters(before.args, after.args).renamed
            elif old.owner and old.short_name != new.short_name:  # A field, which the constructor takes by name.
                self._keywords[old.short_name] = new.short_name
        self._dotted = self._modules | {".".join(old): ".".join(new) for old, new in self._homes.items()}
        moves = [*self._modules.items(), *((old[0], new[0]) for old, new in self._homes.items())]
        self._swaps = {*self._words.items(), *self._keywords.items()}
        self._swaps |= {(a, b) for old, new in moves for a in old.split(".") for b in new.split(".")}

    def carried(self, old: bytes, new: bytes, is_module: bool) -> bytes:
        """`new` is the author's own version. Where it shows how a line was carried, that beats replacing blindly."""
        if not self._swaps:
            return old
        before, after = (text.decode(errors="surrogateescape").splitlines(keepends=True) for text in (old, new))
        lines = []
        for tag, a, b, _, _ in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            for line in before[a:b]:
                is_import = is_module and re.match(r"\s*(from|import)\s", line)
                lines.append(line if tag == "equal" or is_import else self._as_in(line, after) or self._blindly(line))
        text = "".join(lines).encode(errors="surrogateescape")
        return self._with_authors_imports(self._with_new_imports(text, old), new) if is_module else text

    def aliases(self) -> dict[str, bytes]:
        """To add to each module that lost a symbol to another, for tests that say `module.name`."""
        change, moved = self._change, defaultdict(dict)
        for old, new in change.pairs.forward.items():
            if (old.module, old.qualname) in self._homes and (path := change.new_path(old.path)) and path != new.path:
                moved[path] |= dict.fromkeys((old.qualname, new.qualname), (new.module, new.qualname))
        return {path: _ALIAS.format(moved=names).encode() for path, names in moved.items() if path.endswith(".py")}

    def _as_in(self, line: str, candidates: list[str]) -> str | None:
        indent = line[: len(line) - len(line.lstrip())]
        for form in dict.fromkeys((line, self._with_new_paths(line))):
            parts = re.findall(r"\w+|\S", form)
            for candidate in (other for other in candidates if parts and other.strip() != line.strip()):
                others = re.findall(r"\w+|\S", candidate)
                if len(parts) == len(others) and all(
                    a == b or (a, b) in self._swaps for a, b in zip(parts, others, strict=True)
                ):
                    return indent + candidate.strip() + "\n"
        return None

    def _with_new_paths(self, line: str) -> str:
        def replace(found: re.Match[str]) -> str:
            parts = found[0].split(".")
            known = next((end for end in range(len(parts), 0, -1) if ".".join(parts[:end]) in self._dotted), None)
            return found[0] if known is None else ".".join([self._dotted[".".join(parts[:known])], *parts[known:]])

        return re.sub(r"(?<![\w.])\w+(\.\w+)+", replace, line)

    def _blindly(self, line: str) -> str:
        """Text is left alone, since it may be what a test expects, unless it names what to patch."""

        def replace(found: re.Match[str]) -> str:
            if found["text"]:
                is_name = _LOOKS_UP_BY_NAME.search(line) and re.fullmatch(r".[\w.]+.", found[0])
                return (
                    re.sub(r"\w+", lambda word: self._words.get(word[0], word[0]), self._with_new_paths(found[0]))
                    if is_name
                    else found[0]
                )
            is_keyword = (
                found["equals"]
                and line[: found.start()].rstrip()[-1:] in ("(", ",", "")
                and not found["equals"].startswith(" ")
            )
            return (self._keywords if is_keyword else self._words).get(found["name"], found["name"]) + (
                found["equals"] or ""
            )

        return _NAME_OR_TEXT.sub(replace, line)

    def _with_new_imports(self, text: bytes, old: bytes) -> bytes:
        """Each name is bound both as it was and as it now is, since lines may use either."""
        trees = [parse(source, self._change.python) for source in (text, old)]
        statements = [
            [n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)] if tree else [] for tree in trees
        ]
        lines = text.splitlines(keepends=True)
        for node, original in sorted(
            zip(*statements, strict=False), key=lambda pair: (-pair[0].lineno, -pair[0].col_offset)
        ):
            end = node.end_lineno or node.lineno
            written = "; ".join(self._imports(original)).encode()
            rest = lines[end - 1][node.end_col_offset :]
            lines[node.lineno - 1 : end] = [
                lines[node.lineno - 1][: node.col_offset] + written + rest,
                *[b"\n"] * (end - node.lineno),
            ]
        return b"".join(lines)

    def _with_authors_imports(self, text: bytes, new: bytes) -> bytes:
        """A line that the author carried may use a name that only the author's imports bind."""
        ours, theirs = (parse(source, self._change.python) for source in (text, new))
        imports = [
            [n for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom)] if tree else []
            for tree in (ours, theirs)
        ]
        if not ours or not imports[0]:
            return text
        missing = {name for node in ours.body for name in free_names(node)} - set(assigned_in(ours.body))
        added = []
        for node in imports[1]:
            for alias in (alias for alias in node.names if missing.intersection(bound_by(alias))):
                one = (
                    ast.Import([alias])
                    if isinstance(node, ast.Import)
                    else ast.ImportFrom(node.module, [alias], node.level)
                )
                added.append(f"; {ast.unparse(one)}".encode())
        last, lines = imports[0][-1], text.splitlines(keepends=True)
        line = (last.end_lineno or last.lineno) - 1
        lines[line] = lines[line][: last.end_col_offset] + b"".join(added) + lines[line][last.end_col_offset :]
        return b"".join(lines)

    def _imports(self, node: ast.Import | ast.ImportFrom) -> list[str]:
        written = []
        for alias in node.names:
            bound = alias.asname or alias.name
            if isinstance(node, ast.Import):
                module = self._modules.get(alias.name, alias.name)
                written.append(f"import {module}" + (f" as {alias.asname}" if alias.asname else ""))
                written += [f"import {module} as {bound}"] if module != alias.name and "." not in bound else []
                continue
            source = self._absolute(node)
            if moved := self._modules.get(f"{source}.{alias.name}"):
                written += [f"import {moved} as {name}" for name in dict.fromkeys((bound, moved.rpartition(".")[2]))]
                continue
            stays = "." * node.level + (node.module or "") if source not in self._modules else self._modules[source]
            module, name = self._homes.get((source, alias.name), (stays, self._reexported(source, alias.name)))
            names = (
                ["*"] if name == "*" else [f"{name} as {each}" for each in dict.fromkeys((bound, alias.asname or name))]
            )
            written += [
                f"from {module} import {each.replace(f'{name} as {name}', name) if each.endswith(f' {name}') else each}"
                for each in names
            ]
        return written

    def _absolute(self, node: ast.ImportFrom) -> str:
        """Tests inside a package import relatively. The module that ends that way is the one meant."""
        known = [*self._modules, *(module for module, _ in self._homes)] if node.level else []
        return next((module for module in known if module.endswith(f".{node.module}")), node.module or "")

    def _reexported(self, module: str, name: str) -> str:
        """A package hands on what its modules define, under the new name."""
        is_inside = any(home.startswith(f"{module}.") and old == name for home, old in self._homes)
        return self._words.get(name, name) if is_inside else name
