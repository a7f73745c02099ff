import json

import pytest

from tests.units.magenta.playing import call, play
from tests.units.magenta.world import use
from units.magenta.core.clock import HOUR, from_iso
from units.magenta.core.signals import Signal


def at(agent, moment):
    agent.clock = lambda: from_iso(moment)


def read(agent, name):
    answer = json.loads(use(agent, name).text)
    return answer.get("status", answer.get("quiet")), answer["source"]


def test_sleep_and_quiet_hours_are_kept_in_blocks(world, mind_rig):
    agent = world.configure(mind_rig.config).open()
    at(agent, "2026-03-08T06:00:00Z")
    now, _, quiet, by_quiet, _, sleep = play(
        agent,
        mind_rig,
        call("get_local_time", tz="Asia/Kolkata"),
        call("set_quiet_hours", hours=2, note="a nap", tz="America/New_York"),
        call("get_quiet_hours"),
        call("get_sleep_status"),
        call("set_sleep_status", status="awake", note="up early"),
        call("get_sleep_status"),
    )
    assert json.loads(now) == {
        "now_iso": "2026-03-08T11:30:00+05:30",
        "timezone": "Asia/Kolkata",
        "utc_offset": "+05:30",
        "epoch": 1772949600,
    }
    # The clocks go forward in those two hours.
    assert json.loads(quiet)["until"] == "2026-03-08T04:00:00-04:00"
    assert json.loads(by_quiet)["source"] == "quiet_hours"
    assert (json.loads(sleep)["status"], json.loads(sleep)["note"]) == ("awake", "up early")
    assert "a nap" in agent.mind.blocks.get("user_quiet_hours").value
    assert "awake" in agent.mind.blocks.get("user_sleep_state").value
    assert agent.limbic.summary()["quiet_until"] is None


def test_once_a_setting_lapses_the_operators_clock_decides(agent):
    at(agent, "2026-01-01T00:00:00Z")
    use(agent, "set_quiet_hours", hours=1, tz="Asia/Tokyo")
    use(agent, "set_sleep_status", status="unknown")
    for local, status, quiet in [
        ("06:59", "asleep", True),
        ("07:00", "awake", True),
        ("08:00", "awake", False),
        ("21:59", "awake", False),
        ("22:00", "awake", True),
        ("23:00", "asleep", True),
    ]:
        at(agent, f"2026-01-02T{local}:00+09:00")
        assert read(agent, "get_sleep_status") == (status, "clock")
        assert read(agent, "get_quiet_hours") == (quiet, "clock")


def test_the_zone_is_the_machines_by_default(agent, monkeypatch):
    import tzlocal

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/St_Johns")
        tzlocal.reload_localzone()
        answer = json.loads(use(agent, "get_local_time").text)
    tzlocal.reload_localzone()
    assert answer["timezone"] == "America/St_Johns"


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "../Europe/Lisbon"])
def test_an_unknown_zone_is_an_error(agent, zone):
    assert "there is no time zone" in use(agent, "get_local_time", tz=zone).text
    assert not use(agent, "set_sleep_status", status="asleep", tz=zone).ok
    assert agent.mind.blocks.get("user_sleep_state") is None


def test_the_agent_feels_and_nudges_its_drives(world, mind_rig):
    agent = world.configure(mind_rig.config).open()
    agent.limbic.force(Signal.BOREDOM)
    *_, status, history = play(
        agent,
        mind_rig,
        call("interoception_boost_signal", signal="curiosity"),
        call("interoception_record_outcome", signal="boredom", outcome="low_engagement"),
        call("interoception_set_quiet", duration_hours=2),
        call("interoception_get_status"),
        call("interoception_get_signal_history", signal="boredom"),
    )
    assert json.loads(status)["signals"]["curiosity"]["pressure"] == 0.3
    assert [wake["outcome"] for wake in json.loads(history)["wakes"]] == ["low_engagement"]
    other_process = world.open()
    assert from_iso(other_process.limbic.summary()["quiet_until"]) == pytest.approx(
        world.now() + 2 * HOUR, abs=600
    )
    play(agent, mind_rig, call("interoception_clear_quiet"))
    assert other_process.limbic.summary()["quiet_until"] is None
