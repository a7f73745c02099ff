"""What each screen shows. These only read."""

import re
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from director.common.cancel import Cancel
from director.common.secret_shapes import is_secret_name
from director.common.text import digest
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.flow import Flow
from director.plan.ids import without_items
from director.plan.model import Role
from director.plan.source import Source
from director.run.deployment import Deployment
from director.run.ports import ANSWER, Ports, Unattended
from director.run.verbs.approve import diff_of, digest_of, waiting_at
from director.schedule.folder import Folder
from director.schedule.graph import PlanGraph
from director.schedule.notices import approve_command, unanswered
from director.schedule.review import review
from director.schedule.testing.proof import IN_WORDS
from director.state import events as ev
from director.state.history import Run, history
from director.state.journal import read_run, run_files
from director.state.ledger import RunSummary, outcome_of
from director.state.model import LedgerRow, Status
from director.web import plans
from director.web.document import parts_of, used_texts
from director.web.jobs import Job, Jobs
from director.web.progress import Progress
from director.web.rendering import render

Query = Mapping[str, str]

_ROWS_A_PAGE = 100


class Page(NamedTuple):
    html: str
    # Whether it may yet change by itself.
    live: bool = False


class Screens:
    def __init__(self, folder: Folder, jobs: Jobs) -> None:
        self._folder, self._jobs, self._overview = folder, jobs, plans.Overview(folder)

    def subject(self, query: Query) -> tuple[Path, str]:
        env = self._folder.environment(query.get("env", "").strip())
        return plans.locate(self._folder, query.get("plan", ""), env), env

    def refusal(self, refusal: Refusal) -> Page:
        return self._page("refusal.html", problems=refusal.diagnostics)

    def overview(self, _: Query) -> Page:
        summaries = self._overview.summaries()
        return self._page("overview.html", live=True, summaries=summaries, jobs=self._jobs.running())

    def plan(self, query: Query) -> Page:
        path, env = self.subject(query)
        try:
            deployment = plans.deployment_of(path, env)
        except Refusal as refusal:
            return self._source(path, env, [*review(path, env), *refusal.diagnostics])
        with closing(Cancel()) as cancel:
            fields = plans.fields_of(deployment, Ports(Unattended(lambda _: None), cancel))
        return self._page(
            "plan.html",
            deployment=deployment,
            summary=plans.summary_of(deployment, path.name),
            environments=plans.environments_of(self._folder, path),
            problems=review(path, env),
            parts=parts_of(deployment),
            used=used_texts(deployment),
            fields=fields,
            may_roll_back=plans.may_roll_back(deployment),
            jobs=[job for job in self._jobs.running() if (job.plan, job.env) == (path.name, env)],
        )

    def source(self, query: Query) -> Page:
        path, env = self.subject(query)
        return self._source(path, env, review(path, env))

    def run(self, query: Query) -> Page:
        job = self._jobs.get(query["job"]) if "job" in query else self._jobs.of_run(query.get("run", "-"))
        if job:
            with job.lock:
                return self._run(query, job.plan, job.env, job.progress, job.running, job=job)
        path, env = self.subject(query)
        file, wanted = plans.record_of(path, env), query.get("run", "-")
        running, journals = plans.is_running(file), run_files(file)
        for journal in (it for it in reversed(journals) if plans.run_id(it) == wanted):
            events = read_run(journal)
            return self._recorded(
                query, path, env, events, _row_of(events), running and journal == journals[-1]
            )
        for run in (it for it in history(file) if _key(it) == wanted):
            return self._recorded(query, path, env, run.events or [], run.row, False)
        raise Refusal(Diagnostic("there is no such run", "Look for it under History."))

    def gate(self, query: Query) -> Page:
        path, env = self.subject(query)
        deployment, name = plans.deployment_of(path, env), query.get("step", "")
        waiting = waiting_at(deployment.file.state, name)
        if name not in unanswered(deployment.file.state):
            fix = "It has been answered, or a later run has gone past it."
            raise Refusal(Diagnostic(f"step {name} of {path.name} is not waiting for anything", fix))
        gates = list(dict.fromkeys(waiting.values()))
        return self._page(
            "gate.html",
            name=path.name,
            env=env,
            step_id=name,
            kind=gates[0].kind,
            gates=[(gate, diff_of(deployment.file, gate)) for gate in gates],
            secret=gates[0].kind == ANSWER and is_secret_name(gates[0].shown),
            hosts=list(filter(None, waiting)),
            digest=digest_of(waiting),
            job=self._jobs.stopped_at(deployment.name, name, [gate.digest for gate in gates]),
            command=approve_command(deployment.name, name, gates[0]),
            **_consequences(deployment, name),
        )

    def history(self, query: Query) -> Page:
        rows, problems, names = list[tuple[str, str, str, LedgerRow]](), [], self._folder.plans()
        graph = PlanGraph()
        for path in (it for it in names if query.get("plan", "") in ("", it.name)):
            for env in plans.environments_of(self._folder, path):
                try:
                    self._folder.require_inside(path, env, graph)
                    runs = history(plans.record_of(path, env))
                except Refusal as refusal:
                    problems.append(refusal.diagnostics[0])
                    continue
                rows += [(path.name, env, _key(run), run.row) for run in runs]
        rows.sort(key=lambda entry: entry[3].time)
        found = [entry for entry in reversed(rows) if _matches(query, entry[1], entry[3])]
        start = int(query["start"]) if re.fullmatch(r"[0-9]{1,9}", query.get("start", "")) else 0
        return self._page(
            "history.html",
            query={name: query.get(name, "") for name in ("plan", "env", "since", "until", "who", "outcome")},
            names=[path.name for path in names],
            environments=sorted({env for _, env, _, _ in rows if env}),
            people=sorted({row.who for *_, row in rows}),
            outcomes=sorted({_outcome(row) for *_, row in rows}),
            rows=found[start : start + _ROWS_A_PAGE],
            start=start,
            size=_ROWS_A_PAGE,
            total=len(found),
            problems=problems,
        )

    def _source(self, path: Path, env: str, problems: list[Diagnostic]) -> Page:
        lines, problems = [], list(dict.fromkeys(problems))
        # Of a file that isn't text there are only its problems to show.
        with suppress(Refusal):
            lines = Source.read(path).lines
        at_lines: dict[int, list[Diagnostic]] = {}
        for problem in (it for it in problems if it.file == str(path)):
            at_lines.setdefault(problem.line, []).append(problem)
        return self._page(
            "source.html", name=path.name, env=env, lines=lines, problems=problems, at_lines=at_lines
        )

    def _recorded(
        self, query: Query, path: Path, env: str, events: list[ev.Event], row: LedgerRow | None, running: bool
    ) -> Page:
        progress = Progress(events)
        if not running:
            progress.stop()
        with suppress(Refusal):
            progress.name_steps(Deployment(path, env))
        return self._run(query, path.name, env, progress, running, row=row)

    def _run(
        self,
        query: Query,
        name: str,
        env: str,
        progress: Progress,
        running: bool,
        *,
        job: Job | None = None,
        row: LedgerRow | None = None,
    ) -> Page:
        # The ways on come from the record as it is now, since another run may have followed this one.
        gates, may_roll_back, starts_anew, may_resume = [], False, False, False
        for run in () if running else progress.runs:
            with suppress(Refusal):
                plan = Path(run.started.plan).name if job else name
                deployment = Deployment(plans.locate(self._folder, plan, env), env)
                state = deployment.file.state
                reached = [step for step in unanswered(state) if step in run.steps]
                gates += [(plan, step) for step in reached if (plan, step) not in gates]
                if plan == name and run.started.run == state.acted_run:
                    may_roll_back = plans.may_roll_back(deployment)
                if plan == name and deployment.plan.runbook and job and job.verb in ("apply", "run"):
                    starts_anew = state.status != Status.WAITING
                    may_resume = starts_anew and bool(state.open_pass)
        return self._page(
            "run.html",
            live=running,
            name=name,
            env=env,
            here={key: query[key] for key in ("job", "plan", "env", "run") if key in query},
            chosen=(query.get("of"), query.get("step"), query.get("host", "")),
            progress=progress,
            job=job,
            row=row,
            gates=gates,
            properties=IN_WORDS,
            may_roll_back=may_roll_back,
            starts_anew=starts_anew,
            may_resume=may_resume,
        )

    def _page(self, template: str, *, live: bool = False, **values: Any) -> Page:
        return Page(render(template, live=live, folder=self._folder, **values), live)


