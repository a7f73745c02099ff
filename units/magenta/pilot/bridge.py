"""Giving each line of the commands file one answer, and never running it twice."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from units.magenta.agent import Agent
from units.magenta.core.clock import Clock, iso
from units.magenta.errors import StoreError
from units.magenta.pilot import appending
from units.magenta.pilot.commands import run_command
from units.magenta.pilot.lines import Line, Scan, Unreadable, digests_before, scan
from units.magenta.pilot.progress import Progress, Started, older_offset

log = logging.getLogger(__name__)

_UNKNOWN = {
    "error": "outcome_unknown",
    "detail": "the bridge stopped during this command, which may or may not have taken effect",
}


class Bridge:
    """The caller holds the lock on `state`."""

    def __init__(
        self,
        commands: Path,
        outputs: Path,
        state: Path,
        open_agent: Callable[[], AbstractContextManager[Agent]],
        clock: Clock,
    ) -> None:
        self._commands = commands
        self._outputs = outputs
        self._open_agent = open_agent
        self._clock = clock
        self._progress = Progress(state)
        self.answers = self.failures = 0
        if self._progress.is_new:
            older = Counter(self._read_by_an_older_agent(state.with_suffix(".json")))
            self._progress.create(list((older | Counter(self._answered_elsewhere())).elements()))
        self._close_interrupted()

    def catch_up(self) -> Scan:
        """Answer every complete line that has no answer. Returns the last look at the file."""
        while True:
            found = scan(self._commands, self._progress.taken)
            if found.waiting:
                # Opened for each batch, so that a bridge left running obeys a changed config.
                with self._open_agent() as agent:
                    for line in found.waiting:
                        self._take(agent, line)
            if not found.more:
                return found

    def _take(self, agent: Agent, line: Line) -> None:
        try:
            command, problem = line.command(), None
        except Unreadable as error:
            command, problem = {"id": line.salvaged_id()}, str(error)
        head = _head(command)
        # An outputs file that can't be written must stop the bridge before a command runs.
        appending.open_to_append(self._outputs).close()
        self._progress.start(Started(line.digest, head, appending.size(self._outputs)), sync=_may_write(head))
        try:
            if problem:
                self._answer(head, {"error": problem}, error=problem)
            else:
                self._answer(head, run_command(agent, command))
        finally:
            self._close_interrupted()

    def _answer(self, head: Mapping[str, Any], result: Mapping[str, Any], **more: str) -> None:
        failure = result.get("error")
        answer = {"ok": failure is None, **head, **more, "result": result, "ts": iso(self._clock())}
        appending.append(self._outputs, answer, sync=_may_write(head))
        self._progress.finish()
        self.answers += 1
        self.failures += failure is not None
        about = {name: value for name, value in head.items() if value is not None and name != "type"}
        log.info("%.100s %.200s", json.dumps(about), f"failed: {json.dumps(failure)}" if failure else "ok")

    def _close_interrupted(self) -> None:
        """Close the command that a crash or a signal cut short."""
        if started := self._progress.unanswered:
            appending.drop_torn_line(self._outputs, started.output_at)
            written = appending.records(self._outputs, started.output_at)
            if any(answer and _head(answer) == started.head for answer in written):
                self._progress.finish()
            else:
                self._answer(started.head, _UNKNOWN)

    def _read_by_an_older_agent(self, its_state: Path) -> list[str]:
        digests = digests_before(self._commands, offset := older_offset(its_state) or 0)
        if digests is None:
            raise StoreError(
                f"{its_state} says that {offset} bytes of {self._commands} were run, but no line ends there. "
                "Take the commands that have run out of that file, and then move the first one aside."
            )
        if digests:
            log.warning(
                "note: %s says that %d commands have run; they are not run again", its_state, len(digests)
            )
        return digests

    def _answered_elsewhere(self) -> list[str]:
        """With no record of our own, the outputs file tells what was answered before."""
        answers = Counter(_name(answer) for answer in appending.records(self._outputs) if answer)
        seen: Counter[str] = Counter()
        adopted = []
        while answers and (waiting := scan(self._commands, seen).waiting):
            for line in waiting:
                seen[line.digest] += 1
                with suppress(Unreadable):
                    if answers[name := _name(line.command())] > 0:
                        answers[name] -= 1
                        adopted.append(line.digest)
        if adopted:
            log.warning(
                "note: %d commands have answers in %s, and are not run again", len(adopted), self._outputs
            )
        return adopted


def _head(command: Mapping[str, Any]) -> dict[str, Any]:
    return {name: command.get(name) for name in ("id", "type", "op")}


def _may_write(head: Mapping[str, Any]) -> bool:
    """Only such a command waits for the disk. That guards against a power cut; `kill -9` loses no write."""
    return head["type"] != "letta_admin" or not str(head["op"]).startswith(("get_", "list_"))


def _name(command: Mapping[str, Any]) -> str:
    return json.dumps(_head(command))
