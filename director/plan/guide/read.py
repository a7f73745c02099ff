"""From any Markdown file to a Guide: what each shell fence is, and the Plan that they make."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from director.common.secret_shapes import always_secret_name
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.fences import Word, words_of
from director.plan.flow import FROM_BASH
from director.plan.guide import cues
from director.plan.guide.commands import destroyer, terminal_need
from director.plan.guide.model import Entry, Guide, Kind, Question
from director.plan.guide.outline import Listing, read_outline
from director.plan.guide.questions import FROM_ENVIRONMENT, Namer, blanked, placeholders_in, with_variables
from director.plan.inline import Marker
from director.plan.markdown import Heading, Hidden, Node, Paragraph, Summary
from director.plan.model import Block, Input, Plan, Role, Step
from director.plan.prompts import after_prompts, without_stray_spaces
from director.plan.script import Script, read_script
from director.plan.sections import MAX_STEPS
from director.plan.source import Source

# Says which of these blocks bash can't read.
Judge = Callable[[Plan, Iterable[Block]], list[Diagnostic]]

_NUMBER = (
    r"(?i)^[\W_]*(?:(?:step|part|task)\s*\d+(?:\.\d+)*[a-z]?\b|\d+(?:\.\d+)*[a-z]?(?:\\?[.):]| [—–-] )"
    r"|\d+(?:\.\d+)+ )[\s.):—–-]*"
)
_STAYS_THERE = r"(?i)\b(?:commands|steps|rest)\b.{0,60}\b(?:run|executed?) (?:on|from|in)\b"


def read_guide(source: Source, judge: Judge) -> Guide:
    nodes = read_outline(source)
    cleanup = _cleanup_headings(nodes)
    codes = dict(_Sorter(source, cleanup).sort(nodes))
    if len(codes) > MAX_STEPS:
        message = f"the guide is over the limit of {MAX_STEPS:,} shell fences"
        raise Refusal(source.error(0, message, "Split it into several files."))
    entries = tuple(codes)
    questions = _make_blocks({entry: code for entry, code in codes.items() if code.strip()})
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


class _Sorter:
    """Goes through a guide in order, since what a fence is depends on what came before it."""

    def __init__(self, source: Source, cleanup: frozenset[int]) -> None:
        self._source, self._cleanup = source, cleanup
        self._heading = Heading(0, 1, "")
        self._above: list[Heading] = []
        self._lead = ""
        self._is_result = False
        self._last_run: Entry | None = None
        # The `ssh HOST` that a block ended with, and whether its session is taken to be still open.
        self._opener, self._in_session, self._stays = "", False, False

    def sort(self, nodes: list[Node | Listing]) -> Iterator[tuple[Entry, str]]:
        """Each shell fence, with the code that would run here."""
        for node in nodes:
            if isinstance(node, Heading):
                self._heading, self._lead = node, node.text
                self._above = [outer for outer in self._above if outer.level < node.level] + [node]
                self._in_session = self._in_session and self._stays
            elif isinstance(node, Paragraph | Summary):
                self._lead, self._is_result = node.text, False
            elif isinstance(node, Hidden):
                self._is_result |= "expected_similarity" in self._source.lines[node.line - 1]
            elif isinstance(node, Listing):
                if self._is_result and self._last_run:
                    self._last_run.result = node
                if node.is_shell:
                    yield self._entry(node)
                self._lead, self._is_result = "", False

    def _entry(self, listing: Listing) -> tuple[Entry, str]:
        session = "session" in listing.language or listing.language in ("console", "terminal")
        prompt = cues.prompt_of(listing, session=session)
        code = command = textwrap.dedent(without_stray_spaces(listing.code))
        if prompt:
            code, command = after_prompts(code, prompt), after_prompts(code, prompt, keep_lines=False)
        elif cues.starts_like_command(code):
            code = command = cues.without_table(code)
        in_cleanup = self._heading.line in self._cleanup
        kind, reason = self._kind(listing, code, prompted=bool(prompt))
        entry = Entry(listing, self._heading, kind, command.strip("\n"), reason, in_cleanup)
        if kind is Kind.OUTPUT or listing.fault or listing.is_example:
            return entry, ""
        entry.folder = cues.attribute(listing, "cwd")
        entry.destroys = destroyer(blanked(code))
        entry.caution = cues.caution_for([outer.text for outer in self._above if outer.level > 1], self._lead)
        if kind is Kind.RUN:
            code, self._last_run = self._here(entry, code), entry
        if in_cleanup and entry.kind in (Kind.RUN, Kind.INTERACTIVE):
            entry.kind = Kind.CLEANUP
        return entry, code if kind is not Kind.UNREADABLE else ""

    def _kind(self, listing: Listing, code: str, *, prompted: bool) -> tuple[Kind, str]:
        for name in ("ignore", "excludeFromRunAll"):
            if cues.attribute(listing, name).lower() == "true":
                return Kind.IGNORED, f"it is marked `{name}`"
        if Word("norun", None) in words_of(listing.info):
            return Kind.IGNORED, "it is marked `norun`"
        if listing.is_example:
            return Kind.IGNORED, "it is an example inside another fence"
        if self._is_result:
            return Kind.OUTPUT, "it is the expected result"
        if listing.fault:
            return Kind.UNREADABLE, listing.fault
        if not re.search(r"(?m)^\s*[^\s#]", code):
            return Kind.IGNORED, "it has no command"
        if not prompted and cues.is_sample(code, self._lead):
            return Kind.OUTPUT, "it is sample output"
        if not prompted and cues.has_stray_prompt(code):
            return Kind.UNREADABLE, "only some of its commands have a prompt"
        return Kind.RUN, ""

    def _here(self, entry: Entry, code: str) -> str:
        """Mark a block that needs the terminal, and take out of it what is meant for another shell."""
        leaves = re.search(r"(?m)^\s*(?:exit|logout)\s*$", code)
        if self._in_session:
            entry.kind, entry.elsewhere = Kind.INTERACTIVE, entry.command
            entry.reason = f"it is for the session that `{self._opener}` opens"
            self._in_session, self._opener = not leaves, "" if leaves else self._opener
            return ""
        if self._opener:
            entry.caution = f"It may be meant for the session of `{self._opener}`, but would run here."
            self._opener = "" if leaves else self._opener
        if need := terminal_need(blanked(code)):
            entry.kind, entry.reason = Kind.INTERACTIVE, need.reason
        elif cues.attribute(entry.listing, "background") == "true":
            entry.kind, entry.reason = Kind.INTERACTIVE, "it is marked `background`, so it never ends"
        if not need or not need.opener:
            return code
        here, rest = code.encode()[: need.rest].decode(), code.encode()[need.rest :].decode()
        entry.elsewhere = re.sub(r"\n{2,}", "\n", re.sub(r"^[ \t]*(?:#.*|&&|;)?", "", rest)).strip()
        if not entry.elsewhere:
            self._opener, self._in_session = here.strip().rpartition("\n")[2], True
            self._stays = bool(re.search(_STAYS_THERE, self._lead))
        return here + "\n"


def _make_blocks(codes: dict[Entry, str]) -> dict[str, Question]:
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
    return namer.questions


def _judge(plan: Plan, entries: tuple[Entry, ...], judge: Judge) -> None:
    problems = judge(plan, [entry.block for entry in entries if entry.block])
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
