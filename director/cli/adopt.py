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

    The plan has the guide's prose and commands. Each file or check that is guessed from the prose is listed.
    """
    guide = read_guide(Source.read(path), check_syntax, files=True)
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
    checks = {entry.block for entry in guide.entries if entry.writes or entry.prints}
    unchecked = [step for step in guide.plan.steps if step.blocks and checks.isdisjoint(step.blocks)]
    out, notes, guesses = Screen(sys.stdout), _notes(guide), _guesses(guide)
    if wants_json():
        ids = [step.id for step in unchecked]
        out.json({"plan": str(target), "need_check": ids, "guesses": guesses, "notes": notes})
    else:
        out.line(out.wrap(f"Wrote {target}."))
        if unchecked:
            out.line(out.wrap("These steps still need a check (a verify block, or an Expected paragraph):"))
        for step in unchecked:
            out.line(out.wrap(f"{step.id}. {step.title}", "  "))
        if guesses:
            out.line(out.wrap("These are guessed from the prose, so review each:"))
        for guess in guesses:
            out.line(out.wrap(guess, "  "))
        for note in notes:
            out.line(out.wrap(note))
        out.line(out.wrap(f"Next: read it, then director apply {shlex.quote(str(target))} --dry-run"))
    for error in errors:
        Screen(sys.stderr).problem(error)
    return 2 if errors else 0


def _guesses(guide: Guide) -> list[str]:
    step_of = {block: step.id for step in guide.plan.steps for block in step.blocks}
    guesses = []
    for entry in guide.entries:
        if entry.block in step_of and (entry.writes or entry.prints):
            what = f"writes `{entry.writes}`" if entry.writes else f"expects `{entry.prints}`"
            guesses.append(f"step {step_of[entry.block]} {what}, from line {entry.line} of the guide")
    return guesses


def _notes(guide: Guide) -> list[str]:
    """What a person has to decide, since a plan runs every block."""
    steps, notes = guide.plan.steps, []
    step_of = {block: step.id for step in steps for block in step.blocks}
    if gates := [step.id for step in steps if step.gate]:
        notes.append(f"Gated 🔴, for a command that destroys: step {', '.join(gates)}.")
    doubtful: dict[str, dict[str, None]] = {}
    for entry in guide.entries:
        if entry.caution and entry.block in step_of:
            doubt = "Optional, or one of several ways, but will always run"
            if entry.after_opener:
                doubt = f"May be meant for the session of `{entry.after_opener}`, but will run here"
            doubtful.setdefault(doubt, {})[step_of[entry.block]] = None
    notes += [f"{doubt}: step {', '.join(ids)}." for doubt, ids in doubtful.items()]
    for entry in guide.entries:
        if entry.kind is Kind.UNREADABLE or entry.elsewhere or (entry.writes and not entry.block):
            notes.append(f"Marked norun, from line {entry.line} of the guide: {entry.reason}.")
    if not guide.plan.teardown:
        notes.append("The guide has no clean-up section, so the plan has no Teardown.")
    return notes
