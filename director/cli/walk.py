"""`director walk`."""

import sys
from pathlib import Path

import click

from director.cli.arguments import PLAN, example, json_option
from director.cli.screen import Screen, wants_json
from director.common.secret_shapes import hide_secrets
from director.common.text import printable
from director.plan.guide.model import Guide
from director.plan.guide.read import read_guide
from director.plan.source import Source
from director.shell.syntax import check_syntax


@click.command(epilog=example("director walk README.md --list"))
@click.argument("path", metavar="GUIDE", type=PLAN)
@click.option("--list", "listing", is_flag=True, required=True, help="List its shell fences. Runs nothing.")
@json_option
def walk(path: Path, listing: bool) -> None:
    """Go through any Markdown file's shell blocks, one at a time."""
    _list(read_guide(Source.read(path), check_syntax))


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
