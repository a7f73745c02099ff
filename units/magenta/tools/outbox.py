"""Tools for drafts. None of them can approve a draft, or send one past preflight."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from units.magenta.core.text import Fraction, as_text
from units.magenta.errors import BadInput
from units.magenta.outbox.draft import Draft, Status
from units.magenta.turns.session import Session
from units.magenta.turns.tool import DraftType, Limit, tool

# The rest of a draft's metadata is the committer's, and a draft's type decides which checks it gets.
_EDITABLE = {
    "text",
    "target_uri",
    "intent",
    "constraints",
    "confidence",
    "salience",
    "salience_factors",
    "risk_flags",
    "abort_if",
    "metadata",
}
_OWN_METADATA = {
    "actor",
    "cid",
    "reply_to",
    "root_uri",
    "quote_uri",
    "artifact_ok",
    "lang",
    "notification_id",
}


@tool("curiosity", "boredom", "stale", max_calls=2, private=True)
def outbox_create_draft(
    session: Session,
    type: DraftType = "post",
    text: Annotated[str, Field(description="A JSON array of texts is a thread.")] = "",
    target_uri: str | None = None,
    intent: str = "",
    constraints: list[str] | None = None,
    confidence: Fraction | None = None,
    salience: Fraction = 0,
    salience_factors: dict[str, float] | None = None,
    risk_flags: list[str] | None = None,
    abort_if: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
) -> str:
    """Save a draft to work on. It is not sent until outbox_update_draft sets its status to queued."""
    draft = Draft(
        type=type,
        text=text,
        target_uri=target_uri,
        intent=intent,
        constraints=constraints or [],
        confidence=confidence,
        salience=salience,
        salience_factors=salience_factors or {},
        risk_flags=risk_flags or [],
        abort_if=abort_if or [],
        metadata=_own_metadata(metadata or {}),
        origin=session.kind,
    )
    return f"draft_id:{session.agent.outbox.add(draft).id}"


@tool("curiosity", "boredom", "anxiety", "stale", max_calls=2, private=True)
def outbox_update_draft(
    session: Session,
    draft_id: str,
    edits: Annotated[
        dict[str, Any] | str, Field(description='The fields to change. {"status": "queued"} sends the draft.')
    ],
) -> str:
    """Change a draft that is not yet held or sent. Risk flags can be added, never removed."""
    changes = _object(edits)
    status = changes.pop("status", None)
    if status not in (None, "draft", "queued"):
        raise BadInput("status can only be set to draft or queued")
    if unknown := set(changes) - _EDITABLE:
        raise BadInput(
            f"{', '.join(sorted(unknown))} can't be edited; you can edit {', '.join(sorted(_EDITABLE))}"
        )
    _own_metadata(_object(changes.get("metadata", {})))
    outbox = session.agent.outbox
    status = status or session.agent.drafts.get(draft_id).status
    draft = outbox.edit(draft_id, changes, by=session.kind)
    return session.park(draft) if status == "queued" else f"updated draft {draft.id}"


@tool("curiosity", "boredom", "anxiety", "stale", "uncanny", max_calls=2, private=True)
def outbox_mark_aborted(session: Session, draft_id: str, reason: str) -> str:
    """Give up on a draft, saying why."""
    return session.agent.outbox.close(draft_id, "aborted", reason, by="the agent").report()


@tool("boredom", "stale", max_calls=2, private=True)
def outbox_finalize(
    session: Session, draft_id: str, status: Literal["finalized", "aborted"] = "finalized"
) -> str:
    """Close a draft without sending it."""
    return session.agent.outbox.close(draft_id, status, "closed without sending", by="the agent").report()


@tool("boredom", "anxiety", "drift", "stale", "uncanny", private=True)
def list_outbox_drafts(session: Session, status: Status | None = None, limit: Limit = 20) -> str:
    """Your drafts, newest first."""
    drafts = session.agent.drafts.newest([status] if status else [], limit)
    shown = ("id", "type", "status", "target_uri", "text", "reasons", "updated_at")
    return as_text([{name: draft.view()[name] for name in shown} for draft in drafts])


@tool("boredom", "anxiety", "stale", "uncanny", private=True)
def get_draft(session: Session, draft_id: str) -> str:
    """One draft in full, with its history."""
    draft = session.agent.drafts.get(draft_id)
    return as_text(draft.view() | {"history": session.agent.drafts.history(draft.id)})


def _own_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    if unknown := set(metadata) - _OWN_METADATA:
        raise BadInput(f"metadata can't hold {', '.join(sorted(unknown))}")
    return metadata


def _object(value: object) -> dict[str, Any]:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise BadInput("edits and their metadata must be JSON objects")
    return dict(parsed)
