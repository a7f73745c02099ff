"""Tools for archival memory and the message history, and for making room in the context."""

import re
from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from units.magenta.core.clock import iso
from units.magenta.core.text import as_text, clipped
from units.magenta.errors import BadInput
from units.magenta.features.notes import PREFIX, Slots, name_of, usage, with_note
from units.magenta.mind import ContextUse
from units.magenta.mind.prompt import tokens
from units.magenta.turns.session import Session
from units.magenta.turns.tool import EVERY_TURN, REFLECTING, Limit, Tags, Words, tool

MessageCount = Annotated[int, Field(ge=1, le=500)]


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


@tool("anxiety", "drift", "uncanny", private=True)
def view_recent_messages(
    session: Session,
    limit: Limit = 20,
    show_content: bool = True,
    content_max_chars: Annotated[int, Field(ge=1, le=10000)] = 300,
) -> str:
    """Your latest messages, oldest first, including any that were summarised."""
    return as_text(
        [
            {"at": iso(message.created_at.timestamp()), "type": message.message_type}
            | ({"content": clipped(message.content, content_max_chars)} if show_content else {})
            for message in session.agent.mind.history(limit)
        ]
    )


@tool("drift", "stale", private=True)
def extract_to_slot(
    session: Session,
    search_text: Words,
    target_slot: str,
    context_chars: Annotated[int, Field(ge=0, le=5000)] = 200,
    message_limit: MessageCount = 50,
) -> str:
    """Find a text in your latest messages, in any case, and add the excerpts to a slot."""
    excerpts = [
        excerpt
        for message in session.agent.mind.history(message_limit)
        # This very call holds the text.
        if message.message_type != "tool_call_message"
        for excerpt in _excerpts(message.content, search_text, context_chars)
    ]
    if not (excerpts := list(dict.fromkeys(excerpts))):
        raise BadInput(f"none of the last {message_limit} messages holds that text")
    slot = Slots(session.agent.mind).load(target_slot, "\n".join(excerpts), "append")
    return f"extracted {len(excerpts)} into {usage(slot)}"


@tool("anxiety", "drift", "stale", private=True)
def compact_context(session: Session, preserve_slots: bool = True) -> str:
    """Summarise your older messages to make room. Without preserve_slots, archive and empty slots too."""
    mind, cleared = session.agent.mind, []
    slots = Slots(mind)
    for slot in [] if preserve_slots else slots.all():
        if slot.value.strip():
            slots.archive(slot, slot.value)
            cleared.append(name_of(slots.write(slot, "")))
    said = "older messages are summarised when this turn ends" if mind.compact() else "too few messages"
    return said + (f"; archived and emptied: {', '.join(cleared)}" if cleared else "")


@tool("anxiety", "drift", "stale", max_calls=2, private=True)
def view_context_budget(session: Session) -> str:
    """How many tokens your prompt, each block and your messages take."""
    use = session.agent.mind.context()
    blocks = [
        f"  {block.label}: about {tokens(block.value)}" for block in session.agent.mind.blocks.attached()
    ]
    parts = [f"system prompt: {use.system}", f"blocks: {use.blocks}", *blocks, f"messages: {use.messages}"]
    return "\n".join([_fullness(use), *parts, f"free: {max(0, use.window - use.used)}"])


@tool("curiosity", "boredom", "anxiety", "uncanny", max_calls=2, private=True)
def view_context_usage(session: Session, limit: MessageCount = 50) -> str:
    """A short overview: how full your context is, and what kinds your latest messages are."""
    mind = session.agent.mind
    use, labels = mind.context(), [block.label for block in mind.blocks.attached()]
    kinds = Counter(message.message_type for message in mind.history(limit))
    slots = sum(label.startswith(PREFIX) for label in labels)
    return (
        f"{_fullness(use)}\nmessages: {use.message_count}, blocks: {len(labels)}, slots among them: {slots}\n"
        f"the last {kinds.total()} messages: {as_text(kinds)}"
    )


def _fullness(use: ContextUse) -> str:
    said = f"{use.used} of {use.window} tokens in use ({use.fraction:.0%})"
    if use.fraction > 0.7:
        return f"{said}\nwarning: over 70% full. Compact now, and archive what you don't need."
    return f"{said}\nwarning: over 50% full. Archive what you don't need." if use.fraction > 0.5 else said


def _excerpts(text: str, wanted: str, around: int) -> list[str]:
    """Those that overlap are joined."""
    spans: list[tuple[int, int]] = []
    for match in re.finditer(re.escape(wanted), text, re.IGNORECASE):
        start = max(0, match.start() - around)
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        spans.append((start, match.end() + around))
    return [text[start:end] for start, end in spans]
