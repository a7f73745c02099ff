import json

import pytest

from tests.rigs.scripted_ollama import calls, fails
from tests.units.magenta.platform import Platform
from tests.units.magenta.world import proposal
from units.magenta.core.clock import DAY
from units.magenta.heartbeat.tick import roll
from units.magenta.inbox.source import Context
from units.magenta.respond.candidate import Candidate, read_candidates
from units.magenta.respond.propose import Proposal

REPLY = {"action_type": "reply", "text": "Hi."}


def telemetry(agent):
    return [json.loads(line) for line in (agent.home.state / "telemetry.jsonl").read_text().splitlines()]


def test_the_best_score_wins_and_the_figures_are_recorded(platform, ollama_rig):
    mention, platform.thread_failed = platform.notify(), True
    ollama_rig.script(
        calls(("conversation_search", {"query": "x"})),
        proposal(
            REPLY | {"text": "Bold.", "delta_u": 0.9, "risk": 0.7, "fatigue": 0.1},
            REPLY | {"text": "Kind.", "optionality": 0.4, "target_uri": "at://someone/else/entirely"},
            {"action_type": "ignore"},
            REPLY | {"text": "A fourth.", "delta_u": 1},
        ),
    )
    assert platform.agent.responder.run().outcome == "high_engagement"
    [draft], [line] = platform.agent.drafts.newest(), telemetry(platform.agent)
    assert (platform.sent, draft.target_uri, draft.confidence) == (["Kind."], mention, 0.7)
    costs = {"cost": 0.1, "risk": 0, "fatigue": 0}
    assert line["j_components"] == {"delta_u": 0.2, "voi": 0.1, "optionality": 0.4, "J": 0.4} | costs
    assert (line["tools_called"], line["chosen_action"]) == (["conversation_search"], "reply")
    assert line["preflight"]["passed"] and line["commit_result"]["external_uri"] == draft.commit_uri
    assert platform.agent.responder.run().outcome == "skipped"
    assert len(ollama_rig.requests) == 2


@pytest.mark.parametrize(
    ("reason", "candidate", "left"),
    [
        ("mention", REPLY | {"risk": 0.2}, []),
        ("mention", REPLY | {"salience": 0.34}, []),
        ("mention", REPLY | {"salience": 0.35}, [("reply", "queued")]),
        ("mention", {"action_type": "like", "salience": 0.1}, [("like", "queued")]),
        ("mention", {"action_type": "queue", "text": "Later."}, [("reply", "queued")]),
        ("mention", {"action_type": "queue"}, [("reply", "draft")]),
        ("reply", {"action_type": "block"}, [("block", "committed")]),
        ("follow", {"action_type": "follow"}, [("follow", "queued")]),
        ("mention", {"action_type": "post", "text": "Unrelated."}, []),
        (
            "reply",
            {"action_type": "mute", "salience": 0.1, "risk_flags": ["harassment"]},
            [("mute", "committed")],
        ),
        ("mention", {"action": "reply", "text": "Hi."}, [("reply", "committed")]),
        ("mention", REPLY | {"confidence": 0.3}, [("reply", "held")]),
        ("quote", REPLY | {"salience": 1, "delta_u": 1}, []),
    ],
)
def test_the_gate(platform, ollama_rig, reason, candidate, left):
    platform.notify(reason, "Hello.")
    ollama_rig.script(proposal(candidate))
    platform.agent.responder.run()
    assert [(draft.type, draft.status) for draft in platform.agent.drafts.newest()] == left
    assert platform.agent.inbox.pending() == {}


def test_a_queued_draft_is_not_blocked_by_its_own_notification(platform, ollama_rig):
    platform.notify()
    ollama_rig.script(proposal(REPLY | {"salience": 0.5}))
    platform.agent.responder.run()
    platform.agent.outbox.send_due()
    assert platform.sent == ["Hi."]


def test_mentions_come_first_then_the_oldest_and_no_mention_lapses(platform, ollama_rig):
    for reason, text, age in [
        ("follow", "lapsed", 2 * DAY),
        ("quote", "third", 900),
        ("reply", "second", 5),
        ("mention", "first", 9 * DAY),
    ]:
        platform.notify(reason, f"the {text} one", age)
    ollama_rig.model.default = proposal()
    assert [platform.agent.responder.run().outcome for _ in range(4)] == ["acknowledged"] * 3 + ["skipped"]
    for request, text in zip(ollama_rig.requests, ("first", "second", "third"), strict=True):
        assert f"the {text} one" in request["messages"][-1]["content"]


