"""`magenta people`: those who have asked the agent to stop."""

import json

import click

from units.magenta.agent import open_agent
from units.magenta.cli.terminal import printable


@click.group()
def people() -> None:
    """List the people who have asked it to stop, or let it answer one of them again.

    \b
    Example:
      magenta people list
    """


@people.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
def list_(as_json: bool) -> None:
    """List the people who have asked it to stop, with the post in which they did.

    \b
    Example:
      magenta people list
    """
    with open_agent() as agent:
        found = agent.inbox.opt_outs.all()
    lines = [
        printable(f"@{each['handle']}  {each['platform']}  {each['at']}  {each['post_uri']}")
        for each in found
    ]
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(lines) or "Nobody has asked it to stop.")


@people.command()
@click.argument("handle")
def allow(handle: str) -> None:
    """Let it answer someone again. What they wrote meanwhile stays unanswered.

    \b
    Example:
      magenta people allow ada.example
    """
    with open_agent() as agent:
        agent.inbox.opt_outs.remove(handle)
    click.echo(f"It may answer {printable(handle)} again.")
