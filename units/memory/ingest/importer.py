"""Taking lines of either format, and storing them a batch at a time."""

import json
import re
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import Any

from director.common.sqlite import transaction
from units.memory.errors import BadInput
from units.memory.ingest import plain, transcript
from units.memory.ingest.batch import Batch
from units.memory.ingest.lines import Line, Origin
from units.memory.ingest.permits import NotPermitted
from units.memory.store.titles import Title
from units.memory.times import LATEST

# Ids are random, so a batch rewrites pages all over their index: the larger it is, the fewer for each line.
BATCH_LINES, BATCH_CHARACTERS = 20_000, 8_000_000
MAX_ERRORS = 100
DECODER = json.JSONDecoder(strict=False)
BETWEEN_OBJECTS = re.compile(r"[\s\0\ufeff]*")
OPENING = re.compile(r'\{\s*"(?:parentUuid|type|id)":')
MAX_OPENINGS = 200


@dataclass
class Report:
    """Counts of lines. A skipped line was in the record already, or holds no message.

    A mended line was there, but now reads differently. It counts as imported too.
    """

    imported: int = 0
    mended: int = 0
    skipped: int = 0
    failed: int = 0
    not_permitted: int = 0
    """Of those that failed."""
    errors: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        unnamed = self.failed - len(self.errors)
        more = [f"and {unnamed:,} more bad lines"] if unnamed else []
        return {"imported": self.imported, "skipped": self.skipped, "errors": self.errors + more}


class Importer:
    def __init__(self, db: Connection, senders: list[str] | None = None) -> None:
        """`senders` are whom the lines may be from, if not anyone."""
        self.report = Report()
        self._db, self._senders = db, senders
        self._waiting: list[tuple[Line | Title, str]] = []
        self._characters = 0

    def add(self, line: object, origin: Origin, number: int) -> None:
        """Take a line, as text or as parsed JSON. It is stored by the next `flush` at the latest."""
        where = f"{origin.source}:{number}"
        if isinstance(line, str):
            self._characters += len(line)
            if not (line := line.strip().strip("\0\ufeff\x1a")):
                return
        try:
            for found in _objects(line) if isinstance(line, str) else [line]:
                self._take(found, origin, where)
        except BadInput as error:
            self.fail(where, str(error))
        except RecursionError:
            self.fail(where, "the JSON is nested too deeply")
        if len(self._waiting) >= BATCH_LINES or self._characters > BATCH_CHARACTERS:
            self.flush()

    def _take(self, line: object, origin: Origin, where: str) -> None:
        try:
            item = _read(line, origin)
        except BadInput as error:
            self.fail(where, str(error))
        else:
            if item is None:
                self.report.skipped += 1
            else:
                self._waiting.append((item, where))

    def fail(self, where: str, cause: str) -> None:
        self.report.failed += 1
        if len(self.report.errors) < MAX_ERRORS:
            self.report.errors.append(f"{where}: {cause}")

    def flush(self) -> None:
        """Store what is waiting, all or nothing."""
        waiting, self._waiting, self._characters = self._waiting, [], 0
        if not waiting:
            return
        # In time order parents come first, and the search index takes its rows fastest.
        waiting.sort(key=lambda each: each[0].time if isinstance(each[0], Line) else LATEST)
        outcomes: Counter[str] = Counter()
        with transaction(self._db):
            batch = Batch(self._db, time.time_ns() // 1_000_000, self._senders)
            for item, where in waiting:
                try:
                    outcomes[batch.add(item)] += 1
                except BadInput as error:
                    self.fail(where, str(error))
                    self.report.not_permitted += isinstance(error, NotPermitted)
            batch.finish()
        self.report.imported += outcomes["new"] + outcomes["mended"]
        self.report.mended += outcomes["mended"]
        self.report.skipped += outcomes["skipped"]


def _objects(text: str) -> Iterator[object]:
    """Two writers of one file can put two objects on a line, or a whole one after a torn one."""
    if text == "[":
        raise BadInput("this is a JSON list; write one object a line, as `jq -c '.[]'` does")
    start = 0
    while start < len(text):
        try:
            found, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            yield from _after_tear(text, start)
            raise BadInput(f"not JSON ({error.msg}, column {error.colno}); write one object a line") from None
        except ValueError:
            raise BadInput("it holds a number too long to read") from None
        yield found
        if not isinstance(found, dict):
            return
        start = gap.end() if (gap := BETWEEN_OBJECTS.match(text, end)) else end


def _after_tear(text: str, start: int) -> Iterator[object]:
    """The whole line that the text ends with, if there is one."""
    for opening in reversed(deque(OPENING.finditer(text, start + 1), MAX_OPENINGS)):
        with suppress(ValueError):
            found, end = DECODER.raw_decode(text, opening.start())
            if end == len(text) and found.keys() & {"sessionId", "leafUuid", "sender"}:
                yield found
                return


def _read(line: object, origin: Origin) -> Line | Title | None:
    if not isinstance(line, dict):
        raise BadInput("not a JSON object; write one object a line, with no list around them")
    if "type" in line and not line.keys() & {"sender", "text", "time"}:
        return transcript.read(line, origin)
    return plain.read(line, origin)
