"""Step 0: starting the shell, and giving it the inputs, the variables and the recorded values."""

import os
from collections.abc import Collection

from director.common.text import digest
from director.plan.model import Block, Role, Step
from director.run.active import ActiveStep
from director.run.blocks import run_block
from director.run.context import Site, Stop
from director.run.evidence import Checks
from director.run.gates import get_confirmation
from director.run.held import held_lookups, restore_lookups, without_lookups
from director.run.scope import Scopes
from director.state import events as ev
from director.state.model import Checkpoint


class StepZero:
    def __init__(self, site: Site, *, fresh: bool = False, held: Checkpoint | None = None) -> None:
        """A `fresh` pass keeps nothing. `held` has the kept values to take in place of the record's."""
        self._site, self._run, self._fresh, self._held = site, site.run, fresh, held
        self._lookups: dict[str, str] = {}
        # What `verify` goes on past.
        self.failures: list[Stop] = []

    def run(self) -> None:
        site, run, shell, inputs = self._site, self._run, self._site.shell, self._run.inputs
        shell.start()
        shell.assign(inputs.values | inputs.secrets, export=True)
        shell.assign(inputs.overrides)
        shell.export(inputs.overrides.keys() - run.flow.setters.keys())
        run.masker.learn(shell.values)
        site.settled.update((run.flow.step_zero | inputs.given.keys()) - inputs.secrets.keys())
        step = run.plan.variables
        if step and step.blocks:
            site.start(step)
            self._lookups = {} if self._fresh else held_lookups(site, (self._held or run.state).kept)
            self._run_blocks(step)
        site.zero = dict(shell.values)
        site.baseline.update(site.zero)

    def restore(self, stale: Collection[str] = ()) -> None:
        """Give the shell what earlier runs kept and recorded, and take the result for today's scope.

        The `stale` values get what step 0 gave them, if anything.
        """
        site, flow, own = self._site, self._run.flow, self._site.zero
        dropped = {flow.recorded[name] for name in stale if name in flow.recorded}
        recorded = site.recorded()
        recorded = {name: value for name, value in recorded.items() if name not in dropped}
        site.shell.unset(dropped - own.keys())
        site.scopes = Scopes(site)
        site.baseline.update(restore_lookups(site, self._lookups))
        was_kept = (name for name in _volatile(site) if self._run.call + name in self._run.state.kept)
        values = {name: own[name] for name in (*dropped, *was_kept) if name in own}
        values |= ({} if self._fresh else _kept(site, self._held)) | recorded
        site.shell.assign(
            {name: value for name, value in values.items() if site.shell.values.get(name) != value}
        )
        site.baseline.update({name: value for name, value in values.items() if name in own})
        site.scopes = Scopes(site)

    def of_last_pass(self) -> list[str]:
        """The recorded values that a fresh pass begins without.

        A step that may well be skipped keeps its own until it acts, unless step 0 gives them anew.
        """
        run, keys = self._run, set[str]()
        for step in filter(None, (run.plan.variables, *run.plan.steps)):
            may_stand = step.follows or any(block.role is Role.OBSERVE for block in step.blocks)
            values = (value for record in step.records for value in record.values)
            keys.update(
                it.name
                for it in values
                if not may_stand
                or (self._site.zero.get(it.variable or "") and it.variable in run.flow.step_zero)
            )
        return run.realized_under(keys)

    def _run_blocks(self, step: Step) -> None:
        site, run = self._site, self._run
        active = ActiveStep(site, step)
        # The verb records its values afterwards, or a fresh `$(date)` would replace the one to restore.
        active.records = []
        checks, given = Checks(active), run.inputs.given
        pinned = {name: given[name] for name in run.flow.step_zero & given.keys()}
        try:
            for block in active.blocks:
                if (run.verb.removes and block.role is not Role.ACTION) or not active.holds(block.branch):
                    continue
                if block.role is Role.VERIFY:
                    result = checks.verify(block, repeat=run.verb.acts)
                else:
                    taken = without_lookups(site, block, self._lookups)
                    result = checks.results[block] = run_block(active, taken, pinned=pinned)
                    site.ran.add(block)
                if result.shell and block.role is Role.ACTION:
                    site.shell.folder = result.shell.folder
                    self._warn_of_overrides(block, result.shell.overridden)
                if result.failure and block.role is not Role.OBSERVE:
                    self.failures.append(failure_of(site, step, block, result.failure))
                    if run.verb.acts or block.role is Role.ACTION:
                        raise self.failures[-1]
            checks.complete = True
            site.baseline.update(site.shell.values)
            asked = [
                block.expected.sentence for block in checks.results if block.expected and block.needs_person
            ]
            if asked and run.verb.applies and not run.options.dry_run and not checks.confirmed:
                checks.confirm(get_confirmation(site, step, step.line, asked, checks.confirmation))
        finally:
            if not run.verb.removes:
                checks.write_rows()

    def _warn_of_overrides(self, block: Block, overridden: dict[str, str]) -> None:
        inputs = self._run.inputs
        for name, assigned in overridden.items():
            if name in inputs.secrets or name in inputs.private & inputs.values.keys():
                message = f"step 0 assigns {name}, but the secret input wins"
            elif name in inputs.values:
                message = (
                    f"step 0 sets {name} to {assigned!r}, but the input's value {inputs.values[name]!r} wins"
                )
            else:
                continue
            self._site.warn(block.line, message, f"Remove the assignment, or write {name}=${{{name}:-…}}.")


