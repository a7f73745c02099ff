"""`magenta bluesky`: the account's login."""

import re

import click

from director.host.secrets import set_secret
from units.magenta.agent import open_agent
from units.magenta.cli.terminal import exit_unless_stored, read_secret
from units.magenta.core.config import load_config
from units.magenta.core.home import Home
from units.magenta.features.bluesky.names import SESSION_KEY
from units.magenta.features.bluesky.notifications import LIST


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
