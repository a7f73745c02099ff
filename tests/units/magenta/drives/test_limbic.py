"""The scheduler alone, through its Python API, on a virtual clock."""

import random

import pytest

from units.magenta import LimbicLayer, Signal, World
from units.magenta.core.clock import HOUR
from units.magenta.core.config.schema import InteroceptionSettings


class Rig:
    """Without jitter, unless a test asks for it. It has had its first tick."""

    def __init__(self, jitter=0, **signals):
        self.now, self.world = 1e9, World()
        figures = {signal: {"jitter_factor": jitter} | signals.get(signal, {}) for signal in Signal}
        settings = InteroceptionSettings(signals=figures)
        self.limbic = LimbicLayer(
            external_provider=self, settings=settings, clock=lambda: self.now, rng=random.Random(1)
        )
        self.limbic.tick()

    def sense(self):
        return self.world

    def tick(self, seconds=60, **world):
        self.now += seconds
        self.world = World(**world)
        return self.limbic.tick()

    def fired(self, ticks, **world):
        return [(emission := self.tick(**world)) and emission.signal for _ in range(ticks)]

    def pressure(self, name):
        return self.limbic.status()["signals"][name]["pressure"]


def test_pressure_builds_only_past_the_base_interval_then_fires_and_decays():
    rig = Rig()
    assert (rig.tick(1190), rig.pressure("social")) == (None, 0)
    assert (rig.tick(60), rig.pressure("social")) == (None, 0.04)
    emission = rig.tick(850)
    assert (emission.signal, emission.forced, round(emission.pressure, 2)) == ("social", False, 0.72)
    assert emission.context == {
        "pending": {},
        "last_outcomes": {},
        "emission_count": 1,
        "time_since_last_emission": 2100,
    }
    assert (rig.tick(0.5), rig.pressure("social")) == (None, 0.71)
    assert (rig.tick(60), rig.pressure("social")) == (None, 0)
    assert "[social signal, pressure 0.72" in rig.limbic.get_prompt_for_signal(emission)


@pytest.mark.parametrize(
    ("world", "signal", "boost"),
    [
        ({"context_usage": 0.5}, "maintenance", 0),
        ({"context_usage": 0.6}, "maintenance", 0.05),
        ({"context_usage": 0.8}, "maintenance", 0.35),
        ({"recent_errors": 2}, "anxiety", 0.2),
        ({"recent_errors": 50}, "anxiety", 0.4),
        ({"output_drift": 0.3}, "drift", 0),
        ({"output_drift": 0.5}, "drift", 0.15),
        ({"anomalies": ("a flood",)}, "uncanny", 0.3),
        ({"seconds_since_commit": 9 * HOUR}, "boredom", 0),
    ],
)
def test_a_boost_is_for_a_minute_and_scales_with_the_time_passed(world, signal, boost):
    rig = Rig()
    rig.tick(30, **world)
    assert rig.pressure(signal) == boost / 2


@pytest.mark.parametrize(("hours", "boost"), [(1, 0), (3, 0.1), (5, 0.3)])
def test_boredom_is_boosted_once_past_its_base_interval(hours, boost):
    rig = Rig(boredom={"base_interval_seconds": 10, "accumulation_rate": 0})
    rig.tick(seconds_since_commit=hours * HOUR)
    assert rig.pressure("boredom") == boost


def test_a_sleep_caps_the_boost_and_a_clock_set_back_does_no_harm():
    rig = Rig()
    rig.tick(HOUR, recent_errors=1)
    assert rig.pressure("anxiety") == 0.5
    assert (rig.tick(-9 * HOUR, recent_errors=1), rig.pressure("anxiety")) == (None, 0.5)
    assert rig.tick(2200).signal == "social"


def test_a_mention_fires_at_once_and_again_while_any_remain():
    rig = Rig(jitter=0.15)
    assert {rig.tick(1, unhandled_mentions=1).signal for _ in range(50)} == {"social"}
    assert rig.tick(1) is None


def test_after_a_long_sleep_one_signal_fires_a_tick_by_priority_and_never_uncanny_or_quiet():
    rig = Rig(stale={"accumulation_rate": 0})
    emissions = [rig.tick(48 * HOUR), *(rig.tick() for _ in range(6))]
    assert [(emission.signal, emission.forced) for emission in emissions] == [
        ("anxiety", False),
        ("social", True),
        ("maintenance", False),
        ("curiosity", True),
        ("stale", True),
        ("drift", True),
        ("boredom", True),
    ]
    assert rig.tick() is None


def test_a_cooldown_holds_a_signal_back_but_high_anxiety_waives_its_own():
    rig = Rig(anxiety={"cooldown_seconds": 900})
    assert rig.fired(6, recent_errors=4) == [None, "anxiety", None, None, "anxiety", None]
    assert [tick for tick, signal in enumerate(Rig().fired(19, context_usage=1)) if signal] == [1, 16]


def test_in_quiet_mode_only_anxiety_moves_or_fires():
    rig = Rig()
    rig.limbic.set_quiet(1)
    fired = rig.fired(59, unhandled_mentions=1, recent_errors=4, context_usage=1)
    assert (set(fired), rig.pressure("maintenance"), rig.pressure("quiet")) == ({None, "anxiety"}, 0, 1)
    assert rig.tick(unhandled_mentions=1).signal == "social"
    assert rig.pressure("quiet") == 0.994


def test_three_boosts_by_hand_fire_uncanny():
    rig = Rig()
    assert [round(rig.limbic.boost(Signal.UNCANNY), 1) for _ in range(3)] == [0.3, 0.6, 0.9]
    assert rig.tick().signal == "uncanny"


def test_signals_that_outrank_a_mention_delay_it_by_one_tick_at_most():
    rig = Rig()
    for signal in (Signal.UNCANNY, Signal.ANXIETY) * 3:
        rig.limbic.boost(signal)
    assert rig.fired(4, unhandled_mentions=2) == ["uncanny", "social", "anxiety", "social"]
