"""Whose a step's thing is. `made` needs proof: one probe said absent before it acted, and present after."""

import os
import time
from collections.abc import Iterable, Mapping

from director.plan.inline import Marker
from director.plan.model import Step, StepKind
from director.run import probe
from director.run.active import ActiveStep
from director.run.binding import Held
from director.run.context import Site
from director.run.description import (
    assigned_by,
    describe,
    ids_of,
    paths_of,
    recorded_values,
    stored_paths,
    undo_blocks,
    undo_of,
    undo_reads,
    with_values,
)
from director.run.place import elsewhere, place_key
from director.run.presence import Presence, can_probe, presence
from director.run.probe import Answer, Sight
from director.run.scope import FOLDER, SELECTORS
from director.run.traces import holds_older, look_up
from director.state import events as ev
from director.state.bookkeeping import as_fields
from director.state.keys import machine_of
from director.state.model import NEVER_RECORDED, Claim, Doubt, Left, Phase, Thing

UNKNOWN_OUTCOME = "an attempt of unknown outcome"

_DOUBT_BY_ANSWER = {Answer.SILENT: Doubt.NO_PROBE, Answer.BLIND: Doubt.BLIND, Answer.PARTLY: Doubt.PARTLY}
# A doubt that the probe, or a new id, can still settle.
_OPEN = (Doubt.UNFINISHED, Doubt.UNPROVEN)


def has_thing(active: ActiveStep) -> bool:
    if active.kind is not StepKind.NUMBERED or not (active.actions or active.manual):
        return False
    undone = active.step.id in active.site.run.flow.undos
    return (
        undone
        or bool(active.writes)
        or Marker.CREATES in active.markers
        or (active.unsafe_to_repeat and bool(active.observes))
    )


def current(active: ActiveStep) -> Thing | None:
    """The thing on record that the step stands for today."""
    things = reversed(active.site.record(active.step).things)
    return next((it for it in things if it.left != UNKNOWN_OUTCOME and not differences(active, it)), None)


def differences(active: ActiveStep, thing: Thing) -> set[str]:
    """What has changed since the thing was made, of all that may make the step stand for another."""
    site, step, flow = active.site, active.step, active.site.run.flow
    asking = probe.probe_of(active.blocks) or active.actions
    blocks = [*asking, *undo_blocks(site, step)]
    named, names = flow.reads(blocks) | {f"{name}()" for name in flow.called(blocks)}, {FOLDER}
    moved = site.scopes.changes(thing.scope).moved
    if moved:
        # What derives from an input, and was never stored, has changed with it.
        stored = site.run.state.scopes[thing.scope].variables
        names |= named | flow.through_step_zero(named - stored.keys())
        if flow.starts_program(asking):
            own = flow.through_step_zero(flow.reads(step.blocks))
            exported = filter(site.scopes.is_exported, moved)
            # A probe's program may read an input that another step names, and so answer for another thing.
            others_own = set() if probe.probe_of(active.blocks) else flow.named - own - {*SELECTORS}
            names.update(name for name in exported if name not in others_own)
    found = set(moved & names)
    for name, text in thing.values.items():
        recorder = flow.recorded_by.get(name)
        others = name in named and recorder and (recorder is not step or name not in flow.sets(step))
        if others and site.scopes.read(text) != site.shell.values.get(name):
            found.add(name)
    if thing.lookups:
        now = look_up(active, blocks[len(asking) :], thing.lookups.values())
        found.update(text for text, output in now.items() if thing.lookups.get(text, output) != output)
    if elsewhere(site, step, thing.place):
        found.add("the place")
    if probe.is_edited(step, thing.probe) and not _is_same_action(active, thing):
        found.add("its probe")
    return found


