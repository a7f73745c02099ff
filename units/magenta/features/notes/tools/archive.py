"""Tools for archival memory."""

from typing import Annotated, Literal

from pydantic import Field

from units.magenta.core.clock import iso
from units.magenta.core.text import as_text
from units.magenta.errors import BadInput
from units.magenta.features.notes.slots import Slots, usage, with_note
from units.magenta.turns.arguments import REFLECTING, Tags, Words
from units.magenta.turns.session import Session
from units.magenta.turns.tool import EVERY_TURN, tool


@tool(*REFLECTING)
def create_archival_passage(session: Session, content: Words, tags: Tags = (), note: str = "") -> str:
    """Keep something in archival memory, which is out of your context and found by search.

    A stranger's turn finds it only if it has the tag `public`.
    """
    return f"saved as {session.agent.mind.passages.add(with_note(content, note), tags).id}"


@tool("drift", "stale", private=True)
def delete_archival_passage(session: Session, passage_id: str) -> str:
    """Delete a passage for good. conversation_search gives its id."""
    session.agent.mind.passages.delete(passage_id.strip())
    return f"deleted {passage_id}"


@tool(*EVERY_TURN, max_calls=2)
def conversation_search(session: Session, query: Words, limit: Annotated[int, Field(ge=1, le=20)] = 5) -> str:
    """Search your archival memory."""
    return as_text(
        [
            {"id": hit.id, "at": iso(hit.created_at.timestamp()), "tags": hit.tags, "text": hit.text}
            for hit in session.agent.mind.passages.search(query, limit)
        ]
    )


@tool(*REFLECTING, private=True)
def restore_from_archival(
    session: Session,
    query: Words,
    target_slot: str,
    tags_filter: Tags = (),
    limit: Annotated[int, Field(ge=1, le=10)] = 3,
    mode: Literal["replace", "append"] = "replace",
) -> str:
    """Search archival memory, and load the hits into a slot, which is made if need be."""
    hits = session.agent.mind.passages.search(query, limit, tags_filter)
    if not hits:
        raise BadInput("no passage matches, so nothing was changed")
    slot = Slots(session.agent.mind).load(target_slot, "\n\n".join(hit.text for hit in hits), mode)
    return f"restored {len(hits)} into {usage(slot)}"
