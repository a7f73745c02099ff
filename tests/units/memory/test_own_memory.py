"""The six tools that answer as their caller."""

import pytest

from tests.units.memory.world import ARGUMENTS, said, session
from units.memory.tools import KEYED

NAMES = [tool.__name__ for tool in KEYED]


@pytest.mark.parametrize("tool", NAMES)
def test_nothing_from_before_arrival_is_given_as_the_callers_own(record, tool):
    opening, *paragraphs = record.ask(tool, **ARGUMENTS.get(tool, {})).split("\n\n")
    assert opening == "You are rex. You arrived at 2026-02-01T08:00:00Z; nothing earlier is your memory."
    early = [each for each in paragraphs if "ANCIENT" in each or "2026-01-" in each]
    assert len(early) == (3 if tool == "mentions_of_me" else 0)
    assert all(each.startswith("Before you arrived, so not your memory") for each in early)


@pytest.mark.parametrize("tool", NAMES)
def test_a_caller_who_never_spoke_has_no_memory(record, tool):
    answer = record.ask(tool, "newcomer", **ARGUMENTS.get(tool, {}))
    assert answer.startswith("You are newcomer. You have not arrived yet")
    assert "2026" not in answer


def test_bootstrap_gives_each_agent_its_own_life(record):
    talk = ["garden-1", "garden-4", "garden-6", "porch-1", "porch-2", "porch-5", "dawn-4"]
    assert record.ids("bootstrap_memory") == ["garden-5", *talk, "notes-3", "notes-2"]
    assert "Era 1" not in record.ask("bootstrap_memory")
    nova = record.ask("bootstrap_memory", "NOVA")
    assert "## Era 1: you spoke there, first at 2026-01-01T09:01:00Z" in nova
    assert "tomatoes" not in nova


def test_bootstrap_keeps_to_its_sizes(empty):
    met = [said(f"m{n}", n, "rex", to=f"friend{n}") for n in range(12)]
    empty.add(*met, said("c", 20, "rex", "x" * 5000, continuation=True))
    answer = empty.ask("bootstrap_memory")
    assert f"  {'x' * 4000}… [cut short: get_message_by_id" in answer
    assert [line.split()[0] for line in answer.splitlines() if "last at" in line] == [
        f"friend{n}" for n in range(11, 3, -1)
    ]


def test_bootstrap_gives_one_projects_conversation_and_no_commands(empty):
    summary = {"isCompactSummary": True}
    site = [("user", "So far: the footer.", summary), ("user", "Now the header."), ("assistant", "Done.")]
    site += [("user", "<command-name>/exit</command-name>"), ("user", "<bash-input>ls</bash-input>")]
    site += [("user", "Caveat: local commands follow.", {"isMeta": True})]
    shop = [("user", "So far: the till.", summary), ("user", "Now the prices.", {"cwd": "/home/ada/shop/db"})]
    empty.add(*session(*site), *session(*shop, name="k", start=10, cwd="/home/ada/shop"))
    empty.add(said("beat", 11, "heartbeat", thread="k", sender_type="system"))
    for project in ("site", "/home/ada/site/", "ada/SITE"):
        assert empty.ids("bootstrap_memory", "quill", project=project) == ["s0", "s1", "s2"]
    assert empty.ids("bootstrap_memory", "quill", project="shop") == ["k10", "k11"]
    assert empty.ids("bootstrap_memory", "quill") == ["k10", "s1", "s2", "k11"]
    assert "continuation, from the project in /home/ada/shop" in empty.ask("bootstrap_memory", "quill")
    assert empty.ids("bootstrap_memory", "quill", project="sit") == []
    assert "Nothing in the record is from that project" in empty.ask("bootstrap_memory", project="/site")


def test_remember_reaches_own_threads_and_posts_addressed_to_the_caller(record):
    assert record.ids("remember", query="lighthouse") == ["garden-1"]
    assert record.ids("remember", query="fastest") == ["porch-1"]
    assert record.ids("remember", query="forty packets", exact=True) == ["porch-5"]
    for others in ("almanac", "spade", "between us"):
        assert record.ids("remember", query=others) == []
    assert record.ids("remember", "bo", query="almanac") == ["porch-3"]  # It answers bo.
    assert record.ids("remember", "quill", query="walruses") == []  # A sidechain.


