"""Which of Slack's events are messages for the agent, and what they say."""

import re
from dataclasses import dataclass
from typing import Any

# Every other subtype is an edit, a deletion, a bot, or news about the channel.
_SAID_BY_A_PERSON = (None, "file_share", "thread_broadcast", "me_message")
# Slackbot, and the system user that sends Slack's own notices.
_SLACK_ITSELF = ("USLACKBOT", "USLACK")
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}


@dataclass(frozen=True)
class Message:
    channel: str
    ts: str
    thread: str
    user: str
    text: str = ""
    files: int = 0
    """How many files came with it, none of which the agent can read."""


def message_in(event: dict[str, Any], bot_user: str, triggers: tuple[str, ...]) -> Message | None:
    if event.get("type") == "app_mention":
        trigger = "mention"
    elif event.get("type") == "message" and _is_direct(event):
        trigger = "dm"
    else:
        return None
    if (
        trigger not in triggers
        or event.get("subtype") not in _SAID_BY_A_PERSON
        or event.get("bot_id")
        or event.get("edited")
        or event.get("user") in (None, bot_user, *_SLACK_ITSELF)
        or not (event.get("channel") and event.get("ts"))
    ):
        return None
    thread = event.get("thread_ts") or event["ts"]
    text = _plain(event.get("text") or "", bot_user)
    files = len(event.get("files") or ()) or int(event.get("subtype") == "file_share")
    return Message(event["channel"], event["ts"], thread, event["user"], text, files)


def _is_direct(event: dict[str, Any]) -> bool:
    kind = event.get("channel_type")
    return kind in ("im", "app_home") if kind else str(event.get("channel")).startswith("D")


def _plain(text: str, bot_user: str) -> str:
    """The text as it was typed, less the bot's own mention."""
    text = re.sub(rf"^\s*<@{bot_user}(\|[^<>]*)?>[:,]|<@{bot_user}(\|[^<>]*)?> ?", "", text)
    text = re.sub(r"<((?:https?|mailto):[^<>|]*)(?:\|([^<>]*))?>", _link, text)
    return re.sub("|".join(_ENTITIES), lambda match: _ENTITIES[match[0]], text).strip()


def _link(match: re.Match[str]) -> str:
    url, label = match.groups()
    if label and not url.endswith(label):
        return f"{label} ({url})"
    return str(label or url)
