"""The scheduler. Its state is in the store, so another process's boost or quiet reaches the next tick."""

import random
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ValidationError

from units.magenta.core.clock import HOUR, Clock, iso, iso_or_none
from units.magenta.core.config.schema import InteroceptionSettings
from units.magenta.core.signals import (
    Emission,
    Outcome,
    Pressure,
    Signal,
    StateProvider,
    World,
    advance,
    boost_for,
    prompt_for,
    reason_to_fire,
)
from units.magenta.core.store import Store
from units.magenta.errors import BadInput, StoreError

_KEPT = 5000

BY_HAND = "forced_by_hand"
MAX_QUIET_HOURS = 24 * 366


class WakeHistory:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, emission: Emission, at: float) -> None:
        row = (at, emission.signal, emission.pressure, emission.reason, emission.forced)
        self._store.run("INSERT INTO wakes VALUES (NULL, ?, ?, ?, ?, ?, NULL)", *row)
        self._store.run("DELETE FROM wakes WHERE id <= last_insert_rowid() - ?", _KEPT)

    def set_outcome(self, signal: Signal, outcome: Outcome, *, replace: bool = False) -> bool:
        """For the signal's latest wake. Returns whether it was set."""
        latest = "id = (SELECT max(id) FROM wakes WHERE signal = ?) AND (? OR outcome IS NULL)"
        return bool(self._store.run(f"UPDATE wakes SET outcome = ? WHERE {latest}", outcome, signal, replace))

    def of(self, signal: Signal, limit: int = 10) -> list[dict[str, Any]]:
        """Newest first."""
        sql = "SELECT at, pressure, reason, forced, outcome FROM wakes WHERE signal = ? ORDER BY id DESC"
        rows = self._store.rows(f"{sql} LIMIT ?", signal, limit)
        return [dict(row) | {"at": iso(row["at"]), "forced": bool(row["forced"])} for row in rows]

    def last_outcomes(self) -> dict[str, str]:
        sql = "SELECT signal, outcome, max(id) FROM wakes WHERE outcome IS NOT NULL GROUP BY signal"
        return {row["signal"]: row["outcome"] for row in self._store.rows(sql)}

    def clear(self) -> None:
        self._store.run("DELETE FROM wakes")


class _State(BaseModel):
    signals: dict[Signal, Pressure] = {signal: Pressure() for signal in Signal}
    quiet_until: float | None = None
    last_wake: float | None = None
    mention_passed_over: bool = False


