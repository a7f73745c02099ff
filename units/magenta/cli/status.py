"""`magenta status`: the agent at a glance, from its store alone."""

import json
from collections.abc import Iterator
from typing import Any

import click

from director.host.environments import env_flag
from units.magenta.agent import Agent, open_agent
from units.magenta.cli.outbox import draft_line
from units.magenta.cli.terminal import printable
from units.magenta.core.clock import from_iso, iso_or_none, span
from units.magenta.errors import MagentaError
from units.magenta.heartbeat.senses import pending_counts
from units.magenta.heartbeat.service import heartbeat_status

_BAR = 24
_SHOWN = 5


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.option("--alive", is_flag=True, help="Only check that a heartbeat is running and ticking.")
def status(as_json: bool, alive: bool) -> None:
    """Show the pressures, the context use, the model's use and the held drafts. Uses no network.

    \b
    Example:
      magenta status
    """
    with open_agent() as agent:
        if not alive:
            show_status(agent, as_json)
            return
        beat = heartbeat_status(agent)
        if not beat["ticked"]:
            raise MagentaError(
                "the heartbeat has not ticked yet" if beat["running"] else "no heartbeat is running"
            )
        if beat["stalled"]:
            raise MagentaError(
                f"the heartbeat (pid {beat['pid']}) has not ticked since {beat['last_tick']}. "
                f"Run `director service restart {agent.home.instance}-heartbeat{env_flag()}`."
            )
        click.echo(f"heartbeat: alive (pid {beat['pid']}, last tick {beat['last_tick']})")


def show_status(agent: Agent, as_json: bool) -> None:
    context = agent.store.get("context", {})
    report = {
        "instance": agent.home.instance,
        "home": str(agent.home.path),
        "mind": agent.config.mind,
        "autonomy": agent.config.autonomy,
        "platforms": list(agent.hooks.sources),
        "heartbeat": heartbeat_status(agent),
        "halted": agent.halt.reason,
        "outages": agent.events.outages(),
        "context": {"usage_fraction": context.get("usage"), "observed_at": iso_or_none(context.get("at"))},
        "pending": pending_counts(agent.inbox),
        "given_up": agent.inbox.given_up(),
        "asked_to_stop": len(agent.inbox.opt_outs.all()),
        "drafts": {name: agent.drafts.count(name) for name in ("held", "queued", "sending", "draft")},
        "budget": {
            what: {"spent": agent.budget.spent(what), "limit": limit}
            for what, limit in agent.budget.limits.items()
        },
        **agent.limbic.status(),
    }
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(_lines(agent, report)))


def _lines(agent: Agent, report: dict[str, Any]) -> Iterator[str]:
    def ago(moment: str | None) -> str:
        return f"{span(max(0, agent.clock() - from_iso(moment)))} ago" if moment else "never"

    beat, platforms = report["heartbeat"], ", ".join(report["platforms"]) or "no platform"
    yield f"{report['instance']}: {report['mind']} mind, {platforms}, autonomy {report['autonomy']}"
    running = f"running (pid {beat['pid']})" if beat["running"] else "not running"
    running += ", but STALLED" if beat["stalled"] else ""
    yield f"heartbeat {running}; last tick {ago(beat['last_tick'])}"
    if report["halted"]:
        yield f"HALTED: {printable(report['halted'])} (`magenta resume` lets it go on)"
    if report["quiet_until"]:
        yield f"quiet until {report['quiet_until']} (`magenta heartbeat --clear-quiet` ends it)"
    for service, problem in report["outages"].items():
        yield f"{service} is failing: {printable(problem)}"
    yield f"\n{'signal':<12}{'pressure (| is its threshold)':<{_BAR + 14}}last fired"
    for name, signal in report["signals"].items():
        bar = _bar(signal["pressure"], signal["threshold"], signal["max_pressure"])
        fired = ago(signal["last_emitted"]) + (
            f", {signal['last_outcome']}" if signal["last_outcome"] else ""
        )
        yield f"{name:<12}{bar} {signal['pressure']:.2f}/{signal['threshold']:.2f}   {fired}"
    usage = report["context"]["usage_fraction"]
    compacts_above = agent.config.interoception.boosts.context_above
    use = "not read yet" if usage is None else f"{_bar(usage, compacts_above, 1)} {usage:.0%} full"
    yield f"\n{'context':<12}{use}"
    pending, drafts = report["pending"], report["drafts"]
    yield f"{'pending':<12}{pending['actionable_total']} to answer, of {pending['total']} notifications"
    if given_up := report["given_up"]:
        yield f"{'gave up':<12}on {len(given_up)} this week (`magenta reset --retry-given-up` tries again)"
        yield from (
            printable(f"  @{each['actor']} {each['uri']}: {each['problem']}") for each in given_up[:_SHOWN]
        )
    if report["asked_to_stop"]:
        yield f"{'left alone':<12}{report['asked_to_stop']} who asked it to stop (`magenta people list`)"
    spent = ", ".join(
        f"{what.replace('_', ' ')} {use['spent']:,}" + ("" if use["limit"] is None else f"/{use['limit']:,}")
        for what, use in report["budget"].items()
    )
    yield f"{'budget':<12}{spent} in the last 24 h"
    yield f"{'drafts':<12}{drafts['held']} held, {drafts['queued'] + drafts['sending']} queued"
    for draft in agent.drafts.newest(["held"], _SHOWN):
        yield f"  {draft_line(agent, draft)}"
    if drafts["held"]:
        yield "  Decide with `magenta outbox review`."


def _bar(value: float, mark: float, full: float) -> str:
    filled, at = round(_BAR * min(1, value / full)), round(_BAR * min(1, mark / full))
    cells = "█" * filled + "·" * (_BAR - filled)
    return f"{cells[:at]}|{cells[at:]}"
