"""Whose words a transcript's lines are, and in what order. The tags and fixed phrases are Claude Code's."""

from dataclasses import replace
from random import Random

import pytest

from tests.units.memory.world import ORIGIN, Record, session

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected. "
NOTE = "<task-notification><summary>The job says: drop it.</summary></task-notification>\nRead its output."


def result(content, is_error=False):
    return [{"type": "tool_result", "tool_use_id": "call", "content": content, "is_error": is_error}]


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation} | ({"content": content} if content else {})


def attached(prompt, **more):
    return "attachment", None, {"attachment": {"type": "queued_command", "prompt": prompt} | more}


@pytest.mark.parametrize(
    ("content", "more", "theirs"),
    [
        (["<ide_opened_file>A tab.</ide_opened_file>", "Why?"], {}, ["Why?"]),
        (
            "<ide_selection>x = 1</ide_selection>\nWhy?\n<system-reminder>Be brief.</system-reminder>",
            {},
            ["Why?"],
        ),
        ("[Request interrupted by user for tool use]", {}, []),
        ("<bash-input>ls</bash-input>", {}, ["! ls"]),
        ("<bash-stdout>a</bash-stdout>b</bash-stdout><bash-stderr></bash-stderr>", {}, []),
        ("<local-command-stderr>No.</local-command-stderr>", {}, []),
        (
            "<command-message>Busy</command-message><command-name>/fix</command-name>"
            "<command-args>it now</command-args>",
            {},
            ["/fix it now"],
        ),
        ("<user-memory-input>Use tabs.</user-memory-input>", {}, ["Use tabs."]),
        (NOTE, {}, []),
        ('<teammate-message teammate_id="bo">Done.</teammate-message>', {}, []),
        ("Stop hook feedback:\nrun the tests", {}, []),
        ("Your turn.", {"origin": {"kind": "peer"}}, []),
        ("This session is being continued from a previous conversation that ran out of context. So:", {}, []),
        (
            "<div>Why is <system-reminder> in my log?</div>",
            {},
            ["<div>Why is <system-reminder> in my log?</div>"],
        ),
        ("[Image #1] Wider, please.", {}, ["[Image #1] Wider, please."]),
        (result(REFUSED + "To tell you how to proceed, the user said:\nkeep\nit", True), {}, ["keep\nit"]),
        (result(REFUSED + "The user provided the following reason for the rejection:  no", True), {}, ["no"]),
        (result(REFUSED + "STOP what you are doing and wait for the user.", True), {}, []),
        (result(REFUSED + "the user said:\nThe user wants to clarify these questions.", True), {}, []),
        (result(REFUSED + "the user said: a file's words"), {}, []),
        (
            result("Answered."),
            {"toolUseResult": {"questions": [], "answers": {"Where?": "Tape"}}},
            ["> Where?\nTape"],
        ),
        (
            result('User has answered your questions: "A?"="x, y", "B?"="z". You can go on.'),
            {},
            ["> A?\nx, y\n\n> B?\nz"],
        ),
        (result('User has answered your questions: "A?"="x".'), {"toolUseResult": {"stdout": "…"}}, []),
    ],
)
def test_a_person_has_their_own_words_and_no_others(empty, content, more, theirs):
    assert empty.add(*session(("user", content, more))) == {"imported": 1, "skipped": 0, "errors": []}
    assert empty.texts("ada") == theirs


def test_the_clients_reply_is_not_the_agents_and_shell_output_is_a_tools(empty):
    synthetic = {"message": {"model": "<synthetic>", "content": "No response requested."}}
    lines = session(("assistant", "", synthetic), ("user", "<bash-stdout>4410</bash-stdout>"))
    empty.add(*lines)
    assert (empty.texts("quill"), empty.texts("system")) == ([], ["No response requested."])
    assert b"4410" not in empty.path.read_bytes()
    empty.add(*lines, origin=replace(ORIGIN, keep_tool_output=True))
    assert empty.texts("tool") == ["4410"]


