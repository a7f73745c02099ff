"""Whether a block's output is what its Expected paragraph says."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from director.plan.model import Expected, Span
from director.plan.template import empty_variable, fill

_ELLIPSIS = re.compile(r"…|\.\.\.")
_WORD_EDGE = re.compile(r"[\w-]")


class Match(NamedTuple):
    # Why the output falls short; empty when it doesn't.
    failure: str
    lines: list[str]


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
            reasons.append(_reason(span, values, found=line is not None))
        else:
            return Match(", and ".join(reasons), [line] if line else [])
    return Match("", lines)


def _reason(span: Span, values: Mapping[str, str], *, found: bool) -> str:
    text = fill(span.text, values)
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
    first, *rest = map(re.compile, sources)
    position = 0
    while position <= len(output) and (start := first.search(output, position)):
        line_end = (output.find("\n", start.end()) + 1 or len(output) + 1) - 1
        found: re.Match[str] | None = start
        for pattern in rest:
            found = found and pattern.search(output, found.end(), line_end)
        if found:
            return output[output.rfind("\n", 0, start.start()) + 1 : line_end]
        position = line_end + 1
    return None
