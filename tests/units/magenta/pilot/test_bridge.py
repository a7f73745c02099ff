"""Each command gets exactly one answer, and none runs twice, whatever happens to the files or the process."""

import codecs
import json
import random
import shutil
import signal
import subprocess

import pytest

from tests.rigs.sandbox import ROOT, wait_for
from tests.rigs.scripted_ollama import Held
from units.magenta.errors import MagentaError, StoreError
from units.magenta.pilot import lines

pytestmark = pytest.mark.slow


def test_a_half_written_line_waits_for_its_end(pilot):
    second = pilot.note("b")
    pilot.write(pilot.note("a"))
    for piece in (second[:20], second[20:-1]):
        pilot.write(piece)
        assert pilot.run().unfinished
        assert pilot.outcomes == [("a", True)]
    pilot.write(b"\n")
    pilot.run()
    assert pilot.outcomes == [("a", True), ("b", True)]


def test_a_bom_crlf_and_blank_lines_read_like_a_clean_file(pilot):
    pilot.write(
        codecs.BOM_UTF8,
        pilot.note("a").replace(b"\n", b"\r\n"),
        b"\r\n \t\n",
        codecs.BOM_UTF8,
        pilot.note("b"),
    )
    pilot.run()
    assert pilot.outcomes == [("a", True), ("b", True)]


def test_utf_16_is_named(pilot):
    pilot.write(pilot.note("a").decode().encode("utf-16"))
    with pytest.raises(MagentaError, match="is UTF-16; save it as UTF-8"):
        pilot.run()


def test_each_unreadable_line_is_answered_and_passed(pilot):
    bad = [
        b'{"id": "cut", "type":',
        b"[1]",
        b"caf\xe9",
        b"[" * 100_000,
        b'{"id": NaN}',
        b'{"id": 1e999}',
        b"\0",
    ]
    pilot.write(*(line + b"\n" for line in bad), pilot.line("\ud800\u2028", "list_blocks"), pilot.note("a"))
    pilot.run()
    pilot.run()
    assert pilot.outcomes == [
        ("cut", "invalid_json"),
        *[(None, "invalid_json")] * 6,
        ("\ud800\u2028", True),
        ("a", True),
    ]
    assert pilot.answers[0]["ok"] is False and pilot.answers[0]["error"].startswith("invalid_json:")


def test_a_10_mb_line_is_refused_once(pilot):
    huge = pilot.line("huge", "create_passage", text="x" * 10_000_000)
    pilot.write(huge[:5_000_000])
    pilot.run()
    pilot.write(huge[5_000_000:], pilot.note("a"))
    pilot.run()
    pilot.run()
    assert (pilot.outcomes, pilot.notes) == ([("huge", "line_too_long"), ("a", True)], ["a"])


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda old: b"",
        lambda old: old[: len(old) // 3 + 1].rpartition(b"\n")[0] + b"\n",
        lambda old: old,
        lambda old: old.partition(b"\n")[2],
        lambda old: codecs.BOM_UTF8 + old.replace(b"\n", b"\r\n"),
    ],
    ids=["emptied", "cut short", "copied", "first line deleted", "saved on Windows"],
)
@pytest.mark.parametrize("in_place", [True, False], ids=["truncated", "replaced"])
def test_a_rewritten_file_runs_its_new_lines_and_no_others(pilot, rewrite, in_place):
    pilot.write(*map(pilot.note, "abc"))
    pilot.run()
    content = rewrite(pilot.commands.read_bytes()) + b"".join(map(pilot.note, "defg"))
    if not in_place:
        pilot.commands.unlink()
    pilot.commands.write_bytes(content)
    pilot.run()
    assert (pilot.outcomes, pilot.notes) == ([(id, True) for id in "abcdefg"], list("abcdefg"))


def test_a_line_appended_twice_is_two_commands(pilot):
    for _ in range(2):
        pilot.write(pilot.note("a"))
        pilot.run()
    assert pilot.notes == ["a", "a"]


def test_a_line_read_while_the_file_is_rewritten_is_not_trusted(pilot, monkeypatch):
    pilot.write(pilot.note("spliced"))
    real = lines._scan

    def rewritten_meanwhile(*args):
        monkeypatch.setattr(lines, "_scan", real)
        found = real(*args)
        pilot.commands.write_bytes(pilot.note("a"))
        return found

    monkeypatch.setattr(lines, "_scan", rewritten_meanwhile)
    pilot.run()
    assert pilot.notes == ["a"]


