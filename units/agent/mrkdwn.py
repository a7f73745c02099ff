"""Turns a model's Markdown into Slack messages: mrkdwn, escaped, and short enough to post."""

import html
import re
from collections import deque
from collections.abc import Iterator

from units.agent import tables

# Slack splits a message itself at about 4,000 characters, wherever that falls.
LIMIT = 3800
FENCE = "```"

_OPENING = re.compile(r"(\s*)(`{3,}(?=[^`]*$)|~{3,})")
# Models also open a block at the end of a sentence. Only its language tells that from talk about fences.
_LATE_OPENING = re.compile(r"([^`]*[^`\s])\s*(```\w[\w+#.-]*)\s*")
_INLINE = re.compile(
    r"(?P<kept>```.+?```|`[^`]+`)"
    r"|!?\[(?P<label>[^\[\]]*)\]\((?P<url>[^\s()]+(?:\([^\s()]*\))?)\)"
    r"|\*\*\*(?P<both>[^\s*](?:[^*]*[^\s*])?)\*\*\*"
    r"|(?<![\w*])\*\*(?P<bold>[^\s*](?:[^*]*[^\s*])?)\*\*(?!\w)"
    r"|(?<![\w*])\*(?P<italic>[^\s*](?:[^*]*[^\s*])?)\*(?![\w*])"
    r"|~~(?P<struck>[^~]+)~~"
)
_STYLES = {"both": "*_{}_*", "bold": "*{}*", "italic": "_{}_", "struck": "~{}~"}


def to_messages(markdown: str, notes: tuple[str, ...] = (), limit: int = LIMIT) -> list[str]:
    """The text, then each note in italics. A code block is split only if no message could hold it."""
    pieces = []
    for is_code, text in _blocks(markdown):
        if is_code:
            room = limit - 2 * len(FENCE) - 2
            pieces += [f"{FENCE}\n{part}\n{FENCE}" for part in _cut(_escape(text), room)]
        else:
            pieces += _cut(_escape(_prose(text)), limit)
    pieces += [f"\n_{_escape(note)}_" for note in notes]

    messages: list[str] = []
    for piece in pieces:
        if messages and len(messages[-1]) + 1 + len(piece) <= limit:
            messages[-1] += f"\n{piece}"
        else:
            messages.append(piece)
    return [message.strip("\n") for message in messages if message.strip()]


def _blocks(markdown: str) -> Iterator[tuple[bool, str]]:
    """Prose lines, and whole code blocks without their fences. An unclosed block runs to the end."""
    lines = deque(markdown.replace("\r\n", "\n").split("\n"))
    while lines:
        line = lines.popleft()
        if lines and tables.starts_table(line, lines[0]):
            yield from _table(line, lines)
            continue
        if late := _LATE_OPENING.fullmatch(line):
            yield False, late[1]
            line = late[2]
        if not (opening := _OPENING.match(line)):
            yield False, line
            continue
        indent, fence = opening.groups()
        code = []
        while lines:
            inner = lines.popleft()
            if inner.strip().startswith(fence) and not inner.strip().strip(fence[0]):
                break
            code.append(inner.removeprefix(indent))
            # And they close one at the end of its last line.
            if fence == FENCE and inner.endswith(FENCE) and inner.count("`") == len(FENCE):
                code[-1] = code[-1].removesuffix(FENCE)
                break
        yield True, _disarmed("\n".join(code))


def _table(heading: str, lines: deque[str]) -> Iterator[tuple[bool, str]]:
    """Takes the table's rule and rows from `lines`."""
    lines.popleft()
    rows = [tables.cells(heading)]
    while lines and "|" in lines[0]:
        rows.append(tables.cells(lines.popleft()))
    if columns := tables.as_columns(rows):
        yield True, _disarmed(columns)
    else:
        yield from ((False, line) for line in tables.as_list(rows))


def _disarmed(code: str) -> str:
    """Slack has no longer fence to quote a shorter one with; a zero-width space disarms it."""
    return re.sub(r"(?<=``)`", "\u200b`", code)


def _prose(line: str) -> str:
    if heading := re.match(r"#{1,6}\s+(\S.*)", line):
        return f"*{_inline(heading[1].replace('**', '').rstrip())}*"
    return _inline(re.sub(r"^(\s*)[*+-] ", r"\1• ", line))


def _inline(text: str) -> str:
    def convert(match: re.Match[str]) -> str:
        if match["kept"]:
            return match["kept"]
        if url := match["url"]:
            # The address stays in sight, so that a label can't disguise it.
            return url if match["label"] in ("", url) else f"{match['label']} ({url})"
        style = str(match.lastgroup)
        return _STYLES[style].format(_inline(match[style]))

    return _INLINE.sub(convert, text)


def _escape(text: str) -> str:
    """Every ping is written in angle brackets: <!channel>, <@U…>, <!subteam^…>."""
    return html.escape(text, quote=False)


def _cut(text: str, room: int) -> Iterator[str]:
    """Parts that fit, cut at a line's end, else after a space, else anywhere but inside an entity."""
    while len(text) > room:
        head = text[:room]
        if (end := head.rfind("\n")) > 0:
            head, text = head[:end], text[end + 1 :]
        else:
            head = head[: head.rfind(" ") + 1] or re.sub(r"&[a-z]*$", "", head)
            text = text[len(head) :]
        yield head
    yield text
