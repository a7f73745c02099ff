"""`magenta run`, `queue` and `autonomy`: the flow, without the drives."""

import itertools
import logging
import time

import click

from units.magenta.agent import open_agent
from units.magenta.cli.running import Number, log_progress, require_credentials, stop_on_signals
from units.magenta.cli.terminal import printable
from units.magenta.errors import BadInput, MagentaError
from units.magenta.heartbeat.autonomy import roll

log = logging.getLogger(__name__)

_CHANCE = Number(0, 1)
_SECONDS = Number(0, 86400)


@click.command()
def run() -> None:
    """Take up one notification.

    One pass of the flow: observe, propose, score, draft, preflight, commit.

    \b
    Example:
      magenta run
    """
    with open_agent() as agent:
        require_credentials(agent)
        cycle = agent.responder.run()
        agent.notices.send_new()
        if cycle.outcome == "error":
            raise MagentaError(printable(cycle.summary))
        if cycle.outcome != "skipped" or not agent.senses.problems:
            click.echo(printable(cycle.summary))
        if agent.senses.problems:
            raise MagentaError("\n".join(map(str, agent.senses.problems.values())))


@click.command()
def queue() -> None:
    """Send one queued draft.

    It preflights up to three, and stops after one commit attempt.

    \b
    Example:
      magenta queue
    """
    with open_agent() as agent:
        agent.halt.check()
        # A person asked, so a draft that is waiting out a failure is tried now.
        attempts = agent.outbox.work_queue(due_by=float("inf"))
        for attempt in attempts:
            agent.telemetry.record(attempt=attempt)
        agent.notices.send_new()
        click.echo(
            "\n".join(printable(attempt.draft.report()) for attempt in attempts) or "Nothing is queued."
        )
    if any(attempt.error for attempt in attempts):
        raise SystemExit(1)


@click.command(context_settings={"show_default": True})
@click.option("--action-chance", type=_CHANCE, default=0.6, help="Of taking up a notification.")
@click.option("--queue-chance", type=_CHANCE, default=0.2, help="Of working the queue.")
@click.option("--min-seconds", type=_SECONDS, default=45, help="The shortest sleep between runs.")
@click.option("--max-seconds", type=_SECONDS, default=120, help="The longest.")
@click.option("--max-runs", type=click.IntRange(0), default=0, help="Stop after this many; 0 is unlimited.")
def autonomy(
    action_chance: float, queue_chance: float, min_seconds: float, max_seconds: float, max_runs: int
) -> None:
    """Run, work the queue or idle, by chance. A simpler loop than the heartbeat.

    \b
    Example:
      magenta autonomy --max-runs 10
    """
    if min_seconds > max_seconds:
        raise BadInput(f"--min-seconds ({min_seconds:g}) must not be above --max-seconds ({max_seconds:g})")
    stop_on_signals()
    log_progress()
    with open_agent() as agent:
        require_credentials(agent)
        for number in itertools.count(1):
            log.info("%s", printable(roll(agent, number, action_chance, queue_chance)))
            agent.end_tick()
            if number == max_runs:
                return
            time.sleep(agent.rng.uniform(min_seconds, max_seconds))
