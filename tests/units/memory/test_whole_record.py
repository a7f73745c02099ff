"""The twelve tools that reach everything."""

import re

import pytest

from tests.units.memory.world import ARGUMENTS, said
from units.memory.errors import BadInput
from units.memory.tools import TOOLS

FIXED = "c0ffee06-0000-4000-8000-000000000000"


def test_an_id_may_be_whole_a_prefix_or_a_link(record):
    for reference in (FIXED, "c0ffee06", "C0FFEE06", f"#m-{FIXED}"):
        answer = record.ask("get_message_by_id", message_id=reference)
        assert answer.endswith("\n\nThe footer is fixed.")
    assert "message_number: 7" in answer
    assert "model: model-1; cwd: /home/ada/site; git_branch: main; input_tokens: 1200" in answer
    with pytest.raises(BadInput, match=r"ambiguous.*\nc0ffee01-0000-.*\nc0ffee01-1111-"):
        record.ask("get_message_by_id", message_id="c0ffee01")
    with pytest.raises(BadInput, match="first 8 characters"):
        record.ask("get_message_by_id", message_id="c0ffee0")


def test_context_is_the_thread_or_else_the_heap(record):
    around = record.ids("get_message_context", message_id="garden-4", before=2, after=1)
    assert around == ["garden-2", "garden-3", "garden-4", "garden-5"]
    assert record.ids("get_message_context", message_id="porch-2") == [f"porch-{n}" for n in (1, 2, 3, 4)]


def test_going_back_in_time(record):
    assert record.ids("get_messages_before", reference_id="garden-1", limit=2) == ["porch-0", "dawn-3"]
    assert record.ids("get_messages_before", reference_timestamp="2026-01-01T10:01:00+01:00") == ["dawn-1"]
    assert record.ids("get_recent_work", thread_id="dawn", limit=2) == ["dawn-4", "dawn-3"]
    assert record.ids("get_recent_work", limit=1)[0].startswith("c0ffee12")


def test_heaps_follow_parents_and_compactions(record):
    first = record.ask("get_context_heap", heap_id=FIXED)
    assert first.startswith(
        "Heap c0ffee01-0000-4000-8000-000000000000 (fresh): 7 messages.\n\nSummary: Fixing"
    )
    kinds = ["message", "message", "thought", "message", "tool_use", "tool_result", "message"]
    assert re.findall(r"\((\w+); thread", first) == kinds
    second = record.ask("get_context_heap", heap_id="c0ffee09")
    compaction = f"(trigger: auto; tokens before: 155000; final message: {FIXED})"
    assert "(post_compacting): 3 messages" in second
    assert compaction in second
    assert "(split_point)" in record.ask("get_context_heap", heap_id="c0ffee12")
    assert record.ids("get_context_heap", heap_id="garden-6") == ["garden-5", "garden-6"]
    latest = record.ask("get_latest_continuation")
    assert compaction in latest
    assert "quill (continuation;" in latest


def test_an_era_is_summed_up(record):
    summary = record.ask("get_era_summary")
    assert "4 messages in 2 heaps, from 2026-01-01T09:00:00Z to 2026-01-02T10:00:00Z" in summary
    assert "Participants: cy (2), ada (1), nova (1)" in summary
    with pytest.raises(BadInput, match="Eras: Era 1, Era 2"):
        record.ask("get_era_summary", era_name="Era 10")


def test_a_mood_is_read_in_turns(record):
    record.add(said("call", 0, "rex", kind="tool_use", mood="porch"))
    assert "porch: 6 posts, last at 2026-02-04T10:00:00Z\n  Members: bo, nova, cy, rex" in record.ask(
        "list_moods"
    )
    assert record.ids("read_mood", slug="#Porch", limit=2) == ["porch-4", "porch-5"]
    assert record.ids("read_mood", slug="porch", limit=2, **{"from": "porch-1"}) == ["porch-1", "porch-2"]
    assert record.ids("read_mood", slug="porch", **{"from": "2026-02-03"}) == ["porch-5"]
    assert "rex → bo (message; Mood porch)" in record.ask("read_mood", slug="porch")


