"""`memory-record call`."""

from random import Random

import click

from director.common.text import printable
from units.memory.errors import BadInput
from units.memory.meaning.model import model_folder
from units.memory.meaning.search import Meaning
from units.memory.store.database import opened, record_path
from units.memory.tools import TOOLS
from units.memory.tools.registry import Call


@click.command()
@click.argument("tool", required=False, type=click.Choice(list(TOOLS)), metavar="[TOOL]")
@click.argument("arguments", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--as", "caller", help="Whose memory, for the six tools that answer as their caller.")
def call(tool: str | None, arguments: tuple[str, ...], caller: str | None) -> None:
    """Run one of the tools straight on the file, with no server or key. With no TOOL, list them.

    \b
    Examples:
      memory-record call search_messages query="release date" limit=5
      memory-record call bootstrap_memory --as rex
    """
    if tool is None:
        for each in TOOLS.values():
            click.echo(f"{each.name}({', '.join(each.schema['properties'])})")
            click.echo(click.wrap_text(each.description, initial_indent="    ", subsequent_indent="    "))
        return
    if TOOLS[tool].is_keyed and not caller:
        raise BadInput(f"{tool} answers as its caller: add --as NAME")
    if not all("=" in argument for argument in arguments):
        raise BadInput('write each argument as NAME=VALUE, like query="release date"')
    given = dict(argument.split("=", 1) for argument in arguments)
    with opened(record_path(), "read") as db:
        answer = TOOLS[tool].run(Call(db, caller or "", Random(), Meaning(model_folder())), given)
    # Recorded text could hold a terminal's control sequences.
    click.echo(printable(answer))
