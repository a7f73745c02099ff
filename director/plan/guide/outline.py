"""A guide's headings, paragraphs and fences. Where a plan would be refused, only the one fence is spoilt."""

import re
import textwrap
from dataclasses import dataclass

from director.plan.commonmark import HIDING_END, MAX_DEPTH, Token, parse_blocks
from director.plan.diagnostics import Refusal
from director.plan.fences import OTHER_SHELLS, SHELLS, words_of
from director.plan.markdown import Node, front_matter, is_closed, nodes_of
from director.plan.source import Source

MAX_MENDED = 1000

_FENCE_LINE = re.compile(r"([ \t>]*(?:(?:[-+*]|\d+[.)])[ \t]+)*)(`{3,}(?=[^`]*$)|~{3,})[ \t]*(.*)")
_SHELLS = (*SHELLS, *OTHER_SHELLS, "shell-console", "bash-script", "azure-cli-interactive", "cloudshell-bash")


@dataclass(frozen=True, slots=True)
class Listing:
    """A fence. `end` is its last line."""

    line: int
    end: int
    info: str
    code: str
    # What is wrong with it as a fence.
    fault: str = ""
    # Whether it is one only to a lenient reader, as when it is indented under a `!!! note`.
    mended: bool = False
    # Whether it is an example, in another fence that was too short to hold it.
    is_example: bool = False

    @property
    def language(self) -> str:
        """Also from `{.bash}`, `bash:setup.sh`, `{code-block} bash` and `bash{1,3}`."""
        info = re.sub(r"^\{code(?:-block|-cell)?\}", "", self.info)
        found = re.match(r"[\s{.]*(?:language-)?([\w-]+)(?![\w-]|\s*[=\"])", info)
        return found[1].lower() if found else words_of(info)[0].name

    @property
    def is_shell(self) -> bool:
        return self.language in _SHELLS


class _Irregular(Exception):
    def __init__(self, line: int, *, closable: bool) -> None:
        self.line, self.closable = line, closable


def read_outline(source: Source) -> list[Node | Listing]:
    """Each irregular fence is taken out by hand, and the text is parsed again from the block that held it."""
    lines, start = list(source.lines), front_matter(source.lines)
    tokens: list[Token] = []
    taken_out: list[Listing] = []

    def take(token: Token) -> None:
        if token.quotes + token.items > MAX_DEPTH:
            next(nodes_of(source, token))
        if token.kind == "fence" and not is_closed(token):
            raise _Irregular(token.line, closable=False)
        if token.kind == "html" and not HIDING_END.search(token.text):
            raise _Irregular(token.line, closable=False)
        if token.kind in ("paragraph", "indented") and ("```" in token.text or "~~~" in token.text):
            for number in range(token.line, token.end + 1):
                if _FENCE_LINE.fullmatch(lines[number - 1]):
                    raise _Irregular(number, closable=True)
        tokens.append(token)

    for _ in range(MAX_MENDED):
        try:
            parse_blocks(lines[start:], start + 1, take)
        except _Irregular as irregular:
            found = _take_out(lines, irregular.line, closable=irregular.closable)
            end = found[0].end if found else irregular.line
            lines[irregular.line - 1 : end] = [""] * (end - irregular.line + 1)
            taken_out += found
            while tokens and tokens[-1].quotes + tokens[-1].items:
                tokens.pop()
            start = tokens.pop().line - 1 if tokens else front_matter(source.lines)
        else:
            nodes = [node for token in tokens for node in _nodes(source, token)]
            return sorted([*nodes, *taken_out], key=lambda node: node.line)
    message = f"over {MAX_MENDED:,} fences here are unclosed or indented too far"
    raise Refusal(source.error(0, message, "Split the file, or mend them."))


def _nodes(source: Source, token: Token) -> list[Node | Listing]:
    if token.kind == "fence":
        return [Listing(token.line, token.end, token.info, token.text)]
    return list(nodes_of(source, token._replace(text=token.text[:1000]) if token.level else token))


def _take_out(lines: list[str], line: int, *, closable: bool) -> list[Listing]:
    """The fence that opens on this line, as its author saw it, and then any that it holds."""
    opener = _FENCE_LINE.fullmatch(lines[line - 1])
    if not opener:
        return []
    outer = Listing(line, line, opener[3].strip(), "")
    marks = (
        (number, found)
        for number in range(line + 1, len(lines) + 1)
        if (found := _FENCE_LINE.fullmatch(lines[number - 1])) and found[2].startswith(opener[2])
    )
    after, following = next(marks, (len(lines) + 1, None))
    if following and not following[3].strip():
        # A closer with no opener reads as an opener, and what follows it is prose.
        if not outer.info and not closable:
            return []
        fault = "" if closable else "its lines are not all indented like its first, so it ends early"
        return [Listing(line, after, outer.info, _code(lines, line, after, opener[1]), fault, mended=True)]

    heredoc = re.search(r"<<-?\s*['\"]?\w", "\n".join(lines[line : after - 1]))
    if following and (heredoc or outer.language in ("markdown", "md", "mdx", "text")):
        opened, inner = [(after, following)], list[Listing]()
        for number, found in marks:
            if found[3].strip():
                opened.append((number, found))
            elif opened:
                first, mark = opened.pop()
                code = _code(lines, first, number, mark[1])
                inner.append(Listing(first, number, mark[3].strip(), code, is_example=True))
            else:
                code, fault = (
                    _code(lines, line, number, opener[1]),
                    "it holds another fence of the same length",
                )
                return [Listing(line, number, outer.info, code, fault, mended=True), *inner]
    if not outer.info:
        return []
    end = next((number for number in range(line + 1, after) if not lines[number - 1].strip(" \t>")), after)
    return [
        Listing(line, end - 1, outer.info, _code(lines, line, end, opener[1]), "it is never closed", True)
    ]


def _code(lines: list[str], opener: int, closer: int, prefix: str) -> str:
    inside = [re.sub(rf"^(?:\s*>){{0,{prefix.count('>')}}}", "", text) for text in lines[opener : closer - 1]]
    return textwrap.dedent("".join(f"{text}\n" for text in inside))
