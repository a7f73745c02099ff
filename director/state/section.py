"""The Live State section of a plan file: reading it, and splicing a new state into it."""

import hashlib
import re
from collections import Counter
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import TypeGuard

from director.plan.diagnostics import Refusal
from director.plan.markdown import Fence, Node
from director.plan.sections import Kind, Section
from director.plan.source import Source, split_lines
from director.plan.tables import Table, tables_in
from director.state import migrate
from director.state.bookkeeping import Bookkeeper, read_bookkeeping
from director.state.cells import read_cell, write_cell, write_row
from director.state.events import FORMAT
from director.state.fields import YAML_FIELDS, NewerFormat, format_of, read_fields, write_fields
from director.state.model import BLANK, Check, LedgerRow, LiveState
from director.state.yaml_block import YamlBlock, YamlError

_CHECK_HEADER = ["✔ check", "expected", "observed", "result"]
_LEDGER_HEADER = [
    "time (UTC)",
    "who",
    "verb",
    "steps that acted",
    "approvals",
    "outcome",
    "what ran",
    "version",
    "recorded",
    "reason",
]
# Format 1's ledger ended at the outcome, and format 2's at the version.
_LEDGER_WIDTHS = (6, 8, len(_LEDGER_HEADER))
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z")
_BOOKS_INFO = "json director"
_BOOKS_OPEN = ["", "<details><summary>Director's bookkeeping</summary>", ""]
_BOOKS_CLOSE = ["", "</details>"]
# A long run's first save is short, and shows up a troublesome form as well as any later one.
_PROOFREAD_UP_TO = 5_000


