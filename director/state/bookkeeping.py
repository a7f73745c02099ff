"""The part of Live State that is Director's alone, as JSON: one line a step, so that it diffs well."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from director.state.model import Checkpoint, Claim, Doubt, Leftover, LiveState, Pending, StepRecord

Fields = TypeVar("Fields", StepRecord, Pending, Leftover)

_SCALARS = ("plan_id", "applied", "acted_run", "adopting", "updating", "in_pass", "outdated")
_encode = json.JSONEncoder(check_circular=False).encode


class Bookkeeper:
    """A long run is saved several times a second, so the line of a record that hasn't changed is kept."""

    def __init__(self) -> None:
        self._lines: dict[str, tuple[StepRecord, str]] = {}

    def write(self, state: LiveState) -> str:
        parts = [f'"{name}": {_encode(value)}' for name in _SCALARS if (value := getattr(state, name))]
        parts.append(_object("steps", [self._line(*entry) for entry in (state.steps or {}).items()]))
        pending = {key: set_fields(gate) for key, gate in state.pending.items()}
        for name, entries in (("host_checks", state.host_checks), ("pending", pending)):
            if entries:
                parts.append(_object(name, [_member(*entry) for entry in entries.items()]))
        if before := state.checkpoint:
            fields = vars(before) | {
                "left_behind": list(map(set_fields, before.left_behind)),
                "steps": fields_from(before.steps),
            }
            parts.append(_object("checkpoint", [_member(*entry) for entry in fields.items()]))
        return "{\n" + ",\n".join(parts) + "\n}\n"

    def _line(self, key: str, record: StepRecord) -> str:
        known = self._lines.get(key)
        if known is None or known[0] is not record:
            known = self._lines[key] = record, _member(key, set_fields(record))
        return known[1]


def read_bookkeeping(text: str, state: LiveState) -> None:
    """Raises ValueError for anything that `write` could not have written."""
    try:
        data = json.loads(text)
        for name in _SCALARS:
            setattr(state, name, _like(getattr(state, name), data.get(name, getattr(state, name))))
        state.steps = records_from(data["steps"])
        state.pending = {key: from_fields(Pending, gate) for key, gate in data.get("pending", {}).items()}
        state.host_checks = {
            name: {host: [str(observed), str(result)] for host, (observed, result) in hosts.items()}
            for name, hosts in data.get("host_checks", {}).items()
        }
        if before := data.get("checkpoint"):
            maps = (_like({}, before[name]) for name in ("resolved_inputs", "followed", "realized"))
            inputs, followed, realized = maps
            leftovers = [from_fields(Leftover, entry) for entry in before["left_behind"]]
            steps = records_from(before["steps"])
            state.checkpoint = Checkpoint(before["run"], inputs, followed, realized, leftovers, steps)
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"it has the wrong shape ({error})") from None


def set_fields(value: StepRecord | Pending | Leftover) -> dict[str, Any]:
    """Those that aren't empty; an empty one reads back as its default."""
    defaults = value._field_defaults
    return {
        name: part for name, part in zip(value._fields, value, strict=True) if part or name not in defaults
    }


def from_fields(kind: type[Fields], fields: Mapping[str, Any]) -> Fields:
    defaults = kind._field_defaults
    return kind(**{name: _like(defaults.get(name, ""), value) for name, value in fields.items()})


def from_format_1(fields: Mapping[str, Any]) -> StepRecord:
    """Format 1 packed several values into one string, and its only claim was `acted`."""
    acted, finished = (fields.get(name) in (True, "true") for name in ("acted", "finished"))
    fingerprint = fields.get("fingerprint", "")
    blocks_done, _, attempt = fields.get("paused", "").partition(" ")
    # A step with a fingerprint that hadn't `acted` was redone on something that it had found.
    claim = (Claim.MADE if finished else Claim.UNSURE) if acted else Claim.FOUND if fingerprint else ""
    return StepRecord(
        claim=claim,
        doubt=Doubt.UNFINISHED if claim == Claim.UNSURE else "",
        acted=acted,
        finished=finished,
        fingerprint=fingerprint,
        identity=fields.get("identity", ""),
        digests=unpack(fields.get("target", "")),
        resume=fields.get("resume") in (True, "true"),
        attempt=attempt,
        blocks_done=int(blocks_done) if blocks_done.isdecimal() else 0,
        confirmed=fields.get("confirmed", ""),
        once=unpack(fields.get("once", "")),
    )


def unpack(text: str) -> dict[str, str]:
    return dict(entry.partition("@")[::2] for entry in text.split())


def fields_from(records: Mapping[str, StepRecord]) -> dict[str, dict[str, Any]]:
    return {key: set_fields(record) for key, record in records.items()}


def records_from(entries: Mapping[str, Any]) -> dict[str, StepRecord]:
    return {key: from_fields(StepRecord, fields) for key, fields in entries.items() if key}


def _like(default: Any, value: Any) -> Any:
    texts = value.values() if isinstance(value, dict) else ()
    if not isinstance(value, type(default)) or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{value!r:.40} is no {type(default).__name__}")
    return value


def _member(key: str, value: object) -> str:
    return f"  {_encode(key)}: {_encode(value)}"


def _object(name: str, members: list[str]) -> str:
    return f'"{name}": {{\n' + ",\n".join(members) + "\n}" if members else f'"{name}": {{}}'
