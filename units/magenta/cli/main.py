"""The list of commands, and the one place where errors become messages."""

import sqlite3
import sys

import click

from director import __version__
from director.common.commands import LazyGroup
from director.common.errors import DirectorError
from units.magenta.core.home import Home
from units.magenta.core.store import FILE_NAME, explain

COMMANDS = {
    "status": "units.magenta.cli.status:status",
    "heartbeat": "units.magenta.cli.heartbeat:heartbeat",
    "chat": "units.magenta.cli.chat:chat",
    "pilot": "units.magenta.cli.chat:pilot",
    "outbox": "units.magenta.cli.outbox:outbox",
    "memory": "units.magenta.cli.memory:memory",
    "people": "units.magenta.cli.outbox:people",
    "run": "units.magenta.cli.heartbeat:run",
    "queue": "units.magenta.cli.heartbeat:queue",
    "autonomy": "units.magenta.cli.heartbeat:autonomy",
    "halt": "units.magenta.cli.heartbeat:halt",
    "resume": "units.magenta.cli.heartbeat:resume",
    "reset": "units.magenta.cli.heartbeat:reset",
    "bluesky": "units.magenta.cli.accounts:bluesky",
    "x": "units.magenta.cli.accounts:x",
    "speak": "units.magenta.cli.speak:speak",
    "agent": "units.magenta.cli.agent:agent",
    "service": "units.magenta.cli.service:service",
    "tools": "units.magenta.cli.tools:tools",
    "export": "units.magenta.cli.transfer:export",
    "import": "units.magenta.cli.transfer:import_",
    "config": "units.magenta.cli.config:config",
}


@click.group(cls=LazyGroup, lazy=COMMANDS)
@click.version_option(__version__, prog_name="magenta", message="%(prog)s %(version)s")
def magenta() -> None:
    """A long-lived social agent that wakes on its own drives.

    INSTANCE (default: magenta) chooses the agent, and MAGENTA_HOME moves its folder.

    \b
    Example:
      magenta status
    """


def main() -> None:
    try:
        magenta()
    except (DirectorError, OSError, sqlite3.DatabaseError) as error:
        shown = explain(error, Home.find().state / FILE_NAME) if isinstance(error, sqlite3.Error) else error
        click.echo(f"error: {shown}", err=True)
        sys.exit(shown.exit_code if isinstance(shown, DirectorError) else 1)
