"""What a teardown, a rollback or a pruning works on: the things to undo, and the jobs that undo them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from director.plan.model import Step
from director.run.binding import Held
from director.run.context import Site, Stop
from director.state.keys import step_label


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

    # The home of the run that it is of, which is a used plan's for a part of that.
    home: Site
    part: Step
    host: str
    targets: list[Target]
    # The things under whose scope it runs.
    bound: list[Held]
    # What `--set` gave.
    given: Mapping[str, str]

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
        for at, record, thing in site.run.things()
    )
    return iter(sorted(found, key=lambda it: (not it.step.line, it.step.line, it.host)))


def label_of(held: Held) -> str:
    values = ", ".join(f"{name}={value}" for name, value in held.thing.shown.items())
    return step_label(held.step.id, held.step.title, [held.host]) + (f" ({values})" if values else "")
