"""The tables of a run's checks and of a test's results, for a terminal and for a pipe."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from director.cli.screen import Screen, printable
from director.state.model import BLANK, Check

if TYPE_CHECKING:
    from director.schedule.testing.proof import Proof

# Past this many rows, those that passed are counted and not listed.
_MOST_ROWS = 40
_NARROW = 60


def show_checks(screen: Screen, checks: Sequence[Check]) -> None:
    shown = checks if len(checks) <= _MOST_ROWS else [it for it in checks if it.result not in ("PASS", BLANK)]
    name_width = min(max((len(check.name) for check in shown), default=0), 36)
    for check in shown:
        result = screen.word(check.result) + " " * (6 - len(check.result))
        name, observed = printable(check.name), printable(check.observed) if check.observed != BLANK else ""
        if screen.is_terminal and screen.width < _NARROW:
            screen.line(f"  {result}  {_clip(name, screen.width - 10)}")
            if observed:
                screen.line(screen.style(f"    {_clip(observed, screen.width - 4)}", dim=True))
            continue
        if screen.is_terminal:
            name, observed = _clip(name, name_width), _clip(observed, screen.width - name_width - 12)
        screen.line(f"  {result}  {name:{name_width}}  {screen.style(observed, dim=True)}".rstrip())
    if len(shown) < len(checks):
        passed = sum(check.result == "PASS" for check in checks)
        screen.line(f"  {passed} of {len(checks)} checks passed; the plan lists them all")


def show_proof(screen: Screen, proof: "Proof") -> None:
    """A row for each step, and a column for each property. A dash means that it doesn't apply."""
    columns = proof.properties
    if not columns:
        return
    rows = list(proof.rows.values())
    if len(rows) > _MOST_ROWS:
        rows = [row for row in rows if any(it != "PASS" for it in row.results.values())]
    cells = [list(map(str, columns)), *([str(row.results.get(it, BLANK)) for it in columns] for row in rows)]
    widths = [max(len(line[index]) for line in cells) for index in range(len(columns))]
    room = max(screen.width - sum(widths) - 2 * len(widths) - 3, 12) if screen.is_terminal else 40
    labels = (f"{row.step}. {row.title}" if row.step[0].isdigit() else row.title for row in rows)
    names = ["", *(_clip(printable(label), min(room, 40)) for label in labels)]
    for name, line in zip(names, cells, strict=True):
        padded = (
            screen.style(it, like=it) + " " * (width - len(it))
            for it, width in zip(line, widths, strict=True)
        )
        screen.line(f"  {name:{max(map(len, names))}}  {'  '.join(padded)}".rstrip())
    if len(rows) < len(proof.rows):
        screen.line(f"  {len(proof.rows) - len(rows)} other steps passed")
    screen.line()


def _clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
