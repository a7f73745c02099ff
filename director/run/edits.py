"""Keeping each record and each `undoes` with its step, since plans are edited and renumbered between runs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from director.common.text import digest
from director.plan import ids
from director.plan.model import DELETED, Block, Plan, Role, Step
from director.state.keys import At
from director.state.model import Left, LiveState, StepRecord


class Edits:
    """How the plan as it is written has moved from its record. It runs nothing."""

    def __init__(self, written: Plan, state: LiveState) -> None:
        self.written, self._state = written, state
        # A used plan's steps count as its own, by their ids less any item: `2[].1` for `2[crm].1`.
        plans = written, *written.used
        self._steps = {step.id: step for plan in plans for step in plan.steps}
        self._teardown = written.whole_teardown
        self._undos = [*self._teardown, *(part for plan in plans for part in plan.rollback)]
        self._headings = [it for it in self._undos if it.undoes and ".step" not in it.id]
        self._names: dict[str, tuple[str, str]] = {}
        self.moves = self._find_moves()
        # For a heading that was not renumbered with its steps: each number in it, and the step's id now.
        self.renumbered: dict[Step, dict[str, str]] = {}
        for at, record in state.records():
            self._follow_headings(ids.without_items(at.step), record)

    def followed(self) -> Plan:
        """The plan, with each such heading naming the step that it was written for."""

        def follow(parts: tuple[Step, ...]) -> tuple[Step, ...]:
            return tuple(
                replace(it, undoes=self._undone_by(it)) if it in self.renumbered else it for it in parts
            )

        def in_plan(plan: Plan) -> Plan:
            steps = tuple(
                replace(it, call=it.call._replace(plan=in_plan(it.call.plan)))
                if it.call and it.call.plan
                else it
                for it in plan.steps
            )
            return replace(plan, steps=steps, teardown=follow(plan.teardown), rollback=follow(plan.rollback))

        return in_plan(self.written) if self.renumbered else self.written

    def names_of(self, step: Step) -> tuple[str, str]:
        """Its identity, and the keys of the headings that undo it."""
        name = ids.without_items(step.id)
        if name not in self._names:
            parts = self._parts.get(name, ())
            undo = (block for part, _ in parts if part.id.startswith("teardown") for block in part.blocks)
            keys = (f"{_key(part)}:{number}" for part, number in parts if ".step" not in part.id)
            self._names[name] = _identity(step, undo), " ".join(keys)
        return self._names[name]

    def moved(self, step_id: str) -> str:
        """The id that a record's step has now."""
        new = self.moves.get(ids.without_items(step_id))
        return ids.with_items(new, ids.items_in(step_id)) if new else step_id

    def moved_values(self, values: Mapping[str, str]) -> dict[str, str]:
        """A call's values go by its step's id, so they move with it."""
        calls = {old: new for old, new in self.moves.items() if new in self._steps and self._steps[new].call}
        stay, moved = {}, {}
        for key, value in values.items():
            bare = ids.without_items(key)
            old = max((it for it in calls if bare.startswith((f"{it}.", f"{it}[]."))), key=len, default="")
            if old and calls[old] != old:
                moved[ids.with_items(calls[old] + bare[len(old) :], ids.items_in(key))] = value
            else:
                stay[key] = value
        return stay | moved

    def records(self, state: LiveState) -> dict[At, StepRecord]:
        """Each under the id that its step has now."""
        steps, taken = self._steps, set(self.moves.values())
        owners = {owner for numbers in self.renumbered.values() for owner in numbers.values()}
        records = {}
        for at, record in state.records():
            old = ids.without_items(at.step)
            name = self.moves.get(old, old)
            if old not in self.moves and name in taken:
                continue
            if name in steps and old in self.moves:
                identity, undos = self.names_of(steps[name])
                things = (it._replace(left="") if it.left == Left.DELETED else it for it in record.things)
                record = record._replace(
                    title=steps[name].title, identity=identity, undos=undos, things=tuple(things)
                )
            elif name.startswith(DELETED) and not (record.things or name in owners):
                continue
            records[At(self.moved(at.step), at.host)] = record._replace(misnumbered=name in owners)
        return records

    def _find_moves(self) -> dict[str, str]:
        known = {
            ids.without_items(at.step): record.identity
            for at, record in self._state.records()
            if record.identity
        }
        if not known:
            return {}
        undos: dict[str, list[Block]] = {}
        for part in self._teardown:
            for number in part.undoes:
                undos.setdefault(number, []).extend(part.blocks)
        now = {step.id: _identity(step, undos.get(step.id, ())) for step in self._steps.values()}
        # An item can't be given to a record that has none.
        moves = {
            old: new for old, new in _match_by_call(known, now).items() if old.count("[]") == new.count("[]")
        }
        taken = set(moves.values())
        for old in [old for old in known if old not in moves]:
            stays = (
                old in now and old not in taken and bool({*known[old].split()} & {*now[old].split()} - {"-"})
            )
            moves[old] = old if stays or old.startswith(DELETED) else f"{DELETED}{old}.{known[old][:6]}"
        return moves

    def _follow_headings(self, old: str, record: StepRecord) -> None:
        owner = self.moves.get(old, old)
        for key in record.undos.split():
            body, undoes, title, number = (
                [*key.split(":"), "", old][:4] if key.count(":") < 3 else key.split(":")
            )
            if number == owner:
                continue
            keys = {part: _key(part).split(":") for part in self._headings}
            alike = [part for part, it in keys.items() if it[0] == body]
            # A heading whose commands were edited is known by its title, unless the step has gone.
            if not alike and not owner.startswith(DELETED):
                alike = [part for part, it in keys.items() if it[2] == title]
            # Two undos may be alike, and then the step has its own, which names it.
            if not any(owner in part.undoes and keys[part][1] != undoes for part in alike):
                for part in (part for part in alike if keys[part][1] == undoes):
                    self.renumbered.setdefault(part, {})[number] = owner

    def _undone_by(self, part: Step) -> tuple[str, ...]:
        return tuple(self.renumbered.get(part, {}).get(number, number) for number in part.undoes)

    @cached_property
    def _parts(self) -> dict[str, list[tuple[Step, str]]]:
        """By step: the parts that undo it, each with the number that it calls it by."""
        found: dict[str, list[tuple[Step, str]]] = {}
        for part in self._undos:
            for number, owner in zip(part.undoes, self._undone_by(part), strict=True):
                found.setdefault(owner, []).append((part, number))
        return found


