"""What the rest of Magenta may ask of a mind, the values that cross, and the errors that it raises."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from director.common.errors import DirectorError

BLOCK_LIMIT = 5000

MAX_STEPS = 20
# In the store: the variables that were set while the mind had no sandbox to give them to.
TOOL_ENV = "mind.tool_env"


class MindError(DirectorError):
    """The mind can't do this until someone changes something: a wrong key, a missing agent or model."""


class MindUnavailable(MindError):
    """The service is down, slow or rate-limited. Trying again later may work."""


class NotFound(MindError):
    """There is no such block or passage."""


class Refused(MindError):
    """The request was wrong and nothing changed: a write past a block's limit, a label in use."""


class DoesNotFit(Refused):
    """The turn is too long for the model's context."""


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


class Blocks(Protocol):
    """Core memory, by label. A write past a block's limit is Refused; a missing block is NotFound."""

    def attached(self) -> list[Block]:
        """The blocks in the context, sorted by label."""

    def get(self, label: str) -> Block | None:
        """The attached block with this label."""

    def create(self, label: str, value: str, limit: int = BLOCK_LIMIT, description: str = "") -> Block:
        """Make a block and attach it. Refused if the label is attached; a detached one is replaced."""

    def set(self, label: str, value: str) -> Block:
        """Replace an attached block's value."""

    def detach(self, label: str) -> None:
        """Take a block out of the context and keep its content. Does nothing if it isn't attached."""

    def attach(self, label: str) -> Block | None:
        """Bring a detached block back, or return the attached one. None if this agent has neither."""

    def detached(self) -> list[Block]:
        """The blocks that `attach` could bring back, sorted by label."""


class Passages(Protocol):
    """Archival memory."""

    def add(self, text: str, tags: Sequence[str] = (), created_at: datetime | None = None) -> Passage:
        """Store a passage. Blank text is Refused."""

    def recent(self, limit: int | None = 20) -> list[Passage]:
        """Newest first; all of them when `limit` is None."""

    def search(self, query: str, limit: int = 5, tags: Sequence[str] = ()) -> list[Passage]:
        """Best first. Any text is a query, never syntax. With `tags`, only passages that have one of them."""

    def delete(self, passage_id: str) -> None:
        """NotFound if this agent has no such passage."""


class Mind(Protocol):
    blocks: Blocks
    passages: Passages

    def turn(
        self,
        prompt: str,
        tools: Sequence[ToolSpec] = (),
        run: RunTool | None = None,
        max_steps: int = MAX_STEPS,
        *,
        answer: Answer | None = None,
        apart: Sequence[Block] | None = None,
        on_mixed: Callable[[], None] = lambda: None,
    ) -> Turn:
        """Let the model answer `prompt`, calling `run` for each call to one of `tools`.

        The caller holds the turn lock. `run` may use every other method of this mind, and never sees a
        tool that wasn't offered or arguments that aren't an object. A model that misbehaves gives a Turn
        with a `failure`, not an exception. A turn that a crash left open is closed first, and its calls
        are not run again.

        A tool call that can't be read, or a reply that `answer` finds wrong, gets one correction.

        With `apart`, the model is to see the system prompt, those blocks and `tools` alone, and later turns
        are not to see this one. `Turn.kept_apart` says whether the mind could do that.

        `tools` is read again at each step. `on_mixed` is called as soon as the mind's own service may have
        put outside text beside the agent's memory: it couldn't keep the turn apart, or ran a tool of its own.
        """

    def side_conversation(self) -> AbstractContextManager[Callable[[str], str]]:
        """A temporary conversation, as a function from a message to the reply.

        It has the agent's prompt and blocks, no tools, and leaves nothing in the history.
        """

    def history(self, limit: int = 20) -> list[Message]:
        """The last `limit` messages, oldest first. Compaction removes nothing from here."""

    def compact(self) -> bool:
        """Summarise the older messages in the context; False if there were too few.

        The caller holds the turn lock. From inside a turn it returns True, and happens when the turn ends.
        """

    def context(self) -> ContextUse: ...

    def system_prompt(self) -> str: ...

    def set_system_prompt(self, text: str) -> None: ...

    def attached_tools(self) -> list[AttachedTool]:
        """The tools that the mind's own service runs, sorted by name: none of those passed to `turn`."""

    def update_tool_env(self, env: Mapping[str, str]) -> list[str]:
        """Merge `env` into those tools' environment, and return all its names, sorted."""

    def close(self) -> None: ...
