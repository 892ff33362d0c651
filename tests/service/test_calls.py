"""The service layer, called as a resident front end would call it."""

import contextlib
import os

import pytest

from rlm_cli import RlmError
from rlm_cli.config.settings import Settings
from rlm_cli.repair.history import History
from rlm_cli.service import repairing
from rlm_cli.service.changes import branch_change, open_repository
from rlm_cli.service.listener import Listener
from rlm_cli.service.verifying import verify
from rlm_cli.session import session as sessions
from rlm_cli.session.project import Project

ASKED = {"only": ("imports",)}


def current_change(repo):
    return branch_change(open_repository(repo.path, os.environ), None)


def test_one_session_serves_change_after_change_and_nothing_is_printed(shop, capfd, monkeypatch):
    heard, described, describe = [], [], sessions.describe
    monkeypatch.setattr(sessions, "describe", lambda *args: described.append(args) or describe(*args))
    listener = Listener(verifying=lambda: contextlib.nullcontext(lambda c, r: heard.append((c.id, r and r.status))))
    with contextlib.closing(sessions.Session(Project.of(current_change(shop)), Settings())) as session:
        for code in ("import missing\n", "x = 1\n"):
            verify(current_change(shop.write({"shop/new.py": code})), ASKED, listener, session=session)
    assert [status for id, status in heard if id == "imports-work"] == [None, "failed", None, "passed"]
    assert (len(described), *capfd.readouterr()) == (1, "", "")


def test_a_proposal_is_written_only_when_it_is_applied(shop, capfd):
    repository = open_repository(shop.path, os.environ)
    proposal = repairing.refactor("rename shop.cart.total to amount", repository, {"only": ("tests",)})
    assert (proposal.repair.record.outcome, shop.git("status", "--short")) == ("verified", "")
    assert repairing.apply(proposal).repair.record.applied and "def amount" in shop.read("shop/cart.py")
    assert [record.applied for record in History(repository, print).runs()] == [True]
    with pytest.raises(RlmError, match="changed while"):
        repairing.apply(proposal)
    assert capfd.readouterr() == ("", "")
