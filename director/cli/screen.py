"""Writing to the terminal or a pipe: colour, width, and the one way that a problem is shown."""

import copy
import io
import json
import os
import shutil
import sys
from typing import TextIO

import click

from director.common import text as common_text
from director.common.secret_shapes import hide_secrets
from director.plan.diagnostics import Diagnostic, Refusal, problem_json

_COLOURS = {
    **dict.fromkeys(["PASS", "live", "done"], "green"),
    **dict.fromkeys(["FAIL", "failed", "drifted", "error", "killed", "interrupted"], "red"),
    **dict.fromkeys(["MANUAL", "waiting", "warning", "applying", "tearing-down"], "yellow"),
    **dict.fromkeys(["partial", "rolling-back", "rolled-back"], "yellow"),
    "host": "cyan",
}


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty()
        self.colour = self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._label = self._unfinished = ""

    def labelled(self, label: str) -> "Screen":
        """The same screen, with `label` before each line. Only whole lines are written, so none are mixed."""
        screen = copy.copy(self)
        screen._label, screen._unfinished = self._label + label, ""
        return screen

    def gathering(self) -> "Screen":
        """A screen like this one whose text is kept in `gathered`, and not shown."""
        screen = copy.copy(self)
        screen._stream, screen._label = io.StringIO(), ""
        return screen

    @property
    def gathered(self) -> str:
        return self._stream.getvalue() if isinstance(self._stream, io.StringIO) else ""

    @property
    def width(self) -> int:
        return max(shutil.get_terminal_size().columns - len(self._label), 20)

    def write(self, text: str) -> None:
        if self._label:
            *lines, self._unfinished = (self._unfinished + text).split("\n")
            text = "".join(f"{self.style(self._label, dim=True)}{line}\n" for line in lines)
        self.write_raw(text)

    def write_raw(self, text: str) -> None:
        """A reader that has gone away ends the output, never the run."""
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def line(self, text: str = "") -> None:
        self.write(text + "\n")

    def json(self, document: object, indent: int | None = 2) -> None:
        self.line(json.dumps(document, indent=indent))

    def style(self, text: str, *, like: str = "", bold: bool = False, dim: bool = False) -> str:
        """`like` is the status, result or severity whose colour to take."""
        return (
            click.style(text, _COLOURS.get(like), bold=bold or None, dim=dim or None) if self.colour else text
        )

    def word(self, word: str) -> str:
        return self.style(word, like=word, bold=True)

    def wrap(self, text: str, indent: str = "") -> str:
        """Only a terminal gets wrapped text, so that a log can be searched for a whole message."""
        lines = printable(text).split("\n")
        if self.is_terminal:
            import textwrap

            wrapper = textwrap.TextWrapper(
                self.width - len(indent), break_long_words=False, break_on_hyphens=False
            )
            lines = [part for line in lines for part in wrapper.wrap(line) or [""]]
        return "\n".join((indent + line).rstrip() for line in lines)

    def problem(self, found: Diagnostic) -> None:
        place = f"{found.file}:{found.line}" if found.line else found.file
        head = self.wrap(f"{found.severity}: {place + ': ' if place else ''}{hide_tokens(found.message)}")
        self.line(self.word(found.severity) + head.removeprefix(found.severity))
        for number, text in enumerate(found.source.split("\n") if found.source.strip() else (), found.line):
            quoted = f"  {number} | {printable(hide_tokens(text))}"
            limit = self.width - 2 if self.is_terminal else 200
            self.line(self.style(quoted if len(quoted) <= limit else quoted[: limit - 1] + "…", dim=True))
        if found.fix:
            self.line(self.wrap(found.fix, "  "))


def printable(text: str) -> str:
    """Text from a plan or a command can't move the cursor or retitle the window."""
    return common_text.printable(text, replacement="�", keep="\r")


def hide_tokens(text: str) -> str:
    return hide_secrets(text)


def wants_json() -> bool:
    """Read from the arguments, since an error may come before or after click has parsed them."""
    arguments = sys.argv[1:]
    return "--json" in arguments[: arguments.index("--") if "--" in arguments else None]


def show_refusal(refusal: Refusal) -> None:
    for found in refusal.diagnostics:
        Screen(sys.stderr).problem(found)
    if wants_json():
        Screen(sys.stdout).json(
            {"event": "refused", "problems": list(map(problem_json, refusal.diagnostics))}, None
        )
