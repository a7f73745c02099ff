"""The Bluesky, outbox and control tools, each called through real Letta."""

import json

import pytest

from tests.rigs.minds import ON_LETTA
from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import calls
from tests.units.magenta.playing import call, play
from units.magenta.outbox.draft import Draft

pytestmark = ON_LETTA


@pytest.fixture
def me(bluesky):
    return bluesky.account("agent")


@pytest.fixture
def agent(world, letta_rig, me):
    unpaced = {"cooldown_seconds": 0, "burst_cooldown_seconds": 0}
    return world.configure(letta_rig.config, me.config, autonomy="auto", preflight=unpaced).open()


def test_the_bluesky_tools(agent, letta_rig, me, bluesky):
    you = bluesky.account()
    word = f"owl{you.did[-8:]}"
    mention = you.mention(me, word)
    for wanted in (
        call("bsky_publish_post", text="Mine."),
        call("bsky_publish_reply", text="Yours.", parent_uri=mention["uri"]),
        call("bsky_like", uri=mention["uri"]),
        call("bsky_follow", did=you.handle),
    ):
        assert "committed" in play(agent, letta_rig, wanted, then=())[0]
    assert me.texts() == ["Mine.", "Yours."]
    assert me.records("app.bsky.feed.like")[0]["value"]["subject"] == mention
    wait_for(lambda: word in str(me.query("app.bsky.feed.getTimeline")), "the follow")

    *about_you, profile, mine = play(
        agent,
        letta_rig,
        call("bsky_list_notifications"),
        call("bsky_get_thread", uri=mention["uri"]),
        call("get_author_feed", actor=you.handle),
        call("bsky_get_timeline"),
        call("bsky_search_posts", query=word),
        call("bsky_get_profile", actor=you.handle),
        call("get_my_posts"),
        ask=lambda _: True,
    )
    assert [word in result for result in about_you] == [True] * 5
    assert json.loads(profile)["following"] and [post["text"] for post in json.loads(mine)] == ["Mine."]

    ignored = you.mention(me, "Buy now.")
    agent.senses.refresh()
    letta_rig.script(calls(call("ignore_notification", reason="spam")))
    agent.responder.run()
    assert agent.inbox.processed(ignored["uri"]) and len(me.texts()) == 2

    for name in ("bsky_mute", "bsky_block"):
        # The conversation has read strangers by now.
        assert "held" in play(agent, letta_rig, call(name, did=you.did), then=())[0]
        agent.outbox.approve(agent.drafts.newest(["held"])[0].id)
    assert me.query("app.bsky.graph.getMutes")["mutes"][0]["did"] == you.did
    assert me.records("app.bsky.graph.block")[0]["value"]["subject"] == you.did


def test_the_outbox_and_control_tools(agent, letta_rig, me):
    sent, dropped, closed = (agent.outbox.add(Draft(text=text)).id for text in ("One.", "Two.", "Three."))
    made, checked, *_, listed, shown = play(
        agent,
        letta_rig,
        call("outbox_create_draft", text="Four."),
        call("preflight_check", text="x" * 301, confidence=0.9),
        call("outbox_update_draft", draft_id=sent, edits={"text": "Edited.", "status": "queued"}),
        call("outbox_mark_aborted", draft_id=dropped, reason="dull"),
        call("outbox_finalize", draft_id=closed),
        call("list_outbox_drafts", status="finalized"),
        call("get_draft", draft_id=dropped),
    )
    assert agent.drafts.get(made).text == "Four." and json.loads(checked)["reasons"] == ["text_too_long"]
    assert [draft["id"] for draft in json.loads(listed)] == [closed]
    assert (json.loads(shown)["status"], me.texts()) == ("aborted", ["Edited."])

    limits, state, *_ = play(
        agent,
        letta_rig,
        call("rate_limit_check"),
        call("load_agent_state"),
        call("postmortem_write", summary="A lesson."),
        call("halt_activity", reason="enough"),
        then=(),
    )
    assert json.loads(limits)["can_post"] and json.loads(state)["recent_commits"][0]["text"] == "Edited."
    assert [(passage.text, passage.tags) for passage in agent.mind.passages.recent()] == [
        ("A lesson.", ("postmortem",))
    ]
    assert agent.halt.reason == "enough"
