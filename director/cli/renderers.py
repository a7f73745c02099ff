"""The two ways to show a run's events: for a person, and as JSON."""

import re
import sys
import time
from dataclasses import replace

from director.cli.screen import Screen, printable
from director.cli.tables import show_checks
from director.plan.diagnostics import Diagnostic
from director.state import events as ev
from director.state.cells import tidy
from director.state.keys import item_of, machine_of
from director.state.model import BLANK, Check, Leftover, Outcome

_GUTTER = "   │ "
# A step that takes longer than this is worth timing.
_SLOW = 2
_GIVE_THE_STATUS = (Outcome.DONE, Outcome.UNCHECKED, Outcome.DRIFTED)
_BOLD = re.compile(r"(?<![^\s(])\*\*(\w[^*\n]*)\*\*")


class JsonRenderer:
    def __init__(self, interactive: bool) -> None:
        self._out, self._interactive = Screen(sys.stdout), interactive
        self._person = TextRenderer(Screen(sys.stderr))
        self.clear_progress = self._person.clear_progress

    def show(self, event: ev.Event) -> None:
        if isinstance(event, ev.Output) and event.raw:
            self._person.show(event)
        elif not isinstance(event, ev.StillRunning):
            self._out.json(event_json(event, event.plan), None)
        if self._interactive and isinstance(event, ev.Instruction):
            self._person.show(event)


def event_json(event: ev.Event, plan: str) -> dict[str, object]:
    host, item = machine_of(event.host), item_of(event.host)
    return event.as_json() | {"plan": plan or None, "host": host or None, "item": item or None}


def describe(event: ev.Event) -> str:
    """What a step did, in a few words; empty for an event that isn't shown so."""
    match event:
        case ev.StepSkipped():
            return f"skipped: {event.reason}"
        case ev.StepActing():
            return f"acting: {event.reason}"
        case ev.StepWouldAct():
            return f"would act{', after a gate' if event.gated else ''}: {event.reason}"
        case ev.Approved() | ev.Confirmed():
            return f"{event.event} ({event.how})"
        case ev.ValueRecorded():
            return f"recorded {event.name} = {tidy(event.value)}"
        case ev.Remark():
            return event.text
        case ev.Forgotten():
            return f"forgot {event.text}"
        case ev.LeftBehind():
            steps = ", ".join(event.steps)
            return f"left behind: {Leftover(steps, event.title, event.why, event.old_values)}"
    return ""


class TextRenderer:
    def __init__(self, screen: Screen | None = None, *, labelled: bool = False, quiet: bool = False) -> None:
        self._out, self._errors = screen or Screen(sys.stdout), Screen(sys.stderr)
        self._labelled, self._quiet = labelled, quiet
        self._views: dict[str, _RunView] = {}
        self._progress = 0
        # Under `quiet`, each run's events, to be shown only if it goes wrong.
        self._withheld: dict[str, list[ev.Event]] = {}

    def show(self, event: ev.Event) -> None:
        if not self._quiet or (isinstance(event, ev.Problem) and event.plan not in self._withheld):
            self._show(event)
        elif isinstance(event, ev.RunStarted):
            self._withheld[event.plan] = [event]
        elif isinstance(event, ev.RunEnded):
            withheld = self._withheld.pop(event.plan, [])
            for each in [*withheld, event] if event.outcome not in (Outcome.DONE, Outcome.UNCHECKED) else ():
                self._show(each)
        elif event.plan in self._withheld and not isinstance(event, ev.StillRunning):
            self._withheld[event.plan].append(event)

    def clear_progress(self) -> None:
        """Before anything else is written. A question's wait is no part of a step's time."""
        self._erase()
        for view in self._views.values():
            view.began = None

    def _erase(self) -> None:
        if self._progress:
            self._out.write("\r" + " " * self._progress + "\r")
            self._progress = 0

    def _show(self, event: ev.Event) -> None:
        self._erase()
        if (
            isinstance(event, ev.RunStarted)
            and not self._labelled
            and any(v.run for v in self._views.values())
        ):
            self._out.line()
        if event.plan not in self._views:
            label = f"[{printable(event.plan)}] " if self._labelled and event.plan else ""
            self._views[event.plan] = _RunView(self._out.labelled(label), self._errors.labelled(label))
        view = self._views[event.plan]
        view.show(event)
        if (
            self._out.is_terminal
            and not self._labelled
            and (text := view.progress(event)[: self._out.width - 1])
        ):
            self._out.write(self._out.style(text, dim=True))
            self._progress = len(text)


