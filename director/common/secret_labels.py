"""Secrets that output gives away by their name: `NAME=value` and `name: value`."""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from director.common.secret_shapes import PATH, is_secret_name

# A label, with what stands before it on its line, fits in the context that a stream keeps.
_LONGEST_NAME = 100
_LONGEST_INDENT = 100
# How much of a value, and of the text after it, decides whether it is a secret and where it ends.
_LOOKS_AHEAD = 120

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-."
# How a secret's name may end, by the word to look for. `is_secret_name` has the last word.
_NAME_ENDS = {
    "secret": r"[\w-]{0,40}",
    "token": "",
    "pass": "(?:word|wd|phrase)?",
    "key": "",
    "pw": "d?",
}
_SEPARATOR = r"""(\\?["'])?[ \t]{0,40}(=>|=(?![=~])|:(?=[ \t])|(?<=["']):)[ \t]{0,40}"""
_OPENS_LINE = r"(?:\A|[\r\n])[ \t]*(?:[-+] ?)?\Z"

_IN_SINGLE_QUOTES = r"((?:[^'\r\n]++|'\\''|'')*+)"
_IN_DOUBLE_QUOTES = r'((?:[^"\\\r\n]++|\\.?)*+)'
_QUOTED = {
    "'": _IN_SINGLE_QUOTES,
    '"': _IN_DOUBLE_QUOTES,
    "$'": r"((?:[^'\\\r\n]++|\\.?)*+)",
    # JSON inside JSON.
    '\\"': r'((?:[^"\\\r\n]++|\\(?!"))*+)',
}
# Without quotes, a value ends where the next setting starts. `env` and YAML give it the rest of its line.
_NEXT_SETTING = r"[\w.-]{1,60}="
_REST_OF_LINE = rf"((?:[^ \t\r\n]++|[ \t]{{1,40}}+(?!{_NEXT_SETTING}|\s|\Z))*+)"
_ONE_WORD = rf"((?:[^\s&;,\\]++|\\.?|[&;,](?!{_NEXT_SETTING}|\s|\Z))*+)"

# What stands in a secret's place: a variable, a gap, a mask, a path, or a word on how it is.
_STATES = (
    "true|false|yes|no|on|off|none|null|nil|empty|unset|set|not|present|missing|stored|removed|ok|changed|"
    "unchanged|valid|invalid|expired|required|denied|enabled|disabled|failed|value|password(?= )"
)
_STAND_IN = (
    rf"\$(?:[({{]|[A-Z_][A-Z_0-9]*(?![\w$]))|\{{\{{|<[\w -]+>|\*{{3}}|•|…|\.{{3}}|\[REDACTED|\(\w[\w ]*\)"
    rf"|(?:[{{\[]\s*[\]}}]?|[|>][-+]?|—|-)(?:\s|\Z)|[{{\[]\"|{PATH}"
    rf"|(?i:{_STATES})(?=[\s,;.)}}\]`'\"]*(?:\s|\Z))"
)
_COUNT = r"\d{1,7}(?=[,;.)}\]]*(?:\s|\Z))"
# In mid-line, as in `cannot read the secret: permission denied`.
_PROSE = r"[A-Za-z][a-z]{0,19},? [A-Za-z]"

_compiled = cache(re.compile)


class Labelled(NamedTuple):
    """Places in a text."""

    name: int
    after_label: int
    start: int
    end: int
    is_secret: bool


def labelled_secrets(text: str) -> Iterator[Labelled]:
    return (found for found in _labelled(text) if found.is_secret)


def undecided_from(text: str, start: int) -> int:
    """The first place, from `start` on, where more text could make a value a secret, or make one longer."""
    last_line = max(text.rfind("\n"), text.rfind("\r"), 0)
    for found in _labelled(text[last_line:]):
        decided_at = (found.end if found.is_secret else found.start) + _LOOKS_AHEAD
        if last_line + decided_at > len(text):
            return max(last_line + found.after_label, start)
    return len(text)


def _labelled(text: str) -> Iterator[Labelled]:
    if "=" not in text and ":" not in text:
        return
    word_end = 0
    for name_end, label in _labels(text):
        before = text[max(name_end - _LONGEST_NAME, 0) : name_end]
        name = before[len(before.rstrip(_NAME_CHARACTERS)) :]
        name_start, after_label = name_end - len(name), label.end()
        opener = text[max(name_start - 1, 0) : name_start]
        # `/etc/passwd: …` is about a file, `$TOKEN = …` is a comparison, and test runners print `PASS: …`.
        if opener in ("/", "$") or (name, label[2]) == ("PASS", ":") or not is_secret_name(as_variable(name)):
            continue
        quote = next((each for each in _QUOTED if text.startswith(each, after_label)), "")
        indent = text[max(name_start - _LONGEST_INDENT, 0) : name_start]
        if quote:
            pattern = _QUOTED[quote]
        elif opener in _QUOTED and not label[1] and label[2] == "=":
            pattern = _QUOTED[opener]
        elif _compiled(_OPENS_LINE).search(indent):
            pattern = _REST_OF_LINE
        elif after_label < word_end:
            continue
        else:
            pattern = _ONE_WORD
        start = after_label + len(quote)
        end = _end_of(pattern, text, start)
        is_secret = _is_secret(name, text[start : min(end, start + _LOOKS_AHEAD)])
        if pattern == _ONE_WORD:
            word_end = end
            if label[2] == ":" and _compiled(_PROSE).match(text, start):
                is_secret = False
        yield Labelled(name_start, after_label, start, end, is_secret)


def _labels(text: str) -> list[tuple[int, re.Match[str]]]:
    """Where each likely name ends, and its separator."""
    # As long as the text, which `text.lower()` may not be.
    lowered = text.encode("ascii", "replace").lower().decode()
    labels = {}
    for word, rest in _NAME_ENDS.items():
        if word in lowered:
            for name in _compiled(f"{word}{rest}(?={_SEPARATOR})").finditer(lowered):
                if separator := _compiled(_SEPARATOR).match(text, name.end()):
                    labels[name.end()] = separator
    return sorted(labels.items())


def _end_of(pattern: str, text: str, start: int) -> int:
    found = _compiled(pattern).match(text, start)
    return found.end() if found else start


def as_variable(name: str) -> str:
    """`x-api-key`, `clientSecret` and `spring.datasource.password`, as a shell would name them."""
    if not name.lower().endswith(".key"):
        name = name.rpartition(".")[2]
    return re.sub(r"[-.]|(?<=[a-z])(?=[A-Z][a-z])", "_", name.lstrip("-"))


def _is_secret(name: str, value: str) -> bool:
    if not value or _compiled(_STAND_IN).match(value):
        return False
    # `max_token=4096` and `PASS=12` count things, but a password may be a PIN.
    return not _compiled(_COUNT).match(value) or bool(re.search("(?i)passw|passp|_pass|pw", name))
