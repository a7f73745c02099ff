"""An agent to test: in this process or through its commands, on one home, with a clock that tests move."""

import json
import random
import time

from units.magenta.agent import Agent
from units.magenta.core.config import load_config
from units.magenta.core.home import Home
from units.magenta.mind import ToolCall
from units.magenta.turns.session import Session


class World:
    def __init__(self, box, cleanup):
        self.box, self._cleanup = box, cleanup
        self.home = Home(box.home / "agent")
        self.home.path.mkdir()
        box.env["MAGENTA_HOME"] = str(self.home.path)
        self.settings = {}
        self._skew = 0.0

    def now(self):
        return time.time() + self._skew

    def skip(self, seconds):
        """Move the clock of agents opened in this process."""
        self._skew += seconds

    def configure(self, *parts, **keys):
        """Merge into config.yaml. Agents that are already open keep what they had."""
        for part in (*parts, keys):
            _merge(self.settings, part)
        (self.home.path / "config.yaml").write_text(json.dumps(self.settings))
        return self

    def open(self):
        config = load_config(self.home, environ={})
        return self._cleanup.enter_context(Agent(self.home, config, clock=self.now, rng=random.Random(1)))

    def magenta(self, *args, **options):
        return self.box.run("magenta", *args, **options)

    def start(self, *args, **options):
        return self.box.start("magenta", *args, **options)


def use(agent, name, /, **arguments):
    """Call one tool as the model would in an operator's turn, and return its ToolResult.

    A draft that the tool parks is then sent, as it is when a turn ends well.
    """
    session = Session(agent, "operator", "", {tool.name: tool for tool in agent.turns.offered("operator")})
    result = session.run_tool(ToolCall("call", name, arguments))
    for draft_id in session.parked:
        agent.outbox.commit(agent.outbox.queue(draft_id).id)
    return result


def proposal(*candidates, **candidate):
    """A model's answer to a notification."""
    return json.dumps({"candidates": [*candidates, *([candidate] if candidate else [])]})


def _merge(tree, changes):
    for key, value in changes.items():
        if isinstance(value, dict):
            _merge(tree.setdefault(key, {}), value)
        else:
            tree[key] = value
