"""`memory-record init` and `status`."""

import json

import click

from director.common.sqlite import value
from units.memory.store.database import FORMAT, opened, record_path


@click.command()
def init() -> None:
    """Create an empty record. One that is already there is left as it is.

    \b
    Example:
      MEMORY_RECORD_DB=~/record.db memory-record init
    """
    with opened(record_path(), "create"):
        click.echo(f"The record is at {record_path()}")


@click.command()
@click.option("--path", "only_path", is_flag=True, help="Print only where the record is, or would be.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(only_path: bool, as_json: bool) -> None:
    """Say where the record is and how much it holds. Exits 1 if there is none.

    \b
    Example:
      memory-record status --json
    """
    if only_path:
        click.echo(record_path())
        return
    with opened(record_path(), "read") as db:
        counts = {
            "messages": value(db, "SELECT coalesce(sum(size), 0) FROM lanes"),
            "threads": value(db, "SELECT count(thread) FROM lanes WHERE size"),
            **{
                table: value(db, f"SELECT count(*) FROM {table}")
                for table in ("participants", "moods", "eras", "keys")
            },
            "unindexed": value(db, "SELECT count(*) FROM to_embed"),
        }
    if as_json:
        click.echo(json.dumps({"path": str(record_path()), "format": FORMAT} | counts))
    else:
        click.echo(f"{record_path()}\n{', '.join(f'{what}: {count:,}' for what, count in counts.items())}")
