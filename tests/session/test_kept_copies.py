"""A copy that is kept between runs behaves as a fresh one would."""

import os
import subprocess
from contextlib import closing

from rlm_cli.config.settings import Settings
from rlm_cli.session import kept_copies
from rlm_cli.session.run import Run


def printed_in_a_copy(repo, code):
    """Where the copy of the new version is, and what the code prints there."""
    change = repo.change()
    with closing(Run(change, Settings())) as run:
        copy = run.copy(change.head, "tests")
        output = subprocess.check_output([copy.overlay.python, "-c", code], cwd=copy.cwd, env=copy.environment())
        return copy.root, output.decode().strip()


def test_an_edit_of_the_same_size_in_the_same_second_does_not_run_old_bytecode(shop):
    # Every version gets the same time before it is imported, so only deleting the bytecode can help.
    code = "import os; os.utime('shop/cart.py', (0, 0)); from shop.cart import total; print(total([]))"
    roots = set()
    for digit in "0101":
        shop.write({"shop/cart.py": f"def total(prices):\n    return sum(prices) + {digit}\n"})
        root, printed = printed_in_a_copy(shop, code)
        assert printed == digit and list(root.glob("shop/__pycache__/cart.*"))
        roots.add(root)
    assert len(roots) == 1


def test_a_kept_copy_is_as_a_fresh_one(shop):
    code = """if True:
        import importlib.util, os
        assert not os.path.exists("litter") and open("data").read() == "1"
        assert bool(importlib.util.find_spec("gone")) == os.path.isfile("gone/__init__.py")
        print(open(".env").read())
        os.path.isfile("gone/__init__.py") and __import__("gone")
        os.makedirs("litter/deep"), open("data", "w").write("2"), open(".env", "w").write("-")
        """
    shop.commit({"data": "1", "gone/__init__.py": "", "turns": "", ".gitignore": ".env\n"})
    steps = [{"README": ""}, {"gone/__init__.py": None, "turns": None}, {"turns/into/folder": ""}]
    found = [printed_in_a_copy(shop.write(files | {".env": str(n)}), code) for n, files in enumerate(steps)]
    assert found == [(found[0][0], str(n)) for n in range(3)]


def test_copies_are_bounded_but_none_is_taken_from_a_run(monkeypatch):
    monkeypatch.setattr(kept_copies, "MOST_BYTES", 10)
    running, ended = kept_copies.Slots(None, os.environ), kept_copies.Slots(None, os.environ)
    used, idle = running.take("a"), ended.take("a")
    for slot in (used, idle):
        kept_copies.note_size(slot, 20)
    ended.close()
    later = kept_copies.Slots(None, os.environ)
    later.take("b")
    later.close()
    assert (used.exists(), idle.exists()) == (True, False)
    running.close()
