"""A Markdown table for Slack, which has none: aligned columns if they fit, and otherwise a list."""

import re

from rich.cells import cell_len

# Slack wraps a code block's lines at the pane's edge, and a thread's pane is narrow.
WIDEST = 60

_RULE_CELL = re.compile(r":?-+:?")
_MARKUP = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*")


def cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]


def starts_table(line: str, following: str) -> bool:
    if "|" not in line or "|" not in following:
        return False
    rule = cells(following)
    return len(rule) == len(cells(line)) and all(map(_RULE_CELL.fullmatch, rule))


def as_columns(rows: list[list[str]]) -> str | None:
    """For a code block, or None if it would be too wide. The first row is the heading."""
    rows = [[_MARKUP.sub(r"\1\2", cell) for cell in row] for row in _evened(rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > WIDEST:
        return None
    lines = []
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def as_list(rows: list[list[str]]) -> list[str]:
    """Lines of Markdown: each row's first cell in bold, and under it the others, by their headings."""
    heading, *body = _evened(rows)
    lines = []
    for row in body or [heading]:
        first, *others = (
            f"{name}: {cell}" if name else cell for name, cell in zip(heading, row, strict=True)
        )
        lines.append(f"# {first}" if first else "")
        lines += [f"- {other}" for other, cell in zip(others, row[1:], strict=True) if cell]
    return lines


def _evened(rows: list[list[str]]) -> list[list[str]]:
    """Markdown would drop the cells past the heading's last."""
    count = max(map(len, rows))
    return [row + [""] * (count - len(row)) for row in rows]
