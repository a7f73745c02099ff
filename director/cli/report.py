"""`director report`."""

from pathlib import Path

import click

from director.cli.arguments import PLAN, example
from director.plan.diagnostics import Diagnostic, Refusal


@click.command(epilog=example("director report plans/web.local.md -o web.html"))
@click.argument("plan", type=PLAN)
def report(plan: Path) -> None:
    """Write a plan, its checks, its ledger and its output as one HTML file."""
    raise Refusal(Diagnostic("the report is not built yet", file=str(plan)))
