"""A plan in one environment: its steps, and the file that keeps its record there."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, cached_property, partial
from pathlib import Path

from director.git.lock_ref import LockRef
from director.git.remote_lock import RemoteLock
from director.plan.diagnostics import Refusal
from director.plan.model import Requirement
from director.plan.parse import parse
from director.run.ports import Ports
from director.state.events import Note
from director.state.instance import env_of, open_record, plan_of
from director.state.lock import WATCH, hold_lock
from director.state.model import LiveState
from director.state.plan_file import PlanFile
from director.state.recovery import catch_up, changed_since_last_run, is_caught_up

# Every other verb takes the lock on the remote too, where there is one.
_NEVER_ACT = ("verify", "approve", "unlock")


class Deployment:
    """Raises Refusal, with every error, for a plan that isn't fit to run."""

    # Set by `locked`.
    remote: RemoteLock | None = None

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
        return name in self.variables or any(name in self.flow.step_reads(step) for step in steps)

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
            if self.text.source is not self.plan.source:
                self._parse()
            warn = partial(ports.report, plan=self.name)
            for warning in catch_up(self.file) or changed_since_last_run(self.file):
                warn(warning)
            self.remote = None if verb in _NEVER_ACT else self.remote_lock()
            if self.remote:
                held.enter_context(self.remote.held(verb, warn))
            yield lock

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
        self.plan, self.flow, problems = parse(self.text.source, self.sections)
        if errors := [problem for problem in problems if problem.severity == "error"]:
            raise Refusal(*errors)
        # Every variable that the plan itself gives a value, and the steps that others follow.
        self.variables = self.flow.given.union(filter(str.isidentifier, self.flow.setters))
        self.leaders = frozenset(leader for step in self.plan.steps for leader in step.follows)
