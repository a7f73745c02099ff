"""Looking at the world before a step is decided: its observe blocks, and the files that it writes."""

from dataclasses import dataclass, field

from director.plan.model import Block, Step
from director.plan.template import fill
from director.run.context import Site, Stop
from director.run.steps import claims
from director.run.steps.active import ActiveStep, Unset, missing
from director.run.steps.blocks import Lost, run_block
from director.run.steps.checks import Checks
from director.run.steps.files import FileState, exists, read_file
from director.run.steps.fingerprints import digest, portable
from director.run.steps.leftovers import drop_gone
from director.state.model import Claim, StepRecord


@dataclass
class Seen:
    # What its observe blocks said; None if it has none.
    observed: bool | None = None
    # One of them answered "not there", and missed no command.
    gone: bool = False
    blind: bool = False
    files: dict[Block, FileState] = field(default_factory=dict)
    # A file that can't be compared until the step has set a variable.
    files_unread: bool = False

    @property
    def files_match(self) -> bool:
        return not self.files_unread and all(state.matches for state in self.files.values())

    @property
    def there(self) -> bool:
        """All of the step's thing exists, whether or not it is as wanted."""
        exist = not self.files_unread and all(state.text is not None for state in self.files.values())
        return exist and (bool(self.files) if self.observed is None else self.observed)


def observe(active: ActiveStep, checks: Checks) -> Seen:
    site, step, seen = active.site, active.step, Seen()
    if active.observes:
        _ask_observe_blocks(active, checks, seen)
    for block in active.writes:
        try:
            if active.holds(block.branch):
                seen.files[block] = state = read_file(site, step, block)
                checks.results |= {block: state.as_check} if state.matches else {}
        except Unset:
            seen.files_unread = True
    if seen.observed is None and seen.files and not seen.files_unread:
        seen.gone = all(state.text is None for state in seen.files.values())
    if seen.gone:
        drop_gone(site, step)
    elif seen.there and (active.actions or active.manual):
        claims.note_found(active, files=file_claims(active, seen))
    return seen


def is_there(site: Site, step: Step) -> bool | None:
    """None if the step has no way to tell, as when its undo removed the command that it would ask."""
    try:
        active = ActiveStep(site, step)
        observes = [block for block in active.observes if active.holds(block.branch) and not block.tty]
        for block in observes:
            result = run_block(active, block, quiet=True)
            if result.failure:
                return None if result.broken or (result.shell and result.shell.missing) else False
        if observes or not active.writes:
            return bool(observes) or None
        return any(read_file(site, step, block).text is not None for block in active.writes)
    except Lost:
        raise
    except Stop:
        return None


def former_files(site: Site, step: Step, record: StepRecord) -> list[str]:
    """The files that the step made under a `write=` path that it no longer has, and that are still there."""
    writes = [block for block in step.blocks if block.write]
    paths = (fill(block.write.path, site.shell.values) for block in step.blocks if block.write)
    current = {portable(site, site.run.masker.mask(path)) for path in paths}
    made = (path for path, claim in record.files.items() if claim == Claim.MADE)
    return [path for path in made if writes and path not in current and exists(site, step, writes[0], path)]


def file_claims(active: ActiveStep, seen: Seen) -> dict[str, str]:
    """Whose each of the step's files is. One that exists and that the step has never written was found."""
    site = active.site
    now = {
        file_key(active, state): Claim.MADE if state.text is None else Claim.FOUND
        for state in seen.files.values()
    }
    return {**now, **site.record(active.step).files}


def file_key(active: ActiveStep, state: FileState) -> str:
    return portable(active.site, active.site.run.masker.mask(state.path))


def turns_of_leaders(active: ActiveStep) -> str:
    """Changes whenever a step named in its `(when §N acts)` acts: on the same host, if both have hosts."""
    site, follows = active.site, active.step.follows
    turns = [
        record.turn
        for step, host, record in (site.run.state.records() if follows else ())
        if step in follows and record.turn and (not site.host or host in ("", site.host))
    ]
    return digest(sorted(turns), 6) if turns else ""


def needed_later(active: ActiveStep) -> str:
    site, flow = active.site, active.site.run.flow
    for action in active.actions:
        for name in sorted(flow.of(action).sets):
            if flow.last_needed.get(name, 0) > active.actions[-1].line and missing(site, [name]):
                return name if name.endswith("()") else f"${name}"
    return ""


def _ask_observe_blocks(active: ActiveStep, checks: Checks, seen: Seen) -> None:
    site, step, run = active.site, active.step, active.site.run
    seen.observed = False
    for block in active.observes:
        try:
            if not active.holds(block.branch):
                continue
            result = run_block(active, block)
        except Unset:
            # `kill -0 "$PID"` can't be asked before the step has ever set PID, and the answer is plain.
            own = missing(site, run.flow.of(block).needs, block).keys() <= run.flow.sets(step)
            if not own or site.record(step).finished:
                raise
            seen.observed = False
            return
        if result.broken:
            why = f"its observe block gave no answer ({result.failure})"
            raise run.failure(
                step, block.line, why, "Nothing acted. Mend the block, or install what it runs."
            )
        seen.observed = not result.failure
        if result.failure:
            seen.blind = bool(result.shell and result.shell.missing)
            seen.gone = not seen.blind
            return
        checks.results[block] = result
