"""Reading one field of a line. An error names the field and never quotes it: it could hold a secret."""

import re
from functools import lru_cache
from typing import Any

from units.memory.errors import BadInput
from units.memory.ingest.redact import scrub
from units.memory.times import parse_time

Fields = dict[str, Any]
MAX_NAME = 500
UUID = re.compile(r"[0-9a-f-]{36}")


def optional_name(value: object, field: str) -> str | None:
    """A short text on one line, such as an id or a sender. A whole number will do."""
    # A transcript line has three UUIDs, and there is nothing in one to tidy.
    if value is None or (isinstance(value, str) and UUID.fullmatch(value)):
        return value
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadInput(f"`{field}` must be text")
    if len(text := str(value)) > MAX_NAME:
        raise BadInput(f"`{field}` is over {MAX_NAME} characters")
    return _tidy(text)


def name(value: object, field: str) -> str:
    found = optional_name(value, field)
    if not found or not found.strip("@#"):
        raise BadInput(f"`{field}` is missing or empty")
    return found


def speaker(value: object, field: str) -> str | None:
    """A name that may be left out, but not be empty."""
    return None if value is None else name(value, field)


def time(value: object, field: str) -> int:
    try:
        return parse_time(value)
    except BadInput as error:
        raise BadInput(f"`{field}` is {'missing' if value is None else 'not a time'}: {error}") from None


def flag(value: object, field: str) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "1", "false", "0", "none", ""):
        raise BadInput(f"`{field}` must be true or false")
    return word in ("true", "1")


def choice(value: object, field: str, options: tuple[str, ...]) -> str | None:
    word = optional_name(value, field)
    if word and word.lower() not in options:
        raise BadInput(f"`{field}` must be one of {', '.join(options)}")
    return word and word.lower()


@lru_cache(maxsize=4096)
def _tidy(text: str) -> str | None:
    return " ".join(scrub(text).split()) or None
