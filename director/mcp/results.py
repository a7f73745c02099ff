"""A run's events, boiled down to what a model needs for its next move."""

import re
import shlex
import time
from collections.abc import Callable, Sequence
from typing import Any

from director.common.secret_shapes import is_secret_name
from director.plan.diagnostics import Diagnostic, problem_json
from director.run.deployment import Deployment
from director.run.ports import ANSWER
from director.run.runner import RunResult
from director.schedule.documents import site_json
from director.schedule.folder import Folder
from director.schedule.notices import failing_checks
from director.state import events as ev
from director.state.cells import tidy
from director.state.ledger import id_list
from director.state.model import Outcome

_MOST = 20
_LONGEST = 2000
# A client gives up on a call that is silent for long.
_PROGRESS_EVERY = 5
_FOR_A_PERSON = re.compile(
    r"--(approve|confirm|yes|force|restart|resume|redo|with-deps)\b|director (unlock|secret)"
)


class Transcript:
    def __init__(self, progress: Callable[[str], None]) -> None:
        self._progress, self._reported, self._doing = progress, time.monotonic(), "checking what it requires"
        self._acted: list[str] = []
        self._would_act: list[dict[str, Any]] = []
        self._awaited: dict[str, ev.Awaited] = {}
        self._asked = ""
        self._problems: list[Diagnostic] = []
        self._notes: list[str] = []
        # By host, the last block's output; and that of the first block that came before an error.
        self._outputs: dict[str, str] = {}
        self._output = ""

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.StepStarted():
                self._doing, self._outputs = f"{event.step}. {event.title}", {}
                self._report(self._doing)
            case ev.StillRunning() | ev.Output() if time.monotonic() - self._reported > _PROGRESS_EVERY:
                self._report(f"still at {self._doing}")
            case ev.StepActing():
                self._acted.append(event.step)
            case ev.StepWouldAct():
                host = {name: value for name, value in site_json(event.host).items() if value}
                self._would_act.append({"step": event.step, **host, "why": event.reason, "gate": event.gated})
            case ev.Awaited():
                self._awaited[event.step] = event
            case ev.Instruction():
                self._asked = event.text
            case ev.BlockEnded():
                self._outputs[event.host] = event.output
            case ev.Note():
                self._notes.append(event.text)
            case ev.Problem():
                found = Diagnostic(event.message, event.fix, event.file, event.line, "", event.severity)  # type: ignore[arg-type]
                self._problems.append(found)
                if event.severity == "error":
                    self._output = self._output or self._outputs.get(event.host, "")

    def document(self, result: RunResult, deployment: Deployment, folder: Folder) -> dict[str, Any]:
        waiting = [_waiting(event, deployment) for event in self._awaited.values()]
        if result.outcome is Outcome.WAITING and not waiting and self._asked:
            waiting = [{"kind": "task", "text": _clip(self._asked)}]
        # Their advice is of flags, which `waiting` replaces.
        problems = [it for it in self._problems if not (self._awaited and it.severity == "waiting")]
        failing = failing_checks(result.state) if result.exit_code else []
        return {
            "outcome": result.outcome,
            "status": result.state.status,
            "summary": result.summary,
            "acted": id_list(self._acted),
            "would_act": self._would_act[:_MOST],
            "waiting": waiting,
            "failing": [{"check": check.name, "observed": check.observed} for check in failing[:_MOST]],
            "problems": problems_json(problems, folder),
            "output": self._output[-_LONGEST:],
            "notes": list(map(tidy, self._notes[:_MOST])),
        }

    def _report(self, text: str) -> None:
        self._reported = time.monotonic()
        self._progress(text)


def problems_json(problems: Sequence[Diagnostic], folder: Folder) -> list[dict[str, object]]:
    entries = []
    for found in sorted(problems, key=lambda found: found.severity != "error")[:_MOST]:
        fix = f"Only a person can do this: {found.fix}" if _FOR_A_PERSON.search(found.fix) else found.fix
        entry = problem_json(found) | {"file": folder.name_of(found.file), "fix": _clip(fix), "source": ""}
        entries.append({name: value for name, value in entry.items() if value})
    return entries


def _waiting(event: ev.Awaited, deployment: Deployment) -> dict[str, str]:
    if event.kind == ANSWER:
        advice = f"Ask the person, then make the same call with their answer as `set`'s {event.shown}."
        if is_secret_name(event.shown):
            advice = "It is secret, so a person has to run the plan in a terminal."
        return {"step": event.step, "kind": event.kind, "text": _clip(event.text), "next": advice}
    command = shlex.join(
        ["director", "approve", deployment.arguments[0], event.step, *deployment.arguments[1:]]
    )
    texts = {"text": _clip(event.text), "commands": _clip(event.shown)}
    return {"step": event.step, "kind": event.kind, **texts, "person_runs": command}


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… ({len(text) - _LONGEST:,} more characters)"
