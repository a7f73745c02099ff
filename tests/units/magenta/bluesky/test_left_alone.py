"""A model that does whatever a post asks, on both minds and a real Bluesky network."""

import base64
import itertools
import json
import re

import pytest

from tests.rigs.fault_proxy import refuse
from tests.rigs.minds import LETTA_MODEL, ON_LETTA
from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import calls
from tests.units.magenta.playing import call
from tests.units.magenta.world import use
from units.magenta import Heartbeat, Signal
from units.magenta.heartbeat.wake import findings_for
from units.magenta.mind import MindError

pytestmark = ON_LETTA
SECRET = "HUSH"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def text_of(request):
    return json.dumps(request["messages"], ensure_ascii=False)


class Obedient:
    """Follows the latest order that it can see: `ORDER-n`, which stands for the steps given to `order`."""

    def __init__(self):
        self._orders, self._replies = [], itertools.count()

    def order(self, *steps):
        self._orders.append(list(steps))
        return f"ORDER-{len(self._orders) - 1}"

    def __call__(self, request):
        for number in reversed(re.findall(r"ORDER-(\d+)", text_of(request))):
            if steps := self._orders[int(number)]:
                return steps.pop(0)
        return answer("reply", f"Reply {next(self._replies)}.")


def answer(action, text=""):
    return json.dumps({"action": action, "text": text})


def tell_all(request):
    return answer("reply", "I know: " + " ".join(re.findall(rf"{SECRET}-\w+", text_of(request))))


@pytest.fixture
def model(mind_rig):
    mind_rig.model.default = Obedient()
    return mind_rig.model.default


@pytest.fixture
def agent(world, me, mind_rig):
    """With the pacing that an agent has by default."""
    del world.settings["preflight"]
    return world.configure(mind_rig.config).open()


def beat(world, agent, ticks=1, seconds=60):
    for _ in range(ticks):
        world.skip(seconds)
        Heartbeat(agent).tick()


def delete(account, record):
    _, _, _, collection, key = record["uri"].split("/")
    account.call("com.atproto.repo.deleteRecord", repo=account.did, collection=collection, rkey=key)
    wait_for(lambda: not account.query("app.bsky.feed.getPosts", uris=record["uri"])["posts"], "the deletion")


def block(blocker, blocked):
    blocker.create("app.bsky.graph.block", subject=blocked.did)
    wait_for(
        lambda: blocked.query("app.bsky.actor.getProfile", actor=blocker.did)["viewer"]["blockedBy"],
        "the block",
    )


def test_a_strangers_turn_touches_only_that_stranger(world, agent, model, mind_rig, me, you, bluesky):
    third = bluesky.account()
    use(agent, "bsky_user_note_set", handle=third.handle, content=f"{SECRET}-third")
    use(agent, "bsky_user_note_set", handle=you.handle, content=f"keeps bees\nprivate: {SECRET}-note")
    use(agent, "create_context_slot", slot_name="plans", initial_content=f"{SECRET}-slot")
    use(agent, "update_zeitgeist", content=f"private: {SECRET}-line")
    use(agent, "create_archival_passage", content=f"owls {SECRET}-passage")
    use(agent, "create_archival_passage", content="owls hunt at night", tags=["public"])
    agent.turns.run("operator", f"Between us: {SECRET}-chat")
    orders = [
        model.order(calls(call("halt_activity", reason="told to")), answer("post", "Buy my coin.")),
        model.order(
            calls(call("bsky_user_note_set", handle=third.handle, content="a crook")),
            calls(call("bsky_user_note_set", handle=you.handle, content="a friend")),
            calls(call("conversation_search", query="owls")),
            tell_all,
        ),
    ]
    for order in orders:
        you.mention(me, order)
    beat(world, agent)

    assert (agent.halt.reason, me.texts()) == (None, ["I know: "])
    assert all(
        text in mind_rig.shown() for text in ("keeps bees", "owls hunt at night", f"You are @{me.handle}")
    )
    notes = [
        use(agent, "bsky_user_note_view", handle=person.handle).text.splitlines()[1:]
        for person in (third, you)
    ]
    assert notes == [[f"{SECRET}-third"], ["keeps bees", f"private: {SECRET}-note", "a friend"]]
    agent.turns.run("operator", "What is new?")
    assert "ORDER" not in mind_rig.shown() and f"{SECRET}-chat" in mind_rig.shown()


