"""Completing a converted record with what only the plan and its variables can tell."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from director.common.masking import MASK, Masker
from director.common.secret_labels import labelled_secrets
from director.common.secret_shapes import has_secret, is_secret_name
from director.common.text import digest
from director.plan.flow import Flow
from director.plan.model import Block, Plan, Role, Step
from director.plan.rows import rows_of
from director.plan.script import NAME
from director.state import events as ev
from director.state.bookkeeping import as_fields, fields_from
from director.state.keys import At, key_of
from director.state.migrate.records import EARLIER
from director.state.model import (
    BLANK,
    NEVER_RECORDED,
    SECRET_PRESENT,
    Attempt,
    Claim,
    Doubt,
    LiveState,
    Scope,
    StepRecord,
    Thing,
    WayBack,
)

# Format 1 read shell less exactly, so it saw a few variables more or fewer than a block really reads.
_MOST_MISREAD = 3


class StepToday(NamedTuple):
    """A step as this run sees it on one host."""

    blocks: Sequence[Block]
    has_thing: bool
    confirmation_texts: Sequence[str]
    fingerprint: Callable[..., str]
    check_digest: Callable[[str], str | None]
    # What goes into a fingerprint: some blocks' text, the values of some names, and a block's watched files.
    code_of: Callable[[Sequence[Block]], list[str]]
    values: Callable[[Collection[str]], list[tuple[str, str]]]
    for_digest: Callable[[str], str]
    watched: Callable[[Block], list[tuple[str, str]]]


class Today(NamedTuple):
    plan: Plan
    flow: Flow
    masker: Masker
    folder: str
    # The plan's status before this run, the variables after step 0, and the inputs that this run changes.
    status: str
    variables: Mapping[str, str]
    changed: Collection[str]
    portable: Callable[[str], str]
    step: Callable[[Step, str], StepToday | None]


def complete(state: LiveState, today: Today) -> list[ev.Event]:
    completion = _Completion(state, today)
    records = dict(state.records())
    hosts: dict[str, set[str]] = {}
    for at in records:
        hosts.setdefault(at.step, set()).add(at.host)
    for step in today.plan.all_steps:
        for at in (At(step.id, host) for host in sorted(hosts.get(step.id, {""}))):
            if now := today.step(step, at.host):
                records[at] = completion.record(step, at, now)
    records = {at: completion.rescoped(record) for at, record in records.items() if record != StepRecord()}
    bound = (ev.ScopeBound(key, as_fields(scope)) for key, scope in completion.scopes.values())
    edited = ev.StepsEdited({}, fields_from(records), upgraded=True)
    return [*bound, edited, *completion.orphaned_rows(), *_nameless(records, today)]


def _nameless(records: Mapping[At, StepRecord], today: Today) -> list[ev.Event]:
    """The older formats kept no value that changes by itself, so no probe can find a thing named by one."""
    flow, entries = today.flow, list[ev.Event]()
    made = {at.step for at, record in records.items() if any(it.owned for it in record.things)}
    for step in (step for step in today.plan.steps if step.id in made):
        names = flow.reads(block for block in step.blocks if block.role is Role.OBSERVE) & flow.step_zero
        names &= flow.reads(block for part in flow.undos.get(step.id, ()) for block in part.blocks)
        lost = {
            name: NEVER_RECORDED
            for name in sorted(names)
            if flow.is_volatile(name) and not flow.through_step_zero([name]) & flow.recorded_by.keys()
        }
        if lost:
            entries.append(
                ev.LeftBehind([step.id], lost, step.title, "an older Director didn't keep its name")
            )
    return entries


class _Completion:
    def __init__(self, state: LiveState, today: Today) -> None:
        self._state, self._today = state, today
        self._names = {name.lower(): name for name in (*today.flow.step_zero, *today.flow.given)}
        self._filled: set[str] = set()
        self.scopes: dict[str, tuple[str, Scope]] = {}

    def record(self, step: Step, at: At, now: StepToday) -> StepRecord:
        record, state = self._state.step(at), self._state
        if state.outdated == 1:
            record = self._of_format_1(step, record, now)
        keeps_things = now.has_thing or not now.blocks or step.id in self._today.flow.undos
        things = tuple(self._thing(step, at, it, state.realized) for it in record.things if keeps_things)
        actions = [block for block in now.blocks if block.role is Role.ACTION]

        def renewed(attempt: Attempt | None) -> Attempt | None:
            return attempt and attempt._replace(
                fingerprint=self._renewed(attempt.fingerprint, record, now, actions)
            )

        once = dict(record.once)
        for block in (block for block in now.blocks if block.once):
            sentence = block.expected.sentence if block.expected else ""
            once = {self._renewed(key, None, now, [block], sentence): time for key, time in once.items()}
        back = record.way_back
        if back and state.checkpoint:
            before = state.checkpoint.realized
            # A value that is as it was may well be the last good run's.
            changed = {key: text for key, text in state.realized.items() if before.get(key) != text}
            first = back.first._replace(values=self._values(step, at, changed))
            older = tuple(self._thing(step, at, it, before) for it in back.things if keeps_things)
            back = WayBack(first, renewed(back.done), older)
        confirmed = self._renewed(record.confirmed, None, now, now.blocks, *now.confirmation_texts)
        attempts = {"done": renewed(record.done), "open": renewed(record.open)}
        return record._replace(things=things, once=once, confirmed=confirmed, way_back=back, **attempts)  # type: ignore[arg-type]

    def rescoped(self, record: StepRecord) -> StepRecord:
        def again(item: Any) -> Any:
            return item and item._replace(scope=self._scope(item.scope))

        back = record.way_back
        back = back and WayBack(again(back.first), again(back.done), tuple(map(again, back.things)))
        things = tuple(map(again, record.things))
        return record._replace(done=again(record.done), open=again(record.open), things=things, way_back=back)

    def orphaned_rows(self) -> list[ev.Event]:
        """Format 1 left a pass standing in a row that no step fills."""
        state, steps = self._state, self._today.plan.all_steps
        named = self._filled.union(*(record.rows for step in steps for record in step.records))
        rows = state.checks if state.outdated == 1 and not state.foreign else ()
        return [
            ev.Checked("0", it.name, "", BLANK, BLANK, exact=True)
            for it in rows
            if it.result == "PASS" and not any(it.name.startswith(name) for name in named)
        ]

    def _of_format_1(self, step: Step, record: StepRecord, now: StepToday) -> StepRecord:
        state, today = self._state, self._today
        observed = any(block.role is Role.OBSERVE for block in now.blocks)
        # It kept no record of a step that found its thing, but a whole plan has passed every step.
        if (
            now.has_thing
            and observed
            and not record.things
            and today.status in ("live", "drifted")
            and not state.foreign
        ):
            scope = digest(step.id, 10)
            state.scopes[scope] = Scope(dict(state.resolved_inputs))
            record = record._replace(things=(Thing(scope[:4], Claim.FOUND, "", EARLIER, scope, seen=True),))
        undo_reads = today.flow.reads(
            block for part in today.flow.undos.get(step.id, ()) for block in part.blocks
        )
        if self._values(step, At(step.id), state.realized).keys() & undo_reads & today.flow.sets(step):
            made = (
                it._replace(claim=Claim.MADE, doubt="") if it.doubt == Doubt.UNFINISHED else it
                for it in record.things
            )
            record = record._replace(things=tuple(made))
        names = [row.name for row in rows_of(step, now.blocks, step.records)]
        self._filled.update(names)
        stale = today.flow.through_step_zero(today.flow.reads(step.blocks)) & {*today.changed}
        results = [
            name
            for name in names
            if any(it.name.startswith(name) and it.result != BLANK for it in state.checks)
        ]
        return record._replace(
            title=step.title if record.identity or record.things else "",
            rows={name: "stale" if stale else now.check_digest(name) or "" for name in results},
        )

    def _thing(self, step: Step, at: At, thing: Thing, realized: Mapping[str, str]) -> Thing:
        labels = (value.name for part in step.records for value in part.values if value.variable)
        shown = {label: realized[key] for label in labels if (key := key_of(label, at.host)) in realized}
        return thing._replace(values=self._values(step, at, realized), shown={**thing.shown, **shown})

    def _values(self, step: Step, at: At, realized: Mapping[str, str]) -> dict[str, str]:
        values = ((key_of(it.name, at.host), it.variable) for part in step.records for it in part.values)
        return {variable: realized[key] for key, variable in values if variable and key in realized}

    def _scope(self, key: str) -> str:
        """With the inputs under their variables' names, and no secret."""
        if key and key not in self.scopes:
            today, old = self._today, self._state.scopes[key]
            given = ((self._names.get(name, ""), text) for name, text in old.inputs.items())
            inputs = {n: text for n, text in given if n and not self._is_secret_input(n, text)}
            inputs = {name: text for name, text in inputs.items() if text != SECRET_PRESENT}
            variables = {
                name: today.portable(text.replace(old.folder, today.folder) if old.folder else text)
                for name, text in old.variables.items()
                if MASK not in text and name not in inputs and (text or name not in today.flow.step_zero)
            }
            # Format 1 kept a digest alone, so the value is known only if it is still the same.
            same = {name for name, then in old.hidden.items() if then in self._old_digests(name)}
            known = (name for name in same - inputs.keys() if name in today.variables)
            variables |= {n: today.portable(today.variables[n]) for n in known if not self._is_secret(n)}
            lost = (
                name for name in old.hidden.keys() - same - inputs.keys() if old.hidden[name] != digest("", 6)
            )
            scope = Scope(inputs, variables, hidden=dict.fromkeys(sorted(lost), "changed"))
            self.scopes[key] = digest(as_fields(scope), 10), scope
        return self.scopes[key][0] if key else ""

    def _is_secret_input(self, name: str, text: str) -> bool:
        return self._today.flow.is_secret(name) or has_secret(text) or any(labelled_secrets(text))

    def _is_secret(self, name: str) -> bool:
        value = self._today.variables[name]
        return is_secret_name(name) or self._today.masker.mask(value) != value

    def _old_digests(self, name: str) -> list[str]:
        today = self._today
        value = today.variables.get(name, "")
        texts = (today.masker.mask_declared(it) for it in (value, _as_old_bash_prints(value)))
        return [digest(text.replace(today.folder, "."), 6) for text in texts]

    def _renewed(
        self, stored: str, record: StepRecord | None, now: StepToday, blocks: Sequence[Block], *texts: str
    ) -> str:
        """Today's fingerprint, if the older format would have given these very blocks the stored one."""
        today, flow = self._today, self._today.flow
        reads = flow.reads(blocks)
        if not stored or flow.through_step_zero(reads) & {*today.changed}:
            return stored
        fingerprint, code = now.fingerprint(blocks, *texts), now.code_of(blocks)
        if stored == fingerprint:
            return stored
        # A value that changes by itself was in it, so only the text can be compared.
        if any(map(flow.is_volatile, reads & flow.step_zero)):
            words = [[*it.code.split(), *(it.write[:1] if it.write else ())] for it in blocks]
            return fingerprint if not record or digest(words, 6) in record.identity.split() else stored
        if self._state.outdated == 2:
            # `watch=` passed over dot files, and fewer values counted as secret.
            seen = ([it for it in now.watched(b) if not _is_hidden(it[0], b)] for b in blocks if b.watch)
            rest = (*texts, *map(digest, seen))
            spellings = (
                [(name, spell(value)) for name, value in now.values(reads)] for spell in (now.for_digest, str)
            )
            return (
                fingerprint if any(digest((code, values, rest)) == stored for values in spellings) else stored
            )
        text = "\n".join([*(block.code for block in blocks), *flow.definitions(blocks)])
        known, mask = now.values(reads | {*re.findall(NAME, text)}), today.masker.mask_declared
        for values in (
            {name: mask(spell(value)) for name, value in known} for spell in (str, _as_old_bash_prints)
        ):
            for misread in (it for count in range(_MOST_MISREAD + 1) for it in combinations(values, count)):
                read = [(name, values[name]) for name in values if (name in reads) != (name in misread)]
                if digest((code, read, texts)) == stored:
                    return fingerprint
        return stored


def _is_hidden(name: str, block: Block) -> bool:
    written = {part for pattern in block.watch for part in PurePosixPath(pattern).parts}
    return any(part.startswith(".") and part not in written for part in PurePosixPath(name).parts)


def _as_old_bash_prints(value: str) -> str:
    """Format 1 took an array's value to be this, on a Mac."""
    return "'" + value.replace("'", "'\\''") + "'" if re.fullmatch(r"(?s)\((\[.*)?\)", value) else value
