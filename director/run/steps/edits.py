"""Keeping each record with its step, since plans are edited and renumbered between runs."""

from collections import Counter
from collections.abc import Iterable, Mapping

from director.plan.diagnostics import Diagnostic
from director.plan.model import Step
from director.run.context import Run, Site
from director.run.steps import claims
from director.run.steps.leftovers import DELETED_STEP, drop, name_deleted
from director.state import events as ev
from director.state.bookkeeping import fields_from
from director.state.model import DELETED, StepRecord, key_of, split_key


def follow_edits(site: Site) -> None:
    """Give each record to the step that now has its identity, or failing that a part of it."""
    run, state = site.run, site.run.state
    records = state.steps or {}
    known = {split_key(key)[0]: record.identity for key, record in records.items() if record.identity}
    if not known:
        return
    steps = {step.id: step for step in run.plan.steps}
    now = {step.id: claims.identity(run.flow, step) for step in run.plan.steps}
    moves = _moves(known, now)
    taken = set(moves.values())
    for old in [old for old in known if old not in moves and not old.startswith(DELETED)]:
        # A step that is all new, under an undo, keeps the old record until the `inputs` gate is passed.
        stays = old in now and old not in taken and (is_same(known[old], now[old]) or old in run.flow.undos)
        moves[old] = old if stays else f"{DELETED}{old}.{known[old][:6]}"

    edited = _renamed(records, moves)
    run.progress.misdirected = _misdirected(run, edited)
    for key, record in edited.items():
        if (step := steps.get(split_key(key)[0])) and is_same(record.identity, now[step.id]):
            edited[key] = record._replace(
                identity=now[step.id], title=step.title, undos=_undos(run, step, record)
            )
    if edited == records:
        return
    _name_deleted(site, moves, edited)
    earlier = _renamed(state.checkpoint.steps, moves) if state.checkpoint else {}
    renumbered = {old: new for old, new in moves.items() if old != new and old[0].isdigit() and new in steps}
    site.emit(ev.StepsEdited(renumbered, fields_from(edited), fields_from(earlier)))
    if renumbered:
        listed = ", ".join(f"{old} is now {new}" for old, new in renumbered.items())
        site.emit(ev.Note(f"The steps have been renumbered, and their record with them: {listed}."))


def is_same(then: str, now: str) -> bool:
    return bool(({*then.split()} & {*now.split()}) - {"-"})


def _misdirected(run: Run, records: Mapping[str, StepRecord]) -> dict[Step, Diagnostic]:
    """The undos that are unchanged, while the step that they were written for has another number."""
    by_key = {claims.part_key(part): part for part in (*run.plan.teardown, *run.plan.rollback) if part.undoes}
    steps, found = {step.id: step for step in run.plan.steps}, {}
    for key, record in records.items() if by_key else ():
        owner = split_key(key)[0]
        for part in (by_key[undo] for undo in record.undos.split() if undo in by_key):
            if owner not in part.undoes and not (owner in steps and _is_mended(run, steps[owner], part)):
                place = f"is now step {owner}" if owner in steps else "is no longer in the plan"
                message = (
                    f"this undo names the wrong step: it was written for “{record.title}”, which {place}"
                )
                fix = (
                    f"Correct its heading to `undoes §{owner}`."
                    if owner in steps
                    else "Remove or rewrite it."
                )
                found[part] = run.plan.source.error(part.line, message, fix)
    return found


def _is_mended(run: Run, step: Step, part: Step) -> bool:
    """Two undos may be alike, and then the step has its own, which names it."""
    body = claims.part_key(part).partition(":")[0]
    return any(claims.part_key(own).startswith(body) for own in claims.undo_parts(run.flow, step))


def _undos(run: Run, step: Step, record: StepRecord) -> str:
    """Its undos' keys. An old one stays while its part is in the plan, which is how a stale number shows."""
    keys = claims.undo_keys(run, step)
    if old := {*record.undos.split()} - keys:
        keys |= old & {*map(claims.part_key, (*run.plan.teardown, *run.plan.rollback))}
    return " ".join(sorted(keys))


def _moves(known: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    moves = {name: name for name, identity in known.items() if now.get(name) == identity}
    # By the whole identity; then by title, actions, observe blocks and undo.
    for part in (slice(None), slice(0, 1), slice(1, 2), slice(3, 4), slice(2, 3)):
        lost = [name for name in known if name not in moves]
        if not lost:
            break
        taken = set(moves.values())
        free = _unique(
            (" ".join(identity.split()[part]), name) for name, identity in now.items() if name not in taken
        )
        # A step that is in the plan comes before one that was deleted from it.
        for name in sorted(lost, key=lambda name: name.startswith(DELETED)):
            if new := free.pop(" ".join(known[name].split()[part]), None):
                moves[name] = new
    return moves


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    listed = list(pairs)
    counts = Counter(key for key, _ in listed)
    return {key: value for key, value in listed if key not in ("", "-") and counts[key] == 1}


def _renamed(records: Mapping[str, StepRecord], moves: Mapping[str, str]) -> dict[str, StepRecord]:
    taken, renamed = set(moves.values()), {}
    for key, record in records.items():
        name, host = split_key(key)
        if name in moves or name not in taken:
            renamed[key_of(moves.get(name, name), host)] = record
    return renamed


def _name_deleted(site: Site, moves: Mapping[str, str], edited: Mapping[str, StepRecord]) -> None:
    run, state = site.run, site.run.state
    for key, record in list((state.steps or {}).items()):
        name, host = split_key(key)
        deleted = moves.get(name, name).startswith(DELETED)
        if deleted or (name not in moves and edited.get(key) != record):
            for row in record.rows if not name.startswith(DELETED) else ():
                run.table.clear(name, row, host)
        if deleted and not name.startswith(DELETED) and record.owns and not record.repeatable:
            name_deleted(site.on(host), name)
        elif name.startswith(DELETED) and not deleted:
            for entry in state.left_behind:
                if (entry.why, entry.title, entry.host) == (DELETED_STEP, record.title, host):
                    drop(site, entry)