class _RunView:
    """One plan's runs. On a terminal its hosts' lines are gathered, so that identical ones can be folded."""

    def __init__(self, out: Screen, errors: Screen) -> None:
        self._out, self._errors = out, errors
        self.run: ev.RunStarted | None = None
        self.began: float | None = None
        self._checks: dict[str, Check] = {}
        self._lines = {"": _StepLines(out)}
        self._hosts: list[str] = []
        self._running: list[str] = []
        self._would_act, self._step = False, ""

    def show(self, event: ev.Event) -> None:
        self.began = self.began or time.monotonic()
        self._would_act |= isinstance(event, ev.StepWouldAct)
        match event:
            case ev.RunStarted():
                self.run, self._checks, self.began = event, {}, time.monotonic()
                self._would_act, self._step = False, ""
                title = f"{event.verb} {printable(event.plan)}{' (dry run)' if event.dry_run else ''}"
                self._out.line(self._out.style(title, bold=True))
            case ev.StepStarted():
                self._begin_step(event.step, _heading(event.step, event.title))
            case ev.Checked() if self._would_act:
                # It was checked in a world that the earlier steps have yet to change.
                pass
            case ev.Checked() if not event.host:
                # A row that was cleared at the start takes its place when it is filled.
                if self._checks.get(event.name, Check(""))[2:] == (BLANK, BLANK):
                    self._checks.pop(event.name, None)
                self._checks[event.name] = Check(
                    tidy(event.name), event.expected, tidy(event.observed), event.result
                )
            case ev.HostsStarted():
                self._hosts, self._running = event.hosts, list(event.hosts)
            case ev.HostEnded():
                self._running.remove(event.host)
            case ev.HostsEnded():
                self._fold(self._hosts)
                self._hosts, self._running = [], []
            case ev.Problem():
                self._problem(event)
            case ev.Note():
                self._out.line(self._out.wrap(event.text))
            case ev.LeftBehind() if self.run and self.run.verb in ("teardown", "apply", "run"):
                # It ends with the whole list.
                pass
            case ev.Instruction() | ev.Output(raw=True):
                if event.step != self._step and event.step.isalpha():
                    self._begin_step(event.step, event.step.capitalize())
                self._fold([event.host])
                self._lines[""].show(event)
            case ev.RunEnded():
                self._end_run(event)
            case _:
                self._lines_of(event.host).show(event)

    def progress(self, event: ev.Event) -> str:
        seconds = time.monotonic() - (self.began or time.monotonic())
        if self._running and isinstance(event, ev.StillRunning | ev.HostEnded | ev.HostsStarted):
            done = f"{len(self._hosts) - len(self._running)} of {len(self._hosts)} hosts done"
            return f"   … {_duration(seconds)}, {done}; waiting for {printable(', '.join(self._running))}"
        ticking = isinstance(event, ev.StillRunning) and not self._lines[""].mid_line and seconds >= _SLOW
        return f"   … {_duration(seconds)}" if ticking else ""

    def _lines_of(self, host: str) -> "_StepLines":
        if host not in self._lines:
            gathering = self._out.is_terminal and host in self._hosts
            self._lines[host] = _StepLines(
                self._out.gathering() if gathering else self._out.labelled(_label(host))
            )
        return self._lines[host]

    def _fold(self, hosts: list[str]) -> None:
        by_text: dict[str, list[str]] = {}
        for host in filter(None, hosts):
            if (lines := self._lines.pop(host, None)) and (text := lines.out.gathered):
                by_text.setdefault(text, []).append(host)
        for text, alike in by_text.items():
            self._out.line(self._out.style(self._out.wrap(f"{', '.join(alike)}:", "  "), like="host"))
            self._out.write(text if text.endswith("\n") else text + "\n")

    def _problem(self, event: ev.Problem) -> None:
        found = Diagnostic(event.message, event.fix, event.file, event.line, event.source, event.severity)  # type: ignore[arg-type]
        place = f"{'on' if machine_of(event.host) else 'for'} {event.host}, " if event.host else ""
        self._errors.problem(replace(found, message=place + found.message))

    def _begin_step(self, step: str, heading: str) -> None:
        self._end_step()
        self._step = step
        self._out.line(self._out.style(self._out.wrap(heading), bold=True))

    def _end_step(self) -> None:
        seconds, self.began = time.monotonic() - (self.began or time.monotonic()), time.monotonic()
        self._fold(list(self._lines))
        if seconds >= _SLOW and self._out.is_terminal:
            self._lines[""].say(f"took {_duration(seconds)}")

    def _end_run(self, event: ev.RunEnded) -> None:
        self._end_step()
        out, run = self._out, self.run
        out.line()
        show_checks(out, [check for check in self._checks.values() if check[2:] != (BLANK, BLANK)])
        if run and run.dry_run:
            out.line(out.wrap(f"Dry run of {run.plan}: {event.summary}. Nothing was written."))
        elif run:
            # "failed at step 2" and "waiting at step 2" give the status themselves.
            said = event.summary.startswith(f"{event.status} at ")
            if event.status == run.status and not said and event.outcome not in _GIVE_THE_STATUS:
                out.line(out.wrap(f"{run.plan}: {event.summary}. Its status stays as it was."))
                return
            lead = f"{run.plan}: " if said else f"{run.plan} is "
            text = out.wrap(lead + (event.summary if said else f"{event.status}: {event.summary}"))
            out.line(text.replace(lead + event.status, lead + out.word(event.status), 1))


