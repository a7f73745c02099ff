"""Whole ticks: real sources for each signal, and what a wake does."""

import json
from types import SimpleNamespace

import pytest

from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import calls, fails
from tests.units.magenta.platform import Platform, post_uri
from tests.units.magenta.world import proposal
from units.magenta import Heartbeat, LimbicLayer, MagentaStateProvider, Signal
from units.magenta.core.clock import DAY, HOUR
from units.magenta.errors import Unavailable
from units.magenta.heartbeat.service import heartbeat_status, simulate


def only(*kept):
    """Config in which no other signal builds by itself."""
    still = {"base_interval_seconds": 1e9, "max_interval_seconds": None}
    return {"interoception": {"signals": {signal: dict(still) for signal in Signal if signal not in kept}}}


@pytest.fixture
def still(world, ollama_rig):
    return Platform(world.configure(ollama_rig.config, only(), autonomy="auto").open())


def beat(world, agent, ticks, seconds=60):
    wakes = []
    for _ in range(ticks):
        world.skip(seconds)
        wakes.append(Heartbeat(agent).tick().wake)
    return [wake for wake in wakes if wake]


def test_a_mention_is_answered_in_the_tick_that_finds_it(world, still, ollama_rig):
    beat(world, still.agent, 1)
    still.notify(), still.notify("like")
    ollama_rig.script(proposal(action_type="reply", text="Hi."))
    [wake] = beat(world, still.agent, 1)
    assert (wake.outcome, still.sent) == ("high_engagement", ["Hi."])
    snapshot = json.loads((world.home.state / "sync_state.json").read_text())
    assert snapshot["pending"] == {
        "bluesky": {"mentions": 0, "replies": 0, "likes": 1, "follows": 0, "other": 0},
        "x": {"mentions": 0},
        "total": 1,
        "actionable_total": 0,
    }
    assert snapshot["processed_notifications_count"] == snapshot["limbic"]["total_emissions"] == 1
    assert snapshot["last_commit_at"] and 0 < snapshot["context"]["usage_fraction"] < 1


def test_one_error_raises_anxiety_for_an_hour_and_wakes_the_model_once(world, mind_rig):
    agent = world.configure(mind_rig.config, only()).open()
    agent.events.error("the kettle broke")
    wakes = beat(world, agent, 12, seconds=299)
    assert len(wakes) > 1 and {wake.emission.signal for wake in wakes} == {"anxiety"}
    assert len(mind_rig.requests) == 1 and "the kettle broke" in mind_rig.shown()
    beat(world, agent, 1)
    calm = agent.limbic.status()["signals"]["anxiety"]["pressure"]
    assert beat(world, agent, 12, seconds=299) == []
    assert agent.limbic.status()["signals"]["anxiety"]["pressure"] <= calm


def test_a_model_outage_is_one_error_is_backed_off_from_and_costs_no_budget(world, still, ollama_rig):
    still.notify()
    ollama_rig.model.default = fails(500, "out of memory")
    beat(world, still.agent, 30)
    assert len(ollama_rig.requests) <= 7
    assert (len(still.agent.events.since(["error"], 0)), still.agent.budget.spent("mentions")) == (1, 0)
    ollama_rig.model.default = proposal(action_type="reply", text="Hi.")
    beat(world, still.agent, 3, seconds=1800)
    assert (still.sent, still.agent.events.outages()) == (["Hi."], {})


def test_a_rate_limited_platform_is_left_alone_for_as_long_as_it_asks(world, still):
    polls = []

    def poll():
        polls.append(world.now())
        raise Unavailable("slow down", retry_after=290)

    still.poll = poll
    beat(world, still.agent, 6)
    assert len(polls) == 2 and still.agent.events.outages() == {"bluesky": "slow down"}


