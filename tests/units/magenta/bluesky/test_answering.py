"""From a mention to a reply, on a real Bluesky network."""

import json
from datetime import UTC, datetime, timedelta

from tests.rigs.minds import LETTA_MODEL, ON_LETTA
from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import calls
from tests.units.magenta.world import proposal, use
from units.magenta import Heartbeat
from units.magenta.outbox.draft import Draft

pytestmark = ON_LETTA


def test_a_reply_is_held_approved_and_appears_once_in_the_right_thread(world, ollama_rig, me, you, proxy):
    world.configure(autonomy="review")
    root = you.post("Thinking about tides.")
    asked = you.mention(me, "why two a day?", parent=root)
    first = f"Café ☕ @{you.handle} @nobody.test https://example.com/tides #moon"
    ollama_rig.script(proposal(action_type="reply", text=[first, "Two bulges."]))

    assert "held for a person" in world.magenta("heartbeat", "--once").stderr
    assert "Thinking about tides." in ollama_rig.shown() and me.records() == []
    [draft] = world.magenta("outbox", "list", "--json").json()
    assert (
        f"https://bsky.app/profile/{me.handle}/post/"
        in world.magenta("outbox", "approve", draft["id"]).stdout
    )
    assert world.magenta("run").stdout == "no notification is waiting\n"

    one, two = me.records()
    assert one["value"]["reply"] == {"root": root, "parent": asked}
    assert two["value"]["reply"] == {"root": root, "parent": {"uri": one["uri"], "cid": one["cid"]}}
    spans = [(facet["index"], facet["features"][0]) for facet in one["value"]["facets"]]
    assert {
        first.encode()[at["byteStart"] : at["byteEnd"]].decode(): list(set(of) - {"$type"})
        for at, of in spans
    } == {
        f"@{you.handle}": ["did"],
        "https://example.com/tides": ["uri"],
        "#moon": ["tag"],
    }
    assert proxy.count("createSession") == 1


def test_quiet_keeps_mentions_waiting_and_a_cooldown_defers_the_second_reply(world, letta_rig, me, you):
    agent = world.configure(letta_rig.config, preflight={"cooldown_seconds": 3600}).open()
    letta_rig.script(*(proposal(action_type="reply", text=text) for text in ("First.", "Second.")))
    running = world.start("heartbeat", "--tick-interval", "0.5")
    wait_for(lambda: agent.store.get("last_tick"), "the first tick")
    world.magenta("heartbeat", "--quiet", "1")
    asked = [you.mention(me, text) for text in ("one", "two")]
    wait_for(lambda: agent.inbox.pending() == {("bluesky", "mention"): 2}, "the mentions")
    seen = world.now()
    for _ in range(2):
        seen = wait_for(lambda seen=seen: (at := agent.store.get("last_tick")) > seen and at, "a tick")
    assert letta_rig.requests == []

    world.magenta("heartbeat", "--clear-quiet")
    wait_for(lambda: [draft.reasons for draft in agent.drafts.newest()] == [["cooldown_active"], []], "both")
    running.terminate()
    running.wait()
    assert me.texts() == ["First."]
    world.skip(3601)
    Heartbeat(agent).tick()
    assert [post["value"]["reply"]["parent"] for post in me.records()] == asked


def test_a_quote_is_an_embed_and_a_deleted_post_gets_no_reply(world, ollama_rig, me, you):
    agent = world.open()
    kept, deleted = you.mention(me, "quote me"), you.mention(me, "never mind")
    agent.senses.refresh()
    you.call(
        "com.atproto.repo.deleteRecord",
        repo=you.did,
        collection="app.bsky.feed.post",
        rkey=deleted["uri"].split("/")[-1],
    )
    wait_for(lambda: not me.query("app.bsky.feed.getPosts", uris=deleted["uri"])["posts"], "the deletion")
    ollama_rig.script(proposal(action_type="quote", text="Look."))
    agent.responder.run()
    assert (agent.responder.run().outcome, agent.inbox.pending(), len(ollama_rig.requests)) == (
        "skipped",
        {},
        1,
    )
    [quote] = me.records()
    assert quote["value"]["embed"] == {"$type": "app.bsky.embed.record", "record": kept}


