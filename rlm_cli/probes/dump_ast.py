"""Prints the syntax tree of the source on stdin as JSON, for an older interpreter to rebuild."""

import ast
import json
import sys
from typing import Any


def encode(value: Any) -> object:
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, ast.AST):
        return {
            "node": type(value).__name__,
            "family": type(value).__mro__[1].__name__,
            "fields": value._fields,
            "values": [[name, encode(getattr(value, name, None))] for name in value._fields + value._attributes],
        }
    if value is None or isinstance(value, (str, int, float)):
        return value
    return {"literal": ast.unparse(ast.Constant(value))}


if __name__ == "__main__":
    print(json.dumps(encode(ast.parse(sys.stdin.buffer.read()))))
