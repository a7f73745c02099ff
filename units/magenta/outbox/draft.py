"""A draft: one outward write, from the wish to the receipt."""

import json
import re
import secrets
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from units.magenta.core.clock import iso, iso_or_none

Status = Literal["draft", "queued", "held", "sending", "committed", "aborted", "finalized"]
OPEN: tuple[Status, ...] = ("draft", "queued", "held", "sending")
TEXT_TYPES = ("post", "reply", "quote")
# These protect the agent, so they wait for no cooldown and for no risk flag.
SHIELD_TYPES = ("block", "mute")
OPERATOR = "operator"
# A tool call that waits for the operator is a draft too, of this type and platform.
CALL, HERE = "call", "magenta"
# The kinds of turn that someone else starts.
STRANGERS = ("social", "x")
_DETAILS = (
    *("platform", "actor", "actor_id", "notification_id", "reply_to", "quote_uri", "cid", "root_uri", "lang"),
    *("record", "ack_note", "acknowledges", "url", "commit_uri", "queue_reason", "abort_reason"),
)


class Part(BaseModel):
    """One write to a server; a thread has one for each post. It is stored before it is sent."""

    key: str
    payload: dict[str, Any] = {}
    started: bool = False
    uri: str | None = None
    cid: str | None = None


class DraftFields(BaseModel):
    """What a draft's author may set. Check anything from a model or a file against this, not Draft."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    type: str = "post"
    target_uri: str | None = None
    text: str = ""
    intent: str = ""
    constraints: list[str] = []
    confidence: float | None = Field(default=None, ge=0, le=1)
    salience: float = Field(default=0, ge=0, le=1)
    salience_factors: dict[str, float] = {}
    risk_flags: list[str] = []
    abort_if: list[str] = []
    # Anything else that its author wants kept with it.
    metadata: dict[str, Any] = {}

    platform: str = "bluesky"
    # What it answers: the author's handle and id, the notification, the post and that post's thread.
    actor: str | None = None
    actor_id: str | None = None
    notification_id: str | None = None
    reply_to: str | None = None
    quote_uri: str | None = None
    cid: str | None = None
    root_uri: str | None = None
    lang: str | None = None
    # The fields of a public record, or the tool and arguments of a call.
    record: dict[str, Any] | None = None
    # A reply's note for its acknowledgement, and the post that an acknowledgement is of.
    ack_note: str | None = None
    acknowledges: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _details_from_metadata(cls, given: Any) -> Any:
        """In JSON the details go under `metadata`: from a model, from the pilot, and in an older store."""
        if not (isinstance(given, dict) and isinstance(metadata := given.get("metadata"), dict)):
            return given
        details = {
            name: value
            for name, value in metadata.items()
            if name in _DETAILS
            and name in cls.model_fields
            and isinstance(value, dict if name == "record" else str)
        }
        return (
            given | details | {"metadata": {name: metadata[name] for name in metadata if name not in details}}
        )


class Draft(DraftFields):
    """`origin` is `operator` when a person asked for it, and otherwise the kind of turn that made it."""

    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    status: Status = "draft"
    created_at: float = 0
    updated_at: float = 0
    origin: str = OPERATOR
    # The id of the turn that made it, and whether that was a public one.
    turn: str = ""
    public: bool = False
    approved: bool = False
    bypass_preflight: bool = False
    # Reasons to wait for a person that come from how it was written, which preflight can't see.
    holds: list[str] = []
    reasons: list[str] = []
    not_before: float = 0
    failures: int = 0
    sent_at: float | None = None
    parts: list[Part] = []
    # Where a person can see it, and the URI of its first part.
    url: str | None = None
    commit_uri: str | None = None
    queue_reason: str | None = None
    abort_reason: str | None = None

    @property
    def details(self) -> dict[str, Any]:
        return self.metadata | self.model_dump(include=set(_DETAILS), exclude_none=True)

    @property
    def posts(self) -> list[str]:
        """A JSON array of strings is a thread; any other text is one post."""
        with suppress(ValueError, RecursionError):
            items = json.loads(self.text)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
        return [self.text]

    @property
    def content(self) -> str:
        """All that it would put out, for a person to read."""
        record = self.record
        if self.type == CALL and record:
            return f"{record.get('tool')} {json.dumps(record.get('arguments'), ensure_ascii=False)}"
        written = json.dumps(record, ensure_ascii=False) if record else ""
        return "\n".join(filter(None, [*self.posts, written]))

    @property
    def thread(self) -> str | None:
        """The conversation that it speaks in."""
        root = self.root_uri or self.target_uri
        return root if self.type == "reply" else None

    @property
    def person(self) -> str | None:
        """The id of whoever it goes to, or is about."""
        did = re.search(r"did:[^/\s]+", self.subject or "")
        return did[0] if did else self.actor_id

    @property
    def subject(self) -> str | None:
        """The post or account that it is about. An acknowledgement has no target of its own."""
        return self.acknowledges or self.target_uri

    @property
    def named(self) -> set[str]:
        """The handles that its text mentions."""
        return {
            name.lower() for post in self.posts for name in re.findall(r"(?<![\w/])[@＠]([\w.-]*\w)", post)
        }

    @property
    def is_answer(self) -> bool:
        """Whether it is a reply that someone asked for, and not the agent's own chatter."""
        return self.type == "reply" and self.origin in STRANGERS

    @property
    def begun(self) -> bool:
        """Whether any of it is, or may be, on the server."""
        return any(part.started for part in self.parts)

    def view(self) -> dict[str, Any]:
        """As people and models are shown it."""
        shown = self.model_dump(exclude={"parts": {"__all__": {"payload"}}})
        return {name: value for name, value in shown.items() if name not in _DETAILS} | {
            "metadata": self.details,
            "created_at": iso(self.created_at),
            "updated_at": iso(self.updated_at),
            "not_before": iso_or_none(self.not_before or None),
            "sent_at": iso_or_none(self.sent_at),
        }

    def report(self) -> str:
        """Where it stands, in one line."""
        why = ", ".join(self.reasons)
        until = f" until {iso(self.not_before)}" if self.not_before > self.updated_at else ""
        standing = {
            "committed": f"committed: {self.url or self.commit_uri}",
            "held": f"held for a person to approve ({why})",
            "queued": f"deferred{until} ({why}), and will be sent then" if why else "queued",
            "sending": f"not confirmed yet ({why}); it will be finished, and not repeated",
            "aborted": f"aborted: {why}",
            "finalized": "closed without sending",
            "draft": "saved, not queued",
        }
        return f"{self.type} {self.id} {standing[self.status]}"


def thread_text(posts: list[str]) -> str:
    """The `text` of a draft whose `posts` are these."""
    alone = len(posts) == 1 and Draft(text=posts[0]).posts == posts
    return posts[0] if alone else json.dumps(posts, ensure_ascii=False)
