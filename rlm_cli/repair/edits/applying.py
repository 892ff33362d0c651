"""Applies all the edits of a reply to a tree, or none of them, and keeps them to files that a model may edit."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator, Sequence

from rlm_cli.analysis.module_names import module_name
from rlm_cli.analysis.syntax import DEFINITIONS, IMPORTS
from rlm_cli.editing.imports import ImportedName
from rlm_cli.editing.source import SourceText
from rlm_cli.git.paths import ancestors, is_by_product, is_python, is_test_code, join
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.edits.code import ParsedBlock, name_of, parse_lines
from rlm_cli.repair.edits.matching import NoMatchError, replaced
from rlm_cli.repair.edits.merging import Merger
from rlm_cli.repair.edits.reply import CodeBlock, Deletion, Edit, EditError, Replacement
from rlm_cli.repair.excerpts import VisibleCode
from rlm_cli.results import some_of

# The samples that the instructions show. Small models copy them into their replies.
SAMPLE_PATH = "path/to/file.py"
SAMPLE_CODE = "def name(argument):\n    return argument"
SAMPLE_SEARCH = "lines as they are"
# A comment that stands for code which the model left out.
_ELISION = re.compile(
    r"""(?ix) (^|\s) (\#|//|<!--) \W* (
        (\.\.\.|…) .* | .* (\.\.\.|…) \W*
      | (the[ ])? (rest|remainder)[ ]of[ ](the[ ]|your[ ])? (code|file|function|class|method|module|impl|body|logic) .*
      | (keep[ ])? (the[ ])? (existing|previous|other|remaining|original)[ ](code|methods|functions|logic|impl) .*
      | .* \b(unchanged|omitted|as[ ](before|above|it[ ]was)|(remains?|stays?)[ ]the[ ]same|(goes|code)[ ]here) \W*
    )$ | ^\s*…\s*$"""
)
_DEFINES = re.compile(r"\s*(async def|def|class) \w")


def apply_edits(side: Snapshot, edits: Sequence[Edit], visible: VisibleCode, shown: Sequence[str]) -> Snapshot:
    """The tree with the edits made. An edit that names no file is looked for in those that the model was `shown`."""
    edited = _EditedFiles(side, visible, shown)
    for edit in (edit for edit in edits if not _is_sample(edit)):
        if isinstance(edit, Deletion):
            edited.delete(edit.path)
        elif isinstance(edit, Replacement):
            edited.replace(edit)
        else:
            edited.merge(edit)
    return side.with_files(edited.files())


class _EditedFiles:
    """The lines of each file that the edits so far have touched. A deleted file has None."""

    def __init__(self, side: Snapshot, visible: VisibleCode, shown: Sequence[str]) -> None:
        self._side, self._visible, self._python = side, visible, visible.change.python
        self._shown = [path for path in shown if path in side.entries]
        self._lines: dict[str, list[str] | None] = {}

    def files(self) -> dict[str, bytes | None]:
        files = {}
        for path, lines in self._lines.items():
            old = self._original(path)
            if lines is not None:
                self._refuse_placeholders(path, old.split(), lines)
            files[path] = None if lines is None else _encoded(path, old, lines)
        if clash := next((path for path in files if any(map(files.get, ancestors(path)[1:]))), None):
            raise EditError(f"{clash} lies under something that you also made a file.")
        return files

    def delete(self, written: str) -> None:
        self._lines[self._existing(written)] = None

    def replace(self, edit: Replacement) -> None:
        is_creation, written = not any(line.strip() for line in edit.search), _without_sample(edit.path)
        if named := written or edit.hint:
            path = self._confined(named) if is_creation else self._existing(named)
            try:
                self._lines[path] = replaced(path, self._read(path), edit)
                return
            except NoMatchError:
                if written:
                    raise
        results = {}
        for path in [] if is_creation else self._shown:
            try:
                results[path] = replaced(path, self._read(path), edit)
            except NoMatchError:
                continue
        if not results and not is_creation:
            raise NoMatchError("The SEARCH lines are in no file that you were shown, so nothing was applied.")
        if len(results) != 1:
            raise EditError("It is not clear which file an edit is for. Write the path on the line before it.")
        self._lines |= results

    def merge(self, edit: CodeBlock) -> None:
        path = (written := _without_sample(edit.path)) and self._known(self._confined(written))
        if path and not is_python(path):
            if self._exists(path):
                raise EditError(f"{path} is not Python, so edit it with a SEARCH block.")
            self._lines[path] = edit.lines
            return
        block = ParsedBlock(edit.lines, self._python)
        block.drop_examples()
        if not path and not block.tree and not any(map(_DEFINES.match, edit.lines)):
            return  # A command, or some output.
        if not block.tree:
            raise EditError(
                f"Your code block is not valid Python, so nothing was applied: {_syntax_error(block.lines)}"
            )
        if not path and (parts := self._by_holder(block)):
            for holder, part in parts.items():
                self._merge_into(holder, part)
            return
        path = path or self._holder_of(block, edit.hint and self._known(self._confined(edit.hint)))
        if path and not self._exists(path):
            self._lines[path] = edit.lines
        elif path:
            if not is_test_code(path) and not any(name.startswith("test_") for name in self._names(path)):
                block.body = [node for node in block.body if not (name_of(node) or "").startswith("test_")]
            self._merge_into(path, block)

    def _merge_into(self, path: str, block: ParsedBlock) -> None:
        index = self._visible.change.index(self._side)
        merger = Merger(path, self._read(path), block, self._python)
        nearby = self._imports_shown_beside(path)
        self._lines[path] = merger.merged(lambda top: top in index.paths or top in index.packages, nearby)

    def _imports_shown_beside(self, path: str) -> Iterator[ImportedName]:
        """The imports of the other shown files that could stand in this one as they are. Tests lend only to tests."""
        own = module_name(path, self._side)
        for other in filter(is_python, self._shown):
            if is_test_code(path) or not is_test_code(other):
                module = parse_lines(self._read(other), self._python)
                names = ImportedName.all_in(module.body if module else ())
                yield from (name for name in names if name.module != own and not name.module.startswith("."))

    def _by_holder(self, block: ParsedBlock) -> dict[str, ParsedBlock]:
        """Split a block that has the functions of several files. Empty unless each is in exactly one file."""
        parts: dict[str, ParsedBlock] = {}
        for node in (node for node in block.body if not isinstance(node, IMPORTS)):
            holders = self._holders(block.only([node]))
            if len(holders) != 1:
                return {}
            imports = block.only([other for other in block.body if isinstance(other, IMPORTS)])
            parts.setdefault(holders[0], imports).body.append(node)
        return parts if len(parts) > 1 else {}

    def _holders(self, block: ParsedBlock) -> list[str]:
        """The shown files that define what a block does. Tests count only if it has no other definition."""
        names = {node.name for node in block.body if isinstance(node, DEFINITIONS)}
        names = {name for name in names if not name.startswith("test_")} or names or set(map(name_of, block.body))
        return [path for path in self._shown if is_python(path) and names & self._names(path)]

    def _holder_of(self, block: ParsedBlock, hint: str | None) -> str | None:
        """The file that a block without a path is for, or None if it only shows how the code is used."""
        holders = self._holders(block)
        own = [path for path in self._shown if is_python(path) and not is_test_code(path) and self._read(path)]
        defines = any(isinstance(node, DEFINITIONS) for node in block.body)
        if hint and (hint in holders or (defines and not holders and is_python(hint) and not is_test_code(hint))):
            return hint
        if len(holders) == 1 or (not holders and defines and len(own) == 1):
            return (holders or own)[0]
        if holders or defines:
            where = f": it could be {some_of(holders)}" if holders else ""
            raise EditError(
                f"It is not clear which file a code block is for{where}. Give each file its own block, after its path."
            )
        return None

    def _names(self, path: str) -> set[str]:
        pattern = r"^\s*(?:async def|def|class) (\w+)|^(\w+)\s*(?::[^=\n]*)?=(?!=)"
        return {"".join(groups) for groups in re.findall(pattern, "\n".join(self._read(path)), re.MULTILINE)}

    def _exists(self, path: str) -> bool:
        return self._lines[path] is not None if path in self._lines else path in self._side.entries

    def _original(self, path: str) -> SourceText:
        if b"\0" in (content := self._side.read(path) or b""):
            raise EditError(f"{path} is not a text file, so it cannot be edited.")
        return SourceText(content, is_python(path))

    def _read(self, path: str) -> list[str]:
        return (self._lines[path] or []) if path in self._lines else self._original(path).split()

    def _existing(self, written: str) -> str:
        path = self._known(self._confined(written))
        if not self._exists(path):
            raise EditError(f"There is no file {written}. To create one, leave the SEARCH half empty.")
        return path

    def _known(self, path: str) -> str:
        """The file that a path means, since models shorten paths or give them from the user's folder."""
        endings = [other for other in self._shown if other.endswith(f"/{path}")]
        choices = [path, join(self._visible.change.folder, path), *(endings if len(endings) == 1 else [])]
        return self._confined(next(filter(self._exists, choices), path))

    def _confined(self, written: str) -> str:
        """The path in its normal form. Raises EditError if a model may not write there."""
        path = written if written in self._side.entries else posixpath.normpath(written.replace("\\", "/"))
        parts, entries = path.split("/"), self._side.entries
        if parts[0] in ("", "..", ".") or re.match(r"~|[A-Za-z]:/", path):
            raise EditError(f"{written} is outside the repository. Give paths from its top.")
        if any(re.fullmatch(r"(\.git|git~1)[. ]*", part.lower()) for part in parts):
            raise EditError(f"{written} is under .git, which cannot be edited.")
        if not path.isprintable() or max(len(part.encode(errors="replace")) for part in parts) > 255:
            raise EditError(f"{written!r} cannot be the name of a file.")
        is_blocked = any(folder in entries for folder in ancestors(path)[1:])
        is_folder = path not in entries and any(other.startswith(f"{path}/") for other in entries)
        if is_blocked or is_folder or (path in entries and not entries[path].is_file):
            raise EditError(f"{written} is not an ordinary file of the repository, so it cannot be edited.")
        if self._visible.is_withheld(path) or (path not in entries and is_by_product(path)):
            raise EditError(f"{written} is ignored by git or may hold secrets, so it cannot be edited.")
        return path

    def _refuse_placeholders(self, path: str, old: list[str], new: list[str]) -> None:
        before, after = ({line.strip() for line in lines} for lines in (old, new))
        if not before - after:
            return
        found = next((line.strip() for line in new if line.strip() not in before and _ELISION.search(line)), None)
        stubs = [sum(bool(re.search(r"(^|:)\s*\.\.\.\s*(#.*)?$", line)) for line in lines) for lines in (old, new)]
        if found or (path.endswith(".py") and stubs[1] > stubs[0] and len(new) < len(old) + stubs[1] - stubs[0]):
            raise EditError(
                f"In {path} you replaced code by the placeholder `{found or '...'}`. Write the code out in full."
            )


def _encoded(path: str, old: SourceText, lines: list[str]) -> bytes:
    try:
        return old.encoded(old.joined(lines))
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise EditError(f"{path} is in {old.encoding}, which lacks {character}. Use an escape.") from None


def _is_sample(edit: Edit) -> bool:
    lines = edit.lines if isinstance(edit, CodeBlock) else edit.search if isinstance(edit, Replacement) else []
    return "\n".join(lines).strip() in (SAMPLE_CODE, SAMPLE_SEARCH)


def _without_sample(path: str | None) -> str | None:
    return None if path in (None, SAMPLE_PATH) else path.removeprefix(f"{posixpath.dirname(SAMPLE_PATH)}/")


def _syntax_error(lines: list[str]) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse("\n".join(lines))
    except SyntaxError as error:
        return f"{error.msg}, at `{(error.text or '').strip()}`"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error)
    return "it cannot be parsed"
