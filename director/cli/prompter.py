"""A walk at the terminal: the guide's prose, each block, and the person's choice."""

import re
import sys
import textwrap
from collections.abc import Sequence

import click
from rich.console import Console as RichConsole
from rich.markdown import Heading, Markdown
from rich.text import Text

from director.cli.screen import Screen, wants_json
from director.common.secret_shapes import hide_secrets, is_secret_name
from director.common.text import printable
from director.plan.guide.model import Entry, Guide, Question
from director.plan.markdown import front_matter
from director.run.ports import Console
from director.run.walk.walk import Choice

_WIDEST = 100


class _LeftHeading(Heading):
    def __rich_console__(self, console: RichConsole, options: object) -> list[Text]:
        self.text.justify = "left"
        return [self.text]


class _Prose(Markdown):
    elements = Markdown.elements | {"heading_open": _LeftHeading}


class TerminalPrompter:
    def __init__(self, guide: Guide, console: Console) -> None:
        self._guide, self._console, self._lines = guide, console, list(guide.plan.source.lines)
        # A result block is shown beside the real output, and not again with the prose.
        for result in (entry.result for entry in guide.entries if entry.result):
            self._lines[result.line - 1 : result.end] = [""] * (result.end - result.line + 1)
        stream = sys.stderr if wants_json() or not sys.stdout.isatty() else sys.stdout
        self._out = Screen(stream)
        width = min(self._out.width, _WIDEST)
        self._rich = RichConsole(file=stream, width=width, color_system="auto" if self._out.colour else None)
        self._last: Entry | None = None

    def read_up_to(self, entry: Entry | None) -> None:
        guide, last = self._guide, self._last
        offered = [other for other in guide.entries if other.is_offered]
        if entry:
            before = [other for other in offered if other.line < entry.line][-1:]
            start = before[0].listing.end if before else front_matter(self._lines)
            # After a jump, what stands between the last block and this heading is about something else.
            if before and before[0] is not last:
                self._render(max(start, entry.heading.line - 1), entry.line - 1, entry)
            else:
                self._render(start, entry.line - 1, None)
        elif last:
            after = [other.heading.line or other.line for other in offered if other.line > last.line]
            self._render(last.listing.end, min(after, default=len(self._lines) + 1) - 1, None)
        self._last = entry

    def show(self, entry: Entry, remarks: Sequence[str]) -> None:
        out = self._out
        out.line()
        out.line(out.style(f"  line {entry.line}", dim=True))
        # Commands are never wrapped or clipped: a person is approving exactly these.
        lines = printable(hide_secrets(entry.command)).split("\n")
        remote = len(lines) - len(entry.elsewhere.split("\n")) if entry.elsewhere else len(lines)
        for index, line in enumerate(lines):
            out.line(
                out.style("  ▌ ", dim=True) + out.style(line, bold=index < max(remote, bool(entry.block)))
            )
        for remark in remarks:
            out.line(out.style(out.wrap(remark, "  "), like="waiting"))

    def choose(self, choices: Sequence[Choice], default: Choice | None) -> Choice:
        labels = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
        prompt = f"  {labels}{f' (Enter: {default})' if default else ''}? "
        while (typed := self._console.ask(prompt)) is not None:
            word = typed.strip().lower()
            meant = [choice for choice in choices if word and choice.startswith(word)]
            if meant or (default and word in ("", "y", "yes")):
                return meant[0] if meant else default or Choice.QUIT
        return Choice.QUIT

    def answer(self, question: Question) -> str | None:
        hidden = is_secret_name(question.name)
        lead = f'  The guide needs {question.written}. Enter alone goes back; "" is the empty answer.'
        typed = self._console.ask(
            f"  {question.name}{' (hidden)' if hidden else ''}: ", lead=lead, hidden=hidden
        )
        return "" if typed == '""' else (typed or "").strip() or None

    def edit(self, text: str) -> str | None:
        try:
            return click.edit(text, extension=".sh", require_save=False)
        except click.ClickException as error:
            self._out.line(self._out.wrap(f"{error.message}. Set EDITOR to one that works.", "  "))
            return None

    def goes_on(self, entry: Entry) -> bool:
        place = f"line {entry.line}" + (f", under {entry.heading.text}" if entry.heading.text else "")
        lead, prompt = (
            f"The last walk stopped at {place}.",
            "[g]o on from there, or [s]tart again (Enter: go on)? ",
        )
        while (typed := self._console.ask(prompt, lead=lead)) is not None:
            if (word := typed.strip().lower()[:1]) in ("", "g", "y", "s", "n"):
                return word not in ("s", "n")
            lead = ""
        raise KeyboardInterrupt

    def _render(self, after: int, end: int, jumped_to: Entry | None) -> None:
        """The lines that follow line `after`, up to line `end`."""
        text = textwrap.dedent("\n".join(self._lines[after:end]))
        if jumped_to and jumped_to.heading.line and jumped_to.heading.line <= after:
            text = f"## {jumped_to.heading.text}\n\n{text}"
        # rich shows no HTML, and would hide the prose in it too.
        text = re.sub(r"(?s)<!--.*?-->|</?(?:details|summary|div|p|br)\b[^<>]*>", "", text)
        if text.strip():
            self._out.line()
            self._rich.print(_Prose(printable(hide_secrets(text)), hyperlinks=False))
