"""The places where a platform, a feature or someone's own agent plugs in.

Each layer declares the hooks that it calls: `InboxHooks`, `OutboxHooks` and `TurnHooks`.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Protocol

from units.magenta.core.core import Core
from units.magenta.outbox.handler import OutboxHooks
from units.magenta.respond.observe import Observation
from units.magenta.respond.propose import Proposal
from units.magenta.turns.runner import TurnHooks
from units.magenta.turns.view import AgentView


@dataclass(kw_only=True)
class Hooks(OutboxHooks, TurnHooks):
    # The flow's first two steps. Each is given the agent.
    observe: Callable[[Any], Observation | None]
    propose: Callable[[Any, Observation], Proposal]
    each_tick: list[Callable[[], None]] = field(default_factory=list)


class Host(AgentView, Protocol):
    """What a feature's `install` is given. It hands its own parts just what they need of it."""

    core: Core
    hooks: Hooks
    closing: ExitStack
