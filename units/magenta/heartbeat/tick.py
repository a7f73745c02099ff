"""One tick: look at the world, send what is due, wake if a signal fires, and tell the operator."""

import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from director.common.text import printable
from director.host.notify import flush, notify
from units.magenta.core.clock import DAY, span
from units.magenta.core.limits import Backoff
from units.magenta.core.signals import Signal
from units.magenta.core.text import clipped
from units.magenta.errors import MagentaError
from units.magenta.heartbeat.senses import write_snapshot
from units.magenta.heartbeat.wake import Wake, wake
from units.magenta.respond.cycle import record_telemetry

if TYPE_CHECKING:
    from units.magenta.agent import Agent

log = logging.getLogger(__name__)

_SERVICE = "notifying you"
_SHOWN = 10


@dataclass
class Tick:
    wake: Wake | None = None
    problems: list[str] = field(default_factory=list)


class Heartbeat:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent

    def tick(self, force: Signal | None = None) -> Tick:
        """An outage is not raised, but put in `problems`. Halted, it only sends what a person approved."""
        agent, tick = self._agent, Tick()
        if not agent.halt.reason:
            agent.senses.refresh()
            tick.problems += [agent.masker.mask(str(error)) for error in agent.senses.problems.values()]
        agent.store.put("last_tick", agent.clock())
        for attempt in agent.outbox.send_due():
            if attempt.tried or attempt.draft.status in ("held", "aborted"):
                log.info("%s", attempt.draft.report())
                record_telemetry(agent, attempt=attempt)
            if attempt.error:
                tick.problems.append(attempt.error)
        if not agent.halt.reason and (
            emission := agent.limbic.force(force) if force else agent.limbic.tick()
        ):
            tick.wake = wake(agent, emission)
            log.info("%s", tick.wake)
            if tick.wake.outcome == "error":
                tick.problems.append(tick.wake.summary)
            agent.senses.read_context()
            write_snapshot(agent)
        agent.end_tick()
        return tick


def roll(agent: "Agent", loop_iter: int, action_chance: float, queue_chance: float) -> str:
    """The simpler way to run, with no drives: run a cycle, work the queue or idle, and say which."""
    flow = agent.config.flow
    if agent.halt.reason:
        return "halted; `magenta resume` lets it go on"
    if agent.senses.unchanged_polls >= flow.unchanged_polls:
        action_chance = min(action_chance, flow.unchanged_action_chance)
    chance = agent.rng.random()
    if chance < action_chance:
        if agent.model_backoff.waiting:
            return "run: backing off after the mind failed"
        agent.senses.refresh()
        return f"run: {agent.responder.run(loop_iter).summary}"
    if chance < action_chance + queue_chance:
        attempts = agent.outbox.work_queue(due_by=agent.clock())
        for attempt in attempts:
            record_telemetry(agent, loop_iter, attempt=attempt)
        return f"queue: {'; '.join(attempt.draft.report() for attempt in attempts) or 'nothing is due'}"
    return "idle"


class Notices:
    """What needs the operator: a held draft, a halt, a spent budget, a service that stays down.

    They are worked out from the store, so none is lost to a crash, whichever process caused it.
    """

    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._backoff = Backoff(agent.config.budget, agent.clock)

    def send_new(self) -> None:
        """One message for all that is new. One that can't be sent is kept by the host, and is an outage."""
        agent, now, current = self._agent, self._agent.clock(), self._current()
        before = agent.store.get("notified", {})
        # The budget's window slides, so it runs out again each time that a turn comes free.
        told = {
            key: at
            for key, at in before.items()
            if key in current or (key.startswith("budget ") and now - at < DAY)
        }
        if new := [key for key in current if key not in told]:
            lines = [printable(agent.masker.mask(current[key]), one_line=True) for key in new[:_SHOWN]]
            if len(new) > _SHOWN:
                lines.append(f"And {len(new) - _SHOWN} more: see `magenta status`.")
            self._note(notify(f"{agent.config.agent_name} needs you", "\n".join(lines)))
            told |= dict.fromkeys(new, now)
        elif not self._backoff.waiting:
            self._note(flush())
        if told != before:
            agent.store.put("notified", told or None)

    def _note(self, failure: str | None) -> None:
        problem = MagentaError(failure) if failure else None
        self._backoff.note(problem)
        self._agent.events.outage(_SERVICE, problem)

    def _current(self) -> dict[str, str]:
        agent, found = self._agent, {}
        if reason := agent.halt.reason:
            found["halted"] = f"It is halted: {clipped(reason, 200)}. `magenta resume` lets it go on."
        for what, limit in agent.budget.limits.items():
            if limit and not agent.budget.left(what):
                found[f"budget {what}"] = f"It has used up budget.daily_{what} ({limit}), and waits for more."
        for service, problem in agent.events.outages().items():
            lasted = agent.clock() - agent.events.down_since(service)
            if service != _SERVICE and lasted >= agent.config.notify.down_after_seconds:
                found[f"down {service}"] = (
                    f"{service} has been failing for {span(lasted)}: {clipped(problem, 300)}"
                )
        for draft_id, kind in self._agent.drafts.ids("held").items():
            found[f"held {draft_id}"] = f"A draft ({kind}) is held: `magenta outbox review {draft_id}`"
        return found
