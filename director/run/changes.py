"""What has happened since a step last acted that may make it act again."""

from collections.abc import Iterator, Sequence

from director.plan import ids
from director.plan.inline import Marker
from director.plan.model import Block, Role, Step
from director.run.active import ActiveStep, missing
from director.run.context import Site
from director.run.fingerprints import fingerprint
from director.run.selection import prefix_of
from director.state.keys import At, item_of, machine_of, site_key
from director.state.model import Attempt, Phase, StepRecord, Verdict

_ITSELF = "its text, or a value or file that it reads,"


def since_it_acted(active: ActiveStep, fingerprint: str) -> str:
    """What has changed, in words; empty if nothing has. A change that failed is still a change."""
    record = active.site.record(active.step)
    for attempt in (record.done, record.open):
        if attempt and attempt.phase != Phase.UNDONE:
            if names := changed_inputs(active, attempt):
                return ", ".join(sorted(names))
            if attempt.fingerprint != fingerprint:
                return _ITSELF
    return ""


def changed_inputs(active: ActiveStep, attempt: Attempt) -> set[str]:
    """The inputs and secrets that have changed for this step. Any program can read every one of them."""
    site, flow = active.site, active.site.run.flow
    changes = site.scopes.changes(attempt.scope)
    changed = (changes.moved | changes.rotated) & (flow.given | site.run.plan.host_columns)
    if not changed:
        return set()
    named = flow.reads(active.actions)
    # What step 0 derives from an input is in the fingerprint, and may come out the same. A secret never is.
    found = changed & (named | (flow.through_step_zero(named) & changes.rotated))
    if flow.starts_program(active.actions):
        return set(changed if Marker.CONFIGURES in active.markers else found | (changed - flow.named))
    return set(found)


def unobserved(active: ActiveStep) -> str:
    return fingerprint(active.site, active.step, active.actions, less=_observed(active))


def hidden_by_observe(active: ActiveStep, done: Attempt, change: str) -> str:
    """The change, unless the observe blocks that have passed read every value in it."""
    if not change:
        return ""
    if names := changed_inputs(active, done) - _observed(active):
        return ", ".join(sorted(names))
    same = done.unobserved == unobserved(active) or done.fingerprint == active.fingerprint(active.actions)
    return "" if same or _took_another_branch(active, done) else change


def _took_another_branch(active: ActiveStep, done: Attempt) -> bool:
    """With the same text and inputs, as when step 0 chooses between a prompt and a variable that is set."""
    if active.site.scopes.changes(done.scope).moved & active.site.run.flow.given:
        return False
    actions = [block for block in active.step.blocks if block.role is Role.ACTION]
    for branch in {block.branch for block in actions if block.branch}:
        blocks = [block for block in actions if {*block.branch} <= {*branch}]
        chosen = {it.name: it.values[0] for it in branch if not it.negated}
        if fingerprint(active.site, active.step, blocks, as_if=chosen) == done.fingerprint:
            return True
    return False


def is_triggered(active: ActiveStep) -> bool:
    """Whether a step in its `(when §N acts)` has acted since it finished, on its host and for its item."""
    site, follows = active.site, active.step.follows
    if not follows:
        return False
    done = site.record(active.step).done
    leaders = [
        record for step in site.run.plan.steps if step.id in follows for record in _leading(site, step)
    ]
    attempts = (attempt for record in leaders for attempt in (record.done, record.open) if attempt)
    return any(attempt.number > (done.number if done else 0) for attempt in attempts)


def _leading(site: Site, step: Step) -> Iterator[StepRecord]:
    """The step's records, less those of another host or item than this site's."""
    run = site.run
    if step.call:
        prefix = prefix_of(step, site.item) if step.each and site.item else ""
        inner = run.store.fold.records_within(prefix or run.call)
        for at, record in inner:
            is_ours = ids.is_within(prefix or (f"{step.id}.", f"{step.id}["), at.step)
            if is_ours and (not site.machine or machine_of(at.host) in ("", site.machine)):
                yield record
    elif site.host and (site.machine or not step.hosts) and (site.item or not step.each):
        keys = {"", site.machine, site_key("", site.item), site.host}
        yield from (run.state.step(At(step.id, key)) for key in keys)
    else:
        for at, record in (entry for entry in run.records() if entry[0].step == step.id):
            pairs = (machine_of(at.host), site.machine), (item_of(at.host), site.item)
            if all(theirs == ours or not (theirs and ours) for theirs, ours in pairs):
                yield record


def is_settled(active: ActiveStep) -> bool:
    """By the record alone: it is done, unchanged, and its checks passed."""
    site, step = active.site, active.step
    record = site.record(step)
    idle = bool(step.follows) and not record.acted
    unchanged = record.finished and not since_it_acted(active, active.fingerprint(active.actions))
    found = any(not thing.owned for thing in record.things) or bool(record.identity and not record.acted)
    done = not (active.actions or active.manual) or unchanged or idle or found
    rows = (site.run.table.get(row.name, site.host) for row in active.rows)
    checked = all(row and row.result == Verdict.PASS for row in rows)
    return done and checked and not site.is_due(record) and not is_triggered(active)


def needed_of(active: ActiveStep, blocks: Sequence[Block] | None = None) -> str:
    """A variable or function that a later block needs, and that only these, or its actions, set."""
    site, flow = active.site, active.site.run.flow
    if blocks is None:
        blocks = [] if active.unsafe_to_repeat or active.observes else active.actions
    for block in blocks:
        for name in sorted(flow.of(block).sets):
            if flow.last_needed.get(name, 0) > blocks[-1].line and missing(site, [name]):
                return name if name.endswith("()") else f"${name}"
    return ""


def _observed(active: ActiveStep) -> set[str]:
    flow = active.site.run.flow
    return flow.through_step_zero(flow.reads(active.observes))


def is_passed(active: ActiveStep) -> bool:
    """Whether it finished earlier in the pass that this run resumes, and nothing sends the run back to it."""
    run, passed = active.site.run, active.site.record(active.step).passed
    if not (passed and passed == run.state.open_pass and run.verb.applies):
        return False
    return not (active.step.id in run.options.redo or needed_of(active))
