"""The order of a transcript whose replies were stamped again when it was resumed."""

from random import Random

import pytest

from tests.units.memory.world import Record, session
from units.memory.ingest.lines import Origin

CALL = [{"type": "text", "text": "Looking."}, {"type": "tool_use", "name": "Bash", "input": {}}]
FIRST = session(
    ("user", "Shall I drop staging?"),
    ("assistant", CALL),
    ("assistant", "Yes."),
    ("user", "Shall I drop orders?"),
    ("assistant", "No!"),
)


def resumed(lines, name):
    late = {"timestamp": 1_800_009_000}
    return [line | {"sessionId": name} | (late if line["type"] == "assistant" else {}) for line in lines]


def said_after(record, uid):
    return record.ids("get_message_context", message_id=uid, before=0, after=1)[1]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("with_original", [False, True])
def test_an_answer_follows_its_question_in_any_order_of_import(tmp_path, seed, with_original):
    lines = resumed(FIRST, "again") + (FIRST if with_original else [])
    ordered, shuffled = Record(tmp_path / "a.db"), Record(tmp_path / "b.db")
    ordered.add(*lines)
    Random(seed).shuffle(lines)
    shuffled.add(*lines, batch=1 + seed % 4)
    assert shuffled.contents() == ordered.contents()
    assert [said_after(shuffled, uid) for uid in ("s0", "s2", "s3")] == ["s1", "s3", "s4"]
    assert shuffled.ids("search_messages", query="Looking") == ["s1"]
    assert shuffled.add(*lines)["imported"] == 0
    assert shuffled.contents() == ordered.contents()
    assert (
        "stamped: 2027-01-15T10:30:00Z" in shuffled.ask("get_message_by_id", message_id="s2")
    ) != with_original


def test_a_fork_that_came_first_moves_the_reply_that_it_follows(empty):
    empty.add(*(line | {"sessionId": "fork"} for line in FIRST[3:]))
    empty.add(*resumed(FIRST[:3], "again"))
    assert empty.ids("get_recent_work")[:3] == ["s4", "s3", "s2"]


def test_a_moved_line_is_still_mended(empty):
    empty.add(*resumed(FIRST, "again"), origin=Origin("test"))
    empty.add(*resumed(FIRST, "again"), origin=Origin("test", agent="rex"))
    assert empty.texts("rex") == ["Looking.", "Bash {}", "Yes.", "No!"]
    assert said_after(empty, "s2") == "s3"
