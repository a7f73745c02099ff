"""Whose lines an ingest key may write."""

from fnmatch import fnmatchcase
from functools import cache, partial
from sqlite3 import Connection

from director.common.sqlite import value
from units.memory.errors import BadInput
from units.memory.ingest.lines import Line, Part
from units.memory.names import key_of
from units.memory.store.keys import all_keys


class NotPermitted(BadInput):
    def __init__(self, sender: str) -> None:
        super().__init__(f"this key may not write as {sender}; issue one with `--sender` and that name")


class Permit:
    """A name lets the key write anything of theirs. A pattern with `*` covers only what people say."""

    def __init__(self, db: Connection, senders: list[str]) -> None:
        self._names = {key_of(each) for each in senders if "*" not in each}
        # `*` is the only wildcard.
        self._patterns = [
            key_of(each).replace("[", "[[]").replace("?", "[?]") for each in senders if "*" in each
        ]
        self._readers = {key_of(key.name) for key in all_keys(db) if key.purpose == "mcp"}
        self._type_of = cache(partial(value, db, "SELECT type FROM participants WHERE key = ?"))

    def check(self, line: Line) -> None:
        for part in line.parts:
            if not self._covers(part, line):
                raise NotPermitted(part.sender.name)

    def check_stored(self, senders: set[str]) -> None:
        """Importing a line again can give it another sender, which takes it from the one that it has."""
        for sender in sorted(senders - self._names - {"", "tool", "system"}):
            if not self._is_a_person(sender):
                raise NotPermitted(sender)

    def _covers(self, part: Part, line: Line) -> bool:
        sender = key_of(part.sender.name)
        if sender in self._names:
            return True
        if line.is_continuation:
            return False
        # Tool results and a client's notices come with anybody's conversation.
        if (sender, part.kind) == ("tool", "tool_result") or (sender == "system" and part.is_aside):
            return True
        return part.kind == "message" and part.sender.type == "human" and self._is_a_person(sender)

    def _is_a_person(self, sender: str) -> bool:
        is_agent = sender in self._readers or self._type_of(sender) not in (None, "human")
        return not is_agent and any(fnmatchcase(sender, pattern) for pattern in self._patterns)
