"""The rules on stored text that both minds keep, since Letta's server enforces few of them."""

import re

from units.magenta.mind.interface import NotFound, Refused

# A label is part of a URL in Letta, and of a tag in the prompt.
_LABEL = re.compile(r"[\w-]+(/[\w-]+)*")
MAX_LABEL = 300


def storable(text: str) -> str:
    """Text without NULs, which PostgreSQL refuses, or lone surrogates, which UTF-8 can't carry."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def checked_label(label: str) -> str:
    if len(label) > MAX_LABEL or not _LABEL.fullmatch(label):
        raise Refused(
            f"{label[:60]!r} can't be a block's label. Use up to {MAX_LABEL} letters, digits, `_` and `-`."
        )
    return label


def checked_value(label: str, value: str, limit: int) -> str:
    if len(value) > limit:
        raise Refused(f"Block {label} holds {limit} characters, and this is {len(value)}. Shorten it.")
    return storable(value)


def checked_passage(text: str) -> str:
    if not text.strip():
        raise Refused("A passage needs some text.")
    return storable(text)


def label_in_use(label: str) -> Refused:
    return Refused(f"There is already a block {label}. Write to it, or choose another label.")


def no_block(label: str) -> NotFound:
    return NotFound(f"No block {label} is attached.")


def no_passage(passage_id: str) -> NotFound:
    return NotFound(f"This agent has no passage {passage_id}.")


def search_words(query: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\W_]+", query.lower())))[:50]
