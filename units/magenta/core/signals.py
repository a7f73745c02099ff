"""The signals: what each is for, and the arithmetic of its pressure. No side effects."""

import random
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from units.magenta.core.config.schema import BoostSettings, SignalSettings

Outcome = Literal["high_engagement", "low_engagement", "acknowledged", "error", "skipped"]


class Signal(StrEnum):
    SOCIAL = "social"
    CURIOSITY = "curiosity"
    MAINTENANCE = "maintenance"
    BOREDOM = "boredom"
    ANXIETY = "anxiety"
    DRIFT = "drift"
    STALE = "stale"
    UNCANNY = "uncanny"
    QUIET = "quiet"


@dataclass(frozen=True)
class World:
    """What the boosts are worked out from. The defaults are an idle world."""

    unhandled_mentions: int = 0
    context_usage: float = 0
    recent_errors: int = 0
    seconds_since_commit: float = float("inf")
    output_drift: float = 0
    anomalies: tuple[str, ...] = ()
    pending: dict[str, Any] = field(default_factory=dict)


class StateProvider(Protocol):
    def sense(self) -> World: ...


@dataclass(frozen=True)
class Emission:
    """`forced` is true for a wake that pressure didn't cause: the cron floor's, or a person's."""

    signal: Signal
    pressure: float
    reason: str
    forced: bool
    context: dict[str, Any]


_PURPOSES = {
    Signal.SOCIAL: "People may be waiting. See who has spoken to you, and decide what each deserves.",
    Signal.CURIOSITY: (
        "Go and look at something: your timeline, a search, or a question left in your notes. Keep what is "
        "worth keeping in memory. Don't reply to people who haven't spoken to you."
    ),
    Signal.MAINTENANCE: "Your context is filling. Archive what you no longer need in front of you.",
    Signal.BOREDOM: (
        "You have been quiet for a while. Make something of your own: a post, a note, an idea worked "
        "through. If nothing is worth saying, say so and rest."
    ),
    Signal.ANXIETY: (
        "Something went wrong. Read the errors, work out whether the cause is yours to fix, and write a "
        "short postmortem. An outage passes by itself; halt only if going on would do harm."
    ),
    Signal.DRIFT: (
        "Read what you have written lately beside your persona. Note how your writing has changed, and "
        "whether you want to keep the change."
    ),
    Signal.STALE: (
        "Some things have not moved for a long time. Recheck old facts, and finish or abort stuck drafts. "
        "A held draft is waiting for your operator, not for you."
    ),
    Signal.UNCANNY: (
        "Something is unusual. Find out what before you act, and post nothing about it. Mute or block "
        "an account that is flooding you."
    ),
    Signal.QUIET: "It is quiet time. Rest, and start nothing.",
}


def prompt_for(emitted: Emission | Signal) -> str:
    if isinstance(emitted, Signal):
        return f"[{emitted} signal] {_PURPOSES[emitted]}"
    heading = f"[{emitted.signal} signal, pressure {emitted.pressure:.2f}, {emitted.reason}]"
    return f"{heading} No person sent this: it is one of your own drives.\n{_PURPOSES[emitted.signal]}"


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