def test_a_crash_at_any_point_of_any_write(pilot):
    """The files are put back as a crash in the second command would have left them."""
    pilot.write(pilot.note("a"), pilot.note("b"))
    pilot.run()
    state, outputs = (path.read_bytes().splitlines(keepends=True) for path in (pilot.state, pilot.outputs))
    for kept_state, kept_outputs, outcome, reruns in [
        ([*state[:3], state[3][:9]], outputs[:1], True, 1),
        (state[:4], outputs[:1], "outcome_unknown", 0),
        (state[:4], [outputs[0], outputs[1][:30]], "outcome_unknown", 0),
        (state[:4], outputs, True, 0),
        ([*state[:4], state[4][:5]], outputs, True, 0),
    ]:
        pilot.state.write_bytes(b"".join(kept_state))
        pilot.outputs.write_bytes(b"".join(kept_outputs))
        before = len(pilot.notes)
        pilot.run()
        pilot.run()
        assert pilot.outcomes == [("a", True), ("b", outcome)]
        assert len(pilot.notes) - before == reruns


def test_kill_9_in_a_turn_is_reported_and_the_turn_is_not_repeated(world, pilot, mind_rig):
    world.configure(mind_rig.config)
    mind_rig.script(thinking := Held("Too late."))
    pilot.write(pilot.line("turn", "send_message", content="Hello."), pilot.note("a"))
    first = world.start("pilot")
    assert thinking.reached.wait(120)
    assert f"pid {first.pid}" in world.magenta("pilot", code=4).stderr
    first.kill()
    first.wait()
    thinking.release()
    pilot.run()
    assert pilot.outcomes == [("turn", "outcome_unknown"), ("a", True)]
    assert len(mind_rig.requests) == 1


def test_kill_9_at_seeded_moments(world, pilot):
    ids, rng = [f"{number:03}" for number in range(300)], random.Random(5)
    pilot.write(*map(pilot.note, ids))
    for _ in range(3):
        bridge = world.start("pilot", "--follow")
        for _ in range(rng.randrange(2, 60)):
            bridge.stdout.readline()
        bridge.kill()
        bridge.wait()
        if len(pilot.answers) > 200:
            break
    pilot.run()
    notes = pilot.notes
    assert [id for id, _ in pilot.outcomes] == ids
    assert len(set(notes)) == len(notes) >= len(ids) - 3
    assert all(
        id in notes if outcome is True else outcome == "outcome_unknown" for id, outcome in pilot.outcomes
    )


def test_following_picks_up_new_lines_and_stops_cleanly(world, pilot):
    bridge = world.start("pilot", "--follow", "--interval", "0.02", stdout=subprocess.DEVNULL)
    for count, id in enumerate("ab", 1):
        pilot.commands.write_bytes(pilot.note(id))
        wait_for(lambda count=count: len(pilot.answers) == count, "the answer")
    bridge.send_signal(signal.SIGTERM)
    assert bridge.wait(60) == 0
    assert pilot.notes == ["a", "b"]


def test_a_backlog_is_read_once_however_long(pilot, monkeypatch):
    """What keeps the time linear. bench/pilot.py measures it."""
    readings, real = [], lines._scan
    monkeypatch.setattr(lines, "_scan", lambda *args: readings.append(1) or real(*args))
    pilot.write(*(pilot.line(number, "get_block", label="persona") for number in range(10_000)))
    pilot.run()
    assert pilot.outcomes == [(number, True) for number in range(10_000)]
    assert len(readings) == 1


def test_with_its_state_lost_the_outputs_say_what_was_done(pilot):
    pilot.write(pilot.note("a"))
    pilot.run()
    pilot.state.unlink()
    pilot.write(pilot.note("b"))
    pilot.run()
    pilot.run()
    assert pilot.notes == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", ":1 is damaged"),
        ('{"pilot_format": 1}\nnonsense\n', ":2 is damaged"),
        ('{"pilot_format": 2}\n', "newer"),
    ],
)
def test_a_state_that_cannot_be_trusted_runs_nothing(pilot, content, why):
    pilot.write(pilot.note("a"))
    pilot.state.write_text(content)
    with pytest.raises(MagentaError, match=why):
        pilot.run()
    assert (pilot.notes, pilot.state.read_text()) == ([], content)


def test_the_first_format_of_the_state_still_opens(pilot):
    shutil.copy(ROOT / "tests/samples/pilot-state-1.jsonl", pilot.state)
    pilot.write(*map(pilot.note, "abcd"))
    pilot.run()
    assert (pilot.outcomes, pilot.notes) == ([("c", "outcome_unknown"), ("d", True)], ["d"])


def test_answers_cannot_be_fed_back_as_commands(world, pilot):
    assert "three different files" in world.magenta("pilot", "--output", pilot.commands, code=2).stderr


def test_an_older_agents_offset_is_honoured(pilot):
    old = pilot.note("one") + pilot.note("two")
    pilot.write(old, pilot.note("three"))
    older_state = pilot.state.with_suffix(".json")
    for damaged in ("{", json.dumps({"offset": len(old) - 9}), json.dumps({"offset": 10**6})):
        older_state.write_text(damaged)
        with pytest.raises(StoreError, match=r"pilot_state\.json"):
            pilot.run()
    older_state.write_text(json.dumps({"offset": len(old)}, indent=2))
    pilot.run(), pilot.run()
    assert pilot.notes == ["three"]
