"""What a test keeps of a step, as it stood in a run: the verbs that follow each read the plan anew."""

from dataclasses import dataclass
from typing import Self

from director.plan.diagnostics import Diagnostic
from director.plan.inline import Marker
from director.plan.model import Role
from director.plan.source import Source
from director.run.probe import probe_of
from director.run.step import StepRun
from director.run.things import has_thing
from director.state.keys import step_label


@dataclass(frozen=True)
class Subject:
    step: str
    title: str
    source: Source
    # Lines of its heading, first action, probe, first check, undo and rollback. 0 where it has none.
    line: int
    action: int
    probe: int
    check: int
    undo: int
    rollback: int
    has_thing: bool
    creates: bool
    writes: bool
    # It acts after another step has.
    follows: bool
    # Its probe may pass before it acts; its thing may stay.
    borrows: bool
    keeps: bool
    in_runbook: bool

    @classmethod
    def of(cls, run: StepRun) -> Self:
        active, step, flow = run.active, run.step, run.site.run.flow
        undo = [it for part in flow.undos.get(step.id, ()) for it in part.blocks]
        rollback = [it for part in flow.rollbacks.get(step.id, ()) for it in part.blocks]
        probe = probe_of(active.blocks)
        return cls(
            step.id,
            step.title,
            run.site.run.plan.source,
            step.line,
            action=next((it.line for it in active.actions), 0),
            probe=next((it.line for it in probe), 0),
            check=next((it.line for it in active.checks), 0),
            undo=next((it.line for it in undo if it.role is Role.ACTION), 0),
            rollback=next((it.line for it in rollback if it.role is Role.ACTION), 0),
            has_thing=has_thing(active),
            creates=Marker.CREATES in active.markers,
            writes=bool(active.writes),
            follows=bool(step.follows),
            borrows=bool(probe) and all(it.always for it in probe),
            keeps=any(it.keeps for it in (*active.blocks, *undo, *rollback)),
            in_runbook=run.site.run.plan.runbook,
        )

    @property
    def must_go(self) -> bool:
        """A teardown should remove its thing. A runbook's back-up is there to stay."""
        return self.has_thing and not self.keeps and bool(self.undo or not self.in_runbook)

    def label(self, host: str = "") -> str:
        return step_label(self.step, self.title, [host])

    def problem(self, line: int, message: str, fix: str, host: str = "") -> Diagnostic:
        return self.source.error(line or self.line, f"on {host}, {message}" if host else message, fix)


def is_within(step: str, outer: str) -> bool:
    """Whether an id such as `2[crm].1` is that of the plan's own step `2`, or of a part of it."""
    return step == outer or step.startswith((f"{outer}.", f"{outer}["))
