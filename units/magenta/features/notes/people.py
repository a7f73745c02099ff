"""One block for each person, which stays out of the agent's own context unless it is pinned."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from units.magenta.core.store import Store
from units.magenta.inbox.source import Participant
from units.magenta.mind import Block, Mind

LIMIT = 5000
MAX_IN_CONTEXT = 10
X_PREFIX = "x_user_"
# The labels that are attached for now only. It is stored first, so that a crash can't leave them in.
_VISITORS = "visiting_blocks"
_ABOUT = "Your notes on one person: "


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
