"""`magenta heartbeat`: run the drives, steer them, or simulate them."""

import json
from collections import Counter

import click

from units.magenta.agent import open_agent
from units.magenta.cli.running import SIGNAL, Number, log_progress, require_credentials, stop_on_signals
from units.magenta.cli.status import show_status
from units.magenta.core.clock import iso
from units.magenta.core.config import load_config
from units.magenta.core.home import Home
from units.magenta.drives.signals import Signal
from units.magenta.errors import BadInput, MagentaError
from units.magenta.heartbeat.tick import Heartbeat
from units.magenta.runners.service import beat_for_ever
from units.magenta.runners.simulation import simulate

_MAX_TICKS = 600_000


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
