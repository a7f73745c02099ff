"""Step 0: starting the shell, and giving it the inputs, the variables and the recorded values."""

from collections.abc import Collection

from director.plan.model import Block, Role, Step
from director.run.context import Site, Stop
from director.run.gates import get_confirmation
from director.run.steps.active import ActiveStep
from director.run.steps.blocks import run_block
from director.run.steps.checks import Checks
from director.run.vault import is_reference


class StepZero:
    def __init__(self, site: Site) -> None:
        self._site, self._run = site, site.run
        # What `verify` goes on past.
        self.failures: list[Stop] = []
        # The variables as step 0 left them.
        self._own: dict[str, str] = {}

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
            self._run_blocks(step)
        self._own = dict(shell.values)
        site.baseline.update(self._own)

    def restore(self, stale: Collection[str] = ()) -> None:
        """Set the recorded variables again. The `stale` ones get what step 0 gave them, if anything."""
        site, flow = self._site, self._run.flow
        dropped = {flow.recorded[name] for name in stale if name in flow.recorded}
        recorded = {name: value for name, value in site.recorded().items() if name not in dropped}
        site.shell.unset(dropped - self._own.keys())
        values = recorded | {name: self._own[name] for name in dropped & self._own.keys()}
        site.shell.assign(values)
        site.baseline.update({name: value for name, value in values.items() if name in self._own})

    def of_last_pass(self) -> list[str]:
        """Its recorded values, less those that outlast a pass: secrets, and what the Teardown reads."""
        run, step = self._run, self._run.plan.variables
        lasting = run.flow.through_step_zero(run.flow.teardown_reads)
        return [
            value.name
            for record in (step.records if step else ())
            for value in record.values
            if value.variable not in lasting
            and value.name in run.state.realized
            and not is_reference(run.state.realized[value.name])
        ]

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
                    result = checks.results[block] = run_block(active, block, pinned=pinned)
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


def failure_of(site: Site, step: Step, block: Block, why: str) -> Stop:
    what = "something that the plan requires is missing" if block.role is Role.REQUIRES else "its block"
    fix = "Its output is above. Mend that, then run this again."
    if block.role is Role.REQUIRES and block.label:
        fix = f"{block.label.rstrip(':')}.\n{fix}"
    return site.run.failure(step, block.line, f"{what}: {why}", fix)
