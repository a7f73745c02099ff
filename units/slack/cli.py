"""`director-slack`: the commands that plans/messaging.slack.md is made of."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from director.common.errors import DirectorError
from director.host.environments import env_flag
from director.host.secrets import remove_secret, set_secret, stored_secret, variable_for
from units.commandline import run_unit
from units.slack.address import DEFAULT_URL
from units.slack.errors import AppGone, BadToken, SlackError
from units.slack.leaks import files_under, leaks_in
from units.slack.manifest import BOT_SCOPES, creation_link
from units.slack.presence import is_listening, is_listening_with
from units.slack.tokens import APP, BOT, KINDS, Kind, Tokens, current_account, fingerprint

if TYPE_CHECKING:
    from units.slack.api import SlackApi

ATTEMPTS = 3
# An observe block takes any other failure to mean "not there yet, so act".
CANNOT_TELL = 126

_kind = click.Choice(list(KINDS))


def _api(bot_token: str | None = None) -> "SlackApi":
    from units.slack.api import SlackApi

    # One apply asks for several Socket Mode addresses within seconds, which Slack may limit.
    return SlackApi(os.environ.get("SLACK_API_URL") or DEFAULT_URL, bot_token, patient=True)


def _account() -> str:
    return click.get_current_context().find_root().params["account"] or current_account()


def _authenticate(kind: Kind, value: str) -> None:
    if kind is BOT:
        _api(value).identify()
    else:
        _api().socket_url(value)


@click.group(epilog="Example: director-slack whoami")
@click.option("--account", help="Whose tokens to use. [default: KEYCHAIN_ACCOUNT, else your login name]")
def cli(account: str | None) -> None:
    """Set up and check a Slack bot's identity. SLACK_API_URL says where the tokens are sent."""


@cli.command(epilog='Example: director-slack link "Local Agent"')
@click.argument("name")
def link(name: str) -> None:
    """Print a link that opens Slack's form for a new app, filled in."""
    click.echo(creation_link(name))


@cli.command(epilog="Example: director-slack has bot app")
@click.argument("kinds", nargs=-1, required=True, type=_kind)
def has(kinds: tuple[str, ...]) -> None:
    """Check that these tokens exist and that Slack accepts them.

    Exits 1 if one needs storing, and 126 if storing one wouldn't help: the keychain is locked, Slack is out
    of reach, or a wrong token in the environment overrides the store.
    """
    needed = False
    for kind in (KINDS[name] for name in kinds):
        try:
            _authenticate(kind, kind.load(_account()))
        except BadToken as error:
            _report(kind, error)
            needed = True
        except DirectorError as error:
            raise SlackError(str(error), CANNOT_TELL) from None
        else:
            click.echo(f"{kind.secret} is accepted")
    sys.exit(needed)


@cli.command(epilog="Example: director-slack has-app")
def has_app() -> None:
    """Check that the app was created: there is a token of it, even one that has since been revoked.

    Exits 1 if there is none, or Slack says that the app is gone, and 126 if that can't be told.
    """
    tokens = {}
    try:
        for kind in KINDS.values():
            try:
                tokens[kind] = kind.load(_account())
            except BadToken as error:
                _report(kind, error)
        if BOT in tokens:
            _authenticate(BOT, tokens[BOT])
    except AppGone as error:
        _report(BOT, error)
        sys.exit(1)
    except BadToken:
        pass
    except DirectorError as error:
        raise SlackError(str(error), CANNOT_TELL) from None
    sys.exit(not tokens)


def _report(kind: Kind, error: BadToken) -> None:
    """A wrong token in the environment overrides the store, so storing another would not help."""
    if os.environ.get(variable_for(kind.secret)):
        raise SlackError(str(error), CANNOT_TELL) from None
    click.echo(error.cause, err=True)


