"""What opens an agent of its own to run the heartbeat: the service, the simulation, or a program."""

import logging
import os
import random
import tempfile
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import psutil

from director.common.errors import DirectorError
from units.magenta.agent import Agent, open_agent
from units.magenta.catalogue import check_caps
from units.magenta.core.clock import HOUR, iso_or_none
from units.magenta.core.config import Config, load_config
from units.magenta.core.config.load import merge
from units.magenta.core.home import Home
from units.magenta.core.signals import World
from units.magenta.core.store import Lock, Store
from units.magenta.errors import ConfigError, MagentaError, StoreError
from units.magenta.heartbeat.tick import Heartbeat
from units.magenta.heartbeat.wake import Wake, wake
from units.magenta.mind import ContextUse, Mind, Turn

log = logging.getLogger(__name__)
# A tick includes its wake, which is slow on a local model.
_LONGEST_TICK = HOUR

_START = 1_800_000_000


def beat_for_ever(tick_interval: float | None) -> None:
    with open_agent() as agent, Lock(agent.home.state / "heartbeat.lock", "a heartbeat").held(wait=False):
        started = psutil.Process().create_time()
        record = {"pid": os.getpid(), "started": started, "at": agent.clock(), "interval": tick_interval}
        agent.store.put("heartbeat", record)
        _beat_until_reconfigured(agent, tick_interval)
        while True:
            with open_agent() as reconfigured:
                _beat_until_reconfigured(reconfigured, tick_interval)


def heartbeat_status(agent: Agent) -> dict[str, Any]:
    """`ticked` is true only if the running heartbeat itself has got through a look at the world."""
    record, last_tick = agent.store.get("heartbeat"), agent.store.get("last_tick")
    try:
        process = psutil.Process(record["pid"]) if record else None
        # The start time tells it from a later process with the same pid. Linux's moves when the clock is set.
        running = bool(
            process
            and abs(process.create_time() - record["started"]) < 60
            and process.status() != psutil.STATUS_ZOMBIE
        )
    except psutil.Error:
        running = False
    interval = (record or {}).get("interval") or agent.config.interoception.tick_interval
    overdue = running and agent.clock() - max(last_tick or 0, record["at"]) - interval > _LONGEST_TICK
    return {
        "running": running,
        "stalled": overdue,
        "pid": record["pid"] if running else None,
        "ticked": running and (last_tick or 0) >= record["at"],
        "last_tick": iso_or_none(last_tick),
    }


def _beat_until_reconfigured(agent: Agent, tick_interval: float | None) -> None:
    interval = tick_interval or agent.config.interoception.tick_interval
    platforms = " and ".join(agent.hooks.sources) or "no platform"
    log.info("beating every %g s, on %s, with autonomy %s", interval, platforms, agent.config.autonomy)
    # The service that was failing may be one that is now switched off.
    agent.events.forget_outages()
    seen = None
    while True:
        started = time.monotonic()
        _tick(agent)
        time.sleep(max(0, interval - (time.monotonic() - started)))
        if seen != (seen := _config_stamps(agent)) and _reconfigured(agent):
            log.info("the config has changed")
            return


def _tick(agent: Agent) -> None:
    """Only a damaged store ends the heartbeat: a detached one has no supervisor to start it again."""
    try:
        Heartbeat(agent).tick()
    except StoreError:
        raise
    except Exception as error:
        known = isinstance(error, DirectorError)
        agent.events.outage("heartbeat", error if known else MagentaError(f"a tick failed: {error!r}"))
        with suppress(DirectorError):
            agent.notices.send_new()
    else:
        agent.events.outage("heartbeat", None)


def _config_stamps(agent: Agent) -> list[tuple[int, int]]:
    """Parsing the files at every tick would cost more than the rest of it."""
    stamps = []
    for name in ("settings.json", "config.yaml", "config.local.yaml"):
        with suppress(OSError):
            stat = (agent.home.path / name).stat()
            stamps.append((stat.st_mtime_ns, stat.st_size))
    return stamps


def _reconfigured(agent: Agent) -> bool:
    """A config that has become invalid is named once, and the last good one stays in use."""
    try:
        config = load_config(agent.home)
        check_caps(config.tool_caps)
    except ConfigError as error:
        agent.events.outage("config", error)
        return False
    agent.events.outage("config", None)
    return config.values() != agent.config.values()


def simulate(config: Config, hours: float, seed: int, tick_interval: float) -> Iterator[tuple[float, Wake]]:
    """The real wakes of an idle world on a virtual clock, each with its time. No account or state is used."""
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
                    yield now - _START, wake(agent, emission)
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


class MagentaStateProvider:
    """An agent's world, for a program that runs a LimbicLayer of its own.

    With no agent given, it opens the one that INSTANCE or MAGENTA_HOME names, and polls for itself.
    """

    def __init__(self, agent: Agent | None = None) -> None:
        self._polls = agent is None
        if agent is None:
            agent = open_agent()
            weakref.finalize(self, agent.closing.close)
        self.agent, self.settings, self.store = agent, agent.config.interoception, agent.store

    def sense(self) -> World:
        if self._polls:
            self.agent.senses.refresh()
        return self.agent.senses.sense()
