"""What the rest of Magenta may ask of a mind. Every method may raise a MindError."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

from units.magenta.mind.values import (
    BLOCK_LIMIT,
    Answer,
    AttachedTool,
    Block,
    ContextUse,
    Message,
    Passage,
    RunTool,
    ToolSpec,
    Turn,
)

MAX_STEPS = 20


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
