"""Reading a condition: `CAUSE=oom`, `CAUSE=oom or disk`, `CAUSE!=none`, and `### Otherwise`."""

import re

from director.plan.model import Branch, Condition

_VALUE = r"""(?:["“]([^"”]*)["”]|['‘]([^'’]*)['’]|([^\s`*]*))"""
_FIRST = re.compile(rf"[^\w]*([A-Za-z_]\w*)`?(!?=)`?{_VALUE}")


def read_condition(text: str, line: int) -> tuple[Condition, str] | None:
    """The condition that a text opens with, and the rest of the text."""
    found = _FIRST.match(text)
    if not found:
        return None
    name, negated = found[1], found[2] == "!="
    values = [_value(found)]
    # `A=x or A=y` may repeat its name. `A!=x or A!=y` would always hold, so it is not read.
    again = "" if negated else rf"(?:{name}`?=`?)?"
    alternative = re.compile(rf"[`*]*\s+or\s+[`*]*{again}(?![^\s\"']*[=|,]\S){_VALUE}")
    while more := alternative.match(text, found.end()):
        values.append(_value(found := more))
    return Condition(name, tuple(values), line, negated), text[found.end() :]


def read_conditions(text: str, line: int) -> Branch:
    """`A=1 and B!=2`, with nothing else in the text. Empty if it is not so."""
    conditions, rest = [], f" and {text}"
    while rest.strip():
        joint = re.match(r"\s+and\s+(?=\$?\w)", rest)
        found = joint and read_condition(rest[joint.end() :], line)
        if not found or any(re.search(r"^[=~$]|[|,]", value) for value in found[0].values):
            return ()
        conditions.append(found[0])
        rest = found[1]
    return tuple(conditions)


def is_otherwise(heading: str) -> bool:
    return bool(re.match(r"(?i)\W*otherwise\b", heading))


def none_of(conditions: Branch, line: int) -> Branch:
    return tuple(it._replace(line=line, negated=not it.negated, otherwise=True) for it in conditions)


def _value(found: re.Match[str]) -> str:
    double, single, bare = found.groups()[-3:]
    return double or single or (bare or "").rstrip(":,")
