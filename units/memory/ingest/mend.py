"""Comparing a line that is read again with what the record has of it."""

import json

from units.memory.ingest.lines import Line
from units.memory.ingest.redact import same_but_for_redaction
from units.memory.store.entries import Message


def mended(stored: list[Message], fresh: list[Message], line: Line) -> list[Message] | None:
    """What should replace the stored entries of a transcript's line, or None to leave them.

    They are left when nothing would change, and when the line only shares their id and time.
    """
    before = {each.uid: each for each in stored}
    has_forgotten = any(each.is_forgotten for each in stored)
    after = []
    for new in fresh:
        old = before.get(new.uid)
        if old and old.is_forgotten:
            continue
        # What is newly found in a line may be the very words that were forgotten.
        if old or not has_forgotten:
            after.append(_keeping(old, new) if old else new)
    after += [each for each in stored if each.is_forgotten]
    if sorted(map(_substance, after)) == sorted(map(_substance, stored)):
        return None
    return after if is_found_in(stored, line) and before.keys() <= {each.uid for each in after} else None


def is_found_in(stored: list[Message], line: Line) -> bool:
    """Whether the line has every stored text, tool output aside."""
    texts = [text for part in line.parts for text in (part.text, part.block) if text]
    return all(
        any(same_but_for_redaction(old.text, text) for text in texts)
        for old in stored
        if old.text and old.kind != "tool_result"
    )


def _keeping(old: Message, new: Message) -> Message:
    """Output that was asked for at an earlier import is kept."""
    keeps_output = old.kind == new.kind == "tool_result" and not new.text
    return new._replace(text=old.text if keeps_output else new.text, created_at=old.created_at)


def _substance(entry: Message) -> tuple[object, ...]:
    """Not its details: a resumed session repeats a line with others."""
    recipients = [name.casefold() for name in json.loads(entry.recipients)] if entry.recipients else []
    flags = entry.is_aside, entry.is_continuation, entry.subagent
    return entry.uid, entry.sender, entry.kind, entry.text, recipients, *flags
