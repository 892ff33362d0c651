"""Make one rename or move with rope, in the current folder. Runs in an interpreter that has rope."""

import json
import sys
import time
from pathlib import Path

from rope.base.project import Project
from rope.refactor.move import create_move
from rope.refactor.rename import Rename


def main() -> None:
    task = json.loads(sys.argv[1])
    started = time.monotonic()
    project = Project(".", ropefolder=None, ignored_resources=[".venv", ".git", "*.pyc"])
    resource, offset = project.get_file(task["path"]), task["offset"]
    if task["destination"]:
        destination = Path(task["destination"])
        if not destination.exists():
            destination.parent.mkdir(exist_ok=True)
            destination.touch()
        folder_or_file = destination.parent if offset is None else destination
        changes = create_move(project, resource, offset).get_changes(project.get_resource(str(folder_or_file)))
    else:
        changes = Rename(project, resource, offset).get_changes(task["new"], in_hierarchy=task["kind"] == "method")
    project.do(changes)
    print(time.monotonic() - started)


if __name__ == "__main__":
    main()
