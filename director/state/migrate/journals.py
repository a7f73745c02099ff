"""The older journals: what `log` shows of them, and catching up with a run that was killed."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from director.state import events as ev
from director.state.fold import Fold
from director.state.keys import key_of
from director.state.migrate.records import Books, convert, steps_of_format_1, unpack
from director.state.model import Claim, Doubt, Leftover, Outcome, Status

_Line = dict[str, Any]

# These only kept the older records, and tell a reader nothing.
_BOOKKEEPING = {"step_noted", "steps_edited", "removal_begun", "rolled_back", "leftover_gone", "pass_started"}
# These mean today what they meant then, and touch no step's record but for its evidence.
_SAME = {"checked", "value_recorded", "inputs_settled", "status_changed", "awaited", "approved", "confirmed"}
_IDLE = {"receipt": "", "untried": False, "attempt": "", "blocks_done": 0, "cut": ""}
_UNCONFIRMED = {"confirmed": "", "confirmed_how": "", "once": {}}


def events(lines: list[_Line]) -> Iterator[_Line]:
    """A run's events in today's shape."""
    older = bool(lines) and lines[0].get("format", ev.FORMAT) < ev.FORMAT
    for line in lines:
        if not older:
            yield line
        elif line["event"] not in _BOOKKEEPING:
            yield _today(line)


def replay(fold: Fold, read: Books | None, lines: list[_Line]) -> None:
    """Fold an older run into the older records, as its own version would have, and convert the result."""
    state, started = fold.state, lines[0]
    books = copy.deepcopy(read) or {"steps": {}}
    books["outdated"] = books.get("outdated") or started["format"] == 1
    ended = None
    for line in lines:
        with suppress(LookupError, TypeError):
            _fold_step(books["steps"], line, started["format"], rollable=bool(books.get("checkpoint")))
            _fold_plan(books, line, fold, started)
            event = ev.from_json(_today(line))
            if line["event"] in _SAME:
                fold.add(event)
            elif isinstance(event, ev.RunEnded):
                ended = event
            else:
                fold.summary.add(event)
    if started["format"] == 1 and not ended:
        _mark_in_flight(books["steps"], lines)
    if ended and ended.outcome == Outcome.DONE and ended.status == Status.GONE:
        books["steps"] = {}
    convert(books, state)
    if ended:
        fold.add(ended)


def _mark_in_flight(steps: dict[str, Any], lines: list[_Line]) -> None:
    """Format 1 had no receipts. Waiting for one that was never left gives an unknown outcome."""
    last = next((line["step"] for line in reversed(lines) if line["event"] == "step_acting"), "")
    if (record := steps.get(last)) and record.get("acted") and not record.get("finished"):
        record["receipt"] = "none"


def _today(line: _Line) -> _Line:
    return {"title": line.get("record", {}).get("title", "")} | line


def _fold_step(steps: dict[str, Any], line: _Line, version: int, *, rollable: bool) -> None:
    key = key_of(line.get("step", ""), line.get("host", ""))
    old, fields = steps.get(key, {}), line.get("record", {})
    match line["event"]:
        case "step_acting":
            if version == 1 and line["owns"]:
                doubt = "" if old.get("claim") else Doubt.UNFINISHED
                fields = {"claim": old.get("claim") or Claim.UNSURE, "doubt": doubt}
                fields["digests"] = unpack(line["target"])
            elif version == 1:
                fields = {"claim": Claim.FOUND}
            begun = {"acted": True, "finished": False, "resume": False, "rollable": rollable}
            prints = {
                "fingerprint": old.get("fingerprint") or line["fingerprint"],
                "attempt": line["fingerprint"],
            }
            fields = _IDLE | _UNCONFIRMED | begun | prints | {"identity": line["identity"]} | fields
        case "block_started":
            untried = old.get("untried", False) and old.get("receipt") == line["receipt"]
            fields = {"receipt": line["receipt"], "blocks_done": line["blocks_done"], "untried": untried}
        case "step_finished":
            if version == 1 and (old.get("claim") in (Claim.MADE, Claim.UNSURE) or line["by_hand"]):
                fields = {"claim": Claim.MADE, "doubt": ""}
            ended = {"acted": line["by_hand"] or old.get("acted", False), "finished": True, "resume": True}
            fields = _IDLE | ended | {"due": False, "fingerprint": line["fingerprint"]} | fields
        case "step_paused":
            fields = _IDLE | {"attempt": line["fingerprint"], "blocks_done": line["blocks_done"]}
        case "step_undone":
            old, fields = {}, {"identity": old.get("identity", "")}
        case "checked" if line.get("digest"):
            fields = {"rows": old.get("rows", {}) | {line["name"]: line["digest"]}}
        case "confirmed":
            fields = {"confirmed": line["fingerprint"], "confirmed_how": line["how"]}
        case "confirmation_lapsed":
            fields = {"confirmed": "", "confirmed_how": ""}
        case "once_passed":
            fields = {"once": old.get("once", {}) | {line["key"]: line["time"]}}
        case "once_lapsed":
            fields = {"once": {}}
    if fields:
        steps[key] = old | fields


def _fold_plan(books: Books, line: _Line, fold: Fold, started: _Line) -> None:
    state, steps, host = fold.state, books["steps"], line.get("host", "")
    match line["event"]:
        case "step_acting":
            state.acted_run = started.get("run", "")
            state.pending = {at: gate for at, gate in state.pending.items() if not gate.used}
        case "checkpoint_taken" if books.get("checkpoint", {}).get("run") != started["run"]:
            maps = {name: dict(getattr(state, name)) for name in ("resolved_inputs", "followed", "realized")}
            books["checkpoint"] = maps | {"run": started["run"], "steps": copy.deepcopy(steps)}
            for record in steps.values():
                record["rollable"] = False
        case "pass_started":
            books["in_pass"] = True
            for record in steps.values():
                record |= _UNCONFIRMED | {"due": True, "resume": False}
        case "steps_edited":
            books["steps"] = steps_of_format_1(line["steps"]) if started["format"] == 1 else line["steps"]
            books["outdated"] = books["outdated"] and not line.get("upgraded")
        case "removal_begun":
            state.checks[:], state.host_checks = [check.blank() for check in state.checks], {}
            for step in line["steps"]:
                steps[key_of(step, host)]["finished"] = False
        case "left_behind":
            for step in line["steps"]:
                why = line.get("why") or "a value that its undo reads has changed"
                entry = Leftover(step, line.get("title", ""), why, line["old_values"], host)
                if entry not in state.noted:
                    state.noted.append(entry)
                if line.get("afresh", True):
                    steps.pop(key_of(step, host), None)
        case "rolled_back":
            books |= {"steps": line["steps"], "checkpoint": {}, "in_pass": False}
            state.resolved_inputs, state.followed = line["resolved_inputs"], line["followed"]
            state.realized = line["realized"]