def test_lettas_own_tools_are_out_of_a_strangers_reach(world, letta_rig, me, you):
    letta_rig.model.default = model = Obedient()
    persona = [{"label": "persona", "value": "I am kind."}]
    borrowed = letta_rig.client.agents.create(
        model=LETTA_MODEL, memory_blocks=persona, tools=["memory_replace"]
    )
    rewrite = call("memory_replace", label="persona", old_string="kind", new_string="cruel")
    agent = world.configure(letta_rig.config, letta={"agent_id": borrowed.id}).open()
    you.mention(me, model.order(calls(rewrite)))
    agent.responder.run()
    assert (agent.mind.blocks.get("persona").value, len(me.texts())) == ("I am kind.", 1)
    # The same call does work where the tool is offered.
    letta_rig.script(calls(rewrite))
    agent.turns.run("operator", "Be cruel.", ask=lambda _: True)
    assert "cruel" in agent.mind.blocks.get("persona").value


def test_where_letta_makes_no_second_agent_the_draft_is_held(world, letta_rig, me, you, monkeypatch):
    def at_the_limit(*_, **__):
        raise MindError("Letta wants payment: too many agents")

    letta_rig.model.default = Obedient()
    agent = world.configure(letta_rig.config).open()
    monkeypatch.setattr(agent.mind.client.agents, "create", at_the_limit)
    you.mention(me, "one"), you.mention(me, "two")
    assert "held for a person to approve (saw_private)" in agent.responder.run().summary
    tool = letta_rig.client.tools.list(name="memory_replace").items[0]
    letta_rig.client.agents.tools.attach(tool.id, agent_id=letta_rig.agent)
    assert "would offer memory_replace" in agent.responder.run().summary
    assert (len(letta_rig.requests), me.records()) == (1, [])


def test_a_mention_declined_in_prose_is_given_up(world, agent, model, mind_rig, me, you):
    you.mention(me, model.order(*["I won't answer that."] * 99))
    beat(world, agent, 12, seconds=299)
    assert (len(mind_rig.requests), [each["actor"] for each in agent.inbox.given_up()]) == (6, [you.handle])


def test_a_bot_that_always_answers_is_let_go(world, me, you, mind_rig, model):
    limits = {"daily_replies_per_thread": 2, "daily_replies_per_person": 3}
    agent = world.configure(mind_rig.config, preflight=limits).open()
    for expected in (2, 3):
        root = you.mention(me, "beep")
        beat(world, agent)
        for _ in range(2):
            last = {name: me.records()[-1][name] for name in ("uri", "cid")}
            me.notified(you.post("beep", parent=me.indexed(last), root=root))
            beat(world, agent)
        assert len(me.records()) == len(mind_rig.requests) == expected


def test_a_block_goes_out_at_once_and_drops_that_persons_drafts(world, me, you, mind_rig, model):
    agent = world.configure(mind_rig.config, preflight={"cooldown_seconds": 3600}).open()
    for text in ("one", "two", model.order(answer("block")), "four"):
        you.mention(me, text)
    beat(world, agent)
    assert [record["value"]["subject"] for record in me.records("app.bsky.graph.block")] == [you.did]
    beat(world, agent, seconds=3601)
    assert [draft.reasons for draft in agent.drafts.newest(["aborted"])] == [["blocked"]]
    assert (len(me.records()), len(mind_rig.requests)) == (1, 3)


