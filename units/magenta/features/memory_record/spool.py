"""Lines wait in the store until the record has confirmed them. Sending one twice is harmless."""

import json
import re
from typing import Any

from director.common.errors import DirectorError
from units.magenta.core.backoff import Backoff
from units.magenta.core.core import Core
from units.magenta.features.memory_record import client

# The record names at most 100 bad lines of a request.
BATCH_LINES, BATCH_BYTES = 100, 4_000_000
# A long backlog goes over several ticks, so that it never holds up a mention.
BATCHES_AT_ONCE = 20


class Spool:
    def __init__(self, core: Core) -> None:
        self._core, self._store = core, core.store
        self._backoff = Backoff(core.config.budget, core.clock)

    def add(self, lines: list[dict[str, Any]]) -> None:
        with self._store.transaction():
            for line in lines:
                self._store.run("INSERT INTO record_spool (line) VALUES (?)", json.dumps(line))

    def send(self) -> None:
        """An outage is noted, never raised."""
        for _ in range(BATCHES_AT_ONCE):
            if self._backoff.waiting or not (batch := self._next_batch()):
                return
            problem = None
            try:
                self._apply_receipt(list(batch), client.ingest(self._core.config, list(batch.values())))
            except DirectorError as error:
                problem = error
            self._backoff.note(problem)
            self._core.events.outage("memory record", problem)
            if problem:
                return

    def _next_batch(self) -> dict[int, str]:
        batch: dict[int, str] = {}
        size = 0
        waiting = f"SELECT id, line FROM record_spool WHERE refusal IS NULL ORDER BY id LIMIT {BATCH_LINES}"
        for row in self._store.rows(waiting):
            size += len(row["line"])
            if batch and size > BATCH_BYTES:
                break
            batch[row["id"]] = row["line"]
        return batch

    def _apply_receipt(self, ids: list[int], errors: list[str]) -> None:
        named = (re.match(rf"{client.SOURCE}:(\d+): (.*)", error) for error in errors)
        refusals = {int(found[1]): found[2] for found in named if found}
        with self._store.transaction():
            for number, row in enumerate(ids, 1):
                if number in refusals:
                    self._store.run("UPDATE record_spool SET refusal = ? WHERE id = ?", refusals[number], row)
                else:
                    self._store.run("DELETE FROM record_spool WHERE id = ?", row)
        if errors:
            self._core.events.error(
                f"the memory record refused lines, which stay in record_spool: {errors[0]}"
            )