class Making:
    """An attempt's thing, from just before the step acts until its checks have run."""

    def __init__(self, active: ActiveStep, before: Sight, number: int) -> None:
        self._active, self._site, self._step = active, active.site, active.step
        # Those that are there while today's is not, and so are certainly others.
        self._others: list[Thing] = []
        self._before, self._began = before, time.monotonic()
        prior = current(active)
        if before.answer is Answer.ABSENT:
            prior = self._look_at_earlier(prior)
        self.thing = self._begin(prior, before, number)

    def settle(self, *, checks_pass: bool = False) -> None:
        settle(self._active, self.thing.id, self._others, checks_pass=checks_pass, before=self._before)
        thing = self._site.record(self._step).thing(self.thing.id)
        if thing and thing.claim == Claim.MADE and self.thing.claim != Claim.MADE:
            # After `DIR=$(cat config); mkdir -p "$DIR"`, a new id is no proof of a new folder.
            late = [it for it in thing.paths if it not in self.thing.paths and not it.endswith("/")]
            paths = [self._site.scopes.read(path) or path for path in late]
            if holds_older(self._site, self._step, paths, time.monotonic() - self._began):
                self.doubt(Doubt.PATH)

    def doubt(self, why: Doubt) -> None:
        """Something of it turns out to have been there before."""
        thing = self._site.record(self._step).thing(self.thing.id)
        if thing and self.thing.claim == Claim.UNSURE:
            claim(self._site, self._step, thing._replace(claim=Claim.UNSURE, doubt=why))

    def _look_at_earlier(self, prior: Thing | None) -> Thing | None:
        site, step = self._site, self._step
        for thing in site.record(step).things:
            if thing is prior or thing.left or not can_probe(site, step, thing):
                continue
            if presence(site, Held(step, site.host, thing), earlier=True) is not Presence.GONE:
                self._others.append(thing)
                continue
            drop(site, step, thing)
            # What was found after the inputs changed may have been this very thing.
            if thing.owned and prior and not prior.owned and prior.number >= thing.number:
                drop(site, step, prior)
                prior = None
        return prior

    def _begin(self, prior: Thing | None, before: Sight, number: int) -> Thing:
        active, site = self._active, self._site
        absent = before.answer is Answer.ABSENT
        paths = paths_of(active)
        if prior and not prior.owned:
            # It is still found, unless the attempt finishes.
            claim, doubt = Claim.FOUND, "" if before.answer is Answer.PRESENT else Doubt.REMADE
        elif prior and not (
            absent and prior.doubt in (Doubt.NO_PROBE, Doubt.BLIND, Doubt.PARTLY, Doubt.CUT_OFF, *_OPEN)
        ):
            claim, doubt = Claim(prior.claim), prior.doubt
        elif before.answer is Answer.PRESENT:
            claim, doubt = Claim.FOUND, ""
        else:
            claim, doubt = Claim.UNSURE, _DOUBT_BY_ANSWER.get(before.answer, Doubt.UNFINISHED)
            if doubt == Doubt.UNFINISHED or ids_of(active):
                doubt = Doubt.PATH if not prior and _any_is_theirs(site, paths) else doubt
        thing = describe(
            active,
            Thing(os.urandom(2).hex(), claim, doubt, number, making=True),
            paths,
            without=assigned_by(active),
        )
        thing = thing._replace(absent=before.code if absent and before.code != 1 else 0)
        if not prior:
            return thing
        if not _shows_gone(before, prior):
            # Its first scope and probe stay, since those are what the proof is about.
            kept = {
                name: getattr(prior, name) for name in ("scope", "place", "probe", "absent", "seen", "number")
            }
            thing = (
                thing._replace(**kept)
                if prior.probe
                else thing._replace(number=prior.number, seen=prior.seen)
            )
        # With an id to come, it is another thing until the id shows otherwise.
        return thing._replace(number=number, seen=False) if ids_of(active) else thing._replace(id=prior.id)