def _consequences(deployment: Deployment, name: str) -> dict[str, Any]:
    """What a step says, how it will be checked, and how it would be undone."""
    written = without_items(name)
    steps = ((plan, step) for plan in (deployment.plan, *deployment.plan.used) for step in plan.steps)
    plan, step = next((found for found in steps if found[1].id == written), (deployment.plan, None))
    if not step:
        return {"step": None}
    flow = Flow(plan)
    undos = {
        "A rollback runs": flow.rollbacks.get(step.id, ()),
        "Teardown runs": flow.undos.get(step.id, ()),
    }
    sections = {"Rollback": plan.rollback, "Teardown": plan.teardown}
    return {
        "step": step,
        "text": "\n".join(plan.source.lines[step.line : step.end]),
        "checks": [it for it in step.blocks if it.is_check and it.role is not Role.REQUIRES],
        "undos": {
            lead: blocks
            for lead, parts in undos.items()
            if (blocks := [it for part in parts for it in part.blocks if it.role is Role.ACTION])
        },
        "writes": any(block.write for block in step.blocks),
        "runs_commands": any(block.role is Role.ACTION and not block.write for block in step.blocks),
        "general": [
            title for title, parts in sections.items() if any(it.blocks and not it.undoes for it in parts)
        ],
    }


def _row_of(events: list[ev.Event]) -> LedgerRow | None:
    started, ended = events[0], next((it for it in events if isinstance(it, ev.RunEnded)), None)
    if not (isinstance(started, ev.RunStarted) and ended):
        return None
    summary = RunSummary(started)
    for event in events:
        summary.add(event)
    return summary.row(ended)


def _key(run: Run) -> str:
    """A run's id is in its journal. A row that has none goes by its cells."""
    return (getattr(run.events[0], "run", "") if run.events else "") or digest(run.row)


def _outcome(row: LedgerRow) -> str:
    """`failed at step 2: …` is `failed`."""
    return re.split(r"[:;,]| at step", re.sub(r"^step \S+ was ", "", outcome_of(row)))[0]


def _matches(query: Query, env: str, row: LedgerRow) -> bool:
    day = row.time[:10]
    exact = {"env": env, "who": row.who, "outcome": _outcome(row)}
    in_time = query.get("since", "") <= day <= (query.get("until") or day)
    return in_time and all(query.get(name, "") in ("", value) for name, value in exact.items())
