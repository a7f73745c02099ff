"""Reading the commands file.

A line is known by its text and by how many equal lines come before it, never by its place. So the file may
be truncated, replaced, edited or saved with other line endings, and what was answered stays answered.
"""

import codecs
import hashlib
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from units.magenta.errors import BadInput

MAX_LINE_BYTES = 1_000_000
_BATCH_BYTES = 32_000_000
_LEADING_ID = re.compile(rb'\{\s*"id"\s*:\s*(?:"([\w.:-]{1,200})"|([1-9][0-9]{0,17}|0))\s*,')


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Line:
    """Of one that is `too_long`, `data` is only the start."""

    digest: str
    data: bytes
    too_long: bool = False

    def command(self) -> dict[str, Any]:
        if self.too_long:
            raise Unreadable(f"line_too_long:a line has at most {MAX_LINE_BYTES} bytes")
        try:
            command = json.loads(self.data.decode(), parse_constant=_finite, parse_float=_finite)
        except UnicodeDecodeError:
            raise Unreadable("invalid_json:the line is not UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"invalid_json:{error}") from None
        if not isinstance(command, dict):
            raise Unreadable("invalid_json:a command is one JSON object on one line")
        return command

    def salvaged_id(self) -> str | int | None:
        """The id of an unreadable line, if it starts with one, so that its sender can find the answer."""
        match = _LEADING_ID.match(self.data)
        return None if not match else match[1].decode() if match[1] else int(match[2])


@dataclass
class Scan:
    waiting: list[Line] = field(default_factory=list)
    answered: int = 0
    unfinished: bool = False
    """The file ends in a line that has no line break yet."""
    more: bool = False
    """There may be lines besides `waiting`."""


def stamp(path: Path) -> tuple[int, ...] | None:
    """Differs once the file has changed."""
    try:
        facts = path.stat()
    except FileNotFoundError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def scan(path: Path, answered: Mapping[str, int]) -> Scan:
    """`answered` counts the answers given to the lines with each digest."""
    before = stamp(path)
    found = _scan(path, answered)
    if stamp(path) != before:
        # Rewritten under our eyes, a line could be half old and half new. Two readings can't agree on that.
        pairs = zip(found.waiting, _scan(path, answered).waiting, strict=False)
        found.waiting = [line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        found.more = True
    return found


def digests_of(data: bytes) -> list[str]:
    return [line.digest for line in _lines(io.BytesIO(data + b"\n")) if line]


def _scan(path: Path, answered: Mapping[str, int]) -> Scan:
    found, room = Scan(), _BATCH_BYTES
    seen: Counter[str] = Counter()
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return found
    with file:
        if file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise BadInput(f"{path} is UTF-16; save it as UTF-8")
        for line in _lines(file):
            if line is None:
                found.unfinished = True
                break
            seen[line.digest] += 1
            if seen[line.digest] <= answered.get(line.digest, 0):
                found.answered += 1
                continue
            found.waiting.append(line)
            if (room := room - len(line.data)) < 0:
                found.more = True
                break
    return found


def _lines(file: BinaryIO) -> Iterator[Line | None]:
    """The lines that aren't blank, then None if the last is unfinished. A long one is never held whole."""
    while piece := file.readline(MAX_LINE_BYTES + len(codecs.BOM_UTF8) + len(b"\r\n")):
        data = piece.removeprefix(codecs.BOM_UTF8).strip()
        digest, size = hashlib.sha256(data[:MAX_LINE_BYTES]), len(data)
        while not piece.endswith(b"\n"):
            if not (piece := file.readline(MAX_LINE_BYTES)):
                if size:
                    yield None
                return
            size += len(piece.strip())
        if size:
            too_long = size > MAX_LINE_BYTES
            yield Line(digest.hexdigest()[:32], data[:300] if too_long else data, too_long)


def _finite(text: str) -> float:
    """Python reads NaN and 1e999, and would write them back in a form that other programs can't read."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a number that JSON has")
    return number