class _StepLines:
    """What a step does at one site."""

    def __init__(self, out: Screen) -> None:
        self.out = out
        self.mid_line = False
        self._gutter = out.style(_GUTTER, dim=True)

    def show(self, event: ev.Event) -> None:
        if isinstance(event, ev.Output):
            self._output(event)
        elif isinstance(event, ev.BlockEnded) and self.mid_line:
            self.mid_line = False
            self.out.line()
        elif isinstance(event, ev.Instruction):
            self.out.line(self.out.style(self.out.wrap(_BOLD.sub(r"\1", event.text), "   "), like="waiting"))
            self._verbatim("\n".join(event.commands))
        elif text := describe(event):
            self.say(text)
            self._verbatim(event.diff if isinstance(event, ev.StepWouldAct) else "")

    def say(self, text: str) -> None:
        self.out.line(self.out.style(self.out.wrap(text, "   "), dim=True))

    def _verbatim(self, text: str) -> None:
        """Commands are never wrapped or clipped: a person is approving exactly these."""
        for line in printable(text).replace("\r", "�").splitlines():
            self.out.line(f"     {line}")

    def _output(self, event: ev.Output) -> None:
        if event.raw:
            self.out.write_raw(event.text)
        else:
            text = printable(event.text)
            ending = "\n" if text.endswith("\n") else ""
            body = text.removesuffix("\n").replace("\n", "\n" + self._gutter)
            if self.out.is_terminal:
                body = body.replace("\r", "\r" + self._gutter)
            self.out.write(("" if self.mid_line else self._gutter) + body + ending)
        self.mid_line = not event.text.endswith("\n")


def _heading(step: str, title: str) -> str:
    """`Finally`, and not `finally. Finally`."""
    return title if title.lower() == step else f"{step}. {title}"


def _label(key: str) -> str:
    """`[web1]`, `[crm]` or `[web1 crm]`."""
    return f"[{printable(' '.join(filter(None, (machine_of(key), item_of(key)))))}] "


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
