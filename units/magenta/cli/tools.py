"""`magenta tools`: list the tools, and register those that run in Letta's sandbox."""

import os
import shutil
import sys
import textwrap
from pathlib import Path

import click

from units.magenta.agent import open_agent
from units.magenta.catalogue import all_tools
from units.magenta.core.home import Home
from units.magenta.errors import BadInput
from units.magenta.provision.sync import registration, sandbox_tools


@click.group()
def tools() -> None:
    """List, count and register the agent's tools.

    \b
    Example:
      magenta tools register --list
    """


@tools.command()
@click.option(
    "--tools", "chosen", multiple=True, metavar="TOOL...", help="Only these: names, .py files or folders."
)
@click.option("--list", "list_only", is_flag=True, help="Name every tool, and stop. Needs no account.")
@click.option("--no-env", is_flag=True, help="Leave the tools' environment as it is.")
@click.option("--config", type=click.Path(path_type=Path), help="Read this in place of config.yaml.")
@click.option("--agent-id", metavar="ID", help="This Letta agent, in place of the configured one.")
@click.argument("more", nargs=-1, metavar="")
def register(
    chosen: tuple[str, ...],
    list_only: bool,
    no_env: bool,
    config: Path | None,
    agent_id: str | None,
    more: tuple[str, ...],
) -> None:
    """Check the sandbox tools, then bring the Letta agent's tools and tool rules up to date.

    Your own are the functions in tools/*.py in the agent's home, and their environment is tools/env there.
    Magenta's other tools run in this process, and need no registering.

    \b
    Example:
      magenta tools register --tools weather tides
    """
    if more and not chosen:
        raise BadInput(f"to register only some tools, write --tools {' '.join(more)}")
    names = [
        name for each in (*chosen, *more) for name in ([each] if "/" in each else each.split(",")) if name
    ]
    if list_only:
        _list(names)
        return
    if agent_id:
        os.environ |= {"LETTA_AGENT_ID": agent_id, "MAGENTA_MIND": "letta"}
    with open_agent(config) as agent:
        wanted = registration(agent, names, with_env=not no_env)
        if not wanted:
            click.echo(f"nothing to register: Ollama has no sandbox, and {len(all_tools())} tools run here")
            return
        changed = False
        for change in wanted.apply():
            click.echo(f"done: {change}")
            changed = True
        attached = len(agent.mind.attached_tools())
    outcome = "verified" if changed else "nothing changed"
    click.echo(f"{outcome}: {attached} attached in Letta, and {len(all_tools())} run here")


@tools.command()
def count() -> None:
    """Print how many tools the agent has, as it is configured: those that run here and those in Letta.

    \b
    Example:
      magenta tools count
    """
    with open_agent() as agent:
        here = {tool.name for tool in agent.turns.offered("operator")}
        click.echo(len(here | {tool.name for tool in agent.mind.attached_tools()}))


def _list(chosen: list[str]) -> None:
    rows = {
        tool.name: (tool.group, tool.description) for tool in all_tools() if tool.name in chosen or not chosen
    }
    for own in sandbox_tools(Home.find(), chosen):
        rows[own.name] = ("sandbox", own.schema["description"])
    names, groups = max(map(len, rows), default=0), max((len(group) for group, _ in rows.values()), default=0)
    room = max(shutil.get_terminal_size((sys.maxsize, 0)).columns - names - groups - 4, 20)
    for name, (group, description) in sorted(rows.items(), key=lambda row: (row[1][0], row[0])):
        click.echo(
            f"{name:{names}}  {group:{groups}}  {textwrap.shorten(description, room, placeholder='…')}"
        )
