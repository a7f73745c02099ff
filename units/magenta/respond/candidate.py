"""A thing the agent might do about a notification, and reading such things from a model's reply."""

import json
import re
from contextlib import suppress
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

from units.magenta.core.fields import listed

Action = Literal["reply", "quote", "post", "follow", "mute", "block", "like", "ignore", "queue", "stop"]

_MAX_STARTS = 50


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
        found = []
        for item in items if isinstance(items, list) else []:
            with suppress(ValidationError):
                found.append(Candidate.model_validate(item))
        if found:
            return found
    return None
