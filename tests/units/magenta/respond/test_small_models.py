"""What small models really write, and the one correction that they get."""

import json

import pytest

from tests.rigs.scripted_ollama import calls, fails, prompt_tokens
from tests.units.magenta.platform import Platform
from tests.units.magenta.world import proposal
from units.magenta import Heartbeat
from units.magenta.inbox.source import Participant
from units.magenta.mind.turn_loop import is_call_as_text, split_thinking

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
    "wording",
    [
        "error parsing tool call",
        "expected element type <function>",
        "failed to parse JSON: oops",
        "llama-server returned invalid tool call arguments for ping",
        "empty function name",
    ],
)
def test_a_call_that_stays_unreadable_is_no_outage_and_no_answer(agent, ollama_rig, wording):
    for step in (fails(500, wording), AS_TEXT):
        ollama_rig.model.default, before = step, len(ollama_rig.requests)
        session = agent.turns.run("operator", "Look it up.")
        assert (session.reply, session.failure) == ("", "the model's tool calls kept failing")
        assert (len(ollama_rig.requests) - before, agent.events.outages()) == (2, {})


def test_on_ollama_it_answers_in_one_call_or_asks_for_one_round_of_tools(world, ollama_rig):
    platform = Platform(world.configure(ollama_rig.config).open())
    platform.notify(text="Why?")
    ollama_rig.script('{"action": "use_tools"}', calls(("conversation_search", {"query": "why"})), ANSWER)
    platform.agent.responder.run()
    first, free, last = ollama_rig.requests
    actions = [request["format"]["properties"]["action"]["enum"] for request in (first, last)]
    assert actions[0] == [*actions[1], "use_tools"] and not {"like", "quote"} & {*actions[1]}
    assert ["tools" in request for request in ollama_rig.requests] == [False, True, False]
    assert "format" not in free and '"Why?"' in last["messages"][-1]["content"]
    assert platform.agent.drafts.newest()[0].text == "Hi."


def test_a_prompt_that_asks_for_candidates_is_held_to_no_schema_at_first(platform, ollama_rig):
    platform.agent.mind.set_system_prompt('Answer with {"candidates": [...]}.')
    platform.notify()
    ollama_rig.script(proposal(action_type="reply", text="Hi."))
    platform.agent.responder.run()
    assert (platform.sent, "format" in ollama_rig.requests[0]) == (["Hi."], False)


@pytest.mark.parametrize(("sentences", "posts"), [(4, 2), (12, 0)])
def test_an_answer_that_stays_too_long_is_a_short_thread(platform, ollama_rig, sentences, posts):
    text = " ".join(f"Point {number} is {'very ' * 20}long." for number in range(sentences))
    ollama_rig.model.default = json.dumps({"action": "reply", "text": text})
    platform.notify()
    platform.agent.responder.run()
    assert (len(platform.sent), " ".join(platform.sent)) == (posts, text if posts else "")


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
    assert first["messages"][0] == second["messages"][0] and chat["tools"] == next_chat["tools"]
    assert chat["messages"][0] == next_chat["messages"][0] and "keeps wasps" in ollama_rig.shown(2)
    assert prompt_tokens(second) <= 1500


@pytest.mark.slow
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


@pytest.mark.slow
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