def keep_values(active: ActiveStep) -> None:
    """A value that changes by itself, such as the time, stays as it is once a step acts with it."""
    site, run = active.site.home, active.site.run
    volatile = [] if active.step.removes else _volatile(site)
    if not volatile:
        return
    used = run.flow.through_step_zero(run.flow.reads(active.actions))
    if run.flow.starts_program(active.actions):
        used.update(filter(site.scopes.is_exported, volatile))
    used &= {*volatile}
    kept, values = _kept(site), {}
    for name in (name for name in volatile if used & run.flow.through_step_zero([name])):
        if kept.get(name) != (value := site.baseline[name]):
            text = site.scopes.store(
                name, value, secret=run.flow.is_secret(name) or site.scopes.might_be_secret(name, value)
            )
            values[run.call + name] = f"{_origin(site, name)} {text}"
    if values:
        site.emit(ev.ValuesKept(values))


def renew_kept_values(site: Site, step: Step) -> None:
    """A step that does new work takes a new time stamp, or it would overwrite what it wrote under the last.

    That is for the first step to name the value, and only if no thing or file is known by it.
    """
    run, flow = site.run, site.run.flow
    kept = _kept(site).keys() - flow.recorded_by.keys()
    used = kept & flow.through_step_zero(flow.reads(step.blocks)) if kept else set()
    names = {name for name in kept if used & flow.through_step_zero([name])}
    for other in run.plan.steps if names else ():
        binds = (
            other.creates
            or other.id in flow.undos
            or any(it.write or it.role is Role.OBSERVE for it in other.blocks)
        )
        if (binds or other.line < step.line) and names & flow.reads(other.blocks):
            return
    if names:
        values = {name: site.zero[name] for name in names}
        site.shell.assign(values)
        site.baseline.update(values)
        site.scopes = Scopes(site)


def _volatile(site: Site) -> list[str]:
    run = site.run
    names = run.flow.step_zero & site.zero.keys() - run.inputs.given.keys()
    return sorted(filter(run.flow.is_volatile, names))


def _kept(site: Site, held: Checkpoint | None = None) -> dict[str, str]:
    """Those that step 0 still makes in the same way. A temporary folder that has gone is not kept."""
    kept, found = (held or site.run.state).kept, {}
    for name in _volatile(site) if kept else ():
        origin, _, text = kept.get(site.run.call + name, "").partition(" ")
        value = site.scopes.read(text) if origin == _origin(site, name) else None
        if value is not None and (os.path.lexists(value) or not os.path.lexists(site.zero[name])):
            found[name] = value
    return found


def _origin(site: Site, name: str) -> str:
    flow = site.run.flow
    sources = sorted(filter(str.isidentifier, flow.through_step_zero([name])))
    steady = (it for it in sources if not (flow.is_volatile(it) or flow.is_secret(it)) and it in site.settled)
    values = [site.scopes.portable(site.run.masker.mask(site.zero.get(it, ""))) for it in steady]
    return digest((list(map(flow.assignment, sources)), values), 6)


def failure_of(site: Site, step: Step, block: Block, why: str) -> Stop:
    what = "something that the plan requires is missing" if block.role is Role.REQUIRES else "its block"
    fix = "Its output is above. Mend that, then run this again."
    if block.role is Role.REQUIRES and block.label:
        fix = f"{block.label.rstrip(':')}.\n{fix}"
    return site.run.failure(step, block.line, f"{what}: {why}", fix)
