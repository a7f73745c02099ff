"""Runs a unit's click command, so that an expected failure is a message and never a traceback."""

import sys

import click

from director.common.errors import DirectorError


def run_unit(command: click.Command) -> None:
    try:
        command()
    except DirectorError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(error.exit_code)
