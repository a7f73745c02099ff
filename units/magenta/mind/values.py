"""The plain values that cross the mind's interface."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

BLOCK_LIMIT = 5000


@dataclass(frozen=True)
class ToolSpec:
    """A tool that this process runs. `parameters` is the JSON Schema of an object.

    One that isn't `listed` may be called, but the model is not sent its description.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    listed: bool = True

    def wire(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": dict(self.parameters)}


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class ToolResult:
    """With `end_turn`, the model takes no further step, and the rest of this step's calls are not run."""

    text: str
    ok: bool = True
    end_turn: bool = False


RunTool = Callable[[ToolCall], ToolResult]


Meter = Callable[[int, int], None]
"""Told of each use of the model: how many calls, and how many tokens."""


@dataclass(frozen=True)
class Answer:
    """What a turn must end with. `correct` says what is wrong with a reply, in words for the model.

    A mind that can do so holds the model to `schema` after `tool_steps` steps, and after a correction.
    It then says the `reminder`, since a small model otherwise answers the last tool's result.

    With a `first_schema` the first step is held too, so that most answers take one call. The model then
    gets its tools only by a reply that `asks_for_tools`.
    """

    correct: Callable[[str], str | None]
    schema: Mapping[str, Any] | None = None
    tool_steps: int = 1
    reminder: str = ""
    first_schema: Mapping[str, Any] | None = None
    asks_for_tools: Callable[[str], bool] = lambda _: False


@dataclass(frozen=True)
class Call:
    """One call that the model made, with what it was told."""

    name: str
    arguments: Mapping[str, Any]
    result: str
    ok: bool


Stop = Literal["answered", "ended_by_tool", "step_limit", "failing_calls", "empty"]

_FAILURES: dict[Stop, str] = {
    "step_limit": "the model was still calling tools when its steps ran out",
    "failing_calls": "the model's tool calls kept failing",
    "empty": "the model returned nothing",
}


@dataclass(frozen=True)
class Turn:
    reply: str
    thoughts: tuple[str, ...]
    calls: tuple[Call, ...]
    stop: Stop
    kept_apart: bool = False
    """Whether the model saw only the blocks that the turn was given, and no earlier message."""

    @property
    def failure(self) -> str | None:
        """Why the turn counts as failed, if it does. The caller records it, and publishes nothing from it."""
        return _FAILURES.get(self.stop)


@dataclass(frozen=True)
class Block:
    """A labelled piece of memory that is in the model's context while it is attached."""

    id: str
    label: str
    value: str
    limit: int
    description: str = ""


@dataclass(frozen=True)
class Passage:
    """A piece of archival memory: out of the context, and found by search."""

    id: str
    text: str
    tags: tuple[str, ...]
    created_at: datetime


Kind = Literal[
    "user_message",
    "assistant_message",
    "reasoning_message",
    "tool_call_message",
    "tool_return_message",
    "summary_message",
]
_ROLES: dict[Kind, str] = {
    "user_message": "user",
    "tool_return_message": "tool",
    "summary_message": "system",
}


@dataclass(frozen=True)
class Message:
    message_type: Kind
    content: str
    created_at: datetime

    @property
    def role(self) -> str:
        return _ROLES.get(self.message_type, "assistant")


@dataclass(frozen=True)
class ContextUse:
    """What the next turn starts with. Sizes are in tokens; `used` is the whole."""

    window: int
    used: int
    system: int
    blocks: int
    messages: int
    message_count: int

    @property
    def fraction(self) -> float:
        return self.used / self.window


@dataclass(frozen=True)
class AttachedTool:
    """A tool that the mind's own service runs. It is `uploaded` unless it is one of the service's own.

    The service offers it in every turn that isn't kept apart, unless that turn has a tool of the same name.
    """

    id: str
    name: str
    uploaded: bool
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    run: Callable[[Mapping[str, Any]], ToolResult] | None = None
