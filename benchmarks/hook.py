"""Measure how much longer a `git commit` with the hook takes than `rlm verify --staged` on the same change.

pre-commit installs this repository's last commit for real, which takes a minute, and all arms run that rlm.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GOAL_SECONDS = 0.5
DIRECT = "rlm verify --staged"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        times = measure(Path(folder), rounds)
    print(f"{DIRECT:24}{statistics.median(times[DIRECT]):.2f} s, the median of {rounds} rounds")
    worst = 0.0
    for arm in list(times)[1:]:
        # Within a round, so that a machine that drifts slows both alike.
        added = [hooked - direct for hooked, direct in zip(times[arm], times[DIRECT], strict=True)]
        low, median, high = statistics.quantiles(added, n=4)
        print(f"{arm:24}{statistics.median(times[arm]):.2f} s, adding {median:.2f} s (quartiles {low:.2f}, {high:.2f})")
        worst = max(worst, median)
    return int(worst >= GOAL_SECONDS)


def measure(folder: Path, rounds: int) -> dict[str, list[float]]:
    project = shutil.copytree(ROOT / "fixtures/demo/project", folder / "shop")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "RLM_", "PRE_COMMIT"))}
    env |= {f"GIT_{role}_{part}": "rlm" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PRE_COMMIT_HOME": str(folder / "pre-commit")}
    env |= {"RLM_CACHE_DIR": str(folder / "cache"), "RLM_PYTHON": sys.executable}
    env.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(*command: str | Path) -> str:
        done = subprocess.run(
            command, cwd=project, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
        return done.stdout

    rev = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    config = project / ".pre-commit-config.yaml"
    config.write_text(f"repos:\n- repo: {ROOT}\n  rev: {rev}\n  hooks:\n  - id: rlm-verify\n")
    for command in (("init",), ("add", "--all"), ("commit", "--message", "The base"), ("tag", "base")):
        run("git", *command)
    run(sys.executable, "-m", "pre_commit", "install", "--install-hooks")
    (project / ".git/hooks").rename(project / ".git/framework")
    rlm = next(folder.glob("pre-commit/repo*/py_env*/bin/rlm"))
    config.unlink()  # With it there, init would write no plain hook.
    run(rlm, "init", "--hook")
    run("git", "checkout", config)
    run("git", "apply", "--index", ROOT / "fixtures/demo/careful.patch")

    arms = {
        DIRECT: (rlm, "verify", "--staged"),
        "commit, plain hook": ("git", "commit", "--message", "A change"),
        "commit, pre-commit": ("git", "-c", "core.hooksPath=.git/framework", "commit", "--message", "A change"),
    }
    times: dict[str, list[float]] = {arm: [] for arm in arms}
    # Two rounds are thrown away, so that each arm finds what it caches. The order turns from round to round.
    for number in range(rounds + 2):
        for arm in (list(arms) * 2)[number % len(arms) :][: len(arms)]:
            started = time.perf_counter()
            said = run(*arms[arm])
            times[arm].append(time.perf_counter() - started)
            if "PASSED" not in said:
                sys.exit(f"{arm} did not verify the change:\n{said}")
            run("git", "reset", "--soft", "base")
    return {arm: seconds[2:] for arm, seconds in times.items()}


if __name__ == "__main__":
    sys.exit(main())
