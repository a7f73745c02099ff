"""Participants' names. `Rex`, `rex` and `@rex` are one participant."""

import re
import unicodedata

# Not in an address or a URL. Chinese and Japanese put no space before a mention.
MENTION = re.compile(r"(?<![^\W\u2e80-\u9fff])(?<![@/])@(\w(?:[\w.-]{0,200}\w)?)")


def key_of(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().removeprefix("@")).casefold()


def mentions_in(text: str) -> set[str]:
    """The keys of those @mentioned. A name is taken whole, so `@re` and `@rex` are never confused."""
    return {key_of(name) for name in MENTION.findall(text)} if "@" in text else set()


def name_pattern(key: str) -> str:
    """The name as a word of its own. Chinese and Japanese put no space around one."""
    letter = r"[^\W\u2e80-\u9fff]"
    return rf"(?<!{letter})(?<!{letter}[.-]){re.escape(key)}(?![.-]?{letter})"


def is_named_in(text: str, key: str) -> bool:
    return bool(re.search(name_pattern(key), key_of(text)))
