"""A step as it stands in this run, at one site: only what is in its active branches."""

import re
from collections.abc import Iterable, Sequence

from director.common.masking import MASK
from director.common.secret_shapes import holds_secret
from director.plan.inline import Marker
from director.plan.model import Block, Branch, Role, Step, StepKind, holds
from director.plan.rows import rows_of
from director.plan.template import fill, fill_known, variables_in
from director.run.context import Site, Stop
from director.run.fingerprints import fingerprint

_LONGEST_VALUE = 200


class Unset(Stop):
    """A block or a branch needs a variable that has no value."""


class ActiveStep:
    def __init__(self, site: Site, step: Step) -> None:
        self.site, self.step, self.kind = site.at(step), step, step.kind
        self.blocks = [block for block in step.blocks if self._may_hold(block.branch)]
        self.records = [record for record in step.records if self._may_hold(record.branch)]
        self.markers = {marker for marker, branch in step.marks if self._may_hold(branch)}
        self.asks = [ask for ask in step.asks if self._may_hold(ask.branch)]
        self.observes = [block for block in self.blocks if block.role is Role.OBSERVE]
        self.actions = [block for block in self.blocks if block.role is Role.ACTION]
        self.verifies = [block for block in self.blocks if block.role is Role.VERIFY]
        self.writes = [block for block in self.actions if block.write]
        self.rows = rows_of(step, self.blocks, self.records) if self._may_hold(step.branch) else []
        is_prose = not (step.blocks or step.call) and self._may_hold(step.branch)
        by_hand = is_prose or Marker.MANUAL in self.markers
        self.manual = by_hand and bool(self.blocks or not self._is_introduction())
        # Acting twice may make two of something, or destroy twice.
        self.unsafe_to_repeat = Marker.CREATES in self.markers or Marker.GATE in self.markers

    @property
    def text(self) -> str:
        """What it says to a person."""
        return with_values(self.site, self.written_text)

    @property
    def written_text(self) -> str:
        return "\n\n".join(text for text, branch in self.step.prose if self._may_hold(branch))

    @property
    def sequence(self) -> list[Block]:
        """The blocks that run when the step acts."""
        return [block for block in self.blocks if block.role is not Role.OBSERVE]

    @property
    def checks(self) -> list[Block]:
        """What `verify` runs. A step with no check has only its observe blocks to speak for it."""
        numbered = self.kind is StepKind.NUMBERED and (self.actions or self.manual)
        return [*self.writes, *self.verifies] or [
            block for block in self.observes if numbered and not block.tty
        ]

    @property
    def asks_person(self) -> bool:
        return self.manual or any(part.needs_person for part in (*self.blocks, *self.rows))  # type: ignore[attr-defined]

    def written_paths(self) -> list[str]:
        paths = (fill(block.write.path, self.site.shell.values) for block in self.writes if block.write)
        return [self.site.run.masker.mask(path) for path in paths]

    def holds(self, branch: Branch) -> bool:
        return branch_holds(self.site, self.step, branch)

    def fingerprint(self, blocks: Sequence[Block], *texts: str) -> str:
        return fingerprint(self.site, self.step, blocks, *texts)

    def confirmation_texts(self) -> list[str]:
        sentences = [block.expected.sentence for block in self.blocks if block.expected]
        return [
            " ".join(self.written_text.split()) if self.manual else "",
            *sentences,
            *(row.name for row in self.rows),
        ]

    def _may_hold(self, branch: Branch) -> bool:
        if not branch:
            return True
        # A branch on something that the step itself sets can't be decided until the step gets there.
        undecided = self.site.run.flow.sets(self.step) - self.site.run.inputs.values.keys()
        return self.holds(tuple(condition for condition in branch if condition.name not in undecided))

    def _is_introduction(self) -> bool:
        """Step 0 is never a person's task; and a Teardown's own heading may only introduce its parts."""
        plan, step = self.site.run.plan, self.step
        parts = plan.rollback if self.kind is StepKind.ROLLBACK else plan.teardown
        return self.kind is StepKind.VARIABLES or (step in parts[:1] and (len(parts) > 1 or not step.prose))