class LimbicLayer:
    """A provider may bring `settings` and a `store` of its own. With no provider the world is idle.

    With no store, the pressures last as long as this object.
    """

    def __init__(
        self,
        external_provider: StateProvider | None = None,
        *,
        settings: InteroceptionSettings | None = None,
        store: Store | None = None,
        clock: Clock = time.time,
        rng: random.Random | None = None,
    ) -> None:
        settings = settings or getattr(external_provider, "settings", None)
        store = store or getattr(external_provider, "store", None)
        self._provider = external_provider
        self._settings = settings or InteroceptionSettings()
        self._store = store or Store(None)
        self._clock = clock
        self._rng = rng or random.Random()
        self.history = WakeHistory(self._store)
        if store is None:
            weakref.finalize(self, self._store.close)

    def tick(self) -> Emission | None:
        """Move every pressure on, and emit the one signal that wins, if any."""
        world = self._sense()
        with self._changing() as state:
            now = self._clock()
            ready = {}
            for signal, pressure in state.signals.items():
                if self._update(signal, state, world, now) and (
                    reason := reason_to_fire(pressure, self._settings.signals[signal], now, self._rng)
                ):
                    ready[signal] = reason
            if not ready:
                return None
            winner = max(ready, key=lambda s: (self._settings.signals[s].priority, state.signals[s].value))
            # Someone who is waiting gives way to a higher priority once, and never twice in a row.
            waiting = bool(world.unhandled_mentions) and Signal.SOCIAL in ready
            if waiting and state.mention_passed_over:
                winner = Signal.SOCIAL
            state.mention_passed_over = waiting and winner != Signal.SOCIAL
            return self._emit(state, winner, ready[winner], world)

    def force(self, signal: Signal) -> Emission:
        if signal == Signal.QUIET:
            raise BadInput("quiet is not a wake; to rest, run `magenta heartbeat --quiet HOURS`")
        world = self._sense()
        with self._changing() as state:
            return self._emit(state, signal, BY_HAND, world)

    def get_prompt_for_signal(self, emitted: Emission | Signal | str) -> str:
        return prompt_for(emitted if isinstance(emitted, Emission) else Signal(emitted))

    def boost(self, signal: Signal) -> float:
        """Raise a pressure by hand, and return it."""
        if signal == Signal.QUIET:
            raise BadInput("quiet never fires, so it can't be boosted; set quiet mode instead")
        with self._changing() as state:
            pressure = state.signals[signal]
            raised = pressure.value + self._settings.boosts.by_hand
            pressure.value = min(self._settings.signals[signal].max_pressure, raised)
            return pressure.value

    def record_outcome(self, signal: Signal, outcome: Outcome) -> None:
        if not self.history.set_outcome(signal, outcome, replace=True):
            raise BadInput(f"{signal} has not fired yet, so it has no outcome")

    def set_quiet(self, hours: float) -> float:
        """Returns when quiet mode will end."""
        if not 0 < hours <= MAX_QUIET_HOURS:
            raise BadInput(f"quiet lasts more than 0 hours, and at most {MAX_QUIET_HOURS}")
        with self._changing() as state:
            state.quiet_until = self._clock() + hours * HOUR
            state.signals[Signal.QUIET].value = 1
            return state.quiet_until

    def clear_quiet(self) -> None:
        with self._changing() as state:
            state.quiet_until = None
            state.signals[Signal.QUIET].value = 0

    def reset_signal(self, signal: Signal) -> None:
        with self._changing() as state:
            state.signals[signal] = Pressure()
            if signal == Signal.QUIET:
                state.quiet_until = None

    def reset_counts(self) -> None:
        with self._changing() as state:
            for pressure in state.signals.values():
                pressure.emission_count = 0

    def reset(self) -> None:
        with self._store.transaction():
            self._store.put("limbic", None)
            self.history.clear()

    def summary(self) -> dict[str, Any]:
        state = self._load()
        return {
            "last_wake": iso_or_none(state.last_wake),
            "total_emissions": sum(pressure.emission_count for pressure in state.signals.values()),
            "quiet_until": iso_or_none(state.quiet_until if _quiet(state, self._clock()) else None),
        }

    def status(self) -> dict[str, Any]:
        outcomes = self.history.last_outcomes()
        signals = {
            signal.value: {
                "pressure": round(pressure.value, 4),
                "threshold": self._settings.signals[signal].emit_threshold,
                "max_pressure": self._settings.signals[signal].max_pressure,
                "decaying": pressure.decaying,
                "emission_count": pressure.emission_count,
                "last_emitted": iso_or_none(pressure.last_emitted if pressure.has_fired else None),
                "last_outcome": outcomes.get(signal),
            }
            for signal, pressure in self._load().signals.items()
        }
        return self.summary() | {"signals": signals}

    def _sense(self) -> World:
        return self._provider.sense() if self._provider else World()

    def _update(self, signal: Signal, state: _State, world: World, now: float) -> bool:
        """Returns whether the signal is allowed to fire."""
        pressure, figures = state.signals[signal], self._settings.signals[signal]
        if _quiet(state, now) and signal != Signal.ANXIETY:
            pressure.stamp(now)
            return False
        if signal == Signal.QUIET:
            pressure.decaying = True
        past_base = pressure.since_emission(now) > figures.base_interval_seconds
        boost = boost_for(signal, world, self._settings.boosts, past_base=past_base)
        advance(pressure, figures, self._settings.boosts, boost, now, self._rng)
        if signal == Signal.SOCIAL and world.unhandled_mentions:
            # Past any jitter, and however lately it fired: someone is waiting.
            pressure.value = max(pressure.value, figures.emit_threshold * (1 + figures.jitter_factor))
            pressure.decaying = False
        return signal != Signal.QUIET

    def _emit(self, state: _State, signal: Signal, reason: str, world: World) -> Emission:
        now, pressure = self._clock(), state.signals[signal]
        pressure.emission_count += 1
        context = {
            "pending": world.pending,
            "last_outcomes": self.history.last_outcomes(),
            "emission_count": pressure.emission_count,
            "time_since_last_emission": pressure.since_emission(now),
        }
        pressure.last_emitted = pressure.last_updated = state.last_wake = now
        pressure.has_fired = pressure.decaying = True
        emission = Emission(signal, pressure.value, reason, reason != "threshold", context)
        self.history.add(emission, now)
        return emission

    def _load(self) -> _State:
        try:
            return _State.model_validate(self._store.get("limbic", {}))
        except ValidationError:
            raise StoreError(
                f"the pressures in {self._store.path} are damaged; run `magenta reset --full-reset`"
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[_State]:
        with self._store.transaction():
            yield (state := self._load())
            self._store.put("limbic", state.model_dump(mode="json"))


def _quiet(state: _State, now: float) -> bool:
    return state.quiet_until is not None and now < state.quiet_until
