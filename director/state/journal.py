"""The journal: one JSON Lines file of events for each run, in `.director/PLAN.runs/`."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from director.common.files import sync
from director.plan.diagnostics import Diagnostic, Refusal
from director.state import events as ev
from director.state import migrate
from director.state.plan_file import PlanFile

# `verify` has its own allowance, so that a check run from cron never pushes out the last apply.
KEEP_BYTES = 16_000_000
KEEP_VERIFY_BYTES = 4_000_000

_RUN_FILE = re.compile(r"(\d{8})-([a-z]+)\.jsonl")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class Journal:
    """One run's file, open for appending. Each event is written at once, so it survives `kill -9`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        size = os.fstat(self._descriptor).st_size
        self._torn = size > 0 and os.pread(self._descriptor, 1, size - 1) != b"\n"

    @classmethod
    def begin(cls, file: PlanFile, verb: str) -> "Journal":
        folder = _folder(file)
        folder.mkdir(exist_ok=True)
        runs = run_files(file)
        journal = cls(folder / f"{run_number(runs[-1]) + 1 if runs else 1:08}-{verb}.jsonl")
        # Syncing the file later is no use if its name is lost.
        directory = os.open(folder, os.O_RDONLY)
        with suppress(OSError):
            os.fsync(directory)
        os.close(directory)
        return journal

    def append(self, event: ev.Event) -> None:
        data = _encode(event.as_json()).encode(errors="replace") + b"\n"
        if self._torn:
            data = b"\n" + data
        self._torn = True
        while data:
            data = data[os.write(self._descriptor, data) :]
        self._torn = False

    def sync(self) -> None:
        sync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


def run_files(file: PlanFile) -> list[Path]:
    """Oldest first."""
    folder = _folder(file)
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if _RUN_FILE.fullmatch(name)]  # noqa: PTH208
    except OSError:
        return []


def run_number(path: Path) -> int:
    return int(path.name.partition("-")[0])


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The events that are whole, as they were written. A line torn by a crash is passed over."""
    found = []
    with path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, LookupError, TypeError):
                data = json.loads(line)
                if data["event"] == ev.RunStarted.event and data["format"] > ev.FORMAT:
                    message = f"this journal's format, {data['format']}, is newer than this Director's"
                    raise Refusal(Diagnostic(message, "Upgrade Director.", str(path)))
                found.append(data)
    return found


def read_run(path: Path) -> list[ev.Event]:
    events = []
    for data in migrate.events(read_lines(path)):
        with suppress(LookupError, TypeError):
            events.append(ev.from_json(data))
    return events


def closing_digest(path: Path) -> str | None:
    """The digest of the state that a run left in the plan; None if the run never got that far."""
    with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as lines:
        lines.seek(max(path.stat().st_size - 200, 0))
        last = ev.from_json(json.loads(lines.read().splitlines()[-1]))
        if isinstance(last, ev.Saved) and last.final:
            return last.digest
    return None


def prune(file: PlanFile) -> None:
    """Delete the oldest runs past the allowance. The ledger keeps their summary."""
    room = {True: KEEP_VERIFY_BYTES, False: KEEP_BYTES}
    for age, path in enumerate(reversed(run_files(file))):
        with suppress(OSError):
            verifying = path.stem.endswith("verify")
            room[verifying] -= path.stat().st_size
            if age and room[verifying] < 0:
                path.unlink()


def _folder(file: PlanFile) -> Path:
    return file.folder / f"{file.path.name}.runs"
