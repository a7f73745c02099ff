"""`director adopt`."""

import os
import shlex
import sys
from pathlib import Path

import click

from director.cli.arguments import PLAN, example, json_option
from director.cli.screen import Screen, wants_json
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.guide.adopt import plan_text
from director.plan.guide.model import Guide, Kind
from director.plan.guide.read import read_guide
from director.plan.source import Source
from director.schedule.review import review
from director.shell.syntax import check_syntax


@click.command(epilog=example("director adopt README.md", "director adopt docs/deploy.md -o plans/deploy.md"))
@click.argument("path", metavar="GUIDE", type=PLAN)
@click.option("--output", "-o", type=PLAN, metavar="PATH", help="Where to write it; plans/ by default.")
@json_option
def adopt(path: Path, output: Path | None) -> int:
    """Write a plan from any Markdown file with shell fences. Runs nothing, and overwrites nothing.

    The plan has the guide's prose and commands, and no checks: those are yours to add.
    """
    guide = read_guide(Source.read(path), check_syntax)
    if not guide.entries:
        fix = "Mark each fence that holds commands as `bash`."
        raise Refusal(
            Diagnostic("this file has no shell fence, so there is nothing to adopt", fix, str(path))
        )
    name = f"{path.stem}.md"
    target = Path("plans", name) if output is None else output / name if output.is_dir() else output
    folder = path.resolve().parent
    text = plan_text(guide, folder, os.path.relpath(folder, target.parent.resolve()))
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        raise Refusal(Diagnostic("this file exists already", "Name another with -o.", str(target))) from None

    errors = [problem for problem in review(target) if problem.severity == "error"]
    unchecked = [step for step in guide.plan.steps if step.blocks]
    out, notes = Screen(sys.stdout), _notes(guide)
    if wants_json():
        out.json({"plan": str(target), "need_check": [step.id for step in unchecked], "notes": notes})
    else:
        out.line(out.wrap(f"Wrote {target}."))
        if unchecked:
            out.line(out.wrap("These steps still need a check (a verify block, or an Expected paragraph):"))
        for step in unchecked:
            out.line(out.wrap(f"{step.id}. {step.title}", "  "))
        for note in notes:
            out.line(out.wrap(note))
        out.line(out.wrap(f"Next: read it, then director apply {shlex.quote(str(target))} --dry-run"))
    for error in errors:
        Screen(sys.stderr).problem(error)
    return 2 if errors else 0


def _notes(guide: Guide) -> list[str]:
    """What a person has to decide, since a plan runs every block."""
    steps, notes = guide.plan.steps, []
    step_of = {block: step.id for step in steps for block in step.blocks}
    if gates := [step.id for step in steps if step.gate]:
        notes.append(f"Gated 🔴, for a command that destroys: step {', '.join(gates)}.")
    doubtful = [step_of[entry.block] for entry in guide.entries if entry.caution and entry.block in step_of]
    if ids := ", ".join(dict.fromkeys(doubtful)):
        notes.append(f"Optional, or one of several ways, but will always run: step {ids}.")
    for entry in guide.entries:
        if entry.kind is Kind.UNREADABLE or entry.elsewhere:
            notes.append(f"Marked norun, from line {entry.line} of the guide: {entry.reason}.")
    if not guide.plan.teardown:
        notes.append("The guide has no clean-up section, so the plan has no Teardown.")
    return notes
