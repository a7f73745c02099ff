"""The older bookkeeping. Format 1's is brought to the shape of format 2's, and that is converted."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from director.plan.model import DELETED
from director.state.bookkeeping import like, read_shared
from director.state.fields import RETIRED_KEY, texts_of
from director.state.keys import split_key
from director.state.model import (
    Attempt,
    Checkpoint,
    Claim,
    Doubt,
    Left,
    LiveState,
    Phase,
    Scope,
    StepRecord,
    Thing,
    WayBack,
)
from director.state.yaml_block import YamlBlock, entries

Books = dict[str, Any]

# Format 1 kept two flags as entries of `steps`.
FLAGS = {"applied-by-another-tool": "adopting", "update.from-live": "updating"}
# Attempts had no numbers. Those of a run that has yet to end well get the later one.
EARLIER, LATER = 1, 2


def read(yaml: YamlBlock, text: str, state: LiveState) -> Books | None:
    """Fill in the state's bookkeeping. Returns what was read, or None if Director has never run the plan."""
    if text:
        books: Books = json.loads(text)
        read_shared(books, state)
    elif RETIRED_KEY in yaml.entries:
        listed = entries(yaml.value(RETIRED_KEY))
        books = {flag: True for key, flag in FLAGS.items() if key in listed} | {"outdated": True}
        steps = {key: node for key, (_, node) in listed.items() if key and isinstance(node.value, list)}
        books["steps"] = steps_of_format_1({key: texts_of(node) for key, node in steps.items()})
    else:
        return None
    for name in ("plan_id", "applied", "acted_run", "adopting", "updating"):
        setattr(state, name, like(getattr(state, name), books.get(name, getattr(state, name))))
    convert(books, state)
    return books


def digests(books: Books | None, state: LiveState, misplaced: int) -> list[str]:
    """What an older journal calls this state. Format 1 was blind to ledger rows in the check table."""
    books = books or {"steps": {}}
    steps = [
        f"{key} {bool(it.get('acted'))} {bool(it.get('finished'))}" for key, it in books["steps"].items()
    ]
    steps += [f"{key} False False" for key, flag in FLAGS.items() if books.get(flag)]
    head = str(state.status), state.last_action, sorted(state.realized.items()), sorted(steps)
    counts = len(state.ledger), len(state.ledger) - misplaced
    return [hashlib.sha256(ascii((*head, count)).encode()).hexdigest()[:16] for count in counts]


def steps_of_format_1(steps: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {key: _of_format_1(fields) for key, fields in steps.items() if key not in FLAGS}


def unpack(text: str) -> dict[str, str]:
    return dict(entry.partition("@")[::2] for entry in text.split())


def convert(books: Books, state: LiveState) -> None:
    state.outdated = 1 if books.get("outdated") else 2
    state.counter, state.live_at, state.open_pass = LATER, EARLIER, LATER if books.get("in_pass") else 0
    before = books.get("checkpoint")
    state.checkpoint, state.steps = None, {}
    if before:
        maps = (like({}, before[name]) for name in ("resolved_inputs", "followed", "realized"))
        state.checkpoint = Checkpoint(EARLIER, *maps)
    for key, old in books["steps"].items():
        record = _record(old, state, state.resolved_inputs)
        if before and old.get("rollable"):
            earlier = _record(before["steps"].get(key, {}), state, before["resolved_inputs"])
            first = (record.open or record.done or Attempt())._replace(phase="", receipt="", blocks_done=0)
            record = record._replace(way_back=WayBack(first, earlier.done, earlier.things))
            if not earlier.things or old.get("values") != before["steps"][key].get("values"):
                record = record._replace(things=tuple(it._replace(number=LATER) for it in record.things))
        if key.startswith(DELETED):
            record = _deleted(record, state)
        if key and record != StepRecord():
            state.steps[split_key(key)] = record


def _of_format_1(fields: Mapping[str, Any]) -> dict[str, Any]:
    """It packed several values into one string, and its only claim was `acted`."""
    acted, finished, resume = (fields.get(name) in (True, "true") for name in ("acted", "finished", "resume"))
    fingerprint = fields.get("fingerprint", "")
    blocks_done, _, attempt = fields.get("paused", "").partition(" ")
    # A step with a fingerprint that hadn't `acted` was redone on something that it had found.
    claim = (Claim.MADE if finished else Claim.UNSURE) if acted else Claim.FOUND if fingerprint else ""
    return {
        "claim": claim,
        "doubt": Doubt.UNFINISHED if claim == Claim.UNSURE else "",
        "acted": acted,
        "finished": finished,
        "resume": resume,
        "fingerprint": fingerprint,
        "identity": fields.get("identity", ""),
        "digests": unpack(fields.get("target", "")),
        "attempt": attempt,
        "blocks_done": int(blocks_done) if blocks_done.isdecimal() else 0,
        "confirmed": fields.get("confirmed", ""),
        "once": unpack(fields.get("once", "")),
    }


def _record(old: Mapping[str, Any], state: LiveState, inputs: Mapping[str, str]) -> StepRecord:
    def field(name: str, default: Any = "") -> Any:
        return like(default, old.get(name, default))

    # Until completion, `hidden` has format 1's digests, and `folder` the plan's own at the time.
    values = dict(field("values", {}))
    scope = Scope(dict(inputs), folder=values.pop(".", ""), variables=values, hidden=field("digests", {}))
    key = hashlib.sha256(ascii(scope).encode()).hexdigest()[:10]
    state.scopes[key] = scope
    finished, things = field("finished", False), ()
    if field("claim") and not field("repeatable", False):
        things = (
            Thing(
                key[:4],
                field("claim"),
                field("doubt"),
                EARLIER,
                key,
                shown=values,
                seen=finished,
                making=bool(field("receipt")),
            ),
        )  # type: ignore[assignment]
    recent = field("resume", False) or field("rollable", False) or not finished
    attempt = Attempt(
        LATER if recent else EARLIER, field("fingerprint"), scope=key, thing=key[:4] if things else ""
    )
    done, unfinished = attempt if finished else None, None
    if field("acted", False) and not finished:
        latest = field("attempt") or attempt.fingerprint
        done = attempt._replace(number=EARLIER) if latest != attempt.fingerprint else None
        unfinished = attempt._replace(
            fingerprint=latest,
            phase=_phase(old),
            blocks_done=field("blocks_done", 0),
            receipt=field("receipt"),
        )
    if done and field("due", False):
        done = done._replace(number=EARLIER)
    return StepRecord(
        *(field("title"), field("identity"), field("undos")),
        done=done,
        open=unfinished,
        things=things,
        passed=0 if field("due", False) or not finished else state.open_pass,
        confirmed=field("confirmed"),
        confirmed_how=field("confirmed_how"),
        once=field("once", {}),
        rows=field("rows", {}),
    )


def _phase(old: Mapping[str, Any]) -> str:
    if old.get("receipt"):
        return Phase.STARTING if old.get("untried") else Phase.RUNNING
    if old.get("cut"):
        return Phase.UNKNOWN
    return Phase.PAUSED if old.get("blocks_done") else Phase.FAILED


def _deleted(record: StepRecord, state: LiveState) -> StepRecord:
    """Its entry in `left_behind` comes to stand for its thing."""
    entry = next((it for it in state.noted if (it.why, it.title) == (Left.DELETED, record.title)), None)
    things = (thing for thing in record.things if thing.owned)
    left = (it._replace(left=Left.DELETED, shown=entry.values if entry else it.shown) for it in things)
    return record._replace(things=tuple(left))