def _identity(step: Step, undo: Iterable[Block]) -> str:
    """Digests of its title, actions, undo and observe blocks. Any one shows that it is the same step."""
    actions, observes = (
        _words(b for b in step.blocks if b.role is role) for role in (Role.ACTION, Role.OBSERVE)
    )
    if step.call:
        actions = [[step.call.file, *map(str, step.call.given.items())]]
    return " ".join(
        digest(part, 6) if part else "-" for part in (step.title, actions, _words(undo), observes)
    )


def _key(part: Step) -> str:
    """Digests of a heading's title and commands, of the steps that it names, and of its title alone."""
    title = part.title.partition("(")[0]
    return f"{digest((title, _words(part.blocks)), 6)}:{digest(part.undoes, 4)}:{digest(title, 4)}"


def _words(blocks: Iterable[Block]) -> list[list[str]]:
    return [[*block.code.split(), *(block.write[:1] if block.write else ())] for block in blocks]


def _match_by_call(known: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """Two calls of one plan have steps that are alike, so a call's records go where the call has gone."""
    moves, settled = _match(known, now), dict[str, str]()
    # Only the steps of a used plan have a dot in their ids.
    calls = {name.rpartition(".")[0].removesuffix("[]") for name in known}
    for call in sorted(calls & known.keys(), key=len):
        new = settled.get(call) or moves.get(call)
        old_steps = _steps_in(call, known)
        if new and old_steps:
            new_steps = _steps_in(new, now)
            inner = _match(
                {it: known[name] for it, name in old_steps.items()},
                {it: now[name] for it, name in new_steps.items()},
            )
            settled |= {old_steps[old]: new_steps[it] for old, it in inner.items()}
    taken = set(settled.values())
    return {old: new for old, new in moves.items() if new not in taken} | settled


def _steps_in(call: str, names: Iterable[str]) -> dict[str, str]:
    """The ids of a call's steps, by their numbers in it."""
    found = (re.fullmatch(rf"{re.escape(call)}(?:\[\])?\.([^.]+)", it) for it in names if it.startswith(call))
    return {it[1]: it[0] for it in found if it}


def _match(known: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    moves = {name: name for name, identity in known.items() if now.get(name) == identity}
    # By the whole identity; then by title, actions, observe blocks and undo.
    for part in (slice(None), slice(0, 1), slice(1, 2), slice(3, 4), slice(2, 3)):
        lost = [name for name in known if name not in moves]
        if not lost:
            break
        taken = set(moves.values())
        free = _unique(
            (" ".join(identity.split()[part]), name) for name, identity in now.items() if name not in taken
        )
        # A step that is in the plan comes before one that was deleted from it.
        for name in sorted(lost, key=lambda name: name.startswith(DELETED)):
            # An undo that kept its number says nothing of the other step that has that number now.
            if part.start == 2 and name.startswith(DELETED):
                continue
            if new := free.pop(" ".join(known[name].split()[part]), None):
                moves[name] = new
    return moves


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    listed = list(pairs)
    counts = Counter(key for key, _ in listed)
    return {key: value for key, value in listed if key not in ("", "-") and counts[key] == 1}
