"""What a step records: its `→ Live State:` paragraphs, its answers, and what a used plan gives it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from director.plan.inline import split_spans
from director.plan.markdown import Paragraph
from director.plan.model import Ask, Branch, Call, Record, Step, Value
from director.plan.script import NAME
from director.plan.template import sole_variable

_OPENER = re.compile(r"[*_]*(?:→|->)[\s*_]*live\s+state[*_\s]*:", re.I)
_ASK = re.compile(rf"(?s)\s*[*_]*Ask[*_]*:[*_]*\s*(\S.*?)\s*(?:→|->)\s*`\$?({NAME})`\.?")


def read_ask(paragraph: Paragraph, branch: Branch) -> list[Ask]:
    """A paragraph that ends in one or more questions. What comes before them is part of the first."""
    text, asks = paragraph.text, []
    start = re.search(r"(?:^|(?<=[.:!?]\s))[*_]*Ask[*_]*:", text) if "Ask" in text else None
    lead, position = (text[: start.start()], start.start()) if start else ("", len(text))
    while found := _ASK.match(text, position):
        asks.append(Ask(found[2], " ".join(f"{lead} {found[1]}".split()), paragraph.line, branch))
        lead, position = "", found.end()
    return asks


def recording(
    asks: Sequence[Ask], call: Call | None, branch: Branch, written: Sequence[Record]
) -> Iterator[Record]:
    """An answer, or a used plan's value, is recorded under its variable's name unless the step gives one."""
    sources = [(ask.name, ask.line, ask.branch) for ask in asks]
    sources += [(name, call.line, branch) for name in call.results] if call else []
    recorded = {value.variable for record in written for value in record.values}
    for name, line, under in sources:
        if name not in recorded:
            yield Record(line, under, (Value(name.lower(), f"${name}", name),), ())


def with_tested_values(steps: Sequence[Step], *, in_branches: bool) -> list[Step]:
    """Record each variable that a later step's `(when …)` tests, and with `in_branches` its branches too.

    Otherwise a resumed run would look again, after the mend, and take another way.
    """
    recorded = {value.variable for step in steps for record in step.records for value in record.values}
    tested, found = set[str](), []
    for step in reversed(steps):
        sets = {name for block in step.blocks for name in block.script.assigns & tested} - recorded
        if sets and step.id != "0":
            values = tuple(Value(name.lower(), f"${name}", name) for name in sorted(sets))
            step = replace(step, records=(*step.records, Record(step.end, step.branch, values, ())))
        tested.update(it.name for it in (step.conditions if in_branches else step.branch))
        found.append(step)
    return found[::-1]


def read_record(line: int, paragraph: str, branch: Branch) -> Record | None:
    opener = _OPENER.match(paragraph)
    if not opener:
        return None
    parts = split_spans(paragraph[opener.end() :])
    values, rows = [], []
    index = 1
    while index < len(parts):
        name, after = parts[index].strip(), parts[index + 1].strip()
        if name and after == "=" and index + 2 < len(parts):
            template = parts[index + 2]
            values.append(Value(name, template, sole_variable(template)))
            index += 2
        elif name and after.startswith("="):
            rows.append(name)
        index += 2
    return Record(line, branch, tuple(values), tuple(rows))
