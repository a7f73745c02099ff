"""The titles that a client or a person gave to sessions."""

from sqlite3 import Connection
from typing import NamedTuple

from director.common.sqlite import value
from units.memory.store.entries import FORGOTTEN, INDEX, UNINDEX
from units.memory.store.schema import FIRST_TITLE
from units.memory.store.words import indexed

IS_FORGOTTEN = f"""(EXISTS (SELECT 1 FROM entries WHERE uid = leaf AND details = '{FORGOTTEN}')
    OR EXISTS (SELECT 1 FROM lanes l WHERE l.key = 'thread:' || titles.thread AND l.is_forgotten))"""


class Title(NamedTuple):
    """Of a thread, or of what led up to the line `leaf`."""

    text: str
    leaf: str = ""
    thread: str = ""
    is_chosen: bool = False


def add_title(db: Connection, title: Title) -> bool:
    """Says whether it is new."""
    added = db.execute(
        f"""INSERT OR IGNORE INTO titles (text, leaf, thread, is_chosen)
            SELECT * FROM (SELECT ?, ? AS leaf, ? AS thread, ?) titles WHERE NOT {IS_FORGOTTEN}""",
        title,
    )
    if added.rowcount:
        db.execute(INDEX, index_row(added.lastrowid or 0, title.text))
    return bool(added.rowcount)


def replace_title(db: Connection, title: int, text: str) -> None:
    """It keeps its place among its thread's titles, unless that has the new text already."""
    db.execute(UNINDEX, index_row(title, value(db, "SELECT text FROM titles WHERE id = ?", title)))
    if db.execute("UPDATE OR IGNORE titles SET text = ? WHERE id = ?", (text, title)).rowcount:
        db.execute(INDEX, index_row(title, text))
    else:
        db.execute("DELETE FROM titles WHERE id = ?", (title,))


def title_of(db: Connection, thread: str) -> str | None:
    """The latest that a person chose, or else the client's latest."""
    sql = "SELECT text FROM titles WHERE leaf = '' AND thread = ? ORDER BY is_chosen DESC, id DESC"
    title: str | None = value(db, sql, thread)
    return title


def drop_forgotten_titles(db: Connection) -> None:
    for title, text in db.execute(f"SELECT id, text FROM titles WHERE {IS_FORGOTTEN}").fetchall():
        db.execute(UNINDEX, index_row(title, text))
        db.execute("DELETE FROM titles WHERE id = ?", (title,))


def index_row(title: int, text: str) -> tuple[int, str, str]:
    return FIRST_TITLE + title, indexed(text, "title"), ""
