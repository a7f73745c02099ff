"""Recording a step's `→ Live State:` values. They belong to the attempt that assigned them."""

import re
from collections.abc import Iterator, Mapping

from director.plan.model import Value, holds
from director.plan.template import empty_variable, fill, variables_in
from director.run.active import ActiveStep
from director.state import events as ev

MAX_VALUE = 10_000


class Assignments:
    """Hides what earlier attempts recorded, so that whatever is set afterwards is this attempt's own."""

    def __init__(self, active: ActiveStep, *, fresh: bool = False, resumed: bool = False) -> None:
        """With `fresh`, the earlier values are another pass's, and they go for good."""
        site, flow = active.site, active.site.run.flow
        self._site, values = site, site.shell.values
        recorded = {name for _, value in _applying(active) for name in variables_in(value.template)}
        own = {name for block in active.actions for name in recorded & flow.of(block).sets}
        own -= site.run.inputs.given.keys()
        hidden = () if resumed else [name for name in own if fresh or not _builds_on(active, name)]
        self._hidden = {name: values[name] for name in hidden if name in values}
        site.shell.unset(self._hidden)
        site.shell.assign(
            {name: site.home.zero[name] for name in self._hidden.keys() & site.home.zero.keys()}
        )
        self._before = {name: values.get(name) for name in own}
        if fresh:
            keys = (site.key(it.name) for _, it in _applying(active) if own & {*variables_in(it.template)})
            if stale := [key for key in keys if key in site.run.state.realized]:
                site.emit(ev.ValuesDropped(stale))
            self._hidden = {}

    def has(self, name: str | None) -> bool:
        return name in self._before and self._site.shell.values.get(name) != self._before[name]

    def holds_back(self, template: str) -> bool:
        """Whether a value would be made of a variable that is hidden, and that step 0 gives a default."""
        return any(name in self._hidden and not self.has(name) for name in variables_in(template))

    def give_back(self) -> None:
        """The actions have passed, and what they didn't assign is as it was."""
        back = {name: value for name, value in self._hidden.items() if not self.has(name)}
        self._site.shell.assign(back)
        self._before |= back
        self._hidden = {}


def record_values(
    active: ActiveStep,
    assignments: Assignments | None = None,
    *,
    passed: bool = True,
    receipt: Mapping[str, str] | None = None,
) -> None:
    """Record each value whose variables are set. One that is refused doesn't stop the rest."""
    site, run, refusal = active.site, active.site.run, None
    if not active.records or not (run.verb.acts or run.state.up):
        return
    variables = site.shell.values if receipt is None else receipt
    for line, value in _applying(active):
        text, stored = fill(value.template, variables), run.state.realized.get(site.key(value.name))
        # A list that has become empty is recorded so, or later runs would go through the old one.
        is_list = value.variable in run.flow.lists and variables.get(value.variable or "") == ""
        if (empty_variable(value.template, variables) and not (is_list and passed and assignments)) or (
            assignments and assignments.holds_back(value.template)
        ):
            continue
        if len(text) > MAX_VALUE or not is_text(text):
            refusal = line, f"`{value.name}` is not UTF-8 text of at most {MAX_VALUE:,} characters"
            continue
        assigned = receipt is not None or bool(assignments and assignments.has(value.variable))
        # What a failing check has looked up may be anything.
        if stored is not None and not (passed or assignments):
            continue
        if run.flow.is_secret(value.variable or value.name) or run.masker.mask(text) != text:
            text = run.vault.keep(value.name, text, stored)
        attempt = site.record(active.step).open
        variable = value.variable or "" if assigned and attempt else ""
        if text != stored or (attempt and variable and attempt.values.get(variable) != text):
            site.emit(ev.ValueRecorded(value.name, text, active.step.id, variable))
    if refusal:
        raise run.failure(active.step, *refusal, "Record an id or a path in its place.")


def unrecorded(active: ActiveStep) -> list[str]:
    """The values that the step's actions are to set, and that are not on record."""
    site, flow = active.site, active.site.run.flow
    assigned = frozenset[str]().union(*(flow.of(block).sets for block in active.actions))
    return [
        value.name
        for _, value in _applying(active)
        if site.key(value.name) not in site.run.state.realized and assigned & {*variables_in(value.template)}
    ]


def is_text(value: str) -> bool:
    return "\0" not in value and value == value.encode(errors="replace").decode()


def _applying(active: ActiveStep) -> Iterator[tuple[int, Value]]:
    variables = active.site.shell.values
    for record in active.records:
        if holds(record.branch, variables):
            yield from ((record.line, value) for value in record.values)


def _builds_on(active: ActiveStep, name: str) -> bool:
    """Whether the step reads the variable before it assigns it, as `${STAMP:-}` or `kill "$PID"` does."""
    flow = active.site.run.flow
    for block in active.sequence:
        if name in flow.of(block).needs or re.search(rf"\$\{{{name}:?[-=+]", block.code):
            return True
        if name in flow.of(block).sets:
            return name in flow.of(block).reads and name not in block.script.reads
    return False