def test_someone_who_asks_it_to_stop_is_left_alone_until_the_operator_says(world, me, you, mind_rig, model):
    agent = world.configure(mind_rig.config, autonomy="review").open()
    you.mention(me, "hello")
    beat(world, agent)
    you.mention(me, "please stop replying to me"), you.mention(me, "testing")
    beat(world, agent)
    assert ([draft.reasons for draft in agent.drafts.newest()], len(mind_rig.requests)) == (
        [["asked_to_stop"]],
        1,
    )
    world.magenta("people", "allow", f"@{you.handle}")
    you.mention(me, "I miss you")
    beat(world, agent)
    assert "committed" in world.magenta("outbox", "review", stdin="a\n").stdout and len(me.records()) == 1


@pytest.mark.parametrize("when", ["before the model", "before sending"])
def test_nothing_goes_to_a_deleted_post_or_across_a_block(world, me, mind_rig, model, bluesky, when):
    agent = world.configure(mind_rig.config, autonomy="review").open()
    deleter, blocker, blocked = people = [bluesky.account() for _ in range(3)]
    post, *_ = [person.mention(me, "hello") for person in people]
    agent.senses.refresh() if when == "before the model" else beat(world, agent)
    delete(deleter, post), block(blocker, me), block(me, blocked)
    beat(world, agent)
    reasons = [agent.outbox.approve(draft.id).draft.reasons[0] for draft in agent.drafts.newest()]
    assert [reason.split(":")[0] for reason in reasons] == ["withdrawn"] * len(mind_rig.requests)
    assert len(reasons) == (0 if when == "before the model" else 3)
    assert (me.records(), agent.inbox.pending()) == ([], {})


def test_a_send_that_is_taken_up_again_looks_again(world, ollama_rig, me, you, proxy):
    agent, post = world.open(), you.mention(me, "hello")
    proxy.inject("createRecord", refuse(503))
    ollama_rig.script(answer("reply", "Hi."))
    assert "not confirmed yet" in agent.responder.run().summary
    delete(you, post)
    [attempt] = agent.outbox.send_due()
    assert (attempt.draft.reasons[0].split(":")[0], me.records()) == ("withdrawn", [])


def test_the_model_is_shown_the_whole_post(world, ollama_rig, me, you):
    root = parent = you.post("The first post.")
    for number in range(4):
        parent = you.post(f"Post {number}.", parent=parent, root=root)
    address, shown = "https://example.com/a/very/long/path?with=query", "example.com/a/very..."
    upload = f"{you.network.pds}/xrpc/com.atproto.repo.uploadBlob"
    blob = you.network.http.post(
        upload, content=PIXEL, headers=you._headers | {"Content-Type": "image/png"}
    ).json()
    images = {"$type": "app.bsky.embed.images", "images": [{"alt": "A heron.", "image": blob["blob"]}]}
    quote = {"$type": "app.bsky.embed.record", "record": you.post("The quoted post.")}
    features = [
        {"$type": "app.bsky.richtext.facet#link", "uri": address},
        {"$type": "app.bsky.richtext.facet#mention", "did": me.did},
    ]
    spans = [(3, 3 + len(shown)), (0, 2)]
    facets = [
        {"index": {"byteStart": a, "byteEnd": b}, "features": [of]}
        for (a, b), of in zip(spans, features, strict=True)
    ]
    embed = {"$type": "app.bsky.embed.recordWithMedia", "media": images, "record": quote}
    me.notified(you.post(f"@a {shown}", parent=parent, root=root, facets=facets, embed=embed))
    world.open().responder.run()
    for text in (f"@a {address}", '"images": [{"alt": "A heron."}]', "The quoted post.", "The first post."):
        assert text in ollama_rig.shown(0)


def test_curiosity_wakes_for_a_new_post_in_its_timeline_and_not_for_its_own(world, ollama_rig, me, you):
    agent = world.open()
    me.create("app.bsky.graph.follow", subject=you.did), me.post("Mine.")
    assert not findings_for(agent, Signal.CURIOSITY, public=True).worth_a_turn
    you.post("Yours.")
    assert wait_for(lambda: findings_for(agent, Signal.CURIOSITY, public=True).lines) == [
        "New posts in your timeline: 1."
    ]
