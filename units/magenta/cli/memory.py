"""`magenta memory`: what was written to the agent's memory, and taking it back."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict

import click

from units.magenta.agent import Agent, open_agent
from units.magenta.cli.terminal import printable
from units.magenta.core.clock import iso
from units.magenta.errors import BadInput
from units.magenta.features.notes import plain_label, slot_label
from units.magenta.inbox.source import Participant
from units.magenta.mind.writes import UNDO, Write


@click.group()
def memory() -> None:
    """Show the history of the agent's blocks, slots and notes, or undo a write.

    \b
    Example:
      magenta memory log
    """


@memory.command()
@click.argument("name", required=False)
@click.option(
    "--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="At most this many."
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print them as JSON, with the whole text before and after."
)
def log(name: str | None, limit: int, as_json: bool) -> None:
    """List the writes, newest first. NAME is a block, a slot, or the handle of someone it has notes on.

    \b
    Example:
      magenta memory log zeitgeist
    """
    with open_agent() as agent:
        writes = agent.writes.log(name and _label(agent, name), limit + 1)
        if as_json:
            listed = [asdict(write) | {"at": iso(write.at)} for write in writes]
            click.echo(json.dumps(agent.masker.mask_within(listed[:limit]), indent=2))
            return
        for write in writes[:limit]:
            _show(agent, write)
        if len(writes) > limit:
            click.echo("There are more: raise --limit.")
        if not writes:
            click.echo("Nothing has been written yet.")


@memory.command()
@click.argument("which", metavar="[NUMBER|NAME]", required=False)
def undo(which: str | None) -> None:
    """Take back one write, and keep those made since. An undo is a write too, so it can be undone.

    With a NAME it is the latest write there that still stands, and with nothing, the latest of all.

    \b
    Example:
      magenta memory undo 12
    """
    with open_agent() as agent, agent.turn_lock.held():
        if which and which.isdecimal() and len(which) < 18:
            write = agent.writes.get(int(which))
        else:
            writes = agent.writes.log(which and _label(agent, which))
            if not (standing := [each for each in writes if not each.undone and each.author != UNDO]):
                raise BadInput("there is no write to undo; `magenta memory log` shows them all")
            write = standing[0]
        agent.writes.undo(write)
        click.echo(f"Write {write.id} is undone.")
        for latest in agent.writes.log(write.label, 1):
            if latest.author == UNDO:
                _show(agent, latest)


def write_lines(write: Write) -> Iterator[str]:
    verb = "made" if write.before is None else "deleted" if write.after is None else "changed"
    undone = " (undone)" if write.undone else ""
    yield f"{write.id}  {iso(write.at)}  {write.author} {verb} {write.label}{undone}"
    yield from (f"    {line}" for line in write.changes())


def _show(agent: Agent, write: Write) -> None:
    click.echo("\n".join(map(printable, agent.masker.mask("\n".join(write_lines(write))).split("\n"))))


def _label(agent: Agent, name: str) -> str:
    labels = [name, *(plain_label(Participant(platform, name, name)) for platform in ("bluesky", "x"))]
    with suppress(BadInput):
        labels.insert(1, slot_label(name))
    for label in labels:
        if agent.writes.log(label, 1):
            return label
    raise BadInput(f"nothing has been written to {printable(name)}; `magenta memory log` shows what has")
