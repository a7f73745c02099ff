"""The places where a platform, a feature or someone's own agent plugs in."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from units.magenta.inbox.source import Source
from units.magenta.outbox.draft import Draft
from units.magenta.outbox.handler import Handler
from units.magenta.respond.observe import Observation
from units.magenta.respond.propose import Proposal
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Tool

if TYPE_CHECKING:
    from units.magenta.agent import Agent


@dataclass
class Hooks:
    # The flow's first two steps.
    observe: Callable[["Agent"], Observation | None]
    propose: Callable[["Agent", Observation], Proposal]

    # By platform. A platform is on when it has a source.
    sources: dict[str, Source] = field(default_factory=dict)
    # By platform: the agent's own handle there, with no network.
    handles: dict[str, Callable[[], str]] = field(default_factory=dict)
    # The ids of the latest things to read, such as a timeline's posts. Curiosity wakes only for a new one.
    news: list[Callable[[], list[str]]] = field(default_factory=list)

    # By platform and type of draft.
    handlers: dict[tuple[str, str], Handler] = field(default_factory=dict)
    # By platform, just before each write. It raises Withdrawn for a deleted post or a block.
    before_send: dict[str, Callable[[Draft], None]] = field(default_factory=dict)
    # Inside the transaction that marks a draft committed: use the store, never the network.
    on_commit: list[Callable[[Draft], None]] = field(default_factory=list)

    # The tools, asked for before each turn.
    tools: list[Callable[[], Iterable[Tool]]] = field(default_factory=list)
    # Entered before each turn and left after it, under the turn lock.
    around_turn: list[Callable[[Session], AbstractContextManager[object]]] = field(default_factory=list)
    # After each turn, even one that an outage cut short: `session.turn` is then None.
    after_turn: list[Callable[[Session], None]] = field(default_factory=list)
    each_tick: list[Callable[[], None]] = field(default_factory=list)
