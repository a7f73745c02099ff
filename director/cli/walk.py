"""`director walk`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from director.cli.arguments import PLAN, example, json_option
from director.cli.running import set_option, terminal_ports
from director.cli.screen import Screen, wants_json
from director.common.secret_shapes import hide_secrets
from director.common.text import printable
from director.plan.guide.model import Guide
from director.run.guided import GuideDeployment
from director.run.ports import Options
from director.run.verbs import walk as walking

_NUMBERS = r"[§\d., ]+"


def _names(_: click.Context, __: click.Parameter, values: Sequence[str]) -> frozenset[str]:
    """A comma parts numbers, but may belong to a heading."""
    return frozenset(
        part.strip()
        for value in values
        for part in (value.split(",") if re.fullmatch(_NUMBERS, value) else [value])
    )


@click.command(epilog=example("director walk README.md", "director walk README.md --yes --set cluster=test"))
@click.argument("path", metavar="GUIDE", type=PLAN)
@click.option("--list", "listing", is_flag=True, help="List its shell fences. Runs nothing.")
@click.option("--yes", "-y", is_flag=True, help="Run every block, and stop at the first failure.")
@click.option("--cleanup", is_flag=True, help="Walk its clean-up sections.")
@click.option("--from", "start", metavar="BLOCK", help="Start at this block.")
@click.option("--only", metavar="BLOCK", multiple=True, callback=_names, help="Take only this block.")
@click.option("--skip", metavar="BLOCK", multiple=True, callback=_names, help="Leave this block out.")
@set_option("Answer a question, or give a variable.")
@json_option
def walk(path: Path, listing: bool, cleanup: bool, **flags: Any) -> int:
    """Go through the shell blocks of any Markdown file, choosing for each. The file is never written to.

    A BLOCK is a fence's line, a step's §number, or a heading; --list shows them.
    """
    deployment, options = GuideDeployment(path), Options(**flags)
    if listing:
        _list(deployment.guide)
        return 0
    with terminal_ports() as ports:
        person = None
        if ports.console.interactive and not options.yes:
            from director.cli.companion import TerminalCompanion

            person = TerminalCompanion(deployment.guide, ports.console)
        return walking.walk(deployment, options, ports, person, cleanup=cleanup).exit_code


def _list(guide: Guide) -> None:
    out = Screen(sys.stdout)
    if wants_json():
        out.json(
            [
                {
                    "line": entry.line,
                    "heading": entry.heading.text,
                    "kind": entry.kind,
                    "command": hide_secrets(entry.command),
                    "asks": entry.asks if entry.is_offered else [],
                }
                for entry in guide.entries
            ]
        )
        return
    numbers, heading = {step.line: f"§{step.id} " for step in guide.plan.steps}, None
    for entry in guide.entries:
        if entry.heading is not heading:
            heading = entry.heading
            title = numbers.get(heading.line or entry.line, "") + (heading.text or "(no heading)")
            out.line(out.style(out.wrap(title), bold=True))
        first, _, more = printable(hide_secrets(entry.command)).strip().partition("\n")
        room = (out.width if out.is_terminal else 120) - 23
        command = first[:room] + " …" * bool(more or len(first) > room)
        out.line(out.style(f"{entry.line:6}  {entry.kind:11}  {command}".rstrip(), dim=not entry.is_offered))
        remarks = [entry.reason] * (entry.is_offered and bool(entry.reason))
        remarks += [f"asks {', '.join(entry.asks)}"] * (entry.is_offered and bool(entry.asks))
        remarks += ["destroys"] * (entry.is_offered and bool(entry.destroys))
        if remarks:
            out.line(out.style(out.wrap("; ".join(remarks), " " * 21), dim=True))
    if not guide.entries:
        out.line("This file has no shell fence.")
