"""Carrying the base's tests through the renames and moves that the change makes to the code."""

import ast
import difflib
import re

from rlm_cli.analysis.imports import imports_of
from rlm_cli.analysis.module_names import module_name
from rlm_cli.analysis.scopes import assigned_in, bound_by, free_names
from rlm_cli.analysis.syntax import parse
from rlm_cli.checks.integrity.renames import Renames

_NAME_OR_TEXT = re.compile(
    r"""(?P<text>(?P<quote>['"])(\\.|(?!(?P=quote)).)*(?P=quote))|(?P<name>\w+)(?P<equals>\s*=(?!=))?"""
)
_LOOKS_UP_BY_NAME = re.compile(r"patch|attr\(|spy\(|import_module|importorskip")


class Carrier:
    def __init__(self, renames: Renames) -> None:
        self._renames, self._change = renames, renames.change

    def carried(self, old: bytes, new: bytes, path: str | None) -> bytes:
        """`new` is the author's own version. Where it shows how a line was carried, that beats replacing blindly.

        `path` is None for text that is no module, such as a docstring.
        """
        if not self._renames.swaps:
            return old
        before, after = (text.decode(errors="surrogateescape").splitlines(keepends=True) for text in (old, new))
        lines = []
        for tag, a, b, _, _ in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            for line in before[a:b]:
                is_import = path and re.match(r"\s*(from|import)\s", line)
                lines.append(line if tag == "equal" or is_import else self._as_in(line, after) or self._blindly(line))
        text = "".join(lines).encode(errors="surrogateescape")
        return self._with_authors_imports(self._with_new_imports(text, old, path), new) if path else text

    def _as_in(self, line: str, candidates: list[str]) -> str | None:
        indent = line[: len(line) - len(line.lstrip())]
        # A name that the code also holds as text may be what the test expects, and then it must stay.
        quoted = set(re.findall(r"['\"](\w+)['\"]", line))
        if quoted & self._change.words_used_as_text and not _LOOKS_UP_BY_NAME.search(line):
            return None
        for form in dict.fromkeys((line, self._with_new_paths(line))):
            parts = re.findall(r"\w+|\S", form)
            for candidate in (other for other in candidates if parts and other.strip() != line.strip()):
                others = re.findall(r"\w+|\S", candidate)
                if len(parts) == len(others) and all(
                    a == b or (a, b) in self._renames.swaps for a, b in zip(parts, others, strict=True)
                ):
                    return indent + candidate.strip() + "\n"
        return None

    def _with_new_paths(self, line: str) -> str:
        def replace(found: re.Match[str]) -> str:
            parts = found[0].split(".")
            known = next(
                (end for end in range(len(parts), 0, -1) if ".".join(parts[:end]) in self._renames.dotted), None
            )
            return (
                found[0] if known is None else ".".join([self._renames.dotted[".".join(parts[:known])], *parts[known:]])
            )

        return re.sub(r"(?<![\w.])\w+(\.\w+)+", replace, line)

    def _blindly(self, line: str) -> str:
        """Text is left alone, since it may be what a test expects, unless it names what to patch."""

        def replace(found: re.Match[str]) -> str:
            if found["text"] and re.search(r"\b[rR]?[fF][rR]?$", line[: found.start()]):
                return re.sub(r"\{[^{}]+\}", lambda field: self._blindly(field[0]), found[0])
            if found["name"] in self._renames.ambiguous and line[: found.start()].endswith("."):
                return found[0]
            if found["text"]:
                is_name = _LOOKS_UP_BY_NAME.search(line) and re.fullmatch(r".[\w.]+.", found[0])
                return (
                    re.sub(
                        r"\w+", lambda word: self._renames.words.get(word[0], word[0]), self._with_new_paths(found[0])
                    )
                    if is_name
                    else found[0]
                )
            is_keyword = (
                found["equals"]
                and line[: found.start()].rstrip()[-1:] in ("(", ",", "")
                and not found["equals"].startswith(" ")
            )
            return (self._renames.keywords if is_keyword else self._renames.words).get(found["name"], found["name"]) + (
                found["equals"] or ""
            )

        return _NAME_OR_TEXT.sub(replace, line)

    def _with_new_imports(self, text: bytes, old: bytes, path: str) -> bytes:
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
            written = "; ".join(self._imports(original, path)).encode()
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

    def _imports(self, node: ast.Import | ast.ImportFrom, path: str) -> list[str]:
        written = []
        for alias in node.names:
            bound = alias.asname or alias.name
            if isinstance(node, ast.Import):
                module = self._renames.modules.get(alias.name, alias.name)
                written.append(f"import {module}" + (f" as {alias.asname}" if alias.asname else ""))
                written += [f"import {module} as {bound}"] if module != alias.name and "." not in bound else []
                continue
            home = module_name(path, self._change.base)
            source = next(imports_of(ast.Module([node], []), home, path.endswith("__init__.py"))).module
            if moved := self._renames.modules.get(f"{source}.{alias.name}"):
                written += [f"import {moved} as {name}" for name in dict.fromkeys((bound, moved.rpartition(".")[2]))]
                continue
            stays = (
                "." * node.level + (node.module or "")
                if source not in self._renames.modules
                else self._renames.modules[source]
            )
            module, name = self._renames.homes.get((source, alias.name), (stays, self._reexported(source, alias.name)))
            names = (
                ["*"] if name == "*" else [f"{name} as {each}" for each in dict.fromkeys((bound, alias.asname or name))]
            )
            written += [
                f"from {module} import {each.replace(f'{name} as {name}', name) if each.endswith(f' {name}') else each}"
                for each in names
            ]
        return written

    def _reexported(self, module: str, name: str) -> str:
        """A package hands on what its modules define, under the new name."""
        is_inside = any(home.startswith(f"{module}.") and old == name for home, old in self._renames.homes)
        return self._renames.words.get(name, name) if is_inside else name
