"""`--dry-run`: what would act, and why.

Steps are taken without acting. Once one would act, the world as it is says little about later ones.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from director.plan import ids
from director.plan.model import Role, Step
from director.run.context import End, Site, Stop
from director.run.hosts import take_step
from director.run.step import StepRun
from director.state import events as ev
from director.state.model import Outcome


def take(
    site: Site,
    step: Step,
    hosts: Sequence[str] | None = None,
    subject: Mapping[str, str] = {},
    begin: Callable[[Site], StepRun] | None = None,
) -> None:
    acting, calls = site.run.progress.would_act, site.run.flow.call_prefixes

    def would_act(leader: str) -> bool:
        own = tuple(prefix for prefix in calls if prefix[:-1] == leader)
        return any(name == leader or ids.is_within(own, name) for name in acting)

    if leaders := list(filter(would_act, step.follows)):
        site.start(step)
        _would_act(site, step, f"step {', '.join(leaders)} would act")
        return
    with going_on(site, step):
        if take_step(site, step, hosts, subject, begin).acted:
            acting.append(step.id)


@contextmanager
def going_on(site: Site, step: Step) -> Iterator[None]:
    """What stops this step doesn't stop a dry run."""
    progress = site.run.progress
    try:
        yield
    except Stop as stop:
        if progress.would_act and (step.call or any(block.role is Role.ACTION for block in step.blocks)):
            _would_act(site, step, "perhaps: that depends on the steps before it")
        elif stop.problem and not progress.would_act:
            site.report(stop.problem)
            progress.would_fail.append(step.id)


def end(site: Site) -> End:
    status, acting, failing = (
        site.run.started.status,
        site.run.progress.would_act,
        site.run.progress.would_fail,
    )
    if failing:
        return End(Outcome.FAILED, f"step {', '.join(failing)} would stop the run", status)
    summary = f"step {', '.join(dict.fromkeys(acting))} would act" if acting else "nothing would act"
    return End(Outcome.DONE, summary, status, would_act=bool(acting))


def _would_act(site: Site, step: Step, reason: str) -> None:
    site.emit(ev.StepWouldAct(step.id, reason, step.gate))
    site.run.progress.would_act.append(step.id)
