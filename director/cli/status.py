"""`director status`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, find_records, json_option
from director.cli.screen import Screen, printable, wants_json
from director.cli.tables import show_checks
from director.plan.diagnostics import Refusal
from director.state.cells import tidy
from director.state.instance import env_of, open_record, plan_of
from director.state.model import BLANK, DOUBTS, Claim, LiveState, Status, split_key, step_label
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
        out.json([as_json(file, edited=edited[file]) for file in files])
    else:
        _show(out, files, edited)
    return code or int(exit_code and any(edited[file] or file.state.status != Status.LIVE for file in files))


def is_edited(file: PlanFile) -> bool:
    """Whether the plan is up, and its text is no longer what was applied."""
    if not (file.state.whole and file.state.applied):
        return False
    plan = plan_of(file)
    return (PlanFile(plan) if plan else file).section.plan_digest != file.state.applied


def as_json(file: PlanFile, *, edited: bool) -> dict[str, object]:
    state = file.state
    return {
        "plan": file.name,
        "env": env_of(file) or None,
        "status": state.status,
        "edited": edited,
        "last_action": state.last_action,
        "last_verified": state.last_verified,
        "resolved_inputs": state.resolved_inputs,
        "realized": state.realized,
        "checks": list(_checks(state)),
        "claims": [
            {"step": step, "host": host or None, "title": record.title, "claim": record.claim}
            | {"why": DOUBTS.get(record.doubt) if record.claim == Claim.UNSURE else None}
            for step, host, record in state.records()
            if record.claim
        ],
        "left_behind": [entry._asdict() | {"host": entry.host or None} for entry in state.left_behind],
        "waiting": [
            {
                "step": split_key(key)[0],
                "host": split_key(key)[1] or None,
                "kind": gate.kind,
                "given": gate.given or None,
            }
            for key, gate in state.pending.items()
        ],
    }


def _checks(state: LiveState) -> Iterator[dict[str, str]]:
    for check in state.checks:
        hosts = state.host_checks.get(check.name)
        if not hosts:
            yield check._asdict()
        for host, (observed, result) in (hosts or {}).items():
            yield check._replace(observed=observed, result=result)._asdict() | {"host": host}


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
