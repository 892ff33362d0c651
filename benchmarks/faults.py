"""`kill -9` at seeded moments of `verify` and `refactor --apply`, and eight runs at once on one repository.

Linux only: it looks for surviving children in /proc.
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from projects import ENV, commit_files, write_files

RLM = Path(sys.executable).with_name("rlm")
OPTIONS = ("--format=json", "--python", sys.executable)
VERIFY = (RLM, "verify", *OPTIONS)
APPLY = (RLM, "refactor", "rename shop.cart.total to order_total", "--apply", *OPTIONS)
USER = "from shop.cart import total\n\n\ndef due(prices):\n    return total(prices)\n"
FILES = {
    ".gitignore": "__pycache__\n",
    "shop/__init__.py": "",
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n\n\ndef fee(cents):\n    return cents // 10\n",
    **{f"shop/user{number}.py": USER for number in range(20)},
    "test_shop.py": "from shop import cart\n\n\ndef test():\n    assert cart.total([1, cart.fee(20)]) == 3\n",
}
SECONDS_TO_DIE = 2


class Trial:
    def __init__(self, scratch: Path) -> None:
        self.repo, self._scratch = scratch / "project", scratch
        self.journal = self.repo / ".git/rlm-apply.json"
        commit_files(self.repo, FILES)
        self._edits = 0

    def edit(self, breaks: bool) -> dict[str, bytes]:
        """Work that is new to the cache: staged, unstaged and untracked."""
        self._edits += 1
        write_files(self.repo, FILES | {"notes.txt": "Untracked\n", "shop/__init__.py": f"# {self._edits}\n"})
        subprocess.run(["git", "add", "shop"], cwd=self.repo, check=True)
        fee = f"cents // {20 if breaks else 10} + {self._edits} - {self._edits}"
        write_files(self.repo, {"shop/cart.py": FILES["shop/cart.py"].replace("cents // 10", fee)})
        return self.files()

    def files(self) -> dict[str, bytes]:
        paths = (path for path in self.repo.rglob("*") if path.is_file())
        return {str(path.relative_to(self.repo)): path.read_bytes() for path in paths}

    def start(self, command: tuple[str | Path, ...]) -> "subprocess.Popen[bytes]":
        env = ENV | {"RLM_CACHE_DIR": str(self._scratch / "cache")}
        return subprocess.Popen(command, cwd=self.repo, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def seconds_of(self, command: tuple[str | Path, ...]) -> float:
        started = time.monotonic()
        self.start(command).communicate()
        return time.monotonic() - started

    def survivors(self) -> list[str]:
        """Every child works in the scratch folder, or names it."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                command = (process / "cmdline").read_bytes().decode(errors="replace")
                found += [command] * (str(self._scratch) in command + os.readlink(process / "cwd"))
        return found


def essence(run: "subprocess.Popen[bytes]") -> str:
    report = json.loads(run.communicate()[0] or '{"verdict": "", "findings": []}')
    return " ".join([report["verdict"], *(f["code"] for f in report["findings"] if f["severity"] != "note")])


def kill_once(trial: Trial, chance: random.Random, kind: str, seconds: float) -> list[str]:
    """What came of it."""
    breaks = kind == "verify" and chance.random() < 0.5
    before = trial.edit(breaks)
    with trial.start(VERIFY if kind == "verify" else APPLY) as run:
        # Writing takes a few milliseconds of the run, which chance alone would hardly ever hit.
        while kind == "writing" and run.poll() is None and not trial.journal.exists():
            time.sleep(0.0005)
        time.sleep(chance.uniform(0, 0.02 if kind == "writing" else seconds))
        notes = [f"{kind}: killed" if run.poll() is None else f"{kind}: had ended"]
        run.kill()
    notes += ["applies cut short"] * trial.journal.exists()
    deadline = time.monotonic() + SECONDS_TO_DIE
    while (alive := trial.survivors()) and time.monotonic() < deadline:
        time.sleep(0.05)
    notes += [f"FAULT: a child lives on: {command}" for command in alive]
    if (said := essence(trial.start(VERIFY))) != ("failed test-fails" if breaks else "passed"):
        notes.append(f"FAULT: the next run says {said}")
    renamed = {
        name: text.replace(b"total", b"order_total") if name.endswith(".py") else text for name, text in before.items()
    }
    return notes + ["FAULT: the user's files changed"] * (
        trial.files() not in (before, *[renamed] * (kind != "verify"))
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chance, tally = random.Random(args.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        trial, seconds = Trial(Path(scratch).resolve()), {}
        trial.edit(breaks=True)
        tally.update(f"eight at once: {essence(run)}" for run in [trial.start(VERIFY) for _ in range(8)])
        tally.update(["FAULT: they disagree"] * (list(tally) != ["eight at once: failed test-fails"]))
        for kind, command in (("verify", VERIFY), ("refactor", APPLY)):
            trial.edit(breaks=False)
            seconds[kind] = trial.seconds_of(command)
        while sum(number for what, number in tally.items() if what.endswith("killed")) < args.kills:
            kind = chance.choice(("verify", "verify", "refactor", "writing"))
            tally.update(kill_once(trial, chance, kind, seconds.get(kind, 0)))
    print(*(f"{what}: {number}" for what, number in sorted(tally.items())), sep="\n")
    return any("FAULT" in what for what in tally)


if __name__ == "__main__":
    sys.exit(main())
