"""Times are seconds since the epoch in the store, and UTC ISO-8601 wherever they are shown."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], float]

HOUR = 3600
DAY = 24 * HOUR


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def iso_or_none(moment: float | None) -> str | None:
    return None if moment is None else iso(moment)


def from_iso(text: str) -> float:
    """Raises ValueError. A time with no zone is UTC."""
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def span(seconds: float) -> str:
    """A length of time, as a person would say it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / HOUR:.1f} h" if seconds < 2 * DAY else f"{seconds / DAY:.0f} days"
