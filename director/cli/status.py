"""`director status`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, find_records, json_option
from director.cli.screen import Screen, printable, wants_json
from director.cli.tables import show_checks
from director.plan.diagnostics import Refusal
from director.schedule.documents import is_edited, status_json
from director.state.cells import tidy
from director.state.instance import env_of, open_record
from director.state.model import BLANK, Claim, LiveState, Status, step_label
from director.state.plan_file import PlanFile
from director.state.recovery import catch_up_if_idle

# Past this many, the steps that made their thing are counted and not listed.
_MOST_CLAIMS = 20


@click.command(epilog=example("director status", "director status --json plans/web.local.md"))
@click.argument("plans", metavar="[PLAN]...", nargs=-1, type=PLAN)
@env_option
@click.option("--exit-code", is_flag=True, help="Exit 1 unless every plan is live and unedited.")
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
    return code or int(exit_code and any(edited[file] or file.state.status != Status.LIVE for file in files))


def _show(out: Screen, files: Sequence[PlanFile], edited: dict[PlanFile, bool]) -> None:
    width, heading = max((len(file.name) for file in files), default=0), ""
    for file in files:
        if env_of(file) != heading:
            heading = env_of(file)
            out.line("\n" * (file is not files[0]) + (f"In {heading}:" if heading else "In no environment:"))
        name = out.style(f"{printable(file.name):{width}}", bold=True)
        out.line(f"{name}  {out.word(file.state.status)}{', but edited since it was applied' * edited[file]}")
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
    for entry in state.left_behind:
        out.line(out.style(out.wrap(f"left behind: {entry}", "  "), like="warning"))
    if any(check[2:] != (BLANK, BLANK) for check in state.checks):
        show_checks(out, state.checks)


def _claims(state: LiveState) -> list[str]:
    hosts: dict[tuple[str, str, str], list[str]] = {}
    for step, host, record in state.records():
        if record.claim:
            hosts.setdefault((step, record.title, record.claim_in_words), []).append(host)
    shown = {key: hosts[key] for key in hosts if len(hosts) <= _MOST_CLAIMS or key[2] != Claim.MADE}
    lines = [f"{step_label(step, title, places)}: {claim}" for (step, title, claim), places in shown.items()]
    return lines + [f"{len(hosts) - len(shown):,} steps: made"] * (len(shown) < len(hosts))
