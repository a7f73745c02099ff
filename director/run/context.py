"""What the parts of a run share: the run, which is read-only, and the sites where its blocks run."""

import shlex
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from director.common.masking import Masker
from director.plan import ids
from director.plan.diagnostics import Diagnostic
from director.plan.flow import Flow
from director.plan.model import Block, Plan, Step
from director.run.deployment import Deployment
from director.run.ports import Options, Ports, problem_event
from director.run.sudo import SudoPassword
from director.run.table import Table
from director.run.vault import Vault
from director.shell.item import ItemShell
from director.shell.shell import Shell
from director.state import events as ev
from director.state.keys import At, item_of, key_of, machine_of, split_key
from director.state.model import LiveState, Outcome, Place, Status, StepRecord, Thing
from director.state.recorder import Store

if TYPE_CHECKING:
    from director.run.binding import Binding
    from director.run.scope import Scopes
    from director.run.step import StepRun


class End(NamedTuple):
    outcome: Outcome
    summary: str
    # None leaves the status to the outcome.
    status: str | None = None
    verified: bool = False
    # In a dry run, whether anything would act.
    would_act: bool = False


class Stop(Exception):
    """Ends the run early. `summary` goes to the ledger, and `problem` to the person."""

    def __init__(
        self, outcome: Outcome, summary: str, problem: Diagnostic | None = None, *, status: str | None = None
    ) -> None:
        super().__init__(summary)
        self.outcome, self.summary, self.problem, self.status = outcome, summary, problem, status

    @property
    def reason(self) -> str:
        """The summary, less where it happened."""
        return self.summary.partition(": ")[2] or self.summary


@dataclass(frozen=True)
class Verb:
    """What a run does, and the ways in which the shared parts differ for it."""

    name: str
    body: Callable[["Site"], End]
    # The plan's status while it runs. A verb with none runs no action and asks nothing.
    status: Status | None = None
    # It brings the plan up: every input is asked for, and step 0's checks may need a person.
    applies: bool = False
    # It undoes: it is a gate as a whole, and step 0's preconditions don't hold it back.
    removes: bool = False
    # Every step acts anew, and inputs with no default are given anew.
    fresh: bool = False

    @property
    def acts(self) -> bool:
        return self.status is not None


@dataclass
class Inputs:
    values: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    # Variables that are no input, from `--set`. Those of step 0 are kept, like inputs, for later runs.
    overrides: dict[str, str] = field(default_factory=dict)
    followed: dict[str, str] = field(default_factory=dict)
    # Those of `values` and `overrides` that go to the secret store, and not into the plan.
    private: set[str] = field(default_factory=set)
    prompted: bool = False
    # For `verify`: the values that a required plan has changed since, each with that plan's name.
    outdated: dict[str, str] = field(default_factory=dict)

    @property
    def given(self) -> dict[str, str]:
        return self.values | self.secrets | self.overrides


@dataclass
class Progress:
    step: str = "0"
    # From here on, stopping early leaves the plan `failed` or `waiting`.
    underway: bool = False
    once_passed: set[str] = field(default_factory=set)
    tasks_shown: set[tuple[str, str]] = field(default_factory=set)
    warned: set[Diagnostic] = field(default_factory=set)
    number: int = 0
    # The hosts whose failure was tolerated, each with the step that it failed in.
    failed: dict[str, str] = field(default_factory=dict)
    # The hosts that `--limit` has kept from a step.
    limited: dict[str, None] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    # An earlier run took some hosts through a roll, and this one has not checked them there.
    passed_over: bool = False
    # The steps with no check whose observe blocks still failed once they had acted.
    unmet: list["StepRun"] = field(default_factory=list)
    # In a dry run, the steps that would act, and those that would stop the run.
    would_act: list[str] = field(default_factory=list)
    would_fail: list[str] = field(default_factory=list)
    # By their targets, the things that other live records have found.
    finders: dict[str, str] | None = None
    # For a Finally, the recorded values as its pass left them.
    realized: Mapping[str, str] | None = None
    # For what the hosts' threads share.
    lock: threading.RLock = field(default_factory=threading.RLock)


