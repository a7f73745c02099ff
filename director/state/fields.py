"""Live State's YAML keys: reading them into a LiveState, and writing back those that changed."""

import re
from collections.abc import Mapping

from ruamel.yaml import Node

from director.state.events import FORMAT
from director.state.model import BLANK, Leftover, LiveState, Status
from director.state.yaml_block import Edit, YamlBlock, YamlError, entries, items, key_text, quote, text_of

_STRING_MAPS = ("resolved_inputs", "followed", "realized")
# An older format kept its bookkeeping under this key.
RETIRED_KEY = "steps"
YAML_FIELDS = ("status", "last_action", "last_verified", *_STRING_MAPS, "left_behind")


class NewerFormat(YamlError):
    pass


def format_of(block: YamlBlock) -> int:
    version = text_of(block.value("format")) or "1"
    if not version.isascii() or not version.isdecimal() or len(version) > 6 or int(version) > FORMAT:
        raise NewerFormat(block.entries["format"][0].start_mark.line, version)
    return int(version)


def read_fields(block: YamlBlock) -> LiveState:
    state = LiveState(
        status=_status(text_of(block.value("status")) or ""),
        last_action=text_of(block.value("last_action")) or BLANK,
        last_verified=text_of(block.value("last_verified")) or BLANK,
        noted=list(map(_leftover, items(block.value("left_behind")))),
    )
    for name in _STRING_MAPS:
        setattr(state, name, texts_of(block.value(name)))
    return state


def write_fields(block: YamlBlock, old: LiveState, new: LiveState, *, tidy: bool = False) -> str:
    """The block's text, holding `new` where it held `old`. `tidy` drops the keys that are left empty."""
    edits: list[Edit] = block.remove(RETIRED_KEY)
    for name in ("status", "last_action", "last_verified"):
        text = getattr(new, name)
        # A run also replaces another tool's word for the status that it was read as.
        respelled = name == "status" and new.last_action != old.last_action
        if text != getattr(old, name) or name not in block.entries or respelled:
            edits += block.set_scalar(name, text if name == "status" or text == BLANK else quote(text))
    for name in _STRING_MAPS:
        changes = _changes(getattr(old, name), getattr(new, name))
        if tidy and (changes or old.steps is not None) and not block.has_comment(name):
            edits += block.remove(name)
        elif changes:
            edits += block.set_mapping(name, changes)
    if new.left_behind != list(map(_leftover, items(block.value("left_behind")))):
        edits += block.set_sequence("left_behind", list(map(_leftover_text, new.left_behind)))
    if tidy:
        edits += block.remove("format")
    elif new.steps is not None and text_of(block.value("format")) != str(FORMAT):
        edits += block.set_scalar("format", str(FORMAT))
    return block.edited(edits)


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    removed = dict.fromkeys(old.keys() - new.keys())
    return removed | {name: quote(value) for name, value in new.items() if old.get(name) != value}


def _status(text: str) -> str:
    word = re.sub(r"[\s_]+", "-", text.strip().lower())
    known = (status.value for status in Status if re.match(rf"{status}\b", word))
    return next(known, Status.LIVE if word else Status.NOT_CREATED)


def texts_of(node: Node | None) -> dict[str, str]:
    texts = {key: text_of(value) for key, (_, value) in entries(node).items()}
    return {key: text for key, text in texts.items() if text is not None}


def _leftover(node: Node) -> Leftover:
    """A line that a person added as plain text is kept as its `why`."""
    texts = texts_of(node)
    values = texts_of(entries(node).get("values", (None, None))[1])
    why = texts.get("why") or text_of(node) or ""
    return Leftover(texts.get("step", ""), texts.get("title", ""), why, values, texts.get("host", ""))


def _leftover_text(entry: Leftover) -> str:
    texts = {"step": entry.step, "title": entry.title, "host": entry.host, "why": entry.why}
    parts = [f"{name}: {quote(text)}" for name, text in texts.items() if text]
    if entry.values:
        values = ", ".join(f"{key_text(name)}: {quote(value)}" for name, value in entry.values.items())
        parts.append(f"values: {{{values}}}")
    return f"{{{', '.join(parts)}}}"