@cli.command(epilog="Example: director-slack store bot")
@click.argument("name", type=_kind)
def store(name: str) -> None:
    """Ask for a token at a hidden prompt, store it once Slack accepts it, and print its fingerprint."""
    kind = KINDS[name]
    if not sys.stdin.isatty():
        raise SlackError(
            f"There is no terminal to ask at. Use `director secret set {kind.secret}{env_flag()} --stdin`.", 2
        )
    click.echo(kind.directions, err=True)
    for _ in range(ATTEMPTS):
        typed = click.prompt(f"Paste the {kind.title} ({kind.prefix}…, hidden)", hide_input=True, err=True)
        value = typed.strip().strip("\"'")
        try:
            kind.check_shape(value)
            _authenticate(kind, value)
        except BadToken as error:
            click.echo(error.cause, err=True)
        else:
            click.echo(f"{kind.secret} is stored in {set_secret(kind.secret, value, _account())}", err=True)
            click.echo(fingerprint(value))
            return
    raise SlackError(f"{kind.secret} was not stored. Apply again when you have it.")


@cli.command(epilog="Example: director-slack forget bot --ours 0a1b2c3d4e5f")
@click.argument("name", type=_kind)
@click.option("--ours", required=True, metavar="FINGERPRINT", help="What `store` printed.")
def forget(name: str, ours: str) -> None:
    """Remove a token from the secret store, if it is the one that `store` put there."""
    secret, account = KINDS[name].secret, _account()
    value = stored_secret(secret, account, inherit=False)
    if value and fingerprint(value) != ours:
        click.echo(f"{secret} stays, since this plan didn't store it")
        return
    remove_secret(secret, account)
    if stored_secret(secret, account, inherit=False):
        raise SlackError(
            f"{secret} is still there. Remove it with `director secret rm {secret}{env_flag()}`."
        )
    click.echo(f"{secret} is gone")


@cli.command(epilog="Example: director-slack whoami")
@click.option("--values", is_flag=True, help="Also print `TEAM_ID BOT_ID USER_ID TEAM`, for a plan to read.")
def whoami(values: bool) -> None:
    """Check that auth.test passes, with the scopes that the agent needs."""
    bot = _api(BOT.load(_account())).identify()
    if lacking := [scope for scope in BOT_SCOPES if bot.scopes and scope not in bot.scopes]:
        raise SlackError(
            f"{BOT.secret} lacks {', '.join(lacking)}. At api.slack.com/apps, add that under "
            "OAuth & Permissions → Bot Token Scopes, then reinstall the app to the workspace."
        )
    scopes = f"with {', '.join(BOT_SCOPES)}" if bot.scopes else "scopes unchecked, since Slack listed none"
    click.echo(f"signed in as @{bot.name or bot.user_id} in {bot.team}, {scopes}", err=values)
    if values:
        click.echo(" ".join(value or "unknown" for value in (bot.team_id, bot.bot_id, bot.user_id, bot.team)))


@cli.command(epilog="Example: director-slack socket")
def socket() -> None:
    """Check that a Socket Mode connection opens, without taking events from a running agent."""
    from units.slack.probe import open_socket

    account = _account()
    if is_listening(account) or is_listening_with(APP.load(account)):
        _api().socket_url(APP.load(account))
        click.echo(
            "Socket Mode is available: Slack issued an address, left unopened since an agent is running"
        )
    else:
        app_id = open_socket(_api(), APP.load(account))
        click.echo(f"Socket Mode is available: connected{f' to app {app_id}' if app_id else ''}")


@cli.command(epilog="Example: director-slack leaks plans/ --service slack-agent")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--service", "services", multiple=True, help="Also search this service's files and logs.")
def leaks(paths: tuple[Path, ...], services: tuple[str, ...]) -> None:
    """Search files and folders for the real token values."""
    from director.host.services.status import status_of

    tokens = Tokens.load(_account())
    searched = list(paths)
    for name in services:
        status = status_of(name)
        if not status.installed:
            raise SlackError(f"The service {name} is not installed, so its files can't be searched.")
        searched += map(Path, status.files)
    files, found = files_under(searched), []
    if not files:
        raise SlackError("There is no file to search. Name a file, a folder or a --service.", 2)
    for file in files:
        try:
            # A log that was rotated away since it was listed holds nothing.
            with suppress(FileNotFoundError):
                names = leaks_in(file, {BOT.secret: tokens.bot, APP.secret: tokens.app})
                found += [f"{name} is in {file}" for name in names]
        except OSError as error:
            raise SlackError(f"Cannot search {file}: {error.strerror}.") from None
    if found:
        raise SlackError("\n".join([*found, "Revoke that token at api.slack.com/apps, and store a new one."]))
    click.echo(f"neither token is in any of {len(files)} files")


def main() -> None:
    run_unit(cli)
