"""state/sync_state.json: what the agent last observed, for preflight and for other programs."""

import json
import logging
from dataclasses import dataclass
from typing import Any

from director.common.files import write_atomic
from units.magenta.core.clock import from_iso, iso_or_none
from units.magenta.core.core import Core
from units.magenta.core.home import Home
from units.magenta.drives.limbic import LimbicLayer
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import ADDRESSED
from units.magenta.outbox.drafts import Drafts

log = logging.getLogger(__name__)

FILE_NAME = "sync_state.json"
FORMAT = 1
_BLUESKY_KEYS = {"mention": "mentions", "reply": "replies", "like": "likes", "follow": "follows"}


@dataclass(frozen=True)
class Snapshot:
    core: Core
    inbox: Inbox
    drafts: Drafts
    limbic: LimbicLayer

    def write(self) -> None:
        home, now, usage = self.core.home, self.core.clock(), context_usage(self.core)
        if snapshot_problem(home, now, float("inf")) == "sync_state_read_failed":
            log.warning("%s was damaged; writing it again from fresh observations", home.state / FILE_NAME)
        snapshot = {
            "format": FORMAT,
            "timestamp": iso_or_none(now),
            "context": {
                "usage_pct": None if usage is None else round(100 * usage, 1),
                "usage_fraction": usage,
            },
            "pending": pending_counts(self.inbox),
            "processed_notifications_count": self.inbox.processed_count(),
            "last_commit_at": iso_or_none(self.drafts.last_commit_at()),
            "limbic": self.limbic.summary(),
        }
        write_atomic(home.state / FILE_NAME, json.dumps(snapshot, indent=2).encode() + b"\n")


def context_usage(core: Core) -> float | None:
    """As any of the agent's processes last read it; None if none has lately."""
    reading = core.store.get("context")
    age = core.clock() - reading["at"] if reading else float("inf")
    return reading["usage"] if age <= core.config.preflight.max_snapshot_age_seconds else None


def pending_counts(inbox: Inbox) -> dict[str, Any]:
    counts = inbox.pending()
    bluesky = dict.fromkeys([*_BLUESKY_KEYS.values(), "other"], 0)
    for (platform, reason), count in counts.items():
        if platform == "bluesky":
            bluesky[_BLUESKY_KEYS.get(reason, "other")] += count
    return {
        "bluesky": bluesky,
        "x": {"mentions": sum(count for (platform, _), count in counts.items() if platform == "x")},
        "total": sum(counts.values()),
        "actionable_total": sum(count for (_, reason), count in counts.items() if reason in ADDRESSED),
    }


def snapshot_problem(home: Home, now: float, max_age: float) -> str | None:
    """Preflight's reason for not trusting the snapshot, if it has one."""
    try:
        timestamp = json.loads((home.state / FILE_NAME).read_bytes()).get("timestamp")
        if not timestamp:
            return "sync_state_missing_timestamp"
        return "sync_state_stale" if now - from_iso(timestamp) > max_age else None
    except FileNotFoundError:
        return "sync_state_missing"
    except (OSError, ValueError, TypeError, AttributeError):
        return "sync_state_read_failed"
