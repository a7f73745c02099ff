"""The list of commands, and the one place where errors become messages."""

import click

from director import __version__
from director.common.commands import LazyGroup
from units.commandline import run_unit

COMMANDS = {
    "init": "units.memory.cli.record:init",
    "status": "units.memory.cli.record:status",
    "ingest": "units.memory.cli.ingest:ingest",
    "model": "units.memory.cli.meaning:model",
    "index": "units.memory.cli.meaning:index",
    "redact": "units.memory.cli.ingest:redact",
    "forget": "units.memory.cli.forget:forget",
    "serve": "units.memory.cli.serve:serve",
    "check": "units.memory.cli.check:check",
    "call": "units.memory.cli.call:call",
    "key": "units.memory.cli.key:key",
    "mood": "units.memory.cli.naming:mood",
    "era": "units.memory.cli.naming:era",
}


@click.group(cls=LazyGroup, lazy=COMMANDS)
@click.version_option(__version__, prog_name="memory-record", message="%(prog)s %(version)s")
def memory_record() -> None:
    """The searchable record of every message, thought and tool call, served to agents over MCP.

    MEMORY_RECORD_DB names its SQLite file; the default is in Director's data folder.

    \b
    Example:
      memory-record ingest chat.jsonl
      memory-record key add rex
      memory-record serve
    """


def main() -> None:
    run_unit(memory_record)