def test_maintenance_compacts_a_filling_context_without_a_turn(world, ollama_rig):
    boosts = {"context_above": 0.1, "context_high_above": 0.1}
    agent = world.configure(ollama_rig.config, only(), interoception={"boosts": boosts}).open()
    for _ in range(12):
        agent.mind.turn("word " * 600)
    [wake] = beat(world, agent, 6)
    assert (wake.emission.signal, wake.outcome) == ("maintenance", "acknowledged")
    assert agent.senses.context_usage < 0.1 and agent.budget.spent("wakes") == 0


def test_drift_notices_that_its_posts_have_grown(world, still, ollama_rig):
    for number in range(6):
        world.skip(7 * HOUR if number == 3 else 1200)
        still.submit(f"{number} " + "word " * (4 if number < 3 else 40))
    wakes = beat(world, still.agent, 8)
    assert len(wakes) > 1 and {wake.emission.signal for wake in wakes} == {"drift"}
    assert len(ollama_rig.requests) == 1 and "818% away from your usual" in ollama_rig.shown()


def test_a_flood_of_notifications_is_uncanny_once(world, still, ollama_rig):
    for _ in range(20):
        still.notify("follow")
    assert [wake.emission.signal for wake in beat(world, still.agent, 20)] == ["uncanny"]
    assert "20 notifications in the past hour, against a usual 0.0" in ollama_rig.shown()


def test_stale_shows_each_stuck_draft_and_old_fact_once_and_purges_every_sixth_wake(world, ollama_rig):
    platform = Platform(agent := world.configure(ollama_rig.config, only("stale")).open())
    aborted, held = platform.submit(""), platform.submit()
    beat(world, agent, 1, seconds=2 * HOUR)
    agent.limbic.reset_signal(Signal.ANXIETY)
    agent.limbic.tick()
    assert [wake.outcome for wake in beat(world, agent, 5, seconds=DAY)] == ["acknowledged"] + ["skipped"] * 4
    assert f"Draft {held.id} is" in ollama_rig.shown()
    assert [draft.id for draft in agent.drafts.newest()] == [held.id, aborted.id]
    assert [wake.outcome for wake in beat(world, agent, 2, seconds=3 * DAY)] == ["acknowledged", "skipped"]
    assert "Your zeitgeist block is unchanged for 7 days" in ollama_rig.shown()
    assert [draft.id for draft in agent.drafts.newest()] == [held.id]


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        (["I posted something wonderful!"], "acknowledged"),
        ([calls(("get_local_time", {})), "Nothing."], "low_engagement"),
        ([calls(("bsky_publish_post", {"text": "A poem."}))], "high_engagement"),
        ([calls(("bsky_publish_post", {"text": "x" * 301})), "Posted!"], "error"),
    ],
)
def test_an_outcome_comes_from_the_tools_and_never_from_prose(platform, ollama_rig, steps, outcome):
    platform.submit("I will write about owls.", bypass_preflight=True)
    ollama_rig.script(*steps)
    assert Heartbeat(platform.agent).tick(force=Signal.BOREDOM).wake.outcome == outcome
    assert platform.agent.limbic.history.last_outcomes() == {"boredom": outcome}
    assert "Open promise" in ollama_rig.shown(0)


@pytest.mark.slow
def test_an_idle_day_is_simulated_with_no_trace(world):
    first, again = (
        world.magenta("heartbeat", "--simulate", 24, "--seed", 7, "--json").json() for _ in range(2)
    )
    assert first == again and first["by_signal"] == {"boredom": 2} and first["skipped"] > 40
    assert list(world.home.path.iterdir()) == []


@pytest.mark.slow
def test_idle_days_cost_at_most_one_wake_each_though_facts_grow_old(world, ollama_rig):
    agent = world.configure(ollama_rig.config, interoception={"recheck_facts_after_seconds": DAY}).open()
    days = []
    for _ in range(3):
        before = len(ollama_rig.requests)
        beat(world, agent, 48, seconds=HOUR / 2)
        days.append(len(ollama_rig.requests) - before)
    assert (days[0], max(days[1:])) == (2, 1)


