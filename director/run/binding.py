"""Running blocks under the scope that a thing was made in."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from director.plan.model import Role, Step, holds
from director.run.context import Site
from director.run.place import original_folder
from director.run.scope import FOLDER, hidden_changes, is_rotation
from director.shell.shell import Job
from director.shell.state import Entry, Key, Kind
from director.state.keys import machine_of
from director.state.model import Scope, Thing


class Held(NamedTuple):
    """A thing, with the step that made it. A deleted step has no blocks."""

    step: Step
    host: str
    thing: Thing


class Binding(NamedTuple):
    """What turns today's shell into an earlier scope's."""

    entries: Mapping[Key, Entry | None] = {}
    folder: str = ""
    # The variables that can't be given the values that they had.
    lost: frozenset[str] = frozenset()


@contextmanager
def under(site: Site, things: Sequence[Held], given: Mapping[str, str] = {}) -> Iterator[None]:
    """The last one's scope, and the values of them all. What is `given` for this run wins."""
    if not things:
        yield
        return
    shell, scopes, flow = site.shell, site.scopes, site.run.flow
    last = things[-1]
    folder = "" if site.machine else original_folder(site, last.step, last.thing.place)
    binding = bind(site, last.thing.scope, folder)
    values: dict[str, str | None] = {}
    for step, _, _ in things:
        # A value that this thing lacks must not be filled by another attempt's.
        own = (name for name, recorder in flow.recorded_by.items() if recorder is step)
        values |= {name: site.home.zero.get(name) for name in own if name in flow.sets(step)}
    for _, _, thing in things:
        values |= {name: scopes.read(text, folder) for name, text in thing.values.items()}
    entries = {**binding.entries, **_host_variables(site, things)}
    for name, value in values.items():
        flags = "x" if scopes.is_exported(name) else ""
        entries[Kind.VARIABLE, name] = None if value is None else Entry(flags, value)
    for step, _, thing in things if site.item else ():
        for name in filter(None, (thing.variable, step.each and step.each.name)):
            entries[Kind.VARIABLE, name] = Entry("x", site.item)
    lookups = {text: scopes.read(output) for it in things for text, output in it.thing.lookups.items()}
    before = shell.folder, site.lookups
    site.lookups = {text: output for text, output in lookups.items() if output is not None}
    shell.folder = shell.folder if site.machine else binding.folder or shell.folder
    try:
        with shell.lent({key: entry for key, entry in entries.items() if key[1] not in given}):
            yield
    finally:
        shell.folder, site.lookups = before


def _host_variables(site: Site, things: Sequence[Held]) -> dict[Key, Entry | None]:
    """As the Hosts table had them for the last thing on this host, whatever it says now."""
    known = site.run.state.scopes
    old = next(
        (known[it.thing.scope] for it in reversed(things) if machine_of(it.host) and it.thing.scope in known),
        None,
    )
    if not old:
        return {}
    texts, entries = {**old.inputs, **old.variables, **old.host}, dict[Key, Entry | None]()
    for name in old.host.keys() | site.own.keys():
        value = site.scopes.read(texts[name]) if name in texts else site.baseline.get(name)
        if value is not None and name in site.own and is_rotation(value, site.own[name]):
            value = site.own[name]
        entries[Kind.VARIABLE, name] = None if value is None else Entry("x", value)
    return entries


def bind(site: Site, key: str, folder: str = "") -> Binding:
    """`folder` is the plan's, where that is not today's."""
    bindings = site.home.bindings
    if not (site.scopes.changes(key).moved or (folder and key in site.run.state.scopes)):
        return Binding()
    with site.run.progress.lock:
        if (key, folder) not in bindings:
            bindings[key, folder] = _bind(site.home, site.run.state.scopes[key], key, folder)
    return bindings[key, folder]


def _bind(home: Site, old: Scope, key: str, folder: str) -> Binding:
    scopes, flow = home.scopes, home.run.flow
    moved = scopes.changes(key).moved
    texts = {**(old.selectors or {}), **old.variables, **old.inputs}
    bound: dict[Key, Entry | None] = {}
    lost = set[str]()
    for name, text in texts.items():
        value, now = scopes.read(text, folder), home.baseline.get(name, "")
        if value is None:
            lost.add(name)
            continue
        today = scopes.entries.get((Kind.VARIABLE, name))
        flags = old.flags.get(name, today.flags if today else "" if name in old.variables else "x")
        bound[Kind.VARIABLE, name] = Entry(flags, now if is_rotation(value, now) else value)
    bound |= {(Kind.VARIABLE, name): None for name in moved & scopes.selectors.keys() - texts.keys()}
    for name, text in old.functions.items():
        if f"{name}()" in moved:
            today = scopes.entries.get((Kind.FUNCTION, name))
            bound[Kind.FUNCTION, name] = Entry(today.flags if today else "", text)

    # What was not stored, since it may be secret, is worked out again from what was.
    unstored = {name for name in flow.step_zero - texts.keys() if name.isidentifier()}
    entries, ended_in = dict[Key, Entry | None](), ""
    if (
        any(flow.through_step_zero([name]) & moved or scopes.is_exported(name) for name in unstored)
        or (unstored and any(map(scopes.is_exported, moved)))
        or not old.folder
    ):
        entries, ended_in = _step_zero_again(home, bound, folder)
        entries = {
            key: entry for key, entry in entries.items() if key[1] in unstored - flow.recorded_by.keys()
        }
    values = home.baseline | {name: (entry and entry.value) or "" for (_, name), entry in entries.items()}
    if old.folder and (FOLDER in moved or folder):
        ended_in = scopes.read(old.folder, folder) or ""
    changed = {key: entry for key, entry in (entries | bound).items() if _differs(home, key, entry)}
    return Binding(changed, ended_in, frozenset(lost | hidden_changes(scopes, old, values)))


def _differs(home: Site, key: Key, entry: Entry | None) -> bool:
    return key[0] is Kind.FUNCTION or (entry and entry.value) != home.baseline.get(key[1])


def _step_zero_again(
    home: Site, bound: Mapping[Key, Entry | None], folder: str
) -> tuple[dict[Key, Entry | None], str]:
    """In a shell of its own, since step 0 changes nothing. Returns what it set, and its last folder."""
    run, zero = home.run, home.run.plan.variables
    blocks = [b for b in (zero.blocks if zero else ()) if b.role is Role.ACTION and b.is_shell and not b.tty]
    if not blocks:
        return {}, ""
    shell = run.ports.shell(folder or run.deployment.folder, run.environment, run.ports.cancel)
    scalars = {
        name: it.value or ""
        for (kind, name), it in bound.items()
        if it and kind is Kind.VARIABLE and not it.is_array
    }
    pinned = {
        name: value for name, value in (run.inputs.given | scalars).items() if name in run.flow.step_zero
    }
    try:
        shell.start()
        shell.assign(run.inputs.given, export=True)
        with shell.lent(bound):
            for block in blocks:
                if holds(block.branch, shell.values):
                    result = shell.run(Job(block.code, block.timeout, pinned=pinned))
                    run.ports.cancel.check()
                    shell.folder = result.folder
            run.masker.learn(shell.values)
            return dict(shell.definitions()), shell.folder
    finally:
        shell.close()