def test_polling_pages_through_a_backlog_and_rereads_an_overlap(world, me, you, proxy):
    def backdated(**ago):
        at = (datetime.now(UTC) - timedelta(**ago)).isoformat()
        feature = {"$type": "app.bsky.richtext.facet#mention", "did": me.did}
        facets = [{"index": {"byteStart": 0, "byteEnd": 2}, "features": [feature]}]
        return me.notified(you.post("@a", facets=facets, createdAt=at))

    def pending():
        agent.senses.refresh()
        return agent.inbox.pending()

    agent = world.configure(flow={"page_size": 4}).open()
    backdated(days=30)
    for number in range(10):
        you.mention(me, f"number {number}", wait=number == 9)
    me.notified(you.create("app.bsky.graph.follow", subject=me.did))
    assert pending() == {("bluesky", "mention"): 10, ("bluesky", "follow"): 1}
    backdated(minutes=5)
    assert pending()["bluesky", "mention"] == 11
    world.skip(3600)
    pending()
    before = proxy.count("listNotifications")
    pending()
    assert proxy.count("listNotifications") == before + 1


def test_no_path_posts_without_preflight(world, ollama_rig, me, you, proxy):
    agent = world.configure(preflight={"min_confidence": 0.9}).open()
    post = you.mention(me, "hello")["uri"]
    ollama_rig.script(proposal(action_type="reply", text="By the flow."))
    Heartbeat(agent).tick()
    tools = {
        "bsky_publish_post": {"text": "By a tool."},
        "bsky_publish_reply": {"text": "By a tool.", "parent_uri": post},
        "bsky_like": {"uri": post},
        "bsky_follow": {"did": you.did},
        "outbox_update_draft": {
            "draft_id": agent.outbox.add(Draft(text="By an edit.")).id,
            "edits": {"status": "queued"},
        },
    }
    for name, arguments in tools.items():
        use(agent, name, **arguments)
    agent.outbox.add(Draft(text="By a tick."), "queued")
    Heartbeat(agent).tick()
    agent.outbox.add(Draft(text="By the queue."), "queued")
    world.magenta("queue")
    world.magenta("outbox", "approve", agent.outbox.add(Draft(text="x" * 301)).id, code=1)
    reasons = [draft.reasons[0] for draft in agent.drafts.newest()]
    assert reasons == ["text_too_long"] + ["confidence_below_threshold"] * 8
    assert proxy.count("createRecord") == 0


def test_the_tools_that_write(world, me, you):
    agent = world.open()
    root = you.post("Root.")
    parent = you.post("Branch.", parent=root)
    link = f"https://bsky.app/profile/{you.handle}/post/{parent['uri'].split('/')[-1]}"

    assert "https://bsky.app/" in use(agent, "bsky_publish_post", text='["Un.", "Deux."]', lang="fr").text
    assert use(
        agent, "bsky_publish_reply", text="Leaf.", parent_uri=link, root_uri=parent["uri"], root_cid="x"
    ).ok
    un, deux, leaf = me.records()
    assert (deux["value"]["langs"], deux["value"]["reply"]["root"]["uri"]) == (["fr"], un["uri"])
    assert leaf["value"]["reply"] == {"root": root, "parent": parent}

    assert use(agent, "bsky_like", uri=parent["uri"]).ok
    assert "duplicate_target_recent" in use(agent, "bsky_like", uri=link).text
    wait_for(lambda: me.query("app.bsky.feed.getPosts", uris=parent["uri"])["posts"][0]["viewer"].get("like"))
    world.skip(2 * 86400)
    assert use(agent, "bsky_like", uri=link).ok
    assert [like["value"]["subject"] for like in me.records("app.bsky.feed.like")] == [parent]


