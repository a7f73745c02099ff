"""Merging two clones' copies of a plan.

Live State is settled first and put in all three versions alike, so git merges only what people wrote.
"""

import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from director.common.errors import DirectorError
from director.plan.diagnostics import Refusal
from director.plan.model import DELETED
from director.plan.sections import read_sections
from director.plan.source import Source
from director.state.keys import At
from director.state.ledger import signed_by
from director.state.model import BLANK, LedgerRow, LiveState, Pending, StepRecord
from director.state.section import StateSection


class Merged(NamedTuple):
    data: bytes
    clean: bool
    both_acted: bool = False


def merge(base: bytes, ours: bytes, theirs: bytes) -> Merged:
    """A file that is no plan, or whose record only one side has changed, is merged as git would."""
    try:
        sections = [_read(data) for data in (base, ours, theirs)]
        before, mine, other = (section.state for section in sections)
        if before in (mine, other) or not (sections[1].exists and sections[2].exists):
            return _merge_text(base, ours, theirs)
        ledger = _ledger(sections)

        def keeping(kept: LiveState, lost: LiveState) -> Merged:
            # Both sides' ledger rows stay, so the signatures that they name must.
            state = replace(_with_rows_of(lost, kept, before), approvals=lost.approvals | kept.approvals)
            return _merge_text(*(_holding(section, state, ledger) for section in sections))

        acted = [side for side in (mine, other) if _acts(side) != _acts(before)]
        if len(acted) == 2 and _acts(mine) != _acts(other):
            sides = (
                keeping(_with_things_of(*pair, before), pair[0]).data
                for pair in ((other, mine), (mine, other))
            )
            return Merged(_conflict(*sides), False, True)
        kept = acted[0] if len(acted) == 1 else max(mine, other, key=_last_written)
        lost = other if kept is mine else mine
        pending = kept.pending if acted else _pending(before, kept, lost)
        signed = {
            at: _signed_by_both(gate, lost.pending.get(at), kept.pending.get(at))
            for at, gate in pending.items()
        }
        return keeping(replace(kept, pending=signed), lost)
    except Refusal:
        return _merge_text(base, ours, theirs)


def _read(data: bytes) -> StateSection:
    source = Source("", data)
    return StateSection(source, read_sections(source))


def _acts(state: LiveState) -> tuple[str, Counter[LedgerRow]]:
    """A step that a person did by hand is in the ledger alone."""
    return state.acted_run, Counter(row for row in state.ledger if row.acted != BLANK)


def _last_written(state: LiveState) -> str:
    times = (state.last_verified, *(row.time for row in state.ledger))
    return max((time for time in times if time[:1].isdigit()), default="")


def _pending(before: LiveState, kept: LiveState, lost: LiveState) -> dict[At, Pending]:
    """A gate that one side has reached or approved must outlast the other side's later `verify`."""
    pending = dict(kept.pending)
    for key, gate in lost.pending.items():
        old, own = before.pending.get(key), kept.pending.get(key)
        unanswered = own and own.digest == gate.digest and not (own.given or own.signatures)
        if gate != old and (own == old or unanswered):
            pending[key] = gate
    return pending


def _signed_by_both(one: Pending, *sides: Pending | None) -> Pending:
    """People may sign in their own clones at once, or while another run comes to the same wait."""
    theirs = {it for side in sides if side and side.wait == one.wait for it in side.signatures}
    if theirs <= set(one.signatures):
        return one
    both = sorted(theirs, key=lambda it: (it.time, it))
    signatures = tuple({it.signer: it for it in both}.values())
    given = signed_by(signatures) if len(signatures) >= one.needed else ""
    expires = min((it.expires for it in signatures if it.expires), default="")
    return one._replace(signatures=signatures, given=given, expires=expires)


