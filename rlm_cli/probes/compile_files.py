"""Compiles the sources on stdin, and prints as JSON the fields of a `CompilerComplaint` for each that has one."""

import json
import sys
import warnings


def main() -> None:
    complaints = {}
    for path, text in json.load(sys.stdin).items():
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                compile(text.encode("latin-1"), path, "exec", dont_inherit=True)
            if caught:
                complaints[path] = [caught[0].lineno, str(caught[0].message), False]
        except SyntaxError as error:
            complaints[path] = [error.lineno or 1, error.msg, True]
        except (ValueError, RecursionError, MemoryError) as error:
            complaints[path] = [1, str(error) or "too deeply nested", True]
    json.dump(complaints, sys.stdout)


if __name__ == "__main__":
    main()
