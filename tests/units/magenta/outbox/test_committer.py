import json

import pytest

from tests.units.magenta.platform import Platform, post_uri
from units.magenta.core.clock import DAY, HOUR
from units.magenta.core.store import ERRORS
from units.magenta.errors import BadInput, Rejected, Unavailable, Unknowable
from units.magenta.outbox.draft import Draft

THREAD = json.dumps(["One.", "Two.", "Three."])


def errors(agent):
    return [event.kind for event in agent.events.since(ERRORS, 0)]


def test_review_holds_a_draft_until_a_person_approves_it(world, ollama_rig):
    platform = Platform(agent := world.configure(ollama_rig.config).open())
    draft = platform.submit(bypass_preflight=True)
    agent.outbox.send_due()
    assert (draft.status, platform.sent) == ("held", [])
    with pytest.raises(BadInput, match="is held, so it can't be edited"):
        agent.outbox.edit(draft.id, {"text": "Something else."}, by="boredom")
    assert agent.outbox.approve(draft.id[:4]).draft.status == "committed"
    with pytest.raises(BadInput, match="is committed"):
        agent.outbox.approve(draft.id)
    assert platform.sent == ["Hello."]
    assert [entry["note"] for entry in agent.drafts.history(draft.id)] == [
        "created by operator, with bypass_preflight",
        "held",
        "approved by a person",
        "sending",
        "part 1 of 1 was sent",
        "committed",
    ]


def test_auto_holds_only_the_risky_and_approval_does_not_skip_preflight(world, platform):
    risky = platform.submit(risk_flags=["political"])
    assert (risky.status, platform.submit().status) == ("held", "committed")
    world.skip(31)
    assert platform.agent.outbox.approve(risky.id).draft.reasons == ["duplicate_recent_post"]
    assert (platform.sent, errors(platform.agent)) == (["Hello."], ["preflight_failed"])


def test_a_cooldown_defers_a_draft_and_never_drops_it(world, platform):
    texts = [f"Post {number}." for number in range(8)]
    assert [platform.submit(text).status for text in texts] == ["committed"] + ["queued"] * 7
    for _ in range(6):
        world.skip(60)
        platform.agent.outbox.send_due()
    assert platform.sent == texts[:5]
    for pause in (3 * HOUR, 60, 60):
        world.skip(pause)
        platform.agent.outbox.send_due()
    assert (platform.sent, errors(platform.agent)) == (texts, [])


def test_the_queue_looks_at_three_drafts_and_stops_after_one_attempt(platform):
    def work(*texts):
        for text in texts:
            platform.agent.outbox.add(Draft(text=text), "queued")
        return [attempt.draft.status for attempt in platform.agent.outbox.work_queue(float("inf"))]

    assert work("", "", "", "") == ["aborted"] * 3
    assert work("One.", "Two.") == ["aborted", "committed"]


def test_an_outage_is_one_error_and_the_waits_grow(world, platform):
    platform.failures = [Unavailable("down", in_doubt=False)] * 3 + [
        Unavailable("slow down", retry_after=500)
    ]
    draft, waits = platform.submit(), []
    while (draft := platform.agent.drafts.get(draft.id)).status != "committed":
        waits.append(round(draft.not_before - draft.updated_at))
        world.skip(waits[-1] + 1)
        platform.agent.outbox.send_due()
    assert (waits, platform.sent, errors(platform.agent)) == (
        [0, 60, 120, 500],
        ["Hello."],
        ["commit_failed"],
    )


def test_a_handlers_bug_does_not_stop_the_queue(platform):
    platform.failures = [KeyError("cid")]
    assert platform.submit().reasons == ["KeyError('cid')"]
    platform.agent.outbox.send_due()
    assert platform.sent == ["Hello."]


def test_a_refusal_aborts_a_draft_but_holds_a_thread_that_has_begun(world, platform):
    platform.failures = [Rejected("no"), None, Rejected("no")]
    assert platform.submit().status == "aborted"
    thread = platform.submit(THREAD)
    assert (thread.status, platform.sent) == ("held", ["One."])
    with pytest.raises(BadInput, match="only a person"):
        platform.agent.outbox.close(thread.id, "aborted", "never mind", by="the agent")
    platform.agent.outbox.approve(thread.id)
    assert platform.sent == ["One.", "Two.", "Three."]


