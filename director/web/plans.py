"""The served folder's plans, as the screens need them."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from director.common.errors import DirectorError
from director.common.secret_shapes import has_secret
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import Input
from director.run.deployment import Deployment
from director.run.inputs import InputResolver
from director.run.ports import Options, Ports
from director.run.vault import is_reference
from director.run.verbs.apply import APPLY, RUN
from director.run.verbs.rollback import can_roll_back, has_backups
from director.schedule.documents import hidden_changes, is_edited
from director.schedule.folder import Folder, is_settable
from director.schedule.graph import PlanGraph
from director.schedule.notices import unanswered
from director.state.claims import left_behind_lines
from director.state.instance import instances_of, open_record
from director.state.journal import run_files
from director.state.lock import is_held
from director.state.model import LiveState, Pending
from director.state.plan_file import PlanFile
from director.state.recovery import catch_up_if_idle, is_caught_up

# None for a file whose stamp wasn't taken before it was read.
_Stamps = dict[Path, tuple[int, ...] | None]


@dataclass
class Summary:
    """A plan in one environment. One that can't be read has only its name and its problem."""

    name: str
    env: str
    title: str = ""
    problem: Diagnostic | None = None
    state: LiveState = field(default_factory=LiveState)
    edited: bool = False
    left_behind: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    waiting: dict[str, Pending] = field(default_factory=dict)
    # The id of the last run on this machine, and whether that is going on.
    last_run: str = ""
    running: bool = False


class Field(NamedTuple):
    """An input on the form. `held` is what it will be if it is left empty."""

    input: Input
    secret: bool
    held: str | None


def locate(folder: Folder, name: str, env: str) -> Path:
    return _short(folder.locate(name, env))


def _short(path: Path) -> Path:
    """From where the server was started, if it can be, so that the commands in messages are short."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def environments_of(folder: Folder, path: Path) -> list[str]:
    return [folder.env] if folder.env else ["", *(record.parent.name for record in instances_of(path))]


def record_of(path: Path, env: str) -> PlanFile:
    file = open_record(path, env)
    if not is_held(file):
        catch_up_if_idle(file)
    return file


def deployment_of(path: Path, env: str) -> Deployment:
    return _caught_up(Deployment(path, env))


def _caught_up(deployment: Deployment) -> Deployment:
    if not is_held(deployment.file):
        catch_up_if_idle(deployment.file)
    return deployment


class Overview:
    """It is drawn every second, so a plan is parsed again only when a file that it reaches has changed."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._read: dict[tuple[Path, str], tuple[Deployment, _Stamps]] = {}

    def summaries(self) -> list[Summary]:
        with self._lock:
            # Taken before anything is read, so that an edit during the reading shows next time.
            now = {file: _stamp(file) for _, stamps in self._read.values() for file in stamps}
            unchanged = {key: it for key, it in self._read.items() if it[1].items() <= now.items()}
            found, graph, self._read = [], PlanGraph(), {}
            for path in map(_short, self._folder.plans()):
                for env in environments_of(self._folder, path):
                    try:
                        if not (read := unchanged.get((path, env))):
                            reached = self._folder.require_inside(path, env, graph)
                            read = graph.open(path, env), {file: now.get(file) for file in reached}
                        self._read[path, env] = read
                        found.append(summary_of(_caught_up(read[0]), path.name))
                    except Refusal as refusal:
                        found.append(Summary(path.name, env, problem=refusal.diagnostics[0]))
            return found


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        info = file.stat()
    except OSError:
        return ()
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def summary_of(deployment: Deployment, name: str) -> Summary:
    file, plan = deployment.file, deployment.plan
    # In this order, so that a run which has only just begun is the one that is named.
    running, runs = is_running(file), run_files(file)
    last_run = run_id(runs[-1]) if runs else ""
    return Summary(
        name,
        deployment.env,
        plan.title,
        state=file.state,
        edited=is_edited(file, deployment.text) or bool(hidden_changes(file.state)),
        left_behind=left_behind_lines(file.state),
        requires=list(dict.fromkeys(requirement.file for requirement in plan.requires)),
        waiting={} if running else unanswered(file.state),
        last_run=last_run,
        running=running and bool(last_run),
    )


def is_running(file: PlanFile) -> bool:
    return is_held(file) and not is_caught_up(file)


def run_id(journal: Path) -> str:
    with suppress(OSError, ValueError, LookupError, TypeError), journal.open("rb") as lines:
        return str(json.loads(lines.readline())["run"])
    return ""


def fields_of(deployment: Deployment, ports: Ports) -> list[Field]:
    known, stored = dict[str, str](), deployment.file.state.resolved_inputs
    with suppress(DirectorError):
        verb = RUN if deployment.plan.runbook else APPLY
        known = InputResolver(deployment, verb, Options(env=deployment.env), ports).known()
    fields = []
    for question in deployment.plan.inputs:
        held = known.get(question.name, question.default)
        private = is_reference(stored.get(question.name.lower(), "")) or has_secret(held or "")
        secret = private or not (is_settable(question) or (question.closed and question.options))
        fields.append(Field(question, secret, None if secret else held))
    return fields


def may_roll_back(deployment: Deployment) -> bool:
    state = deployment.file.state
    return bool(deployment.plan.rollback or has_backups(state)) and can_roll_back(state)
