"""Dividing a document into the sections that mean something, by their headings."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from director.plan.conditions import is_otherwise, read_condition
from director.plan.diagnostics import Refusal
from director.plan.headings import unread_option
from director.plan.inline import before_markers, without_markers
from director.plan.markdown import Heading, Node, Paragraph, read_nodes
from director.plan.model import Condition
from director.plan.source import Source

MAX_STEPS = 10_000


class Kind(Enum):
    OPENING = auto()
    INPUTS = auto()
    STEP = auto()
    STEP_LIST = auto()
    UPDATE = auto()
    TEARDOWN = auto()
    ROLLBACK = auto()
    FINALLY = auto()
    LIVE_STATE = auto()
    PROSE = auto()


@dataclass(slots=True)
class Section:
    """Lines `line` to `end`, counted from 1. `nodes` holds what follows the heading."""

    kind: Kind
    heading: Heading
    id: str = ""
    title: str = ""
    end: int = 0
    nodes: list[Node] = field(default_factory=list)

    @property
    def line(self) -> int:
        return self.heading.line


_ID = r"\d+(?:\.\d+)*[a-z]?"
_NUMBERED = re.compile(
    rf"[^\w§]*(?:(?:step\s*§?|§)\s*({_ID})\b|({_ID})(?:\\?[.):](?!\d)| [—–-] )|(\d+(?:\.\d+)+[a-z]?) )"
    r"[\s.):—–-]*(.*)",
    re.I,
)
_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_ASIDE = re.compile(r"\s*[:,—–]|\s-\s")
_LEAD_IN = re.compile(r"^(?:[\w-]+ ?[:/—–&] ?|(?:full|complete|current|final|optional|manual) )")
_MAY_BE_STEPS = (Kind.UPDATE, Kind.ROLLBACK, Kind.STEP_LIST)
_BARE_NUMBER = r"([^\w§]*)(\d{1,5})[*_]* (?=\S)"
_NAMES = {
    Kind.INPUTS: re.compile(r"provisioning inputs\b"),
    Kind.LIVE_STATE: re.compile(r"live state(?! ?\w)"),
    Kind.UPDATE: re.compile(r"update\b"),
    Kind.TEARDOWN: re.compile(r"tear[- ]?down\b"),
    Kind.ROLLBACK: re.compile(r"roll[- ]?back\b"),
    Kind.STEP_LIST: re.compile(r"steps\b"),
}


def read_sections(source: Source) -> list[Section]:
    sections = [Section(Kind.OPENING, Heading(0, 1, ""))]
    in_step_list, steps = False, 0

    def take(node: Node) -> None:
        nonlocal in_step_list, steps
        current, opened = sections[-1], None
        if isinstance(node, Heading):
            if node.level == 1 and current.line == 0:
                opened = Section(Kind.OPENING, node, title=node.text)
            elif node.level <= 2:
                opened = _section(node) if node.level == 2 else Section(Kind.PROSE, node)
                # In any other plan it is prose.
                if _name(before_markers(node.text)) == "finally" and is_runbook(openings(sections)):
                    opened = Section(Kind.FINALLY, node, "finally", title_of(node.text))
                in_step_list = opened.kind is Kind.STEP_LIST
            elif node.level == 3 and in_step_list and not _is_condition(node, current):
                opened = _section(node) if _NUMBERED.fullmatch(node.text) else Section(Kind.PROSE, node)
        if not opened:
            current.nodes.append(node)
            return
        steps += opened.kind is Kind.STEP and opened.id != "0"
        if steps > MAX_STEPS:
            raise _too_many(source, opened)
        current.end = opened.line - 1
        sections.append(opened)

    read_nodes(source, take)
    sections[-1].end = len(source.lines)
    for opened in _take_bare_numbers(sections):
        if (steps := steps + (opened.id != "0")) > MAX_STEPS:
            raise _too_many(source, opened)
    return sections


def _too_many(source: Source, section: Section) -> Refusal:
    message = f"the plan is over the limit of {MAX_STEPS:,} steps"
    return Refusal(source.error(section.line, message, "Split it into several plans."))


def _take_bare_numbers(sections: list[Section]) -> Iterator[Section]:
    """Make `## 2 Title` a step where its number fits the run of steps, which `## 2024 in review` doesn't."""
    numbers = {
        index: int(re.split(r"\D", section.id)[0][:9])
        for index, section in enumerate(sections)
        if section.kind is Kind.STEP
    }
    places, taken, previous = list(numbers), set(numbers.values()), 0
    for index, section in enumerate(sections):
        previous = numbers.get(index, previous)
        heading = section.heading
        bare = section.kind is Kind.PROSE and heading.level > 1 and re.match(_BARE_NUMBER, heading.text)
        if not bare or (number := int(bare[2])) in taken:
            continue
        later = places[bisect(places, index) :][:1]
        if number in (previous, previous + 1) or (later and previous < number < numbers[later[0]]):
            text = f"{bare[1]}{bare[2]}. {heading.text[bare.end() :]}"
            read = _section(Heading(heading.line, heading.level, text))
            section.kind, section.id, section.title = read.kind, read.id, read.title
            previous = number
            yield section