@pytest.mark.parametrize("trouble", ["Sure, I'd love to!", "", fails(500, "out of memory")], ids=range(3))
def test_a_notification_that_the_model_fails_on_waits_and_blocks_no_other(platform, ollama_rig, trouble):
    platform.notify(text="awkward", age=10)
    platform.notify(text="easy")
    ollama_rig.model.default = trouble
    assert platform.agent.responder.run().outcome == "error"
    assert platform.agent.inbox.pending() == {("bluesky", "mention"): 2}
    ollama_rig.model.default = proposal()
    for text in ("easy", "awkward"):
        platform.agent.responder.run()
        assert text in ollama_rig.requests[-1]["messages"][-1]["content"]
    assert platform.agent.inbox.pending() == {}


def test_ignoring_by_tool_is_a_decision_and_a_halt_stops_the_flow(world, platform, ollama_rig):
    platform.notify(), platform.notify()
    ollama_rig.script(calls(("ignore_notification", {"reason": "spam"})))
    assert platform.agent.responder.run().outcome == "acknowledged"
    assert platform.agent.inbox.pending() == {("bluesky", "mention"): 1}
    platform.agent.halt.set("a flood")
    assert "halted: 'a flood'. Run `magenta resume`" in world.magenta("run", code=1).stderr


def test_mentions_have_a_budget_of_their_own(world, ollama_rig):
    platform = Platform(
        world.configure(ollama_rig.config, budget={"daily_wakes": 0, "daily_mentions": 1}).open()
    )
    platform.notify("follow"), platform.notify(), platform.notify()
    ollama_rig.model.default = proposal()
    assert platform.agent.responder.run().outcome == "acknowledged"
    assert platform.agent.responder.run().summary == "the daily budget is spent"
    world.skip(DAY + 1)
    assert platform.agent.responder.run().outcome == "acknowledged"


def test_someone_elses_agent_can_replace_propose(platform, ollama_rig):
    def echo(agent, observation):
        return Proposal([Candidate(action_type="reply", text=observation.notification.text.upper())])

    platform.agent.hooks.propose = echo
    platform.notify(text="hello")
    platform.agent.responder.run()
    assert (platform.sent, ollama_rig.requests) == (["HELLO"], [])


@pytest.mark.parametrize(
    ("reply", "texts"),
    [
        ('Here [as asked]:\n```json\n[{"action_type": "Reply", "text": "a\nb", "voi": null}]\n```', ["a\nb"]),
        ('{"action_type": "post", "text": ["a", "b"], "risk_flags": "high", "salience": 7}', ['["a", "b"]']),
        ('[{"action_type": "dance"}, {"action_type": "post", "text": "a"}]', ["a"]),
        ('{"candidates": []}', []),
        ('{"candidates": [{"action_type": "reply", "risk_flags": [], "text": "cut sho', None),
        ('{"action_type": "post", "delta_u": NaN}', None),
        ("[" * 100_000, None),
    ],
    ids=range(7),
)
def test_reading_a_proposal(reply, texts):
    found = read_candidates(reply)
    assert (found and [candidate.text for candidate in found]) == texts


def test_autonomy_acts_less_once_three_polls_are_unchanged(platform):
    platform.agent.rng.random = lambda: 0.5
    rolls = [roll(platform.agent, number, 0.6, 0.2).split(":")[0] for number in range(6)]
    assert rolls == ["run"] * 4 + ["idle"] * 2


def test_autonomy_stops_after_its_runs(world, agent):
    quick = ["--min-seconds=0", "--max-seconds=0", "--max-runs=3"]
    log = world.magenta("autonomy", "--action-chance=0", "--queue-chance=1", *quick).stderr
    assert log.count("queue: nothing is due") == 3


def test_a_notification_that_trips_a_bug_blocks_no_other(platform, ollama_rig):
    def context(notification):
        if notification.text == "awkward":
            raise KeyError("author")
        return Context("{}")

    platform.context = context
    platform.notify(text="awkward", age=10), platform.notify(text="easy")
    ollama_rig.script(proposal(REPLY))
    with pytest.raises(KeyError):
        platform.agent.responder.run()
    platform.agent.responder.run()
    assert (platform.sent, platform.agent.inbox.pending()) == (["Hi."], {("bluesky", "mention"): 1})


@pytest.mark.parametrize(
    ("second", "left"),
    [
        (proposal(REPLY), []),
        (proposal(REPLY | {"text": "y" * 301}), ["text_too_long"]),
        ("Eh?", ["text_too_long"]),
    ],
    ids=range(3),
)
def test_a_reply_that_is_too_long_gets_one_chance_to_be_shortened(platform, ollama_rig, second, left):
    platform.notify()
    ollama_rig.script(proposal(REPLY | {"text": "x" * 301}), second)
    platform.agent.responder.run()
    assert "too long" in ollama_rig.requests[1]["messages"][-1]["content"]
    assert [draft.reasons for draft in platform.agent.drafts.newest()] == [left]
    assert (platform.sent, platform.agent.budget.spent("mentions")) == ([] if left else ["Hi."], 1)
