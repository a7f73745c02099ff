"""A plan file's text, split into lines that can be joined again to the same bytes."""

import re
import stat
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal

MAX_BYTES = 5_000_000
# The ledger only grows, so it has its own allowance: a plan's history must never lock its owner out.
MAX_LEDGER_BYTES = 45_000_000

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LEDGER_ROW = re.compile(rb"\n\| \d{4}-\d\d-\d\dT.*")
_FENCE = re.compile(r"[\s>]*(?:```|~~~)")
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)")


class Source:
    def __init__(self, name: str, data: bytes, path: Path | None = None) -> None:
        self.name, self._path = name, path or Path(name)
        if len(data) > MAX_BYTES and len(_LEDGER_ROW.sub(b"", data)) > MAX_BYTES:
            raise _too_large(name)
        self.text = _decode(name, data)
        self._bom = _BOM if self.text.startswith(_BOM) else ""
        self.raw_lines = split_lines(self.text.removeprefix(self._bom))
        self.lines = [line.rstrip("\r\n") for line in self.raw_lines]
        self._refuse_conflicts()

    @classmethod
    def read(cls, path: Path, name: str | None = None) -> "Source":
        name = name or str(path)
        try:
            info = path.stat()
            if not stat.S_ISREG(info.st_mode):
                raise Refusal(Diagnostic("this is not a file", "Name a Markdown plan.", name))
            if info.st_size > MAX_BYTES + MAX_LEDGER_BYTES:
                raise _too_large(name)
            return cls(name, path.read_bytes(), path)
        except FileNotFoundError:
            fix = "Check the path. `director init` copies the bundled plans; `director new NAME` starts one."
            raise Refusal(Diagnostic("there is no such plan", fix, name)) from None
        except OSError as error:
            problem = Diagnostic(f"the plan can't be read: {error.strerror}", "Check its permissions.", name)
            raise Refusal(problem) from None

    @cached_property
    def path(self) -> Path:
        return self._path.resolve()

    @property
    def folder(self) -> Path:
        """Where the files that it names are: beside the plan itself, and not beside a symlink to it."""
        return self.path.parent

    @cached_property
    def newline(self) -> str:
        first = self.raw_lines[0][len(self.lines[0]) :] if self.lines else ""
        return first or "\n"

    def encode(self, raw_lines: Iterable[str]) -> bytes:
        return (self._bom + "".join(raw_lines)).encode()

    def error(self, line: int, message: str, fix: str) -> Diagnostic:
        """A problem at a line, counted from 1; line 0 means the file as a whole."""
        return Diagnostic(message, fix, self.name, line, self._quote(line))

    def warning(self, line: int, message: str, fix: str) -> Diagnostic:
        return Diagnostic(message, fix, self.name, line, self._quote(line), "warning")

    def _quote(self, line: int) -> str:
        """The line; and, since a fence's first line says little, the start of what is in it."""
        lines = [text[:1000] for text in self.lines[line - 1 : line + 3]] if line > 0 else []
        if not lines or not _FENCE.match(lines[0]):
            return "".join(lines[:1])
        return "\n".join([lines[0], *takewhile(lambda text: not _FENCE.match(text), lines[1:])])

    def _refuse_conflicts(self) -> None:
        if "<<<<<<<" in self.text:
            marks = [number for number, line in enumerate(self.lines, 1) if _CONFLICT.match(line)]
            if len(marks) > 1:
                fix = "Resolve the conflict. In the ledger, keep the rows from both sides."
                raise Refusal(self.error(marks[0], "the file has merge-conflict marks", fix))


def split_lines(text: str) -> list[str]:
    """With their endings. Unlike `str.splitlines`, it breaks only where Markdown does."""
    return _LINE.findall(text)


def _too_large(name: str) -> Refusal:
    return Refusal(Diagnostic("the plan is over the limit of 5 MB", "Split it into several plans.", name))


def _decode(name: str, data: bytes) -> str:
    fix = "Save it as UTF-8."
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in data:
        raise Refusal(Diagnostic("the file isn't UTF-8 text: it looks like UTF-16, or binary", fix, name))
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        message = f"the file isn't UTF-8: byte 0x{data[error.start]:02X} can't be read"
        raise Refusal(Diagnostic(message, fix, name, data.count(b"\n", 0, error.start) + 1)) from None
