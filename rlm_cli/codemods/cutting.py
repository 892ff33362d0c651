"""Taking whole statements out of one file and putting them in another, with tidy gaps in both."""

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.editing.source import Span


def cut(draft: Draft, statements: list[ScopedNode]) -> str:
    """Their text, with the edits that were made in it."""
    file, parts = statements[0].file, []
    source, text = file.source, file.source.text
    for span in _joined(text, [with_comments(statement) for statement in statements]):
        draft.carried.append((file, span))
        parts.append(draft.take(file, span).rstrip("\r\n"))
        written = len(text[: span.start].rstrip())
        before = source.start_of(source.line_at(written) + 1) if written else 0
        after = source.start_of(source.line_at(len(text) - len(text[span.end :].lstrip())))
        # Of the gaps on its two sides the wider stays, and at either end of the file neither does.
        if not text[span.end :].strip():
            draft.splice(file, Span(before, len(text)), "")
        elif before and after - span.end > span.start - before:
            draft.splice(file, Span(before, span.end), "")
        else:
            draft.splice(file, Span(span.start, after), "")
    return "\n\n\n".join(parts) + "\n"


def paste(draft: Draft, file: ParsedFile, offset: int, block: str) -> None:
    written = file.source.text
    if offset < len(written):
        draft.insert(file, offset, block + "\n\n")
        return
    ending = written[len(written.rstrip()) :].count("\n")
    gap = max(0, 3 - ending) if written.strip() else 2 * draft.has_edits(file)
    draft.insert(file, offset, "\n" * gap + block)


def with_comments(statement: ScopedNode) -> Span:
    """A statement's lines, with its decorators and the comments right above it."""
    source, node = statement.file.source, statement.node
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    body = statement.file.tree.body
    floor = (body[body.index(node) - 1].end_lineno or 0) if node is not body[0] else 0
    top = first
    while top - 1 > floor and source.line(top - 1).startswith("#"):
        top -= 1
    # Comments that open the file are about the file.
    return Span(source.start_of(first if top == 1 else top), source.start_of(node.end_lineno + 1))


def _joined(text: str, spans: list[Span]) -> list[Span]:
    joined = spans[:1]
    for span in spans[1:]:
        if text[joined[-1].end : span.start].strip():
            joined.append(span)
        else:
            joined[-1] = Span(joined[-1].start, span.end)
    return joined
