"""Taking a step wherever it runs: on this machine, or on each of its hosts."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from director.common.text import digest
from director.plan.model import Step, StepKind
from director.run.active import ActiveStep, with_values
from director.run.attempt import collect
from director.run.blocks import Lost, lost
from director.run.context import Site, Stop
from director.run.decide import Act
from director.run.evidence import Checks
from director.run.fingerprints import watched_contents
from director.run.gates import Preview, pass_gate
from director.run.selection import is_chosen
from director.run.sites import EMPTY_LIST, hosts_of, within_limit
from director.run.step import StepRun
from director.run.step_zero import renew_kept_values
from director.shell.shell import Unreachable
from director.state import events as ev
from director.state.keys import item_of, step_label
from director.state.model import Outcome

_ONCE_IT_ANSWERS = "Once it answers, run this again."


class Taken(NamedTuple):
    # Whether the step acted anywhere, or in a dry run would.
    acted: bool
    rows: list[str]


def take_step(
    home: Site,
    step: Step,
    hosts: Sequence[str] | None = None,
    subject: Mapping[str, str] = {},
    begin: Callable[[Site], StepRun] | None = None,
) -> Taken:
    """Decide everywhere, pass one gate, then act and check a batch at a time.

    For an undo, `subject` says which things it is to remove on each host.
    """
    home.start(step)
    with Fleet(home, step, hosts) as fleet:
        if step.each and not fleet.listed:
            home.emit(ev.StepSkipped(step.id, EMPTY_LIST))
        ready = fleet.decide(begin or (lambda site: StepRun(site, step, subject.get(site.host, ""))))
        if any(run.acts_anew for run in ready):
            renew_kept_values(home, step)
        batches = batches_of(step, fleet.sites)
        if not home.run.options.dry_run and (gated := [run for run in ready if run.gated]):
            pass_step_gate(home, step, gated, batches)
        for batch in batches:
            fleet.perform(ready, batch)
            if fleet.stops.keys() & batch:
                break
    acted = any(isinstance(run.decision, Act) for run in ready)
    return Taken(acted, fleet.rows)


class Fleet:
    """A step's sites in one run. On leaving, it writes their rows, and raises if any of them stopped."""

    def __init__(
        self, home: Site, step: Step, hosts: Sequence[str] | None = None, *, reached: Collection[str] = ()
    ) -> None:
        """`reached` are the hosts whose results stand from an earlier batch of a roll."""
        self._home, self._step, self._reached = home, step, reached
        self._hosts = hosts_of(home, step) if hosts is None else hosts
        keys = self._hosts
        if step.each and hosts is None:
            keys = [key for key in keys if is_chosen(home.run.options, step, item_of(key))]
        self.sites = within_limit(home, keys)
        self.checks: dict[Site, Checks] = {}
        self.stops: dict[Site, Stop] = {}
        self.rows: list[str] = []
        self.unreachable: dict[Site, str] = {}

    @property
    def listed(self) -> bool:
        return bool(self._hosts)

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        home, step = self._home, self._step
        for site in self.sites:
            if site in self.checks:
                self.checks[site].write_rows()
                self.rows += [row.name for row in self.checks[site].rows if row.name not in self.rows]
        if named := [host for host in self._hosts if host]:
            self.rows = self.rows or [row.name for row in ActiveStep(home.on(named[0]), step).rows]
            taken = {*self._reached, *(site.host for site in self.sites)}
            for name in self.rows:
                home.run.table.sum_up(step.id, name, named, taken)
        elif step.each and not self._hosts:
            # The results are of items that are no longer on the list.
            for name in (step.title, *(name for record in step.records for name in record.rows)):
                home.run.table.clear(step.id, name)
        if self.stops and not error:
            raise self._stop()

    def decide(self, begin: Callable[[Site], StepRun]) -> list[StepRun]:
        """Returns the runs that have come to a decision."""
        step, runs = self._step, dict[Site, StepRun]()

        def decide(site: Site) -> None:
            runs[site] = run = begin(site)
            self.checks[site] = run.checks
            collect(site, step)
            run.decide()
            if run.starts and site in self.unreachable:
                raise lost(site, step, step.line, self.unreachable[site], _ONCE_IT_ANSWERS, False)

        self.each(self.sites, decide)
        return [runs[site] for site in self.sites if site not in self.stops]

    def perform(self, runs: Sequence[StepRun], batch: Sequence[Site]) -> None:
        """Take one batch. Its hosts that failed leave the run, if the step tolerates that many."""
        by_site = {run.site: run for run in runs}
        due = [site for site in batch if site not in self.stops]
        self.each(due, lambda site: site.run.ports.perform(by_site[site]), halts=True)
        failed = [site for site in batch if site in self.stops and self.stops[site].outcome is Outcome.FAILED]
        if failed and self._tolerates(len(failed)):
            for site in failed:
                site.report(self.stops.pop(site).problem)
                site.run.progress.failed[site.host] = self._step.id

    def _tolerates(self, more: int) -> bool:
        """Those of its hosts that failed in an earlier step count too, and one at least must be left."""
        run, hosts = self._home.run, self._step.hosts
        if not hosts or self._step.kind is not StepKind.NUMBERED or run.options.dry_run:
            return False
        listed = [host for host in self._hosts if not run.options.limit or host in run.options.limit]
        most = len(listed) * hosts.tolerate // 100 if hosts.tolerate_percent else hosts.tolerate
        return more + sum(host in run.progress.failed for host in listed) <= min(most, len(listed) - 1)

    def each(self, sites: Sequence[Site], work: Callable[[Site], None], *, halts: bool = False) -> None:
        """Do the work at these sites, `--forks` machines at a time. One that stops holds back no other.

        A machine's items take turns. With `halts`, they go no further than the first that fails.
        """
        home, step, by_machine = self._home, self._step, dict[str, list[Site]]()
        for site in sites:
            by_machine.setdefault(site.machine, []).append(site)

        def in_turn(own: Sequence[Site]) -> None:
            failed = False
            for site in own:
                if not failed:
                    self._attempt(site, work)
                    failed = halts and site in self.stops and self.stops[site].outcome is Outcome.FAILED
                if any(by_machine) and site.host:
                    site.emit(ev.HostEnded(step.id))

        if not any(by_machine):
            in_turn(sites)
            return
        from concurrent.futures import ThreadPoolExecutor

        home.emit(ev.HostsStarted(step.id, [site.host for site in sites]))
        try:
            with ThreadPoolExecutor(home.run.options.forks) as pool:
                list(pool.map(in_turn, by_machine.values()))
        finally:
            home.emit(ev.HostsEnded(step.id))

    def _attempt(self, site: Site, work: Callable[[Site], None]) -> None:
        try:
            if site.machine and not all(block.local for block in self._step.blocks):
                self._connect(site)
            work(site)
        except Stop as stop:
            self.stops[site] = stop
            if isinstance(stop, Lost) and site in self.checks:
                self.checks[site].unknown = stop.reason

    def _connect(self, site: Site) -> None:
        """Before any attempt is recorded, and any block is judged by the variables that the host has."""
        try:
            site.shell.start(lambda: site.emit(ev.StillRunning(self._step.id)))
        except Unreachable as error:
            self.unreachable[site] = str(error)

    def _stop(self) -> Stop:
        stopped = [site for site in self.sites if site in self.stops]
        failed = [site for site in stopped if self.stops[site].outcome is not Outcome.WAITING] or stopped
        first = self.stops[failed[0]]
        if not any(site.host for site in stopped):
            return first
        if not self._home.run.options.dry_run:
            for site in stopped:
                site.report(self.stops[site].problem)
        lead, step = f"at step {self._step.id}", self._step.id
        summary = first.summary.replace(lead, f"at {step_label(step, '', [it.host for it in failed])}", 1)
        return Stop(first.outcome, summary, first.problem if self._home.run.options.dry_run else None)


