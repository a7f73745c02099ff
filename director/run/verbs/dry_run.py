"""`--dry-run`: what would act, and why."""

from collections.abc import Callable, Mapping, Sequence

from director.plan.model import Role, Step
from director.run.context import End, Site, Stop
from director.run.hosts import take_step
from director.run.step import StepRun
from director.state import events as ev
from director.state.model import Outcome


class DryRun:
    """Takes steps without acting. Once one would act, the world as it is says little about later ones."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._acting: list[str] = []
        self._failing: list[str] = []

    def take(
        self,
        step: Step,
        hosts: Sequence[str] | None = None,
        subject: Mapping[str, str] = {},
        begin: Callable[[Site], StepRun] | None = None,
    ) -> None:
        site = self._site
        if leaders := [leader for leader in step.follows if leader in self._acting]:
            site.start(step)
            self._would_act(step, f"step {', '.join(leaders)} would act")
            return
        try:
            self._acting += [step.id] if take_step(site, step, hosts, subject, begin).acted else []
        except Stop as stop:
            if self._acting and any(block.role is Role.ACTION for block in step.blocks):
                self._would_act(step, "perhaps: that depends on the steps before it")
            elif stop.problem and not self._acting:
                site.report(stop.problem)
                self._failing.append(step.id)

    def end(self) -> End:
        status = self._site.run.started.status
        if self._failing:
            return End(Outcome.FAILED, f"step {', '.join(self._failing)} would stop the run", status)
        summary = f"step {', '.join(self._acting)} would act" if self._acting else "nothing would act"
        return End(Outcome.DONE, summary, status, would_act=bool(self._acting))

    def _would_act(self, step: Step, reason: str) -> None:
        self._site.emit(ev.StepWouldAct(step.id, reason, step.gate))
        self._acting.append(step.id)
