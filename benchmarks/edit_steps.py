"""Carries out the steps that the edits in data/edits.jsonl are made of."""

import ast
from itertools import accumulate
from typing import Any


def apply_step(source: bytes, step: dict[str, Any]) -> bytes:
    # The offset at which each line starts, by its number.
    starts = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]

    def span(node: Any) -> tuple[int, int]:
        return starts[node.lineno] + node.col_offset, starts[node.end_lineno] + node.end_col_offset

    def find(kind: type) -> Any:
        return next(n for n in ast.walk(ast.parse(source)) if isinstance(n, kind) and n.lineno == step["line"])

    match step["op"]:
        case "replace":
            start = source.index(step["old"].encode(), starts[step["line"]] + step.get("col", 0))
            splices = [(start, start + len(step["old"].encode()), step["new"].encode())]
        case "rename-local":
            names = (node for node in ast.walk(find(ast.FunctionDef)) if isinstance(node, ast.Name))
            splices = [(*span(name), step["new"].encode()) for name in names if name.id == step["old"]]
        case "name-return":
            node = find(ast.Return)
            start, next_line = span(node)[0], starts[node.end_lineno + 1]
            added = b" " * node.col_offset + b"return outcome_\n"
            splices = [(start, start + len("return"), b"outcome_ ="), (next_line, next_line, added)]
        case "invert-if":
            node = find(ast.If)
            start, end = span(node.test)
            later_lines = range(node.body[-1].end_lineno + 1, node.end_lineno + 1)
            divider = next(n for n in later_lines if source[starts[n] :].lstrip(b" \t").startswith(b"else"))
            then = starts[node.test.end_lineno + 1], starts[divider]
            otherwise = starts[divider + 1], starts[node.end_lineno + 1]
            swapped = [(*then, source[slice(*otherwise)]), (*otherwise, source[slice(*then)])]
            splices = [(start, end, b"not (" + source[start:end] + b")"), *swapped]
        case other:
            raise ValueError(f"There is no step called {other}")
    for start, end, text in sorted(splices, reverse=True):
        source = source[:start] + text + source[end:]
    return source
