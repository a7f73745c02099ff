"""A roll over several steps: each batch of hosts goes through all of them before the next begins."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from director.plan.inline import Marker
from director.plan.model import Role, Step
from director.run.active import ActiveStep
from director.run.attempt import collect
from director.run.changes import is_settled, needed_of
from director.run.context import Site, Stop
from director.run.decide import Act
from director.run.gates import Preview, pass_gate
from director.run.hosts import Fleet, Taken, batches_of, pass_step_gate, preview_of, prose_of
from director.run.sites import hosts_of
from director.run.step import StepRun
from director.run.step_zero import renew_kept_values
from director.run.verbs import dry_run
from director.state import events as ev


class Roll:
    """`steps` are those of the roll that this run takes."""

    def __init__(self, home: Site, steps: Sequence[Step]) -> None:
        self._home, self._run, self._steps = home, home.run, steps
        self._whole = [step for step in home.run.plan.steps if step.roll == steps[0].roll]
        self._hosts = hosts_of(home, steps[0])
        # Its last step with an action ends a host's trip through it.
        self._last = next((it for it in reversed(self._whole) if _has_action(it)), self._whole[-1])
        # The hosts that are to act in some step, and the steps that the gate has shown for each.
        self._busy: set[Site] = set()
        self._shown: dict[tuple[Step, Site], StepRun] = {}
        sites = Fleet(home, steps[0], self._hosts).sites
        # An earlier run took these all the way, and then stopped at another host.
        self.through = [site for site in sites if self._is_through(site)]
        self._sites = [site for site in sites if site not in self.through]

    def take(self) -> list[Taken]:
        home, steps = self._home, self._steps
        batches = batches_of(steps[0], self._sites)
        home.start(steps[0])
        if self.through:
            home.emit(ev.Note(f"Already through this roll: {_names(self.through)}."))
        self._look_ahead()
        self._pass_gate(batches)
        acted, rows = set[Step](), dict[Step, list[str]]()
        reached = {step: {site.host for site in self.through} for step in steps}
        for number, batch in enumerate(batches or [[]], 1):
            if batch:
                home.emit(ev.Note(f"Batch {number} of {len(batches)}: {_names(batch)}"))
            for step in steps:
                with Fleet(home, step, self._hosts, reached=reached[step]) as fleet:
                    fleet.sites = [site for site in fleet.sites if site in batch]
                    if fleet.sites and self._take_step(step, fleet):
                        acted.add(step)
                reached[step].update(site.host for site in fleet.sites)
                rows[step] = fleet.rows
        return [Taken(step in acted, rows[step]) for step in steps]

    def take_dry(self) -> None:
        self._look_ahead()
        for step in self._steps:
            dry_run.take(
                self._home, step, [site.host for site in self._sites], begin=partial(self._step_run, step)
            )

    def _take_step(self, step: Step, fleet: Fleet) -> bool:
        self._home.start(step)
        runs = fleet.decide(partial(self._step_run, step))
        if any(run.acts_anew for run in runs):
            renew_kept_values(self._home, step)
        # Such as a host that didn't answer when the roll's gate was shown.
        if unapproved := [run for run in runs if run.gated and not self._was_shown(run)]:
            pass_step_gate(self._home, step, unapproved, [])
        fleet.perform(runs, fleet.sites)
        acting = [run.site for run in runs if isinstance(run.decision, Act)]
        self._busy.update(acting)
        return bool(acting)

    def _step_run(self, step: Step, site: Site) -> StepRun:
        """A step with nothing to show that it is done, such as a drain, acts once in each trip."""
        run, done = StepRun(site, step), site.record(step).done
        bare = not (step.follows or step.creates or run.active.observes or run.active.checks)
        in_this_trip = done and done.number > self._trip_start(site)
        run.owed = bare and bool(run.active.actions) and site in self._busy and not in_this_trip
        return run

    def _trip_start(self, site: Site) -> int:
        ended = site.record(self._last).done
        return max(self._run.state.live_at, ended.number if ended else 0)

    def _is_midway(self, site: Site) -> bool:
        records = map(site.record, self._whole)
        return any(it.open or (it.done and it.done.number > self._trip_start(site)) for it in records)

    def _is_through(self, site: Site) -> bool:
        run = self._run
        if run.state.open_pass or any(step.id in run.options.redo for step in self._steps):
            return False
        if self._trip_start(site) == run.state.live_at or self._is_midway(site):
            return False
        with suppress(Stop):
            steps = [ActiveStep(site, step) for step in self._whole]
            return all(is_settled(it) and not (needed_of(it) or needed_of(it, it.verifies)) for it in steps)
        return False

    def _look_ahead(self) -> None:
        """Which hosts will act, and from which step. What the later steps find depends on the earlier."""
        runs: dict[tuple[Step, Site], StepRun] = {}

        def look(step: Step, site: Site) -> None:
            collect(site, step)
            runs[step, site] = StepRun(site, step)
            runs[step, site].decide(quiet=True)
            if isinstance(runs[step, site].decision, Act) or self._is_midway(site):
                self._busy.add(site)

        for step in self._steps:
            # What stops a host here stops it again when its turn comes.
            Fleet(self._home, step, self._hosts).each(self._sites, partial(look, step))
        for site in self._sites:
            begun = False
            for run in (runs[step, site] for step in self._steps if (step, site) in runs):
                begun = begun or isinstance(run.decision, Act) or self._step_run(run.step, site).owed
                if begun and run.active.actions:
                    self._shown[run.step, site] = run

    def _pass_gate(self, batches: Sequence[Sequence[Site]]) -> None:
        home, head, shown = self._home, self._whole[0], list(self._shown.values())
        # A step that has paused part of the way was approved when it began.
        paused = [run for run in shown if isinstance(run.decision, Act) and not run.starts]
        if not any(
            run.may_act_twice or (Marker.GATE in run.active.markers and run not in paused) for run in shown
        ):
            self._shown.clear()
            return
        lines = [f"Steps {head.id} to {self._whole[-1].id} are a roll, with one gate."]
        preview = Preview(home)
        for step in self._steps:
            if runs := [run for run in shown if run.step is step]:
                if twice := [run.site for run in runs if run.may_act_twice]:
                    lines.append(f"Step {step.id} was cut off on {_names(twice)}, and may act twice there.")
                    preview.bind(lines[-1])
                lines += prose_of(runs[0].active)
                preview.add(f"# step {step.id}: {step.title}").extend(preview_of(home, runs))
        rolling = f" in batches of {len(batches[0])}" if len(batches) > 1 else ""
        pass_gate(
            home, head, "\n".join([*lines, f"Where a step is not yet done, it will run{rolling}:"]), preview
        )

    def _was_shown(self, run: StepRun) -> bool:
        shown = self._shown.get((run.step, run.site))
        return bool(shown and (shown.may_act_twice or not run.may_act_twice))


def _has_action(step: Step) -> bool:
    return any(block.role is Role.ACTION for block in step.blocks)


def _names(sites: Sequence[Site]) -> str:
    return ", ".join(site.host for site in sites)
