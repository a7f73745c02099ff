"""Text as the search index sees it. Messages and queries go through the same steps.

The index keeps no text, and can drop a row only when given the same words again. So a change to what these
functions return needs a new format, which builds the index afresh.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache

# Scripts written without spaces, and the emoji that SQLite's tokenizer would glue to a word beside them.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U0001f000-\U0003ffff"
)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_JSON_ESCAPE = re.compile(r'\\([nrt"\\])')
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_AFTER_ESCAPE = re.compile(r"\\[nrt](\w+)")
# Between the words of `refreshShippingQuote` or `HTTPServer`. A longer run than any name is data.
_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_MAY_HAVE_HUMP = re.compile("[A-Z](?<=[A-Za-z0-9][A-Z])")
_NAME = re.compile("[A-Za-z0-9]+")
_LONGEST_NAME = 60


def readable(text: str, kind: str) -> str:
    """A tool call's arguments are stored as JSON. This is the text that they stand for."""
    if kind != "tool_use" or "\\" not in text:
        return text
    return _JSON_ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), text)


def indexed(text: str, kind: str) -> str:
    text = readable(text, kind)
    if "\\" in text:
        # `\nothing` may be a folder on Windows or a line break in code, so it is found either way.
        text = " ".join([text, *_AFTER_ESCAPE.findall(text)])
    return _spaced(" ".join([text, *camel_case_words(text)]))


def camel_case_words(text: str) -> list[str]:
    """Each camelCase name, with spaces between its words."""
    if not _MAY_HAVE_HUMP.search(text):
        return []
    names = (name for name in _NAME.findall(text) if not name.islower() and len(name) <= _LONGEST_NAME)
    return [" ".join(words) for name in names if not name.isupper() and len(words := _HUMP.split(name)) > 1]


def phrase(text: str) -> str:
    """The text as one quoted string of a query, in which nothing is syntax."""
    return '"' + _spaced(text).replace('"', " ").replace("\0", " ") + '"'


@lru_cache(maxsize=4096)
def facet(name: str, value: object) -> str:
    """One word for a sender, a kind or a folder. It is all digits, which the stemmer leaves alone."""
    return str(int.from_bytes(hashlib.blake2b(f"{name}:{value}".encode(), digest_size=8).digest()))


def facets(sender: str, kind: str, folder: int | None) -> str:
    return f"{facet('sender', sender)} {facet('kind', kind)} {facet('folder', folder) if folder else ''}"


def _spaced(text: str) -> str:
    """Each unspaced character becomes a word, so that any run of them can be found as a phrase."""
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))
