"""`magenta export` and `magenta import`: move an agent between minds."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from units.magenta.agent import Agent, open_agent
from units.magenta.errors import BadInput, MagentaError
from units.magenta.provision.transfer import (
    MAX_BYTES,
    ExportedPassage,
    keep,
    parse_export,
    read_export,
    restore,
    snapshot,
    write_export,
)

mind_option = click.option(
    "--mind", type=click.Choice(["letta", "ollama"]), help="This mind, in place of the configured one."
)


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@mind_option
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(file: Path | None, mind: str | None, force: bool) -> None:
    """Write the agent's prompt, blocks and passages to a file.

    With no FILE, it goes in `exports` in the agent's home; with `-`, to standard output.

    \b
    Example:
      magenta export agent.json
    """
    if file and str(file) != "-":
        if file.exists() and not force:
            raise BadInput(f"{file} exists; choose another name, or add --force")
        if not file.parent.is_dir():
            raise BadInput(f"there is no folder {file.parent}")
    with _open(mind) as agent:
        with agent.turn_lock.held():
            taken = snapshot(agent, agent.mind)
        if str(file) == "-":
            click.echo(taken.text().encode(), nl=False)
            return
        if file:
            write_export(file, taken)
        click.echo(f"exported {taken.summary()} to {file or keep(agent, taken)}")


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@mind_option
def import_(file: Path, mind: str | None) -> None:
    """Give the agent the prompt, blocks and passages of an export.

    It replaces the prompt and blocks of the same label, and adds the passages that are new. The agent as
    it was is first exported to `exports` in its home.

    \b
    Example:
      magenta import agent.json --mind ollama
    """
    given = (
        parse_export(sys.stdin.buffer.read(MAX_BYTES), "the input") if str(file) == "-" else read_export(file)
    )
    with _open(mind) as agent, agent.turn_lock.held():
        done = restore(agent, given, _with_progress)
    prompt = "the prompt, " if done.prompt else ""
    click.echo(
        f"imported {prompt}{done.blocks} blocks and {done.passages} passages that were new or different"
    )
    click.echo(f"the agent as it was is in {done.backup}")
    if done.refused:
        raise MagentaError("\n".join(["these were refused; change them and import again:", *done.refused]))


def _open(mind: str | None) -> Agent:
    if mind:
        os.environ["MAGENTA_MIND"] = mind
    return open_agent()


def _with_progress(passages: list[ExportedPassage]) -> Iterator[ExportedPassage]:
    hidden = not (passages and sys.stderr.isatty())
    with click.progressbar(passages, label="passages", show_pos=True, file=sys.stderr, hidden=hidden) as bar:
        yield from bar
