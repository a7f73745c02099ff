"""Whether a block's output is what its Expected paragraph says."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from director.plan.model import Expected, Span
from director.plan.template import empty_variable, fill, fill_known, variables_in

_ELLIPSIS = re.compile(r"…|\.\.\.")
_WORD_EDGE = re.compile(r"[\w-]")
_DENIAL = re.compile(r"(?i)(?:\b(?:not|cannot|never|no|no longer)|n['’]t)(?: yet| currently| be| been)? \Z")
_MOST_COMPARED = 2000
_MOST_SHOWN = 60


class Match(NamedTuple):
    # Why the output falls short; empty when it doesn't.
    failure: str
    lines: list[str]
    # For an Expected fence that isn't met: its lines against the output's, marked `-`, `+` or with a space.
    diff: str = ""


def match(expected: Expected, output: str, values: Mapping[str, str], *, clipped: bool = False) -> Match:
    lines: list[str] = []
    for group in expected.groups:
        reasons = []
        for span in group:
            if name := empty_variable(span.text, values):
                return Match(f"Expected uses ${name}, which is empty", [])
            line = _find(span, output, values)
            if span.absent == (line is None) and not (span.absent and clipped):
                lines += [line] if line and line not in lines else []
                break
            denied = None if span.absent else _find(span._replace(absent=True), output, values)
            reasons.append(_reason(span, values, found=line is not None, denied=denied is not None))
            line = line or denied
        else:
            return Match(", and ".join(reasons), [line] if line else [])
    if not expected.lines:
        return Match("", lines)
    in_order = _match_lines(expected.lines, output, values)
    return in_order if in_order.failure else Match("", lines + in_order.lines)


def _match_lines(wanted: Sequence[str], output: str, values: Mapping[str, str]) -> Match:
    """Each wanted line is a whole line of the output, give or take spaces. Others may come between."""
    printed = [" ".join(line.split()) for line in output.splitlines()]
    # A `$name` that the plan doesn't have is text, as in a listing of some other program's configuration.
    if empty := next(
        (name for line in wanted for name in variables_in(line) if values.get(name) == ""), None
    ):
        return Match(f"Expected uses ${empty}, which is empty", [])
    shown, missing, position = [], [], 0
    for line in wanted:
        parts = [re.sub(r"\s+", " ", fill_known(part, values)) for part in _ELLIPSIS.split(line)]
        at = next((at for at in range(position, len(printed)) if _is_line(parts, printed[at])), None)
        shown.append("…".join(parts) if at is None else printed[at])
        if at is None:
            missing.append((shown[-1], any(_is_line(parts, text) for text in printed)))
        else:
            position = at + 1
    if not missing:
        return Match("", shown)
    text, elsewhere = missing[0]
    failure = f"the output has `{text}` out of order" if elsewhere else f"the output lacks the line `{text}`"
    return Match(failure, [], _diff(shown, printed))


def _is_line(parts: list[str], line: str) -> bool:
    if len(parts) == 1:
        return line == parts[0]
    position, end = len(parts[0]), len(line) - len(parts[-1])
    for part in parts[1:-1]:
        if (position := line.find(part, position, end)) < 0:
            return False
        position += len(part)
    return position <= end and line.startswith(parts[0]) and line.endswith(parts[-1])


def _diff(wanted: list[str], printed: list[str]) -> str:
    from difflib import unified_diff

    lines = list(unified_diff(wanted, printed[:_MOST_COMPARED], "expected", "output", lineterm="", n=2))
    shown = [line[:300] for line in lines[:_MOST_SHOWN]]
    if len(lines) > _MOST_SHOWN:
        shown.append(f"… and {len(lines) - _MOST_SHOWN:,} more lines")
    return "\n".join(shown)


def _reason(span: Span, values: Mapping[str, str], *, found: bool, denied: bool) -> str:
    text = fill(span.text, values)
    if denied:
        return f"the output has `{text}` only after a negation"
    if span.absent and not found:
        return f"the output is over 8 MB, so `{text}` can't be shown to be absent"
    return f"the output has `{text}`" if found else f"the output lacks `{text}`"


def _find(span: Span, output: str, values: Mapping[str, str]) -> str | None:
    """The first line that holds the span. The parts around each … are found in turn, to never backtrack."""
    parts = [fill(part, values) for part in _ELLIPSIS.split(span.text)]
    sources = [re.escape(part) for part in parts]
    if _WORD_EDGE.match(parts[0]):
        sources[0] = rf"{sources[0]}(?<![\w-]{sources[0]})"
    if _WORD_EDGE.match(parts[-1][-1:]):
        sources[-1] += r"(?![\w-])"
    # A number is no part of `0.75`, `1,200` or `1.2.3`, nor is `app.conf` of `app.conf.bak`.
    if number := re.match(r"\d+", parts[0]):
        sources[0] = r"(?<!\d\.)" + (r"(?<!\d,)" if len(number[0]) == 3 else "") + sources[0]
    if re.search(r"\d\Z", parts[-1]):
        sources[-1] += r"(?!\.\d|,\d{3}(?!\d))"
    if re.search(r"\w\.\w+\Z", parts[-1]):
        sources[-1] += r"(?!\.\w)"
    first, *rest = map(re.compile, sources)
    position = 0
    while position <= len(output) and (start := _search(first, span, output, position, len(output))):
        line_end = (output.find("\n", start.end()) + 1 or len(output) + 1) - 1
        found: re.Match[str] | None = start
        for pattern in rest:
            found = found and _search(pattern, span, output, found.end(), line_end)
        if found:
            return output[output.rfind("\n", 0, start.start()) + 1 : line_end]
        position = line_end + 1
    return None


def _search(pattern: re.Pattern[str], span: Span, output: str, start: int, end: int) -> re.Match[str] | None:
    """`not running` is no sign of `running`. A span that is ruled out counts wherever it stands."""
    for found in pattern.finditer(output, start, end):
        word = found.end() - len(found[0].lstrip())
        if span.absent or not found[0] or not _DENIAL.search(output, max(word - 30, 0), word):
            return found
    return None