def branch_of(heading: Heading) -> Condition | None:
    """The condition of a `### NAME=value` heading."""
    found = read_condition(heading.text, heading.line)
    return found and found[0]


def openings(sections: list[Section]) -> list[Section]:
    return [section for section in sections if section.kind is Kind.OPENING]


def declares(opening: list[Section], word: str) -> bool:
    """Whether a line under the title opens with the word in bold."""
    return any(_clause(word).search(it.text) for section in opening for it in _paragraphs(section))


def is_runbook(opening: list[Section]) -> bool:
    """In a quote, and as a clause of its own: "**Runbook:** see the wiki" is prose."""
    clause = re.compile(_clause("Runbook").pattern + r"(?=\s*$|[.,;]|\s+(?:\*\*|__|[—–-]))|\*\*runbook\.\*\*")
    return any(it.quoted and clause.search(it.text) for section in opening for it in _paragraphs(section))


def _clause(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?im)(?:^|[.)`*] )(?:\*\*|__){word}[.:]?(?:\*\*|__)")


def _paragraphs(section: Section) -> list[Paragraph]:
    return [node for node in section.nodes if isinstance(node, Paragraph)]


def _is_condition(heading: Heading, section: Section) -> bool:
    """One that can't be read stays in its step too, where it is an error."""
    if continues_branches(heading, section):
        return True
    return bool(branch_of(heading) or (not _NUMBERED.fullmatch(heading.text) and unread_option(heading.text)))


def continues_branches(heading: Heading, section: Section) -> bool:
    """Whether it is an `Otherwise`, and the section so far has a branch."""
    earlier = (node for node in section.nodes if isinstance(node, Heading))
    return is_otherwise(heading.text) and any(branch_of(it) or "(when " in it.text for it in earlier)


def kind_of(heading: str) -> Kind:
    """What a `##` heading with this text would open."""
    return _section(Heading(0, 2, heading)).kind


def title_of(text: str) -> str:
    title = without_markers(text)
    return title.strip("* ") if title.endswith("**") or title.count("**") == 1 else title


def _name(text: str) -> str:
    return re.sub(r"^[\W_]+|[\W_]+$", "", _REMARK.sub("", text)).lower()


def _section(heading: Heading) -> Section:
    numbered = _NUMBERED.fullmatch(heading.text)
    title = title_of(numbered[4] if numbered else heading.text)
    name = _name(before_markers(numbered[4] if numbered else heading.text))
    for kind, pattern in _NAMES.items():
        if numbered:
            # "7. Teardown" is the Teardown, never a step of apply; but "3. Update" is a step.
            named = kind not in _MAY_BE_STEPS and pattern.fullmatch(_ASIDE.split(name)[0])
        else:
            named = pattern.match(name) or (
                kind is not Kind.STEP_LIST and pattern.match(_LEAD_IN.sub("", name))
            )
        if named:
            return Section(kind, heading, kind.name.lower(), title)
    if numbered:
        return Section(Kind.STEP, heading, numbered[1] or numbered[2] or numbered[3], title)
    return Section(Kind.PROSE, heading)
