"""Tools for context slots. Text is taken out of a slot only after it is safely somewhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from units.magenta.core.text import clipped
from units.magenta.errors import BadInput, MagentaError
from units.magenta.features.notes import MAX_SLOTS, Mode, Slots, combined, name_of, take_matches, usage
from units.magenta.mind import Block, MindError
from units.magenta.turns.session import Session
from units.magenta.turns.tool import REFLECTING, Tags, Words, tool

Pattern = Annotated[str, Field(min_length=1)]


@tool(*REFLECTING, private=True)
def list_context_slots(session: Session, include_content: bool = False) -> str:
    """Your context slots, with their sizes and the start of each."""
    slots = Slots(session.agent.mind).all()
    lines = [
        f"{usage(slot)}\n{slot.value if include_content else clipped(slot.value, 100)}" for slot in slots
    ]
    return "\n\n".join([f"{len(slots)} of {MAX_SLOTS} slots in use", *lines])


@tool(*REFLECTING, private=True)
def inspect_slot(session: Session, slot_name: str) -> str:
    """All of one slot, and how full it is."""
    slot = Slots(session.agent.mind).get(slot_name)
    return f"{usage(slot)} ({len(slot.value) / slot.limit:.0%})\n{slot.value}"


@tool(*REFLECTING, private=True)
def create_context_slot(
    session: Session,
    slot_name: str,
    initial_content: str = "",
    size_limit: Annotated[int, Field(ge=500, le=20000)] = 5000,
    description: Annotated[str, Field(max_length=500)] = "",
) -> str:
    """Make a slot: a named piece of working memory that stays in your context."""
    slot = Slots(session.agent.mind).create(slot_name, initial_content, size_limit, description)
    return f"created {usage(slot)}"


@tool("boredom", "drift", "stale", private=True)
def delete_context_slot(
    session: Session, slot_name: str, archive_first: bool = True, archive_tags: Tags = ()
) -> str:
    """Take a slot out of your context, archiving its text first."""
    slots = Slots(session.agent.mind)
    slot = slots.get(slot_name)
    archived = archive_first and slot.value.strip() and slots.archive(slot, slot.value, archive_tags)
    with _after_copying(slot, archived.id if archived else None):
        session.agent.mind.blocks.detach(slot.label)
    return f"deleted {name_of(slot)}" + (f"; archived as {archived.id}" if archived else "")


@tool(*REFLECTING, private=True)
def write_to_slot(session: Session, slot_name: str, content: str, mode: Mode = "replace") -> str:
    """Replace a slot's text, or add a line after or before it. A write that doesn't fit is refused."""
    slots = Slots(session.agent.mind)
    return f"wrote {usage(slots.write(slots.get(slot_name), content, mode))}"


@tool("boredom", "drift", "stale", private=True)
def remove_from_slot(
    session: Session, slot_name: str, pattern: Pattern, use_regex: bool = False, archive_removed: bool = False
) -> str:
    """Remove every match of a text or regular expression from a slot."""
    slots = Slots(session.agent.mind)
    slot = slots.get(slot_name)
    taken, left = _matches(slot, pattern, use_regex)
    archived = slots.archive(slot, "\n".join(taken)).id if archive_removed else None
    with _after_copying(slot, archived):
        slot = slots.write(slot, left)
    return f"removed {len(taken)} from {usage(slot)}" + (f"; archived as {archived}" if archived else "")


@tool("boredom", "stale", private=True)
def move_between_slots(
    session: Session, source_slot: str, target_slot: str, content_pattern: Pattern, use_regex: bool = False
) -> str:
    """Move every match of a text or regular expression to the end of another slot."""
    slots = Slots(session.agent.mind)
    source, target = slots.get(source_slot), slots.get(target_slot)
    if source.label == target.label:
        raise BadInput("the source and the target are the same slot")
    taken, left = _matches(source, content_pattern, use_regex)
    target = slots.write(target, "\n".join(taken), "append")
    with _after_copying(source, name_of(target)):
        source = slots.write(source, left)
    return f"moved {len(taken)}; {usage(source)}; {usage(target)}"


@tool(*REFLECTING, private=True)
def archive_slot_content(
    session: Session, slot_name: str, tags: Tags = (), note: str = "", clear_after: bool = True
) -> str:
    """Save a slot's text to archival memory, then empty the slot."""
    slots = Slots(session.agent.mind)
    slot = slots.get(slot_name)
    if not slot.value.strip():
        raise BadInput(f"{name_of(slot)} is empty, so there is nothing to archive")
    passage = slots.archive(slot, slot.value, tags, note)
    if clear_after:
        with _after_copying(slot, passage.id):
            slot = slots.write(slot, "")
    return f"archived as {passage.id}; {usage(slot)}"


@tool("curiosity", "drift", "stale")
def update_zeitgeist(session: Session, content: Words, mode: Mode = "append") -> str:
    """Write to your zeitgeist block: what is going on around you. Strangers' turns see it."""
    blocks = session.agent.mind.blocks
    block = blocks.attach("zeitgeist") or blocks.create("zeitgeist", "")
    return f"wrote {usage(blocks.set(block.label, combined(block.value, content, mode)))}"


def _matches(slot: Block, pattern: str, use_regex: bool) -> tuple[list[str], str]:
    taken, left = take_matches(slot.value, pattern, use_regex=use_regex)
    if not taken:
        raise BadInput(f"nothing in {name_of(slot)} matches, so nothing was changed")
    return taken, left


@contextmanager
def _after_copying(slot: Block, copy: str | None) -> Iterator[None]:
    """If the second half fails, the model must hear that the first is done, or it would copy twice."""
    try:
        yield
    except MindError as error:
        if not copy:
            raise
        raise MagentaError(
            f"the text is now in {copy}, and may still be in {name_of(slot)}: {error}"
        ) from None
