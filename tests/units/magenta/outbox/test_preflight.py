import json

from director.host.secrets import set_secret
from tests.units.magenta.platform import Platform, post_uri
from units.magenta.agent import Agent
from units.magenta.core.clock import HOUR
from units.magenta.core.config import load_config
from units.magenta.outbox.draft import Draft

FAMILY = "👩‍👩‍👧"
SECRET = "correct-horse-battery"


def reasons(platform, **fields):
    platform.agent.senses.refresh()
    return platform.agent.outbox.preflight.check(Draft(**{"text": "Hello."} | fields)).reasons


def test_every_reason_is_collected(world, ollama_rig):
    platform = Platform(
        world.configure(ollama_rig.config, preflight={"blocked_phrases": ["hot take"]}).open()
    )
    draft = Draft(text="My HOT\ntake: " + "x" * 300, confidence=0.54, risk_flags=["Personal data", "silly"])
    assert platform.agent.outbox.preflight.check(draft).view() == {
        "passed": False,
        "reasons": [
            "text_too_long",
            "blocked_phrase",
            "confidence_below_threshold",
            "risk_flag:personal_data",
            "sync_state_missing",
        ],
        "suggested_edits": ["shorten_text"],
        "require_human": True,
        "need_more_context": True,
    }
    assert reasons(platform, text="A snapshot takes time.", confidence=0.55) == []


def test_what_makes_a_text_fit(platform):
    cases = {
        "é" * 300: [],
        "e\u0301" * 300: [],
        FAMILY * 166: [],
        FAMILY * 167: ["text_too_long"],
        "x" * 301: ["text_too_long"],
        json.dumps(["x" * 300] * 2): [],
        json.dumps(["fine", "x" * 301]): ["text_too_long"],
        json.dumps(["fine", " "]): ["missing_text"],
        json.dumps(["x"] * 26): ["thread_too_long"],
        "[1, 2]": [],
        "<think>They seem rude.</think> Hello!": ["holds_thinking"],
        "[]": ["missing_text"],
        " \n": ["missing_text"],
        "half \ud83d": ["invalid_text"],
    }
    assert {text: reasons(platform, text=text) for text in cases} == cases
    assert reasons(platform, type="reply") == ["missing_target"]
    assert reasons(platform, type="poem") == ["unsupported_type"]


def test_a_secret_is_blocked_wherever_it_is_and_even_with_bypass(world, platform):
    set_secret("magenta-letta-api-key", SECRET)
    for fields in (
        {"text": f"my key is {SECRET}"},
        {"text": json.dumps([SECRET[:9], SECRET[9:]])},
        {"metadata": {"record": {"tags": [SECRET]}}},
        {"text": "ghp_" + "a1" * 18},
    ):
        draft = platform.submit(**fields, bypass_preflight=True)
        assert (draft.status, draft.reasons) == ("aborted", ["holds_secret"])
    assert platform.sent == []
    assert SECRET not in world.magenta("outbox", "list", "--all", "--json").output


def test_an_old_look_at_the_world_is_a_matter_of_timing_that_the_committer_mends(world, platform):
    agent, exported = platform.agent, platform.agent.home.state / "sync_state.json"
    agent.senses.refresh()
    exported.write_text("{")
    assert agent.outbox.preflight.check(Draft(text="Hello.")).timing == {}
    world.skip(301)
    assert list(agent.outbox.preflight.check(Draft(text="Hello.")).timing) == ["sync_state_stale"]
    assert platform.submit().status == "committed" and json.loads(exported.read_text())["format"] == 1


def test_the_same_text_is_refused_for_two_hours(world, platform):
    platform.submit("Good morning.")
    world.skip(2 * HOUR - 60)
    assert reasons(platform, text=" good MORNING. ") == ["duplicate_recent_post"]
    world.skip(120)
    assert reasons(platform, text="Good morning.") == []


def test_the_same_action_on_the_same_target_is_refused_for_a_day(world, platform):
    target = {"target_uri": post_uri("a")}
    platform.submit("", type="like", **target)
    world.skip(23 * HOUR)
    assert reasons(platform, type="like", **target) == ["duplicate_target_recent"]
    assert reasons(platform, type="quote", **target) == []
    world.skip(2 * HOUR)
    assert reasons(platform, type="like", **target) == []


def test_a_message_gets_one_reply_ever(world, platform):
    reply = {"type": "reply", "target_uri": platform.notify()}
    assert platform.submit(**reply).status == "committed"
    assert platform.agent.inbox.pending() == {}
    world.skip(100 * HOUR)
    assert reasons(platform, **reply) == ["notification_already_processed"]


def test_five_commits_in_an_hour_start_a_three_hour_pause_except_for_likes_and_approvals(world, platform):
    for number in range(5):
        assert platform.submit(f"Post {number}.").status == "committed"
        assert reasons(platform)[0] == "cooldown_active"
        world.skip(600)
    world.skip(3 * HOUR - 700)
    assert reasons(platform) == ["burst_cooldown_active"]
    assert reasons(platform, type="like") == reasons(platform, approved=True) == []
    world.skip(100)
    assert reasons(platform) == []


def test_a_thread_is_one_commit_and_likes_start_no_pause(world, platform):
    platform.submit(json.dumps([f"Part {number}." for number in range(6)]))
    for number in range(5):
        world.skip(31)
        assert platform.submit("", type="like", target_uri=post_uri(number)).status == "committed"
    world.skip(31)
    assert reasons(platform) == []


def test_three_replies_in_one_thread_pause_only_that_thread(world, platform):
    def reply(number, root):
        return {"type": "reply", "target_uri": post_uri(number), "metadata": {"root_uri": post_uri(root)}}

    for number in range(3):
        platform.submit(f"Reply {number}.", **reply(number, "busy"))
        world.skip(60)
    assert reasons(platform, **reply(3, "busy")) == ["thread_pacing_cooldown"]
    assert reasons(platform, **reply(3, "other")) == []
    world.skip(HOUR)
    assert reasons(platform, **reply(3, "busy")) == []


def test_on_its_own_the_agent_needs_a_persons_yes_to_start_on_a_stranger(platform):
    mention = platform.notify()
    assert (
        reasons(platform, origin="curiosity", type="reply", target_uri=mention, text="Yes, @ada.test") == []
    )
    assert reasons(platform, origin="curiosity", type="quote", target_uri=post_uri("x")) == ["unsolicited"]
    assert reasons(platform, type="reply", target_uri=post_uri("x")) == []
    assert platform.submit("Hey @bob.test", origin="boredom").status == "held"


def test_a_secret_that_is_overridden_or_belongs_to_a_sandbox_tool_is_known_too(world, ollama_rig):
    world.configure(ollama_rig.config, letta={"api_key": "from-the-file"}, autonomy="auto")
    (world.home.path / "config.local.yaml").write_text("letta: {api_key: from-the-twin}")
    set_secret("magenta-letta-api-key", "from-the-store")
    (world.home.path / "tools").mkdir()
    (world.home.path / "tools/env").write_text("TIDES_TOKEN=from-the-tool\nPORT=Southampton\n")
    with Agent(world.home, load_config(world.home, {"LETTA_API_KEY": "from-the-shell"})) as agent:
        platform = Platform(agent)
        for place in ("file", "twin", "store", "shell", "tool"):
            assert platform.submit(f"It is from-the-{place}.").reasons == ["holds_secret"], place
        assert platform.submit("High tide at Southampton.").status == "committed"
