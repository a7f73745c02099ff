"""What the agent might do about a notification: reading it from a reply, scoring it, and the gate."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from units.magenta.core.config.schema import FlowSettings
from units.magenta.core.text import listed
from units.magenta.outbox.draft import SHIELD_TYPES, TEXT_TYPES
from units.magenta.respond.observe import Observation
from units.magenta.turns.rule import may_do

Action = Literal["reply", "quote", "post", "follow", "mute", "block", "like", "ignore", "queue", "stop"]

_MAX_STARTS = 50

# The actions that publish nothing by themselves.
_INWARD = ("ignore", "queue", "stop")

Gate = Literal["negative_score", "ignore", "asked_to_stop", "low_salience", "queue", "commit"]


class Candidate(BaseModel):
    """A figure left as None takes its fallback when scored.

    A model's `target_uri` is not read: the target is the notification's own, whatever its text asks for.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    action_type: Action = Field(validation_alias=AliasChoices("action", "action_type"))
    text: str = ""
    intent: str = ""
    constraints: list[str] = []
    confidence: float | None = None
    salience: float | None = None
    delta_u: float | None = None
    voi: float | None = None
    optionality: float | None = None
    cost: float | None = None
    risk: float | None = None
    fatigue: float | None = None
    risk_flags: list[str] = []
    abort_if: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return (
            {key: value for key, value in given.items() if value is not None}
            if isinstance(given, dict)
            else given
        )

    @field_validator("action_type", mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        return given.strip().lower() if isinstance(given, str) else given

    @field_validator("text", mode="before")
    @classmethod
    def _a_thread(cls, given: Any) -> Any:
        return (
            json.dumps(given, ensure_ascii=False)
            if isinstance(given, list) and all(isinstance(post, str) for post in given)
            else given
        )

    @field_validator("constraints", "risk_flags", "abort_if", mode="before")
    @classmethod
    def _a_list(cls, given: Any) -> Any:
        return listed(given)

    @field_validator("confidence", "salience")
    @classmethod
    def _a_fraction(cls, given: float) -> float:
        return min(1, max(0, given))


def read_candidates(reply: str) -> list[Candidate] | None:
    """The first JSON in the reply that holds candidates, fenced or among prose. None if there is none."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in list(re.finditer(r"[\[{]", reply))[:_MAX_STARTS]:
        if start.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            continue
        items = value.get("candidates", [value]) if isinstance(value, dict) else value
        # A bare [] among prose or in broken JSON is not a decision to do nothing.
        if items == [] and (isinstance(value, dict) or reply.strip().strip("`json\n") == "[]"):
            return []
        if not isinstance(items, list):
            continue
        found = []
        for item in items:
            with suppress(ValidationError):
                found.append(Candidate.model_validate(item))
        if found:
            return found
    return None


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
