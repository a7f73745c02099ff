"""The ids of a used plan's steps: `2.1`, and under a list `2[crm].1`.

In the plan as it is read, an item's place is empty: `2[].1`.
"""

import re

from director.plan.model import DELETED

_ITEM = re.compile(r"\[([^\[\]]*)\]")
_LEAD = re.compile(rf"{re.escape(DELETED)}|(?:teardown|rollback)\.(?:step)?")


def within(prefix: str, step_id: str) -> str:
    """The id that a used plan's step or undo has in the call with this prefix."""
    if step_id in ("teardown", "rollback"):
        step_id += ".0"
    lead = _LEAD.match(step_id)
    at = lead.end() if lead else 0
    return step_id[:at] + prefix + step_id[at:]


def is_within(prefix: str | tuple[str, ...], step_id: str) -> bool:
    return _bare(step_id).startswith(prefix)


def outermost(step_id: str) -> str:
    """`2[crm]` of `2[crm].1`, which all the ids of one call share."""
    found = re.match(r"[^.\[]*(?:\[[^\[\]]*\])?", _bare(step_id))
    return found[0] if found else ""


def items_in(step_id: str) -> list[str]:
    return _ITEM.findall(step_id)


def without_items(step_id: str) -> str:
    return _ITEM.sub("[]", step_id) if "[" in step_id else step_id


def with_items(step_id: str, items: list[str]) -> str:
    """Fill its first empty places."""
    for item in items:
        step_id = step_id.replace("[]", f"[{item}]", 1)
    return step_id


def _bare(step_id: str) -> str:
    lead = _LEAD.match(step_id)
    return step_id[lead.end() :] if lead else step_id
