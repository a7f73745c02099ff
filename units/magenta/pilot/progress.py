"""The bridge's record of which lines it has taken up: a header, then two short lines for each command."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from director.common.files import write_atomic
from units.magenta.errors import StoreError
from units.magenta.pilot.appending import append, drop_torn_line, records

FORMAT = 1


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


def older_offset(path: Path) -> int | None:
    """How many bytes of its commands an older agent had read. None if the file is missing, or is ours."""
    if not path.exists() or "pilot_format" in (next(records(path), None) or {}):
        return None
    with suppress(ValueError, RecursionError):
        match json.loads(path.read_bytes()):
            case {"offset": int(offset)} if offset >= 0:
                return offset
    raise StoreError(
        f'{path} should hold {{"offset": N}}, which says what an earlier agent already ran. '
        "Repair it, or move it aside and accept that old commands may run again."
    )
