"""Giving each line of the commands file one answer, and never running it twice."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from director.common.files import write_atomic
from units.magenta.agent import Agent
from units.magenta.core.clock import Clock, iso
from units.magenta.core.takeover import commands_run
from units.magenta.errors import StoreError
from units.magenta.pilot.lines import Line, Scan, Unreadable, digests_of, scan
from units.magenta.pilot.ops import run_command

FORMAT = 1

log = logging.getLogger(__name__)

_UNKNOWN = {
    "error": "outcome_unknown",
    "detail": "the bridge stopped during this command, which may or may not have taken effect",
}


def size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def open_to_append(path: Path) -> BinaryIO:
    return open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))


def append(path: Path, record: Mapping[str, object], *, sync: bool) -> None:
    """The file is opened each time, since its reader may have moved or emptied it."""
    # A lone surrogate, which UTF-8 can't carry, comes out as its JSON escape.
    data = json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace")
    # JSON allows these three in a string, but many readers take them for line breaks.
    for character in "\x85\u2028\u2029":
        data = data.replace(character.encode(), json.dumps(character)[1:-1].encode())
    with open_to_append(path) as file:
        if (end := file.tell()) and os.pread(file.fileno(), 1, end - 1) != b"\n":
            data = b"\n" + data
        file.write(data + b"\n")
        file.flush()
        if sync:
            os.fsync(file.fileno())


def drop_torn_line(path: Path, start: int = 0) -> None:
    """Only a line that begins at `start` or later."""
    if size(path) > start:
        with path.open("r+b") as file:
            file.seek(start)
            file.truncate(start + file.read().rfind(b"\n") + 1)


def records(path: Path, start: int = 0) -> Iterator[dict[str, Any] | None]:
    """None stands for a line that isn't a JSON object."""
    if size(path) > start:
        with path.open("rb") as file:
            file.seek(start)
            for line in file:
                record = None
                with suppress(ValueError, RecursionError):
                    record = json.loads(line)
                yield record if isinstance(record, dict) else None


@dataclass(frozen=True)
class Started:
    """`head` is the command's id, type and op. Its answer goes at `output_at` in the outputs file."""

    line: str
    head: dict[str, Any]
    output_at: int


class Progress:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.taken: Counter[str] = Counter()
        self.unanswered: Started | None = None
        self.is_new = not path.exists()
        if not self.is_new:
            self._load()

    def create(self, answered: list[str]) -> None:
        """In one step, so that an empty file is always damage."""
        lines = [f'{{"pilot_format": {FORMAT}}}', *(f'{{"adopted": "{digest}"}}' for digest in answered)]
        write_atomic(self._path, "".join(f"{line}\n" for line in lines).encode())
        self.taken.update(answered)

    def start(self, started: Started, *, sync: bool) -> None:
        """Before the command runs."""
        append(self._path, asdict(started), sync=sync)
        self.taken[started.line] += 1
        self.unanswered = started

    def finish(self) -> None:
        # If this is lost, the answer is found in the outputs file.
        append(self._path, {"answered": True}, sync=False)
        self.unanswered = None

    def _load(self) -> None:
        header = next(records(self._path), None)
        version = (header or {}).get("pilot_format")
        if not isinstance(version, int):
            raise self._damaged(1)
        if version > FORMAT:
            raise StoreError(f"{self._path} was written by a newer Magenta; upgrade Director to use it")
        drop_torn_line(self._path)
        for number, record in enumerate(records(self._path), 1):
            match record:
                case {"line": str(line), "head": dict(head), "output_at": int(output_at)}:
                    self.taken[line] += 1
                    self.unanswered = Started(line, head, output_at)
                case {"adopted": str(line)}:
                    self.taken[line] += 1
                case {"answered": True} | {"pilot_format": _}:
                    self.unanswered = None
                case _:
                    raise self._damaged(number)

    def _damaged(self, number: int) -> StoreError:
        return StoreError(
            f"{self._path}:{number} is damaged, or is not the pilot's, and was left as it is. Move it aside: "
            "commands whose id has an answer in the outputs file are not run again."
        )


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
        open_to_append(self._outputs).close()
        self._progress.start(Started(line.digest, head, size(self._outputs)), sync=_may_write(head))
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
        append(self._outputs, answer, sync=_may_write(head))
        self._progress.finish()
        self.answers += 1
        self.failures += failure is not None
        about = {name: value for name, value in head.items() if value is not None and name != "type"}
        log.info("%.100s %.200s", json.dumps(about), f"failed: {json.dumps(failure)}" if failure else "ok")

    def _close_interrupted(self) -> None:
        """Close the command that a crash or a signal cut short."""
        if started := self._progress.unanswered:
            drop_torn_line(self._outputs, started.output_at)
            written = records(self._outputs, started.output_at)
            if any(answer and _head(answer) == started.head for answer in written):
                self._progress.finish()
            else:
                self._answer(started.head, _UNKNOWN)

    def _read_by_an_older_agent(self, its_state: Path) -> list[str]:
        if digests := digests_of(commands_run(self._commands, its_state)):
            log.warning(
                "note: %s says that %d commands have run; they are not run again", its_state, len(digests)
            )
        return digests

    def _answered_elsewhere(self) -> list[str]:
        """With no record of our own, the outputs file tells what was answered before."""
        answers = Counter(_name(answer) for answer in records(self._outputs) if answer)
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
