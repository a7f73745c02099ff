"""Crashes, rivals and lost answers in the middle of a send, on a real Bluesky network."""

import json

import pytest

from tests.rigs.fault_proxy import Stall, lose_answer, refuse
from tests.rigs.minds import ON_LETTA
from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import calls
from units.magenta.outbox.draft import Draft

pytestmark = ON_LETTA

POSTS = ["One.", "Two.", "Three."]


def queue(agent, posts=POSTS):
    return agent.outbox.add(Draft(text=json.dumps(posts)), "queued")


def assert_one_whole_thread(me):
    records = me.records()
    assert me.texts() == POSTS
    assert [record["value"]["reply"]["parent"]["uri"] for record in records[1:]] == [
        r["uri"] for r in records[:2]
    ]


@pytest.mark.parametrize(
    ("request_name", "after", "delivered", "out_at_the_kill"),
    [
        pytest.param("listNotifications", 0, "never", 0, id="before preflight"),
        pytest.param("createRecord", 0, "never", 0, id="before the first post arrives"),
        pytest.param("createRecord", 0, "first", 1, id="after the first post arrives"),
        pytest.param("createRecord", 1, "never", 1, id="between two posts"),
        pytest.param("createRecord", 1, "late", 1, id="with a post in flight that lands after the recovery"),
        pytest.param("createRecord", 2, "first", 3, id="after the last post arrives"),
    ],
)
def test_kill_9(world, me, proxy, request_name, after, delivered, out_at_the_kill):
    draft = queue(agent := world.open())
    stall = proxy.inject(request_name, Stall(delivered), after=after)
    runner = world.start("queue")
    assert stall.reached.wait(120)
    runner.kill()
    runner.wait()
    assert len(me.records()) == out_at_the_kill

    agent.outbox.send_due()
    stall.release()
    assert_one_whole_thread(me)
    assert agent.drafts.get(draft.id).commit_uri == me.records()[0]["uri"]


def test_a_post_that_lands_between_the_question_and_the_second_try(world, me, proxy):
    agent = world.configure(bluesky={"timeout": 1}).open()
    stall = proxy.inject("createRecord", Stall("late"))
    draft = queue(agent)
    wait_for(lambda: agent.outbox.send_due() and stall.reached.is_set(), "the first try")
    assert (agent.drafts.get(draft.id).status, me.records()) == ("sending", [])

    def answer_then_land(request, forward):
        answer = forward()
        stall.release()
        request.send(answer.content, answer.status_code)

    proxy.inject("getRecord", answer_then_land)
    world.configure(bluesky={"timeout": 60}).open().outbox.send_due()
    assert_one_whole_thread(me)


def test_two_queue_runners_at_once(world, me, proxy):
    agent = world.open()
    queue(agent)
    stall = proxy.inject("createRecord", Stall("first"), after=1)
    first = world.start("queue")
    assert stall.reached.wait(120)
    second = world.start("queue")
    assert f"a send is already running (pid {first.pid})" in second.stdout.readline()
    stall.release()
    assert ["committed" in runner.communicate()[0] for runner in (first, second)] == [True, True]
    assert_one_whole_thread(me)
    assert proxy.count("createRecord") == 3


def test_lost_answers_errors_and_rate_limits_in_mid_thread(world, me, proxy):
    draft = queue(agent := world.open())
    for fault in (lose_answer, refuse(502), refuse(429, "RateLimitExceeded", {"Retry-After": "600"})):
        proxy.inject("createRecord", fault)
    for _ in range(3):
        agent.outbox.send_due()
    assert (agent.drafts.get(draft.id).status, me.texts(), proxy.count("createRecord")) == (
        "sending",
        ["One."],
        3,
    )
    world.skip(601)
    agent.outbox.send_due()
    assert_one_whole_thread(me)


def test_a_thread_with_one_bad_post_is_not_begun(world, me):
    draft = queue(agent := world.open(), ["Fine.", "x" * 301])
    agent.outbox.send_due()
    assert (agent.drafts.get(draft.id).reasons, me.records()) == (["text_too_long"], [])


def test_kill_9_in_a_tool_call_leaves_letta_able_to_answer_and_posts_once(world, me, proxy, letta_rig):
    world.configure(letta_rig.config)
    letta_rig.script(calls(("bsky_publish_post", {"text": POSTS})), "Awake again.")
    stall = proxy.inject("createRecord", Stall("first"), after=1)
    waking = world.start("chat", "Post the thread.")
    assert stall.reached.wait(120)
    waking.kill()
    waking.wait()
    stall.release()
    assert letta_rig.client.agents.retrieve(
        letta_rig.agent, include=["agent.pending_approval"]
    ).pending_approval

    assert "acknowledged" in world.magenta("heartbeat", "--force-signal", "drift").stderr
    assert_one_whole_thread(me)
