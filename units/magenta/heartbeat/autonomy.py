"""The simpler way to run: by chance, rather than on drives."""

from units.magenta.heartbeat.tick import Ticking


def roll(parts: Ticking, loop_iter: int, action_chance: float, queue_chance: float) -> str:
    """Run a cycle, work the queue or idle, and say which."""
    flow = parts.core.config.flow
    if parts.core.halt.reason:
        return "halted; `magenta resume` lets it go on"
    if parts.senses.unchanged_polls >= flow.unchanged_polls:
        action_chance = min(action_chance, flow.unchanged_action_chance)
    chance = parts.rng.random()
    if chance < action_chance:
        if parts.waker.turns.model_backoff.waiting:
            return "run: backing off after the mind failed"
        parts.senses.refresh()
        return f"run: {parts.responder.run(loop_iter).summary}"
    if chance < action_chance + queue_chance:
        attempts = parts.outbox.work_queue(due_by=parts.core.clock())
        for attempt in attempts:
            parts.telemetry.record(loop_iter, attempt=attempt)
        return f"queue: {'; '.join(attempt.draft.report() for attempt in attempts) or 'nothing is due'}"
    return "idle"
