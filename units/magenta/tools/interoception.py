"""Tools with which the agent feels and nudges its own drives."""

from typing import Annotated, Literal

from pydantic import Field

from units.magenta.core.clock import iso
from units.magenta.core.signals import Outcome, Signal
from units.magenta.core.text import as_text
from units.magenta.turns.session import Session
from units.magenta.turns.tool import tool

# Not the enum: its schema is a reference, which some providers refuse.
Waking = Literal["social", "curiosity", "maintenance", "boredom", "anxiety", "drift", "stale", "uncanny"]


@tool("boredom", "anxiety", "drift", "stale", "uncanny", private=True)
def interoception_get_status(session: Session) -> str:
    """Each of your drives' pressure and threshold, and whether you are in quiet mode."""
    return as_text(session.agent.limbic.status())


@tool("anxiety", "drift", changes_config=True)
def interoception_set_quiet(session: Session, duration_hours: Annotated[float, Field(ge=0.5, le=24)]) -> str:
    """Rest: for this long, nothing but anxiety wakes you."""
    return f"quiet until {iso(session.agent.limbic.set_quiet(duration_hours))}"


@tool(changes_config=True)
def interoception_clear_quiet(session: Session) -> str:
    """End quiet mode now."""
    session.agent.limbic.clear_quiet()
    return "quiet mode is off"


@tool("anxiety", "drift", changes_config=True)
def interoception_boost_signal(session: Session, signal: Waking) -> str:
    """Raise a drive's pressure by 0.3, so that it wakes you sooner."""
    return f"{signal} is at {session.agent.limbic.boost(Signal(signal)):.2f}"


@tool("drift", "stale", private=True)
def interoception_record_outcome(session: Session, signal: Waking, outcome: Outcome) -> str:
    """Correct how a drive's latest wake turned out."""
    session.agent.limbic.record_outcome(Signal(signal), outcome)
    return f"the latest {signal} wake is recorded as {outcome}"


@tool("anxiety", "drift", "uncanny", private=True)
def interoception_get_signal_history(session: Session, signal: Waking) -> str:
    """A drive's latest wakes, newest first, and how each turned out."""
    limbic = session.agent.limbic
    return as_text(limbic.status()["signals"][signal] | {"wakes": limbic.history.of(Signal(signal))})
