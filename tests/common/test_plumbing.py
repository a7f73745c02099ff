import fcntl
import os
import sqlite3
from contextlib import closing

import pytest

from director.common import files
from director.common.errors import DirectorError
from director.common.locks import Locked, is_locked, locked
from director.common.retry import retry
from director.common.sqlite import NewerFormat, NotOurs, Schema, open_database, transaction, value
from director.common.text import printable

FIRST = Schema([["CREATE TABLE notes (text)"]], 7)
SECOND = Schema([*FIRST.versions, ["ALTER TABLE notes ADD done DEFAULT 0"]], 7)


def test_a_database_is_migrated_whole_or_not_at_all(tmp_path):
    path = tmp_path / "new" / "notes.db"
    with closing(open_database(path, FIRST)) as db:
        db.execute("INSERT INTO notes VALUES ('kept')")
        with pytest.raises(KeyError), transaction(db), transaction(db):
            db.execute("DELETE FROM notes")
            raise KeyError
    with pytest.raises(sqlite3.OperationalError):
        open_database(path, Schema([*SECOND.versions, ["nonsense"]], 7))
    with closing(open_database(path, SECOND)) as db:
        assert value(db, "SELECT text || done FROM notes") == "kept0"
    with pytest.raises(NewerFormat):
        open_database(path, FIRST)
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_empty_file_or_another_programs_is_refused(tmp_path):
    (path := tmp_path / "notes.db").touch()
    with pytest.raises(NotOurs):
        open_database(path, FIRST)
    open_database(path, FIRST, adopt_empty=True).close()
    with pytest.raises(NotOurs):
        open_database(path, Schema(FIRST.versions, 8), adopt_empty=True)


def test_a_lock_names_its_holder(tmp_path):
    with locked(path := tmp_path / "lock") as descriptor:
        os.write(descriptor, b"me")
        with pytest.raises(Locked) as refusal, locked(path, seconds=0):
            pass
        assert refusal.value.note == "me" and is_locked(path)
    with locked(tmp_path, shared=True):
        assert is_locked(tmp_path) and not is_locked(tmp_path, shared=True) and not is_locked(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 2}', "newer"), ('{"format": 1}', "damaged; mend it"), ("[", "damaged; mend it")],
)
def test_a_versioned_file_that_cant_be_read_says_why(tmp_path, content, message):
    (path := tmp_path / "file").write_text(content)
    with pytest.raises(DirectorError, match=message):
        files.read_versioned(path, 1, lambda document: document["value"], if_damaged="mend it")


def test_a_file_is_synced_in_full_where_the_system_can(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    files.write_atomic(tmp_path / "file", b"")
    assert calls == [51]


def test_retries_back_off():
    pauses = []
    assert retry(lambda: pauses[3], IndexError, 60, pause=1, longest_pause=4, sleep=pauses.append) == 4
    assert pauses == [1, 2, 4, 4]
    with pytest.raises(IndexError):
        retry(lambda: pauses[9], IndexError, 0)


def test_printable_text_cannot_steer_a_terminal():
    assert printable("é\t👩\u200d💻\r\n\x1b[2J\u202e") == "é\t👩\u200d💻\n\\x1b[2J\\u202e"
    assert printable("a\nb\x07", one_line=True, replacement="?") == "a b?"
