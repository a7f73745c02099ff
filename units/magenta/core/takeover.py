"""Reading the folder of an older agent of this design, so that nothing is answered or run twice."""

import json
from contextlib import suppress
from pathlib import Path

from units.magenta.errors import StoreError

STATE_FILE = "agent_state.json"
PROMPT_FILE = "SYSTEM_PROMPT.md"
# Config keys that no longer apply.
RETIRED = (
    "moltbook",
    "discord",
    "letta.project_id",
    "bluesky.max_thread_posts",
    "elevenlabs.local_generation",
    "relay_audio.enabled",
    "relay_audio.bind",
    "relay_audio.port",
    "cloudflare_r2",
    "claude_code",
    "bot",
    "scheduled_prompts",
    "threading",
    "queue",
    "logging",
)


def already_answered(path: Path) -> tuple[list[str], list[str]]:
    """The notifications that it processed, and the posts that it replied to."""
    try:
        document = json.loads(path.read_bytes())
        return _ids(document.get("processed_notifications")), _ids(document.get("responded_uris"))
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        raise StoreError(
            f"cannot read {path} ({error}), which says what an earlier agent already answered.\n"
            "Repair it, or move it aside and accept that recent mentions may be answered again."
        ) from None


def older_offset(path: Path) -> int | None:
    """How many bytes of its pilot's commands it had read. None if the file is missing, or is ours."""
    if not path.exists() or (data := path.read_bytes()).startswith(b'{"pilot_format"'):
        return None
    with suppress(ValueError, RecursionError):
        match json.loads(data):
            case {"offset": int(offset)} if offset >= 0:
                return offset
    raise StoreError(
        f'{path} should hold {{"offset": N}}, which says what an earlier agent already ran. '
        "Repair it, or move it aside and accept that old commands may run again."
    )


def commands_run(commands: Path, its_state: Path) -> bytes:
    """The start of the commands file, which it has run."""
    if not ((offset := older_offset(its_state)) and commands.exists() and commands.stat().st_size):
        return b""
    with commands.open("rb") as file:
        start, next_byte = file.read(offset), file.read(1)
    if len(start) < offset or not (start.endswith(b"\n") or next_byte in b"\r\n"):
        raise StoreError(
            f"{its_state} says that {offset} bytes of {commands} were run, but no line ends there. "
            "Take the commands that have run out of that file, and then move the first one aside."
        )
    return start


def _ids(value: object) -> list[str]:
    if value is None:
        return []
    if not isinstance(value, list | dict) or not all(isinstance(item, str) for item in value):
        raise ValueError("expected a list of URIs")
    return list(value)
