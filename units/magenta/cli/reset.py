"""`magenta reset`: put the drives back."""

import click

from units.magenta.agent import open_agent
from units.magenta.cli.running import SIGNAL
from units.magenta.cli.status import show_status
from units.magenta.drives.signals import Signal
from units.magenta.errors import BadInput


@click.command()
@click.option("--status", is_flag=True, help="Show the state, after any reset.")
@click.option("--reset-signal", type=SIGNAL, metavar="NAME", help="Start one signal afresh.")
@click.option("--reset-all-counts", is_flag=True, help="Set every emission count to 0.")
@click.option("--clear-pending", is_flag=True, help="Mark the pending notifications processed, unanswered.")
@click.option("--retry-given-up", is_flag=True, help="Take up again the notifications that it gave up on.")
@click.option(
    "--full-reset", is_flag=True, help="Start every signal afresh; end quiet mode; forget past wakes."
)
def reset(
    status: bool,
    reset_signal: str | None,
    reset_all_counts: bool,
    clear_pending: bool,
    retry_given_up: bool,
    full_reset: bool,
) -> None:
    """Reset the drives. Drafts, memory and the record of what was answered are never touched.

    \b
    Example:
      magenta reset --reset-signal anxiety
    """
    if not (status or reset_signal or reset_all_counts or clear_pending or retry_given_up or full_reset):
        raise BadInput("say what to reset; `magenta reset --help` lists the choices")
    with open_agent() as agent:
        if full_reset:
            agent.limbic.reset()
            click.echo("Every signal starts afresh.")
        if reset_signal:
            agent.limbic.reset_signal(Signal(reset_signal))
            click.echo(f"{reset_signal} starts afresh.")
        if reset_all_counts:
            agent.limbic.reset_counts()
            click.echo("Every emission count is 0.")
        if clear_pending:
            click.echo(f"Pending notifications cleared: {agent.inbox.clear_pending()}.")
            agent.limbic.reset_signal(Signal.SOCIAL)
        if retry_given_up:
            click.echo(f"Notifications pending again: {agent.inbox.retry_given_up()}.")
        if status:
            show_status(agent, as_json=False)
