"""Telling a person something, through Apprise. Sending never raises, and the URL is never shown or written.

A message waits in a file until it is sent, so one that can't be sent now goes with the next call.
"""

import hashlib
import json
import re
import time
import warnings
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from director.common.commands import how_to_add
from director.common.errors import DirectorError
from director.common.files import read_versioned, write_atomic
from director.common.locks import locked
from director.common.secret_shapes import hide_secrets
from director.common.text import printable
from director.host.paths import data_dir, private_dir
from director.host.secrets import get_secret, is_known

SECRET = "notify-url"
FORMAT = 2
# Before the second and third tries. A new message alone gets those, so `flush` is quick during an outage.
PAUSES = (0.5, 2.0)
MOST_KEPT = 100
KEEP_SECONDS = 7 * 86400
LONGEST = 4000
_LOCK_SECONDS = 60
_LATE_SECONDS = 60

# Apprise's types. An alerting service, such as Opsgenie, opens no alert for `info`.
Kind = Literal["failure", "warning", "success", "info"]

_PING = r"(?i)(?<![\w.•])@(?=[\w\"])|@(?=(?:everyone|here|channel|room|all)\b)|<(?=[!@])"


@dataclass(frozen=True)
class _Message:
    receiver: str
    """A digest of the URL, and which of its receivers this is for."""
    time: float
    title: str
    body: str
    # Format 1 had no type, and most of its messages were of trouble.
    kind: Kind = "failure"


def notify(
    title: str, body: str, url: str | None = None, environment: str | None = None, *, kind: Kind = "failure"
) -> str | None:
    """Send a message to `url`, else to the secret `notify-url`. With neither, do nothing.

    Returns why it failed, or None. Secrets are masked by their shapes; any others are the caller's to mask.
    """
    return _deliver((title, body), url, environment, kind)


def flush(url: str | None = None, environment: str | None = None) -> str | None:
    """Try once more to send what is waiting. Returns why that failed, or None."""
    return _deliver(None, url, environment)


def check_url(url: str) -> None:
    """The one call that raises: DirectorError, if nothing could ever be sent to this URL."""
    try:
        _receivers(url)
    except DirectorError as error:
        raise DirectorError(str(error), 2) from None


def _deliver(
    new: tuple[str, str] | None, url: str | None, environment: str | None, kind: Kind = "failure"
) -> str | None:
    try:
        path = data_dir("notifications.json", environment=environment)
        if not new and not path.exists():
            return None
        if not (url := url or _stored_url(environment)):
            return None
        receivers = _receivers(url)
        title, body = (_harmless(text.replace(url, "•••")) for text in new or ("", ""))
        added = [_Message(key, time.time(), title, body or title, kind) for key in receivers if new]
        return _send_all(path, receivers, added)
    except DirectorError as error:
        return str(error)
    # Only the kind is told, since a plug-in's own message may quote the URL.
    except Exception as error:
        return f"sending failed ({type(error).__name__})"


def _stored_url(environment: str | None) -> str | None:
    try:
        return get_secret(SECRET, environment=environment)
    except DirectorError:
        # A locked keyring is no failure to someone who never asked for notifications.
        if is_known(SECRET, environment=environment):
            raise
        return None


def _receivers(url: str) -> dict[str, Any]:
    if not find_spec("apprise"):
        raise DirectorError(f"notifications need Director's `notify` extra. {how_to_add('notify')}")
    with warnings.catch_warnings():
        # Its plug-ins import modules that Python has deprecated, as they are first looked through.
        warnings.simplefilter("ignore", DeprecationWarning)
        from apprise import Apprise

        every = Apprise()
        understood = every.add(url)
    if not understood:
        raise DirectorError("the notification URL is not one that Apprise reads, like ntfy://HOST/TOPIC")
    digest = hashlib.sha256(url.encode()).hexdigest()[:8]
    # Each by itself, so that one that is down doesn't make the others hear a message twice.
    return {f"{digest}.{number}": Apprise(receiver) for number, receiver in enumerate(every)}


def _send_all(path: Path, receivers: dict[str, Any], added: list[_Message]) -> str | None:
    try:
        with locked(private_dir(path.parent) / "notifications.lock", seconds=_LOCK_SECONDS):
            waiting = [*_load(path), *added][-MOST_KEPT:]
            _save(path, waiting)
            for key, receiver in receivers.items():
                for message in [each for each in waiting if each.receiver == key]:
                    if not _send(receiver, message, PAUSES if added else ()):
                        break
                    waiting.remove(message)
                    added = [each for each in added if each is not message]
                    _save(path, waiting)
    except (OSError, DirectorError):
        # A full disk is just what someone would want to hear of.
        sent = [_send(receivers[message.receiver], message, PAUSES) for message in added]
        if sent and all(sent):
            return None
        return f"the message could not be sent, nor kept in {path}"
    if any(message.receiver in receivers for message in waiting):
        return "the receiver refused the message or can't be reached; it is kept, to go with the next one"
    return None


def _send(receiver: Any, message: _Message, pauses: tuple[float, ...]) -> bool:
    body = message.body
    if time.time() - message.time > _LATE_SECONDS:
        body += time.strftime("\n(delayed, from %Y-%m-%d %H:%M UTC)", time.gmtime(message.time))
    for pause in (0, *pauses):
        time.sleep(pause)
        # With no format, mail would take the body for HTML.
        if receiver.notify(title=message.title, body=body, notify_type=message.kind, body_format="text"):
            return True
    return False


def _harmless(text: str) -> str:
    """With a zero-width space in whatever a chat service would take for a mention."""
    return re.sub(_PING, "\\g<0>\u200b", printable(hide_secrets(text))[:LONGEST])


def _load(path: Path) -> list[_Message]:
    def parse(document: Any) -> list[_Message]:
        messages = [_Message(**fields) for fields in document["waiting"]]
        return [message for message in messages if time.time() - message.time < KEEP_SECONDS]

    return read_versioned(path, FORMAT, parse, if_damaged="delete it") or []


def _save(path: Path, waiting: list[_Message]) -> None:
    if waiting:
        write_atomic(path, json.dumps({"format": FORMAT, "waiting": list(map(asdict, waiting))}).encode())
    else:
        path.unlink(missing_ok=True)
