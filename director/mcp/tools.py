"""The tools. Each takes checked arguments, and gives a short document."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from director.common.cancel import Cancel
from director.common.secret_shapes import hide_secrets
from director.mcp.results import Transcript, problems_json
from director.plan.diagnostics import Refusal
from director.run.deployment import Deployment
from director.run.ports import Options, Ports, Unattended, on_record
from director.run.runner import RunResult
from director.run.verbs.apply import RUN
from director.schedule import applying, commands
from director.schedule.documents import is_edited, plan_json, status_json
from director.schedule.folder import Folder, check_sets, is_settable
from director.schedule.notices import Notifier
from director.schedule.review import review
from director.state.history import history
from director.state.instance import instances_of, open_record
from director.state.model import BLANK
from director.state.recovery import catch_up_if_idle

Document = dict[str, Any]

CANCEL = "cancel"

_LAST_RUNS = 10
_MOST_CHECKS = 40


class InEnvironment(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)
    env: str | None = Field(
        None, pattern=r"^([A-Za-z0-9][A-Za-z0-9-]{0,62})?$", description="Such as staging."
    )


class OnPlan(InEnvironment):
    plan: str = Field(description="Its file name, as list_plans gives it.")


class WithInputs(OnPlan):
    set: dict[str, str] = Field(
        {}, description="Values for the plan's inputs, or a person's answer to its question. Never a secret."
    )


@dataclass(frozen=True)
class Call:
    folder: Folder
    cancel: Cancel
    progress: Callable[[str], None]

    def locate(self, arguments: OnPlan) -> tuple[Path, str]:
        env = self.folder.environment(arguments.env)
        return self.folder.locate(arguments.plan, env), env


class Tool(NamedTuple):
    description: str
    arguments: type[InEnvironment]
    # None for `cancel`, which the server answers itself.
    answer: Callable[[Call, Any], Document] | None
    # Whether it runs none of the plan's blocks, and whether it may run its actions.
    only_reads: bool = False
    acts: bool = False


def _list_plans(call: Call, arguments: InEnvironment) -> Document:
    folder, plans = call.folder, list[Document]()
    env = folder.environment(arguments.env)
    for path in folder.plans():
        try:
            deployment = Deployment(folder.locate(path.name, env), env)
        except Refusal as refusal:
            plans.append({"plan": path.name, "error": hide_secrets(str(refusal))})
            continue
        file = deployment.file
        entry = {"plan": path.name, "title": deployment.plan.title, "status": file.state.status}
        elsewhere = [] if env else [record.parent.name for record in instances_of(path)]
        plans.append(entry | _given({"edited": is_edited(file), "environments": elsewhere}))
    return {"plans": plans}


def _show(call: Call, arguments: OnPlan) -> Document:
    plan = Deployment(*call.locate(arguments)).plan
    document: Document = plan_json(plan)
    for entry, question in zip(document["inputs"], plan.inputs, strict=True):
        entry["question"] = question.question
        if not is_settable(question):
            entry |= {"secret": True, "default": None}
    _shorten_blocks(document["steps"])
    return document


def _shorten_blocks(steps: list[Document]) -> None:
    for step in steps:
        step["blocks"] = [block["role"] for block in step["blocks"]]
        if "uses" in step:
            _shorten_blocks(step["uses"]["steps"])


def _lint(call: Call, arguments: OnPlan) -> Document:
    return {"problems": problems_json(review(*call.locate(arguments)), call.folder)}


def _status(call: Call, arguments: OnPlan) -> Document:
    file = open_record(*call.locate(arguments))
    catch_up_if_idle(file)
    document: Document = status_json(file, edited=is_edited(file)) | {"plan": arguments.plan}
    if len(checks := document["checks"]) > _MOST_CHECKS:
        document["checks"] = [check for check in checks if check["result"] not in ("PASS", BLANK)][
            :_MOST_CHECKS
        ]
        document["passed"] = sum(check["result"] == "PASS" for check in checks)
    return _given(document | {"claims": None})


def _log(call: Call, arguments: OnPlan) -> Document:
    file = open_record(*call.locate(arguments))
    catch_up_if_idle(file)
    runs = history(file)
    rows = [{name: cell for name, cell in run.row._asdict().items() if cell != BLANK} for run in runs]
    return _given({"runs": rows[-_LAST_RUNS:], "earlier": max(len(rows) - _LAST_RUNS, 0)}) or {"runs": []}


def _run(
    name: str,
    verb: Callable[[Sequence[Path], Options, Ports], list[RunResult]],
    call: Call,
    arguments: OnPlan,
) -> Document:
    path, env = call.locate(arguments)
    deployment, sets = Deployment(path, env), getattr(arguments, "set", {})
    check_sets(deployment, sets)
    transcript = Transcript(call.progress)
    # The one approver is what a person has recorded with `director approve`.
    ports = Ports(Unattended(transcript.add), call.cancel, approvers=(on_record,))
    options = Options(sets=sets, env=env, dry_run=name == "dry_run")
    (result,) = verb([path], options, ports)
    if not (options.dry_run or call.cancel.signals):
        Notifier(None, env, ports).tell_of(name, [result])
    return _given({"plan": path.name, "env": env} | transcript.document(result, deployment, call.folder))


def _given(document: Document) -> Document:
    return {name: value for name, value in document.items() if value}


_AT_A_GATE = " At a gate it stops with the outcome `waiting`, and gives the command for a person to run."

TOOLS = {
    "list_plans": Tool("The plans here, with their status.", InEnvironment, _list_plans, only_reads=True),
    "show": Tool("A plan's inputs, requirements, steps and gates.", OnPlan, _show, only_reads=True),
    "lint": Tool("Every problem in a plan's text.", OnPlan, _lint, only_reads=True),
    "status": Tool("What a plan last observed, and what it waits for.", OnPlan, _status, only_reads=True),
    "log": Tool(
        f"A plan's last {_LAST_RUNS} runs: who, what and how it ended.", OnPlan, _log, only_reads=True
    ),
    "dry_run": Tool(
        "What apply would do, and why. Runs checks but no action, and writes nothing.",
        WithInputs,
        partial(_run, "dry_run", applying.apply),
    ),
    "verify": Tool(
        "Run a plan's checks to find drift, and record the result. Runs no action.",
        OnPlan,
        partial(_run, "verify", commands.verify),
    ),
    "apply": Tool(
        "Bring a plan up, resume it or repair it. Steps that are done are skipped." + _AT_A_GATE,
        WithInputs,
        partial(_run, "apply", applying.apply),
        acts=True,
    ),
    "run": Tool(
        "Make a fresh pass through a runbook, or resume an unfinished one." + _AT_A_GATE,
        WithInputs,
        partial(_run, "run", partial(applying.apply, verb=RUN)),
        acts=True,
    ),
    "teardown": Tool(
        "Remove what a plan made. It is always a gate." + _AT_A_GATE,
        WithInputs,
        partial(_run, "teardown", commands.teardown),
        acts=True,
    ),
    CANCEL: Tool(
        "Stop a plan's run that is still `running`, as Ctrl-C would, and give its result.", OnPlan, None
    ),
}
