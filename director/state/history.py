"""A plan's runs: the ledger's rows, joined with what the journal still has of each."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from director.state import events as ev
from director.state.journal import read_run, run_files
from director.state.ledger import RunSummary
from director.state.model import LedgerRow
from director.state.plan_file import PlanFile


class Run(NamedTuple):
    row: LedgerRow
    # None when only the ledger knows of the run.
    events: list[ev.Event] | None


def history(file: PlanFile) -> list[Run]:
    """Oldest first."""
    runs = []
    for path in run_files(file):
        with suppress(FileNotFoundError):
            events = [event for event in read_run(path) if not isinstance(event, ev.Saving | ev.Saved)]
            if events and isinstance(events[0], ev.RunStarted):
                summary = RunSummary(events[0])
                for event in events:
                    summary.add(event)
                unended = ev.RunEnded("unended", "", "not ended", "")
                ended = next((event for event in events if isinstance(event, ev.RunEnded)), unended)
                runs.append(Run(summary.row(ended), events))
    journalled, only_in_ledger = Counter(_key(run.row) for run in runs), []
    for row in file.state.ledger:
        journalled[_key(row)] -= 1
        if journalled[_key(row)] < 0:
            only_in_ledger.append(Run(row, None))
    return sorted([*only_in_ledger, *runs], key=lambda run: run.row.time)


def _key(row: LedgerRow) -> tuple[str, ...]:
    """An older format's row has fewer cells than its journal now gives."""
    return row.time, row.who, row.verb, row.acted, row.approvals, row.outcome
