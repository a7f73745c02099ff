"""People who have asked the agent to stop. Only its operator can take them off the list."""

import re
from typing import Any

from units.magenta.core.clock import Clock, iso
from units.magenta.core.store import Store
from units.magenta.errors import BadInput
from units.magenta.inbox.source import Notification

_FILLER = r"(?:(?:please|pls|plz|just|ok|okay|now|hey|bot|seriously|and|so|thanks|thank you|already) )*"
_ASKING = rf"{_FILLER}(?:(?:can|could|will|would) you |i (?:want|need|asked|told) you to |i said )?{_FILLER}"
_CONTACT = (
    r"(?:repl(?:y|ying)|(?:respond|answer|tag|mention|contact|talk|bother|ping|spam)\w*|(?:messag|writ)\w+)"
)
_ME = r"(?:to )?(?:me|us|my (?:posts?|threads?)) "
_EVER = rf"(?:ever |again |any ?more )*{_FILLER}"
# Whole clauses, so that "how do I stop replying to trolls?" is a question like any other.
_REQUEST = re.compile(
    rf"{_ASKING}(?:(?:stop|quit) {_CONTACT} (?:{_ME})?|(?:dont|do not|never) (?:ever )?{_CONTACT} {_ME}"
    rf"|leave me alone |go away |unsubscribe (?:me )?|opt (?:me )?out ){_EVER}|{_FILLER}please stop {_FILLER}"
)
# Only as the whole post, since "stop, that's too funny" asks nothing.
_BARE = re.compile(rf"{_ASKING}stop (?:it |this |that )?{_FILLER}")


def asks_to_stop(text: str) -> bool:
    """The usual ways to say it in English. The model can name any other, with the action `stop`."""
    plain = re.sub(r"@[\w.-]*\w|['’]", "", text[:1000].lower())
    clauses = [
        "".join(f"{word} " for word in re.findall(r"\w+", part)) for part in re.split(r"[.,;:!?\n—]", plain)
    ]
    return bool(_BARE.fullmatch("".join(clauses)) or any(map(_REQUEST.fullmatch, clauses)))


class OptOuts:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def add(self, request: Notification) -> None:
        row = (request.platform, request.actor_id, request.actor.lower(), self._clock(), request.id)
        self._store.run("INSERT OR REPLACE INTO opt_outs VALUES (?, ?, ?, ?, ?)", *row)

    def has(self, platform: str, person: str | None) -> bool:
        """By id or by handle."""
        sql = "SELECT 1 FROM opt_outs WHERE platform = ?1 AND (id = ?2 OR handle = lower(?2))"
        return bool(self._store.rows(sql, platform, person))

    def all(self) -> list[dict[str, Any]]:
        rows = self._store.rows("SELECT * FROM opt_outs ORDER BY at")
        return [dict(row) | {"at": iso(row["at"])} for row in rows]

    def remove(self, person: str) -> None:
        if not self._store.run(
            "DELETE FROM opt_outs WHERE id = ?1 OR handle = lower(?1)", person.lstrip("@")
        ):
            raise BadInput(f"{person} has not asked it to stop; `magenta people list` shows who has")
