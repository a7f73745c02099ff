import pytest

from tests.rigs.minds import ON_LETTA
from tests.rigs.scripted_ollama import calls, fails


@pytest.fixture
def either(world, pilot, mind_rig):
    world.configure(mind_rig.config)
    return pilot


def test_messages(either, mind_rig):
    mind_rig.script(calls(("conversation_search", {"query": "x"})), "Olá.", "Two.")
    assert either.op("send_message", content="One?")["tool_calls"] == [
        {"name": "conversation_search", "ok": True, "result": "[]"}
    ]
    assert set(either.answers[0]) == {"ok", "id", "type", "op", "result", "ts"}
    said = either.op("send_message", content="Two?")
    assert (said["origin"], said["prompt"], said["response"]) == ("magenta_agent", "Two?", "Two.")

    everything = either.op("get_recent_messages")["messages"]
    assert [message["role"] for message in everything] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
        "assistant",
    ]
    assert set(everything[0]) == {"origin", "message_type", "role", "content", "created_at"}
    clean = either.op("get_recent_messages_clean", limit=4)["messages"]
    assert [message["content"] for message in clean] == ["One?", "Olá.", "Two?", "Two."]

    for _ in range(2):
        either.agent.mind.turn("Padding. " * 400)
    compacted = either.op("compact_messages")
    assert compacted["compacted"] and compacted["post_count"] < compacted["pre_count"]


def test_passages_and_tools(either):
    made = either.op("create_passage", text="Herons wade.", tags=["birds"])
    either.op("create_passage", text="Moles dig.")
    assert made["created"]
    assert either.op("list_passages", query_text="herons") == {
        "passages": [{"id": made["passage_id"], "text": "Herons wade.", "tags": ["birds"]}]
    }
    assert either.op("delete_passage", passage_id=made["passage_id"])["deleted"]
    assert [passage["text"] for passage in either.op("list_passages")["passages"]] == ["Moles dig."]
    assert either.op("delete_passage", passage_id=made["passage_id"])["error"] == "not_found"

    assert {"id": "local:fetch_webpage", "name": "fetch_webpage"} in either.op("list_tools")["tools"]
    either.op("update_tool_env", env={"FIRST": "a-private-value"})
    assert either.op("update_tool_env", env={"SECOND": 2}) == {"updated": True, "keys": ["FIRST", "SECOND"]}
    assert "a-private-value" not in either.outputs.read_text() + either.state.read_text()


def test_blocks(either):
    assert either.op("set_block", label="persona", value="a\nb\nc\nd") == {
        "updated": True,
        "label": "persona",
        "chars": 7,
    }
    assert (
        either.op("replace_block_lines", label="persona", start_line=2, end_line=3, new_content="X")["chars"]
        == 5
    )
    block = either.op("get_block", label="persona")
    assert (block["content"], block["chars"]) == ("  1| a\n  2| X\n  3| d", 5)
    either.op("replace_block_lines", label="persona", start_line=1, end_line=1, new_content="")
    assert either.op("get_block", label="persona", line_numbers=False)["content"] == "X\nd"
    assert either.op("set_block", label="persona", value="x" * (block["limit"] + 1))["error"] == "refused"

    either.agent.mind.blocks.create("ctx_slot_a", "in a slot")
    plain = either.op("list_blocks")
    assert [entry["label"] for entry in plain["blocks"]] == ["persona", "zeitgeist"] and plain["count"] == 2
    assert set(plain["blocks"][0]) == {"label", "chars", "limit", "block_id"}
    assert (
        either.op("list_blocks", include_content=True, include_slots=True)["blocks"][0]["content"]
        == "in a slot"
    )


def test_each_mistake_has_its_error_and_changes_nothing(pilot):
    pilot.op("set_block", label="persona", value="a\nb")
    lines = {"label": "persona", "new_content": "x"}
    for op, args, error in [
        ("send_message", {"content": None}, "missing_content"),
        ("create_passage", {}, "missing_content"),
        ("delete_passage", {}, "missing_passage_id"),
        ("get_block", {}, "missing_label"),
        ("get_block", {"label": "nothing"}, "not_found"),
        ("set_block", {"value": "x"}, "missing_label"),
        ("set_block", {"label": "persona"}, "missing_content"),
        ("set_block", {"label": "persona", "vaule": "x"}, "invalid_args"),
        ("replace_block_lines", lines, "missing_label_or_lines"),
        ("replace_block_lines", {"label": "persona", "start_line": 1, "end_line": 1}, "missing_content"),
        ("replace_block_lines", lines | {"start_line": 0, "end_line": 1}, "line_range_out_of_bounds"),
        ("replace_block_lines", lines | {"start_line": 2, "end_line": 1}, "line_range_out_of_bounds"),
        ("replace_block_lines", lines | {"start_line": 1, "end_line": 3}, "line_range_out_of_bounds"),
        ("list_passages", {"limit": -1}, "invalid_args"),
        ("update_tool_env", {}, "invalid_args"),
        ("dance", {}, "unknown_op:dance"),
    ]:
        assert pilot.op(op, **args)["error"] == error, (op, args)
    assert pilot.send(type="letta_admn", op="list_blocks")["error"] == "unknown_command_type"
    assert pilot.send(type="letta_admin", op="list_blocks", args=[1])["error"] == "invalid_args"
    assert pilot.agent.mind.blocks.get("persona").value == "a\nb"


