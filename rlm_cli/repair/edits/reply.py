"""Reads a reply as models really write them. It may hold edits in several forms, ask to see code, or give up."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

_SEARCH = re.compile(r"\s*<{4,9} ?SEARCH>?\s*$", re.IGNORECASE)
_DIVIDER = re.compile(r"\s*={5,9}\s*$")
_REPLACE = re.compile(r"\s*>{4,9} ?REPLACE\s*$", re.IGNORECASE)
_FENCE = re.compile(r"(\s*)(`{3,}|~{3,})\s*([^`]*)$")
_THINKING = re.compile(r"\A.*^\s*</think(ing)?>|\A\s*<think(ing)?>.*?(</think(ing)?>|\Z)", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"[\s*`>-]*(READ|DELETE|GIVE[ _]UP)\b[\s:*`]*(.*)")
# A dotted name such as `shop.cart.total` is no path, so without a slash it takes a known ending.
_PATH = re.compile(r"[\w.~:@+-]*[/\\][\w./\\@+-]*\w|[\w.-]*\.(pyi?|toml|cfg|ini|txt|md|rst|json|ya?ml|html|csv|sql|sh)")
_NAMES = re.compile(r"[^\s,]+(,\s*[^\s,]+)*")
_LABEL = re.compile(r"^(file( ?name)?|path|new file)\s*:\s*", re.IGNORECASE)
_DEFINITION = re.compile(r"(async def|def|class) \w|@\w|from [\w.]+ import |import \w")
_NOT_CODE = ("bash", "sh", "shell", "console", "output")
CUT_OFF = "Your reply was cut off, so none of it was applied. Send a shorter one, with only what must change."


class EditError(Exception):
    """The reply cannot be applied. The message tells the model why."""


@dataclass(frozen=True)
class Replacement:
    """A SEARCH and REPLACE block, or a hunk of a diff."""

    path: str | None
    # Each way to read it as old lines and new lines. There are several if the text itself holds a divider.
    readings: tuple[tuple[list[str], list[str]], ...]
    # Without a path: the file of the edit before it, or one that the prose names since.
    hint: str | None = None

    @property
    def search(self) -> list[str]:
        """The old lines, in the likeliest reading."""
        return self.readings[0][0]


@dataclass(frozen=True)
class CodeBlock:
    """A new file, or definitions to merge into a module."""

    path: str | None
    lines: list[str]
    hint: str | None = None


@dataclass(frozen=True)
class Deletion:
    path: str


Edit = Replacement | CodeBlock | Deletion


@dataclass(frozen=True)
class Proposal:
    edits: tuple[Edit, ...] = ()
    # Paths and names that it asks to see.
    wanted: tuple[str, ...] = ()
    reason_to_give_up: str | None = None


def read_reply(text: str, files: Container[str]) -> Proposal:
    return _ReplyReader(_THINKING.sub("", text).replace("\r\n", "\n").split("\n"), files).proposal()


def is_fence(line: str) -> bool:
    return bool(_FENCE.match(line))


class _ReplyReader:
    """Goes through a reply line by line. Each method that reads a block returns the index of its last line."""

    def __init__(self, lines: list[str], files: Container[str]) -> None:
        self._lines, self._files = lines, files
        self._edits: list[Edit] = []
        self._wanted: list[str] = []
        self._gives_up: str | None = None
        self._path: str | None = None
        self._hint: str | None = None

    def proposal(self) -> Proposal:
        at, in_stray_fence = 0, False
        while at < len(self._lines):
            line = self._lines[at]
            if _SEARCH.match(line):
                at = self._replacement(at)
            elif _REPLACE.match(line):
                raise EditError("A >>>>>>> REPLACE line has no <<<<<<< SEARCH before it, so nothing was applied.")
            elif (fence := _FENCE.match(line)) and in_stray_fence:
                in_stray_fence = False
            elif fence:
                self._path = self._path_in(re.split(r"[\s:=]", fence[3].strip())[-1]) or self._path
                end = self._closing(at, fence)
                in_stray_fence = any(map(_SEARCH.match, self._lines[at:end]))
                at = at if in_stray_fence else self._block(at, end, fence)
            else:
                self._prose(line)
            at += 1
        if not (self._edits or self._wanted or self._gives_up):
            self._unfenced()
        return Proposal(tuple(self._edits), tuple(self._wanted), self._gives_up)

    def _prose(self, line: str) -> None:
        command = _COMMAND.match(line)
        verb, rest = (command[1], command[2].strip(" `*\"'")) if command else ("", "")
        if verb == "READ" and (rest in self._files or _NAMES.fullmatch(rest)):
            self._wanted += [name.strip(" `\"'") for name in rest.split(",")]
        elif verb == "DELETE" and (path := self._path_in(rest)):
            self._edits.append(Deletion(path))
        elif verb.startswith("GIVE"):
            self._gives_up = rest or "it gave no reason"
        elif path := self._path_in(line):
            self._path = path
        elif len(named := {word for word in re.findall(r"[\w./-]*\w", line) if word in self._files}) == 1:
            self._hint = named.pop()

    def _add(self, edit: Replacement | CodeBlock) -> None:
        self._edits.append(replace(edit, hint=self._hint))
        self._path, self._hint = None, edit.path or self._hint

    def _path_in(self, line: str) -> str | None:
        """The path, if the line is one and nothing else but Markdown decoration."""
        bare = re.sub(r"\s*\([^()]*\)$", "", re.sub(r"^\s*(#+|-|\d+\.)\s+", "", line).strip(" \t*`\"':"))
        bare = _LABEL.sub("", bare.replace("**", "")).strip(" \t*`\"':")
        return bare if bare in self._files or (len(bare) < 300 and _PATH.fullmatch(bare)) else None

    def _closing(self, start: int, fence: re.Match[str]) -> int:
        """The index of the fence that closes a block. One that is indented further lies in a docstring."""
        for at in range(start + 1, len(self._lines)):
            other = _FENCE.match(self._lines[at])
            if other and not other[3] and other[2].startswith(fence[2]) and len(other[1]) <= len(fence[1]) + 3:
                return at
        return len(self._lines)

    def _replacement(self, start: int) -> int:
        rest = range(start + 1, len(self._lines))
        end = next((at for at in rest if _REPLACE.match(self._lines[at]) or _SEARCH.match(self._lines[at])), None)
        if end is None:
            raise EditError(f"A SEARCH block has no >>>>>>> REPLACE line. {CUT_OFF}")
        body = self._lines[start + 1 : end]
        dividers = [at for at, line in enumerate(body) if _DIVIDER.match(line)]
        if not dividers or _SEARCH.match(self._lines[end]):
            raise EditError("A SEARCH block lacks its ======= or >>>>>>> REPLACE line, so nothing was applied.")
        self._add(Replacement(self._path, tuple((body[:at], body[at + 1 :]) for at in reversed(dividers))))
        return end

    def _block(self, start: int, end: int, fence: re.Match[str]) -> int:
        lines = [line.removeprefix(fence[1]) for line in self._lines[start + 1 : end]]
        if not any(map(str.strip, lines)):
            return end
        if end == len(self._lines):
            raise EditError(f"A code block is not closed. {CUT_OFF}")
        if any(line.startswith("@@") for line in lines):
            self._edits += self._hunks(lines)
        elif fence[3].strip() == "diff":
            header = 2 * lines[0].startswith("--- ")
            self._edits += self._hunks([*lines[:header], "@@", *lines[header:]])
        elif all(_COMMAND.match(line) or self._path_in(line) for line in lines if line.strip()):
            for line in lines:
                self._prose(line)
        elif fence[3].strip().lower() not in _NOT_CODE:
            self._code(lines)
        return end

    def _code(self, lines: list[str]) -> None:
        """Read a code block, which may name its file in its first line and go on to other files."""
        block: list[str] = []
        for line in lines:
            path = None if line[:1].isspace() else self._path_in(line)
            if path and (path in self._files or (path.endswith(".py") and not block)):
                if any(map(str.strip, block)):
                    self._add(CodeBlock(self._path, block))
                self._path, block = path, []
            elif block or not is_fence(line):  # A fence may be opened twice.
                block.append(line)
        if any(map(str.strip, block)):
            self._add(CodeBlock(self._path, block))

    def _unfenced(self) -> None:
        if any(line.startswith("@@") for line in self._lines):
            self._edits += self._hunks(self._lines)
        elif (first := next((at for at, line in enumerate(self._lines) if _DEFINITION.match(line)), None)) is not None:
            self._path = next(filter(None, map(self._path_in, reversed(self._lines[:first]))), None)
            self._code(self._lines[first:])

    def _hunks(self, lines: list[str]) -> Iterator[Edit]:
        """Read a unified diff. Its line numbers are ignored, since models get them wrong."""
        hunks: list[tuple[str | None, list[str], list[str]]] = []
        is_open = False
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            if line.startswith("--- ") and following.startswith("+++ "):
                old, new = (self._path_in_header(header) for header in (line, following))
                self._path, is_open = None if new == "/dev/null" else new, False
                yield from [] if self._path else [Deletion(old)]
            elif line.startswith("@@"):
                hunks.append((self._path, [], []))
                is_open = True
            elif is_open and line[:1] in ("", " ", "+", "-"):
                _, old_lines, new_lines = hunks[-1]
                old_lines += [] if line[:1] == "+" else [line[1:]]
                new_lines += [] if line[:1] == "-" else [line[1:]]
            elif not line.startswith("\\"):
                is_open = False
        if any(path in self._files and not any(old) for path, old, _ in hunks if path):
            raise EditError("A hunk has no context lines, so it cannot be placed. Use a SEARCH block.")
        yield from (Replacement(path, ((old, new),), self._hint) for path, old, new in hunks if path or new)

    def _path_in_header(self, line: str) -> str:
        path = line[4:].partition("\t")[0].strip()
        return path if path in self._files else re.sub(r"^[ab]/", "", path)