def settle(
    active: ActiveStep,
    name: str,
    others: Iterable[Thing] = (),
    *,
    checks_pass: bool = False,
    before: Sight | None = None,
) -> None:
    """The attempt on this thing has ended, well or not. With no `before`, that was in an earlier run."""
    site, step, record = active.site, active.step, active.site.record(active.step)
    thing = record.thing(name)
    if not thing:
        return
    phase, ids = record.open.phase if record.open else "", ids_of(active)
    # The fold has given it each value that its attempt assigned. One that finished also has the earlier ones.
    assigned = ids & thing.values.keys()
    thing = with_values(
        active,
        thing._replace(making=False),
        without=assigned_by(active) - thing.values.keys() if phase else (),
    )
    earlier = [it for it in record.things if it.id != name and not it.left]
    twin = next((it for it in reversed(earlier) if _is_twin(active, thing, it, assigned, phase)), None)
    if twin:
        drop(site, step, twin)
        earlier.remove(twin)
        absent = bool(before and _shows_gone(before, twin))
        kept = {"values": {**twin.values, **thing.values}, "shown": {**twin.shown, **thing.shown}}
        thing = thing._replace(**kept, seen=twin.seen, number=thing.number if absent else twin.number)  # type: ignore[arg-type]
    # A try that failed before it had an id is taken up by the one that got one.
    has_new_id = bool(assigned - (twin.values.keys() if twin else set()))

    after = Sight()
    if phase != Phase.UNKNOWN and (before or not phase):
        by_checks = checks_pass and probe.probe_of(active.blocks) and not (active.observes or active.writes)
        after = Sight(Answer.PRESENT) if by_checks else probe.look(active)
    there = after.answer is Answer.PRESENT
    if not phase and thing.doubt == Doubt.REMADE:
        thing = thing._replace(claim=Claim.UNSURE)
    elif has_new_id and not thing.owned:
        ours = any(it.claim == Claim.MADE for it in earlier)
        thing = thing._replace(claim=Claim.MADE if ours else Claim.UNSURE, doubt="" if ours else Doubt.PARTLY)
        thing = thing._replace(undo=undo_of(active))
    elif (thing.doubt in _OPEN and there) or (
        thing.doubt in (*_OPEN, Doubt.NO_PROBE) and has_new_id and ids & undo_reads(site, step)
    ):
        thing = thing._replace(claim=Claim.MADE, doubt="")
    elif thing.doubt in _OPEN and not phase:
        thing = thing._replace(doubt=Doubt.UNPROVEN)
    if thing.owned and (not phase or has_new_id):
        thing = _supersede(active, thing, earlier, {it.id for it in others}, before, has_new_id=has_new_id)
    claim(site, step, thing._replace(seen=thing.seen or there))
    if never := _never_recorded(active, thing) if phase in ("", Phase.UNKNOWN) else {}:
        _name_unrecorded(active, thing, never, finished=not phase)


def note_present(active: ActiveStep, *, checks_pass: bool, completed: bool) -> None:
    """The step's thing is there, and it has not acted. If it never made it, it has found it."""
    site, step, record = active.site, active.step, active.site.record(active.step)
    thing = current(active)
    if not thing:
        # A copy of the plan can't tell its own find from the thing that the original made.
        if not any(it.owned and differences(active, it) == {"the place"} for it in record.things):
            number = max((it.number for it in record.things), default=0)
            for found in (it for it in record.things if not it.owned and it.number):
                drop(site, step, found)
            claim(
                site,
                step,
                describe(active, Thing(os.urandom(2).hex(), Claim.FOUND, "", number, seen=True), {}),
            )
        return
    if thing.unwanted:
        for other in (it for it in record.things if it is not thing and it.owned and not it.left):
            leave(site, step, other, Left.REPLACED)
    unedited = not probe.is_edited(step, thing.probe)
    if completed and thing.doubt in _OPEN:
        # Whatever made it, that was after the attempt was cut off.
        thing = thing._replace(doubt=Doubt.CUT_OFF)
    elif thing.doubt in _OPEN and record.finished and unedited:
        thing = thing._replace(claim=Claim.MADE, doubt="")
    if not (thing.owned or thing.doubt == ""):
        thing = thing._replace(doubt="")
    refresh(active, thing._replace(seen=True, left="", undone=()), checks_pass=checks_pass)


def refresh(active: ActiveStep, thing: Thing, *, checks_pass: bool) -> None:
    """Bring the step's current thing up to date with the plan, and with what its checks read."""
    site, step = active.site, active.step
    if site.run.verb.acts and not probe.is_edited(step, thing.probe):
        undo = undo_of(active)
        paths = thing.paths if undo == thing.undo and thing.place else stored_paths(site, paths_of(active))
        thing = thing._replace(undo=undo, paths=paths, probe=thing.probe or probe.signature(active))
        if not site.scopes.changes(thing.scope).moved:
            thing = thing._replace(
                scope=site.scopes.key, place=place_key(site, step) if not thing.place else thing.place
            )
    if checks_pass:
        values = recorded_values(active, without=assigned_by(active) & thing.values.keys())
        if not values.items() <= thing.values.items():
            thing = with_values(active, thing, without=assigned_by(active) & thing.values.keys())
    claim(site, step, thing)


