"""Telling the model what its operator decided: the drafts turned down, and the calls let through."""

import json
from typing import Any

from units.magenta.core.core import Core
from units.magenta.core.text import as_text, clipped
from units.magenta.turns.rule import is_private
from units.magenta.turns.session import Session

_SHOWN = 5


def untold(core: Core, session: Session) -> tuple[list[str], dict[str, int]]:
    """Lines for this turn's prompt, and the marks to store once the model has seen them.

    A draft for a person is told of only in that person's turn. One for nobody is told of in the agent's own
    turns, and its reason only in a private one.
    """
    if session.by_stranger and not session.author:
        return [], {}
    person = session.author.id if session.author else None
    key = f"rejections_told.{person or ('public' if session.guard.public else 'own')}"
    mark = core.store.get(key, 0)
    lines = []
    for event in core.events.since(["rejected", "call_made"], 0):
        facts = json.loads(event.detail)
        if event.id > mark and facts["person"] == person and (line := _line(event.kind, facts, session)):
            lines.append(core.masker.mask(line))
            mark = event.id
    return lines[-_SHOWN:], {key: mark} if lines else {}


def _line(kind: str, facts: dict[str, Any], session: Session) -> str | None:
    # It may have been rejected for what it gave away.
    if session.guard.public and not (facts["kept_apart"] or session.author):
        return None
    if kind == "call_made":
        return f"Your operator approved your {facts['text']}. It returned: {as_text(facts['result'])}"
    text, reason = facts["text"], facts["reason"]
    if session.guard.public:
        text = text if facts["kept_apart"] else ""
        reason = reason if session.author and not is_private(reason) else ""
    elif facts["kept_apart"]:
        session.guard.recall()
    said = f" {as_text(clipped(text, 200))}" if text else ""
    why = f" Their reason: {as_text(clipped(reason, 300))}" if reason else ""
    return f"Your operator rejected your {facts['type']}{said}, so it was not sent.{why}"
