"""A record as git holds it: which part of a file it is, and whether two versions of it differ."""

from collections import Counter
from dataclasses import replace

from director.git.merge import merge
from director.plan.diagnostics import Refusal
from director.plan.sections import Kind, read_sections
from director.plan.source import Source
from director.state.model import BLANK, LiveState
from director.state.section import StateSection


def with_record_of(other: bytes, text: bytes) -> bytes:
    """`text`, with the Live State that `other` has. Nothing else comes along."""
    source, target = Source("", other), Source("", text)
    taken, lines = _record_lines(source), list(target.raw_lines)
    replaced = _record_lines(target)
    record = source.raw_lines[taken]
    if record and not lines[replaced]:
        # As a first run adds it.
        record = [target.newline * (1 if lines and lines[-1].endswith(("\n", "\r")) else 2), *record]
    elif record and lines[replaced.stop :] and not record[-1].endswith(("\n", "\r")):
        record[-1] += target.newline
    lines[replaced] = record
    return target.encode(lines)


def is_record_change(old: bytes | None, new: bytes | None) -> bool:
    """Whether a file has changed in its Live State alone, or is an environment's new record."""
    if not old or not new:
        return b"**Instance of**" in (new or b"")
    try:
        return with_record_of(new, old) == new
    except Refusal:
        return False


def is_news(old: bytes | None, new: bytes) -> bool:
    """A run that found things as they were leaves new times, and its checks' output may hold some too."""
    return _timeless(_state(old)) != _timeless(_state(new))


def rebased(base: bytes | None, ours: bytes, theirs: bytes | None) -> bytes | None:
    """Their file, with what our record has gained since `base`. None if only a person can merge them."""
    if theirs is None:
        return ours if base is None else None
    before, mine, other = (Counter(_state(data).ledger) for data in (base, ours, theirs))
    if before <= other <= mine:
        # They have no run that we lack, as when an earlier push of ours is all that has changed there.
        return with_record_of(ours, theirs)
    merged = merge(with_record_of(base, theirs) if base else b"", with_record_of(ours, theirs), theirs)
    return merged.data if merged.clean else None


def _record_lines(source: Source) -> slice:
    found = (slice(it.line - 1, it.end) for it in read_sections(source) if it.kind is Kind.LIVE_STATE)
    return next(found, slice(len(source.raw_lines), None))


def _state(data: bytes | None) -> LiveState:
    if not data:
        return LiveState()
    source = Source("", data)
    return StateSection(source, read_sections(source)).state


def _timeless(state: LiveState) -> LiveState:
    return replace(
        state,
        last_action=BLANK,
        last_verified=BLANK,
        checks=[check._replace(observed=BLANK) for check in state.checks],
        host_checks={
            name: {host: seen[1:] for host, seen in hosts.items()}
            for name, hosts in state.host_checks.items()
        },
    )