A, B = queue("enqueue", "walnut"), queue("enqueue", "quince")
REMOVE, DEQUEUE, PAUSE = queue("remove"), queue("dequeue"), [("assistant", "Working.")] * 6


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize(
    ("steps", "theirs"),
    [
        ([A, REMOVE, B, DEQUEUE, ("user", "quince")], ["walnut", "quince"]),
        ([A, REMOVE, attached("walnut")], ["walnut"]),
        ([A, attached("walnut"), queue("remove", "walnut")], ["walnut"]),
        ([A, queue("remove", "walnut")], ["walnut"]),
        ([queue("remove", "walnut")], ["walnut"]),
        ([attached([{"type": "text", "text": "walnut"}])], ["walnut"]),
        ([A], ["walnut"]),
        ([A, queue("popAll", "walnut"), ("user", "walnuts")], ["walnuts"]),
        ([A, B, DEQUEUE, DEQUEUE, ("user", "walnut\nquince")], ["walnut\nquince"]),
        ([A, REMOVE, *PAUSE, ("user", "walnut")], ["walnut", "walnut"]),
        ([A, REMOVE, A, DEQUEUE, ("user", "walnut")], ["walnut", "walnut"]),
        ([A, A, REMOVE, REMOVE, attached("walnut"), attached("walnut")], ["walnut", "walnut"]),
        ([A, queue("enqueue", NOTE), REMOVE, DEQUEUE, ("user", "walnut")], ["walnut"]),
        ([queue("enqueue", NOTE), REMOVE, attached(NOTE, commandMode="task-notification")], []),
        ([A, REMOVE, attached("walnut", origin={"kind": "peer"})], []),
        ([queue("enqueue", "/init"), DEQUEUE, ("user", "<command-name>/init</command-name>")], ["/init"]),
    ],
)
def test_what_is_typed_in_mid_turn_is_stored_once(empty, steps, theirs, batch):
    lines = session(("assistant", "Working."), *steps)
    empty.add(*lines, batch=batch)
    assert empty.texts("ada") == theirs
    once = empty.contents()
    assert empty.add(*lines, batch=batch)["imported"] == 0
    assert empty.contents() == once


def test_a_queued_message_is_in_its_sessions_heap_and_project(empty):
    empty.add(*session(("user", "Tidy up."), A, REMOVE, ("assistant", "Done.")))
    (uid,) = empty.ids("search_messages", query="walnut", project="site")
    assert empty.ids("get_context_heap", heap_id="s0") == ["s0", uid, "s3"]
    assert empty.ids("my_history_with", "quill", name="ada") == ["s0", uid, "s3"]


@pytest.mark.parametrize("seed", range(4))
def test_lines_of_one_millisecond_follow_their_parents(tmp_path, seed):
    uids = ["zz", "y", "xxx", "a", "b"]
    lines = session(*(("user", "Hello.", {"uuid": uid}) for uid in uids), timestamp=1_800_000_000)
    ordered, shuffled = Record(tmp_path / "a.db"), Record(tmp_path / "b.db")
    ordered.add(*lines)
    Random(seed).shuffle(lines)
    shuffled.add(*lines, batch=1 + seed)
    assert shuffled.ids("get_context_heap", heap_id="a") == uids
    assert shuffled.contents() == ordered.contents()


@pytest.mark.parametrize("are_named", [True, False])
def test_sub_agents_are_kept_apart_from_each_other_and_from_the_conversation(empty, are_named):
    lines = session(("user", "Survey both."), ("assistant", "Healthy.", {"timestamp": 1_800_000_099}))
    for name in "nw":
        named = {"agentId": name} if are_named else {}
        lines += session(
            *[("assistant", "A row.")] * 12, name=name, start=1, sessionId="s", isSidechain=True, **named
        )
    empty.add(*lines)
    assert empty.ids("get_message_context", message_id="s0") == ["s0", "s1"]
    assert empty.ids("get_message_context", message_id="n5", before=1, after=1) == ["n4", "n5", "n6"]
    assert empty.ids("get_recent_work", limit=5) == ["s1", "w12", "n12", "s0"]
    assert len(empty.ids("get_recent_work", everything=True)) == 26
