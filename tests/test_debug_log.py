import os
import re
from contextlib import closing

from rlm_cli import debug_log
from rlm_cli.errors import describe_crash
from rlm_cli.keys import KEY_VARIABLES
from rlm_cli.process.children import Children
from rlm_cli.session.cache import Cache
from rlm_cli.session.carried_files import files_to_carry


def test_children_and_cache_decisions_are_logged_only_while_it_is_on(tmp_path):
    log, cache = tmp_path / "log", Cache(True, os.environ)
    with debug_log.writing_to(log, {}), closing(Children(tmp_path, None, os.environ)) as children:
        children.run(["sh", "-c", "exit 3"], cwd=tmp_path, env=os.environ | {"PLAIN": "not-for-the-log"}, limit=60)
        cache.once("kind/name", lambda: 1)
        cache.get("kind/name")
    debug_log.note("too late")
    text = log.read_text()
    assert re.search(rf"child exit=3 seconds=[\d.]+ cwd={re.escape(str(tmp_path))}: sh -c 'exit 3'", text)
    assert re.findall(r"cache (\w+) kind/name", text) == ["miss", "stored", "hit"]
    assert "not-for-the-log" not in text and "too late" not in text
    assert log.stat().st_mode & 0o077 == 0


def test_a_crash_is_logged_with_every_frame_and_no_secret(tmp_path):
    secrets = {name: f"made-up-{number}" for number, name in enumerate((*KEY_VARIABLES, "DB_PASSWORD"))}
    message = f"100%s \udcff {' '.join(secrets.values())} postgres://me:made-up@db/shop"

    def outermost():
        try:
            raise KeyError("the cause")
        except KeyError as cause:
            raise ValueError(message) from cause

    with debug_log.writing_to(tmp_path / "log", secrets):
        try:
            outermost()
        except ValueError as error:
            describe_crash(error)
    text = (tmp_path / "log").read_text()
    assert all(part in text for part in ("in outermost", "KeyError: 'the cause'", "100%s", "[DB_PASSWORD]"))
    assert "made-up" not in text


def test_the_open_log_is_neither_part_of_the_change_nor_carried(shop):
    shop.commit({".gitignore": "*.log\n"}).write({"other.log": ""})
    for name in ("untracked.txt", "ignored.log"):
        with debug_log.writing_to(shop.path / name, {}):
            change = shop.change()
            assert (change.files, [*files_to_carry(change, (), "").files]) == ((), ["other.log"])
        (shop.path / name).unlink()


def test_a_log_that_cannot_be_written_disturbs_nothing(tmp_path, capsys):
    os.mkfifo(pipe := tmp_path / "log")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with debug_log.writing_to(pipe, {}):
        os.close(reader)
        debug_log.note("lost")
    assert capsys.readouterr().err == ""