def test_boredom_comes_back_soon_after_it_made_something(world, ollama_rig):
    platform = Platform(world.configure(ollama_rig.config, only("boredom"), autonomy="auto").open())
    ollama_rig.script(calls(("bsky_publish_post", {"text": "A poem."})))
    outcomes = [wake.outcome for wake in beat(world, platform.agent, 4, seconds=6 * HOUR)]
    assert outcomes == ["high_engagement", "acknowledged", "skipped"]


def test_curiosity_wakes_the_model_only_for_something_new(world, ollama_rig):
    agent, timeline = world.configure(ollama_rig.config, only("curiosity")).open(), []
    agent.hooks.news.append(timeline.copy)

    def wakes():
        return [wake.outcome for wake in beat(world, agent, 2, seconds=4 * HOUR) if wake.outcome != "skipped"]

    assert wakes() == []
    timeline.append("a post")
    assert (wakes(), wakes()) == (["acknowledged"], [])
    agent.turns.run("operator", "Think about owls.")
    assert (wakes(), wakes()) == (["acknowledged"], [])


def test_likes_cost_no_turn_however_many(world, ollama_rig):
    platform = Platform(world.configure(ollama_rig.config, only("social")).open())
    for _ in range(25):
        platform.notify("like"), platform.notify("repost")
    beat(world, platform.agent, 10, seconds=299)
    assert (platform.agent.inbox.pending(), ollama_rig.requests) == ({}, [])


def test_the_daily_budget_bounds_the_wakes(world):
    config = (
        world.configure(budget={"daily_wakes": 3}, interoception={"idle_backoff_seconds": 0}).open().config
    )
    assert sum(wake.outcome != "skipped" for _, wake in simulate(config, 23, 1, 300)) == 3


@pytest.mark.slow
def test_quiet_a_halt_and_new_settings_reach_a_running_heartbeat(world, ollama_rig):
    eager = {"base_interval_seconds": 0, "accumulation_rate": 100, "decay_rate": 100, "cooldown_seconds": 0}
    world.configure(
        ollama_rig.config,
        interoception={"signals": {"boredom": eager}, "idle_backoff_seconds": 0},
        budget={"daily_wakes": 10**6},
    )
    agent = world.open()

    def is_resting():
        def tick():
            last = agent.store.get("last_tick")
            wait_for(lambda: agent.store.get("last_tick") != last, "a tick")

        tick()
        before = len(ollama_rig.requests)
        tick(), tick()
        return len(ollama_rig.requests) == before

    world.magenta("status", "--alive", code=1)
    running = world.start("heartbeat", "--tick-interval", "0.1")
    wait_for(lambda: ollama_rig.requests, "a wake")
    assert f"already running (pid {running.pid})" in world.magenta("heartbeat", code=4).stderr
    world.magenta("heartbeat", "--quiet", "1")
    assert is_resting()
    status = world.magenta("heartbeat", "--status").stdout
    assert f"running (pid {running.pid})" in status and "quiet until" in status
    world.magenta("heartbeat", "--clear-quiet")
    assert not is_resting()
    agent.halt.set("enough")
    assert is_resting()
    agent.halt.clear()
    world.configure(autonomy="typo")
    assert "autonomy should be" in wait_for(lambda: agent.events.outages().get("config"), "the typo")
    assert not is_resting()
    world.configure(autonomy="auto", budget={"daily_wakes": 0})
    wait_for(is_resting, "the new budget")
    running.terminate()
    assert "with autonomy auto" in running.communicate()[0] and running.returncode == 0


def test_status_draws_each_pressure_beside_the_context_and_the_held_drafts(world, platform):
    platform.agent.limbic.boost(Signal.DRIFT)
    held = platform.submit(risk_flags=["high"])
    platform.agent.senses.refresh()
    shown = world.magenta("status").stdout
    assert "drift       █████······|············· 0.30/0.70   never\n" in shown
    assert "% full" in shown and f"1 held, 0 queued\n  {held.id}  held      post: Hello." in shown


