"""`director secret`: the secret store from a shell."""

import os
import sys

import click

from director.host import secrets
from director.host.environments import current_environment, env_flag
from director.host.errors import HostError
from director.shell.secrets import announce

account_option = click.option(
    "--account", help="Whose secret. [default: $KEYCHAIN_ACCOUNT, else your login name]"
)
stored_option = click.option(
    "--stored", is_flag=True, help="Ask only this environment's own store: no variable, and no fall-back."
)
env_option = click.option(
    "--env", "environment", metavar="NAME", help="Whose store, such as staging. [default: $DIRECTOR_ENV]"
)


@click.group()
def secret() -> None:
    """Keep secrets in the system keyring, or in a private file where there is none.

    \b
    Example:
      director secret set api-token
    """


# Extra arguments are taken so that click doesn't echo one: it would be the secret itself.
@secret.command("set", context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option("--stdin", is_flag=True, help="Read the value from standard input.")
@account_option
@env_option
@click.pass_context
def set_(
    context: click.Context, name: str, stdin: bool, account: str | None, environment: str | None
) -> None:
    """Store a secret, from a hidden prompt.

    \b
    Examples:
      director secret set api-token
      director secret set api-token --stdin < token.txt
    """
    if context.args:
        raise HostError("a secret is never an argument: leave it out to be asked, or use --stdin", 2)
    if stdin:
        value = _read_stdin()
    elif sys.stdin.isatty():
        value = click.prompt(f"Value of {name} (hidden)", hide_input=True, err=True)
    else:
        raise HostError("there is no terminal to ask on; pipe the value in with --stdin", 2)
    place = secrets.set_secret(name, value.strip(), account, environment=environment)
    click.echo(f"{_label(name, environment)}: stored in {place}")
    if os.environ.get(secrets.variable_for(name)):
        click.echo(f"note: {secrets.variable_for(name)} is set in this shell, and overrides it", err=True)


@secret.command()
@click.argument("name")
@stored_option
@account_option
@env_option
def get(name: str, stored: bool, account: str | None, environment: str | None) -> None:
    """Print a secret's value. Exits 1 if it is missing, and 126 if the store can't be asked.

    In a plan's block, the value is masked from then on.

    \b
    Example:
      API_TOKEN=$(director secret get api-token)
    """
    value, _ = _look_up(name, stored, account, environment)
    if value is None:
        raise HostError(
            f"there is no {name}; store it with `director secret set {name}{env_flag(environment)}`"
        )
    announce(value)
    # As bytes, since click drops escape codes from text that goes to a pipe.
    click.echo(os.fsencode(value))


@secret.command()
@click.argument("name")
@stored_option
@click.option("--absent", is_flag=True, help="Turn the answer round: exit 0 if it is missing.")
@account_option
@env_option
def has(name: str, stored: bool, absent: bool, account: str | None, environment: str | None) -> None:
    """Say whether a secret is there, without showing it.

    Exits 0 if it is and 1 if it is missing. A keyring that is locked or out of reach exits 126, which fails
    a plan's observe block where 1 would make the step act.

    \b
    Example:
      director secret has api-token
    """
    value, source = _look_up(name, stored, account, environment)
    click.echo(f"{_label(name, environment)}: {'missing' if value is None else 'present'}{source}")
    sys.exit(0 if (value is None) == absent else 1)


@secret.command()
@click.argument("name")
@account_option
@env_option
def rm(name: str, account: str | None, environment: str | None) -> None:
    """Remove a secret from the store. One that isn't there is no error.

    \b
    Example:
      director secret rm api-token
    """
    removed = secrets.remove_secret(name, account, environment=environment)
    click.echo(f"{_label(name, environment)}: {'removed' if removed else 'was not stored'}")


def _look_up(name: str, stored: bool, account: str | None, environment: str | None) -> tuple[str | None, str]:
    """The value, and words for where it came from if that isn't the environment's own store."""
    variable = secrets.variable_for(name)
    if not stored and (value := os.environ.get(variable)):
        return value, f", from {variable} in the environment"
    try:
        value = secrets.stored_secret(name, account, environment=environment, inherit=False)
        if value is None and not stored and current_environment(environment):
            value = secrets.stored_secret(name, account, environment="")
            return value, ", from the unscoped store" if value else ""
    except HostError as error:
        raise HostError(str(error), 126 if error.exit_code == 1 else error.exit_code) from None
    return value, ""


def _label(name: str, environment: str | None) -> str:
    within = current_environment(environment)
    return f"{name} in {within}" if within else name


def _read_stdin() -> str:
    limit = 4 * secrets.MAX_LENGTH
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise HostError(f"a secret is at most {secrets.MAX_LENGTH:,} characters; nothing was stored", 2)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise HostError("the value is not UTF-8 text; save it as UTF-8 and try again", 2) from None