def _with_things_of(lost: LiveState, kept: LiveState, before: LiveState) -> LiveState:
    """Whichever side a person keeps, what the other side made stays claimed, and is named."""
    known = {(at.host, thing.id) for state in (kept, before) for at, _, thing in state.things()}
    steps = dict(kept.steps or {})
    for at, record, thing in lost.things():
        if thing.owned and (at.host, thing.id) not in known:
            own = steps.get(at) or StepRecord(record.title, record.identity, record.undos)
            # The number may be another step's on this side.
            if not {*own.identity.split()} & {*record.identity.split()} - {"-"} and own.identity:
                at = At(f"{DELETED}{at.step}.{record.identity[:6]}", at.host)
                own = steps.get(at) or StepRecord(record.title, record.identity, record.undos)
            left = thing._replace(left="it was made by a run that a merge set aside", making=False, number=0)
            steps[at] = own._replace(things=(left, *own.things))
    noted = kept.noted + [entry for entry in lost.noted if entry not in (*kept.noted, *before.noted)]
    return replace(
        kept, steps=steps, noted=noted, scopes=lost.scopes | kept.scopes, places=lost.places | kept.places
    )


def _with_rows_of(lost: LiveState, kept: LiveState, before: LiveState) -> LiveState:
    """A check row that only the other side has added stays, but its result is not this state's."""
    known = {check.name for check in (*kept.checks, *before.checks)}
    return replace(kept, checks=kept.checks + [it.blank() for it in lost.checks if it.name not in known])


def _ledger(sections: Sequence[StateSection]) -> list[str]:
    """The table's lines, each as it was written. The new rows of both sides come in the order of time."""
    tables = [section.source.lines[section.ledger_lines] for section in sections]
    before, mine, other = (Counter(table[2:]) for table in tables)
    # Two clones can make the very same row, as one user who verifies in both in one second does.
    room, rows = (mine & other & before) + ((mine - before) | (other - before)), []
    for row in [*tables[0][2:], *sorted([*tables[1][2:], *tables[2][2:]], key=lambda row: row[:22])]:
        room[row] -= 1
        if room[row] >= 0:
            rows.append(row)
    head = max((table[:2] for table in tables if table), key=lambda head: head[0].count("|"), default=[])
    return head + rows


def _holding(section: StateSection, state: LiveState, ledger: list[str]) -> bytes:
    if not section.source.text:
        return b""
    # Any row will do to make a table where there is none.
    rows = section.state.ledger or ([LedgerRow(*[BLANK] * 6)] if ledger else [])
    spliced = _read(section.splice(replace(state, ledger=rows)))
    lines = list(spliced.source.raw_lines)
    lines[spliced.ledger_lines] = [line + spliced.source.newline for line in ledger]
    return spliced.source.encode(lines)


def _conflict(ours: bytes, theirs: bytes) -> bytes:
    """One pair of marks around all that differs, so that nobody keeps half of each record."""
    mine, other = ours.splitlines(keepends=True), theirs.splitlines(keepends=True)
    start = _alike(mine, other)
    end = _alike(mine[start:][::-1], other[start:][::-1])
    sides = (b"".join(lines[start : len(lines) - end]) for lines in (mine, other))
    marked = b"<<<<<<< ours\n%b=======\n%b>>>>>>> theirs\n" % tuple(sides)
    return b"".join([*mine[:start], marked, *mine[len(mine) - end :]])


def _alike(one: list[bytes], other: list[bytes]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(one), len(other)))


def _merge_text(base: bytes, ours: bytes, theirs: bytes) -> Merged:
    with TemporaryDirectory() as folder:
        versions = {"ours": ours, "base": base, "theirs": theirs}
        for name, data in versions.items():
            Path(folder, name).write_bytes(data)
        labels = [word for name in versions for word in ("-L", name)]
        paths = [Path(folder, name) for name in versions]
        done = subprocess.run(["git", "merge-file", "--stdout", *labels, *paths], capture_output=True)
    # Up to 127, its exit code counts the conflicts.
    if not 0 <= done.returncode <= 127:
        raise DirectorError(f"git can't merge this file: {done.stderr.decode(errors='replace').strip()}")
    return Merged(done.stdout, clean=not done.returncode)
