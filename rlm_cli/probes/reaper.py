"""Kill the process groups named on stdin once it closes, which is when rlm dies, however it dies."""

import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    groups = set()
    for line in sys.stdin:
        group = int(line)
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
