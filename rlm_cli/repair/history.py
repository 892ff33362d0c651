"""This module keeps past runs and chosen examples in SQLite, outside the repository. Its faults only warn."""

import contextlib
import dataclasses
import fcntl
import functools
import json
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rlm_cli.git.repository import Repository
from rlm_cli.repair.budget.allocation import ComputeAllocation, Experience, ModelTier
from rlm_cli.repair.llm.protocol import Usage
from rlm_cli.repair.outcome import Example, Outcome, Record, SearchStep, Spending, TaskOrigin
from rlm_cli.scratch import stored_in

T = TypeVar("T")
# This is the version of the tables and of the JSON in them. A new one needs migrations.
VERSION = 1
_TABLES = (
    "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, repository BLOB NOT NULL, record TEXT NOT NULL)",
    "CREATE INDEX runs_by_repository ON runs (repository, id)",
    "CREATE TABLE examples (repository BLOB PRIMARY KEY, examples TEXT NOT NULL)",
    f"PRAGMA user_version = {VERSION}",
)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_RUNS_TO_LEARN_FROM = 200


class History:
    """One repository's part of the history. All of a repository's worktrees share it."""

    def __init__(self, repository: Repository, warn: Callable[[str], None]) -> None:
        self.path = stored_in("state", repository.environment) / "history.sqlite3"
        self._key = os.fsencode(repository.common_dir)
        self._warn_once = functools.cache(warn)  # A message that was given before is not passed on.

    def save(self, record: Record) -> int | None:
        """Add a record, or replace the one that has its id. Return the id, or None if it was not saved."""
        text = json.dumps(dataclasses.asdict(record))

        def write(db: sqlite3.Connection) -> int | None:
            update = "UPDATE runs SET record = ? WHERE id = ? AND repository = ?"
            if db.execute(update, (text, record.id, self._key)).rowcount:
                return record.id
            return db.execute("INSERT INTO runs (repository, record) VALUES (?, ?)", (self._key, text)).lastrowid

        return self._using(write, None)

    def runs(self, most: int = -1, id: int | None = None) -> list[Record]:
        """Return the recorded runs, newest first."""
        query = "SELECT id, record FROM runs WHERE repository = ? AND id = coalesce(?, id) ORDER BY id DESC LIMIT ?"
        records = []
        for number, text in self._rows(query, id, most):
            try:
                records.append(_record(json.loads(text) | {"id": number}))
            except (ValueError, TypeError, KeyError):
                self._warn_once(f"Run {number} in {self.path} is damaged, and is left out.")
        return records

    def experiences(self) -> list[Experience]:
        return [experience for record in self.runs(_RUNS_TO_LEARN_FROM) for experience in record.experiences]

    def examples(self) -> list[Example]:
        rows = self._rows("SELECT examples FROM examples WHERE repository = ?")
        try:
            return [Example(**entry) for (text,) in rows for entry in json.loads(text)]
        except (ValueError, TypeError):
            self._warn_once(f"The examples in {self.path} are damaged. Run `rlm optimize` again.")
            return []

    def save_examples(self, examples: Sequence[Example]) -> bool:
        row = (self._key, json.dumps([dataclasses.asdict(example) for example in examples]))
        return self._using(lambda db: bool(db.execute("INSERT OR REPLACE INTO examples VALUES (?, ?)", row)), False)

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._using(lambda db: db.execute(query, (self._key, *values)).fetchall(), [], is_read=True)

    def _using(self, work: Callable[[sqlite3.Connection], T], otherwise: T, is_read: bool = False) -> T:
        """Do `work` in a transaction. If the history cannot be used, warn and return `otherwise`."""
        try:
            if is_read and not self.path.exists():
                return otherwise
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # SQLite's own locks do not cover setting the file aside.
            with open(self.path.with_suffix(".lock"), "a") as lock:
                with contextlib.suppress(OSError):
                    fcntl.flock(lock, fcntl.LOCK_EX)
                try:
                    return self._transaction(work, otherwise)
                except sqlite3.DatabaseError as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGED and "table" not in str(error):
                        raise
                    self._set_aside()
                    return self._transaction(work, otherwise)
        except (OSError, sqlite3.Error) as error:
            cure = "Set RLM_CACHE_DIR to a writable folder with room."
            self._warn_once(f"History is not kept: {self.path}: {error}. {cure}")
            return otherwise

    def _transaction(self, work: Callable[[sqlite3.Connection], T], otherwise: T) -> T:
        os.close(os.open(self.path, os.O_CREAT | os.O_RDONLY, 0o600))  # It holds the user's code.
        with contextlib.closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as db:
            db.text_factory = bytes  # So that damaged text spoils one run, not the query.
            db.execute("BEGIN IMMEDIATE")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                self._warn_once(f"{self.path} is from a newer rlm, and is left alone. Upgrade rlm to use it.")
                return otherwise
            for statement in () if version else _TABLES:
                db.execute(statement)
            result = work(db)
            db.execute("COMMIT")
            return result

    def _set_aside(self) -> None:
        aside = self.path.with_name(f"{self.path.name}.damaged-{time.time_ns()}")
        self.path.rename(aside)
        with contextlib.suppress(FileNotFoundError):
            os.rename(f"{self.path}-journal", f"{aside}-journal")
        self._warn_once(f"The history file was damaged. It is set aside as {aside}, and a new one is begun.")


def _record(data: dict[str, Any]) -> Record:
    spending, allocation, origin = data["spending"], data["allocation"], data["origin"]
    rebuilt = {
        "outcome": Outcome(data["outcome"]),
        "spending": Spending(**spending | {"tokens": Usage(**spending["tokens"])}),
        "allocation": ComputeAllocation(**allocation | {"model_tier": ModelTier(allocation["model_tier"])}),
        "tree": _step(data["tree"]),
        "experiences": tuple(Experience(**entry | {"tier": ModelTier(entry["tier"])}) for entry in data["experiences"]),
        "example": data["example"] and Example(**data["example"]),
        "origin": origin and TaskOrigin(**_with_tuples(origin)),
    }
    return Record(**_with_tuples(data) | rebuilt)


def _step(data: dict[str, Any]) -> SearchStep:
    children = tuple(map(_step, data.pop("children")))
    return SearchStep(**data, children=children)


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
