"""`director report`."""

import sys
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example
from director.cli.log import tell_of_environments
from director.cli.screen import Screen
from director.cli.serve import require_web_extra
from director.common.files import write_atomic
from director.plan.diagnostics import Diagnostic, Refusal
from director.run.deployment import Deployment
from director.state.recovery import catch_up_if_idle


@click.command(epilog=example("director report plans/web.local.md -o web.html"))
@click.argument("plan", type=PLAN)
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="The HTML file to write.",
)
@env_option
def report(plan: Path, output: Path, env: str) -> None:
    """Write a plan, its checks, its ledger and its output as one HTML file. Runs nothing."""
    require_web_extra()
    from director.web.report import report as html_of

    if output.exists() and output.resolve().suffix.lower() not in (".html", ".htm"):
        fix = "Give the report a name that ends in .html."
        raise Refusal(Diagnostic("this is no HTML file, and the report would replace it", fix, str(output)))
    if not output.parent.is_dir():
        raise Refusal(Diagnostic("there is no such folder", "Make it first.", str(output.parent)))
    deployment = Deployment(plan, env)
    for warning in catch_up_if_idle(deployment.file):
        Screen(sys.stderr).problem(warning)
    # It holds the journal's output, so like the journal it is for its owner alone.
    write_atomic(output, html_of(deployment).encode(), mode=0o600)
    tell_of_environments(plan, env)
    Screen(sys.stdout).line(f"Wrote {click.format_filename(output)}.")
