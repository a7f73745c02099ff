"""`director walk`."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from director.cli.arguments import PLAN, example, json_option
from director.cli.running import set_option, terminal_ports
from director.cli.screen import Screen, wants_json
from director.common.secret_shapes import hide_secrets
from director.common.text import printable
from director.plan.approvers import read_approvers
from director.plan.diagnostics import Refusal
from director.plan.guide.model import Entry, Guide
from director.plan.guide.selection import held_back, select
from director.plan.sections import read_sections
from director.plan.source import Source
from director.run.ports import Options, Ports
from director.run.walk import walk as walking
from director.run.walk.history import GuideDeployment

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
@click.option("--yes", "-y", is_flag=True, help="Run without asking, and stop at the first failure.")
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
    _refuse_if_signed(deployment.plan.source)
    with terminal_ports() as ports:
        person = None
        if ports.console.interactive and not options.yes:
            from director.cli.prompter import TerminalPrompter

            person = TerminalPrompter(deployment.guide, ports.console)
        elif options.yes and not options.only:
            options = _sparing(deployment.guide, options, ports, cleanup=cleanup)
        return walking.walk(deployment, options, ports, person, cleanup=cleanup).exit_code


def _refuse_if_signed(source: Source) -> None:
    """A walk has no gates, so it would run what only a signature may pass."""
    if "pprover" in source.text.lower() and (found := read_approvers(source, read_sections(source), [])):
        message = "this plan's gates pass only on signatures, and a walk has no gates"
        raise Refusal(source.error(found.line, message, "Run it with `director apply`."))


def _sparing(guide: Guide, options: Options, ports: Ports, *, cleanup: bool) -> Options:
    """`--yes` chooses no block that is optional and destroys."""
    spared = held_back(select(guide, cleanup=cleanup, start=options.start, skip=options.skip))
    for entry in spared:
        message = f"skipped, since it is optional and destroys: `{hide_secrets(entry.destroys)}`"
        ports.report(
            guide.plan.source.warning(entry.line, message, f"{entry.caution} --only {entry.line} runs it.")
        )
    return replace(options, skip=options.skip | {str(entry.line) for entry in spared})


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
        command = f"{first[:room]} …" if more or len(first) > room else first
        out.line(out.style(f"{entry.line:6}  {entry.kind:11}  {command}".rstrip(), dim=not entry.is_offered))
        if entry.is_offered and (remarks := _remarks(entry)):
            out.line(out.style(out.wrap("; ".join(remarks), " " * 21), dim=True))
    if not guide.entries:
        out.line("This file has no shell fence.")


def _remarks(entry: Entry) -> list[str]:
    remarks = [entry.reason] if entry.reason else []
    if entry.asks:
        remarks.append(f"asks {', '.join(entry.asks)}")
    if entry.destroys:
        remarks.append("destroys, and is optional, so --yes skips it" if entry.caution else "destroys")
    return remarks
