"""Markdown as a flat list of headings, paragraphs and fences, each with its source lines."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from director.plan.commonmark import HIDING_END, MAX_DEPTH, Token, parse_blocks
from director.plan.diagnostics import Refusal
from director.plan.inline import with_emoji
from director.plan.source import Source

MAX_HEADING = 1000

# Lines that frame text and say nothing: HTML tags, and the first line of a GitHub alert.
_FRAME = re.compile(r"\[![A-Za-z]+\]|(?:</?[a-zA-Z][^<>]*>\s*)+")
_SUMMARY = r"(?i)(?:<details[^<>]*>\s*)?<summary[^<>]*>(.*)|</details>"
_RECORD_LINE = re.compile(r"[*_]*(?:→|->)[\s*_]*live\s+state", re.I)
_MID_SENTENCE = re.compile(r"\b(?:no|an?|the|any|each|every|with|without|and|or|of|is|are|marked)$", re.I)
_CUE_LINE = re.compile(r"[*_]*(?:Expected\b|Answers[*_]*:[*_ ]*`|[✔✅✓🔴💥])")


class Heading(NamedTuple):
    line: int
    level: int
    text: str


class Paragraph(NamedTuple):
    line: int
    text: str
    quoted: bool
    # How many list items it is in.
    listed: int


class Fence(NamedTuple):
    line: int
    end: int
    info: str
    code: str
    nested: bool


class Hidden(NamedTuple):
    """An HTML comment or indented code: nothing in it is read."""

    line: int
    end: int


class Summary(NamedTuple):
    """The title of a <details>; with no text, its end."""

    line: int
    text: str


Node = Heading | Paragraph | Fence | Hidden | Summary


def read_nodes(source: Source, take: Callable[[Node], None]) -> None:
    """Hands on each node as it is parsed, so that a plan past a limit is refused with the rest unread."""
    skipped = front_matter(source.lines)

    def convert(token: Token) -> None:
        for node in nodes_of(source, token):
            take(node)

    parse_blocks(source.lines[skipped:], skipped + 1, convert)


def nodes_of(source: Source, token: Token) -> Iterator[Node]:
    line, depth = token.line, token.quotes + token.items
    content = with_emoji(token.text) if token.kind in ("heading", "paragraph") else token.text
    if depth > MAX_DEPTH:
        message = f"quotes and lists are nested over the limit of {MAX_DEPTH} deep"
        raise Refusal(source.error(line, message, "Flatten them."))
    if token.kind == "fence":
        if not is_closed(token):
            fix = f"End it with a line of {token.marker}, indented like its first line."
            raise Refusal(source.error(line, "unclosed code fence", fix))
        yield Fence(line, token.end, token.info, content, bool(depth))
    elif token.kind in ("html", "indented"):
        if token.kind == "html" and not HIDING_END.search(content):
            raise Refusal(source.error(line, "this HTML comment or tag is never closed", "Close it."))
        yield Hidden(line, token.end)
    else:
        # A rule typed straight under "Expected: …" makes it a heading, which would drop the check.
        underlined_cue = token.marker == "-" and (_CUE_LINE.match(content) or _RECORD_LINE.match(content))
        if token.kind == "heading" and not (depth or underlined_cue):
            yield _heading(source, line, token.level, content)
        else:
            yield from _paragraphs(line, content, bool(token.quotes), token.items)


def is_closed(fence: Token) -> bool:
    # A forgotten closer is usually supplied by the next block's, so another opener inside counts too.
    swallowed = fence.marker in fence.text and re.search(
        rf"^ {{0,3}}{fence.marker}[A-Za-z][^`\n]*$", fence.text, re.M
    )
    return not swallowed and fence.end - fence.line == fence.text.count("\n") + 1


def front_matter(lines: list[str]) -> int:
    if len(lines) > 2 and lines[0].rstrip() == "---" and re.match(r"[\w\"'-]+\s*:|---", lines[1]):
        for number, line in enumerate(lines[1:], 2):
            if line.rstrip() in ("---", "..."):
                return number
    return 0


def _heading(source: Source, line: int, level: int, text: str) -> Heading:
    if len(text) > MAX_HEADING:
        message = f"this heading is over the limit of {MAX_HEADING:,} characters"
        raise Refusal(source.error(line, message, "Shorten it."))
    return Heading(line, level, " ".join(text.split()))


def _paragraphs(line: int, content: str, quoted: bool, listed: int) -> Iterator[Node]:
    """One paragraph, or several where a cue opens a line with no blank line before it."""
    start, held = line, list[str]()
    if "<summary" in content:
        content = re.sub(r"(?is)<summary\b.{0,1000}?</summary>", _on_one_line, content)
    for number, text in enumerate(map(str.strip, content.split("\n")), line):
        if text.startswith("<") and (found := re.fullmatch(_SUMMARY, text)):
            if held:
                yield Paragraph(start, " ".join(held), quoted, listed)
                held = []
            title = " ".join(re.sub(r"<[^<>]*>", " ", found[1] or "").split())
            if title or found[1] is None:
                yield Summary(number, title)
            continue
        if not text or _FRAME.fullmatch(text):
            continue
        if held and _opens_anew(text, held[-1]):
            yield Paragraph(start, " ".join(held), quoted, listed)
            held = []
        if not held:
            start = number
        held.append(text)
    if held:
        yield Paragraph(start, " ".join(held), quoted, listed)


def _on_one_line(found: re.Match[str]) -> str:
    return found[0].replace("\n", " ") + "\n" * found[0].count("\n")


def _opens_anew(line: str, previous: str) -> bool:
    if not _CUE_LINE.match(line):
        return bool(_RECORD_LINE.match(line))
    # A missed gate costs more than a needless one, so it gets the benefit of the doubt.
    if line.lstrip("*_").startswith(("🔴", "💥")):
        return not _MID_SENTENCE.search(previous[-20:])
    return previous[-1] in ".:!?`*)"
