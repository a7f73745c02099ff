"""The operator in the loop: notices, review, edits, rejections and the budget."""

import json

import pytest

from director.host.secrets import set_secret
from tests.rigs.loopback import Loopback
from tests.rigs.scripted_ollama import calls, fails
from tests.units.magenta.platform import Platform
from units.magenta import Heartbeat
from units.magenta.core.clock import DAY
from units.magenta.errors import BadInput


@pytest.fixture
def held(world, ollama_rig):
    """A platform on AUTONOMY=review, whose model always replies."""
    ollama_rig.model.default = json.dumps({"action": "reply", "text": "First words."})
    return Platform(world.configure(ollama_rig.config).open())


def answered(platform, **fields):
    platform.notify(**fields)
    platform.agent.responder.run()
    return platform.agent.drafts.newest()[0]


def test_the_operator_is_told_of_each_thing_once(world, ollama_rig):
    told = []
    receiver = Loopback(lambda request: (told.append(json.loads(request.body)["message"]), request.send({})))
    set_secret("notify-url", f"json://127.0.0.1:{receiver.port}/")
    platform = Platform(agent := world.configure(ollama_rig.config, budget={"daily_mentions": 2}).open())

    def news(ticks=3):
        for _ in range(ticks):
            world.skip(299)
            Heartbeat(agent).tick()
        return [told.pop(0) for _ in told.copy()]

    try:
        assert news() == []
        ollama_rig.script('{"action": "reply", "text": "Hi."}')
        platform.notify()
        assert news() == [f"A draft (reply) is held: `magenta outbox review {agent.drafts.newest()[0].id}`"]
        ollama_rig.model.default = fails(500, "out of memory")
        platform.notify()
        assert news(3) == []
        [down] = news(3)
        assert down.startswith("model has been failing for 20 min") and "out of memory" in down
        ollama_rig.model.default = '{"action": "ignore"}'
        assert news(8) == ["It has used up budget.daily_mentions (2), and waits for more."]
        agent.halt.set("a flood")
        assert news() == ["It is halted: a flood. `magenta resume` lets it go on."]
    finally:
        receiver.stop()


def test_review_shows_each_thread_and_edits_rejects_and_skips(world, held):
    edited, rejected, skipped = (
        answered(held, by=name, text=f"I am {name}.") for name in ("ada", "bob", "cy")
    )
    editor = world.box.write("editor", "#!/bin/sh\nsleep 0.05; printf 'One.\\n---\\nTwo.\\n' >\"$1\"\n")
    editor.chmod(0o755)
    shown = world.magenta(
        "outbox", "review", stdin="e\ns\nr\ntoo sharp\nwhat\nq\n", env={"EDITOR": str(editor)}
    ).stdout
    assert all(
        f'The mention from @{name}.test: {{"text": "I am {name}."}}' in shown for name in ("ada", "bob", "cy")
    )
    now = [held.agent.drafts.get(draft.id) for draft in (edited, rejected, skipped)]
    assert [(draft.status, draft.posts) for draft in now] == [
        ("held", ["One.", "Two."]),
        ("aborted", ["First words."]),
        ("held", ["First words."]),
    ]
    assert now[1].reasons == ["too sharp"] and shown.endswith("2 still held.\n")


def test_an_edit_that_would_be_aborted_changes_nothing_and_an_approval_is_of_what_was_read(world, held):
    draft, outbox = answered(held), held.agent.outbox
    with pytest.raises(BadInput, match="text_too_long"):
        outbox.rewrite(draft.id, "x" * 301)
    assert held.agent.drafts.get(draft.id).text == "First words."
    outbox.rewrite(draft.id, "Better words.")
    with pytest.raises(BadInput, match="edited after you read it"):
        outbox.approve(draft.id, as_read="First words.")
    outbox.approve(draft.id, as_read="Better words.")
    assert held.sent == ["Better words."]


def test_a_rejections_reason_reaches_only_a_turn_with_that_person(held, ollama_rig):
    def told():
        return [text for text in ("too sharp", "landlord", "First words.") if text in ollama_rig.shown()]

    first, second = answered(held), answered(held)
    held.agent.outbox.reject(first.id, "too sharp")
    held.agent.outbox.reject(second.id, "private: she is my landlord")
    answered(held, by="bob")
    assert told() == []
    for kind in ("boredom", "drift", "operator"):
        held.agent.turns.run(kind, "Go.")
        assert "rejected" not in ollama_rig.shown()
    answered(held)
    assert told() == ["too sharp", "First words."]
    answered(held)
    assert told() == []


def test_why_its_own_post_was_rejected_is_told_only_in_private(held, ollama_rig):
    ollama_rig.script(calls(("bsky_publish_post", {"text": "Greetings from Leeds."})))
    [draft_id] = held.agent.turns.run("boredom", "Go.").drafts
    held.agent.outbox.reject(draft_id, "my ex reads this")
    held.agent.turns.run("curiosity", "Go.")
    assert "Greetings from Leeds." in ollama_rig.shown() and "my ex" not in ollama_rig.shown()
    held.agent.turns.run("drift", "Go.")
    assert "my ex" in ollama_rig.shown()


@pytest.mark.parametrize(("cap", "calls_made"), [({"daily_model_calls": 3}, 3), ({"daily_tokens": 10}, 2)])
def test_the_budget_caps_calls_and_tokens_but_never_the_operator(world, ollama_rig, cap, calls_made):
    platform = Platform(agent := world.configure(ollama_rig.config, budget=cap).open())
    ollama_rig.script(*[calls(("conversation_search", {"query": "x"})), '{"action": "ignore"}'] * 2)
    for _ in range(3):
        platform.notify()
        summary = agent.responder.run().summary
    assert (len(ollama_rig.requests), summary) == (calls_made, "the daily budget is spent")
    assert not agent.turns.run("operator", "Hello.").failure
    assert (
        agent.budget.spent("model_calls") == len(ollama_rig.requests) and agent.budget.spent("tokens") > 2000
    )
    world.skip(DAY + 1)
    assert agent.budget.allows("mentions")


def test_status_shows_the_models_use(world, held):
    answered(held)
    assert (
        f"model calls 1, tokens {held.agent.budget.spent('tokens'):,} in the last 24 h"
        in world.magenta("status").stdout
    )
