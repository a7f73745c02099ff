"""One tick: look at the world, send what is due, wake if a signal fires, and tell the operator."""

import logging
import random
from dataclasses import dataclass, field
from typing import Protocol

from units.magenta.core.core import Core
from units.magenta.drives.limbic import LimbicLayer
from units.magenta.drives.signals import Signal
from units.magenta.heartbeat.senses import Senses
from units.magenta.heartbeat.snapshot import Snapshot
from units.magenta.heartbeat.wake import Wake, Waker
from units.magenta.outbox.outbox import Outbox
from units.magenta.respond.cycle import Responder
from units.magenta.respond.telemetry import Telemetry

log = logging.getLogger(__name__)


@dataclass
class Tick:
    wake: Wake | None = None
    problems: list[str] = field(default_factory=list)


class Ticking(Protocol):
    """The parts of an agent that a tick drives."""

    core: Core
    rng: random.Random
    senses: Senses
    snapshot: Snapshot
    outbox: Outbox
    limbic: LimbicLayer
    responder: Responder
    waker: Waker
    telemetry: Telemetry

    def end_tick(self) -> None: ...


class Heartbeat:
    def __init__(self, agent: Ticking) -> None:
        self._parts = agent

    def tick(self, force: Signal | None = None) -> Tick:
        """An outage is not raised, but put in `problems`. Halted, it only sends what a person approved."""
        parts, core, tick = self._parts, self._parts.core, Tick()
        if not core.halt.reason:
            parts.senses.refresh()
            tick.problems += [core.masker.mask(str(error)) for error in parts.senses.problems.values()]
        core.store.put("last_tick", core.clock())
        for attempt in parts.outbox.send_due():
            if attempt.tried or attempt.draft.status in ("held", "aborted"):
                log.info("%s", attempt.draft.report())
                parts.telemetry.record(attempt=attempt)
            tick.problems += [attempt.error] if attempt.error else []
        if not core.halt.reason and (emission := parts.limbic.force(force) if force else parts.limbic.tick()):
            tick.wake = parts.waker.wake(emission)
            log.info("%s", tick.wake)
            tick.problems += [tick.wake.summary] if tick.wake.outcome == "error" else []
            parts.senses.read_context()
            parts.snapshot.write()
        parts.end_tick()
        return tick