def branch_holds(site: Site, step: Step, branch: Branch) -> bool:
    """A variable that only a step which didn't apply would have set is empty."""
    values, flow = site.shell.values, site.run.flow
    for condition in branch:
        if any(holds(block.branch, values) for _, block in flow.setters.get(condition.name, ())):
            require_set(site, step, [condition.name], condition.line)
        if not condition.holds(values):
            return False
    return True


def with_values(site: Site, text: str) -> str:
    """The text, with the plan's variables filled in within its code spans. It may be written in the plan."""
    if "$" not in text:
        return text
    run, shown = site.run, {}
    for name in run.deployment.variables.intersection(variables_in(text)):
        # A gate's text is signed, so it must read the same in the run that uses the signature.
        varies = run.plan.approvers and name in run.flow.step_zero and run.flow.is_volatile(name)
        if (value := site.shell.values.get(name)) and not varies:
            declared = name in run.inputs.private or name in run.inputs.secrets
            looks_so = name not in run.inputs.values and holds_secret(name, value)
            secret = declared or looks_so or site.scopes.might_be_secret(name, value)
            shown[name] = MASK if secret else " ".join(run.masker.mask(value).split())[:_LONGEST_VALUE]
    return re.sub(r"`[^`\n]+`", lambda span: fill_known(span[0], shown), text)


def require_set(site: Site, step: Step, names: Iterable[str], line: int) -> None:
    _require_set(site, step, missing(site, names), line)


def missing(site: Site, names: Iterable[str], reader: Block | None = None) -> dict[str, Step]:
    """Those of `names` that have no value because a block didn't run, each with that block's step."""
    run, found = site.run, {}
    for name in sorted(names):
        if site.shell.values.get(name) or name in run.inputs.overrides:
            continue
        setters = [(step, block) for step, block in run.flow.setters.get(name, ()) if block is not reader]
        if site.shell.defines(name):
            # Blank on purpose, as by ID="" in step 0: it is missing only if a step has since set it.
            setters = [(step, block) for step, block in setters if _acted_earlier(site, step, block, name)]
        if setters and not any(block in site.ran or block in site.home.ran for _, block in setters):
            earlier = [step for step, block in setters if reader and block.line < reader.line]
            found[name] = earlier[-1] if earlier else setters[0][0]
    return found


def require_runnable(site: Site, step: Step, block: Block) -> None:
    flow = site.run.flow
    if needs := flow.of(block).needs:
        _require_set(site, step, missing(site, needs, block), block.line)
        for name, line, in_path in flow.unset_reads(block):
            is_here = block.local and not block.write and site.home.shell.defines(name)
            if not (is_here or site.shell.defines(name)):
                _nothing_sets(site, step, name, line, stops=in_path or bool(block.write))


def _nothing_sets(site: Site, step: Step, name: str, line: int, *, stops: bool) -> None:
    fix = f"Make it an input, set it in step 0, or pass --set {name}=VALUE."
    fix += f" If it may be empty, write ${{{name}:-}}."
    if not stops:
        site.warn(line, f"nothing sets ${name}, so it is empty here", fix)
        return
    stop = site.run.failure(step, line, f"nothing sets ${name}, so its block was not run", fix)
    raise Stop(stop.outcome, stop.summary, stop.problem)


def _acted_earlier(site: Site, step: Step, block: Block, name: str) -> bool:
    applies = holds(block.branch, site.shell.values)
    acted = site.record(step).acted or site.home.record(step).acted
    return applies and name not in site.run.flow.recorded_by and acted


def _require_set(site: Site, step: Step, unset: dict[str, Step], line: int) -> None:
    for name, setter in unset.items():
        redo = f"run `director apply --redo {setter.id}`"
        if name.endswith("()"):
            why = f"it calls {name}, but step {setter.id}, which defines it, did not do so in this run"
            fix = f"Define the function in step 0, or {redo}."
        else:
            why = f"it needs ${name}, but step {setter.id}, which sets it, did not do so in this run"
            fix = (
                f"Record the value in step {setter.id} (→ Live State: `{name.lower()}` = `${name}`), pass "
                f"--set {name}=VALUE, or {redo}. If it may be empty, write ${{{name}:-}}."
            )
        stop = site.run.failure(step, line, why, fix)
        raise Unset(stop.outcome, stop.summary, stop.problem)
