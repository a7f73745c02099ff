"""Teardown, rollback and pruning are one loop over different things: choose, ask, undo, and look again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from director.plan.model import DELETED, Block, Role, Step
from director.plan.script import read_script
from director.run import doubts, probe, things
from director.run.active import ActiveStep, Unset
from director.run.binding import Held, under
from director.run.blocks import Lost
from director.run.context import End, Site, Stop
from director.run.gates import Preview, approved_beforehand, ask_gate, pass_gate
from director.run.hosts import Fleet, hosts_of, prose_of, take_step, within_limit
from director.run.place import elsewhere
from director.run.ports import PRUNE_GATE, ROLLBACK_GATE, UNSURE_GATE
from director.run.things import Presence
from director.run.traces import existing, undo_actions
from director.run.verbs.dry_run import DryRun
from director.state import events as ev
from director.state.claims import claim_lines
from director.state.model import NEVER_RECORDED, At, number_of, step_label

STILL_THERE = "its probe still found it after its undo"
DECLINED = "its removal was not approved"
_PRESUMED_GONE = "its checks fail, so it was taken for gone and not undone; `teardown --force` undoes it"


@dataclass(eq=False)
class Target:
    """A thing to undo. In a rollback, a step with no thing has one that stands for its first attempt."""

    held: Held
    parts: list[Step]
    doubts: list[str] = field(default_factory=list)
    # Whether its probe speaks for it.
    probed: bool = True
    # It is gone; or why it stays, with the values that were never recorded.
    gone: bool = False
    spared: str = ""
    lacking: dict[str, str] = field(default_factory=dict)
    started: bool = False
    lost: Stop | None = None

    @property
    def due(self) -> bool:
        return self.held.thing.owned and not (self.gone or self.spared)


@dataclass(eq=False)
class Job:
    """One part at one site, for at most one thing of each step that it undoes."""

    part: Step
    host: str
    targets: list[Target]
    # The things under whose scope it runs.
    bound: list[Held]

    @property
    def due(self) -> bool:
        return not self.targets or (
            any(it.due for it in self.targets) and not any(it.spared for it in self.targets)
        )

    @property
    def ran_before(self) -> bool:
        """In a removal that then stopped."""
        return bool(self.targets) and all(self.part.id in it.held.thing.undone for it in self.targets)


def held_things(site: Site) -> Iterator[Held]:
    """Every thing on record, in the plan's order, with those of deleted steps last."""
    steps = {step.id: step for step in site.run.plan.steps}
    found = (
        Held(steps.get(at.step) or Step(at.step, record.title, 0, 0, (), (), (), ()), at.host, thing)
        for at, record, thing in site.run.state.things()
    )
    return iter(sorted(found, key=lambda it: (not it.step.line, it.step.line, it.host)))


