"""The record's tools, offered to the model and called with the agent's own key."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from director.common.errors import DirectorError
from units.magenta.core.backoff import Backoff
from units.magenta.core.core import Core
from units.magenta.errors import Unavailable
from units.magenta.features.memory_record import client
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Kind, Tool

LISTING = "record.tools"
FRESH_SECONDS = 3600
OUTAGE = "memory record's tools"
# The record holds what the operator said, so a wake has these only where it reads no stranger.
REFLECTIVE: frozenset[Kind] = frozenset({"operator", "curiosity", "boredom", "stale", "uncanny"})


class RecordTools:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._backoff = Backoff(core.config.budget, core.clock)

    def offer(self) -> list[Tool]:
        return [
            Tool(
                name=listed["name"],
                description=listed["description"],
                parameters={"required": []} | listed["schema"],
                call=partial(self._call, listed["name"]),
                kinds=REFLECTIVE,
                reads_strangers=True,
                private=True,
                group="record",
            )
            for listed in self._listing()
        ]

    def _listing(self) -> list[dict[str, Any]]:
        """The last list is kept, so that most turns don't pay for asking, and an outage changes no prompt."""
        core = self._core
        known = core.store.get(LISTING, {"at": 0, "tools": []})
        if not (0 <= core.clock() - known["at"] < FRESH_SECONDS or self._backoff.waiting):
            try:
                known = {"at": core.clock(), "tools": client.list_tools(core.config)}
            except DirectorError as error:
                self._note(error)
            else:
                self._note(None)
                core.store.put(LISTING, known)
        return list(known["tools"])

    def _call(self, name: str, _: Session, arguments: Mapping[str, Any]) -> str:
        try:
            answer = client.call_tool(self._core.config, name, arguments)
        except Unavailable as error:
            self._note(error)
            raise
        self._note(None)
        return answer

    def _note(self, problem: Exception | None) -> None:
        self._backoff.note(problem)
        self._core.events.outage(OUTAGE, problem)
