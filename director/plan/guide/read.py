"""From any Markdown file to a Guide: what each shell fence is, and the Plan that they make."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby

from director.common.secret_shapes import always_secret_name
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.flow import FROM_BASH
from director.plan.guide import cues
from director.plan.guide.model import Entry, Guide, Kind, Question
from director.plan.guide.outline import Listing, read_outline
from director.plan.guide.questions import (
    FROM_ENVIRONMENT,
    Namer,
    as_template,
    blanked,
    placeholders_in,
    placeholders_in_file,
    with_variables,
)
from director.plan.guide.sorting import Sorter
from director.plan.inline import Marker
from director.plan.markdown import Heading, Node
from director.plan.model import Block, Input, Plan, Role, Step
from director.plan.script import Script, read_script
from director.plan.sections import MAX_STEPS
from director.plan.source import Source

# Says which of these blocks bash can't read.
Judge = Callable[[Plan, Iterable[Block]], list[Diagnostic]]

_NUMBER = (
    r"(?i)^[\W_]*(?:(?:step|part|task)\s*\d+(?:\.\d+)*[a-z]?\b|\d+(?:\.\d+)*[a-z]?(?:\\?[.):]| [—–-] )"
    r"|\d+(?:\.\d+)+ )[\s.):—–-]*"
)


def read_guide(source: Source, judge: Judge, *, files: bool = False) -> Guide:
    """With `files`, a fence that the prose gives as a file's text is a block that writes it."""
    nodes = read_outline(source)
    cleanup = _cleanup_headings(nodes)
    codes = dict(Sorter(source, cleanup, files=files).sort(nodes))
    if len(codes) > MAX_STEPS:
        message = f"the guide is over the limit of {MAX_STEPS:,} shell fences"
        raise Refusal(source.error(0, message, "Split it into several files."))
    entries = tuple(codes)
    questions = _make_blocks({entry: code for entry, code in codes.items() if code.strip()}, entries)
    title = next((node.text for node in nodes if isinstance(node, Heading) and node.level == 1), "")
    _judge(Plan(source, title, (), (), (), None, (), None, ()), entries, judge)
    questions |= _unset_variables(entries, questions)
    asked = {name: questions[name] for entry in entries if entry.is_offered for name in entry.asks}
    inputs = tuple(
        Input(name, question.written, (), False, None, always_secret_name(name), question.line)
        for name, question in asked.items()
    )
    steps, teardown = (_steps(entries, in_cleanup=part) for part in (False, True))
    plan = Plan(source, title, (), (), inputs, None, steps, None, teardown)
    return Guide(plan, entries, tuple(asked.values()), tuple(nodes), cleanup)


def title_of(heading: Heading) -> str:
    """Without the number that its author gave it."""
    return re.sub(_NUMBER, "", heading.text).strip() or heading.text


def _cleanup_headings(nodes: list[Node | Listing]) -> frozenset[int]:
    found, level = set(), 0
    for index, heading in enumerate(node for node in nodes if isinstance(node, Heading)):
        if level and heading.level <= level:
            level = 0
        # A file whose title is "Rolling back a release" is a guide to just that.
        if not level and (index or heading.level > 1) and cues.is_cleanup(heading.text):
            level = heading.level
        if level:
            found.add(heading.line)
    return frozenset(found)


def _make_blocks(codes: dict[Entry, str], entries: tuple[Entry, ...]) -> dict[str, Question]:
    found = {entry: placeholders_in(code) for entry, code in codes.items()}
    scripts = [read_script(blanked(code)) for code in codes.values()]
    namer = Namer(
        (each for listed in found.values() for each in listed),
        (name for script in scripts for name in script.assigns),
    )
    for entry, code in codes.items():
        names = [namer.name(each, entry.line + each.line) for each in found[entry]]
        code = with_variables(code, found[entry], names)
        entry.asks = tuple(dict.fromkeys(names))
        needs_terminal = entry.kind is not Kind.IGNORED and bool(entry.reason)
        entry.block = Block(entry.line, code, Role.ACTION, read_script(code), tty=needs_terminal)
    for entry in entries:
        if (block := entry.block) and block.write and (blanks := placeholders_in_file(block.code)):
            names = [namer.name(each, entry.line + each.line - 1) for each in blanks]
            entry.asks = tuple(dict.fromkeys(names))
            write = block.write._replace(template=True)
            entry.block = replace(block, code=as_template(block.code, blanks, names), write=write)
    return namer.questions


def _judge(plan: Plan, entries: tuple[Entry, ...], judge: Judge) -> None:
    problems = judge(plan, [entry.block for entry in entries if entry.block and entry.block.is_shell])
    waiting = iter(entries)
    for problem in problems:
        entry = next(entry for entry in waiting if entry.listing.end >= problem.line)
        entry.block, entry.asks = None, ()
        if entry.is_offered:
            entry.kind, entry.reason = Kind.UNREADABLE, problem.message.replace("this block", "it")


def _unset_variables(entries: tuple[Entry, ...], placeholders: dict[str, Question]) -> dict[str, Question]:
    """Add to each block's questions the variables that it reads, and that no block before it sets."""
    questions: dict[str, Question] = {}
    known, functions, unknowable = set[str](), dict[str, Script](), False
    for entry in entries:
        if not entry.block:
            continue
        script = entry.block.script
        functions |= script.functions
        called = [functions[name] for name in script.commands if name in functions]
        known = known.union(*(body.assigns | body.lent for body in called))
        for name, line, _ in (*script.uses, *(use for body in called for use in body.uses)):
            supplied = FROM_BASH.fullmatch(name) or FROM_ENVIRONMENT.fullmatch(name)
            own = name in script.assigns and all(use.name != name for use in script.uses)
            if not (name in known or name in entry.asks or supplied or own or unknowable):
                entry.asks += (name,)
                if name not in placeholders:
                    questions.setdefault(name, Question(name, f"${name}", entry.line + line))
        if entry.is_offered:
            known |= script.assigns
            # A sourced file may set anything, so from here on only the shell itself can tell.
            unknowable |= script.opaque and not re.search(r"\bactivate\b|rc\b|profile\b", entry.block.code)
    return questions


def _steps(entries: tuple[Entry, ...], *, in_cleanup: bool) -> tuple[Step, ...]:
    offered = (entry for entry in entries if entry.is_offered and entry.in_cleanup == in_cleanup)
    steps: list[Step] = []
    for _, under in groupby(offered, lambda entry: entry.heading.line):
        group = list(under)
        heading, number = group[0].heading, str(len(steps) + 1)
        marks = ((Marker.GATE, ()),) if any(entry.destroys for entry in group) else ()
        blocks = tuple(entry.block for entry in group if entry.block)
        title = title_of(heading) or "Start"
        step = Step(
            number, title, heading.line or group[0].line, group[-1].listing.end, marks, blocks, (), ()
        )
        steps.append(replace(step, id=f"teardown.{number}") if in_cleanup else step)
    return tuple(steps)
