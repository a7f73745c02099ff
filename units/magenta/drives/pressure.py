"""The arithmetic of one signal: how its pressure moves, and when it may fire. No side effects."""

import random

from pydantic import BaseModel

from units.magenta.core.config.drives import BoostSettings, SignalSettings
from units.magenta.drives.signals import Signal, World


class Pressure(BaseModel):
    """`last_emitted` is stamped by the first tick too, so `has_fired` says whether a cooldown applies."""

    value: float = 0
    last_emitted: float | None = None
    last_updated: float | None = None
    has_fired: bool = False
    decaying: bool = False
    emission_count: int = 0

    def since_emission(self, now: float) -> float:
        return 0 if self.last_emitted is None else now - self.last_emitted

    def stamp(self, now: float) -> float | None:
        """Returns the seconds since the last update: None at the first, and 0 if the clock went back."""
        passed = None if self.last_updated is None else max(0, now - self.last_updated)
        self.last_updated = now
        self.last_emitted = now if self.last_emitted is None else min(self.last_emitted, now)
        return passed


def advance(
    state: Pressure,
    figures: SignalSettings,
    boosts: BoostSettings,
    boost: float,
    now: float,
    rng: random.Random,
) -> None:
    passed = state.stamp(now)
    periods = 1 if passed is None else min(passed, boosts.max_gap_seconds) / boosts.period_seconds
    passed = passed or 0
    if state.decaying:
        state.value = max(0, state.value - figures.decay_rate * passed)
        state.decaying = state.value > 0
        if state.decaying:
            return
    building = max(0, min(state.since_emission(now) - figures.base_interval_seconds, passed))
    gained = building * figures.accumulation_rate * _jitter(figures, rng) + boost * periods
    state.value = min(figures.max_pressure, state.value + gained)


def boost_for(signal: Signal, world: World, boosts: BoostSettings, *, past_base: bool) -> float:
    """What the world adds in one period. A mention is no boost: it sets the pressure outright."""
    match signal:
        case Signal.MAINTENANCE:
            high = boosts.context_high if world.context_usage > boosts.context_high_above else 0
            return boosts.context_slope * max(0, world.context_usage - boosts.context_above) + high
        case Signal.ANXIETY:
            return min(boosts.errors_max, boosts.per_error * world.recent_errors)
        case Signal.BOREDOM if past_base and world.seconds_since_commit > boosts.very_idle_after_seconds:
            return boosts.very_idle
        case Signal.BOREDOM if past_base and world.seconds_since_commit > boosts.idle_after_seconds:
            return boosts.idle
        case Signal.DRIFT if world.output_drift > boosts.drift_above:
            return boosts.drift_slope * world.output_drift
        case Signal.UNCANNY if world.anomalies:
            return boosts.anomaly
    return 0


def reason_to_fire(state: Pressure, figures: SignalSettings, now: float, rng: random.Random) -> str | None:
    elapsed = state.since_emission(now)
    waived = figures.cooldown_waived_at is not None and state.value >= figures.cooldown_waived_at
    if state.decaying or (state.has_fired and elapsed < (figures.cooldown_seconds or 0) and not waived):
        return None
    if figures.max_interval_seconds is not None and elapsed >= figures.max_interval_seconds:
        return "max_interval"
    return "threshold" if state.value >= figures.emit_threshold * _jitter(figures, rng) else None


def _jitter(figures: SignalSettings, rng: random.Random) -> float:
    return rng.uniform(1 - figures.jitter_factor, 1 + figures.jitter_factor)
