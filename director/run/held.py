"""What belongs to one pass of a runbook: its step 0's look-ups, and the values that it has got to."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from director.common.errors import DirectorError
from director.common.text import digest
from director.plan.model import Block, Role, holds
from director.plan.script import VOLATILE
from director.plan.template import variables_in
from director.run.context import Site
from director.run.scope import Scopes, looks_secret
from director.run.values import is_text
from director.shell.shell import Job
from director.shell.state import Entry, Kind
from director.state import events as ev
from director.state.keys import At, split_key

_SECONDS = 60
_LOOKUP = re.compile(r'(?m)^((?:export )?)(\w+)=("?)\$\((.*)\)\3(?:[ \t]+#[^()\n]*)?[ \t]*$')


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
        from_secret = run.flow.is_from_secret(name)
        is_token = (from_secret or looks_secret(run.flow.assignment(name), "")) and looks_secret("", value)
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


def held_lookups(site: Site, kept: Mapping[str, str]) -> dict[str, str]:
    """For a run that goes on with a pass, or ends it. It may be asked before step 0."""
    run, found = site.run, {}
    is_finally = run.verb.name == "finally"
    if not (run.plan.runbook and (run.state.open_pass or is_finally)):
        return {}
    for name in sorted(run.flow.step_zero - run.inputs.given.keys()):
        origin, _, text = kept.get(run.call + name, "").partition(" ")
        # A Finally has no use for another `$(mktemp -d)` either.
        if origin and (origin == _origin(site, name) or (is_finally and run.flow.is_volatile(name))):
            found[name] = Scopes(site).read(text)
    return {name: value for name, value in found.items() if value is not None}


def without_lookups(site: Site, block: Block, held: Mapping[str, str]) -> Block:
    """Each plain `NAME=$(…)` line gives its held value, since the pass may have stopped what it asks."""

    def assign(line: re.Match[str]) -> str:
        name, depths = line[2], list(accumulate(1 if it == "(" else -1 for it in re.findall("[()]", line[4])))
        is_alone = len(re.findall(rf"\b{name}\+?=", site.run.flow.assignment(name))) == 1
        if not (name in held and is_alone and min(depths, default=0) >= 0):
            return line[0]
        site.shell.assign({name: held[name]})
        return f'{line[1]}{name}="${name}"'

    code = (
        _LOOKUP.sub(assign, block.code)
        if held and block.is_shell and block.role is Role.ACTION
        else block.code
    )
    return block if code == block.code else replace(block, code=code)


def restore_lookups(site: Site, held: Mapping[str, str]) -> dict[str, str]:
    """Returns those that step 0 has just found to be otherwise."""
    changed = {}
    for name in (name for name in _lookups(site) if held.get(name, site.zero[name]) != site.zero[name]):
        if site.shell.definitions().get((Kind.VARIABLE, name), Entry()).is_array:
            site.shell.run(Job(f"{name}=({shlex.join(Entry('a', held[name]).elements)})", _SECONDS))
        else:
            site.shell.assign({name: held[name]})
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
