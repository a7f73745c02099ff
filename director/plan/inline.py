"""Reading within a line: code spans, bold labels and markers."""

import re
from enum import StrEnum


class Marker(StrEnum):
    CREATES = "🟢"
    CONFIGURES = "🟡"
    GATE = "🔴"
    SLOW = "⏳"
    CHECKS = "✔"
    MANUAL = "✉"


ACTING = frozenset({Marker.CREATES, Marker.CONFIGURES, Marker.GATE})

_SPELLINGS = {marker.value: marker for marker in Marker} | {
    "💥": Marker.GATE,
    "✅": Marker.CHECKS,
    "✓": Marker.CHECKS,
    "⌛": Marker.SLOW,
}
_MARKER = re.compile(f"[{''.join(_SPELLINGS)}][\ufe0e\ufe0f]?")
_SHORTCODES = {
    **dict.fromkeys(["green_circle", "large_green_circle"], "🟢"),
    **dict.fromkeys(["yellow_circle", "large_yellow_circle"], "🟡"),
    **dict.fromkeys(["red_circle", "large_red_circle"], "🔴"),
    **dict.fromkeys(["boom", "collision"], "💥"),
    **dict.fromkeys(["hourglass", "hourglass_flowing_sand"], "⏳"),
    **dict.fromkeys(["heavy_check_mark", "white_check_mark", "check_mark"], "✔"),
    **dict.fromkeys(["envelope", "email"], "✉"),
}
_TICKS = re.compile(r"`+")
_LABEL = re.compile(r"[^\w*`]*(\*\*|__)(.{1,300}?)\1[^\w`]*")
_OPENING = re.compile(r"[^\w`\"“(]*")


def split_spans(text: str) -> list[str]:
    """Prose and code spans in turn: even places hold prose, odd places a span's content."""
    runs = list(_TICKS.finditer(text))
    closer: dict[int, int] = {}
    next_of_length: dict[int, int] = {}
    for index in reversed(range(len(runs))):
        length = len(runs[index][0])
        if length in next_of_length:
            closer[index] = next_of_length[length]
        next_of_length[length] = index

    parts, position, index = [], 0, 0
    while index < len(runs):
        if index in closer:
            opening, closing = runs[index], runs[closer[index]]
            content = text[opening.end() : closing.start()]
            padded = content.startswith(" ") and content.endswith(" ") and content.strip()
            parts += [text[position : opening.start()], content[1:-1] if padded else content]
            position, index = closing.end(), closer[index]
        index += 1
    return [*parts, text[position:]]


def with_emoji(text: str) -> str:
    """Each marker's shortcode, such as `:red_circle:`, as its emoji; but not in a code span."""
    if text.count(":") < 2:
        return text
    return re.sub(r"(`+).*?\1|:([a-z_]+):", lambda found: _SHORTCODES.get(found[2], found[0]), text)


def markers_in(text: str) -> set[Marker]:
    return {_SPELLINGS[found[0]] for found in _MARKER.findall(text)}


def without_markers(text: str) -> str:
    return " ".join(_MARKER.sub("", text).split())


def before_markers(text: str) -> str:
    """The first words of `text`, up to any marker."""
    return next((part for part in _MARKER.split(text) if re.search(r"\w", part)), "")


def bold_label(paragraph: str) -> str | None:
    """The bold label that opens a paragraph, with any marker on either side of it."""
    found = _LABEL.match(paragraph)
    return found[0] if found else None


def opening_markers(paragraph: str) -> set[Marker]:
    """The markers in front of a paragraph's first word."""
    found = _OPENING.match(paragraph)
    return markers_in(found[0]) if found else set()
