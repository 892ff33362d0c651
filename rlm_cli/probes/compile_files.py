"""Compile the files listed on stdin, and print those that this interpreter rejects, as JSON."""

import json
import sys
import warnings


def main() -> None:
    warnings.simplefilter("ignore")
    rejected = {}
    for path in json.load(sys.stdin):
        try:
            with open(path, "rb") as file:
                compile(file.read(), path, "exec", dont_inherit=True)
        except SyntaxError as error:
            rejected[path] = [error.lineno or 1, error.msg]
        except (ValueError, RecursionError, MemoryError) as error:
            rejected[path] = [1, str(error) or "too deeply nested"]
    json.dump(rejected, sys.stdout)


if __name__ == "__main__":
    main()
