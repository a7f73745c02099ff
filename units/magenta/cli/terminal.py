"""Reading from and writing to a person's terminal."""

import os
import sys

import click

from director.common.text import printable as safe_to_show
from units.magenta.errors import BadInput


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
