"""Tools for the time of day, and for whether the operator is asleep. None of them stops a wake."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from units.magenta.core.clock import HOUR
from units.magenta.core.text import as_text
from units.magenta.errors import BadInput
from units.magenta.turns.session import Session
from units.magenta.turns.tool import OWN_TURNS, tool

Zone = Annotated[str, Field(description="Such as Europe/Lisbon; by default the machine's.")]
Status = Literal["asleep", "awake", "unknown"]

SLEEP, QUIET = "user_sleep_state", "user_quiet_hours"


class _Setting(BaseModel):
    """What either block holds, as JSON."""

    status: Status | None = None
    until: AwareDatetime | None = None
    note: str = ""
    tz: str = ""
    updated_at: AwareDatetime | None = None


@tool(*OWN_TURNS, max_calls=2)
def get_local_time(session: Session, tz: Zone = "") -> str:
    """The date and time now."""
    now = _now(session, tz)
    return as_text(
        {
            "now_iso": now.isoformat(),
            "timezone": str(now.tzinfo),
            "utc_offset": now.isoformat()[-6:],
            "epoch": int(now.timestamp()),
        }
    )


@tool(changes_config=True)
def set_sleep_status(session: Session, status: Status, note: str = "", tz: Zone = "") -> str:
    """Note whether your operator is asleep. `unknown` goes back to judging by the clock."""
    _save(session, SLEEP, _Setting(status=status, note=note, tz=tz, updated_at=_now(session, tz)))
    return f"your operator's sleep status is {status}"


@tool("curiosity", "boredom", "anxiety", private=True)
def get_sleep_status(session: Session) -> str:
    """Whether your operator is asleep: as they told you, else during their quiet hours or 23:00–07:00."""
    sleep, quiet = _load(session, SLEEP), _load(session, QUIET)
    now = _now(session, sleep.tz or quiet.tz)
    if sleep.status in ("asleep", "awake"):
        found = {"status": sleep.status, "source": "explicit", "note": sleep.note}
        found |= {"since": sleep.updated_at.isoformat()} if sleep.updated_at else {}
    elif quiet.until and now < quiet.until:
        found = {"status": "asleep", "source": "quiet_hours"}
    else:
        found = {"status": "awake" if 7 <= now.hour < 23 else "asleep", "source": "clock"}
    return as_text(found | {"now": now.isoformat()})


@tool(changes_config=True)
def set_quiet_hours(
    session: Session, hours: Annotated[float, Field(ge=1, le=24)] = 7, note: str = "", tz: Zone = ""
) -> str:
    """Note that your operator wants no disturbance for some hours. This is not your own quiet mode."""
    now = _now(session, tz)
    until = datetime.fromtimestamp(int(now.timestamp() + hours * HOUR), now.tzinfo)
    _save(session, QUIET, _Setting(until=until, note=note, tz=tz, updated_at=now))
    return f"your operator's quiet hours last until {until.isoformat()}"


@tool("curiosity", "boredom", "anxiety", private=True)
def get_quiet_hours(session: Session) -> str:
    """Whether your operator wants quiet: as they told you, else 22:00–08:00."""
    quiet = _load(session, QUIET)
    now = _now(session, quiet.tz or _load(session, SLEEP).tz)
    found = {"quiet": not 8 <= now.hour < 22, "source": "clock", "now": now.isoformat()}
    if quiet.until and now < quiet.until:
        found |= {"quiet": True, "source": "explicit", "until": quiet.until.isoformat(), "note": quiet.note}
    return as_text(found)


def _now(session: Session, tz: str) -> datetime:
    return datetime.fromtimestamp(int(session.agent.clock()), UTC).astimezone(_zone(tz.strip()))


def _zone(name: str) -> tzinfo | None:
    """None is the machine's offset, for a machine whose zone has no name."""
    import tzlocal

    try:
        return ZoneInfo(name) if name else tzlocal.get_localzone()
    except (LookupError, ValueError, OSError):
        if name:
            raise BadInput(f"there is no time zone {name!r}; use a name such as Europe/Lisbon") from None
        return None


def _save(session: Session, label: str, setting: _Setting) -> None:
    blocks = session.agent.mind.blocks
    if not blocks.attach(label):
        blocks.create(label, "")
    blocks.set(label, setting.model_dump_json(exclude_defaults=True))


def _load(session: Session, label: str) -> _Setting:
    block = session.agent.mind.blocks.get(label)
    try:
        return _Setting.model_validate_json(block.value if block and block.value.strip() else "{}")
    except ValidationError:
        raise BadInput(f"the block {label} can't be read; set it again with its tool") from None
