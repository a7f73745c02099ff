"""Context slots: the blocks that the agent makes and fills for itself."""

import re
from collections.abc import Sequence
from typing import Literal

from units.magenta.errors import BadInput
from units.magenta.mind import Block, Mind, Passage
from units.magenta.mind.values import BLOCK_LIMIT

PREFIX = "ctx_slot_"
MAX_SLOTS = 20
Mode = Literal["replace", "append", "prepend"]


def slot_label(name: str) -> str:
    plain = re.sub(r"[^a-z0-9_]", "", re.sub(r"[ -]", "_", name.strip().lower()))
    if not (plain := re.sub(f"^({PREFIX})+", "", plain)):
        raise BadInput("a slot's name needs at least one of a-z, 0-9 and _")
    return PREFIX + plain


def name_of(slot: Block) -> str:
    return slot.label.removeprefix(PREFIX)


def usage(block: Block) -> str:
    return f"{name_of(block)}: {len(block.value)} of {block.limit} characters"


def combined(old: str, new: str, mode: Mode) -> str:
    parts = {"replace": [new], "append": [old, new], "prepend": [new, old]}[mode]
    return "\n".join(filter(None, parts))


class Slots:
    def __init__(self, mind: Mind) -> None:
        self._mind = mind

    def all(self) -> list[Block]:
        return [block for block in self._mind.blocks.attached() if block.label.startswith(PREFIX)]

    def get(self, name: str) -> Block:
        if slot := self._mind.blocks.get(slot_label(name)):
            return slot
        names = ", ".join(map(name_of, self.all())) or "none"
        raise BadInput(f"there is no slot {name!r}; create it first. Your slots: {names}")

    def create(self, name: str, content: str, limit: int = BLOCK_LIMIT, description: str = "") -> Block:
        if len(self.all()) >= MAX_SLOTS:
            raise BadInput(f"you have {MAX_SLOTS} slots, which is the most; delete one first")
        return self._mind.blocks.create(slot_label(name), content, limit, description)

    def write(self, slot: Block, content: str, mode: Mode = "replace") -> Block:
        return self._mind.blocks.set(slot.label, combined(slot.value, content, mode))

    def load(self, name: str, content: str, mode: Mode) -> Block:
        """Write to a slot, making it if there is none."""
        slot = self._mind.blocks.get(slot_label(name))
        return self.write(slot, content, mode) if slot else self.create(name, content)

    def archive(self, slot: Block, text: str, tags: Sequence[str] = (), note: str = "") -> Passage:
        labels = ["archived_slot", f"slot:{name_of(slot)}", *tags]
        return self._mind.passages.add(with_note(text, note), labels)


def with_note(text: str, note: str) -> str:
    return f"{text}\n\nNote: {note}" if note else text
