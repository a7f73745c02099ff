"""The commands that run the agent, with its drives or without, and those that stop or reset it."""

import itertools
import json
import logging
import time
from collections import Counter

import click

from units.magenta.agent import open_agent
from units.magenta.cli.status import show_status
from units.magenta.cli.terminal import (
    SIGNAL,
    Number,
    log_progress,
    printable,
    require_credentials,
    stop_on_signals,
)
from units.magenta.core.clock import iso
from units.magenta.core.config import load_config
from units.magenta.core.home import Home
from units.magenta.core.signals import Signal
from units.magenta.errors import BadInput, MagentaError
from units.magenta.heartbeat.service import beat_for_ever, simulate
from units.magenta.heartbeat.tick import Heartbeat, roll
from units.magenta.respond.cycle import record_telemetry

_MAX_TICKS = 600_000

log = logging.getLogger(__name__)

_CHANCE = Number(0, 1)
_SECONDS = Number(0, 86400)


@click.command()
@click.option(
    "--tick-interval",
    type=Number(0, 86400, min_open=True),
    metavar="SECONDS",
    help="Between ticks (default 60).",
)
@click.option("--once", is_flag=True, help="One tick. Exits 1 if anything failed.")
@click.option("--status", is_flag=True, help="The same as `magenta status`.")
@click.option("--quiet", type=float, metavar="HOURS", help="Let only anxiety wake the agent for this long.")
@click.option("--clear-quiet", is_flag=True, help="End quiet mode.")
@click.option("--force-signal", type=SIGNAL, metavar="NAME", help="One tick, in which this signal fires.")
@click.option(
    "--simulate",
    "hours",
    type=Number(0, 8784, min_open=True),
    metavar="HOURS",
    help="An idle world, on a virtual clock.",
)
@click.option("--seed", type=int, default=0, help="The random seed for --simulate.")
@click.option("--json", "as_json", is_flag=True, help="Print --simulate or --status as JSON.")
def heartbeat(
    tick_interval: float | None,
    once: bool,
    status: bool,
    quiet: float | None,
    clear_quiet: bool,
    force_signal: str | None,
    hours: float | None,
    seed: int,
    as_json: bool,
) -> None:
    """Wake the agent on its drives, until stopped.

    \b
    Examples:
      magenta heartbeat --quiet 8
      magenta heartbeat --simulate 24 --seed 1
    """
    if sum([once or bool(force_signal), status, quiet is not None, clear_quiet, hours is not None]) > 1:
        raise BadInput(
            "give just one of --once or --force-signal, --status, --quiet, --clear-quiet, --simulate"
        )
    if hours:
        _simulate(hours, seed, tick_interval, as_json)
        return
    if as_json and not status:
        raise BadInput("--json goes with --simulate or --status")
    with open_agent() as agent:
        if status:
            show_status(agent, as_json)
        elif quiet is not None:
            click.echo(f"quiet until {iso(agent.limbic.set_quiet(quiet))}")
        elif clear_quiet:
            agent.limbic.clear_quiet()
            click.echo("quiet mode is off")
        else:
            require_credentials(agent)
            log_progress()
        if status or quiet is not None or clear_quiet:
            return
        if once or force_signal:
            if force_signal:
                agent.halt.check()
            tick = Heartbeat(agent).tick(Signal(force_signal) if force_signal else None)
            if tick.problems:
                raise MagentaError("\n".join(dict.fromkeys(tick.problems)))
            click.echo(
                f"woke on {tick.wake.emission.signal}"
                if tick.wake
                else "halted"
                if agent.halt.reason
                else "no signal fired"
            )
            return
    stop_on_signals()
    beat_for_ever(tick_interval)


def _simulate(hours: float, seed: int, tick_interval: float | None, as_json: bool) -> None:
    config = load_config(Home.find())
    interval = tick_interval or config.interoception.tick_interval
    if hours * 3600 / interval > _MAX_TICKS:
        raise BadInput(f"that is over {_MAX_TICKS:,} ticks; ask for fewer hours, or a longer --tick-interval")
    woken: Counter[str] = Counter()
    skipped = 0
    for seconds, wake in simulate(config, hours, seed, interval):
        emission = wake.emission
        if wake.outcome == "skipped":
            skipped += 1
        else:
            woken[emission.signal.value] += 1
        if not as_json:
            what = f"skipped: {wake.summary}" if wake.outcome == "skipped" else "wakes the model"
            time = f"{seconds // 3600:02.0f}:{seconds % 3600 // 60:02.0f}"
            click.echo(f"{time}  {emission.signal:<12}{emission.pressure:.2f}  {what}")
    if as_json:
        click.echo(json.dumps({"wakes": woken.total(), "skipped": skipped, "by_signal": woken}))
    else:
        detail = ", ".join(f"{name} {count}" for name, count in woken.most_common()) or "none"
        click.echo(f"In {hours:g} h: {woken.total()} wakes of the model ({detail}), {skipped} skipped.")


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
            record_telemetry(agent, attempt=attempt)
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


@click.command()
@click.argument("reason", default="halted by its operator")
def halt(reason: str) -> None:
    """Stop all wakes and sends until `magenta resume`. Chat and approving a draft still work.

    \b
    Example:
      magenta halt "reviewing its last posts"
    """
    with open_agent() as agent:
        agent.halt.set(reason)
    click.echo("Halted. `magenta resume` lets it go on.")


@click.command()
def resume() -> None:
    """Let a halted agent go on, whether it halted itself or you did.

    \b
    Example:
      magenta resume
    """
    with open_agent() as agent:
        reason = agent.halt.reason
        agent.halt.clear()
    click.echo(f"Resumed. It was halted: {printable(reason)}" if reason else "It was not halted.")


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
