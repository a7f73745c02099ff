"""What the agent writes down in its blocks: context slots, and notes on people."""

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from units.magenta.core.store import Store
from units.magenta.errors import BadInput
from units.magenta.inbox.source import Participant
from units.magenta.mind import Block, Mind, Passage
from units.magenta.mind.interface import BLOCK_LIMIT

PREFIX = "ctx_slot_"
MAX_SLOTS = 20
Mode = Literal["replace", "append", "prepend"]

LIMIT = 5000
MAX_IN_CONTEXT = 10
X_PREFIX = "x_user_"
# The labels that are attached for now only. It is stored first, so that a crash can't leave them in.
_VISITORS = "visiting_blocks"
_ABOUT = "Your notes on one person: "

CPU_SECONDS = 1.0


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


def heading(person: Participant) -> str:
    return f"# X User: {person.id}" if person.platform == "x" else f"# User: {person.handle}"


def plain_label(person: Participant) -> str:
    if person.platform == "x":
        return X_PREFIX + person.id
    return "user_" + re.sub(r"\W", "_", person.handle.lstrip("@").lower())


class People:
    def __init__(self, store: Store, mind: Callable[[], Mind]) -> None:
        self._store = store
        self._mind = mind

    def read(self, person: Participant) -> Block | None:
        with self.visiting(person, create=None) as block:
            return block

    def write(self, person: Participant, text: str) -> Block:
        with self.visiting(person, create=text) as block:
            assert block
            return self._mind().blocks.set(block.label, text)

    def pin(self, person: Participant) -> Block:
        with self.visiting(person, create=heading(person)) as block:
            assert block
            self.keep(block.label)
            return block

    @contextmanager
    def none_left_over(self) -> Iterator[None]:
        """Before a turn: take out the blocks that a crash left in the context."""
        self.dismiss(but=[])
        yield

    @contextmanager
    def visiting(self, person: Participant, *, create: str | None) -> Iterator[Block | None]:
        """Their block, attached, or a new one with the text `create`.

        It is detached afterwards, unless it was attached before or is `kept`.
        """
        before = self._visitors
        try:
            yield self._attach(person, create)
        finally:
            self.dismiss(but=before)

    def keep(self, label: str) -> None:
        self._visitors = [other for other in self._visitors if other != label]

    def dismiss(self, but: list[str]) -> None:
        for label in self._visitors:
            if label not in but:
                self._mind().blocks.detach(label)
                self.keep(label)

    @property
    def _visitors(self) -> list[str]:
        return list(self._store.get(_VISITORS, []))

    @_visitors.setter
    def _visitors(self, labels: list[str]) -> None:
        self._store.put(_VISITORS, labels or None)

    def _attach(self, person: Participant, create: str | None) -> Block | None:
        """Handles can collide as labels, and can change hands, so a block belongs to the person's id."""
        store, blocks = self._store, self._mind().blocks
        key, plain = f"user_block.{person.platform}.{person.id}", plain_label(person)
        distinct = f"{plain}_{hashlib.sha256(person.id.encode()).hexdigest()[:8]}"
        for label in dict.fromkeys([store.get(key, plain), plain, distinct]):
            before = self._visitors
            if not (block := blocks.get(label)):
                self._visitors = [*before, label]
                block = blocks.attach(label)
            if block and not _belongs(block, person):
                self.dismiss(but=before)
                continue
            if block or create is not None:
                block = block or blocks.create(label, create or "", LIMIT, _ABOUT + person.id)
                store.put(key, label)
            return block
        return None


def _belongs(block: Block, person: Participant) -> bool:
    if block.description.startswith(_ABOUT):
        return block.description == _ABOUT + person.id
    # One that came from another program has only its heading to go by.
    return person.platform == "x" or block.value.partition("\n")[0].strip().lower() == heading(person).lower()


def take_matches(text: str, pattern: str, *, use_regex: bool) -> tuple[list[str], str]:
    """Every match, whole, and the text that is left without them."""
    literal = re.finditer(re.escape(pattern), text)
    spans = _regex_spans(pattern, text) if use_regex else [match.span() for match in literal]
    taken, left, position = [], [], 0
    for start, end in spans:
        if end > start:
            taken.append(text[start:end])
            left.append(text[position:start])
            position = end
    return taken, "".join([*left, text[position:]])


def _regex_spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """In a process of its own: a library's timeout covers matching, but neither compiling nor memory."""
    worker = subprocess.run(
        [sys.executable, "-I", "-S", Path(__file__).with_name("match_worker.py")],
        input=json.dumps([pattern, text, CPU_SECONDS]).encode(),
        capture_output=True,
        timeout=60,
    )
    if worker.returncode:
        raise BadInput("that regular expression takes too long. Simplify it, or set use_regex to false.")
    found = json.loads(worker.stdout)
    if isinstance(found, str):
        raise BadInput(f"that is not a regular expression: {found}")
    return [(start, end) for start, end in found]
