"""Reading from and writing to a person's terminal."""

import os
import sys
from collections.abc import Callable

import click

from director.common.errors import DirectorError
from director.common.text import printable as safe_to_show
from units.magenta.errors import BadInput, MagentaError

# For an observe block: the question could not be answered, so the step fails and doesn't act.
CANNOT_TELL = 126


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