class Removal:
    """`gate` is what `--approve` calls it. The parts that say no `undoes` run under the scope of `plain`."""

    def __init__(
        self,
        site: Site,
        gate: str,
        parts: Sequence[Step],
        held: Iterable[Held],
        *,
        plain: Sequence[Held] | None = None,
        given: Mapping[str, str] = {},
    ) -> None:
        self._site, self._run, self._given, self._plain = site, site.run, given, plain
        self._head = replace(parts[0], id=gate) if parts else Step(gate, gate, 0, 0, (), (), (), ())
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

    def doubt_plain_parts(self, reasons: Iterable[str]) -> None:
        self._doubts += (f"{reason}, and no heading says what it `undoes`" for reason in reasons)

    def look(self) -> None:
        """Find out, before anything is asked, what is gone and what is unsure."""
        hosts: dict[Step, list[str]] = {}
        for held in (it.held for it in self.targets if it.parts and it.due):
            hosts.setdefault(held.step, []).append(held.host)
        by_place: dict[tuple[Step, str], list[Target]] = {}
        for target in self.targets:
            by_place.setdefault((target.held.step, target.held.host), []).append(target)
        for step, names in hosts.items():
            fleet = Fleet(self._site, step, list(dict.fromkeys(names)))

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
        """`also` is what else the gate covers."""
        site, claims = self._site, self._claims()
        if self._run.options.dry_run:
            if lines := [*claims, *(f"• unsure: {doubt}" for doubt in self._all_doubts()), *also]:
                site.emit(ev.Note("\n".join(lines)))
            return
        preview = self._preview([job for job in self._jobs if job.due]).add(*also)
        ending = f"It will run{':' if preview.lines else ' no action.'}"
        pass_gate(site, self._head, "\n".join([text, *self._prose(), *claims, ending]), preview)
        self._pass_unsure_gate()

    def take(self) -> End | None:
        """Run the undos. A dry run gives its end."""
        site, dry_run = self._site, DryRun(self._site)
        by_part: dict[Step, dict[str, list[Job]]] = {part: {} for part in self._parts}
        for job in self._jobs:
            by_part[job.part].setdefault(job.host, []).append(job)
        for part, by_host in by_part.items():
            if part.id == self._gate and not part.blocks and len(by_part) > 1:
                continue
            ran = False
            # A step with two things is undone twice, for the newer first.
            for jobs in zip_longest(*by_host.values()):
                ran |= self._take_round(part, list(filter(None, jobs)), dry_run)
            if not ran:
                site.start(part)
                site.emit(ev.StepSkipped(part.id, self._why_skipped(part, by_host)))
        return dry_run.end() if self._run.options.dry_run else None

    def name_what_stays(self, *, swept: bool) -> None:
        """`swept` says that a part with no `undoes` has run, which may have removed anything."""

        def name(site: Site, target: Target) -> None:
            step, thing = target.held.step, site.record(target.held.step).thing(target.held.thing.id)
            if not thing:
                return
            why = target.spared or (STILL_THERE if target.parts else "it has no undo")
            answer = probe.Answer.SILENT
            if not target.spared and things.can_probe(site, step, thing) and step.blocks:
                with under(site, [target.held], self._given):
                    answer = things.look_at(site, step).answer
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
            name = f"teardown.{thing.id}", f"Undo, as it was written: {step.title}"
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
                for targets in (by_host.get("", {}) | by_host.get(host, {})).values():
                    # What a step has found counts only if it made nothing.
                    queues.append([it for it in reversed(targets) if it.held.thing.owned] or targets[-1:])
                for row in zip_longest(*queues):
                    chosen = list(filter(None, row))
                    jobs.append(Job(part, host, chosen, [it.held for it in chosen if it.held.thing.owned]))
                if not part.undoes:
                    jobs.append(
                        Job(part, host, [], [it for it in self._plain or () if it.host in ("", host)])
                    )
        return jobs

    def _hosts(self, part: Step, by_host: Mapping[str, object]) -> list[str]:
        """Where its steps made something, listed or not; else where its heading says."""
        hosts, options = [host for host in by_host if host], self._run.options
        if not hosts and (by_host or not part.undoes):
            # An undo in a step has the step's hosts of today, and its thing may be from before it had any.
            hosts = [""] if by_host and ".step" in part.id else hosts_of(self._site, part)
        # The hosts that are left out may still need what is on this machine.
        here = options.force or not options.limit
        return [site.host for site in within_limit(self._site, hosts) if site.host or here]

    def _examine(self, site: Site, target: Target) -> None:
        held, thing = target.held, target.held.thing
        with under(site, [held], self._given):
            blocks = undo_actions(site, target.parts)
            target.lacking = dict.fromkeys(self._unassigned(site, target.parts), NEVER_RECORDED)
        if target.lacking:
            target.spared = thing.left or "its undo needs a value that was never recorded"
            return
        about_scope = list(doubts.about_the_scope(site, held, blocks, self._given))
        target.doubts += [*about_scope, *doubts.about_the_claim(site, held)]
        target.probed = bool(thing.id) and not about_scope
        opened = site.record(target.parts[0]).open or site.record(target.parts[0]).done
        target.started = bool(thing.undone or (opened and thing.id and thing.id in opened.thing.split()))
        if not target.probed or target.started:
            return
        presence = things.presence(site, held, given=self._given)
        if presence is Presence.DISPUTED:
            target.doubts.append("its probe says that it is gone, but a path that its undo removes is there")
        elif presence is Presence.GONE and target.doubts:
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
            active = ActiveStep(self._site.on(target.held.host), target.held.step)
            return not things.differences(active, target.held.thing)
        return False

    def _take_round(self, part: Step, jobs: list[Job], dry_run: DryRun) -> bool:
        site, run = self._site, self._run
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
                dry_run.take(part, hosts, subject)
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
            presence = things.presence(site, held, given=self._given)
            target.gone = presence is Presence.GONE
            if presence is Presence.PRESUMED_GONE and not self._run.options.force:
                target.spared = _PRESUMED_GONE
        elif held.step.blocks and not probe.is_edited(held.step, held.thing.probe):
            where = elsewhere(site, held.step, held.thing.place)
            if things.presence(site, held, given=self._given) is Presence.GONE:
                target.gone, target.spared = (
                    not where,
                    where and f"it was made {where}, and is not to be found here",
                )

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
                    answer = things.look_at(site, step).answer
            elif "file" in thing.shown and existing(site, step, [thing.shown["file"]]):
                target.spared = STILL_THERE
            target.gone = answer not in (probe.Answer.PRESENT, probe.Answer.PARTLY) and not target.spared

        self._each(ended, look)

    def _each(self, targets: Sequence[Target], work: Callable[[Site, Target], None]) -> None:
        """Do the work where each thing is. Whatever turns out to be gone leaves the record."""
        by_step: dict[Step, list[Target]] = {}
        for target in targets:
            by_step.setdefault(target.held.step, []).append(target)
        for step, own in by_step.items():
            fleet = Fleet(self._site, step, list(dict.fromkeys(it.held.host for it in own)))

            def at(site: Site, own: list[Target] = own) -> None:
                for target in (it for it in own if it.held.host == site.host):
                    try:
                        work(site, target)
                    except Lost as stop:
                        target.lost = stop

            fleet.each(fleet.sites, at)
        self._drop_gone(targets)

    def _drop_gone(self, targets: Sequence[Target] | None = None) -> None:
        for target in self.targets if targets is None else targets:
            step, host, thing = target.held
            if target.gone and self._site.on(host).record(step).thing(thing.id):
                things.drop(self._site.on(host), step, thing)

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

    def _unsure(self) -> list[Target]:
        due = (target for job in self._jobs if job.due for target in job.targets)
        return [target for target in dict.fromkeys(due) if target.due and target.doubts]

    def _all_doubts(self) -> list[str]:
        return [*(f"{label_of(it.held)}: {'; '.join(it.doubts)}" for it in self._unsure()), *self._doubts]

    def _pass_unsure_gate(self) -> None:
        """A flag or a recorded approval passes it whole. At a terminal, each doubt is a question of its own."""
        site, run, unsure = self._site, self._run, self._unsure()
        if not (unsure or self._doubts):
            return
        lead = "Director can't be sure that this plan made what it would remove."
        plain = [job for job in self._jobs if self._doubts and not job.targets]
        jobs = [job for job in self._jobs if job in plain or (job.due and {*job.targets} & {*unsure})]
        preview = self._preview(jobs, self._all_doubts())
        if not run.attended or approved_beforehand(site, UNSURE_GATE, preview):
            text = "\n".join([lead, *(f"• {doubt}" for doubt in self._all_doubts()), "It will run:"])
            if not ask_gate(site, UNSURE_GATE, text, preview):
                raise self._waiting(unsure)
            return
        for target in (target for target in unsure if target.due):
            own = [job for job in jobs if target in job.targets]
            text = f"{lead}\n• {label_of(target.held)}: {'; '.join(target.doubts)}\nIt will run:"
            answer = ask_gate(
                site, UNSURE_GATE, text, self._preview(own), "Type go to remove it, or no to leave it: "
            )
            if not answer:
                raise self._waiting(unsure)
            for other in () if answer.granted else (it for job in own for it in job.targets if it.due):
                other.spared = f"{target.doubts[0].partition(':')[0]}, and {DECLINED}"
        if self._doubts:
            text = "\n".join([lead, *(f"• {doubt}" for doubt in self._doubts), "It will run:"])
            answer = ask_gate(site, UNSURE_GATE, text, self._preview(plain))
            if not (answer and answer.granted):
                raise self._waiting(unsure)

    def _waiting(self, unsure: Sequence[Target]) -> Stop:
        run = self._run
        ways = [f"To remove it: {run.command('--approve', f'{self._gate},{UNSURE_GATE}')}."]
        for step, host, thing in (target.held for target in unsure[:5]):
            alone = not step.id.startswith(DELETED) and len(run.state.step(At(step.id, host)).things) == 1
            name = step.id if alone else f"{number_of(step.id)}:{thing.id}"
            ways.append(
                f"To leave it: {run.command(name, *(('--limit', host) if host else ()), verb='forget')}."
            )
        if self._doubts:
            ways.append("To remove only what the plan made, put `(undoes §N)` in the section's headings.")
        stop = run.wait(self._head, self._head.line, f"approval of what is {UNSURE_GATE}", "\n".join(ways))
        stop.status = None if self._gate == PRUNE_GATE else run.started.status
        return stop

    def _claims(self) -> list[str]:
        held = [target.held for target in self.targets]
        lines = claim_lines(self._run.state, {it.thing.id for it in held})
        lines += (f"{label_of(it)}: {it.thing.left}" for it in held if it.thing.left)
        return [f"• {line}" for line in lines]

    def _prose(self) -> list[str]:
        texts = []
        for part in dict.fromkeys([*self._parts[:1], *(job.part for job in self._jobs if job.due)]):
            with suppress(Unset):
                texts += prose_of(ActiveStep(self._site, part))
        return texts

    def _preview(self, jobs: Sequence[Job], bound: Sequence[str] = ()) -> Preview:
        """Each part with the values that it will have. What several hosts would run alike is shown once."""
        home, preview = self._site, Preview(self._site).bind(*bound)
        shown: dict[tuple[Step, tuple[str, ...]], tuple[Preview, list[str]]] = {}
        on_hosts = any(job.host for job in jobs)
        for job in jobs:
            site = home.on(job.host)
            with under(site, job.bound, self._given):
                blocks = undo_actions(site, [job.part])
                own = Preview(home).add_blocks_at(site, blocks)
            if blocks:
                shown.setdefault((job.part, tuple(own.lines)), (own, []))[1].append(job.host)
        for own, hosts in shown.values():
            if on_hosts:
                preview.add(f"# on {', '.join(filter(None, dict.fromkeys(hosts))) or 'this machine'}")
            preview.extend(own)
        preview.add_scope([block for job in jobs if not job.bound for block in job.part.blocks], shown=False)
        return preview.bind(
            *(it.thing.scope for job in jobs for it in job.bound), *map(str, self._given.items())
        )


def label_of(held: Held) -> str:
    values = ", ".join(f"{name}={value}" for name, value in held.thing.shown.items())
    return step_label(held.step.id, held.step.title, [held.host]) + (f" ({values})" if values else "")
