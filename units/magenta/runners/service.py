"""The heartbeat as a long-running process: one for each agent, which follows its config as it changes."""

import logging
import os
import time
from contextlib import suppress
from typing import Any

import psutil

from director.common.errors import DirectorError
from units.magenta.agent import Agent, open_agent
from units.magenta.catalogue import check_caps
from units.magenta.core.clock import HOUR, iso_or_none
from units.magenta.core.config import load_config
from units.magenta.core.store.locks import Lock
from units.magenta.errors import ConfigError, MagentaError, StoreError
from units.magenta.heartbeat.tick import Heartbeat

log = logging.getLogger(__name__)
# A tick includes its wake, which is slow on a local model.
_LONGEST_TICK = HOUR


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
