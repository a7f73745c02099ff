"""CommonMark's blocks as mistune parses them, flattened, each with its source lines.

mistune keeps no line numbers, and copies a quote or list item loosely: it turns tabs into spaces, and lets an
unindented line into a fence. So those two are cut out here, a line for a line, and handed back to it.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from mistune import BlockParser, BlockState

MAX_DEPTH = 20
HIDING_END = re.compile(r"-->|</(?:pre|script|style|textarea)>", re.I)

_HIDING_HTML = r"^ {0,3}<(?:!--|(?i:pre|script|style|textarea)(?=[\s>]|$))"
_QUOTE = re.compile(r" *>")
_INTERRUPTS = [
    "blank_line",
    "thematic_break",
    "fenced_code",
    "list",
    "raw_html",
    "atx_heading",
    "block_quote",
]
# Opens a line that goes on with a paragraph though it lacks the `>` or the indent. No plan holds a NUL.
_LAZY = "\0"


class Token(NamedTuple):
    kind: Literal["heading", "paragraph", "fence", "html", "indented"]
    line: int
    end: int
    text: str
    # How many quotes and list items it is in.
    quotes: int
    items: int
    level: int = 0
    # A fence's opening run, or the character that underlines a heading.
    marker: str = ""
    info: str = ""


def parse_blocks(lines: Sequence[str], first: int, take: Callable[[Token], None]) -> None:
    """`first` is the number of the first line. Each block is handed on as soon as it is whole."""
    state = _State()
    state.line, state.take = first, take
    state.process("\n".join(lines) + "\n")
    _parser().parse(state)
    state.hand_on()


class _State(BlockState):
    """Holds only its latest token, which is all that mistune looks back at."""

    take: Callable[[Token], None]
    line = 1
    quotes = items = _counted = 0
    in_paragraph = False

    def line_at(self, offset: int) -> int:
        self.line += self.src.count("\n", self._counted, offset) - self.src.count("\n", offset, self._counted)
        self._counted = offset
        return self.line

    def append_token(self, token: dict[str, Any]) -> None:
        self.hand_on()
        token["line"] = self.line_at(self.cursor)
        self.tokens.append(token)
        self.in_paragraph = token["type"] == "paragraph"

    def add_paragraph(self, text: str) -> None:
        if self.tokens and self.tokens[-1]["type"] == "paragraph":
            self.tokens[-1]["text"] += text
        else:
            self.append_token({"type": "paragraph", "text": text})

    def hand_on(self) -> None:
        if not self.tokens:
            return
        token = self.tokens.pop()
        kind, line, attributes = token["type"], token["line"], token.get("attrs", {})
        self.in_paragraph = kind == "paragraph"
        if kind in ("paragraph", "heading"):
            text, level = token["text"].replace(_LAZY, "").strip(" \t\n"), attributes.get("level", 0)
            marker = " =-"[level] if token.get("style") == "setext" else ""
            end = line + text.count("\n") + bool(marker)
            self.take(Token(kind, line, end, text, self.quotes, self.items, level, marker))
        elif token.get("style") == "fenced":
            end, info = self.line_at(self.cursor - 1), attributes.get("info", "")
            self.take(
                Token("fence", line, end, token["raw"], self.quotes, self.items, 0, token["marker"], info)
            )
        elif "raw" in token:
            end = line + token["raw"].rstrip().count("\n")
            hidden: Literal["html", "indented"] = "html" if kind == "block_html" else "indented"
            self.take(Token(hidden, line, end, token["raw"], self.quotes, self.items))


class _Parser(BlockParser):
    SPECIFICATION = BlockParser.SPECIFICATION | {
        # A non-breaking space may follow the #s; and `# | Question` is a table with no outer pipes.
        "atx_heading": r"^ {0,3}(?!#[^\S\n]*\|)(?P<atx_1>#{1,6})(?P<atx_2>[ \t]*|[ \t\xa0\u202f].*)$",
        "setex_heading": r"^ {0,3}(?P<setext_1>[=-])(?P=setext_1)*[ \t]*$",
        "fenced_code": r"^(?P<fenced_1> {0,3})(?P<fenced_2>`{3,}(?=[^`\n]*$)|~{3,})[ \t]*(?P<fenced_3>.*)$",
        # Only comments and the like hide what follows, so a fence straight after <details> is still read.
        "raw_html": _HIDING_HTML,
        "block_html": _HIDING_HTML,
    }

    # mistune's own order takes a blank line of four spaces for code, and so joins two paragraphs.
    DEFAULT_RULES = ("blank_line", *BlockParser.DEFAULT_RULES[:-1])

    def _parse_indent_code_fast(self, state: BlockState) -> int | None:
        indented = state.src[state.cursor] in " \t" and state.get_line(state.cursor).strip()
        return super()._parse_indent_code_fast(state) if indented else None

    def parse_atx_heading(self, m: re.Match[str], state: BlockState) -> int:
        # mistune trims closing #s in quadratic time.
        text = m["atx_2"].strip()
        bare = text.rstrip("#")
        text = bare.rstrip() if not bare or bare[-1] in " \t" else text
        state.append_token({"type": "heading", "text": text, "attrs": {"level": len(m["atx_1"])}})
        return m.end() + 1

    def parse_fenced_code(self, m: re.Match[str], state: BlockState) -> int | None:
        end = super().parse_fenced_code(m, state)
        # As written: mistune drops the backslash of `with="sh -c \"…\""`.
        state.tokens[-1]["attrs"] = {"info": m["fenced_3"].strip()}
        return end

    def parse_raw_html(self, m: re.Match[str], state: BlockState) -> int:
        found = (re.compile("-->") if "<!" in m[0] else HIDING_END).search(state.src, m.start())
        end = state.find_line_end_at(found.end()) if found else state.cursor_max
        state.append_token({"type": "block_html", "raw": state.get_text(end)})
        return end

    def parse_ref_link(self, m: re.Match[str], state: BlockState) -> int | None:
        if state.tokens and state.tokens[-1]["type"] == "paragraph":
            return state.append_paragraph()
        if end := super().parse_ref_link(m, state):
            state.append_token({"type": "definition"})
        return end

    def parse_block_quote(self, m: re.Match[str], state: Any) -> int:
        def inside(line: str) -> str | None:
            marker = _QUOTE.match(line)
            return _dedent(line[marker.end() :], 1, marker.end())[0] if marker else None

        return self._container(state, inside(state.get_line(state.cursor)) or "", inside, quote=True)

    def parse_list(self, m: re.Match[str], state: Any) -> int:
        """One item: which list it belongs to doesn't matter here."""
        bullet, rest = m["list_1"] + m["list_2"], m["list_3"] + "\n"
        may_interrupt = rest.strip() and (len(m["list_2"]) == 1 or int(m["list_2"][:-1]) == 1)
        if not may_interrupt and (end := state.append_paragraph()):
            return int(end)
        gap = _dedent(rest, 5, len(bullet))[1]
        gap = gap if rest.strip() and gap < 5 else 1
        width = len(bullet) + gap

        def inside(line: str) -> str | None:
            text, removed = _dedent(line, width, 0)
            return text if removed == width or not line.strip() else None

        if not rest.strip() and not state.get_line(m.end() + 1).strip():
            state.append_token({"type": "empty_item"})
            return m.end() + 1
        return self._container(state, _dedent(rest, gap, len(bullet))[0], inside, quote=False)

    def _container(
        self, state: _State, first: str, inside: Callable[[str], str | None], *, quote: bool
    ) -> int:
        state.hand_on()
        start, lines, probes = state.line_at(state.cursor), [first], 0
        position = state.find_line_end()
        while line := state.get_line(position):
            text = line if line.startswith(_LAZY) else inside(line)
            if text is None:
                if self.compile_sc(_INTERRUPTS).match(line) or not lines[-1].strip():
                    break
                # Each probe parses the lines so far, so after many the answer is taken to stay the same.
                unsure = not lines[-1].startswith(_LAZY) and (probes := probes + 1) < 20
                if unsure and not self._child(state, lines, start, quote, lambda token: None).in_paragraph:
                    break
                text = _LAZY + line
            lines.append(text)
            position += len(line)
        state.in_paragraph = self._child(state, lines, start, quote, state.take).in_paragraph
        return position

    def _child(
        self, state: _State, lines: list[str], start: int, quote: bool, take: Callable[[Token], None]
    ) -> _State:
        child = _State(state)
        child.line, child.take = start, take
        child.quotes, child.items = state.quotes + quote, state.items + (not quote)
        child.process("".join(lines))
        too_deep = child.quotes + child.items > MAX_DEPTH
        self.parse(child, [rule for rule in self.rules if not (too_deep and rule in ("list", "block_quote"))])
        child.cursor = child.cursor_max
        child.hand_on()
        return child


def _dedent(line: str, columns: int, start: int) -> tuple[str, int]:
    """The line less up to so many columns of indent, and how many went. It begins at column `start`."""
    removed = index = 0
    while removed < columns and line[index : index + 1] in (" ", "\t"):
        removed += 1 if line[index] == " " else 4 - (start + removed) % 4
        index += 1
    return " " * (removed - columns) + line[index:], min(removed, columns)


@cache
def _parser() -> _Parser:
    return _Parser()