@pytest.mark.slow
def test_reset(world, platform):
    limbic = platform.agent.limbic
    platform.notify(), limbic.force(Signal.STALE), limbic.boost(Signal.DRIFT), limbic.boost(Signal.UNCANNY)
    world.magenta("reset", "--reset-signal", "DRIFT", "--reset-all-counts", "--clear-pending")
    signals = limbic.status()["signals"]
    assert [
        signals["drift"]["pressure"],
        signals["uncanny"]["pressure"],
        signals["stale"]["emission_count"],
    ] == [0, 0.3, 0]
    assert platform.agent.inbox.pending() == {}
    platform.agent.store.put("limbic", {"signals": 5})
    assert "are damaged; run `magenta reset --full-reset`" in world.magenta("status", code=1).stderr
    assert "uncanny     ·" in world.magenta("reset", "--full-reset", "--status").stdout


def test_one_tick_names_what_failed(world, ollama_rig):
    world.configure(ollama_rig.config, ollama={"model": "absent"})
    assert "absent" in world.magenta("heartbeat", "--once", code=1).stderr


def test_the_python_api_reads_the_agent_in_magenta_home(world, agent, monkeypatch):
    monkeypatch.setenv("MAGENTA_HOME", str(world.home.path))
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    world.configure(interoception={"boosts": {"per_error": 0.25}})
    agent.events.error("one")
    limbic = LimbicLayer(external_provider=MagentaStateProvider())
    assert limbic.tick() is None
    assert agent.limbic.status()["signals"]["anxiety"]["pressure"] == 0.25
    agent.limbic.set_quiet(1)
    assert limbic.status()["quiet_until"]


def test_a_heartbeat_that_has_stopped_ticking_is_not_alive(world, agent):
    running = world.start("heartbeat", "--tick-interval", "600")
    wait_for(lambda: heartbeat_status(agent)["ticked"], "the first tick")
    world.skip(HOUR)
    assert not heartbeat_status(agent)["stalled"]
    world.skip(HOUR)
    assert (heartbeat_status(agent)["pid"], heartbeat_status(agent)["stalled"]) == (running.pid, True)


def test_a_source_that_answers_nonsense_is_an_outage_and_stops_no_other(world, still, ollama_rig):
    still.agent.hooks.sources = {"x": SimpleNamespace(poll=lambda: {}["data"]), "bluesky": still}
    still.notify()
    ollama_rig.script(proposal(action_type="reply", text="Hi."))
    beat(world, still.agent, 1)
    assert (still.sent, list(still.agent.events.outages())) == (["Hi."], ["x"])


@pytest.mark.slow
def test_fifty_people_at_once_are_answered_within_the_hour(world, ollama_rig):
    platform = Platform(agent := world.configure(ollama_rig.config, autonomy="auto").open())
    ollama_rig.model.default = json.dumps({"action": "reply", "text": "Thank you!"})
    for number in range(50):
        platform.notify(by=f"person{number}")
    beat(world, agent, 55)
    assert (len(platform.sent), agent.budget.spent("mentions")) == (50, 50)
    assert platform.submit("And a thought of my own.", origin="boredom").status == "committed"


@pytest.mark.parametrize(("threads", "most"), [(1, 8), (99, 12)], ids=["one thread", "many"])
@pytest.mark.slow
def test_a_bot_gets_only_so_many_replies_in_a_day(world, ollama_rig, threads, most):
    platform = Platform(agent := world.configure(ollama_rig.config, autonomy="auto").open())
    for number in range(15):
        ollama_rig.model.default = json.dumps({"action": "reply", "text": f"Beep {number}."})
        platform.notify(root_uri=post_uri(number % threads))
        world.skip(HOUR)
        agent.responder.run()
    assert (len(platform.sent), len(ollama_rig.requests), agent.inbox.pending()) == (most, most, {})