class Log:
    """The one way out for a run's events: masked, then to the store, then to the console."""

    def __init__(self, plan: str, store: Store, masker: Masker, ports: Ports) -> None:
        self._plan, self._store, self._mask, self._console = plan, store, masker.mask, ports.console

    def emit(self, event: ev.Event, host: str = "") -> None:
        self.mask(event)
        if host:
            event.host = host
        if event.journalled:
            self._store.record(event)
        self.show(event)

    def show(self, event: ev.Event) -> None:
        event.plan = self._plan
        self._console.emit(event)

    def mask(self, event: ev.Event) -> None:
        for name in event.to_mask:
            if value := getattr(event, name):
                setattr(event, name, self._masked(value))

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._mask(value)
        if isinstance(value, dict):
            return {key: self._masked(part) for key, part in value.items()}
        return list(map(self._masked, value))


@dataclass(frozen=True)
class Run:
    deployment: Deployment
    plan: Plan
    flow: Flow
    verb: Verb
    options: Options
    inputs: Inputs
    ports: Ports
    started: ev.RunStarted
    store: Store
    # The store's fold changes it as events are emitted; nothing else may.
    state: LiveState
    log: Log
    table: Table
    masker: Masker
    vault: Vault
    sudo: SudoPassword
    # What its shell starts with.
    environment: dict[str, str]
    # The descriptors that hold the plan, which its shells share. None are held by a run that writes nothing.
    lock: list[int]
    progress: Progress = field(default_factory=Progress)
    # For a call of a used plan, what its ids and the keys of its values start with: `2[crm].`.
    call: str = ""

    def records(self) -> list[tuple[At, StepRecord]]:
        """Those of its own plan's steps, and not of the plans that it uses."""
        found, inner = self.store.fold.records_within(self.call), self.flow.call_prefixes
        return [it for it in found if not ids.is_within(inner, it[0].step)] if inner else found

    def things(self) -> Iterator[tuple[At, StepRecord, Thing]]:
        return ((at, record, thing) for at, record in self.records() for thing in record.things)

    def realized_under(self, labels: Collection[str]) -> list[str]:
        """The keys of these recorded values, at every site."""
        keys = list(self.state.realized) if labels else []
        own = (key for key in keys if key.startswith(self.call))
        return [key for key in own if key in labels or split_key(key).step in labels]

    def stored_input(self, name: str) -> str | None:
        return self.state.resolved_inputs.get(self.call + name.lower())

    def begin(self) -> None:
        if self.verb.status:
            self.log.emit(ev.StatusChanged(self.verb.status))
            self.store.save()
            if self.store.unwritable:
                raise Stop(Outcome.FAILED, "the plan couldn't be written, so nothing acted")
            self.progress.underway = True

    def next_number(self) -> int:
        with self.progress.lock:
            self.progress.number = max(self.progress.number, self.state.counter) + 1
            return self.progress.number

    def require_record(self, *, sync: bool) -> None:
        """Called before an action: one that couldn't be recorded must not start."""
        if sync:
            self.store.sync()
        if self.store.broken:
            summary = f"the journal couldn't be written at step {self.progress.step}"
            raise Stop(Outcome.FAILED, summary, self.store.broken)

    @property
    def attended(self) -> bool:
        return self.ports.console.interactive and self.verb.acts and not self.options.dry_run

    def failure(self, step: Step, line: int, why: str, fix: str) -> Stop:
        problem = self.plan.source.error(line, f"step {step.id} failed: {why}", fix)
        return Stop(Outcome.FAILED, f"failed at step {step.id}: {why}", problem)

    def refusal(self, line: int, why: str, fix: str) -> Stop:
        """For a fault in the plan that shows only after step 0. Nothing has acted."""
        problem = self.plan.source.error(line, why, fix)
        return Stop(Outcome.REFUSED, f"refused: {why}", problem, status=self.started.status)

    def wait(self, step: Step, line: int, what: str, fix: str) -> Stop:
        name = f"the {step.id}" if step.id.isalpha() else f"step {step.id}"
        problem = self.plan.source.warning(line, f"{name} is waiting for {what}", fix)
        summary = f"waiting at step {step.id} for {what}"
        return Stop(Outcome.WAITING, summary, replace(problem, severity="waiting"))

    def command(self, *flags: str, verb: str = "") -> str:
        if self.options.prune and not verb:
            flags = ("--prune", *flags)
        if self.verb.removes and self.options.only and not verb:
            flags = ("--only", ",".join(sorted(self.options.only)), *flags)
        if self.options.limit and not verb:
            flags = ("--limit", ",".join(sorted(self.options.limit)), *flags)
        # Finally has no command of its own: the next pass takes it first.
        verb = verb or ("run" if self.verb.name == "finally" else self.verb.name)
        return f"`{shlex.join(['director', verb, *self.deployment.arguments, *flags])}`"