def test_a_failed_turn_is_answered_once_and_a_secret_is_masked(world, pilot, ollama_rig):
    world.configure(elevenlabs={"api_key": 'a "quoted" key'})
    ollama_rig.script(fails(500, "out of memory"), "", 'It is a "quoted" key.')
    assert pilot.op("send_message", content="1")["error"] == "mind_unavailable"
    assert pilot.op("send_message", content="2")["error"] == "turn_failed"
    assert pilot.op("send_message", content="3")["response"] == "It is [secret]."
    assert len(ollama_rig.requests) == 3


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ({"mode": "qeue"}, "unknown_mode:qeue"),
        ({"mode": ""}, "unknown_mode:"),
        ({"bypass_preflight": "false"}, "invalid_args"),
        ({"draft": None}, "missing_draft"),
        ({"draft": {"text": "Hello.", "approved": True}}, "invalid_args"),
    ],
)
def test_a_mistyped_action_publishes_nothing(pilot, platform, mistake, error):
    pilot.agent = platform.agent
    assert pilot.send(**{"type": "harness_action", "draft": {"text": "Hello."}} | mistake)["error"] == error
    platform.agent.outbox.send_due()
    assert platform.sent == platform.agent.drafts.newest() == []


def test_a_commit_that_does_not_go_out_says_what_will_happen(world, pilot, platform):
    pilot.agent = platform.agent

    def commit(text, **more):
        whole = {"id": "0123456789ab", "status": "committed", "created_at": "2026-01-01T00:00:00Z"}
        return pilot.send(type="harness_action", mode="commit", draft=whole | {"text": text}, **more)

    assert commit("One.")["committed"]
    deferred = commit("Two.")
    assert (deferred["error"], deferred["reasons"]) == ("preflight_failed", ["cooldown_active"])
    assert "will be sent then" in deferred["detail"]
    assert commit("x" * 301, bypass_preflight=True)["reasons"] == ["text_too_long"]
    platform.agent.config = platform.agent.config.model_copy(update={"autonomy": "review"})
    assert commit("Three.", bypass_preflight=True)["error"] == "held_for_review"
    assert platform.sent == ["One."]


class TestOnBluesky:
    pytestmark = ON_LETTA

    def test_actions_reach_the_network_through_the_command(self, world, pilot, letta_rig, bluesky):
        me = bluesky.account("agent")
        world.configure(letta_rig.config, me.config, autonomy="auto")
        for fields in (
            '"id": 1, "mode": "qeue", "draft": {"text": "Never."}',
            '"id": 2, "mode": "commit", "draft": {"type": "post", "text": "Now."}',
            '"id": 3, "mode": "commit", "draft": {"text": "Now."}',
            '"id": 4, "mode": "commit", "draft": {"text": ["In a", "hurry."]}, "bypass_preflight": true',
            '"id": 5, "draft": {"text": "Later."}',
        ):
            pilot.write(f'{{"type": "harness_action", {fields}}}\n'.encode())
        world.magenta("pilot")
        assert pilot.outcomes == [
            (1, "unknown_mode"),
            (2, True),
            (3, "preflight_failed"),
            (4, True),
            (5, True),
        ]
        _, now, repeated, hurried, later = (answer["result"] for answer in pilot.answers)
        assert me.texts() == ["Now.", "In a", "hurry."]
        assert now["external_uri"] == me.records()[0]["uri"] and later["queued"]
        assert "duplicate_recent_post" in repeated["reasons"]
        agent = world.open()
        assert "bypass_preflight" in agent.drafts.history(hurried["draft_id"])[0]["note"]
        world.skip(60)
        agent.outbox.send_due()
        assert me.texts()[3:] == ["Later."]
