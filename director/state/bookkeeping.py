"""The part of Live State that is Director's alone, as JSON: one line a step, so that it diffs well."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from director.state.keys import At, split_key
from director.state.model import (
    Approval,
    Attempt,
    Checkpoint,
    LiveState,
    Pending,
    Place,
    Scope,
    Signature,
    StepRecord,
    Thing,
    Undo,
    WayBack,
)

Record = TypeVar(
    "Record",
    Approval,
    Attempt,
    Checkpoint,
    Pending,
    Place,
    Scope,
    Signature,
    StepRecord,
    Thing,
    Undo,
    WayBack,
)

_SCALARS = ("plan_id", "applied", "acted_run", "adopting", "updating", "outdated", "final_due")
_ON_ONE_LINE = (*_SCALARS, "counter", "live_at", "open_pass", "expected", "kept", "watched")
# The fields that hold other records, or a tuple of them.
_NESTED: dict[str, Any] = {
    "done": Attempt,
    "open": Attempt,
    "first": Attempt,
    "way_back": WayBack,
    "things": Thing,
    "undo": Undo,
    "signatures": Signature,
}
_encode = json.JSONEncoder(check_circular=False).encode


class Bookkeeper:
    """A long run is saved several times a second, so the line of a record that hasn't changed is kept."""

    def __init__(self) -> None:
        self._lines: dict[At, tuple[StepRecord, str, set[str]]] = {}

    def write(self, state: LiveState) -> str:
        lines = [self._line(*entry) for entry in state.records()]
        used = set[str]().union(*(keys for _, _, keys in lines))
        tables: dict[str, Mapping[Any, object]] = {
            "scopes": {key: as_fields(scope) for key, scope in state.scopes.items() if key in used},
            "places": {key: as_fields(place) for key, place in state.places.items() if key in used},
            "host_checks": state.host_checks,
            "pending": {at: as_fields(gate) for at, gate in state.pending.items()},
            "approvals": {wait: as_fields(approval) for wait, approval in state.approvals.items()},
            "checkpoint": as_fields(state.checkpoint) | {"number": state.checkpoint.number}
            if state.checkpoint
            else {},
        }
        if state.final_values:
            tables["final_values"] = state.final_values._asdict()
        parts = [f'"{name}": {_encode(value)}' for name in _ON_ONE_LINE if (value := getattr(state, name))]
        parts.append(_object("steps", [line for _, line, _ in lines]))
        parts += [
            _object(name, [_member(*it) for it in table.items()]) for name, table in tables.items() if table
        ]
        return "{\n" + ",\n".join(parts) + "\n}\n"

    def _line(self, at: At, record: StepRecord) -> tuple[StepRecord, str, set[str]]:
        known = self._lines.get(at)
        if known is None or known[0] is not record:
            known = self._lines[at] = record, _member(at, as_fields(record)), set(references(record))
        return known


def read_bookkeeping(text: str, state: LiveState) -> None:
    """Raises an error for anything that `write` could not have written."""
    data = json.loads(text)
    for name in _ON_ONE_LINE:
        setattr(state, name, like(getattr(state, name), data.get(name, getattr(state, name))))
    state.steps = records_from(data["steps"])
    state.scopes = {key: from_fields(Scope, scope) for key, scope in data.get("scopes", {}).items()}
    state.places = {key: from_fields(Place, place) for key, place in data.get("places", {}).items()}
    state.approvals = {wait: from_fields(Approval, it) for wait, it in data.get("approvals", {}).items()}
    read_shared(data, state)
    if "final_values" in data:
        state.final_values = from_fields(Checkpoint, data["final_values"])
    if "checkpoint" in data:
        state.checkpoint = from_fields(Checkpoint, data["checkpoint"])


def read_shared(data: Mapping[str, Any], state: LiveState) -> None:
    """The gates that wait, and each host's results."""
    pending = data.get("pending", {})
    state.pending = {split_key(key): from_fields(Pending, gate) for key, gate in pending.items()}
    state.host_checks = {
        name: {host: [str(observed), str(result)] for host, (observed, result) in hosts.items()}
        for name, hosts in data.get("host_checks", {}).items()
    }


def as_fields(record: Any) -> dict[str, Any]:
    """Those that differ from their default."""
    defaults, fields = record._field_defaults, {}
    for name, value in zip(record._fields, record, strict=True):
        if value != defaults[name]:
            if name in _NESTED:
                value = list(map(as_fields, value)) if type(value) is tuple else as_fields(value)
            fields[name] = value
    return fields


def from_fields(kind: type[Record], fields: Mapping[str, Any]) -> Record:
    defaults, values = kind._field_defaults, dict[str, Any]()
    for name, value in fields.items():
        default = defaults[name]
        if type(value) is type(default) and type(value) in (str, int, bool):
            values[name] = value
            continue
        nested = _NESTED.get(name)
        if type(default) is tuple:
            values[name] = tuple(from_fields(nested, it) if nested else like("", it) for it in value)
        else:
            values[name] = (
                from_fields(nested, value) if nested else like({} if default is None else default, value)
            )
    return kind(**values)


def fields_from(records: Mapping[At, StepRecord]) -> dict[str, dict[str, Any]]:
    return {str(at): as_fields(record) for at, record in records.items()}


def records_from(entries: Mapping[str, Any]) -> dict[At, StepRecord]:
    return {split_key(key): from_fields(StepRecord, fields) for key, fields in entries.items() if key}


def like(default: Any, value: Any) -> Any:
    texts = value.values() if isinstance(value, dict) else ()
    if not isinstance(value, type(default)) or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{value!r:.40} is no {type(default).__name__}")
    return value


def references(record: StepRecord) -> Iterator[str]:
    """The scopes and places that a record needs."""
    back = record.way_back or WayBack()
    for attempt in filter(None, (record.done, record.open, back.first, back.done)):
        yield attempt.scope
    for thing in (*record.things, *back.things):
        yield from (thing.scope, thing.place)


def _member(key: object, value: object) -> str:
    return f"  {_encode(str(key))}: {_encode(value)}"


def _object(name: str, members: list[str]) -> str:
    return f'"{name}": {{\n' + ",\n".join(members) + "\n}" if members else f'"{name}": {{}}'