class StateSection:
    """The section as it was read. `splice` always works from that text, and never changes it."""

    def __init__(self, source: Source, sections: list[Section]) -> None:
        self.source = source
        found = [section for section in sections if section.kind is Kind.LIVE_STATE]
        if len(found) > 1:
            raise Refusal(source.error(found[1].line, "the plan has two Live State sections", "Keep one."))
        self._section = found[0] if found else None
        self._fence = _state_fence(found[0]) if found else None
        tables = list(tables_in(source, found[0])) if found else []
        self._checks = next((t for t in tables if _has(t, "check", "observed", "result")), None)
        ledgers = (t for t in tables if _has(t, "verb", "outcome") and len(t.header) in _LEDGER_WIDTHS)
        self._ledger = next(ledgers, None)
        self._books = next((node for node in found[0].nodes if _is_books(node)), None) if found else None
        self._bookkeeper = Bookkeeper()
        self._read_yaml()
        self._read_books()
        of_things = set(map(str, self.state.left_behind[len(self.state.noted) :]))
        self.state.noted = [entry for entry in self.state.noted if str(entry) not in of_things]
        self._columns = (
            [self._checks.column(name) for name in ("check", *Check._fields[1:])] if self._checks else []
        )
        # Format 1 could put ledger rows in the check table. They are read as what they are, and moved.
        self.misplaced: dict[int, LedgerRow] = {}
        self._check_rows: list[int] = []
        for index, row in enumerate(self._checks.rows if self._checks else ()):
            if len(row) == _LEDGER_WIDTHS[0] and _TIME.fullmatch(row[0]) and "@" in row[1]:
                self.misplaced[index] = LedgerRow(*map(read_cell, row))
            else:
                self._check_rows.append(index)
                cells = (BLANK if at is None else read_cell(row[at]) for at in self._columns)
                self.state.checks.append(Check(*cells))
        for row in self._ledger.rows if self._ledger else ():
            self.state.ledger.append(LedgerRow(*map(read_cell, row[: len(_LEDGER_HEADER)])))
        if self.misplaced:
            self.state.ledger = sorted(
                [*self.state.ledger, *self.misplaced.values()], key=lambda row: row.time
            )

    @property
    def exists(self) -> bool:
        return self._section is not None

    @cached_property
    def plan_digest(self) -> str:
        """Of all but Live State. Line endings, blank lines and trailing spaces don't count."""
        lines, section = self.source.lines, self._section
        authored = lines[: section.line - 1] + lines[section.end :] if section else lines
        text = "\n".join(filter(None, map(str.rstrip, authored)))
        return hashlib.sha256(text.encode()).hexdigest()[:10]

    @property
    def ledger_lines(self) -> slice:
        """Where the ledger's table is in the source's lines, head and all."""
        ledger = self._ledger
        return slice(ledger.line - 1, ledger.row_line(len(ledger.rows)) - 1) if ledger else slice(0, 0)

    def check_line(self, index: int) -> int:
        return self._checks.row_line(self._check_rows[index]) if self._checks else 0

    def splice(self, state: LiveState, *, resetting: bool = False) -> bytes:
        """The whole file, with `state` in its Live State section. Only a reset drops ledger rows."""
        lines, newline = list(self.source.raw_lines), self.source.newline
        fence = self._fence
        yaml = write_fields(self._yaml, self.state, state, tidy=resetting)
        if len(yaml) < _PROOFREAD_UP_TO:
            self._proofread(yaml, state)
        # New parts go in their usual order, next to the parts that are there.
        anchor = self._last_line()
        if not self._section:
            self._add(lines, anchor, f"{newline}## Live State{newline}")
        if fence:
            lines[fence.line : fence.end - 1] = [""] * (fence.end - 1 - fence.line)
            lines[fence.line - 1] += yaml
            under = fence.end
        else:
            tables = self._checks or self._ledger
            under = self._section.line if self._section and tables and self._is_atx() else anchor
            self._add(lines, under, f"{newline}```yaml{newline}{yaml}```{newline}")
        added = self._splice_books(lines, state, under)
        if (added or not fence) and under < len(lines) and self.source.lines[under].strip():
            self._add(lines, under, newline)
        self._splice_tables(lines, state, anchor, resetting=resetting)
        return self.source.encode(lines)

    def _splice_books(self, lines: list[str], state: LiveState, under: int) -> bool:
        """Returns whether the bookkeeping is new, and so stands after the line `under`."""
        books, newline = self._books, self.source.newline
        text = "" if state.steps is None else self._bookkeeper.write(state)
        if books and text:
            lines[books.line : books.end - 1] = [""] * (books.end - 1 - books.line)
            lines[books.line - 1] += text.replace("\n", newline)
        elif books:
            first, last, read = books.line - 1, books.end, self.source.lines
            if read[first - len(_BOOKS_OPEN) : first] + read[last : last + 2] == _BOOKS_OPEN + _BOOKS_CLOSE:
                first, last = first - len(_BOOKS_OPEN), last + len(_BOOKS_CLOSE)
            lines[first:last] = [""] * (last - first)
        elif text:
            self._add(lines, under, _books_text(text).replace("\n", newline))
        return bool(text and not books)

    def _splice_tables(self, lines: list[str], state: LiveState, anchor: int, *, resetting: bool) -> None:
        ledger, newline = self._ledger, self.source.newline
        checks = self._splice_checks(lines, state)
        rows = list((Counter(state.ledger) - Counter(self.state.ledger)).elements())
        if ledger and resetting:
            first, last = ledger.line - 1, ledger.row_line(len(ledger.rows)) - 1
            first -= not self.source.lines[first - 1].strip()
            lines[first:last] = [""] * (last - first)
        elif ledger and (rows or self.misplaced):
            self._widen_ledger(lines, ledger)
            for row in self.misplaced.values():
                earlier = sum(cells[0] <= row.time for cells in ledger.rows)
                self._add(lines, ledger.row_line(earlier) - 1, _row_text(row) + newline)
        elif not resetting:
            rows = [*self.misplaced.values(), *rows]
        if ledger and checks and not self._checks and not resetting:
            # Above the ledger: straight after it is where the ledger's own new rows go.
            table = [*_table_head(_CHECK_HEADER), *checks, "", ""]
            lines[ledger.line - 1] = newline.join(table) + lines[ledger.line - 1]
        else:
            self._add_rows(lines, self._checks, _CHECK_HEADER, checks, anchor)
        self._add_rows(lines, ledger, _LEDGER_HEADER, list(map(_row_text, rows)), anchor)

    def _widen_ledger(self, lines: list[str], ledger: Table) -> None:
        """Old rows stay as they are: a row that is short of cells renders with them empty."""
        if len(ledger.header) < len(_LEDGER_HEADER):
            head = _table_head([*ledger.header, *_LEDGER_HEADER[len(ledger.header) :]])
            lines[ledger.line - 1 : ledger.line + 1] = [line + self.source.newline for line in head]

    def _read_books(self) -> None:
        books = self._books
        # What an older format held, which its journal may yet have to be folded into.
        self.older: migrate.Books | None = None
        try:
            if self._format < FORMAT:
                self.older = migrate.read(self._yaml, books.code if books else "", self.state)
            elif books:
                read_bookkeeping(books.code, self.state)
        except (ValueError, AttributeError, LookupError, TypeError, RecursionError) as error:
            message = f"Director's bookkeeping in Live State can't be read: {error}"
            fix = "Restore the section from version control."
            raise Refusal(self.source.error(books.line if books else 0, message, fix)) from None

    def _read_yaml(self) -> None:
        fence = self._fence
        try:
            self._yaml = YamlBlock(
                self.source.raw_lines[fence.line : fence.end - 1] if fence else [], self.source.newline
            )
            self._format, self.state = format_of(self._yaml), read_fields(self._yaml)
        except YamlError as error:
            line = min(fence.line + 1 + error.line, fence.end) if fence else 0
            if isinstance(error, NewerFormat):
                message = f"Live State is in format {error}, and this Director reads up to format {FORMAT}"
                raise Refusal(self.source.error(line, message, "Upgrade Director.")) from None
            fix = "Mend that line, or restore the section from version control."
            raise Refusal(self.source.error(line, f"invalid YAML in Live State: {error}", fix)) from None

    def _proofread(self, yaml: str, state: LiveState) -> None:
        """YAML has more forms than the splicing knows. One that it gets wrong must never reach the file."""
        with suppress(YamlError):
            found = _read_back(yaml)
            if all(getattr(found, name) == getattr(state, name) for name in YAML_FIELDS):
                return
        message = "Live State's YAML is in a form that Director can't update in place"
        fix = "Write it as plain `key: value` lines."
        raise Refusal(self.source.error(self._fence.line if self._fence else 0, message, fix))

    def _splice_checks(self, lines: list[str], state: LiveState) -> list[str]:
        """Rewrite the rows whose result changed, and return the rows to add."""
        table = self._checks
        if not table:
            return list(map(_row_text, state.checks))
        # Rows pair off by name, in order, since the table may have been edited during the run.
        waiting: dict[str, list[Check]] = {}
        for check in reversed(state.checks):
            waiting.setdefault(check.name, []).append(check)
        for index in self.misplaced:
            lines[table.row_line(index) - 1] = ""
        for index, old in zip(self._check_rows, self.state.checks, strict=True):
            new = waiting[old.name].pop() if waiting.get(old.name) else old
            if new != old:
                at, same = table.row_line(index) - 1, new.expected == old.expected
                ending = self.source.raw_lines[at][len(self.source.lines[at]) :]
                lines[at] = self._check_text(list(table.rows[index]), new, first_column=1 + same) + ending
        added = [check for check in state.checks if waiting[check.name]]
        return [self._check_text([""] * len(table.header), check, first_column=0) for check in added]

    def _check_text(self, cells: list[str], check: Check, first_column: int) -> str:
        for at, text in list(zip(self._columns, check, strict=True))[first_column:]:
            if at is not None:
                cells[at] = _cell_text(text)
        return write_row(cells)

    def _add_rows(
        self, lines: list[str], table: Table | None, header: list[str], rows: list[str], anchor: int
    ) -> None:
        if rows and table:
            anchor = table.row_line(len(table.rows)) - 1
        elif rows:
            rows = ["", *_table_head(header), *rows]
        if rows:
            self._add(lines, anchor, self.source.newline.join([*rows, ""]))

    def _add(self, lines: list[str], after: int, text: str) -> None:
        ended = not lines[after - 1] or lines[after - 1].endswith(("\n", "\r"))
        lines[after - 1] += text if ended else self.source.newline + text

    def _is_atx(self) -> bool:
        return self._section is not None and self.source.lines[self._section.line - 1].lstrip().startswith(
            "#"
        )

    def _last_line(self) -> int:
        """The section's last line that has something on it, short of a closing rule."""
        if not self._section:
            return len(self.source.lines)
        line, least = self._section.end, self._section.line + (not self._is_atx())
        while line > least and not self.source.lines[line - 1].strip(" \t-*_"):
            line -= 1
        return line


