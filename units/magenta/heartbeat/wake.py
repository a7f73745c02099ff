"""What the agent does when a signal fires. A wake costs money, so one with nothing new is skipped."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from units.magenta.core.clock import DAY, iso, span
from units.magenta.core.signals import Emission, Outcome, Signal, prompt_for
from units.magenta.core.store import ERRORS
from units.magenta.errors import Halted, Rejected, Unavailable
from units.magenta.heartbeat.limbic import BY_HAND
from units.magenta.mind import MindError
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Kind

if TYPE_CHECKING:
    from units.magenta.agent import Agent

_EMPTY_WAKES = "empty_wakes"

_SHOWN = 10


@dataclass(frozen=True)
class Wake:
    emission: Emission
    outcome: Outcome
    summary: str

    def __str__(self) -> str:
        emission = self.emission
        return (
            f"{emission.signal} ({emission.pressure:.2f}, {emission.reason}) {self.outcome}: {self.summary}"
        )


def wake(agent: "Agent", emission: Emission) -> Wake:
    try:
        outcome, summary = _respond(agent, emission)
    except MindError as error:
        agent.events.outage("model", error)
        outcome, summary = "error", agent.masker.mask(str(error))
    except Halted:
        outcome, summary = "skipped", "the agent is halted"
    agent.limbic.history.set_outcome(emission.signal, outcome)
    return Wake(emission, outcome, summary)


def _respond(agent: "Agent", emission: Emission) -> tuple[Outcome, str]:
    by_hand = emission.reason == BY_HAND
    if emission.signal in (Signal.MAINTENANCE, Signal.STALE):
        _purge_in_turn(agent)
    if agent.model_backoff.waiting or agent.senses.mind_backoff.waiting:
        return "skipped", "backing off after the mind failed"
    if emission.signal == Signal.SOCIAL:
        return _answer(agent)
    if emission.signal == Signal.MAINTENANCE:
        return _compact(agent, by_hand)
    kind = cast(Kind, emission.signal.value)
    findings = findings_for(agent, emission.signal, public=agent.turns.is_public(kind))
    if not by_hand:
        if not findings.worth_a_turn:
            return "skipped", "nothing new to show the model"
        if findings.idle and _is_backing_off(agent):
            return "skipped", "backing off after a wake that made nothing"
        if not agent.budget.allows("wakes"):
            return "skipped", "the daily budget is spent"
    lines = [prompt_for(emission), f"The time is {iso(agent.clock())}.", *findings.lines]
    prompt = "\n".join([*lines, *agent.commitments.reminders()])
    session = agent.turns.run(kind, prompt, budget="wakes")
    agent.store.put(f"reviewed.{emission.signal}", findings.reviewed())
    outcome, summary = _outcome(agent, session)
    if findings.idle:
        count = agent.store.get(_EMPTY_WAKES, {"count": 0})["count"] + 1
        empty = None if outcome == "high_engagement" else {"count": count, "at": agent.clock()}
        agent.store.put(_EMPTY_WAKES, empty)
    return outcome, summary


def _is_backing_off(agent: "Agent") -> bool:
    if not (empty := agent.store.get(_EMPTY_WAKES)):
        return False
    settings = agent.config.interoception
    wait = settings.idle_backoff_seconds * 2.0 ** min(empty["count"] - 1, 30)
    return bool(0 <= agent.clock() - empty["at"] < min(wait, settings.max_idle_backoff_seconds))


def _answer(agent: "Agent") -> tuple[Outcome, str]:
    """Several at a time, so that a crowd is not kept to the pace of the ticks that this signal wins."""
    cycles = [agent.responder.run()]
    while (
        len(cycles) < agent.config.flow.mentions_per_wake
        and cycles[-1].outcome not in ("error", "skipped")
        and agent.senses.can_answer()
        and not agent.halt.reason
    ):
        cycles.append(agent.responder.run())
    taken = [cycle for cycle in cycles if cycle.outcome != "skipped"] or cycles
    return taken[-1].outcome, "; ".join(cycle.summary for cycle in taken)


def _outcome(agent: "Agent", session: Session) -> tuple[Outcome, str]:
    """From what the tools did, never from what the model says it did."""
    if session.failure:
        return "error", session.failure
    drafts = [agent.drafts.get(id) for id in session.drafts]
    if made := [draft.report() for draft in drafts if draft.status not in ("aborted", "finalized")]:
        return "high_engagement", "; ".join(made)
    if used := [call.name for call in session.calls if call.ok]:
        return "low_engagement", f"used {', '.join(dict.fromkeys(used))}"
    return ("error", "every tool call failed") if session.calls else ("acknowledged", "used no tool")


def _compact(agent: "Agent", by_hand: bool) -> tuple[Outcome, str]:
    usage = agent.senses.context_usage or 0
    if usage <= agent.config.interoception.boosts.context_above and not by_hand:
        return "skipped", "the context has room"
    if not (by_hand or agent.budget.allows_calls()):
        return "skipped", "the daily budget is spent"
    with agent.turn_lock.held():
        try:
            compacted = agent.mind.compact()
        except MindError as error:
            agent.model_backoff.note(error)
            raise
    agent.senses.read_context()
    if not compacted:
        return "skipped", "there are too few messages to compact"
    return (
        "acknowledged",
        f"compacted the context from {usage:.0%} to {agent.senses.context_usage or 0:.0%}",
    )


def _purge_in_turn(agent: "Agent") -> None:
    settings, store = agent.config.interoception, agent.store
    with store.transaction():
        count = store.get("tidying_wakes", 0) + 1
        store.put("tidying_wakes", count)
        if count % settings.purge_every_wakes == 0:
            agent.drafts.purge(agent.clock() - settings.purge_after_seconds)


@dataclass(frozen=True)
class Findings:
    """`reviewed` is kept once the model has seen them, so that it isn't woken for the same again.

    An `idle` wake has no cause but the passing of time.
    """

    worth_a_turn: bool
    lines: list[str]
    reviewed: Callable[[], Any] = lambda: None
    idle: bool = False


def findings_for(agent: "Agent", signal: Signal, *, public: bool) -> Findings:
    reviewed = agent.store.get(f"reviewed.{signal}")
    if signal == Signal.CURIOSITY:
        return _news(agent, reviewed, public)
    if signal == Signal.BOREDOM:
        return Findings(True, [], idle=True)
    if signal == Signal.DRIFT:
        return _drift(agent, reviewed)
    if signal == Signal.UNCANNY:
        return _uncanny(agent)
    found = _errors(agent, reviewed) if signal == Signal.ANXIETY else _stale(agent, reviewed)
    # Errors, stuck drafts and the names of slots are private. Someone's own tool can make these wakes public.
    return replace(found, lines=[]) if public else found


def _news(agent: "Agent", seen: dict[str, Any] | None, public: bool) -> Findings:
    now, latest, seen = agent.clock(), [], seen or {"at": 0, "ids": []}
    for look in agent.hooks.news:
        with suppress(Unavailable, Rejected):
            latest += look()
    lines = []
    if new := {*latest} - {*seen["ids"]}:
        lines.append(f"New posts in your timeline: {len(new)}.")
    if not public and agent.events.tally(["operator_turn"], seen["at"])[0]:
        lines.append("Your operator has talked to you since you last looked around.")
    return Findings(bool(lines), lines, lambda: {"at": now, "ids": latest or seen["ids"]})


def _errors(agent: "Agent", seen: int | None) -> Findings:
    errors = [event for event in agent.events.since(ERRORS, agent.clock() - DAY) if event.id > (seen or 0)]
    lines = [f"{iso(event.at)} {event.kind}: {event.detail}" for event in errors[-_SHOWN:]]
    # Read afterwards, so that this turn's own errors don't wake it again.
    return Findings(bool(errors), lines, lambda: agent.store.value("SELECT max(id) FROM events"))


def _drift(agent: "Agent", reviewed_at: float | None) -> Findings:
    now, boosts = agent.clock(), agent.config.interoception.boosts
    written = agent.events.tally(["output"], reviewed_at or 0)[0]
    due = written >= boosts.drift_min_outputs and now - (reviewed_at or 0) >= boosts.drift_window_seconds
    lines = [
        f"You have written {written} pieces since you last looked.",
        f"Their recent mean length is {agent.senses.output_drift():.0%} away from your usual.",
        *(f"You wrote: {draft.text!r}" for draft in agent.drafts.newest(["committed"], _SHOWN) if draft.text),
    ]
    return Findings(due, lines, lambda: now)


def _stale(agent: "Agent", shown: list[str] | None) -> Findings:
    now, settings = agent.clock(), agent.config.interoception
    before = now - settings.stuck_after_seconds
    stuck = {
        draft.id: f"Draft {draft.id} is {span(now - draft.created_at)} old: {draft.report()}"
        for draft in agent.drafts.newest(["draft", "held", "sending"])
        if draft.created_at < before
    } | {
        f"promise {promise.id}": f"Promise {promise.id} is open after {span(now - promise.created_at)}."
        for promise in agent.commitments.open()
        if promise.created_at < before
    }
    only_old_facts = {*stuck} <= {*(shown or [])}
    for label, since in _unchanged_since(agent).items():
        if periods := int((now - since) // settings.recheck_facts_after_seconds):
            stuck[f"{label} {since} {periods}"] = f"Your {label} block is unchanged for {span(now - since)}."
    new = [line for key, line in stuck.items() if key not in (shown or [])]
    return Findings(bool(new), new[:_SHOWN], lambda: list(stuck), idle=only_old_facts)


def _unchanged_since(agent: "Agent") -> dict[str, float]:
    """For each block that holds facts, when its present text was first seen."""
    known, now = agent.store.get("block_ages", {}), agent.clock()
    ages = {}
    for block in agent.mind.blocks.attached():
        if block.label != "persona" and block.value.strip():
            digest = hashlib.sha256(block.value.encode(errors="replace")).hexdigest()[:16]
            old_digest, since = known.get(block.label, (None, now))
            ages[block.label] = (digest, since if digest == old_digest else now)
    agent.store.put("block_ages", ages)
    return {label: since for label, (_, since) in ages.items()}


def _uncanny(agent: "Agent") -> Findings:
    """It never builds by itself, so there is always a cause to look into."""
    lines = list(agent.senses.anomalies()) or [
        "No rate is unusual now: this was raised by hand, or has passed."
    ]
    return Findings(True, lines, agent.clock)
