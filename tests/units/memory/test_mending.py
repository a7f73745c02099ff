"""Stored records, importing again, and forgetting."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tests.rigs.sandbox import ROOT
from tests.units.memory.world import ARGUMENTS, ORIGIN, PLAIN, TRANSCRIPT, Record, lines_of, said, session
from units.memory.errors import RecordError
from units.memory.ingest.lines import Origin
from units.memory.store import database
from units.memory.tools import TOOLS

SAMPLES = ROOT / "tests/samples"
# What format 1 misread, and the record that it made of that.
MISREAD, MISREAD_RECORD = SAMPLES / "memory-misread.jsonl", SAMPLES / "memory-record-1-misread.db"
# What format 2 put out of order or failed to redact, and its record of that.
RESUMED, RESUMED_RECORD = SAMPLES / "memory-resumed.jsonl", SAMPLES / "memory-record-2-resumed.db"


def fresh(tmp_path, *lines, origin=ORIGIN):
    record = Record(tmp_path / "fresh.db")
    record.add(*lines, origin=origin)
    return record


def stored(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT uid, time, sender, kind, heap, text FROM entries ORDER BY uid").fetchall()


def on_disk(record):
    return b"".join(path.read_bytes() for path in record.path.parent.glob(f"{record.path.name}*")).lower()


@pytest.mark.parametrize(
    ("name", "mended"), [("memory-record-1.db", 1), ("memory-record-2.db", 0), ("memory-record-3.db", 0)]
)
def test_a_stored_sample_opens_whole(box, empty, tmp_path, name, mended):
    shutil.copy(SAMPLES / name, empty.path)
    before = stored(empty.path)
    assert empty.ids("search_messages", query="stylesheet", project="site", kind="thought")
    assert stored(empty.path) == before
    assert box.run("memory-record", "status", "--json").json()["keys"] == 1
    assert empty.add(*lines_of(PLAIN, TRANSCRIPT))["imported"] == mended
    expected = fresh(tmp_path, *lines_of(PLAIN, TRANSCRIPT))
    assert empty.contents() == expected.contents()
    for tool in TOOLS:
        assert empty.ask(tool, **ARGUMENTS.get(tool, {})) == expected.ask(tool, **ARGUMENTS.get(tool, {}))


def test_a_newer_format_is_refused(record):
    with closing(sqlite3.connect(record.path)) as db:
        db.execute(f"PRAGMA user_version = {database.FORMAT + 1}")
    with pytest.raises(RecordError, match="from a newer Director"):
        record.ask("list_moods")


def test_an_upgrade_that_fails_leaves_the_old_format(empty, monkeypatch):
    shutil.copy(MISREAD_RECORD, empty.path)
    with monkeypatch.context() as patch:
        patch.setattr("units.memory.store.upgrade.INDEX", "not SQL")
        with pytest.raises(RecordError):
            empty.ask("list_moods")
    with closing(sqlite3.connect(empty.path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    assert "Why is the press slow?" in empty.ask("bootstrap_memory", "quill")
    assert "/exit" not in empty.ask("bootstrap_memory", "quill")


def test_importing_again_mends_what_format_1_misread(box, empty, tmp_path):
    shutil.copy(MISREAD_RECORD, empty.path)
    ids = {row[0] for row in stored(empty.path)}
    assert b"mulberry" in on_disk(empty)
    assert "mended" in box.run("memory-record", "ingest", MISREAD).stderr
    assert empty.contents() == fresh(tmp_path, *lines_of(MISREAD)).contents()
    assert ids < {row[0] for row in stored(empty.path)}
    assert b"mulberry" not in on_disk(empty)
    assert len(empty.ids("search_messages", query="process.env.KEY", exact=True)) == 2
    assert empty.add(*lines_of(MISREAD))["imported"] == 0


def test_the_upgrade_mends_the_order_and_importing_again_redacts(box, empty, tmp_path):
    shutil.copy(RESUMED_RECORD, empty.path)
    texts = [row[-1] for row in stored(empty.path)]
    assert empty.ids("get_context_heap", heap_id="resumed-1")[:4] == [f"resumed-{n}" for n in range(1, 5)]
    assert empty.ids("search_messages", query="shipping quote") == ["resumed-4"]
    assert [row[-1] for row in stored(empty.path)] == texts

    assert "now redacted: 6" in box.run("memory-record", "ingest", RESUMED).stderr
    assert b"bowsprit" not in on_disk(empty)
    expected = fresh(tmp_path, *lines_of(RESUMED), origin=replace(ORIGIN, keep_tool_output=True))
    for sender in ("ada", "quill", "tool"):
        assert empty.texts(sender) == expected.texts(sender)
    assert "max_token=4096" in empty.texts("ada")[3]
    assert empty.ids("mentions_of_me", "quill") == ["handed"]
    assert "Titled: Log in with mysql -p[REDACTED]" in empty.ask("list_threads")
    assert box.run("memory-record", "ingest", RESUMED).stderr == ""


def test_redact_needs_no_file_to_import(box, empty):
    shutil.copy(RESUMED_RECORD, empty.path)
    assert "now redacted: 6" in box.run("memory-record", "redact").stdout
    assert b"bowsprit" not in on_disk(empty)


@pytest.mark.parametrize("names", [(None, None), ("quil", "ada"), ("ada", "quill")])
def test_corrected_names_take_effect_and_are_kept_when_none_are_given(empty, tmp_path, names):
    lines = lines_of(TRANSCRIPT)
    lines += [line | {"sessionId": "resumed"} for line in lines[2:5]]
    empty.add(*lines, origin=Origin("test", *names))
    empty.add(*lines, batch=3)
    expected = fresh(tmp_path, *lines).contents()
    assert empty.contents() == expected
    assert empty.add(*lines, origin=Origin("test"))["imported"] == 0
    assert empty.contents() == expected


def test_importing_again_loses_nothing(empty):
    lines = session(("user", "Mine."), ("user", [{"type": "tool_result", "content": "Kept."}]))
    empty.add(*lines, origin=replace(ORIGIN, keep_tool_output=True))
    assert empty.add(*session(("user", "Another's, under the same id.")), lines[1])["imported"] == 0
    assert (empty.texts("ada"), empty.texts("tool")) == (["Mine."], ["Kept."])


def forget(box, *args, **options):
    return box.run("memory-record", "forget", *args, **options)


def test_a_forgotten_message_leaves_the_file_and_stays_out(box, record):
    queued = [{"type": "queue-operation", "operation": "enqueue", "content": "zanzibar"}]
    lines = session(("user", "Hello."), *queued, ("user", "zanzibar"), ("assistant", "Noted."))
    lines.append(said("plain", 9, "zed", "@rex quagga", mood="porch"))
    record.add(*(line for line in lines if "operation" not in line))
    # Held open, as by a server, so that the write-ahead log isn't simply deleted.
    with database.opened(record.path, "write"):
        assert forget(box, "s2", "plain").stdout == "Forgot 2 messages\n"
        assert [word for word in (b"zanzibar", b"quagga") if word in on_disk(record)] == []
    record.add(*lines, origin=replace(ORIGIN, user="bo"))
    assert record.ids("search_messages", query="zanzibar quagga") == []
    assert record.ids("get_context_heap", heap_id="s3") == ["s0", "s3"]
    assert "zed" not in record.ask("who_i_know") + record.ask("list_moods") + record.ask("mentions_of_me")
    assert "forgotten already" in forget(box, "s2").stdout


def test_a_forgotten_thread_takes_its_titles_and_no_new_lines(box, record):
    assert forget(box, "5e551011").stdout == "Forgot 10 messages\n"
    assert b"footer" not in on_disk(record)
    thread = "5e551011-0000-4000-8000-000000000001"
    later = session(("user", "The footer."), {"type": "ai-title", "aiTitle": "Footer"}, sessionId=thread)
    later[1]["sessionId"] = thread
    copies = [line | {"sessionId": "resumed"} for line in lines_of(TRANSCRIPT)]
    assert record.add(*lines_of(TRANSCRIPT), *copies, *later)["imported"] == 0
    assert b"footer" not in on_disk(record)
    assert thread not in record.ask("list_threads")
    assert record.ids("search_messages", query="green")


def test_forget_changes_nothing_on_a_wrong_id_or_a_no(box, record):
    record.add(said("dawn", 0))
    before = record.contents()
    assert "no message or thread has that id" in forget(box, "garden-1", "nothing", code=2).stderr
    assert "ambiguous" in forget(box, "c0ffee01", code=2).stderr
    assert "--message or --thread" in forget(box, "dawn", code=2).stderr
    child = box.terminal("memory-record", "forget", "--thread", "dawn")
    child.expect_exact("thread dawn: 4 messages")
    child.sendline("n")
    child.expect_exact("Aborted")
    assert record.contents() == before
