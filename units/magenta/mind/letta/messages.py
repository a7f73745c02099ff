"""Reading Letta's messages, whose shape differs by kind and by server version."""

import json
from collections.abc import Iterator
from typing import Any

from units.magenta.mind.turn_loop import Request
from units.magenta.mind.values import Kind

Wire = dict[str, Any]
"""One message as Letta sent it."""


def text_of(content: Any) -> str:
    """Content is text, or a list of parts."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return str(content or "")


def requests_in(message: Wire) -> list[Request]:
    calls = message.get("tool_calls") or message.get("tool_call") or []
    return [
        Request(call["tool_call_id"], call.get("name") or "", _decoded(call.get("arguments")))
        for call in (calls if isinstance(calls, list) else [calls])
    ]


def returns_in(message: Wire) -> Iterator[tuple[str, str, bool]]:
    """The call's id, its result, and whether it succeeded."""
    for each in message.get("tool_returns") or [message]:
        yield each["tool_call_id"], text_of(each.get("tool_return")), each.get("status") == "success"


def parts(message: Wire) -> Iterator[tuple[Kind, str]]:
    """What the history shows of a message: nothing of the system prompt, or of Letta's bookkeeping."""
    match kind := message.get("message_type"):
        case "user_message":
            yield from _from_user(text_of(message.get("content")))
        case "assistant_message":
            yield kind, text_of(message.get("content"))
        case "reasoning_message":
            yield kind, message["reasoning"]
        case "summary_message":
            yield kind, message["summary"]
        case "tool_call_message" | "approval_request_message":
            for call in requests_in(message):
                yield "tool_call_message", f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"
        case "tool_return_message":
            for _, text, _ in returns_in(message):
                yield kind, text


def _from_user(text: str) -> Iterator[tuple[Kind, str]]:
    """Letta files its own notices, a compaction's summary among them, as the user's messages."""
    match _decoded(text):
        case {"type": "system_alert", "message": str(summary)}:
            yield "summary_message", summary
        case {"type": "heartbeat" | "login", "time": _}:
            return
        case _:
            yield "user_message", text


def _decoded(text: str | None) -> Any:
    """The value that JSON text holds, or else the text."""
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text
    return {} if value is None else value
