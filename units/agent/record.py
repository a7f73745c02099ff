"""What the agent keeps: which messages it took, how each ended, and how the runner is. Never any text."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from director.common.errors import DirectorError
from director.common.sqlite import NewerFormat, Schema, errors_as, open_database
from units.agent.messages import Message
from units.slack.presence import account_dir

KEEP_SECONDS = 30 * 86400
_FIRST = [
    """CREATE TABLE messages (
        channel TEXT NOT NULL, ts TEXT NOT NULL, thread TEXT NOT NULL, user TEXT NOT NULL,
        received REAL NOT NULL, installation TEXT NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (channel, ts))""",
    "CREATE INDEX messages_by_age ON messages (received)",
    """CREATE TABLE posts (
        channel TEXT NOT NULL, message_ts TEXT NOT NULL, ts TEXT NOT NULL,
        PRIMARY KEY (channel, message_ts, ts),
        FOREIGN KEY (channel, message_ts) REFERENCES messages ON DELETE CASCADE)""",
    """CREATE TABLE runner (
        only INTEGER PRIMARY KEY CHECK (only = 1), pid INTEGER NOT NULL, installation TEXT NOT NULL,
        connected INTEGER NOT NULL, detail TEXT NOT NULL, beat REAL NOT NULL)""",
]
_SCHEMA = Schema([_FIRST], pragmas=["synchronous = NORMAL", "foreign_keys = ON"])


class Outcome(StrEnum):
    TAKEN = "taken"
    POSTING = "posting"
    """Slack may have a post that is not on record."""
    ANSWERED = "answered"
    """Slack accepted the model's answer."""
    NOTED = "noted"
    """Slack accepted a note in place of an answer."""
    UNDELIVERED = "undelivered"
    """Slack refused the reply, or never confirmed it."""


@dataclass(frozen=True)
class Entry:
    message: Message
    received: float
    outcome: Outcome


@dataclass(frozen=True)
class Runner:
    pid: int
    installation: str
    connected: bool
    detail: str
    beat: float


def record_path(account: str) -> Path:
    return account_dir(account) / "agent.db"


class Record:
    """Safe to share between threads."""

    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self._path, self._clock, self._lock = path, clock, threading.Lock()
        with errors_as(self._explain):
            self._db = open_database(path, _SCHEMA, adopt_empty=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def take(self, message: Message, installation: str) -> bool:
        """Claim a message. False if it was claimed before, by this runner or an earlier one."""
        now = self._clock()
        self._run("DELETE FROM messages WHERE received < ?", now - KEEP_SECONDS)
        row = (message.channel, message.ts, message.thread, message.user, now, installation, Outcome.TAKEN)
        return self._change("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)", *row) == 1

    def mark(self, message: Message, outcome: Outcome) -> None:
        key = (message.channel, message.ts)
        self._run("UPDATE messages SET outcome = ? WHERE channel = ? AND ts = ?", outcome, *key)

    def add_post(self, message: Message, ts: str) -> None:
        self._run("INSERT OR IGNORE INTO posts VALUES (?, ?, ?)", message.channel, message.ts, ts)

    def posts(self, channel: str, message_ts: str | None = None) -> list[str]:
        """The `ts` of the agent's posts in a channel, or of those that reply to one message."""
        query = "SELECT ts FROM posts WHERE channel = ? AND message_ts = coalesce(?, message_ts) ORDER BY ts"
        return [ts for (ts,) in self._run(query, channel, message_ts)]

    def has_answered_in(self, channel: str, thread: str) -> bool:
        return bool(
            self._entries("channel = ? AND thread = ? AND outcome = ?", channel, thread, Outcome.ANSWERED)
        )

    def unfinished(self) -> list[Entry]:
        return self._entries("outcome IN (?, ?)", Outcome.TAKEN, Outcome.POSTING)

    def taken_by(self, installation: str) -> list[Entry]:
        return self._entries("installation = ?", installation)

    def report(self, runner: Runner) -> None:
        self._run("REPLACE INTO runner VALUES (1, ?, ?, ?, ?, ?)", *astuple(runner))

    def runner(self) -> Runner | None:
        """What the latest runner last said of itself. It may have died since."""
        rows = self._run("SELECT pid, installation, connected, detail, beat FROM runner")
        return Runner(*rows[0]) if rows else None

    def retire(self) -> None:
        """End an installation. Its messages stay claimed, but prove nothing about the next one."""
        self._run("UPDATE messages SET installation = ''")
        self._run("DELETE FROM runner")

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        """Oldest first."""
        columns = "channel, ts, thread, user, received, outcome"
        rows = self._run(f"SELECT {columns} FROM messages WHERE {condition} ORDER BY received", *values)
        return [Entry(Message(*row[:4]), row[4], Outcome(row[5])) for row in rows]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._access() as db:
            return db.execute(statement, values).fetchall()

    def _change(self, statement: str, *values: object) -> int:
        with self._access() as db:
            return db.execute(statement, values).rowcount

    @contextmanager
    def _access(self) -> Iterator[sqlite3.Connection]:
        with errors_as(self._explain), self._lock:
            yield self._db

    def _explain(self, error: sqlite3.Error) -> DirectorError:
        if isinstance(error, NewerFormat):
            return DirectorError(f"{self._path} was written by a newer Director. Upgrade Director to use it.")
        return DirectorError(
            f"Cannot use {self._path}: {error}. If it is damaged, stop the agent and move it aside: "
            "it holds only which messages were answered."
        )
