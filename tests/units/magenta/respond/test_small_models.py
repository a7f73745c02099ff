"""What small models really write, and the one correction that they get."""

import json

import pytest

from tests.rigs.scripted_ollama import calls, fails, prompt_tokens
from tests.units.magenta.platform import Platform
from tests.units.magenta.world import proposal
from units.magenta import Heartbeat
from units.magenta.inbox.source import Participant
from units.magenta.mind.replies import is_call_as_text, split_thinking

ANSWER = json.dumps({"action": "reply", "text": "Hi."})
AS_TEXT = '{"name": "conversation_search", "arguments": {"query": "x"}}'


@pytest.mark.parametrize(
    "first",
    [
        "Sure, I'd love to!",
        '{"action": "reply", "text": "..."}',
        '{"action": "reply", "text": "<your answer>"}',
        '{"action": "reply", "text": "@iris hello?"}',
        f"<tool_call>{AS_TEXT}</tool_call>",
        fails(500, "XML syntax error on line 3: unexpected EOF"),
        '<think>{"action": "block"} would be too much, so',
        '{"action": "like"}',
    ],
    ids=[
        "prose",
        "dots",
        "a placeholder",
        "the question",
        "a call as text",
        "a call that the parser rejects",
        "cut off thinking",
        "a like",
    ],
)
def test_a_wrong_answer_gets_one_correction(platform, ollama_rig, first):
    corrected_once(platform, ollama_rig, first)


@pytest.mark.real
@pytest.mark.xdist_group("magenta")
def test_on_letta_too(world, letta_rig):
    corrected_once(Platform(world.configure(letta_rig.config, autonomy="auto").open()), letta_rig, AS_TEXT)


def corrected_once(platform, mind_rig, first):
    platform.notify(text="Hello?")
    mind_rig.script(first, f"<think>Be warm.</think>{ANSWER}")
    platform.agent.responder.run()
    assert (platform.sent, len(mind_rig.requests), platform.agent.events.outages()) == (["Hi."], 2, {})
    assert platform.agent.budget.spent("model_calls") == 2


@pytest.mark.parametrize(
    "wording", ["error parsing tool call", "expected element type <function>", "failed to parse JSON: oops"]
)
def test_a_call_that_stays_unreadable_is_no_outage_and_no_answer(agent, ollama_rig, wording):
    for step in (fails(500, wording), AS_TEXT):
        ollama_rig.model.default, before = step, len(ollama_rig.requests)
        session = agent.turns.run("operator", "Look it up.")
        assert (session.reply, session.failure) == ("", "the model's tool calls kept failing")
        assert (len(ollama_rig.requests) - before, agent.events.outages()) == (2, {})


def test_after_one_round_of_tools_ollama_holds_it_to_the_schema(world, ollama_rig):
    platform = Platform(world.configure(ollama_rig.config).open())
    platform.notify(text="Why?")
    ollama_rig.script(calls(("conversation_search", {"query": "why"})), ANSWER)
    platform.agent.responder.run()
    free, held = ollama_rig.requests
    assert "format" not in free and held["format"]["required"] == ["action", "text"]
    assert '"Why?"' in held["messages"][-1]["content"]
    assert "like" not in held["format"]["properties"]["action"]["enum"]


def test_a_like_never_displaces_the_reply(world, ollama_rig):
    platform = Platform(world.configure(ollama_rig.config, autonomy="auto").open())
    platform.notify(text="Why?")
    ollama_rig.script(
        proposal({"action_type": "like", "delta_u": 0.9}, {"action_type": "reply", "text": "Hi."})
    )
    platform.agent.responder.run()
    assert platform.sent == ["Hi."]


def test_a_mention_is_cheap_and_a_changed_note_leaves_the_prompts_start_alone(world, ollama_rig):
    platform = Platform(agent := world.configure(ollama_rig.config).open())
    ollama_rig.model.default = ANSWER
    for note in ("keeps bees", "keeps wasps"):
        agent.notes.write(Participant("bluesky", "did:plc:ada", "ada.test"), note)
        agent.mind.blocks.set("zeitgeist", note)
        platform.notify(text="")
        agent.responder.run()
        agent.turns.run("operator", "Hello.")
    first, chat, second, next_chat = ollama_rig.requests
    assert (first["messages"][0], first["tools"]) == (second["messages"][0], second["tools"])
    assert chat["messages"][0] == next_chat["messages"][0] and "keeps wasps" in ollama_rig.shown(2)
    assert prompt_tokens(second) <= 1500


def test_it_gives_up_after_three_attempts_with_no_anxiety_and_says_so(world, ollama_rig):
    platform = Platform(agent := world.configure(ollama_rig.config).open())
    mention = platform.notify()
    ollama_rig.script(*[fails(500, "out of memory")] * 3)
    ollama_rig.model.default = "I'd rather not answer that."
    for _ in range(3):
        agent.responder.run()
    agent.store.run("DELETE FROM events")
    for _ in range(20):
        world.skip(299)
        Heartbeat(agent).tick()
    assert (len(ollama_rig.requests), agent.inbox.pending()) == (3 + 3 * 2, {})
    assert f"@ada.test {mention}: the model's answer was unreadable" in world.magenta("status").stdout
    assert (agent.inbox.retry_given_up(), agent.inbox.pending()) == (1, {("bluesky", "mention"): 1})


def test_the_proof_needs_a_real_answer(world, ollama_rig):
    world.configure(ollama_rig.config)
    ollama_rig.script("Autumn.", ANSWER)
    ollama_rig.model.default = "Autumn."
    assert world.magenta("agent", "prove", "--mention").stdout == "the model answered a mention: 'Hi.'\n"
    assert "gave no reply" in world.magenta("agent", "prove", "--mention", code=1).stderr


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("<think>a</think>Hi", "Hi"),
        ("a\n</think>\nHi", "Hi"),
        ("Hi<THINK>a", "Hi"),
        ("I think so.", "I think so."),
    ],
)
def test_thinking_is_taken_out(text, left):
    assert split_thinking(text)[0] == left


@pytest.mark.parametrize(
    ("text", "is_call"),
    [
        ('```json\n{"name": "invented", "parameters": {}}\n```', True),
        ('I will check. {"name": "ping", "arguments": {}}', True),
        ("<function=ping>\n</function>", True),
        ('[ping(message="x")]', True),
        ("I used ping(), and it worked.", False),
        ('{"name": "Ada", "age": 36}', False),
    ],
)
def test_what_is_a_tool_call_written_as_text(text, is_call):
    assert is_call_as_text(text, ["ping"]) == is_call
