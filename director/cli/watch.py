"""`director watch`."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import click

from director.cli.arguments import (
    PLAN,
    env_option,
    example,
    find_plans,
    json_option,
    notify_option,
    push_option,
)
from director.cli.pushing import Pusher
from director.cli.running import terminal_ports
from director.cli.screen import Screen, hide_tokens, wants_json
from director.common.errors import DirectorError
from director.host.notify import Kind, check_url
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.fences import seconds_in
from director.run.ports import Ports
from director.schedule.commands import is_runbook
from director.schedule.notices import Notifier
from director.schedule.watch import Watch
from director.state.instance import open_record
from director.state.recovery import timestamp

# Any other change is a failure.
_KINDS: dict[str, Kind] = {"live": "success", "waiting": "warning"}

_LONGEST = 7 * 86400


def _interval(_: click.Context, __: click.Parameter, text: str) -> float:
    seconds = seconds_in(text)
    if not seconds or seconds > _LONGEST:
        raise click.BadParameter("write it like 30s, 5m or 1h, and no longer than a week")
    return seconds


@click.command(
    epilog=example("director watch --every 1m --repair", "director watch --once plans/web.local.md")
)
@click.argument("plans", metavar="[PLAN]...", nargs=-1, type=PLAN)
@click.option("--every", default="5m", metavar="TIME", callback=_interval, help="How often to look (5m).")
@click.option("--once", is_flag=True, help="Look once, and exit 1 unless every plan that is up is live.")
@click.option("--repair", is_flag=True, help="Apply a drifted plan that is unedited. It passes no gate.")
@push_option
@notify_option
@env_option
@json_option
def watch(
    plans: Sequence[Path], every: float, once: bool, repair: bool, push: bool, notify: str | None, env: str
) -> int:
    """Verify the plans that are up, and speak only when one changes.

    It says so once for a drift and once for the recovery, and writes to a plan only then.
    """
    os.environ["DIRECTOR_ACTOR"] = os.environ.get("DIRECTOR_ACTOR") or "watch"
    for path in plans:
        # One that is there but broken is something to speak of, and no reason not to start.
        if not path.is_file():
            open_record(path, env)
    if notify:
        check_url(notify)
    out, known = Screen(sys.stdout), find_plans(plans, env)
    if push:
        # So that what would stop every push stops the watch from starting.
        Pusher(known, env, "watch", named=bool(plans))
    with terminal_ports() as ports:
        notifier = Notifier(notify, env, ports)

        def speak(plan: str, condition: str, lines: list[str]) -> None:
            lines = list(map(hide_tokens, lines))
            if wants_json():
                said = {
                    "time": timestamp(),
                    "plan": plan,
                    "env": env or None,
                    "status": condition,
                    "text": lines,
                }
                out.json({"event": "changed", **said}, None)
            else:
                out.line(f"{timestamp()}  {out.wrap(plan)} is {out.word(condition)}")
                out.line(out.wrap("\n".join(lines), "  "))
            notifier.send(f"{plan} is {condition}", lines, _KINDS.get(condition, "failure"))

        watcher = Watch(env, ports, speak, every, repair)
        after_round = _Pushes(env, ports, notifier).push if push else lambda _: True

        def make_round(paths: Sequence[Path]) -> bool:
            try:
                well = watcher.round(paths)
            finally:
                pushed = after_round(paths)
            return well and pushed

        if once:
            notifier.send_kept()
            return int(not make_round(known))
        if out.is_terminal and not wants_json():
            names = ", ".join(_up(known, env)) or "no plan yet, since none is up"
            out.line(out.wrap(f"Watching {names}. It speaks when one changes; Ctrl-C stops it."))
        with suppress(KeyboardInterrupt):
            _keep_watching(watcher, make_round, notifier, plans, known, ports)
        # A service manager takes any other code for a crash.
        return 0 if ports.cancel.signals[:1] == [signal.SIGTERM] else 130


class _Pushes:
    """A push that fails is spoken of once, and tried again after each round."""

    def __init__(self, env: str, ports: Ports, notifier: Notifier) -> None:
        self._env, self._ports, self._notifier = env, ports, notifier
        self._failing: set[Path] = set()

    def push(self, paths: Sequence[Path]) -> bool:
        # One by one, so that a plan that can't be pushed holds back no other.
        for path in paths:
            try:
                problems = Pusher([path], self._env, "watch", named=False).push()[1]
            except Refusal as refusal:
                problems = list(refusal.diagnostics)
            for problem in problems if path not in self._failing else ():
                self._ports.report(problem)
                self._notifier.send(f"the watch can't push {path}", [problem.message], "failure")
            self._failing = self._failing | {path} if problems else self._failing - {path}
        return self._failing.isdisjoint(paths)


def _up(paths: Sequence[Path], env: str) -> Iterator[str]:
    for path in paths:
        with suppress(Refusal):
            file = open_record(path, env)
            if file.state.up and not is_runbook(file):
                yield file.name


def _keep_watching(
    watcher: Watch,
    make_round: Callable[[Sequence[Path]], bool],
    notifier: Notifier,
    named: Sequence[Path],
    known: list[Path],
    ports: Ports,
) -> None:
    trouble = ""
    while True:
        began = time.monotonic()
        notifier.send_kept()
        # With none to be found, those of the last round are reported as missing.
        with suppress(Refusal):
            known = find_plans(named, watcher.env)
        try:
            make_round(known)
            trouble = ""
        except (DirectorError, OSError) as error:
            if trouble != str(error):
                ports.report(Diagnostic(f"the watch can't keep its notes: {error}", "It goes on trying."))
                notifier.send("the watch can't keep its notes", [str(error)], "failure")
            trouble = str(error)
        ports.cancel.sleep(max(watcher.every - (time.monotonic() - began), watcher.every / 10))
