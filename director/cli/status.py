"""`director status`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, find_records, json_option
from director.cli.screen import Screen, printable, wants_json
from director.cli.tables import show_checks
from director.plan.diagnostics import Refusal
from director.schedule.documents import hidden_changes, is_edited, status_json
from director.state.cells import tidy
from director.state.claims import claim_lines, left_behind_lines
from director.state.instance import env_of, open_record
from director.state.model import BLANK, Claim, LiveState, Status
from director.state.plan_file import PlanFile
from director.state.recovery import catch_up_if_idle

# Past this many, the steps that made their thing are counted and not listed.
_MOST_CLAIMS = 20


@click.command(epilog=example("director status", "director status --json plans/web.local.md"))
@click.argument("plans", metavar="[PLAN]...", nargs=-1, type=PLAN)
@env_option
@click.option(
    "--exit-code", is_flag=True, help="Exit 1 unless all are live or done, with no change to act on."
)
@json_option
def status(plans: Sequence[Path], env: str, exit_code: bool) -> int:
    """Show what each plan last observed, in each environment. Runs nothing."""
    out, errors = Screen(sys.stdout), Screen(sys.stderr)
    edited: dict[PlanFile, bool] = {}
    code = 0
    for path in find_records(plans, env):
        try:
            file = open_record(path, env)
            problems = catch_up_if_idle(file)
            edited[file] = is_edited(file)
        except Refusal as refusal:
            problems, code = list(refusal.diagnostics), refusal.exit_code
        for problem in problems:
            errors.problem(problem)
    files = list(edited) if plans else sorted(edited, key=env_of)
    if wants_json():
        out.json([status_json(file, edited=edited[file]) for file in files])
    else:
        _show(out, files, edited)
    settled = Status.LIVE, Status.DONE
    pending = (edited[it] or it.state.status not in settled or hidden_changes(it.state) for it in files)
    return code or int(exit_code and any(pending))


def _show(out: Screen, files: Sequence[PlanFile], edited: dict[PlanFile, bool]) -> None:
    width, heading = max((len(file.name) for file in files), default=0), ""
    for file in files:
        if env_of(file) != heading:
            heading = env_of(file)
            if file is not files[0]:
                out.line()
            out.line(f"In {heading}:" if heading else "In no environment:")
        name = out.style(f"{printable(file.name):{width}}", bold=True)
        remark = ", but edited since it was applied" if edited[file] else ""
        out.line(f"{name}  {out.word(file.state.status)}{remark}")
        _show_details(out, file.state)


def _show_details(out: Screen, state: LiveState) -> None:
    facts = {"last action": state.last_action, "last verified": state.last_verified, **state.realized}
    lines = [f"{name}: {tidy(value)}" for name, value in facts.items() if value != BLANK]
    lines += _claims(state)
    lines += [
        f"step {key} has its {gate.kind} answered: {gate.given}"
        for key, gate in state.pending.items()
        if gate.given
    ]
    for line in lines:
        out.line(out.wrap(line, "  "))
    warnings = [f"left behind: {line}" for line in left_behind_lines(state)]
    for at, record in state.records():
        if record.hidden and at.step[0].isdigit():
            warnings.append(f"step {at} has not acted since {record.hidden} changed: use --redo or --confirm")
    for line in warnings:
        out.line(out.style(out.wrap(line, "  "), like="warning"))
    if any(check[2:] != (BLANK, BLANK) for check in state.checks):
        show_checks(out, state.checks)


def _claims(state: LiveState) -> list[str]:
    lines = claim_lines(state)
    shown = [line for line in lines if len(lines) <= _MOST_CLAIMS or not line.endswith(f": {Claim.MADE}")]
    return shown if shown == lines else [*shown, f"{len(lines) - len(shown):,} steps: made"]
