"""The two tokens: their names in the secret store, their shapes, and keeping them out of sight."""

import getpass
import hashlib
import os
import re
from dataclasses import dataclass, field
from typing import Self

from director.host.environments import env_flag
from director.host.secrets import get_secret, variable_for
from units.slack.errors import BadToken

# Loose, since Slack promises only the prefix. Shared, so that whatever is accepted is also redacted.
_BODY = r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*"
# Inside a word it takes a digit after the prefix, as real ones have, so that `linuxapp-config` is spared.
_ANY_TOKEN = re.compile(rf"(?:(?<![A-Za-z])|(?=\w{{4}}-\d))(?:xoxe\.)?(?:xox[a-z]|xapp)-{_BODY}")


@dataclass(frozen=True)
class Kind:
    secret: str
    title: str
    prefix: str
    found_at: str

    def check_shape(self, value: str) -> None:
        """Raise BadToken saying what the value is instead. It is never quoted."""
        if re.fullmatch(self.prefix + _BODY, value) and value.count(self.prefix) == 1:
            return
        other = APP if self is BOT else BOT
        if value.startswith(other.prefix):
            mistake = f"is the {other.title} ({other.prefix}…): the two are swapped"
        elif value.startswith("xoxp-"):
            mistake = "is a user token (xoxp-…), which acts as you"
        elif value.startswith("xoxe"):
            mistake = "is a rotating or configuration token (xoxe…), which expires within hours"
        elif re.fullmatch(r"[0-9a-f]{32}", value):
            mistake = "looks like the app's signing or client secret"
        elif value.count(self.prefix) > 1:
            mistake = "was pasted twice"
        elif value.startswith(self.prefix):
            mistake = "is cut short, or has a space or another stray character in it"
        else:
            mistake = f"doesn't start with {self.prefix}" if value else "is empty"
        raise BadToken(f"The value for {self.secret} {mistake}. {self.directions}", self.way_out)

    @property
    def directions(self) -> str:
        return f"The {self.title} ({self.prefix}…) is at api.slack.com/apps, under {self.found_at}."

    @property
    def way_out(self) -> str:
        if os.environ.get(variable := variable_for(self.secret)):
            return f"It comes from {variable}, which overrides the secret store: correct or unset that."
        command = f"director secret set {self.secret}{env_flag()}"
        return f"Store it with `{command}`, or by applying plans/messaging.slack.md."

    def load(self, account: str) -> str:
        value = get_secret(self.secret, account)
        if not value:
            raise BadToken(f"There is no {self.secret} for the account {account}.", self.way_out)
        self.check_shape(value)
        return value


BOT = Kind("slack-bot-token", "Bot User OAuth Token", "xoxb-", "OAuth & Permissions")
APP = Kind("slack-app-token", "App-Level Token", "xapp-", "Basic Information → App-Level Tokens")
KINDS = {"bot": BOT, "app": APP}


@dataclass(frozen=True)
class Tokens:
    bot: str = field(repr=False)
    app: str = field(repr=False)

    @classmethod
    def load(cls, account: str) -> Self:
        return cls(BOT.load(account), APP.load(account))


def current_account() -> str:
    return os.environ.get("KEYCHAIN_ACCOUNT") or getpass.getuser()


def fingerprint(token: str) -> str:
    """Enough to recognise a token again, and no help in finding it."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()[:12]


def redact(text: str) -> str:
    """Remove anything shaped like a Slack token."""
    return _ANY_TOKEN.sub("[redacted]", text)