class Site:
    """Where blocks run: this machine or a host, and perhaps for one item. It knows what has run there."""

    def __init__(self, run: Run, shell: Shell, host: str = "", home: "Site | None" = None) -> None:
        self.run, self.shell, self.host = run, shell, host
        # `host` is its key, which is made of these two.
        self.machine, self.item = machine_of(host), item_of(host)
        self.home = home or self
        # Its variables in the Hosts table, which win over the plan's.
        self.own = run.plan.host_values.get(self.machine, {})
        self.ran: set[Block] = set()
        # The variables as step 0 and the recorded values left them, before any step ran.
        self.baseline: dict[str, str] = home.baseline if home else {}
        # Those of them that the plan gives a value, and not the environment.
        self.settled: set[str] = home.settled if home else set()
        # As step 0 alone left them.
        self.zero: dict[str, str] = {}
        # While blocks run under a thing's scope: the output that each of its look-ups had.
        self.lookups: dict[str, str] = {}
        # What turns today's shell into an earlier scope's, by that scope and its folder.
        self.bindings: dict[tuple[str, str], Binding] = {}
        self._hosts: dict[str, Site] = {}
        self._scopes: Scopes | None = None

    @property
    def scopes(self) -> "Scopes":
        assert self.home._scopes, "step 0 comes first"
        return self.home._scopes.on_host(self.own)

    @scopes.setter
    def scopes(self, scopes: "Scopes") -> None:
        self._scopes = scopes
        self.bindings.clear()

    def on(self, host: str) -> "Site":
        home = self.home
        if host and host not in home._hosts:
            if item_of(host):
                site = Site(self.run, ItemShell(home.on(machine_of(host)).shell), host, home)
            else:
                site = Site(self.run, home.shell.on_host(host), host, home)
                site.shell.assign(site.own, export=True)
            home._hosts[host] = site
            site.shell.assign(site.recorded())
        return home._hosts[host] if host else home

    def at(self, step: Step) -> "Site":
        """Itself, with its item in the variable that this step names."""
        if step.each and self.item:
            self.shell.assign({step.each.name: self.item}, export=True)
        return self

    def forget_hosts_values(self, keys: Iterable[str]) -> None:
        """Unset on each host the variables that were recorded there under these keys."""
        for name, host in map(split_key, keys):
            if host in self._hosts and name in self.run.flow.recorded:
                self._hosts[host].shell.unset([self.run.flow.recorded[name]])

    def recorded(self, realized: Mapping[str, str] | None = None) -> dict[str, str]:
        """The variables that were recorded here, but for those given for this run."""
        run, given = self.run, self.run.inputs.given
        if realized is None:
            realized = run.state.realized if run.progress.realized is None else run.progress.realized
        stored = ((name, realized.get(self.key(key))) for key, name in run.flow.recorded.items())
        found = (
            (name, run.vault.read(text)) for name, text in stored if text is not None and name not in given
        )
        return {name: value for name, value in found if value is not None}

    def key(self, name: str) -> str:
        return key_of(name, self.host)

    def record(self, step: Step) -> StepRecord:
        return self.run.state.step(At(step.id, self.host))

    def is_due(self, record: StepRecord) -> bool:
        """Whether the open pass has yet to reach the step."""
        began, latest = self.run.state.open_pass, record.open or record.done
        return bool(began and record.passed != began and latest and latest.number < began)

    def emit(self, event: ev.Event) -> None:
        self.run.log.emit(event, self.host)

    def start(self, step: Step) -> None:
        self.run.progress.step = step.id
        self.emit(ev.StepStarted(step.id, step.title))

    def name(self, step: Step) -> None:
        """Before anything else goes in a numbered step's record."""
        if not self.record(step).identity and (names := self.run.deployment.names_of(step)):
            self.emit(ev.StepNamed(step.id, step.title, *names))

    def report(self, problem: Diagnostic | None) -> None:
        if problem:
            self.emit(problem_event(problem))

    def warn(self, line: int, message: str, fix: str) -> None:
        """Once a run, however often the block that it is about is repeated."""
        warning = self.run.plan.source.warning(line, message, fix)
        if warning not in self.run.progress.warned:
            self.run.progress.warned.add(warning)
            self.report(warning)
