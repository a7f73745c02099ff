"""Why Director can't be sure that an undo would remove only what the plan made."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from director.plan.diagnostics import Refusal
from director.plan.model import DELETED, Block, Step
from director.run import probe, things
from director.run.active import ActiveStep, Unset
from director.run.binding import Held, bind
from director.run.context import Run, Site
from director.run.place import elsewhere, original_folder
from director.run.traces import rm_operands
from director.state.instance import instances_of
from director.state.model import DOUBTS, Claim, Left, Scope, Thing
from director.state.plan_file import PlanFile


def about_the_scope(site: Site, held: Held, undo: Sequence[Block], given: Mapping[str, str]) -> Iterator[str]:
    """With any of these, its probe may answer for something else, or would run code that nobody has read."""
    step, thing, flow = held.step, held.thing, site.run.flow
    if step.id.startswith(DELETED):
        yield "its step was deleted from the plan, so nothing can look for it"
    elif probe.is_edited(step, thing.probe):
        yield "its probe was edited since, and may name something else"
    if where := elsewhere(site, step, thing.place):
        there = not site.machine and original_folder(site, step, thing.place)
        yield f"it was made {where}" + (", and its undo will run there" if there else "")
    blocks = [*probe.probe_of(step.blocks), *undo]
    named, scope = flow.through_step_zero(flow.reads(blocks)), site.run.state.scopes.get(thing.scope, Scope())
    moved, binding = site.scopes.changes(thing.scope).moved, bind(site, thing.scope)
    lost = binding.lost | {name for name, text in thing.values.items() if site.scopes.read(text) is None}
    for name in sorted(lost - given.keys()):
        if name in named or (site.scopes.is_exported(name) and flow.starts_program(blocks)):
            yield f"{name} has changed, and the value that it was made with is not on this machine's record"
    for name in sorted(moved & {*(scope.selectors or ()), *site.scopes.selectors} - {*given}):
        then = site.scopes.read((scope.selectors or {}).get(name, ""))
        yield f"it was made with {f'{name}={then}' if then else f'no {name}'}, and its undo will run so"
    for name in sorted(flow.called(blocks) & scope.functions.keys()):
        if f"{name}()" in moved:
            yield f"it was made with another {name}(), which its undo will call:\n{scope.functions[name]}"
    own = flow.through_step_zero(flow.reads(step.blocks))
    for name, value in given.items():
        text = {**scope.variables, **scope.inputs, **scope.host, **thing.values}.get(name)
        # A switch that only the undo reads, such as PURGE, says nothing of which thing it is.
        if (
            text is not None
            and site.scopes.read(text) != value
            and (name in own or site.scopes.is_exported(name))
        ):
            yield f"--set gives {name} another value than it was made with"


def about_the_claim(site: Site, held: Held) -> Iterator[str]:
    thing = held.thing
    if thing.claim == Claim.UNSURE:
        yield DOUBTS.get(thing.doubt, "")
    if thing.target and (other := _finders(site.run).get(thing.target)):
        yield f"{other} is up, and found the same thing there"


def about_a_plain_section(site: Site, parts: Sequence[Step], since: int = 0) -> Iterator[str]:
    """A section that doesn't say what it undoes may remove any step's thing. `since` is a rollback's."""
    run = site.run
    blocks = [block for part in parts if not part.undoes for block in part.blocks]
    code = "\n".join(block.code for block in blocks)
    removed = {word.strip("\"'/").removeprefix("./") for block in blocks for word in rm_operands(block.code)}
    guarded = {name for part in parts for name in part.undoes}
    records: dict[str, list[tuple[str, tuple[Thing, ...]]]] = {}
    for at, record in run.records():
        records.setdefault(at.step, []).append((at.host, record.things))
    scopes = {thing.scope for _, _, thing in run.things() if thing.owned and not thing.left}
    for step in (step for step in run.plan.steps if step.id not in guarded):
        names_file = any(it.write.path.rpartition("/")[2] in code for it in step.blocks if it.write)
        for host, held in records.get(step.id, [("", ())]) if step.creates or names_file else ():
            with suppress(Unset):
                active = ActiveStep(site.on(host), step)
                label = f"step {step.id}{f' on {host}' if host else ''}"
                if not active.actions or not (held or step.creates):
                    continue
                # Those of a call that has left its list are what its Teardown is for.
                wanted = ("", Left.DEPARTED if run.call else "")
                newest = next((it for it in reversed(held) if it.left in wanted), None)
                if not newest:
                    yield f"{label} has made nothing"
                elif not all(it.owned for it in held):
                    yield f"{label} found its thing already there"
                elif newest.claim == Claim.UNSURE:
                    yield f"{label}: {DOUBTS.get(newest.doubt)}"
                elif len(scopes) > 1 and things.differences(active, newest):
                    yield f"{label} made its thing with other values"
                elif newest.number <= since and removed & {*probe.operands(probe.probe_of(active.blocks))}:
                    yield f"{label} made its thing before the run that failed"


def _finders(run: Run) -> dict[str, str]:
    """By its target, each thing that another live record in this folder has found, and that record's name."""
    with run.progress.lock:
        if run.progress.finders is None:
            folder = Path(run.deployment.folder)
            plans = sorted(folder.glob("*.md"))
            run.progress.finders = {}
            for path in (*plans, *instances_of(run.deployment.text.path)):
                with suppress(OSError, Refusal):
                    if path.resolve() != run.deployment.file.path and b'"found"' in path.read_bytes():
                        state, name = PlanFile(path).state, str(path.relative_to(folder))
                        found = (it.target for _, _, it in state.things() if state.up and not it.owned)
                        run.progress.finders |= dict.fromkeys(found, name)
    return run.progress.finders
