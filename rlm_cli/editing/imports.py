"""Adding, dropping and respelling imports in a file's own style."""

import ast
import re
import sys
from collections import defaultdict
from dataclasses import dataclass

from rlm_cli.analysis.bindings import is_for_type_checkers
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.editing.source import Span

_LINE_LENGTH = 88


@dataclass(frozen=True)
class ImportedName:
    """One name to import. `name` is None for `import module`."""

    module: str
    name: str | None = None
    alias: str | None = None
    is_relative: bool = False

    @property
    def bound(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def item(self) -> str:
        return (self.name or self.module) + (f" as {self.alias}" if self.alias else "")

    def lead(self, package: str) -> str:
        return (
            f"from {spelled_from(package, self.module) if self.is_relative else self.module} import"
            if self.name
            else "import"
        )


def package_of(file: ParsedFile) -> str:
    return file.module if file.is_package else file.module.rpartition(".")[0]


def spelled_from(package: str, module: str) -> str:
    """The module as a relative import would name it, or in full where none can."""
    here, there = package.split("."), module.split(".")
    shared = next((n for n, (a, b) in enumerate(zip(here, there, strict=False)) if a != b), min(len(here), len(there)))
    return "." * (len(here) - shared + 1) + ".".join(there[shared:]) if shared and package else module


def module_span(statement: ScopedNode) -> Span:
    """What stands between `from` and `import`."""
    found = re.compile(r"from[\s\\]*(.*?)[\s\\]*\bimport\b", re.DOTALL).match(
        statement.file.source.text, statement.span.start
    )
    assert found
    return Span(*found.span(1))


def whole_lines(statement: ScopedNode) -> Span | None:
    """The lines of a statement, if it has them to itself."""
    source, (start, end) = statement.file.source, statement.span
    lines = Span(source.start_of(source.line_at(start)), source.start_of(source.line_at(end - 1) + 1))
    before, after = source.text[lines.start : start], source.text[end : lines.end]
    return lines if re.fullmatch(r"\s*(>>> )?", before) and re.fullmatch(r"\s*(#.*)?\s*", after) else None


class ImportEdits:
    """Gathered first, since several may concern one statement."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._replaced: dict[ScopedNode, dict[int, list[ImportedName]]] = defaultdict(dict)
        self._added: dict[tuple[ParsedFile, ScopedNode | None, bool], dict[ImportedName, None]] = defaultdict(dict)
        # Where a file that moves will be.
        self.packages: dict[ParsedFile, str] = {}

    def replace(self, alias: ScopedNode, *wanted: ImportedName) -> None:
        self._replaced[alias.statement][alias.above.names.index(alias.node)] = list(wanted)

    def add(
        self, file: ParsedFile, wanted: ImportedName, function: ScopedNode | None = None, for_types: bool = False
    ) -> None:
        """To the module's imports, to those for type checkers, or to a function that is, or will be, in the file."""
        self._added[file, function, for_types][wanted] = None

    def write(self) -> None:
        for (file, function, for_types), wanted in self._added.items():
            if function:
                self._add_to_function(function, self._statements(file, list(wanted), may_wrap=False))
            elif not for_types:
                self._add_to_module(file, list(wanted))
        for (file, _, for_types), wanted in self._added.items():
            if for_types:
                self._add_for_types(file, self._statements(file, list(wanted)))
        for statement, replaced in self._replaced.items():
            with self._draft.contained(statement):
                self._rewrite(statement, replaced)

    def _statements(self, file: ParsedFile, wanted: list[ImportedName], may_wrap: bool = True) -> list[str]:
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        package = self.packages.get(file, package_of(file))
        for one in wanted:
            groups[one.lead(package), "" if one.name and one.name != "*" else one.item].append(one.item)
        lines = []
        for (lead, _), items in groups.items():
            line = f"{lead} {', '.join(sorted(items))}"
            is_long = may_wrap and len(line) > _LINE_LENGTH and len(items) > 1
            lines += [f"{lead} (", *(f"    {item}," for item in sorted(items)), ")"] if is_long else [line]
        return lines

    def _rewrite(self, statement: ScopedNode, replaced: dict[int, list[ImportedName]]) -> None:
        file, lines = statement.file, whole_lines(statement)
        wanted = [one for ones in replaced.values() for one in ones]
        written = self._statements(file, wanted, may_wrap=False)
        if len(replaced) < len(statement.node.names):
            from rlm_cli.editing.concrete_syntax import without_names

            text = self._draft.take(file, statement.span)
            text = re.sub(r"\r?\n\s*\.\.\. ", " ", text) if statement.is_in_example else text
            written.insert(0, without_names(text, replaced.__contains__))
        if written:
            joint = file.source.newline + file.source.text[lines.start : statement.span.start] if lines else "; "
            self._draft.splice(file, statement.span, joint.join(written))
        elif lines and not self._is_last_of_its_block(statement):
            self._draft.splice(file, self._with_spare_blanks(statement, lines), "")
        else:
            self._draft.splice(file, statement.span, "pass")

    def _vanishes(self, statement: ScopedNode) -> bool:
        replaced = self._replaced.get(statement, {})
        return bool(replaced) and len(replaced) == len(statement.node.names) and not any(replaced.values())

    def _is_last_of_its_block(self, statement: ScopedNode) -> bool:
        blocks = (value for _, value in ast.iter_fields(statement.above) if isinstance(value, list))
        block = next((block for block in blocks if statement.node in block), [])
        is_emptied = all(self._vanishes(statement.at(node)) for node in block)
        return statement.above is not statement.file.tree and is_emptied and block[-1:] == [statement.node]

    def _with_spare_blanks(self, statement: ScopedNode, lines: Span) -> Span:
        """Where a whole group of imports goes, the gap after it goes too."""
        source = statement.file.source
        first, after = source.line_at(lines.start), source.line_at(lines.end)
        while first > 1 and any(
            self._vanishes(other) and source.line_at(other.span.end) == first - 1
            for other in self._replaced
            if other.file is statement.file
        ):
            first -= 1
        if (first > 1 and source.line(first - 1).strip()) or any(key[0] is statement.file for key in self._added):
            return lines
        blanks = re.compile(r"(?:[ \t]*\r?\n)*").match(source.text, source.start_of(after))
        end = blanks.end() if blanks else lines.end
        if first > 1 and end > lines.end:
            end = source.start_of(after + 1)
        return lines if self._draft.touches(statement.file, Span(lines.end, end)) else Span(lines.start, end)

    def _add_to_module(self, file: ParsedFile, wanted: list[ImportedName]) -> None:
        header, names = _header(file), self._draft.names
        imports = [node for node in header if isinstance(node, ast.Import | ast.ImportFrom)]

        def group(module: str) -> int:
            top = module.partition(".")[0]
            return (
                0 if top == "__future__" else 3 if names.is_module(top) else 1 if top in sys.stdlib_module_names else 2
            )

        groups = sorted({group(one.module) for one in wanted})
        for number in groups:
            ones = sorted(
                (one for one in wanted if group(one.module) == number), key=lambda one: (bool(one.name), one.module)
            )
            text = "".join(f"{line}\n" for line in self._statements(file, ones))
            earlier = [node for node in imports if group(file.imports_in(node)[0].module) <= number]
            peers = [node for node in earlier if group(file.imports_in(node)[0].module) == number]
            sources = [file.imports_in(node)[0].module for node in peers if isinstance(node, ast.ImportFrom)]
            following = [
                n for n in peers if isinstance(n, ast.ImportFrom) and file.imports_in(n)[0].module > ones[-1].module
            ]
            if (
                following
                and sources == sorted(sources)
                and not file.source.line(following[0].lineno - 1).startswith("#")
            ):
                self._draft.insert(file, file.source.start_of(following[0].lineno), text)
            elif earlier:
                is_new_group = group(file.imports_in(earlier[-1])[0].module) < number
                self._insert_after(file.spots[earlier[-1]], "\n" * is_new_group + text)
            elif imports:
                self._draft.insert(file, file.source.start_of(imports[0].lineno), text + "\n")
            elif header:
                self._insert_after(file.spots[header[-1]], "\n" + text)
            else:
                is_followed = file.tree.body and number == groups[-1]
                self._draft.insert(
                    file, _after_comments(file), "\n" * (number != groups[0]) + text + "\n\n" * bool(is_followed)
                )

    def _add_for_types(self, file: ParsedFile, lines: list[str]) -> None:
        if block := next((node for node in file.tree.body if is_for_type_checkers(node)), None):
            indent = re.match(r"\s*", file.source.line(block.body[0].lineno))
            self._insert_after(file.spots[block.body[-1]], "".join(f"{indent and indent[0]}{line}\n" for line in lines))
            return
        text = "\nif TYPE_CHECKING:\n" + "".join(f"    {line}\n" for line in lines)
        if header := _header(file):
            self._insert_after(file.spots[header[-1]], text)
        else:
            self._draft.insert(file, _after_comments(file), text + "\n\n" * bool(file.tree.body))

    def _add_to_function(self, function: ScopedNode, lines: list[str]) -> None:
        file, body = function.file, function.node.body
        first = body[1] if len(body) > 1 and ast.get_docstring(function.node) is not None else body[0]
        line = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])])
        start = file.source.start_of(line)
        indent = file.source.text[start : file.source.offset(line, first.col_offset)]
        if indent.strip():
            self._draft.insert(file, function.at(first).span.start, "".join(f"{line}; " for line in lines))
            return
        while file.source.line(line - 1).lstrip().startswith("#"):
            line -= 1
        self._draft.insert(file, file.source.start_of(line), "".join(f"{indent}{line}\n" for line in lines) + "\n")

    def _insert_after(self, statement: ScopedNode, text: str) -> None:
        source = statement.file.source
        end = source.start_of(source.line_at(statement.span.end - 1) + 1)
        self._draft.insert(statement.file, end, "\n" * (source.text[end - 1] not in "\r\n") + text)


def _header(file: ParsedFile) -> list[ast.stmt]:
    """The docstring and the imports with which a module starts."""
    header = []
    for node in file.tree.body:
        is_docstring = not header and ast.get_docstring(file.tree) is not None and node is file.tree.body[0]
        if not (is_docstring or isinstance(node, ast.Import | ast.ImportFrom)):
            break
        header.append(node)
    return header


def _after_comments(file: ParsedFile) -> int:
    """Past a shebang, an encoding line or a licence, but not past the comment on the first statement."""
    found = re.match(r"(?:#.*\r?\n)+(?:[ \t]*\r?\n)+|(?:#(?:!|.*coding[:=]).*\r?\n)*", file.source.text)
    return found.end() if found else 0