def claim(site: Site, step: Step, thing: Thing) -> None:
    if site.record(step).thing(thing.id) != thing:
        site.name(step)
        site.emit(ev.Claimed(step.id, as_fields(thing)))


def drop(site: Site, step: Step, thing: Thing) -> None:
    site.emit(ev.ThingGone(step.id, thing.id))


def leave(site: Site, step: Step, thing: Thing, why: str, also: Mapping[str, str] = {}) -> None:
    if thing.left != why or also:
        site.emit(ev.LeftBehind([step.id], {**thing.shown, **also}, step.title, why, thing.id))


def _any_is_theirs(site: Site, paths: Mapping[str, bool]) -> bool:
    """`rmdir` leaves a folder that holds anything, so it is left out."""
    there = {
        site.scopes.portable(path) for path, exists in paths.items() if exists and not path.endswith("/")
    }
    for at, _, thing in site.run.state.things() if there else ():
        if machine_of(at.host) == site.machine and thing.claim == Claim.MADE:
            there -= {path.rstrip("/") for path in thing.paths}
    return bool(there)


def _shows_gone(sight: Sight, thing: Thing) -> bool:
    """An outage has another exit code, and a check also fails for a thing that is only broken."""
    trusted = sight.code in (1, thing.absent) and not sight.by_checks
    return sight.answer is Answer.ABSENT and (trusted or not thing.seen)


def _is_twin(active: ActiveStep, thing: Thing, other: Thing, ids: set[str], phase: str) -> bool:
    """Whether an earlier record is of the same thing: none of the assigned `ids` tells them apart."""
    if not ids_of(active) or differences(active, other) or other.owned != thing.owned:
        return False
    if not ids:
        return phase != Phase.UNKNOWN
    return all(other.values.get(name, thing.values.get(name)) == thing.values.get(name) for name in ids)


def _supersede(
    active: ActiveStep,
    thing: Thing,
    earlier: Iterable[Thing],
    others: set[str],
    before: Sight | None,
    *,
    has_new_id: bool,
) -> Thing:
    """Drop the step's earlier things that this one has replaced in place, and name those that stay."""
    site, step = active.site, active.step
    asking = probe.probe_of(active.blocks)
    tells_apart = not asking or bool(ids_of(active) & site.run.flow.reads(asking))
    for old in earlier:
        if not (asking and can_probe(site, step, old)):
            gone, distinct = False, True
        elif old.id in others or (has_new_id and tells_apart):
            own_paths = old._replace(paths=tuple(path for path in old.paths if path not in thing.paths))
            gone, distinct = (
                presence(site, Held(step, site.host, own_paths), earlier=True) is Presence.GONE,
                True,
            )
        else:
            # The probe can't tell it from the new one, so only what it said before the step acted counts.
            gone, distinct = bool(before and before.answer is Answer.ABSENT and old.seen), False
        if gone and old.id in others and old.claim != Claim.MADE and old.doubt not in _OPEN:
            # It took the place of something that may not have been the plan's.
            thing = thing._replace(claim=Claim.UNSURE, doubt=old.doubt or Doubt.REMADE)
        if gone:
            drop(site, step, old)
        elif distinct and old.owned:
            leave(site, step, old, Left.REPLACED)
    return thing


def _is_same_action(active: ActiveStep, thing: Thing) -> bool:
    record = active.site.record(active.step)
    attempts = (it for it in (record.open, record.done) if it and it.thing == thing.id)
    return any(attempt.fingerprint == active.fingerprint(active.actions) for attempt in attempts)


def _never_recorded(active: ActiveStep, thing: Thing) -> dict[str, str]:
    if not (thing.owned and active.unsafe_to_repeat):
        return {}
    lacking = ids_of(active) - thing.values.keys()
    needed = {
        name
        for block in undo_blocks(active.site, active.step)
        for name in active.site.run.flow.of(block).needs
    }
    values = (value for record in active.records for value in record.values)
    unknown = bool(active.site.record(active.step).open)
    return {
        it.name: NEVER_RECORDED
        for it in values
        if it.variable in lacking and (unknown or it.variable in needed)
    }


def _name_unrecorded(active: ActiveStep, thing: Thing, never: Mapping[str, str], *, finished: bool) -> None:
    why = "it acted, but a value was never recorded" if finished else UNKNOWN_OUTCOME
    leave(active.site, active.step, thing, why, never)
