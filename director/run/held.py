"""What belongs to one pass of a runbook: its step 0's look-ups, and the values that it has got to."""

import shlex
from contextlib import suppress

from director.common.errors import DirectorError
from director.common.text import digest
from director.plan.model import holds
from director.plan.script import VOLATILE
from director.plan.template import variables_in
from director.run.context import Site
from director.run.scope import looks_secret
from director.run.values import is_text
from director.shell.shell import Job
from director.shell.state import Entry, Kind
from director.state import events as ev
from director.state.model import At, Checkpoint, split_key

_SECONDS = 60


def hold_lookups(site: Site) -> None:
    """The pass may change what step 0 looked up, and step 0 runs again after a gate and for the Finally.

    Hosts and items are written in the plan anyway. The rest goes to the secret store, as it may be anything.
    """
    run, texts = site.run, {}
    lists = (
        it
        for step in run.plan.all_steps
        for it in (step.hosts and step.hosts.names, step.each and step.each.items)
    )
    public = set(variables_in(" ".join(filter(None, lists))))
    for name in _lookups(site):
        value = site.zero[name]
        is_token = looks_secret(run.flow.assignment(name), "") and looks_secret("", value)
        # A secret is looked up anew, since it may expire while the pass waits.
        if is_token or run.masker.mask(value) != value or not is_text(value):
            continue
        text = site.scopes.portable(value)
        with suppress(DirectorError):
            if value and name not in public:
                text = run.vault.keep(name, text, None, mask=False)
            texts[run.call + name] = f"{_origin(site, name)} {text}"
    if texts:
        site.emit(ev.ValuesKept(texts))


def restore_lookups(site: Site, held: Checkpoint | None) -> dict[str, str]:
    """Returns those that step 0 has just found to be otherwise."""
    run, changed = site.run, {}
    if not (run.plan.runbook and (run.state.open_pass or run.verb.name == "finally")):
        return {}
    for name in _lookups(site):
        origin, _, text = (held or run.state).kept.get(run.call + name, "").partition(" ")
        value = site.scopes.read(text) if origin == _origin(site, name) else None
        if value is None or value == site.zero[name]:
            continue
        if site.shell.definitions().get((Kind.VARIABLE, name), Entry()).is_array:
            site.shell.run(Job(f"{name}=({shlex.join(Entry('a', value).elements)})", _SECONDS))
        else:
            site.shell.assign({name: value})
        changed[name] = site.shell.values[name]
    return changed


def unreached(site: Site) -> list[str]:
    """The keys of recorded values that are an earlier pass's, since the last has not got to their step."""
    run, keys = site.run, []
    began = run.state.open_pass or max((record.passed for _, record in run.records()), default=0)
    for step in (step for step in run.plan.steps if not step.call):
        for key in run.realized_under({value.name for record in step.records for value in record.values}):
            host = split_key(key).host
            record = run.state.step(At(step.id, host))
            acted = any(it.number > began for it in (record.open, record.done) if it)
            if not (acted or (record.passed == began and (host or holds(step.branch, site.shell.values)))):
                keys.append(key)
    return keys


def hide_from_finally(site: Site) -> None:
    """Just before a rollback or a teardown replaces the recorded values, and sets the pass's aside."""
    if site.run.state.final_due and (keys := unreached(site)):
        site.emit(ev.ValuesDropped(keys))


def _lookups(site: Site) -> list[str]:
    """Those that a step reads. What the clock gives is kept apart, and what a step sets is that step's."""
    flow, entries = site.run.flow, site.shell.definitions()
    names = flow.step_zero & flow.named & site.zero.keys() - site.run.inputs.given.keys()
    return [
        name
        for name in sorted(names)
        if VOLATILE in flow.through_step_zero([name])
        and not (flow.is_volatile(name) or flow.is_secret(name) or name in flow.recorded_by)
        and all(step is site.run.plan.variables for step, _ in flow.setters[name])
        and "A" not in entries.get((Kind.VARIABLE, name), Entry()).flags
    ]


def _origin(site: Site, name: str) -> str:
    """An edit to its look-up, or a `--set` of what that reads, has it looked up anew."""
    flow, overrides = site.run.flow, site.run.inputs.overrides
    sources = sorted(filter(str.isidentifier, flow.through_step_zero([name])))
    return digest(
        [(flow.assignment(it), "" if flow.is_secret(it) else overrides.get(it)) for it in sources], 6
    )