def test_where_the_server_cannot_say_the_draft_is_held_and_not_sent_again(world, platform):
    def find(draft, part):
        raise Unknowable("it can't be looked up")

    platform.find, platform.failures = find, [Unavailable("no answer")]
    draft = platform.submit()
    world.skip(HOUR)
    assert (draft.status, platform.agent.outbox.send_due(), platform.sent) == ("held", [], [])
    assert platform.agent.outbox.approve(draft.id).draft.status == "committed"


def test_switching_a_platform_off_drops_no_draft(world, platform):
    draft = platform.agent.outbox.add(Draft(text="Hello."), "queued")
    [attempt] = (without := world.open()).outbox.send_due()
    assert (attempt.draft.status, attempt.draft.reasons) == ("held", ["platform_off"])
    assert without.outbox.approve(draft.id).error == "bluesky is switched off"
    platform.agent.outbox.send_due()
    assert platform.sent == ["Hello."]


def test_a_halt_keeps_back_all_that_a_person_has_not_approved(world, platform):
    platform.agent.halt.set("enough")
    first, _ = platform.submit("One."), platform.submit("Two.")
    platform.agent.outbox.approve(first.id)
    world.skip(31)
    platform.agent.outbox.send_due()
    assert platform.sent == ["One."]
    assert "enough" in world.magenta("resume").stdout
    platform.agent.outbox.send_due()
    assert platform.sent == ["One.", "Two."]


def test_salient_commits_are_remembered_and_core_memory_stays_bounded(world, platform):
    mind = platform.agent.mind
    for text, salience in [
        ("Slight.", 0.44),
        ("Notable.", 0.45),
        *((f"{n} {'x' * 290}", 0.7) for n in range(8)),
    ]:
        world.skip(HOUR)
        platform.submit(text, salience=salience)
    archived = "\n".join(passage.text for passage in mind.passages.recent())
    core = mind.blocks.get("recent_interactions").value
    assert ["Slight." in archived, "Notable." in archived, "0 xxx" in archived] == [False, True, True]
    assert ["Notable." in core, "0 xxx" in core, "7 xxx" in core] == [False, False, True]


def test_a_promise_stays_open_until_a_link_keeps_it_or_a_week_passes(world, platform):
    def say(text, key, root):
        world.skip(HOUR)
        platform.submit(text, type="reply", target_uri=post_uri(key), metadata={"root_uri": post_uri(root)})
        return [promise.text for promise in platform.agent.commitments.open()]

    assert say("Hawaii willows are tall.", 0, "a") == []
    assert say("I’ll look it up.", 1, "a") == ["I’ll look it up."]
    assert say("Writing up notes.", 2, "b") == ["I’ll look it up.", "Writing up notes."]
    assert say("As promised: https://example.com", 3, "a") == ["Writing up notes."]
    world.skip(7 * DAY)
    assert platform.agent.commitments.open() == []


@pytest.mark.slow
def test_a_person_reads_and_rejects_a_draft_and_its_text_cannot_steer_the_terminal(world, platform):
    mention = platform.notify(text="Look \x1b[2Jhere")
    draft = platform.submit("Two\nlines\x1b]0;x\x07", type="reply", target_uri=mention, risk_flags=["high"])
    assert world.magenta("outbox", "list").stdout == f"{draft.id}  held      reply: Two lines\\x1b]0;x\\x07\n"
    shown = world.magenta("outbox", "show", draft.id).stdout
    assert "@ada.test wrote:\n  > Look \\x1b[2Jhere\n\nText:\n  > Two\n  > lines" in shown
    assert "there is no draft" in world.magenta("outbox", "reject", draft.id, "ffffff", code=2).stderr
    assert (
        world.magenta("outbox", "reject", draft.id, "--reason", "rude").stdout
        == f"reply {draft.id} aborted: rude\n"
    )
