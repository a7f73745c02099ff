"""Which checks fill which row of the check table."""

from collections.abc import Sequence
from typing import NamedTuple

from director.plan.model import Block, Record, Role, Step, StepKind


class Row(NamedTuple):
    name: str
    checks: tuple[Block, ...]
    # One check proves one row, so a further row in the same paragraph is a person's to confirm.
    needs_person: bool = False


def rows_of(step: Step, blocks: Sequence[Block], records: Sequence[Record]) -> list[Row]:
    """The rows that a step fills, given those of its blocks and records that are in active branches."""
    checks = [block for block in blocks if block.is_check]
    by_hand = not (step.blocks or step.call)
    rows, previous = [], 0
    for record in records:
        since = tuple(check for check in checks if previous < check.line < record.line)
        rows += [Row(name, since, by_hand or bool(since and index)) for index, name in enumerate(record.rows)]
        previous = record.line
    # Update and Teardown don't describe the plan as it stands, so they add no row of their own accord.
    unnamed = tuple(check for check in checks if check.role is not Role.REQUIRES)
    filled = any(row.checks or row.needs_person for row in rows)
    if step.id[0].isdigit() and not filled and (unnamed or (by_hand and step.kind is StepKind.NUMBERED)):
        rows.append(Row(step.title, unnamed, by_hand))
    return rows
