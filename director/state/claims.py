"""A plan's claims, for people to read."""

import re
from collections.abc import Container, Iterator

from director.state.keys import At, step_label
from director.state.model import LiveState, StepRecord, Thing

# Past this many, a step's entries in `left_behind` are counted and not listed.
_MOST_LEFT = 3


def shown_things(state: LiveState) -> Iterator[tuple[At, StepRecord, Thing]]:
    """In the order of the steps. What a step has found counts only if it holds nothing of its own."""
    for at, record in sorted(state.records(), key=lambda entry: _order(entry[0])):
        wanted = [thing for thing in record.things if not thing.left]
        yield from ((at, record, thing) for thing in [it for it in wanted if it.owned] or wanted[-1:])


def claim_lines(state: LiveState, only: Container[tuple[At, str]] | None = None) -> list[str]:
    """Hosts that share a claim are on one line. A step with two things shows the values of each."""
    lines: dict[tuple[str, str, str], list[str]] = {}
    for at, record, thing in shown_things(state):
        if only is None or (at, thing.id) in only:
            values = ", ".join(f"{name}={value}" for name, value in thing.shown.items())
            words = thing.claim_in_words + (f" ({values})" if values and len(record.things) > 1 else "")
            lines.setdefault((at.step, record.title, words), []).append(at.host)
    return [f"{step_label(step, title, hosts)}: {words}" for (step, title, words), hosts in lines.items()]


def left_behind_lines(state: LiveState) -> list[str]:
    by_step: dict[str, list[str]] = {}
    for entry in state.left_behind:
        by_step.setdefault(step_label(entry.step, entry.title, [entry.host]), []).append(str(entry))
    lines = []
    for label, entries in by_step.items():
        earlier = len(entries) - _MOST_LEFT
        lines += [f"{label}: {earlier:,} earlier, which Live State lists"] if earlier > 1 else []
        lines += entries[-_MOST_LEFT:] if earlier > 1 else entries
    return lines


def _order(at: At) -> tuple[list[tuple[int, str]], str]:
    parts = re.findall(r"(\d*)(\D*)", at.step)
    return [(int(number) if number else 10**9, rest) for number, rest in parts if number or rest], at.host
