"""Looking at plans again and again, and speaking only when one has changed."""

import hashlib
import json
import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from director.common.errors import DirectorError
from director.common.files import read_versioned, write_atomic
from director.common.locks import Locked, locked
from director.host.paths import data_dir, private_dir
from director.plan.diagnostics import Refusal
from director.run.deployment import Deployment
from director.run.ports import Options, Ports, Unattended
from director.run.runner import RunResult
from director.schedule import applying, commands
from director.schedule.documents import is_edited
from director.schedule.graph import PlanGraph
from director.schedule.notices import failing_checks, particulars
from director.state.instance import open_record
from director.state.lock import LOCKED, is_held
from director.state.model import LiveState, Outcome, Status, Verdict
from director.state.recovery import is_caught_up

FORMAT = 1
UNVERIFIABLE = "unverifiable"
LONGEST_BACKOFF = 6 * 3600


class Sighting(NamedTuple):
    # The plan's status as the checks show it, or UNVERIFIABLE.
    condition: str
    summary: str
    state: LiveState
    # The status that the plan's file had.
    recorded: str = ""

    @property
    def failing(self) -> set[str]:
        """The failing checks, each with its host."""
        names = (check.name for check in failing_checks(self.state))
        hosts = ((name, self.state.host_checks.get(name, {"": ["", Verdict.FAIL]})) for name in names)
        return {f"{name}@{host}" for name, seen in hosts for host in seen if seen[host][1] == Verdict.FAIL}


@dataclass
class Memory:
    """What has been said of a plan, and tried on it."""

    condition: str = Status.LIVE
    failing: list[str] = field(default_factory=list)
    # The repairs since it was last found well, and when the next may start.
    repairs: int = 0
    retry_at: float = 0
    # How many runs its ledger has once the last repair is in it. With more, a person has taken over.
    runs: int = 0


class _Busy(Exception):
    """A run has the plan, or has had it during the look, so what was seen says nothing."""


