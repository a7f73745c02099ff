"""Table cells: any text in, and the same text out, with nothing in it read as Markdown or HTML."""

import re
from functools import lru_cache

from director.plan.inline import split_spans
from director.state.model import BLANK

MAX_CELL = 200

_SPECIAL = re.compile(r"[\\|`*\[~$]|(?<![^\W_])_|_(?![^\W_])|<|&(?=#?\w+;)")
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|<(https?://[^\s<>\\]+)>|&lt;|&amp;|\*\*")
# A URL, less any punctuation after it; and the rest of its word.
_URL = re.compile(r"(?<!\w)(https?://(?:(?!&#?\w+;)[^\s<>|`\\…])*[\w/=#%$-])(?=(\S*))")
# Stands in for an escaped backtick while code spans are found. `tidy` never lets it through.
_TICK = "\0"


def one_line(text: str) -> str:
    if text.isprintable():
        return " ".join(text.split())
    text = " ⏎ ".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
    return text if text.isprintable() else "".join(char if char.isprintable() else "�" for char in text)


def tidy(text: str) -> str:
    """One printable line of at most MAX_CELL characters."""
    text = one_line(text[: MAX_CELL * 20])
    return (text[: MAX_CELL - 1].rstrip() + "…" if len(text) > MAX_CELL else text) or BLANK


def write_cell(text: str) -> str:
    """GitHub links a bare URL with any backslash in it, so one that would need an escape is an autolink."""
    pieces, position = [], 0
    for url in _URL.finditer(text):
        if _SPECIAL.search(url[1] + url[2]) or ">" in url[2]:
            pieces += [_escaped(text[position : url.start()]), f"<{url[1]}>"]
            position = url.end()
    return "".join([*pieces, _escaped(text[position:])])


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: _ENTITIES.get(found[0]) or "\\" + found[0], text)


def read_cell(cell: str) -> str:
    if "`" not in cell:
        return _ESCAPE.sub(_unescape, cell) or BLANK
    parts = split_spans(re.sub(r"\\.", lambda found: _TICK if found[0] == "\\`" else found[0], cell))
    text = "".join(
        part.replace("\\|", "|") if index % 2 else _ESCAPE.sub(_unescape, part)
        for index, part in enumerate(parts)
    )
    return text.replace(_TICK, "`") or BLANK


@lru_cache(maxsize=256)
def row_name(name: str) -> str:
    """A step's title, or a name from a `→ Live State:` paragraph, as the table's reader gives it."""
    return tidy("".join(split_spans(name)).replace("**", ""))


def write_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _unescape(found: re.Match[str]) -> str:
    return found[1] or found[2] or {"&lt;": "<", "&amp;": "&", "**": ""}[found[0]]
