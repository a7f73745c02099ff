"""Summing a run up as one ledger row."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from director.common.masking import MASK
from director.state import events as ev
from director.state.cells import one_line, tidy
from director.state.keys import item_of, key_of, machine_of, number_of
from director.state.model import BLANK, LedgerRow, Outcome, Signature

# Past this many, steps are listed by number alone.
_MOST_TITLES = 30
_MOST_HOSTS = 6
_MOST_VALUES = 100
_MOST_ITEMS = 6
# The plan's status says nothing of how these ended.
_STATUS_ASIDE = ("unlock", "finally")
# The id of a list's item, or of a step in the plan that the item uses: `2[crm]`, `2[crm].1`.
_ITEM = re.compile(r"([^\[]+)\[([^\[\]]*)\]")


class _Taken(NamedTuple):
    title: str
    hosts: set[str]
    # As an ordered set.
    branches: dict[str, None]


class RunSummary:
    def __init__(self, started: ev.RunStarted) -> None:
        self.started = started
        self._acted: dict[str, None] = {}
        # The steps that acted, or took a branch.
        self._taken: dict[str, _Taken] = {}
        self._consents: dict[tuple[str, str], list[str]] = {}
        self._inputs: dict[str, str] = {}
        self._recorded: dict[str, str] = {}
        self._remarks = self._left_out = ""
        # By its site and its id, each thing that the run has named and not removed.
        self._left: dict[tuple[str, str, str], str] = {}

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.StepActing() | ev.StepFinished(by_hand=True):
                self._acted[_id(event.step, event.host)] = None
                self._take(event.step, event.host, event.title)
            case ev.BranchTaken():
                self._take(event.step, event.host, event.title).branches[event.text] = None
            case ev.FileRestored():
                self._acted[_id(event.step, event.host)] = None
                self._remarks += f"; put back {event.path}"
            case ev.Forgotten():
                self._acted[_id(number_of(event.step), event.host)] = None
                self._remarks += f"; forgot {event.text}"
            case ev.Approved() | ev.Confirmed():
                self._consents.setdefault((event.event, event.how), []).append(_id(event.step, event.host))
            case ev.Awaited() if self.started.verb == "approve" and (event.given or event.signatures):
                self._consents.setdefault(_consent(event), []).append(_id(event.step, event.host))
            case ev.InputsSettled():
                self._inputs |= event.changed
            case ev.ValueRecorded():
                # A secret's place in the store outlives neither the value nor the machine.
                value = MASK if event.value.startswith("secret:plan-") else event.value
                self._recorded[key_of(event.name, event.host)] = value
            case ev.LeftBehind():
                old = ", ".join(f"{name}={value}" for name, value in event.old_values.items())
                place = f" on {machine}" if (machine := machine_of(event.host)) else ""
                steps = id_list([_id(number_of(step), event.host) for step in event.steps])
                text = f"; left behind from step {steps}{place}: {old or event.why}"
                self._left[event.steps[0], event.host, event.thing or text] = text
            case ev.ThingGone():
                self._left.pop((event.step, event.host, event.thing), None)
            case ev.LeftOut():
                parts = f"step {id_list(event.steps)}" if event.steps else "", _hosts(event.hosts)
                self._left_out = f"; left out {' and '.join(filter(None, parts))}" if any(parts) else ""

    def is_news(self, ended: ev.RunEnded, ledger: Sequence[LedgerRow]) -> bool:
        """A run that only looked, and found things as they were, gets no row in the ledger."""
        if self._acted or self._consents or self._inputs or self._remarks or self._left or self._left_out:
            return True
        if ended.status != self.started.status or self.started.verb == "unlock" or self.started.reason:
            return True
        if ended.outcome == Outcome.DONE:
            return False
        earlier = (row for row in reversed(ledger) if row.verb == "verify" or row.acted != BLANK)
        last, row = next(earlier, None), self.row(ended)
        return not (last and last.verb == row.verb == "verify" and last.outcome == row.outcome)

    def row(self, ended: ev.RunEnded) -> LedgerRow:
        started = self.started
        consents = "; ".join(
            f"{what} {id_list(steps)} ({how})" for (what, how), steps in self._consents.items()
        )
        outcome = (
            ended.status
            if ended.outcome == Outcome.DONE and started.verb not in _STATUS_ASIDE
            else ended.summary
        )
        if ended.outcome == Outcome.DRIFTED:
            outcome = f"drifted: {outcome}"
        cells = map(tidy, (started.time, started.who, started.verb, id_list(list(self._acted))))
        # An old value may be the only trace of what was left behind, so it is never clipped.
        outcome = tidy(outcome) + one_line(self._left_out + self._remarks + "".join(self._left.values()))
        reason = one_line(started.reason) or BLANK
        rest = self._details(), self._version(), self._values(), reason
        return LedgerRow._make([*cells, one_line(consents) or BLANK, outcome, *rest])

    def _take(self, step: str, site: str, title: str) -> _Taken:
        taken = self._taken.setdefault(_id(step, site), _Taken(title, set(), {}))
        if machine := machine_of(site):
            taken.hosts.add(machine)
        return taken

    def _values(self) -> str:
        parts = [tidy(f"{name}={value}") for name, value in list(self._recorded.items())[:_MOST_VALUES]]
        if len(self._recorded) > _MOST_VALUES:
            parts.append(f"and {len(self._recorded) - _MOST_VALUES:,} more values")
        return "; ".join(parts) or BLANK

    def _details(self) -> str:
        parts = [tidy(f"{name}={value}") for name, value in self._inputs.items()]
        titled: dict[tuple[str, str], _Taken] = {}
        for step, short in _folded_items(self._taken).items():
            taken = self._taken[step]
            if taken.title:
                folded = titled.setdefault((short, taken.title), _Taken(taken.title, set(), {}))
                folded.hosts.update(taken.hosts)
                folded.branches.update(taken.branches)
        for (step, title), taken in list(titled.items())[:_MOST_TITLES]:
            label = f"{step}. {title}" if step[0].isdigit() else title
            if taken.branches:
                label += f" ({' / '.join(taken.branches)})"
            parts.append(tidy(f"{label} on {_hosts(sorted(taken.hosts))}" if taken.hosts else label))
        if len(titled) > _MOST_TITLES:
            parts.append(f"and {len(titled) - _MOST_TITLES:,} more steps")
        return "; ".join(parts) or BLANK

    def _version(self) -> str:
        started = self.started
        parts = [f"plan {started.digest}"] if started.digest else []
        if started.commit:
            parts.append(f"commit {started.commit}{' (dirty)' if started.dirty else ''}")
        return tidy(", ".join(parts))


def outcome_of(row: LedgerRow) -> str:
    """An approval's own cell has the plan's status, which says nothing of the answer."""
    if row.verb == "approve" and row.approvals != BLANK:
        return row.approvals.partition(" ")[0]
    return row.outcome


def signed_by(signatures: Iterable[Signature]) -> str:
    return f"signed by {', '.join(dict.fromkeys(it.signer for it in signatures))}"


def _id(step: str, site: str) -> str:
    """`2[crm]` for an item, whichever host it is on."""
    item = item_of(site)
    return f"{step}[{item}]" if item else step


def _consent(event: ev.Awaited) -> tuple[str, str]:
    """What `director approve` did, and how."""
    if event.signatures:
        own = event.signatures[-1]
        what, how, expires = "signed", own["signer"], own.get("expires")
    else:
        what = {"gate": "approved", "answer": "answered"}.get(event.kind, "confirmed")
        how, expires = event.given.rpartition(", ")[2], event.expires
    return what, f"{how}, until {expires}" if expires else how


def _folded_items(ids: Iterable[str]) -> dict[str, str]:
    """What stands for each id: itself, or `2 (1,000 items)` where its step has many."""
    items = {step: _ITEM.match(step) if "[" in step else None for step in ids}
    counts = Counter(parent for parent, _ in {item.groups() for item in items.values() if item})
    return {
        step: f"{item[1]} ({counts[item[1]]:,} items)" if item and counts[item[1]] > _MOST_ITEMS else step
        for step, item in items.items()
    }


def id_list(ids: Sequence[str]) -> str:
    """`1, 2, 4–9`: long runs of numbers and long lists are folded, so that a cell can hold them."""
    runs: list[list[str]] = []
    for step in dict.fromkeys(_folded_items(ids).values()):
        if runs and step.isdecimal() and runs[-1][-1].isdecimal() and int(step) == int(runs[-1][-1]) + 1:
            runs[-1].append(step)
        else:
            runs.append([step])
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 5 else ", ".join(run) for run in runs)


def _hosts(hosts: Sequence[str]) -> str:
    return ", ".join(hosts) if len(hosts) <= _MOST_HOSTS else f"{len(hosts)} hosts"
