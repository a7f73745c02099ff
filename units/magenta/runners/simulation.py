"""The real scheduler and the real wakes, on a virtual clock, in a world where nothing happens."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from units.magenta.agent import Agent
from units.magenta.core.clock import HOUR
from units.magenta.core.config import Config
from units.magenta.core.config.load import merge
from units.magenta.core.home import Home
from units.magenta.core.store import Store
from units.magenta.heartbeat.wake import Wake
from units.magenta.mind import ContextUse, Mind, Turn

_START = 1_800_000_000


def simulate(config: Config, hours: float, seed: int, tick_interval: float) -> Iterator[tuple[float, Wake]]:
    """Each wake, with its time in seconds. It takes the config's figures, and touches no account or state."""
    now = float(_START)
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        figures = merge(home, []).model_copy(
            update={"interoception": config.interoception, "budget": config.budget}
        )
        with Agent(home, figures, clock=lambda: now, rng=random.Random(seed), store=Store(None)) as agent:
            agent.mind = _idle_mind()
            while now <= _START + hours * HOUR:
                if emission := agent.limbic.tick():
                    yield now - _START, agent.waker.wake(emission)
                now += tick_interval


def _idle_mind() -> Mind:
    """It remembers nothing, and rests whenever it is woken."""
    rest = Turn(reply="", thoughts=(), calls=(), stop="answered")
    empty = ContextUse(window=1, used=0, system=0, blocks=0, messages=0, message_count=0)
    blocks = SimpleNamespace(attached=list)
    mind = SimpleNamespace(
        turn=lambda *_, **__: rest, context=lambda: empty, blocks=blocks, attached_tools=list
    )
    return cast(Mind, mind)
