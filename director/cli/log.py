"""`director log`."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, find_plans, json_option, span_in
from director.cli.renderers import describe, event_json
from director.cli.screen import Screen, printable, wants_json
from director.plan.diagnostics import Refusal
from director.state import events as ev
from director.state.history import Run, history
from director.state.instance import instances_of, open_record
from director.state.ledger import outcome_of
from director.state.model import BLANK
from director.state.plan_file import PlanFile
from director.state.recovery import catch_up_if_idle, timestamp


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> str:
    """As the ledger writes a time. One with no zone is in UTC, like the ledger's."""
    if text is None:
        return ""
    if seconds := span_in(text):
        return timestamp(time.time() - seconds)
    try:
        moment = datetime.fromisoformat(text)
        return timestamp(max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0))
    except (ValueError, OverflowError):
        raise click.BadParameter("write it like 12h, 30d, 2027-01-05 or 2027-01-05T09:30Z") from None


@click.command(
    epilog=example("director log plans/web.local.md", "director log plans/web.local.md --last 1 --step 2")
)
@click.argument("plan", required=False, type=PLAN)
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N runs of each plan.")
@click.option("--since", metavar="TIME", callback=_moment, help="Only runs since 30d ago, or 2027-01-05.")
@click.option("--step", metavar="STEP", help="Only this step.")
@click.option("--brief", is_flag=True, help="Only who ran what and how it ended, with no steps.")
@click.option("--check", is_flag=True, help="Check the signatures of each gate passed. Exit 1 if one fails.")
@env_option
@json_option
def log(
    plan: Path | None, last: int | None, since: str, step: str | None, brief: bool, check: bool, env: str
) -> int:
    """Show the audit history, run by run, with each step's output."""
    if check and (not plan or last or step):
        raise click.UsageError("--check takes a PLAN, and neither --last nor --step")
    if plan and not wants_json():
        tell_of_environments(plan, env)
    if check and plan:
        return _check(plan, env, since)
    out, runs = Screen(sys.stdout), list[tuple[str, Run]]()
    for path in find_plans([plan] if plan else [], env):
        file = _open(path, env)
        for warning in catch_up_if_idle(file):
            Screen(sys.stderr).problem(warning)
        runs += [(file.name, run) for run in history(file)[-(last or 0) :] if run.row.time >= since]
    runs.sort(key=lambda entry: entry[1].row.time)

    def wanted(run: Run) -> list[ev.Event]:
        return (
            []
            if brief
            else [event for event in run.events or [] if step in (None, getattr(event, "step", None))]
        )

    if wants_json():
        out.json(
            [
                {
                    "plan": name,
                    **run.row._asdict(),
                    "events": [event_json(event, name) for event in wanted(run)],
                }
                for name, run in runs
            ]
        )
        return 0
    if not runs:
        out.line(f"No run is on record{f' since {since}' if since else ''}.")
    for name, run in runs:
        row = run.row
        out.line(out.style(out.wrap(f"{row.time}  {row.verb} {name}  by {row.who}"), bold=True))
        for event in wanted(run):
            _show_event(out, event)
        facts = {"acted": row.acted, "approvals": row.approvals, "outcome": outcome_of(row)}
        facts |= {
            "what ran": row.details,
            "recorded": row.recorded,
            "reason": row.reason,
            "version": row.version,
        }
        for label, fact in facts.items():
            if fact != BLANK:
                out.line(out.wrap(f"{label}: {fact}", "  "))
        if run.events is None and not brief:
            out.line(
                out.style(out.wrap("(its output is pruned, or was never on this machine)", "  "), dim=True)
            )
    return 0


def tell_of_environments(plan: Path, env: str) -> None:
    """An empty history, or a check that finds no fault, must not be taken for production's."""
    if not env and (names := [record.parent.name for record in instances_of(plan)]):
        note = f"This leaves out the plan's environments, each of which takes --env: {', '.join(names)}."
        Screen(sys.stderr).line(note)


def _check(plan: Path, env: str, since: str) -> int:
    from director.run.audit import audit
    from director.run.deployment import Deployment

    out = Screen(sys.stdout)
    findings = [found for found in audit(Deployment(plan, env)) if found.row.time >= since]
    if wants_json():
        out.json(
            [
                {"time": row.time, "verb": row.verb, "step": step, "how": how, "fault": fault or None}
                for row, step, how, fault in findings
            ]
        )
    elif not findings:
        out.line(f"The ledger has no gate that was passed{f' since {since}' if since else ''}.")
    for row, step, how, fault in () if wants_json() else findings:
        said = f"{row.time}  {row.verb}, gate {step} ({how}){f': {fault}' if fault else ''}"
        out.line(f"{out.word('FAIL' if fault else 'PASS')} {printable(said)}")
    return int(any(found.fault for found in findings))


def _open(path: Path, env: str) -> PlanFile:
    """A guide that has been walked has a journal, though it may not be readable as a plan."""
    try:
        return open_record(path, env)
    except Refusal:
        from director.run.walk.history import GuideFile, walks_of

        if env or not walks_of(guide := GuideFile(path)):
            raise
        return guide


def _show_event(out: Screen, event: ev.Event) -> None:
    place = f" on {event.host}" if event.host else ""
    step = f"step {getattr(event, 'step', '')}{place}"
    match event:
        case ev.StepActing():
            text = f"{step} acted: {event.reason}"
        case ev.StepSkipped() | ev.Approved() | ev.Confirmed():
            text = f"{step} {describe(event)}"
        case ev.BlockStarted():
            text = f"{step}, action at line {event.line}:"
        case ev.BlockEnded():
            text = f"{step}, {event.role} at line {event.line}: exit {event.exit_code} in {event.seconds:g} s"
        case ev.Checked() if event.result != BLANK:
            text = f"{event.result} {event.name}{place}"
        case ev.Problem():
            text = f"{event.severity}{place}: {event.message}"
        case _:
            text = describe(event) and describe(event) + place
    if text:
        out.line(out.wrap(text, "  "))
    for gutter, body in (("    $ ", getattr(event, "code", "")), ("    │ ", getattr(event, "output", ""))):
        for line in printable(body).splitlines():
            out.line(out.style(gutter, dim=True) + line)
