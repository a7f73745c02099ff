"""Plugging the memory record into an agent."""

from units.magenta.features.memory_record.recorder import TurnRecorder
from units.magenta.features.memory_record.remote_tools import RecordTools
from units.magenta.features.memory_record.spool import Spool
from units.magenta.hooks import Host


def install(agent: Host) -> None:
    spool = Spool(agent.core)
    recorder = TurnRecorder(agent.core, agent.inbox, spool.add)
    agent.hooks.around_turn.append(recorder.turn)
    agent.hooks.on_commit.append(recorder.published)
    agent.hooks.after_turn.append(lambda _: spool.send())
    agent.hooks.each_tick.append(spool.send)
    agent.hooks.tools.append(RecordTools(agent.core).offer)
