"""What a step's name on the command line stands for: `2`, one item `2[crm]`, or a used plan's step `2.1`.

A name that leaves an item out, as `2.1` does under a list, stands for every item.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from director.plan.model import Plan, Step
from director.run.ports import Options


def is_name(name: str, steps: Iterable[Step], *, of_item: bool) -> bool:
    """`steps` are as the plan was read. `of_item` lets the name end in one."""
    item = r"(?:\[[^\[\]]+\])?"
    for step in steps:
        if name[:1] == step.id[:1]:
            pattern = item.join(map(re.escape, step.id.split("[]")))
            if re.fullmatch(pattern + (item if step.each and (of_item or step.call) else ""), name):
                return True
    return False


def chosen_steps(plan: Plan, options: Options) -> list[Step]:
    """Those that `--only`, `--from` and `--skip` leave in, whole or in part."""
    steps = plan.steps
    start = next((at for at, step in enumerate(steps) if options.start and _parts([options.start], step)), 0)
    return [
        step
        for step in steps[start:]
        if step.id not in options.skip and (not options.only or _parts(options.only, step))
    ]


def taken_in_part(plan: Plan, options: Options) -> list[Step]:
    names = [*options.only, *options.skip, *filter(None, [options.start])]
    divisible = (step for step in plan.steps if step.each or step.call)
    return [step for step in divisible if any(item or rest for item, rest in _parts(names, step))]


def is_chosen(options: Options, step: Step, item: str) -> bool:
    """Whether the command takes this item of a step that it takes."""
    if f"{step.id}[{item}]" in options.skip:
        return False
    return not options.only or any(named in ("", item) for named, _ in _parts(options.only, step))


def items_named(options: Options, step: Step) -> set[str]:
    names = *options.only, *options.skip, *options.redo
    return {item for item, _ in _parts(names, step) if item}


def for_call(options: Options, step: Step, item: str, used: Plan) -> Options:
    """The command, as it bears on the used plan's steps. `used` has the ids of this call."""
    prefix = prefix_of(step, item)

    def inner(names: Iterable[str]) -> frozenset[str]:
        found = set[str]()
        for named, rest in _parts(names, step):
            if named in ("", item):
                found.update([prefix + rest] if rest else (it.id for it in used.all_steps))
        return frozenset(found)

    is_whole = any(named in ("", item) and not rest for named, rest in _parts(options.only, step))
    start = [prefix + rest for _, rest in _parts([options.start or ""], step) if rest]
    return replace(
        options,
        sets={},
        only=frozenset() if is_whole else inner(options.only),
        skip=inner(options.skip),
        start=start[0] if start else None,
        approve=options.approve | inner(options.approve),
        confirm=options.confirm | inner(options.confirm),
        redo=inner(options.redo),
    )


def prefix_of(step: Step, item: str) -> str:
    return f"{step.id}[{item}]." if item else f"{step.id}."


def _parts(names: Iterable[str], step: Step) -> list[tuple[str, str]]:
    """For each name that is of this step: the item in it, and the used plan's step. Either may be empty."""
    found = []
    for name in (name for name in names if name.startswith(step.id)):
        parts = re.fullmatch(r"(?:\[([^\[\]]+)\])?(?:\.(.+))?", name[len(step.id) :])
        if parts and (step.each or not parts[1]) and (step.call or not parts[2]):
            found.append((parts[1] or "", parts[2] or ""))
    return found
