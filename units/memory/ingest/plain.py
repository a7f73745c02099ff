"""The plain format, for any writer: `{id, time, sender, text}` and a few optional fields."""

import json
from contextlib import suppress

from units.memory.errors import BadInput
from units.memory.ingest import fields
from units.memory.ingest.fields import Fields
from units.memory.ingest.lines import DEFAULT_AGENT, Line, Origin, Part, Sender
from units.memory.ingest.redact import scrub, scrub_json
from units.memory.names import key_of
from units.memory.store.schema import KINDS

TYPES = ("human", "ai", "tool", "oracle", "system")


def read(line: Fields, origin: Origin) -> Line:
    uid, time = fields.name(line.get("id"), "id"), fields.time(line.get("time"), "time")
    kind = fields.choice(line.get("kind"), "kind", KINDS) or "message"
    is_continuation = fields.flag(line.get("continuation"), "continuation")
    part = Part(_sender(line, kind, is_continuation, origin), kind, "", _recipients(line.get("to")))
    _fill(part, line.get("text"), origin)
    for field in ("tool_name", "tool_id", "tool_use_id", "model"):
        if field in line:
            part.details[field] = fields.optional_name(line[field], field)
    if fields.flag(line.get("is_error"), "is_error"):
        part.details["is_error"] = True
    mood = fields.optional_name(line.get("mood"), "mood")
    project = fields.optional_name(line.get("project"), "project")
    return Line(
        uid,
        time,
        [part],
        thread=fields.optional_name(line.get("thread"), "thread"),
        era=fields.optional_name(line.get("era"), "era") or origin.era,
        details={"source_file": origin.source} | ({"cwd": project} if project else {}),
        heap_by="time",
        mood=mood and fields.name(mood, "mood"),
        is_continuation=is_continuation,
    )


def _sender(line: Fields, kind: str, is_continuation: bool, origin: Origin) -> Sender:
    name = fields.name(line.get("sender"), "sender")
    if stated := fields.choice(line.get("sender_type"), "sender_type", TYPES):
        return Sender(name, stated)
    if kind == "tool_result":
        return Sender(name, "tool", is_stated=False)
    is_agent = kind != "message" or is_continuation or key_of(name) == key_of(origin.agent or DEFAULT_AGENT)
    return Sender(name, "ai" if is_agent else "human", is_stated=False)


def _recipients(to: object) -> list[str]:
    return [fields.name(each, "to") for each in (to if isinstance(to, list) else [to] if to else [])]


def _fill(part: Part, text: object, origin: Origin) -> None:
    if text is None:
        raise BadInput("`text` is missing")
    if part.kind == "tool_result" and not origin.keep_tool_output:
        return
    if isinstance(text, str) and text.startswith("{") and '"handoff"' in text:
        with suppress(ValueError):
            text = parsed if (parsed := json.loads(text)).get("type") == "handoff" else text
    if isinstance(text, dict) and text.get("type") == "handoff":
        part.handed_to = fields.name(text.get("for"), "for")
        part.details["content"] = scrub_json(text)
        whence = f" from the Mood {text['from_mood']}" if text.get("from_mood") else ""
        opening = f"Handoff for {part.handed_to} by {text.get('by') or part.sender.name}{whence}"
        part.text = scrub(f"{opening}: {text.get('about') or ''}\n{text.get('context') or ''}".strip())
    elif isinstance(text, str):
        part.text = scrub(text)
    else:
        part.text = json.dumps(scrub_json(text), ensure_ascii=False)