def batches_of(step: Step, sites: Sequence[Site]) -> list[Sequence[Site]]:
    """A host's items stay together."""
    by_machine: dict[str, list[Site]] = {}
    for site in sites:
        by_machine.setdefault(site.machine, []).append(site)
    groups = list(by_machine.values())
    size = len(groups) or 1
    if step.hosts and step.hosts.batch:
        size = max(math.floor(size * step.hosts.batch / 100), 1) if step.hosts.percent else step.hosts.batch
    return [list(chain(*groups[start : start + size])) for start in range(0, len(groups), size)]


def pass_step_gate(
    home: Site, step: Step, runs: Sequence[StepRun], batches: Sequence[Sequence[Site]]
) -> None:
    first = next((run for run in runs if run.may_act_twice), runs[0])
    lines = [f"Step {step.id} is a gate: {first.decision.reason}."]
    if first.may_act_twice:
        lines.append("Running it again may act twice.")
    rolling = f" in batches of {len({it.machine for it in batches[0]})}" if len(batches) > 1 else ""
    # Its text may show values, which differ from one host or item to the next.
    lines += [*dict.fromkeys(text for run in runs for text in prose_of(run.active)), f"It will run{rolling}:"]
    pass_gate(home, step, "\n".join(lines), preview_of(home, runs))


def preview_of(home: Site, runs: Sequence[StepRun]) -> Preview:
    blocks = list(dict.fromkeys(block for run in runs for block in run.active.actions))
    preview = Preview(home).add_blocks(blocks, [run.site for run in runs]).add_scope(blocks)
    preview.add(
        *(
            f"# watching {', '.join(b.watch)}: {digest(watched_contents(home, b), 6)}"
            for b in blocks
            if b.watch
        )
    )
    diffs: dict[tuple[str, ...], list[str]] = {}
    for run in runs:
        diffs.setdefault(tuple(run.diff()), []).append(run.site.host)
    for diff, hosts in diffs.items():
        if diff and len(diffs) > 1:
            preview.add_diff(f"# on {', '.join(hosts)}")
        preview.add_diff(*diff)
    paths = dict.fromkeys(path for run in runs for path in run.active.written_paths())
    return preview.add(*(f"# writes {path}" for path in paths))


def prose_of(active: ActiveStep) -> list[str]:
    """What the step says to a reader, less the labels that only introduce its checks."""
    labels = {block.label for block in active.verifies} | {""}
    return [with_values(active.site, it) for it in active.written_text.split("\n\n") if it not in labels]
