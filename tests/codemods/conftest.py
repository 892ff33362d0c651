import pytest
from support.sample import Repo

from rlm_cli.codemods import parse_request, rewrite
from rlm_cli.config.settings import Settings
from rlm_cli.errors import RlmError
from rlm_cli.session.run import Run


@pytest.fixture(scope="module")
def open_runs():
    runs = {}
    yield runs
    for _, run in runs.values():
        run.close()


@pytest.fixture
def refusal(open_runs, tmp_path):
    """Gives the message with which a request is refused. The rows of a table share one repository."""

    def message(files, request, links=None):
        if id(files) not in open_runs:
            repo = Repo(tmp_path / "project").write(files)
            for path, target in (links or {}).items():
                (repo.path / path).symlink_to(target)
            change = repo.commit().change()
            open_runs[id(files)] = change, Run(change, Settings())
        with pytest.raises(RlmError) as raised:
            rewrite(parse_request(request), *open_runs[id(files)])
        return str(raised.value)

    return message