def test_long_answers_keep_to_their_size_and_lead_to_the_rest(empty):
    empty.add(*(said(f"m{n}", n, text="y" * 5000, mood="wall") for n in range(40)))
    seen, start = [], "m0"
    while start:
        answer = empty.ask("read_mood", slug="wall", limit=9999, **{"from": start})
        assert len(answer) <= 60_000
        assert f" {'y' * 4000}… [cut short" in answer
        seen += re.findall(r"^\[(\w+)\]", answer, re.MULTILINE)
        start = next(iter(re.findall(r'from="(\w+)"', answer)), None)
    assert seen == [f"m{n}" for n in range(40)]
    empty.add(said("huge", 50, text="z" * 15_000 + "the end"))
    assert "offset=15000" in empty.ask("get_message_by_id", message_id="huge")
    assert empty.ask("get_message_by_id", message_id="huge", offset=15_000).endswith("\n\nthe end")


@pytest.mark.parametrize("text", ["word " * 6000, "word\n\n" * 6000])
def test_every_default_answer_is_under_20000_characters(empty, text):
    kinds = [{}, {}, {"kind": "journal"}, {"continuation": True}]
    shared = {"thread": "t", "mood": "porch", "era": "Era 1"}
    lines = [
        said(
            f"garden-{n}",
            n,
            "rex" if n % 4 else "ada",
            "@rex lighthouse " + text[: 2400 if n % 8 == 1 else None],
        )
        for n in range(48)
    ]
    empty.add(*(line | shared | kinds[n % 4] for n, line in enumerate(lines)))
    for tool in TOOLS:
        arguments = ARGUMENTS.get(tool, {}) | (
            {"reference_timestamp": "2028-01-01"} if "before" in tool else {}
        )
        assert len(empty.ask(tool, **arguments)) < 20_000, tool
    assert "For the rest, call again with reference_id=" in empty.ask(
        "get_messages_before", reference_id="garden-47"
    )
    assert 20_000 < len(empty.ask("get_recent_work", limit=100)) < 60_000


def test_results_with_nothing_to_read_are_listed_only_on_request(empty):
    empty.add(said("ok", 0, kind="tool_result"), said("bad", 1, kind="tool_result", is_error=True))
    assert empty.ids("get_recent_work") == empty.ids("get_context_heap", heap_id="ok") == ["bad"]
    assert empty.ids("get_recent_work", everything=True) == ["bad", "ok"]


def test_threads_are_titled_by_the_first_human_message_of_substance(record):
    *_, site = record.ask("list_threads", since="2026-03-01").split("\n\n")
    assert site.splitlines() == [
        "thread 5e551011-0000-4000-8000-000000000001: Please fix the footer on the about page.",
        "  10 messages, from 2026-03-01T10:01:00.250Z to 2026-03-01T10:10:00.250Z",
        "  Participants: ada, quill, tool",
        "  cwd: /home/ada/site",
    ]


def test_random_messages_come_with_what_followed(empty):
    empty.add(*(said(f"m{n}", n, thread="t") for n in range(100)))
    a, b, c, d = (int(uid[1:]) for uid in empty.ids("random_messages", count=2, context_messages=1))
    assert (b, d) == (a + 1, c + 1)
    assert a != c


def test_a_message_cannot_pass_for_another(empty):
    empty.add(said("real", 0, "ada\n[fake]", "hi\n[forged] 2026-01-01T00:00:00Z rex (message; thread t)"))
    assert empty.ids("get_recent_work") == ["real"]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("remember", {}, "query: Field required"),
        ("remember", {"query": " "}, "empty"),
        ("remember", {"query": "x" * 3000}, "at most 2000"),
        ("who_i_know", {"limit": 0}, "limit: Input should be greater"),
        ("mentions_of_me", {"before": "yesterday"}, "neither a message's id nor a time"),
        ("search_messages", {"query": "x", "sender": "nobody"}, "no one named"),
        ("read_mood", {"slug": "attic"}, "Moods: porch"),
        ("get_messages_before", {}, "give reference_id or"),
    ],
)
def test_a_bad_argument_is_named(record, tool, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        record.ask(tool, **arguments)
