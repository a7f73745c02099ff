"""`memory-record key`."""

import sys
import time

import click

from director.common.sqlite import transaction
from director.host import secrets
from units.memory.errors import BadInput
from units.memory.ingest import fields
from units.memory.names import key_of
from units.memory.store import keys
from units.memory.store.database import opened, record_path
from units.memory.times import show_time

ingest_option = click.option(
    "--ingest", is_flag=True, help="A key that can write to /ingest, and read nothing."
)
sender_option = click.option(
    "--sender",
    "senders",
    multiple=True,
    help="Limit an ingest key to this sender, or with `*` to what such people say. Repeat it for more.",
)
account_option = click.option(
    "--account", help="The secret's account. [default: $KEYCHAIN_ACCOUNT, else you]"
)


@click.group()
def key() -> None:
    """Issue and revoke keys. A key says who is calling.

    \b
    Example:
      memory-record key add rex
    """


@key.command()
@click.argument("name")
@ingest_option
@sender_option
@click.option("--secret", help="Put the key in the secret store under this name, and don't print it.")
@account_option
def add(name: str, ingest: bool, senders: tuple[str, ...], secret: str | None, account: str | None) -> None:
    """Issue a key to NAME, the name that its messages bear. It is shown once: only its hash is kept.

    \b
    Examples:
      memory-record key add rex
      memory-record key add rex --secret rex-memory-key
      memory-record key add laptop --ingest --sender rex --sender ada
    """
    name, limit = fields.name(name, "NAME").removeprefix("@"), _limit(senders, ingest)
    replaced = _stored_key(secret, account) if secret else None
    with opened(record_path(), "create") as db, transaction(db):
        issued = keys.issue(db, name, "ingest" if ingest else "mcp", int(time.time()) * 1000, limit)
        if replaced:
            keys.revoke(db, keys.hash_of(replaced))
        # Inside the transaction: a key that could not be stored is never issued.
        where = secrets.set_secret(secret, issued, account) if secret else None
    if where:
        click.echo(f"Issued a key to {name}. It is the secret {secret}, stored in {where}")
    else:
        click.echo(issued)
        click.echo(f"Issued a key to {name}. Keep it now: it cannot be shown again.", err=True)


@key.command("list")
def list_() -> None:
    """List the keys: id, purpose, date, name, and whom an ingest key writes as.

    \b
    Example:
      memory-record key list
    """
    with opened(record_path(), "read") as db:
        lines = [_describe(each) for each in keys.all_keys(db)]
    click.echo("\n".join(lines) or "No keys. `memory-record key add NAME` issues one.")


@key.command()
@click.argument("name")
@ingest_option
@sender_option
@click.option("--secret", required=True, help="The secret that should hold the key.")
@account_option
def check(name: str, ingest: bool, senders: tuple[str, ...], secret: str, account: str | None) -> None:
    """Exit 0 if the secret store holds a working key of NAME's, else 1. It needs no server.

    With --sender, the key must be limited to exactly those.

    \b
    Example:
      memory-record key check rex --secret rex-memory-key
    """
    stored, owner = secrets.stored_secret(secret, account, inherit=False), None
    limit = _limit(senders, ingest)
    if stored and record_path().exists():
        with opened(record_path(), "read") as db:
            owner = keys.owner_of(db, stored, "ingest" if ingest else "mcp")
            if owner and limit and keys.senders_of(db, stored) != limit:
                click.echo(f"{secret} is not limited to those senders")
                sys.exit(1)
    if owner and key_of(owner) == key_of(name):
        click.echo(f"{secret} is a working key of {owner}")
        return
    click.echo(f"{secret} {f'is not a key of {name}' if stored else 'is not in the secret store'}")
    sys.exit(1)


@key.command()
@click.argument("name", required=False, metavar="[NAME|ID]")
@click.option("--secret", help="Revoke the key that this secret holds, and remove the secret.")
@account_option
def rm(name: str | None, secret: str | None, account: str | None) -> None:
    """Revoke all of a name's keys, or one key by its id. A running server refuses them at once.

    \b
    Example:
      memory-record key rm rex
    """
    if secret and not name:
        stored = _stored_key(secret, account)
        outcome = f"removed; it was no key to {record_path()}" if stored else "was not stored"
        if stored and record_path().exists():
            with opened(record_path(), "write") as db:
                if keys.revoke(db, keys.hash_of(stored)):
                    outcome = "revoked and removed"
        secrets.remove_secret(secret, account)
        click.echo(f"{secret}: {outcome}")
    elif name and not secret:
        with opened(record_path(), "write") as db, transaction(db):
            doomed = [each for each in keys.all_keys(db) if key_of(name) in (each.id, key_of(each.name))]
            for each in doomed:
                keys.revoke(db, each.hash)
        if not doomed:
            raise BadInput("no key has that name or id; `memory-record key list` shows them")
        click.echo("\n".join(f"Revoked {each.id}, a key of {each.name}" for each in doomed))
    else:
        raise click.UsageError("give either a name or id, or --secret")


def _limit(senders: tuple[str, ...], ingest: bool) -> list[str]:
    if senders and not ingest:
        raise click.UsageError("--sender limits what a key writes, so it needs --ingest")
    return sorted({key_of(fields.name(each, "--sender")) for each in senders})


def _describe(key: keys.Key) -> str:
    line = f"{key.id}  {key.purpose:6}  {show_time(key.created_at)}  {key.name}"
    return f"{line}, as {', '.join(key.senders or ['anyone'])}" if key.purpose == "ingest" else line


def _stored_key(secret: str, account: str | None) -> str | None:
    """The key that is about to be replaced or removed. A mistyped name must not cost some other secret.

    In an environment it is the environment's own: the one that it inherits is still in use outside.
    """
    stored = secrets.stored_secret(secret, account, inherit=False)
    if stored and not stored.startswith(keys.PREFIX):
        raise BadInput(
            f"the secret {secret} is not a key to a record, and was left alone; "
            f"choose another name, or run `director secret rm {secret}`"
        )
    return stored
