"""`director forget`: dropping a step's claim, so that no undo will touch its thing."""

import re

from director.plan.model import DELETED
from director.run.context import End, Site, Verb
from director.run.verbs.preparation import follow_edits
from director.state import events as ev
from director.state.keys import At, item_of, key_of, machine_of, number_of, site_key
from director.state.model import Leftover, LiveState, Outcome


def claims_of(
    state: LiveState, name: str, hosts: frozenset[str]
) -> dict[At, tuple[list[str], list[Leftover]]]:
    """By record, the ids of the things that `name` stands for, and their entries. `2:ab12` is one thing."""
    named = re.fullmatch(r"(.*?)(?::(\w*))?", name)
    step, only = (named[1], named[2] or "") if named else (name, "")
    # An item that the name leaves out may be any.
    parts = re.findall(r"([^.\[]+)(\[[^\[\]]*\])?", step)
    pattern = r"\.".join(
        re.escape(number) + (re.escape(item) or r"(?:\[[^\[\]]*\])?") for number, item in parts
    )
    in_call = re.compile(rf"{pattern}(?:\.|$)")

    def is_named(number: str, key: str) -> bool:
        """`2` stands for every item of a list, and `2[crm]` for one. A call's name is for all its steps."""
        is_step = step in (number, key_of(number, site_key("", item_of(key))))
        return (is_step or bool(in_call.match(number))) and machine_of(key) in (hosts or [machine_of(key)])

    found: dict[At, tuple[list[str], list[Leftover]]] = {}
    for at, record, thing in state.things():
        if thing.owned and is_named(number_of(at.step), at.host) and only in ("", thing.id):
            ids, entries = found.setdefault(at, ([], []))
            ids.append(thing.id)
            entries.append(Leftover(number_of(at.step), record.title, thing.claim, thing.shown, at.host))
    # A deleted step's number may since have gone to another step.
    found = {at: it for at, it in found.items() if not at.step.startswith(DELETED)} or found
    for entry in () if found or only else state.noted:
        if is_named(entry.step, entry.host):
            found.setdefault(At(entry.step, entry.host), ([], []))[1].append(entry)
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
