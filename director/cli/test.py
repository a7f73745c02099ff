"""`director test`: take a plan through its whole life, and judge each step."""

from pathlib import Path

import click

from director.cli.arguments import PLAN


@click.command()
@click.argument("plan", type=PLAN)
def test(plan: Path) -> int:
    """Prove a plan's checks and undos, in a throwaway environment."""
    raise click.UsageError("this version can't test a plan")
