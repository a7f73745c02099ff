"""Telling the model which of its drafts the operator turned down, and why."""

import json
from dataclasses import dataclass

from units.magenta.core.core import Core
from units.magenta.core.text import as_text, clipped
from units.magenta.inbox.source import Participant
from units.magenta.turns.stranger import is_private

_SHOWN = 5


@dataclass(frozen=True)
class Rejections:
    """A stranger's turn leaves nothing behind, so the next turn of the agent's own is told as well."""

    core: Core
    by_stranger: bool

    def untold(self, author: Participant | None) -> tuple[list[str], int]:
        """Lines for the prompt, and the mark to give `told` once the model has seen them."""
        mark = self.core.store.get(self._key, 0)
        events = [event for event in self.core.events.since(["rejected"], 0) if event.id > mark][-_SHOWN:]
        lines = []
        for facts in (json.loads(event.detail) for event in events):
            text, reason = facts["text"], facts["reason"]
            if self.by_stranger:
                # It may have been rejected for what it gave away.
                text = text if facts["kept_apart"] and author and facts["person"] == author.id else ""
                reason = "" if is_private(reason) else reason
            said = f" {as_text(clipped(text, 200))}" if text else ""
            why = f" Their reason: {as_text(clipped(reason, 300))}" if reason else ""
            lines.append(f"Your operator rejected your {facts['type']}{said}, so it was not sent.{why}")
        return lines, events[-1].id if events else mark

    def told(self, mark: int) -> None:
        self.core.store.put(self._key, mark or None)

    @property
    def _key(self) -> str:
        return f"rejections_told.{'stranger' if self.by_stranger else 'own'}"
