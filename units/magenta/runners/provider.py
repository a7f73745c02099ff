"""An agent's world, for a program that runs a LimbicLayer of its own."""

import weakref

from units.magenta.agent import Agent, open_agent
from units.magenta.drives.signals import World


class MagentaStateProvider:
    """With no agent given, it opens the one that INSTANCE or MAGENTA_HOME names, and polls for itself."""

    def __init__(self, agent: Agent | None = None) -> None:
        self._polls = agent is None
        if agent is None:
            agent = open_agent()
            weakref.finalize(self, agent.closing.close)
        self.agent, self.settings, self.store = agent, agent.config.interoception, agent.store

    def sense(self) -> World:
        if self._polls:
            self.agent.senses.refresh()
        return self.agent.world.sense()
