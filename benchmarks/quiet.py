"""Count what the integrity, api and rules checks say about a corpus's harmless edits. They should say nothing."""

import argparse
import json
import subprocess
import sys

import corpus
from projects import ENV


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus.add_argument(parser)
    projects, edits = corpus.load(parser.parse_args().corpus)
    harmless, noisy = [edit for edit in edits if edit["kind"] == "harmless"], 0
    command = [sys.executable, "-m", "rlm_cli", "verify", "--refactor", "--only=integrity,api,rules", "--format=json"]
    for edit in harmless:
        project = projects[edit["project"]]
        arguments = [*command, "--", *project["pytest_args"]]
        done = subprocess.run(arguments, cwd=corpus.apply(edit, project), env=ENV, stdout=subprocess.PIPE)
        findings = json.loads(done.stdout)["findings"]
        if findings or done.returncode:
            noisy += 1
            print(edit["id"], f"exit {done.returncode}", *(finding["message"] for finding in findings), flush=True)
        corpus.build(edit["project"], project)
    print(f"{len(harmless) - noisy} of {len(harmless)} harmless edits pass with no finding")
    return 1 if noisy else 0


if __name__ == "__main__":
    sys.exit(main())