@lru_cache(maxsize=1)
def _read_back(yaml: str) -> LiveState:
    """Most saves of a long run change only the tables and the bookkeeping."""
    return read_fields(YamlBlock(split_lines(yaml), ""))


def section_text(state: LiveState) -> str:
    """The YAML and the bookkeeping, for a person to paste in when nothing can be written."""
    yaml = write_fields(YamlBlock([], "\n"), LiveState(), state)
    return f"```yaml\n{yaml}```\n{_books_text(Bookkeeper().write(state))}"


def _books_text(text: str) -> str:
    return "\n".join([*_BOOKS_OPEN, f"```{_BOOKS_INFO}", f"{text}```", *_BOOKS_CLOSE, ""])


def _is_books(node: Node) -> TypeGuard[Fence]:
    return isinstance(node, Fence) and not node.nested and node.info == _BOOKS_INFO


def _table_head(header: list[str]) -> list[str]:
    return [write_row(header), "|" + "---|" * len(header)]


def _state_fence(section: Section) -> Fence | None:
    for node in section.nodes:
        if isinstance(node, Fence) and not node.nested:
            language = node.info.lower().split()[:1]
            if language in (["yaml"], ["yml"]) or (not language and node.code.lstrip().startswith("status:")):
                return node
    return None


def _has(table: Table, *columns: str) -> bool:
    found = {table.column(name) for name in columns}
    return None not in found and len(found) == len(columns)


# A long run is saved several times a second, and most of its rows are the same each time.
_cell_text = cache(write_cell)


@cache
def _row_text(row: Check | LedgerRow) -> str:
    return write_row(list(map(write_cell, row)))
