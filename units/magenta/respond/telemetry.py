"""state/telemetry.jsonl: one line for each decision, with the figures behind it."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from units.magenta.core.clock import iso
from units.magenta.core.core import Core
from units.magenta.outbox.committer import Attempt
from units.magenta.respond.score import Scored

FORMAT = 1
MAX_BYTES = 10_000_000
_RUN_ID = secrets.token_hex(6)


@dataclass(frozen=True)
class Telemetry:
    core: Core

    def record(
        self,
        loop_iter: int = 0,
        tools_called: Sequence[str] = (),
        chosen: Scored | None = None,
        attempt: Attempt | None = None,
        abort_reason: str | None = None,
    ) -> None:
        draft = attempt.draft if attempt else None
        line = {
            "format": FORMAT,
            "timestamp": iso(self.core.clock()),
            "run_id": _RUN_ID,
            "loop_iter": loop_iter,
            "tools_called": list(tools_called),
            "chosen_action": chosen.candidate.action_type if chosen else draft and draft.type,
            "j_components": chosen and chosen.components | {"J": chosen.j},
            "salience_components": {"salience": chosen.salience} if chosen else None,
            "preflight": attempt and attempt.verdict and attempt.verdict.view(),
            "commit_result": attempt
            and {
                "draft_id": attempt.draft.id,
                "status": attempt.draft.status,
                "success": attempt.draft.status == "committed",
                "external_uri": attempt.draft.metadata.get("commit_uri"),
                "error": attempt.error,
            },
            "abort_reason": abort_reason or (draft and draft.metadata.get("abort_reason")),
        }
        path = self.core.home.state / "telemetry.jsonl"
        with suppress(FileNotFoundError):
            if path.stat().st_size > MAX_BYTES:
                path.replace(path.with_suffix(".1.jsonl"))
        with path.open("a") as file:
            file.write(json.dumps(line) + "\n")
