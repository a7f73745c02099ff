"""`$NAME` and `${NAME}` in an Expected span or a recorded value. Nothing else is expanded."""

import re
from collections.abc import Mapping

from director.plan.script import NAME

_VARIABLE = re.compile(rf"\$(?:({NAME})|\{{({NAME})\}})")
# `$${NAME}` stands for a literal `${NAME}`.
_BRACED = re.compile(rf"(\$?)\$\{{({NAME})\}}")


def variables_in(template: str) -> list[str]:
    return [bare or braced for bare, braced in _VARIABLE.findall(template)]


def braced_variables(text: str) -> list[str]:
    """Those that a `template` fence names. A bare `$host` there belongs to the file's own language."""
    return [name for escaped, name in _BRACED.findall(text) if not escaped]


def fill_braced(text: str, values: Mapping[str, str]) -> str:
    return _BRACED.sub(lambda found: found[0][1:] if found[1] else values[found[2]], text)


def escape_braced(text: str) -> str:
    """The template that gives this very text."""
    return _BRACED.sub(lambda found: f"${found[0]}", text)


def sole_variable(template: str) -> str | None:
    found = _VARIABLE.fullmatch(template)
    return (found[1] or found[2]) if found else None


def empty_variable(template: str, values: Mapping[str, str]) -> str | None:
    return next((name for name in variables_in(template) if not values.get(name)), None)


def fill(template: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], ""), template)


def fill_known(template: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), template)
