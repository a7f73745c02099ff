"""Teardown, rollback and pruning are one loop over different things: choose, ask, undo, and look again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby, zip_longest

from director.plan import ids
from director.plan.model import DELETED, Block, Role, Step
from director.plan.script import read_script
from director.run import doubts, probe, things
from director.run.active import ActiveStep, Unset
from director.run.binding import Held, under
from director.run.blocks import Lost
from director.run.calls import opened
from director.run.context import Site, Stop
from director.run.hosts import Fleet, batches_of, take_step
from director.run.place import elsewhere
from director.run.ports import PRUNE_GATE, ROLLBACK_GATE
from director.run.presence import Presence, can_probe, look_at, presence
from director.run.sites import hosts_of, within_limit
from director.run.targets import Job, Target
from director.run.traces import existing, undo_actions
from director.run.undo_gates import UndoGates
from director.run.verbs import dry_run
from director.state import events as ev
from director.state.keys import At, number_of
from director.state.model import NEVER_RECORDED, Scope

STILL_THERE = "its probe still found it after its undo"
_PRESUMED_GONE = "its checks fail, so it is taken for gone; `teardown --force` undoes it"


class Removal:
    """`gate` is what `--approve` calls it. The parts that say no `undoes` run under the scope of `plain`.

    `calls` are the removals of its used plans, each with its step. They share its gates.
    """

    def __init__(
        self,
        site: Site,
        gate: str,
        parts: Sequence[Step],
        held: Iterable[Held],
        *,
        plain: Sequence[Held] | None = None,
        given: Mapping[str, str] = {},
        calls: Sequence[tuple[Step, "Removal"]] = (),
    ) -> None:
        self._calls = calls
        # Whether a part with no `undoes` is to run, which may remove anything.
        self.sweeps = False
        self.site, self._run, self._given, self._plain = site, site.run, given, plain
        self._first = parts[:1]
        self._gate, self._parts = gate, [part for part in parts if part.undoes or plain is not None]
        by_step: dict[str, list[Step]] = {}
        for part in parts:
            for name in part.undoes:
                by_step.setdefault(name, []).append(part)
        self.targets = [Target(it, by_step.get(it.step.id, [])) for it in held]
        for target in self.targets if gate != ROLLBACK_GATE else ():
            self._use_stored_undo(target)
        self._jobs = self._make_jobs()
        # About the parts that say no `undoes`.
        self._doubts: list[str] = []

    def with_calls(self) -> Iterator["Removal"]:
        """Itself, and then its used plans' at every depth."""
        yield self
        for _, inner in self._calls:
            yield from inner.with_calls()

    @property
    def is_empty(self) -> bool:
        return not any(it.targets or it._jobs for it in self.with_calls())

    def doubt_plain_parts(self, reasons: Iterable[str]) -> None:
        self._doubts += (f"{reason}, and no heading says what it `undoes`" for reason in reasons)

    def look(self) -> None:
        """Find out, before anything is asked, what is gone and what is unsure."""
        for _, inner in self._calls:
            with opened(inner.site):
                inner.look()
        hosts: dict[Step, list[str]] = {}
        for held in (it.held for it in self.targets if it.parts and it.due):
            hosts.setdefault(held.step, []).append(held.host)
        by_place: dict[tuple[Step, str], list[Target]] = {}
        for target in self.targets:
            by_place.setdefault((target.held.step, target.held.host), []).append(target)
        for step, names in hosts.items():
            fleet = Fleet(self.site, step, list(dict.fromkeys(names)))

            def examine(site: Site, step: Step = step) -> None:
                for target in (it for it in by_place[step, site.host] if it.parts and it.due):
                    self._examine(site, target)

            fleet.each(fleet.sites, examine)
            for site, stop in fleet.stops.items():
                for target in by_place[step, site.host]:
                    target.lost = stop
        for job in self._jobs:
            found = [it.held.step.id for it in job.targets if not it.held.thing.owned]
            why = f"its undo would also remove what step {', '.join(found)} didn't make" if found else ""
            for target in (it for it in job.targets if it.due):
                target.spared = why
                if len({it.thing.scope for it in job.bound}) > 1 and not self._is_current(target):
                    target.doubts.append("its undo also removes what another step made, with other values")

    def pass_gates(self, text: str, also: Sequence[str] = ()) -> None:
        parts = [*self._first, *self._parts]
        every = list(self.with_calls())
        targets, doubts = [t for it in every for t in it.targets], [d for it in every for d in it._doubts]
        UndoGates(self.site, self._gate, parts, targets, list(self._all_jobs()), doubts).pass_both(text, also)

    def take(self) -> None:
        """Run the undos."""
        site = self.site
        for inner in self._calls_of(None):
            with opened(inner.site):
                inner.take()
        by_part: dict[Step, dict[str, list[Job]]] = {part: {} for part in self._parts}
        for job in self._jobs:
            by_part[job.part].setdefault(job.host, []).append(job)
        for part, by_host in self._in_order(by_part):
            if part.id in self._heads and not part.blocks and len(by_part) > 1:
                continue
            ran = False
            for inner in self._calls_of(part):
                with opened(inner.site):
                    inner.take()
                ran = True
            # A step with two things is undone twice, for the newer first.
            for jobs in zip_longest(*by_host.values()):
                ran |= self._take_round(part, list(filter(None, jobs)))
            if not ran:
                site.start(part)
                site.emit(ev.StepSkipped(part.id, self._why_skipped(part, by_host)))

    @property
    def _heads(self) -> list[str]:
        return [ids.within(self._run.call, it) if self._run.call else it for it in ("teardown", "rollback")]

    def _calls_of(self, part: Step | None) -> list["Removal"]:
        """Those that a part stands for, last first. With None, those that have only undos on record."""
        standing = {name for it in self._parts for name in it.undoes} if self._calls and not part else ()
        calls = reversed(self._calls)
        return [it for step, it in calls if (step.id in part.undoes if part else step.id not in standing)]

    def _all_jobs(self) -> Iterator[Job]:
        """In the order that they will run."""
        by_part: dict[Step | None, list[Job]] = {None: [], **{part: [] for part in self._parts}}
        for job in self._jobs:
            by_part[job.part].append(job)
        for part, jobs in by_part.items():
            yield from jobs
            for inner in self._calls_of(part):
                yield from inner._all_jobs()

    def _in_order(
        self, by_part: Mapping[Step, Mapping[str, list[Job]]]
    ) -> Iterator[tuple[Step, Mapping[str, list[Job]]]]:
        """A roll is undone as it was done, a batch at a time, and the last host first."""
        rolling = {step.id: step for step in self._run.plan.steps if step.roll}

        def roll_of(part: Step) -> str:
            rolls = {rolling[name].roll if name in rolling else "" for name in part.undoes}
            return rolls.pop() if len(rolls) == 1 else ""

        for roll, group in groupby(by_part, roll_of):
            parts = list(group)
            hosts = list(dict.fromkeys(host for part in parts for host in by_part[part]))
            if not (roll and hosts):
                yield from ((part, by_part[part]) for part in parts)
                continue
            for batch in batches_of(rolling[roll], [self.site.on(host) for host in reversed(hosts)]):
                for part in parts:
                    yield part, {it.host: by_part[part][it.host] for it in batch if it.host in by_part[part]}

    def name_what_stays(self) -> None:
        swept = self.sweeps
        for _, inner in self._calls:
            with opened(inner.site):
                inner.name_what_stays()

        def name(site: Site, target: Target) -> None:
            step, thing = target.held.step, site.record(target.held.step).thing(target.held.thing.id)
            if not thing:
                return
            why = target.spared or (STILL_THERE if target.parts else "it has no undo")
            answer = probe.Answer.SILENT
            if not target.spared and can_probe(site, step, thing) and step.blocks:
                with under(site, [target.held], self._given):
                    answer = look_at(site, step).answer
            vanished = answer is probe.Answer.ABSENT or (
                answer is probe.Answer.SILENT and swept and not target.parts
            )
            if vanished and not target.spared:
                things.drop(site, step, thing)
            elif target.parts or not thing.left:
                things.leave(site, step, thing, why, target.lacking)

        stay = [it for it in self.targets if it.held.thing.owned and not it.gone]
        self._drop_gone()
        self._each([it for it in stay if it.parts or swept or self._gate != ROLLBACK_GATE], name)

    def _use_stored_undo(self, target: Target) -> None:
        """Where the plan has lost its undo, or today's may be for something else."""
        step, thing = target.held.step, target.held.thing
        today = [block.code for part in target.parts for block in part.blocks if block.role is Role.ACTION]
        lost = not target.parts if step.id.startswith(DELETED) else probe.is_edited(step, thing.probe)
        if lost and thing.owned and thing.undo and not {it.code for it in thing.undo} <= {*today}:
            blocks = tuple(
                Block(
                    0,
                    it.code,
                    Role.ACTION,
                    read_script(it.interpreter or it.code),
                    interpreter=it.interpreter,
                    sudo=it.sudo,
                    local=it.local,
                )
                for it in thing.undo
            )
            name = f"teardown.{self._run.call}{thing.id}", f"Undo, as it was written: {step.title}"
            target.parts = [Step(*name, step.line, step.line, (), blocks, (), (), (step.id,))]
            self._parts.insert(0, target.parts[0])

    def _make_jobs(self) -> list[Job]:
        by_part: dict[Step, dict[str, dict[str, list[Target]]]] = {part: {} for part in self._parts}
        for target in self.targets:
            for part in target.parts:
                by_part[part].setdefault(target.held.host, {}).setdefault(target.held.step.id, []).append(
                    target
                )
        jobs = []
        for part, by_host in by_part.items():
            for host in self._hosts(part, by_host):
                queues = []
                here = by_host.get("", {})
                if len(by_host) > 1:
                    # This machine's things go with each host's, but for those that have a job of their own.
                    here = {name: it for name, it in here.items() if (name in _strays(by_host)) == (not host)}
                for targets in (here | (by_host.get(host, {}) if host else {})).values():
                    # What a step has found counts only if it made nothing.
                    queues.append([it for it in reversed(targets) if it.held.thing.owned] or targets[-1:])
                for row in zip_longest(*queues):
                    chosen = list(filter(None, row))
                    bound = [it.held for it in chosen if it.held.thing.owned]
                    jobs.append(Job(self.site, part, host, chosen, bound, self._given))
                if not part.undoes:
                    bound = [it for it in self._plain or () if it.host in ("", host)]
                    jobs.append(Job(self.site, part, host, [], bound, self._given))
        return jobs

    def _hosts(self, part: Step, by_host: Mapping[str, Mapping[str, object]]) -> list[str]:
        """Where its steps made something, listed or not; else where its heading says."""
        hosts, options = [host for host in by_host if host], self._run.options
        if not hosts and (by_host or not part.undoes):
            # An undo in a step has the step's hosts of today, and its thing may be from before it had any.
            hosts = [""] if by_host and ".step" in part.id else hosts_of(self.site, part)
        elif _strays(by_host):
            hosts.append("")
        # The hosts that are left out may still need what is on this machine.
        here = options.force or not options.limit
        return [site.host for site in within_limit(self.site, hosts) if site.machine or here]

    def _examine(self, site: Site, target: Target) -> None:
        held, thing = target.held, target.held.thing
        with under(site, [held], self._given):
            blocks = undo_actions(site, target.parts)
            target.lacking = dict.fromkeys(self._unassigned(site, target.parts), NEVER_RECORDED)
            unset = [name for name in self._lost_values(site, held, blocks) if not site.shell.defines(name)]
        if target.lacking:
            target.spared = thing.left or "its undo needs a value that was never recorded"
            return
        if unset:
            target.spared = f"its undo needs the {', '.join(unset)} that it was made with"
            return
        about_scope = list(doubts.about_the_scope(site, held, blocks, self._given))
        target.doubts += [*about_scope, *doubts.about_the_claim(site, held)]
        target.probed = bool(thing.id) and not about_scope
        opened = site.record(target.parts[0]).open or site.record(target.parts[0]).done
        target.started = bool(thing.undone or (opened and thing.id and thing.id in opened.thing.split()))
        if not target.probed or target.started:
            return
        found = presence(site, held, given=self._given)
        if found is Presence.DISPUTED:
            target.doubts.append("its probe says that it is gone, but a path that its undo removes is there")
        elif found is Presence.GONE and target.doubts:
            target.gone = True

    def _unassigned(self, site: Site, parts: Sequence[Step]) -> list[str]:
        """The recorded values that these parts need, and that have no value."""
        flow = self._run.flow
        blocks = undo_actions(site, parts)
        needs = {name for block in blocks for name in flow.of(block).needs}.difference(*map(flow.sets, parts))
        return [
            label
            for label, name in flow.recorded.items()
            if name in needs and not site.shell.values.get(name)
        ]

    def _is_current(self, target: Target) -> bool:
        with suppress(Unset):
            active = ActiveStep(self.site.on(target.held.host), target.held.step)
            return not things.differences(active, target.held.thing)
        return False

    def _take_round(self, part: Step, jobs: list[Job]) -> bool:
        site, run = self.site, self._run
        fresh = [it for job in jobs if job.due for it in job.targets if it.due and not it.started]
        self._each(list(dict.fromkeys(fresh)), self._look_once_more)
        jobs = [job for job in jobs if job.due and not job.ran_before]
        unreachable = [job for job in jobs if any(it.lost for it in job.targets)]
        with ExitStack() as scopes:
            ready = []
            for job in (job for job in jobs if job not in unreachable):
                scopes.enter_context(under(site.on(job.host), job.bound, self._given))
                if (
                    job.targets
                    or self._gate != ROLLBACK_GATE
                    or not self._unassigned(site.on(job.host), [part])
                ):
                    ready.append(job)
            hosts = [job.host for job in ready]
            subject = {job.host: " ".join(it.held.thing.id for it in job.targets) for job in ready}
            if ready and run.options.dry_run:
                dry_run.take(site, part, hosts, subject)
            elif ready:
                self._begin(part, ready)
                take_step(site, part, hosts, subject)
        if not run.options.dry_run:
            self._mark_undone(part, ready)
        for stop in (it.lost for job in unreachable for it in job.targets if it.lost):
            names = ", ".join(job.host for job in unreachable)
            summary = f"failed at step {part.id}{f' on {names}' if names else ''}: {stop.reason}"
            raise Stop(stop.outcome, summary, stop.problem)
        return bool(ready)

    def _look_once_more(self, site: Site, target: Target) -> None:
        """Just before its undo, since an earlier one may have taken it along."""
        held = target.held
        target.started = True
        if target.lost or not held.thing.id:
            return
        if target.probed:
            found = presence(site, held, given=self._given)
            target.gone = found is Presence.GONE
            if found is Presence.PRESUMED_GONE and not self._run.options.force:
                target.spared = _PRESUMED_GONE
        elif held.step.blocks and not probe.is_edited(held.step, held.thing.probe):
            found, where = (
                presence(site, held, given=self._given),
                elsewhere(site, held.step, held.thing.place),
            )
            lost = ", ".join(self._lost_values(site, held, probe.probe_of(held.step.blocks)))
            if found is Presence.GONE and where:
                target.spared = f"it was made {where}, and is not to be found here"
            elif found is not Presence.THERE and lost:
                # Today's value names something else, so neither the probe nor the undo would reach it.
                target.spared = f"it can't be found without the {lost} that it was made with"
            else:
                target.gone = found is Presence.GONE

    def _lost_values(self, site: Site, held: Held, blocks: Sequence[Block]) -> list[str]:
        """Those of a thing that these blocks read, and that this machine's secret store doesn't have."""
        flow, scope = self._run.flow, self._run.state.scopes.get(held.thing.scope, Scope())
        texts = {**scope.inputs, **scope.variables, **held.thing.values}
        named = flow.reads(blocks) & texts.keys() - self._given.keys()
        return sorted(name for name in named if site.scopes.read(texts[name]) is None)

    def _begin(self, part: Step, jobs: Sequence[Job]) -> None:
        """What an undo has begun to remove must be made again by the next apply."""
        run = self._run
        if self._gate == PRUNE_GATE:
            return
        guarded = {name for other in self._parts for name in other.undoes}
        undone = list(part.undoes) or [step.id for step in run.plan.steps if step.id not in guarded]
        for host in dict.fromkeys(
            host for job in jobs for host in (job.host, *(it.host for it in job.bound))
        ):
            finished = [name for name in undone if run.state.step(At(name, host)).finished]
            run.log.emit(ev.RemovalBegun(finished, everywhere=not run.options.limit), host)

    def _mark_undone(self, part: Step, jobs: Sequence[Job]) -> None:
        ended = []
        for target in dict.fromkeys(it for job in jobs for it in job.targets if it.due and it.held.thing.id):
            step, host, thing = target.held
            self._run.log.emit(ev.StepUndone(step.id, thing.id, part.id), host)
            if part is target.parts[-1]:
                ended.append(target)

        def look(site: Site, target: Target) -> None:
            step, thing = target.held.step, target.held.thing
            answer = probe.Answer.SILENT
            if step.blocks and not probe.is_edited(step, thing.probe):
                with under(site, [target.held], self._given):
                    answer = look_at(site, step).answer
            elif "file" in thing.shown and existing(site, step, [thing.shown["file"]]):
                target.spared = STILL_THERE
            target.gone = answer not in (probe.Answer.PRESENT, probe.Answer.PARTLY) and not target.spared

        self._each(ended, look)

    def _each(self, targets: Sequence[Target], work: Callable[[Site, Target], None]) -> None:
        """Do the work where each thing is. Whatever turns out to be gone leaves the record."""
        by_step: dict[Step, dict[str, list[Target]]] = {}
        for target in targets:
            by_step.setdefault(target.held.step, {}).setdefault(target.held.host, []).append(target)
        for step, own in by_step.items():
            fleet = Fleet(self.site, step, list(own))

            def at(site: Site, own: Mapping[str, list[Target]] = own) -> None:
                for target in own[site.host]:
                    try:
                        work(site, target)
                    except Lost as stop:
                        target.lost = stop

            fleet.each(fleet.sites, at)
        self._drop_gone(targets)

    def _drop_gone(self, targets: Sequence[Target] | None = None) -> None:
        for target in self.targets if targets is None else targets:
            step, host, thing = target.held
            if target.gone and self.site.on(host).record(step).thing(thing.id):
                things.drop(self.site.on(host), step, thing)

    def _why_skipped(self, part: Step, by_host: Mapping[str, Sequence[Job]]) -> str:
        targets = [it for jobs in by_host.values() for job in jobs for it in job.targets]
        steps = ", ".join(map(number_of, part.undoes))
        if not part.undoes:
            return (
                "it needs a value that the failed run never assigned" if by_host else "--limit leaves it out"
            )
        if spared := next((it.spared for it in targets if it.spared), ""):
            return f"step {steps} is not undone: {spared}"
        if any(not it.held.thing.owned for it in targets):
            return f"step {steps} found its thing already there"
        if targets:
            return f"what step {steps} made is already gone"
        left_out = self._run.options.limit and any(part in it.parts for it in self.targets)
        return "--limit leaves it out" if left_out else f"step {steps} made nothing"


def _strays(by_host: Mapping[str, Mapping[str, object]]) -> set[str]:
    """The steps that made a thing here before they were given the hosts or the list that they now have."""
    return {name for name in by_host.get("", ()) if any(name in it for host, it in by_host.items() if host)}