def test_following_muting_and_blocking_take_handles(world, me, you):
    agent = world.open()
    for verb in ("follow", "mute", "block"):
        assert use(agent, f"bsky_{verb}", did=f"@{you.handle.upper()}").ok
    for kind in ("follow", "block"):
        assert [record["value"]["subject"] for record in me.records(f"app.bsky.graph.{kind}")] == [you.did]
    wait_for(lambda: [person["did"] for person in me.query("app.bsky.graph.getMutes")["mutes"]] == [you.did])
    assert "Profile not found" in use(agent, "bsky_follow", did="nobody.test").text


def test_the_tools_that_read(world, me, you):
    def read(name, **arguments):
        result = use(agent, name, **arguments)
        assert result.ok, result.text
        return json.loads(result.text)

    def texts(name, **arguments):
        return [post["text"] for post in read(name, **arguments)]

    agent = world.open()
    me.create("app.bsky.graph.follow", subject=you.did)
    mine = me.post("Mine.")
    you.create("app.bsky.feed.repost", subject=mine)
    answer = me.notified(you.post(f"Yours, {you.did[-8:]}.", parent=mine))
    me.post("Thanks.", parent=answer, root=mine)
    yours = f"Yours, {you.did[-8:]}."

    thread = read(
        "bsky_get_thread", uri=f"https://bsky.app/profile/{you.handle}/post/{answer['uri'].split('/')[-1]}"
    )
    assert [post["text"] for post in thread["thread"]] == ["Mine.", yours, "Thanks."]
    assert read("bsky_get_profile", actor=you.handle)["following"]
    assert (
        texts("get_author_feed", actor=you.handle)
        == texts("bsky_search_posts", query=you.did[-8:])
        == [yours]
    )
    assert yours in texts("bsky_get_timeline")
    assert (texts("get_my_posts"), texts("get_my_posts", include_replies=True)) == (
        ["Mine."],
        ["Thanks.", "Mine."],
    )
    agent.senses.refresh()
    agent.inbox.decide(answer["uri"], "ignore")
    assert [item["reason"] for item in read("bsky_list_notifications")] == ["reply", "repost"]
    assert [item["reason"] for item in read("bsky_list_notifications", only_new=True)] == ["repost"]
    assert "neither a post's" in use(agent, "bsky_get_thread", uri="https://example.com").text


def test_a_mention_that_the_account_has_already_answered_gets_no_second_reply(world, ollama_rig, me, you):
    answered, waiting = you.mention(me, "one"), you.mention(me, "two")
    me.post("By hand, or by the agent that ran here before.", parent=answered)
    ollama_rig.model.default = proposal(action_type="reply", text="Hello.")
    (agent := world.open()).responder.run()
    assert [post["value"]["reply"]["parent"] for post in me.records()] == [answered, waiting]
    assert (len(ollama_rig.requests), agent.inbox.pending()) == (1, {})


def test_the_environment_alone_runs_an_agent_that_letta_made_with_its_defaults(box, letta_rig, bluesky, you):
    me = bluesky.account("agent")
    asked = you.mention(me, "hello")
    search = calls(("conversation_search", {"query": "hello"}))
    letta_rig.script(search, proposal(action_type="reply", text="Hello."))
    environment = {
        "LETTA_BASE_URL": letta_rig.url,
        "LETTA_API_KEY": letta_rig.config["letta"]["api_key"],
        "LETTA_AGENT_ID": letta_rig.client.agents.create(model=LETTA_MODEL).id,
        "BSKY_USERNAME": me.handle,
        "BSKY_PASSWORD": me.password,
        "PDS_URI": bluesky.pds,
        "AUTONOMY": "auto",
    }
    assert "committed" in box.run("magenta", "run", env=environment).stdout
    assert [post["value"]["reply"]["parent"] for post in me.records()] == [asked]
    assert letta_rig.offered().count("conversation_search") == 1
