"""`magenta bluesky` and `magenta x`: the platforms' logins."""

import re
from contextlib import closing

import click

from director.host.secrets import set_secret
from units.magenta.agent import open_agent
from units.magenta.cli.terminal import exit_unless_stored, read_secret
from units.magenta.core.config import Config, load_config
from units.magenta.core.config.schema import SECRETS
from units.magenta.core.home import Home
from units.magenta.errors import BadInput, MagentaError
from units.magenta.features.bluesky.names import SESSION_KEY
from units.magenta.features.bluesky.notifications import LIST
from units.magenta.features.x.client import CREDENTIALS, READ_ONLY, Account, X

_NAMES = ("API key", "API key secret", "Access token", "Access token secret")


@click.group()
def bluesky() -> None:
    """Store, check or forget the Bluesky login.

    \b
    Example:
      magenta bluesky check
    """


@bluesky.command()
@click.option(
    "--check", is_flag=True, help="Change nothing; exit 1 if a login is needed, 126 if that can't be told."
)
def login(check: bool) -> None:
    """Try an app password, and put it in the secret store if Bluesky accepts it.

    It comes from BSKY_PASSWORD, else a hidden prompt, else standard input.

    \b
    Example:
      magenta bluesky login
    """
    if check:
        exit_unless_stored(lambda: bool(load_config(Home.find()).secret("bluesky.password")), "a password is")
    with open_agent() as agent:
        config = agent.config
        username = config.require("bluesky.username")
        password = read_secret("BSKY_PASSWORD", f"App password for {username}")
        handle = agent.connect_bluesky(password).query("com.atproto.server.getSession")["handle"]
        where = set_secret(config.secret_name("bluesky.password"), password, config.keychain_account)
    click.echo(f"logged in as @{handle}; the password is stored in {where}")
    if not re.fullmatch(r"\w{4}(-\w{4}){3}", password):
        click.echo("warning: that looks like the account's main password; an app password is safer", err=True)


@bluesky.command()
def check() -> None:
    """Prove that the agent can log in and read its notifications. Posts nothing.

    The stored session is used while the password is unchanged, since Bluesky limits logins.

    \b
    Example:
      magenta bluesky check
    """
    with open_agent() as agent:
        client = agent.connect_bluesky()
        account = client.query("com.atproto.server.getSession")
        client.query(LIST, limit=1)
    click.echo(f"logged in as @{account['handle']} ({account['did']})")


@bluesky.command()
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if a session is stored.")
def logout(check: bool) -> None:
    """Forget the stored session. The app password stays in the secret store.

    \b
    Example:
      magenta bluesky logout
    """
    with open_agent() as agent:
        if not check:
            agent.store.put(SESSION_KEY, None)
        stored = agent.store.get(SESSION_KEY)
    click.echo("a session is stored" if stored else "no session is stored")
    if stored:
        raise SystemExit(1)


@click.group()
def x() -> None:
    """Store or check the credentials for X.

    \b
    Example:
      magenta x check
    """


@x.command("login")
@click.option(
    "--check", is_flag=True, help="Change nothing; exit 1 if a login is needed, 126 if that can't be told."
)
def x_login(check: bool) -> None:
    """Try the app's four OAuth 1.0a values, and put them in the secret store if X accepts them.

    They come from X_API_KEY, X_API_SECRET, X_ACCESS_TOKEN and X_ACCESS_TOKEN_SECRET, else from hidden
    prompts, else four lines of standard input. X bills for the one read.

    \b
    Example:
      magenta x login
    """
    if check:
        exit_unless_stored(lambda: _has_credentials(load_config(Home.find())), "credentials are")
    config = load_config(Home.find())
    given = {key: read_secret(SECRETS[key], name) for key, name in zip(CREDENTIALS, _NAMES, strict=True)}
    account = _writable_account(X(config, given))
    for key, value in given.items():
        where = set_secret(config.secret_name(key), value, config.keychain_account)
    click.echo(f"logged in as @{account.username}; the credentials are stored in {where}")


@x.command("check")
@click.option("--stored", is_flag=True, help="Only look for the credentials, which is free; exit 1 if none.")
def x_check(stored: bool) -> None:
    """Prove that X accepts the credentials, and that they may post. Posts nothing; X bills for one read.

    \b
    Example:
      magenta x check
    """
    config = load_config(Home.find())
    if stored:
        present = _has_credentials(config)
        click.echo("credentials are present" if present else "credentials are missing")
        raise SystemExit(0 if present else 1)
    if not any(map(config.secret, CREDENTIALS)):
        raise BadInput("there are no credentials for X; apply plans/social.x.md, or run `magenta x login`")
    account = _writable_account(X(config))
    click.echo(f"logged in as @{account.username} ({account.id})")


def _writable_account(client: X) -> Account:
    with closing(client):
        account = client.account()
    if not account.may_write:
        raise MagentaError(f"the access token of @{account.username} can only read. {READ_ONLY}")
    return account


def _has_credentials(config: Config) -> bool:
    missing = [key for key in CREDENTIALS if not config.secret(key)]
    if 0 < len(missing) < len(CREDENTIALS):
        raise BadInput(f"{', '.join(missing)} is missing, though the rest are there. Run `magenta x login`.")
    return not missing
