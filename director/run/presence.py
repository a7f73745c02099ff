"""Whether a thing on record is still there, asked under the scope that it was made in."""

from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto

from director.plan.model import Step
from director.run import probe
from director.run.active import ActiveStep, Unset
from director.run.binding import Held, under
from director.run.blocks import run_block
from director.run.context import Site
from director.run.place import elsewhere
from director.run.probe import Answer, Sight
from director.run.traces import existing
from director.state.model import Claim, Thing


class Presence(Enum):
    THERE = auto()
    GONE = auto()
    # Its probe says absent, but a path that its undo removes is there.
    DISPUTED = auto()
    # Only its checks say absent, and they also fail for a thing that is broken.
    PRESUMED_GONE = auto()


def presence(site: Site, held: Held, *, earlier: bool = False, given: Mapping[str, str] = {}) -> Presence:
    """Whether there is still something to undo. For an `earlier` thing, the undo's checks may see today's."""
    step, thing = held.step, held.thing
    with under(site, [held], given):
        sight = look_at(site, step)
        if sight.answer is not Answer.ABSENT:
            return Presence.THERE
        checks = [] if earlier else _undo_checks(site, step)
        remains = existing(site, step, _read_paths(site, thing))
    # An outage has another exit code, and a half-made thing was never to be found by its probe.
    trusted = sight.code in (1, thing.absent) and (thing.seen or thing.claim != Claim.MADE)
    if remains:
        return Presence.DISPUTED if trusted and thing.seen else Presence.THERE
    # A probe also fails for a service that has crashed. The undo's own check asks exactly whether it is gone.
    if not all(checks):
        return Presence.THERE
    if thing.paths or (trusted and (checks or earlier or not sight.by_checks)):
        return Presence.GONE
    return Presence.PRESUMED_GONE if trusted and thing.seen else Presence.THERE


def look_at(site: Site, step: Step) -> Sight:
    try:
        return probe.look(ActiveStep(site, step))
    except Unset:
        return Sight()


def can_probe(site: Site, step: Step, thing: Thing) -> bool:
    return not (probe.is_edited(step, thing.probe) or elsewhere(site, step, thing.place))


def _undo_checks(site: Site, step: Step) -> list[bool]:
    """What the checks of the step's own undo say now. They pass once there is nothing left to undo."""
    results = []
    for part in site.run.flow.undos.get(step.id, ()):
        with suppress(Unset):
            active = ActiveStep(site, part)
            blocks = probe.probe_of(active.blocks) if len(part.undoes) == 1 and not active.writes else ()
            results += [not run_block(active, it, quiet=True).failure for it in blocks if not it.tty]
    return results


def _read_paths(site: Site, thing: Thing) -> list[str]:
    return [site.scopes.read(path) or path for path in thing.paths]
