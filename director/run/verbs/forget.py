"""`director forget`: dropping a step's claim, so that no undo will touch its thing."""

from director.plan.model import DELETED
from director.run.context import End, Site, Verb
from director.run.verbs.preparation import follow_edits
from director.state import events as ev
from director.state.model import At, Leftover, LiveState, Outcome, number_of


def claims_of(
    state: LiveState, name: str, hosts: frozenset[str]
) -> dict[At, tuple[list[str], list[Leftover]]]:
    """By record, the ids of the things that `name` stands for, and their entries. `2:ab12` is one thing."""
    step, _, only = name.partition(":")
    found: dict[At, tuple[list[str], list[Leftover]]] = {}
    for at, record, thing in state.things():
        if (
            thing.owned
            and number_of(at.step) == step
            and only in ("", thing.id)
            and at.host in (hosts or [at.host])
        ):
            ids, entries = found.setdefault(at, ([], []))
            ids.append(thing.id)
            entries.append(Leftover(step, record.title, thing.claim, thing.shown, at.host))
    # A deleted step's number may since have gone to another step.
    found = {at: it for at, it in found.items() if not at.step.startswith(DELETED)} or found
    for entry in () if found or only else state.noted:
        if entry.step == step and entry.host in (hosts or [entry.host]):
            found.setdefault(At(step, entry.host), ([], []))[1].append(entry)
    return found


def forgetting(name: str) -> Verb:
    def forget(site: Site) -> End:
        run, count = site.run, 0
        follow_edits(site)
        for at, (ids, entries) in claims_of(run.state, name, run.options.limit).items():
            run.log.emit(ev.Forgotten(at.step, ids, "; ".join(map(str, entries))), at.host)
            count += len(entries)
        return End(Outcome.DONE, f"it forgot {count} claim{'' if count == 1 else 's'}, and removed nothing")

    return Verb("forget", forget)