@dataclass
class Watch:
    env: str
    ports: Ports
    # Given the record's name, its condition, and what there is to say of it.
    speak: Callable[[str, str, list[str]], None]
    every: float
    repair: bool = False

    def round(self, paths: Sequence[Path]) -> bool:
        """Look at each plan once. Returns whether all that are up are live."""
        well, troubles = True, []
        for path in self._requirements_first(paths) if self.repair else paths:
            self.ports.cancel.check()
            try:
                with suppress(Locked), self._remembering(path) as (memory, save):
                    with suppress(_Busy):
                        self._attend(path, memory, save)
                    well = well and memory.condition == Status.LIVE
            except (DirectorError, OSError) as error:
                troubles.append(error)
        # Only now, so that one plan's damaged notes don't leave the others unwatched.
        if troubles:
            raise troubles[0]
        return well

    def _attend(self, path: Path, memory: Memory, save: Callable[[], None]) -> None:
        seen = self._look(path)
        if seen is None or seen.condition == Status.LIVE:
            memory.repairs, memory.retry_at, memory.runs = 0, 0, 0
        if seen is None:
            memory.condition, memory.failing = Status.LIVE, []
            return
        seen = self._take_in(path, seen, memory)
        save()
        if self.repair and time.time() >= memory.retry_at and self._try_repair(path, seen, memory, save):
            self.ports.cancel.check()
            if seen := self._look(path):
                self._take_in(path, seen, memory, repaired=True)

    def _take_in(self, path: Path, seen: Sighting, memory: Memory, *, repaired: bool = False) -> Sighting:
        """Bring the plan's status into line, and speak if this is news."""
        unrecorded = seen.condition != seen.recorded or _is_worse(seen, memory)
        if unrecorded and seen.condition in (Status.LIVE, Status.DRIFTED):
            seen = self._record(path, seen)
        if seen.condition != memory.condition or _is_worse(seen, memory):
            self._tell(path, seen, repaired=repaired)
        known = memory.failing if seen.condition == memory.condition else []
        memory.condition, memory.failing = seen.condition, sorted({*known, *seen.failing})
        return seen

    def _look(self, path: Path) -> Sighting | None:
        """Takes no lock and writes nothing, unless a killed run is yet to be written. None if it isn't up."""
        try:
            file = open_record(path, self.env)
            if is_held(file):
                raise _Busy
            if not is_caught_up(file):
                with (deployment := Deployment(path, self.env)).locked("verify", self._unseen):
                    file = deployment.file
            if not file.state.up or commands.is_runbook(file):
                return None
            before = file.state
            result = self._verify(path, no_write=True)
            if is_held(file) or (file.refresh() and _runs(file.state) != _runs(before)):
                raise _Busy
        except (DirectorError, OSError) as error:
            if getattr(error, "exit_code", 0) == LOCKED:
                raise _Busy from None
            return Sighting(UNVERIFIABLE, str(error), LiveState())
        return _sighting(result, before)

    def _record(self, path: Path, seen: Sighting) -> Sighting:
        """The checks run again, so one that failed only for a moment is never spoken of."""
        try:
            result = self._verify(path, no_write=False)
        except (DirectorError, OSError) as error:
            if getattr(error, "exit_code", 0) == LOCKED:
                raise _Busy from None
            return seen._replace(summary=f"{seen.summary}; that couldn't be recorded: {error}")
        return _sighting(result, result.state)

    def _verify(self, path: Path, *, no_write: bool) -> RunResult:
        (result,) = commands.verify([path], Options(env=self.env, no_write=no_write), self._unseen)
        self.ports.cancel.check()
        return result

    def _try_repair(self, path: Path, seen: Sighting, memory: Memory, save: Callable[[], None]) -> bool:
        """Returns whether an apply was run."""
        runs = memory.runs

        def require_repairable(deployment: Deployment) -> None:
            state = deployment.file.state
            own_failure = state.status == Status.FAILED and _runs(state) == runs
            if not (state.status == Status.DRIFTED or own_failure) or is_edited(
                deployment.file, since_live=True
            ):
                raise _Busy

        if seen.condition not in (Status.DRIFTED, Status.FAILED):
            return False
        try:
            deployment = Deployment(path, self.env)
            require_repairable(deployment)
        except (_Busy, Refusal):
            return False
        before = replace(memory)
        memory.repairs, memory.runs = memory.repairs + 1, _runs(seen.state) + 1
        memory.retry_at = time.time() + min(self.every * 2 ** min(memory.repairs, 30), LONGEST_BACKOFF)
        save()
        try:
            applying.apply(
                [path], Options(env=self.env, repair=True), self._unseen, require=require_repairable
            )
        except (_Busy, DirectorError, OSError) as error:
            memory.runs = runs
            if isinstance(error, _Busy) or is_held(deployment.file):
                memory.repairs, memory.retry_at = before.repairs, before.retry_at
            elif memory.repairs == 1:
                self.speak(deployment.name, seen.condition, [f"Its repair couldn't start: {error}."])
            return False
        return True

    def _tell(self, path: Path, seen: Sighting, *, repaired: bool) -> None:
        name, live = self._name(path), seen.condition == Status.LIVE
        lines = [f"{seen.summary[:1].upper()}{seen.summary[1:]}."]
        if repaired:
            lines.insert(0, "The watch repaired it." if live else "The watch tried to repair it.")
        lines += particulars(name, seen.state, waiting=seen.condition == Status.WAITING)
        if seen.condition == Status.DRIFTED and not repaired:
            if self.repair and self._is_edited(path):
                lines.append("The watch won't repair it, since it was edited after it was last applied.")
            elif not self.repair:
                lines.append(f"To repair it: {shlex.join(['director', 'apply', name])}")
        self.speak(name, seen.condition, lines)

    def _is_edited(self, path: Path) -> bool:
        with suppress(Refusal):
            return is_edited(open_record(path, self.env), since_live=True)
        return True

    def _name(self, path: Path) -> str:
        with suppress(Refusal):
            return open_record(path, self.env).name
        return str(path.parent / self.env / path.name)

    @property
    def _unseen(self) -> Ports:
        """With no approver, neither a flag nor a recorded approval can pass a gate."""
        return replace(self.ports, console=Unattended(lambda _: None), approvers=(), watching=True)

    def _requirements_first(self, paths: Sequence[Path]) -> list[Path]:
        def depth(path: Path) -> int:
            with suppress(Refusal):
                return len(graph.required_by([graph.open(path, self.env)]))
            return 0

        graph = PlanGraph()
        return sorted(paths, key=depth)

    @contextmanager
    def _remembering(self, path: Path) -> Iterator[tuple[Memory, Callable[[], None]]]:
        """Raises Locked while another watch attends to the plan."""
        key = hashlib.sha256(os.fsencode(os.path.realpath(self._name(path)))).hexdigest()[:24]
        file = private_dir(data_dir("watch", environment="")) / f"{key}.json"
        with locked(file.with_suffix(".lock"), seconds=0):
            memory = read_memory(file)
            saved = asdict(memory)

            def save() -> None:
                nonlocal saved
                if asdict(memory) != saved:
                    saved = asdict(memory)
                    write_atomic(file, json.dumps({"format": FORMAT, "memory": saved}).encode())

            try:
                yield memory, save
            finally:
                save()


def read_memory(file: Path) -> Memory:
    found = read_versioned(file, FORMAT, lambda data: Memory(**data["memory"]), if_damaged="delete it")
    return found or Memory()


def _runs(state: LiveState) -> int:
    return sum(row.verb != "verify" for row in state.ledger)


def _is_worse(seen: Sighting, memory: Memory) -> bool:
    """A drift that lasts must not hide the next one."""
    return seen.condition == Status.DRIFTED and not seen.failing <= set(memory.failing)


def _sighting(result: RunResult, before: LiveState) -> Sighting:
    shown = {Outcome.DONE: Status.LIVE, Outcome.DRIFTED: Status.DRIFTED, Outcome.UNCHECKED: before.status}
    condition = shown.get(result.outcome, UNVERIFIABLE) if before.whole else before.status
    summary = result.summary if before.whole else _last_run(before)
    return Sighting(condition, summary, result.state, before.status)


def _last_run(state: LiveState) -> str:
    rows = (row for row in reversed(state.ledger) if row.verb not in ("verify", "approve", "unlock"))
    return next((f"its last {row.verb} ended: {row.outcome}" for row in rows), state.last_action)
