"""What the commands share: reading from and writing to a terminal, and running until stopped."""

import logging
import math
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from director.common.errors import DirectorError
from director.common.text import printable as safe_to_show
from units.magenta.core.signals import Signal
from units.magenta.errors import BadInput, MagentaError

if TYPE_CHECKING:
    from units.magenta.agent import Agent

# For an observe block: the question could not be answered, so the step fails and doesn't act.
CANNOT_TELL = 126

SIGNAL = click.Choice([each.value for each in Signal], case_sensitive=False)


def printable(text: str) -> str:
    """One line that can't steer the terminal: a model or a stranger may have written it."""
    return safe_to_show(text, one_line=True)


def read_secret(variable: str, prompt: str) -> str:
    """From the environment, else a hidden prompt, else standard input."""
    given = os.environ.get(variable) or (
        click.prompt(prompt, hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    )
    if not given.strip():
        raise BadInput(f"nothing was given for {variable}: run this at a terminal, or set it")
    return given.strip()


def exit_unless_stored(look: Callable[[], bool], what: str) -> None:
    """For an observe block: exit 1 if a login is needed, and 126 if that can't be told, so that it stops."""
    try:
        stored = look()
    except DirectorError as error:
        raise MagentaError(str(error), CANNOT_TELL) from None
    click.echo(f"{what} {'present' if stored else 'missing'}")
    sys.exit(0 if stored else 1)


class Number(click.FloatRange):
    """A range that refuses nan too."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("nan is not a number", param, ctx)
        return number


def require_credentials(agent: "Agent") -> None:
    """Name a missing setting at the start, and not at the first wake. Uses no network."""
    _ = agent.mind
    if agent.config.bluesky.on:
        agent.config.require("bluesky.username")
        agent.config.require("bluesky.password")


def log_progress() -> None:
    """Say what happens, with the time. Without this, only warnings are shown."""
    formatter = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logger = logging.getLogger("units.magenta")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)


def stop_on_signals() -> None:
    """Stopping at once is safe at any moment: a send or a turn that it cuts short is recovered."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: sys.exit(130 if number == signal.SIGINT else 0))
