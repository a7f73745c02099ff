"""Who on this machine is listening for an app's events.

Slack hands each event to any one of an app's connections, so a second listener would take some of them.
"""

from contextlib import AbstractContextManager
from pathlib import Path
from urllib.parse import quote

from director.common.locks import is_locked, locked
from director.host.paths import data_dir, private_dir
from units.slack.errors import SlackError
from units.slack.tokens import fingerprint

# Long enough for a look by `is_listening`, or for a listener that is shutting down.
PATIENCE = 1.0


def account_dir(account: str) -> Path:
    """The folder for what belongs to one account's Slack app."""
    return data_dir("slack", f"account-{quote(account, safe='')}")


def listening(account: str) -> AbstractContextManager[int]:
    """Be this account's one listener, in this environment."""
    refusal = SlackError(
        f"An agent is already running here with the tokens of {account}, and two would split "
        "Slack's events. Stop it first: `director teardown plans/agent.local.md`."
    )
    return _alone(account_dir(account) / "listener.lock", refusal)


def listening_with(app_token: str) -> AbstractContextManager[int]:
    """Be this token's one listener. Environments with no tokens of their own share the unscoped ones."""
    refusal = SlackError(
        "An agent in another environment, or under another account, has the same Slack app, and two would "
        "split its events. Make this one an app of its own, and store its tokens with `director secret set`."
    )
    return _alone(_token_lock(app_token), refusal)


def is_listening(account: str) -> bool:
    return is_locked(account_dir(account) / "listener.lock", shared=True)


def is_listening_with(app_token: str) -> bool:
    return is_locked(_token_lock(app_token), shared=True)


def _token_lock(app_token: str) -> Path:
    return data_dir("slack", f"app-{fingerprint(app_token)}.lock", environment="")


def _alone(path: Path, refusal: SlackError) -> AbstractContextManager[int]:
    private_dir(path.parent)
    return locked(path, seconds=PATIENCE, busy=lambda note: refusal)