def test_mentions_are_whole_names_with_the_first_answer_in_a_day(record):
    assert record.ids("mentions_of_me") == ["aside-1", "porch-5", "porch-1", "porch-0", "dawn-1"]
    assert record.ids("mentions_of_me", "re") == ["porch-4"]
    assert record.ids("mentions_of_me", named=True, limit=2) == ["aside-2", "aside-1"]
    assert record.ids("mentions_of_me", before="porch-1") == ["porch-0", "dawn-1"]
    record.add(said("bot", 0, text="rex-bot and Trex and rexes"))
    assert "bot" not in record.ids("mentions_of_me", named=True)
    _, aside, handoff, question, *_ = record.ask("mentions_of_me").split("\n\n")
    assert aside.startswith("Said where you were not")
    assert "Handoff for rex by nova from the Mood shed: the seed order" in handoff
    assert "No answer from you" in handoff
    assert "You answered: [porch-2]" in question


def test_contacts_are_counted_and_their_history_is_paged(record):
    assert record.ask("who_i_know").split("\n\n")[1:] == [
        "nova (ai): 1 message, first 2026-02-04T10:00:00Z, last 2026-02-04T10:00:00Z",
        "bo (human): 2 messages, first 2026-02-02T10:00:00Z, last 2026-02-02T10:05:00Z",
        "ada (human): 3 messages, first 2026-02-01T08:00:00Z, last 2026-02-01T09:01:00Z",
    ]
    assert record.ids("my_history_with", name="@Ada") == ["garden-1", "garden-4", "garden-6"]
    assert 'before="garden-4"' in record.ask("my_history_with", name="ada", limit=2)
    assert record.ids("my_history_with", name="ada", before="garden-4") == ["garden-1"]
    assert record.ids("my_history_with", name="cy") == []


def test_a_long_history_is_read_page_by_page_without_gaps(empty):
    talk = [("rex", "ada"), ("ada", "rex"), ("ada", None)]
    empty.add(*(said(f"m{n}", n // 2, talk[n % 3][0], to=talk[n % 3][1], thread="t") for n in range(30)))
    seen = []
    while earlier := empty.ids("my_history_with", name="ada", limit=2, before=seen[0] if seen else ""):
        seen = earlier + seen
    assert seen == [f"m{n}" for n in range(30)]


def test_how_i_speak_takes_one_reply_from_each_slice_of_a_life(empty):
    crowd = [said(f"early{n}", n, "rex", "a" * 200) for n in range(50)]
    wrong = [said("short", 150, "rex", "a" * 199), said("long", 151, "rex", "a" * 2501)]
    wrong += [said("thought", 152, "rex", "a" * 300, kind="thought"), said("other", 153, "ada", "a" * 300)]
    empty.add(*crowd, *wrong, said("third", 250, "rex", "a" * 2500), said("last", 399, "rex", "a" * 300))
    early, *rest = empty.ids("how_i_speak", count=4)
    assert early.startswith("early")
    assert rest == ["third", "last"]


def test_another_agents_inner_life_in_a_shared_thread_is_not_the_callers(empty):
    inner = [{"kind": "thought"}, {"kind": "journal"}, {"kind": "tool_use"}, {"continuation": True}]
    theirs = [said(f"n{n}", n + 1, "nova", "kelp", thread="t", **how) for n, how in enumerate([*inner, {}])]
    empty.add(said("mine", 0, "rex", "kelp", thread="t", kind="thought"), *theirs)
    assert empty.ids("remember", query="kelp", exact=True) == ["n4", "mine"]
    assert empty.ids("bootstrap_memory") == ["n4"]


def test_a_mention_needs_no_space_after_chinese_and_an_address_is_none(empty):
    empty.add(said("zh", 0, text="请看@rex"), said("mail", 1, text="café@rex, host/@rex"))
    assert empty.ids("mentions_of_me") == ["zh"]
