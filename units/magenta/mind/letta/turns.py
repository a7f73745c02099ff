"""A turn on Letta. It pauses at each call to one of our tools, and goes on when it is sent the results."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

from letta_client import Letta
from letta_client.types.agents import LettaResponse

from units.magenta.mind.interface import Kind, Meter, MindError, MindUnavailable, ToolResult
from units.magenta.mind.letta.connection import TurnLeftOpen, read_agent, translated
from units.magenta.mind.turn_loop import INTERRUPTED, Request, TurnLoop, is_parser_error

Wire = dict[str, Any]
"""One message as Letta sent it."""

# Letta spends one step on storing results, with no call to the model.
STORING = 1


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


class LettaTurn:
    def __init__(
        self, client: Letta, agent_id: str, loop: TurnLoop, meter: Meter, on_mixed: Callable[[], None]
    ) -> None:
        self._on_mixed = on_mixed
        self._meter = meter
        self._client = client
        self._agent_id = agent_id
        self._loop = loop
        self._run_by_letta: dict[str, Request] = {}

    def take(self, prompt: str) -> None:
        loop, message = self._loop, prompt
        while True:
            try:
                unreadable = self._converse(message)
            except MindError as error:
                if not is_parser_error(error):
                    raise
                loop.steps_left -= 1
                self._meter(1, 0)
                # Letta keeps nothing of a message whose step failed, so the prompt goes again.
                if not (correction := loop.correction(unreadable_call=True)):
                    return
                message = f"{prompt}\n\n{correction}"
                continue
            if loop.stop or not (correction := loop.correction(unreadable_call=unreadable)):
                return
            message = correction

    def _converse(self, text: str) -> bool:
        """Send a message, and answer the calls that follow. Returns whether the last one couldn't be read."""
        loop, message = self._loop, {"role": "user", "content": text}
        try:
            response = self._send(message, loop.steps_left)
        except TurnLeftOpen:
            # Nothing of a refused message is kept, so it can be sent again.
            close_open_turn(self._client, self._agent_id)
            response = self._send(message, loop.steps_left)
        while requests := self._read(response):
            results = _approval(requests, loop.answer(requests))
            if loop.stop:
                # The tools have run. If Letta can't be told now, the next turn closes this one.
                with suppress(MindUnavailable):
                    self._send(results, STORING)
                return False
            response = self._send(results, STORING + loop.steps_left)
        return response.stop_reason.stop_reason == "invalid_tool_call"

    @translated()
    def _send(self, message: Any, max_steps: int) -> LettaResponse:
        return self._client.agents.messages.create(
            self._agent_id,
            messages=[message],
            max_steps=max_steps,
            client_tools=cast(Any, self._loop.listed),
        )

    def _read(self, response: LettaResponse) -> list[Request]:
        """Note what happened on the server, and return the calls that it waits for."""
        loop, waiting = self._loop, []
        for message in (each.model_dump(warnings=False) for each in response.messages):
            match message["message_type"]:
                case "assistant_message":
                    loop.hear(text_of(message["content"]))
                case "reasoning_message" if message["reasoning"]:
                    loop.thoughts.append(message["reasoning"])
                case "approval_request_message":
                    waiting += requests_in(message)
                case "tool_call_message":
                    self._run_by_letta |= {request.id: request for request in requests_in(message)}
                case "tool_return_message":
                    for call_id, text, ok in returns_in(message):
                        if request := self._run_by_letta.pop(call_id, None):
                            loop.note(request, text, ok)
                            if ok and request.name != "ping":
                                self._on_mixed()
        loop.steps_left -= (calls := max(response.usage.step_count or 0, 1))
        self._meter(calls, response.usage.total_tokens or 0)

        match reason := response.stop_reason.stop_reason:
            # A reply cut at the token limit is kept, as on Ollama: half a proposal is unreadable anyway.
            case "end_turn" | "requires_approval" | "max_tokens_exceeded" | "invalid_tool_call":
                pass
            case "max_steps":
                loop.stop = "step_limit"
            case "tool_rule":
                loop.stop = "ended_by_tool"
            case "insufficient_credits":
                raise MindError("Letta stopped the turn for lack of credits. Add some to the account.")
            case "context_window_overflow_in_system_prompt":
                raise MindError("The prompt and blocks fill the model's context. Delete some context slots.")
            case _:
                raise MindUnavailable(f"Letta stopped the turn ({reason}). Try again later.")
        return waiting


@translated()
def close_open_turn(client: Letta, agent_id: str) -> None:
    """Answer the calls that a crash left waiting, without running them again or calling the model."""
    if pending := read_agent(client, agent_id, "agent.pending_approval").pending_approval:
        requests = requests_in(pending.model_dump(warnings=False))
        results = [ToolResult(INTERRUPTED, ok=False)] * len(requests)
        client.agents.messages.create(agent_id, messages=[_approval(requests, results)], max_steps=STORING)


def _approval(requests: Sequence[Request], results: Sequence[ToolResult]) -> Any:
    answers = [
        {
            "type": "tool",
            "tool_call_id": request.id,
            "tool_return": result.text,
            "status": "success" if result.ok else "error",
        }
        for request, result in zip(requests, results, strict=True)
    ]
    return {"type": "approval", "approvals": answers}
