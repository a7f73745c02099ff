"""Which of Slack's events are messages for the agent, and what they say."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# Every other subtype is an edit, a deletion, a bot, or news about the channel.
_SAID_BY_A_PERSON = (None, "file_share", "thread_broadcast", "me_message", "message_share")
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
    attachments = event.get("attachments") or []
    # Any other attachment with text is the preview of a web page.
    forwards = [each for each in attachments if each.get("is_share") or each.get("is_msg_unfurl")]
    parts = [
        _plain(event.get("text") or "", bot_user),
        *_tables(event, *(each for each in attachments if each not in forwards)),
        *(_forwarded(each, bot_user) for each in forwards),
    ]
    text = "\n\n".join(filter(None, parts))
    files = len(event.get("files") or ()) or int(event.get("subtype") == "file_share")
    files += sum(len(each.get("files") or ()) for each in forwards)
    return Message(event["channel"], event["ts"], thread, event["user"], text, files)


def _forwarded(attachment: dict[str, Any], bot_user: str) -> str:
    originals = [each.get("message") or {} for each in attachment.get("message_blocks") or ()]
    # An app's message may be all blocks, with no text.
    said = attachment.get("text") or _words_in([attachment.get("blocks"), originals], "\n")
    body = "\n".join([_plain(said, bot_user), *_tables(attachment, *originals)]).strip()
    author = attachment.get("author_name") or attachment.get("author_subname")
    heading = f"Forwarded message from {author}:" if author else "Forwarded message:"
    return "\n".join([heading, *(f"> {line}" for line in body.splitlines())]) if body else ""


def _tables(*holders: dict[str, Any]) -> Iterator[str]:
    """Cells that are pasted from a spreadsheet arrive as a block, and are missing from the text."""
    for block in (block for holder in holders for block in holder.get("blocks") or ()):
        if block.get("type") == "table":
            rows = [
                [" ".join(_words_in(cell, "").split()) for cell in row] for row in block.get("rows") or ()
            ]
            yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _words_in(block: object, between: str) -> str:
    """The text of a block and all that is nested in it, tables aside."""
    if isinstance(block, list):
        return between.join(filter(None, (_words_in(each, between) for each in block)))
    if not isinstance(block, dict) or block.get("type") == "table":
        return ""
    for key in ("text", "url", "value"):
        if isinstance(block.get(key), str | int | float):
            return str(block[key])
    return _words_in(list(block.values()), "" if block.get("type") == "rich_text_section" else between)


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
