"""Plugging X into an agent."""

from contextlib import closing
from typing import TYPE_CHECKING

from units.magenta.features.x.mentions import Mentions
from units.magenta.features.x.replies import Replies
from units.magenta.hooks import Host

if TYPE_CHECKING:
    from units.magenta.features.x.client import X


def install(agent: Host) -> None:
    def connect() -> "closing[X]":
        """Afresh each time, so that a running heartbeat takes up new credentials."""
        from units.magenta.features.x.client import X

        return closing(X(agent.config, clock=agent.clock))

    mentions = agent.hooks.sources["x"] = Mentions(agent.core, agent.inbox, connect)
    agent.hooks.handles["x"] = mentions.handle
    agent.hooks.handlers["x", "reply"] = Replies(agent.inbox, connect)
