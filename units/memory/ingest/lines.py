"""What both formats are read into."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

DEFAULT_AGENT, DEFAULT_USER = "assistant", "user"


@dataclass(frozen=True)
class Origin:
    """What the importer knows that the lines don't. A name left out is the one that the record has."""

    source: str
    agent: str | None = None
    user: str | None = None
    era: str | None = None
    keep_tool_output: bool = False


class Sender(NamedTuple):
    name: str
    type: str
    is_stated: bool = True


@dataclass(slots=True)
class Part:
    """One message. A transcript line can hold several: a thought, some text and a tool call."""

    sender: Sender
    kind: str
    text: str
    recipients: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    handed_to: str | None = None
    is_aside: bool = False
    block: str | None = None
    """The whole block of text that it was taken from, which is what format 1 stored."""


@dataclass(slots=True)
class Line:
    """A line with no parts is only a link in a chain of parents."""

    uid: str
    time: int
    parts: list[Part]
    thread: str | None
    era: str | None
    details: dict[str, Any]
    heap_by: Literal["parent", "time", "itself", "thread"]
    parent: str | None = None
    mood: str | None = None
    is_sidechain: bool = False
    is_continuation: bool = False
    subagent: str | None = None
    main: int = 0
    """The part that gets the line's own id."""
    unnamed: tuple[str, ...] = ()
    """Which of the default names stand in for one that wasn't given."""
    operation: str | None = None
    """What it did to the queue of messages typed in mid-turn."""
