"""Slack's Web API, with its failures translated into `units.slack.errors`."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError

import certifi
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import RetryHandler
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
from slack_sdk.web import SlackResponse

from units.slack.address import DEFAULT_URL, check_url
from units.slack.errors import AppGone, BadToken, NotSent, SlackError, Unconfirmed
from units.slack.tokens import APP, BOT, Kind

TIMEOUT = 30

_REJECTIONS = {
    "invalid_auth": "it is mistyped, or no longer valid",
    "not_authed": "it is mistyped",
    "token_revoked": "it was revoked",
    "token_expired": "it has expired",
    "account_inactive": "the app was uninstalled or deleted",
    "not_allowed_token_type": "it is the wrong kind of token",
}
# Faults on Slack's side, after which some part of the call may have succeeded.
_MAYBE_DONE = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}

# The SDK logs each failure that it also raises.
_sdk_log = logging.getLogger("slack_sdk")
_sdk_log.setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Identity:
    team: str
    team_id: str
    name: str
    user_id: str
    bot_id: str
    scopes: frozenset[str] | None
    """None if Slack didn't list them."""


class _Closer(RetryHandler):
    """The SDK reads an HTTP error's body and leaves it open. Only a retry handler gets to see it."""

    def can_retry(self, *, error: Exception | None = None, **_: Any) -> bool:
        if isinstance(error, HTTPError):
            error.close()
        return False


class SlackApi:
    """Repeats no call, except that a `patient` one waits out a rate limit."""

    def __init__(
        self, url: str = DEFAULT_URL, bot_token: str | None = None, *, patient: bool = False
    ) -> None:
        self.url = check_url(url)
        # The default handler repeats a call whose response was lost, which posts a message twice.
        handlers: list[RetryHandler] = [_Closer()]
        if patient:
            handlers.append(RateLimitErrorRetryHandler(max_retry_count=2))
        self.web = WebClient(
            token=bot_token,
            base_url=self.url,
            timeout=TIMEOUT,
            ssl=_trust() if self.url.startswith("https") else None,
            logger=_sdk_log,
            retry_handlers=handlers,
        )
        if not self.url.startswith("https"):
            # The SDK would send even a loopback call, token and all, to HTTPS_PROXY.
            self.web.proxy = None

    def identify(self) -> Identity:
        with self._translated("auth.test", BOT):
            answer = self.web.auth_test()
            scopes = frozenset(_header(answer, "x-oauth-scopes").replace(",", " ").split()) or None
            names = (answer[key] or "" for key in ("team", "team_id", "user", "user_id", "bot_id"))
            team, team_id, name, user_id, bot_id = names
            return Identity(team, team_id, name, user_id, bot_id, scopes)

    def socket_url(self, app_token: str) -> str:
        """A single-use address for a Socket Mode connection. Asking for one takes no events."""
        with self._translated("apps.connections.open", APP):
            return str(self.web.apps_connections_open(app_token=app_token)["url"])

    def post(self, channel: str, thread: str, text: str) -> str:
        """Post mrkdwn in a thread, and return the new message's `ts`."""
        with self._translated("chat.postMessage", BOT):
            # A preview would have Slack fetch an address of the model's choosing.
            answer = self.web.chat_postMessage(
                channel=channel, thread_ts=thread, text=text, unfurl_links=False, unfurl_media=False
            )
            return str(answer["ts"])

    def posts_by(self, bot: Identity, channel: str, thread: str, after: str) -> list[str]:
        """The `ts` of a bot's messages in a thread. With the agent's scopes, this works only in DMs."""
        with self._translated("conversations.replies", BOT):
            pages = self.web.conversations_replies(channel=channel, ts=thread, oldest=after, limit=200)
            return [
                message["ts"]
                for page in pages
                for message in page["messages"]
                # The thread's first message comes whatever `oldest` says.
                if message["ts"] != thread
                and (message.get("user") == bot.user_id or message.get("bot_id") == bot.bot_id)
            ]

    @contextmanager
    def _translated(self, method: str, kind: Kind) -> Iterator[None]:
        try:
            yield
        except SlackApiError as error:
            raise self._refusal(method, kind, error.response) from None
        except URLError as error:
            # urllib raises this only while connecting or sending.
            raise NotSent(
                f"Slack does not answer at {self.url} ({error.reason}). Check the network, and SLACK_API_URL."
            ) from None
        except (OSError, HTTPException, ValueError) as error:
            raise Unconfirmed(f"Slack's answer to {method} was lost ({error}). Try again.") from None

    def _refusal(self, method: str, kind: Kind, response: SlackResponse) -> SlackError:
        code = str(response.data.get("error", "")) if isinstance(response.data, dict) else ""
        if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
            wait = _header(response, "retry-after")
            seconds = int(wait) if wait.isdecimal() else 30
            return NotSent(f"Slack is limiting calls to {method}. Try again in {seconds} s.", seconds)
        if code in _REJECTIONS:
            cause = f"Slack rejects {kind.secret} ({code}): {_REJECTIONS[code]}. {kind.directions}"
            return (AppGone if code == "account_inactive" else BadToken)(cause, kind.way_out)
        if code == "missing_scope" and kind is APP:
            cause = f"{kind.secret} lacks the scope connections:write. Generate one that has it."
            return BadToken(cause, kind.way_out)
        if response.status_code >= 500 or code in _MAYBE_DONE:
            return Unconfirmed(f"Slack had a fault in {method} (HTTP {response.status_code}). Try again.")
        if not code.isidentifier():
            return SlackError(f"What answers at {self.url} doesn't look like Slack. Correct SLACK_API_URL.")
        return SlackError(f"Slack refused {method}: {code}")


def _header(response: SlackResponse, name: str) -> str:
    return next((str(value) for key, value in response.headers.items() if key.lower() == name), "")


def _trust() -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python from python.org on macOS comes with no certificates of its own.
    if not context.cert_store_stats()["x509_ca"]:
        context.load_verify_locations(certifi.where())
    return context
