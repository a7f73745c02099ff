"""Scoring candidates, and the gate that the best one must pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from units.magenta.core.config.schema import FlowSettings
from units.magenta.outbox.draft import SHIELD_TYPES, TEXT_TYPES
from units.magenta.respond.candidate import Candidate
from units.magenta.respond.observe import Observation
from units.magenta.turns.rule import may_do

# The actions that publish nothing by themselves.
_INWARD = ("ignore", "queue", "stop")

Gate = Literal["negative_score", "ignore", "asked_to_stop", "low_salience", "queue", "commit"]


@dataclass(frozen=True)
class Scored:
    candidate: Candidate
    j: float
    components: dict[str, float]
    salience: float


def best(candidates: Sequence[Candidate], observation: Observation, flow: FlowSettings) -> Scored:
    """Doing nothing is always a candidate, and scores 0. The earlier of two equals wins."""
    scored = [
        score(candidate, observation, flow)
        for candidate in [*candidates, Candidate(action_type="ignore")]
        if candidate.action_type in _INWARD or may_do(candidate.action_type, observation.notification)
    ]
    if stop := next((each for each in scored if each.candidate.action_type == "stop"), None):
        return stop
    # A like is cheaper, so it would outscore the very reply that it was offered beside.
    if any(each.candidate.action_type == "reply" and each.j >= flow.min_score for each in scored):
        scored = [each for each in scored if each.candidate.action_type != "like"]
    return max(scored, key=lambda each: each.j)


def score(candidate: Candidate, observation: Observation, flow: FlowSettings) -> Scored:
    notification, fallbacks = observation.notification, flow.fallbacks
    parts = dict.fromkeys(("delta_u", "voi", "optionality", "cost", "risk", "fatigue"), 0.0)
    if candidate.action_type != "ignore":
        parts["delta_u"] = fallbacks.delta_u_addressed if notification.addressed else fallbacks.delta_u_other
        parts["cost"] = fallbacks.cost_text if candidate.action_type in TEXT_TYPES else fallbacks.cost_other
        parts["voi"] = fallbacks.voi_without_thread if observation.context.thread_failed else 0
    parts |= candidate.model_dump(include=set(parts), exclude_none=True)
    gain = parts["delta_u"] + parts["voi"] + flow.optionality_weight * parts["optionality"]
    # Rounded, so that figures which cancel give 0 and not a hair below it.
    j = round(gain - parts["cost"] - parts["risk"] - parts["fatigue"], 9)
    by_reason = fallbacks.salience.model_dump()
    usual = by_reason.get("addressed" if notification.addressed else notification.reason, by_reason["other"])
    return Scored(candidate, j, parts, usual if candidate.salience is None else candidate.salience)


def gate(chosen: Scored, flow: FlowSettings) -> Gate:
    action = chosen.candidate.action_type
    if action == "ignore":
        return "ignore"
    if action == "stop":
        return "asked_to_stop"
    if chosen.j < flow.min_score:
        return "negative_score"
    if action in SHIELD_TYPES:
        return "commit"
    if action == "queue":
        return "queue"
    if chosen.salience < flow.stop_below_salience and action != "like":
        return "low_salience"
    return "queue" if chosen.salience < flow.queue_below_salience else "commit"
