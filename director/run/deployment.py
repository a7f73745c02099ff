"""A plan in one environment: its steps, and the file that keeps its record there."""

import copy
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, cached_property, partial
from pathlib import Path

from director.git.lock_ref import LockRef
from director.git.remote_lock import RemoteLock
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.flow import Flow
from director.plan.model import Plan, Requirement, Step, StepKind
from director.plan.parse import parse
from director.plan.script import VOLATILE
from director.run.edits import Edits
from director.run.ports import Ports
from director.state.events import Note
from director.state.instance import env_of, open_record, plan_of
from director.state.lock import LOCKED, WATCH, hold_lock
from director.state.model import LiveState
from director.state.plan_file import PlanFile
from director.state.recovery import catch_up, changed_since_last_run, is_caught_up, lacking_run

# Every other verb takes the lock on the remote too, where there is one.
_NEVER_ACT = ("verify", "approve", "unlock")


class Deployment:
    """Raises Refusal, with every error, for a plan that isn't fit to run."""

    # Set by `locked`.
    remote: RemoteLock | None = None
    edits: Edits | None = None
    plan: Plan
    _state: LiveState

    def __init__(self, name: Path, env: str = "") -> None:
        # Outside an environment, `file` and `text` are one and the same.
        self.file = open_record(name, env)
        plan = plan_of(self.file)
        self.text = PlanFile(plan) if plan else self.file
        self.name, self.env = self.file.name, env_of(self.file)
        self._parse()

    @property
    def arguments(self) -> list[str]:
        """How a command names it."""
        return [self.text.name, *(("--env", self.env) if self.env else ())]

    @cached_property
    def folder(self) -> str:
        return str(self.text.path.parent)

    def uses(self, name: str) -> bool:
        """Whether the plan sets or reads a variable."""
        steps = (*self.plan.all_steps, *self.plan.rollback)
        if any(step.each and step.each.name == name for step in steps):
            return False
        return name in self.variables or any(name in self.flow.step_reads(step) for step in steps)

    def using(self, plan: Plan) -> "Deployment":
        """The same file and record, for one call of a used plan."""
        inner = copy.copy(self)
        vars(inner).pop("templates_secrets", None)
        inner._take(plan, Flow(plan))
        return inner

    def required_path(self, requirement: Requirement) -> Path:
        """Beside the plan itself, which is not beside a symlink to it."""
        named = Path(self.text.name)
        return (self.text.path if named.is_symlink() else named).parent / requirement.file

    @contextmanager
    def locked(self, verb: str, ports: Ports, *, writing: bool = True) -> Iterator[list[int] | None]:
        """Hold the plan, caught up with its journal. A run that writes nothing takes no lock."""
        if not writing:
            yield None
            return
        created = not self.file.exists
        self.file.create()
        self.file.require_writable()
        with self._lock_here(verb, ports) as lock, ExitStack() as held:
            if created:
                held.callback(self._drop_if_empty)
            self.file.refresh()
            self.text.refresh()
            warn = partial(ports.report, plan=self.name)
            caught_up = catch_up(self.file)
            for warning in caught_up:
                warn(warning)
            if verb not in _NEVER_ACT:
                self._require_last_run()
            for warning in () if caught_up else changed_since_last_run(self.file):
                warn(warning)
            self.follow_record()
            self.remote = self.remote_lock() if ports.shared and verb not in _NEVER_ACT else None
            if self.remote:
                held.enter_context(self.remote.held(verb, warn))
            yield lock

    def follow_record(self) -> None:
        """Read the plan again if it has changed, or if its record has."""
        if self.text.source is not self.plan.source:
            self._parse()
        elif self.edits and self.file.state is not self._state:
            before, self._state = self.edits, self.file.state
            self.edits = Edits(before.written, self._state)
            if self.edits.renumbered != before.renumbered:
                self._parse()

    def names_of(self, step: Step) -> tuple[str, str] | None:
        """What finds a numbered step's record again after an edit."""
        return self.edits.names_of(step) if step.kind is StepKind.NUMBERED and self.edits else None

    @cached_property
    def templates_secrets(self) -> bool:
        """Whether a secret may go into a `write=` file."""
        names = self.flow.through_step_zero(self.flow.reads(it for _, it in self.plan.blocks() if it.write))
        return any(self.flow.is_secret(name) or name == VOLATILE or "URL" in name for name in names)

    def _require_last_run(self) -> None:
        if started := lacking_run(self.file):
            message = (
                f"this file's Live State lacks the {started.verb} that acted here at {started.time}, "
                "so acting on it might do that again"
            )
            unlock = shlex.join(["director", "unlock", *self.arguments])
            fix = f"Bring back the version that has that run (another branch?). To give it up: `{unlock}`."
            raise Refusal(Diagnostic(message, fix, self.name), exit_code=LOCKED)

    def remote_lock(self) -> RemoteLock | None:
        ref = LockRef.of(self.file.path)
        return RemoteLock(ref, self.file, self.arguments) if ref else None

    def _drop_if_empty(self) -> None:
        """A refused run leaves no record behind: git won't pull another clone's over it."""
        if self.file.state == LiveState() and is_caught_up(self.file):
            self.file.path.unlink(missing_ok=True)

    def _lock_here(self, verb: str, ports: Ports) -> AbstractContextManager[list[int]]:
        @cache
        def say_so() -> None:
            ports.tell(Note(f"Waiting for `director watch` to finish with {self.name}."), self.name)

        def waiting() -> None:
            say_so()
            ports.cancel.check()

        return hold_lock(self.file, WATCH, None) if ports.watching else hold_lock(self.file, verb, waiting)

    def _parse(self) -> None:
        self.sections, self.digest = self.text.sections, self.text.section.plan_digest
        self._state = self.file.state
        plan, flow, problems = parse(self.text.source, self.sections, self._follow, self.env)
        if errors := [problem for problem in problems if problem.severity == "error"]:
            raise Refusal(*errors)
        self._take(plan, flow)

    def _take(self, plan: Plan, flow: Flow) -> None:
        self.plan, self.flow = plan, flow
        items = (step.each.name for step in plan.all_steps if step.each)
        # Every variable that the plan itself gives a value.
        self.variables = flow.given.union(plan.host_columns, items, filter(str.isidentifier, flow.setters))

    def _follow(self, written: Plan) -> Plan:
        self.edits = Edits(written, self.file.state)
        return self.edits.followed()
