"""What the record keeps of a thing, so that it can be found and undone: values, ids, paths and its undo."""

from collections.abc import Iterable, Mapping

from director.common.masking import MASK
from director.plan.model import Block, Step
from director.plan.script import VOLATILE
from director.run import probe
from director.run.active import ActiveStep
from director.run.binding import Held, under
from director.run.context import Site
from director.run.place import place_key
from director.run.traces import look_up, removed_paths, rm_operands, undo_actions
from director.run.vault import is_reference
from director.state.model import Thing, Undo


def describe(
    active: ActiveStep, thing: Thing, paths: Mapping[str, bool], without: Iterable[str] = ()
) -> Thing:
    """The thing, bound to today's scope and place."""
    site, step = active.site, active.step
    return with_values(active, thing._replace(scope=site.scopes.key), without=without, paths=False)._replace(
        place=place_key(site, step),
        probe=probe.signature(active),
        target=probe.target(active),
        paths=stored_paths(site, paths),
        variable=step.each.name if step.each else "",
        undo=undo_of(active) if thing.owned or thing.doubt else (),
    )


def with_values(active: ActiveStep, thing: Thing, *, without: Iterable[str], paths: bool = True) -> Thing:
    site, step, flow = active.site, active.step, active.site.run.flow
    undo = undo_actions(site, _undo_parts(site, step))
    values = {**thing.values, **recorded_values(active, without)}
    lookups = {**thing.lookups, **look_up(active, undo, thing.lookups.values())}
    bound = thing._replace(values=values, lookups=lookups)
    if paths and undo and (values or lookups):
        with under(site, [Held(step, site.host, bound._replace(scope="", place=""))]):
            bound = bound._replace(paths=stored_paths(site, removed_paths(site, step, _removing(site, step))))

    # A person knows it by the values that its step names, or else by the inputs that a program may read.
    scope = site.run.state.scopes[thing.scope]
    known = {**(scope.selectors or {}), **scope.inputs, **scope.variables, **scope.host}
    named = known.keys() & flow.reads([*active.actions, *active.observes, *undo])
    if not (named or values) and flow.starts_program(active.actions):
        named = {name for name in scope.inputs if name not in flow.named}
    shown = {
        name: known[name] for name in sorted(named | (scope.selectors or {}).keys()) if len(known[name]) < 200
    }
    for value in (value for record in active.records for value in record.values):
        shown.pop(value.variable or "", None)
        if value.variable in values:
            shown[value.name] = values[value.variable]
    shown |= lookups
    if written := active.written_paths():
        shown["file"] = written[0]
    readable = {
        name: text if is_reference(text) else site.scopes.read(text) or "" for name, text in shown.items()
    }
    return bound._replace(shown=readable)


def recorded_values(active: ActiveStep, without: Iterable[str] = ()) -> dict[str, str]:
    """The recorded variables that the step records, or that its probe or undo reads."""
    site, step, flow = active.site, active.step, active.site.run.flow
    if not flow.recorded_by:
        return {}
    names = {value.variable for record in active.records for value in record.values if value.variable}
    reads = flow.reads([*probe.probe_of(active.blocks), *undo_blocks(site, step)])
    names.update(name for name in reads & flow.recorded_by.keys() if flow.recorded_by[name].line < step.line)
    values = {name: site.shell.values.get(name) for name in sorted(names.difference(without, flow.given))}
    return {name: _as_recorded(site, name, value) for name, value in values.items() if value}


def _as_recorded(site: Site, variable: str, value: str) -> str:
    run = site.run
    labels = (label for label, name in run.flow.recorded.items() if name == variable)
    texts = (run.state.realized.get(key, "") for label in labels for key in (site.key(label), label))
    kept = [text for text in texts if is_reference(text)]
    return site.scopes.store(variable, value, secret=bool(kept) or run.flow.is_secret(variable), earlier=kept)


def assigned_by(active: ActiveStep) -> set[str]:
    """The recorded variables that the step's actions assign."""
    flow = active.site.run.flow
    recorded = {value.variable for record in active.records for value in record.values if value.variable}
    return {name for block in active.actions for name in recorded & flow.of(block).sets}


def ids_of(active: ActiveStep) -> set[str]:
    """Those of them that tell one thing from another: a command gave them, and its undo reads them."""
    site, step, ids = active.site, active.step, assigned_by(active)
    if ids and step.id in site.run.flow.undos:
        ids &= site.run.flow.reads(block for part in site.run.flow.undos[step.id] for block in part.blocks)
    return {name for name in ids if any(_is_from_command(block, name) for block in active.actions)}


def _is_from_command(block: Block, name: str) -> bool:
    sources, waiting, met = block.script.sources, [name], set()
    if name not in sources or "$!" in block.code:
        return name in block.script.assigns or not block.script.assigns
    while waiting:
        met.add(source := waiting.pop())
        waiting += sources.get(source, frozenset()) - met
    return VOLATILE in met or any(it in block.script.assigns and it not in sources for it in met)


def undo_blocks(site: Site, step: Step) -> list[Block]:
    return [block for part in _undo_parts(site, step) for block in part.blocks]


def _undo_parts(site: Site, step: Step) -> list[Step]:
    flow = site.run.flow
    return [*flow.undos.get(step.id, ()), *flow.rollbacks.get(step.id, ())]


def undo_reads(site: Site, step: Step) -> frozenset[str]:
    flow = site.run.flow
    return flow.reads(undo_blocks(site, step)) or flow.reads(
        it
        for part in (*site.run.plan.teardown, *site.run.plan.rollback)
        if not part.undoes
        for it in part.blocks
    )


def undo_of(active: ActiveStep) -> tuple[Undo, ...]:
    blocks = undo_actions(active.site, active.site.run.flow.undos.get(active.step.id, ()))
    return tuple(Undo(it.code, it.interpreter, it.sudo, it.local) for it in blocks if not it.write)


def paths_of(active: ActiveStep) -> dict[str, bool]:
    site, step = active.site, active.step
    if not (blocks := _removing(site, step)):
        return {}
    # A value from the last attempt would name the last attempt's path.
    unknown = Thing(
        lookups=look_up(active, blocks), values=recorded_values(active, without=assigned_by(active))
    )
    with under(site, [Held(step, site.host, unknown)]):
        return removed_paths(site, step, blocks)


def _removing(site: Site, step: Step) -> list[Block]:
    flow = site.run.flow
    blocks = undo_actions(site, flow.undos.get(step.id) or flow.rollbacks.get(step.id, ()))
    return [block for block in blocks if rm_operands(block.code)]


def stored_paths(site: Site, paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(site.scopes.portable(path) for path in paths if MASK not in path)
