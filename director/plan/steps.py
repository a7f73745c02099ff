"""Reading a section into steps: markers, branches, blocks and their roles."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from director.plan import fences
from director.plan.calls import read_call
from director.plan.conditions import is_otherwise, none_of
from director.plan.diagnostics import Diagnostic
from director.plan.expected import combine, is_unfinished, read_expected
from director.plan.headings import read_options, undone_by, unread_option
from director.plan.inline import (
    ACTING,
    Marker,
    bold_label,
    markers_in,
    opening_markers,
    split_spans,
    with_emoji,
)
from director.plan.markdown import Fence, Heading, Hidden, Node, Paragraph, Summary
from director.plan.model import Answer, Ask, Block, Branch, Call, Record, Role, Step, StepKind
from director.plan.prompts import commands_of
from director.plan.records import read_ask, read_record, recording
from director.plan.script import Script, Use, names_in, read_script
from director.plan.sections import Kind, Section, branch_of, continues_branches, title_of
from director.plan.source import Source
from director.plan.template import braced_variables, variables_in

_REQUIRES = re.compile(r"[\W_]*requires(?![^\W_])", re.I)
_ANSWERS = re.compile(r"[*_]*answers[*_]*:[*_]*", re.I)
_TEXT = ("text", "txt", "plaintext")
_DATA = (*_TEXT, "output", "log", "json", "yaml", "yml", "toml", "ini", "xml", "html", "csv", "diff")
_FENCE_IT = "Put it in a ```bash fence; or, if it is a sample, in a ```text one."
# Below every heading's level, so that a heading ends a <summary>'s scope too.
_SUMMARY_LEVEL = 7


class _Scope(NamedTuple):
    """What a heading says about everything under it."""

    level: int
    branch: Branch
    checks_only: bool
    # An option in it that isn't read. That matters only once a block stands under it.
    unread: Diagnostic | None = None


def read_step(source: Source, section: Section, problems: list[Diagnostic]) -> Step:
    return _Reader(source, section, problems).step()


def read_undos(source: Source, section: Section, problems: list[Diagnostic]) -> list[Step]:
    """A Teardown's or Rollback's parts. A branch heading shares the `undoes` of the part above it."""
    parts = [replace(section, nodes=[])]
    for node in section.nodes:
        undone = undone_by(node.text) if isinstance(node, Heading) and node.level == 3 else ()
        if isinstance(node, Heading) and "undoes" in node.text.lower() and not undone:
            fix = "Write it in a ### heading, as in `### Remove the folder (undoes §1)`."
            problems.append(
                source.error(node.line, "this `undoes` can't be read, so it would guard nothing", fix)
            )
        is_branch = isinstance(node, Heading) and (branch_of(node) or continues_branches(node, parts[-1]))
        if isinstance(node, Heading) and node.level == 3 and (undone or not is_branch):
            parts[-1].end = node.line - 1
            name = f"{section.id}.{len(parts)}"
            parts.append(Section(section.kind, node, name, title_of(node.text), section.end))
        else:
            parts[-1].nodes.append(node)
    steps = [read_step(source, part, problems) for part in parts]
    inherited = undone_by(section.heading.text)
    return [
        replace(
            step,
            undoes=undone_by(part.heading.text) or inherited,
            hosts=step.hosts or steps[0].hosts,
            each=step.each or steps[0].each,
        )
        for step, part in zip(steps, parts, strict=True)
    ]


class _Reader:
    def __init__(self, source: Source, section: Section, problems: list[Diagnostic]) -> None:
        self._source, self._section, self._problems = source, section, problems
        self._unread: deque[Node] = deque(section.nodes)
        self._marks: list[tuple[Marker, Branch]] = []
        self._blocks: list[Block] = []
        # By a fence's line, the sections that it belongs to in place of the step.
        self._undoing: dict[int, list[str]] = {}
        self._undo_prose: list[tuple[str, Branch]] = []
        self._records: list[Record] = []
        self._prose: list[tuple[str, Branch]] = []
        self._call: Call | None = None
        self._asks: list[Ask] = []
        # By a heading's level: the conditions that an `Otherwise` there is the rest of.
        self._alternatives: dict[int, Branch] = {}
        self._scopes = [_Scope(0, (), False)]
        self._label: set[Marker] = set()
        self._lead = ""
        self._after_illustration = False
        # From a ✔ heading to its first block.
        self._awaits_check = False
        self._early_expected: list[int] = []

    @property
    def _branch(self) -> Branch:
        return self._scopes[-1].branch

    def step(self) -> Step:
        section = self._section
        options = read_options(self._source, section.line, section.title, self._problems)
        self._heading(section.heading, 2, options.when)
        own_branch = self._branch
        while self._unread:
            self._read(self._unread.popleft())
        title, hosts, follows = options.title, options.hosts, options.follows
        if options.approvals and (Marker.GATE, own_branch) not in self._marks:
            self._marks.append((Marker.GATE, own_branch))
        if problem := self._unread_option(section.heading, title):
            self._problems.append(problem)
        # With no block at all, a person does the step and reads what to expect.
        for line in self._early_expected if self._blocks else ():
            message = "this Expected paragraph has no block before it, so it checks nothing"
            self._error(line, message, "Put it after its block.")
        title = (title if title == section.title else title_of(title)) or f"Step {section.id}"
        blocks = tuple(block for block in self._blocks if block.line not in self._undoing)
        if not any(block.role is Role.ACTION for block in blocks):
            self._marks += [(Marker.MANUAL, ask.branch) for ask in self._asks]
        records = [*self._records, *recording(self._asks, self._call, own_branch, self._records)]
        parts = tuple(self._marks), blocks, tuple(records), tuple(self._prose)
        step = Step(section.id, title, section.line, section.end, *parts, (), own_branch, hosts, follows)
        if options.approvals or options.each or self._call or self._asks:
            extras = {"each": options.each, "call": self._call, "asks": tuple(self._asks)}
            step = replace(step, approvals=options.approvals, **extras)  # type: ignore[arg-type]
        return replace(step, own_undos=tuple(self._own_undos(step))) if self._undoing else step

    def _own_undos(self, step: Step) -> Iterator[Step]:
        for name in fences.UNDO_WORDS.values():
            # What the step made is undone whether or not its `(when …)` still holds.
            own = (block for block in self._blocks if name in self._undoing.get(block.line, ()))
            if blocks := tuple(replace(it, branch=it.branch[len(step.branch) :]) for it in own):
                name_and_place = f"{name}.step{step.id}", f"Undo: {step.title}", blocks[0].line, step.end
                yield Step(
                    *name_and_place, (), blocks, (), tuple(self._undo_prose), (step.id,), hosts=step.hosts
                )

    def _error(self, line: int, message: str, fix: str) -> None:
        self._problems.append(self._source.error(line, message, fix))

    def _unread_option(self, heading: Heading, title: str) -> Diagnostic | None:
        """`title` is the heading's, less the options that were read."""
        if any(problem.line == heading.line for problem in self._problems[-3:]):
            return None
        if self._section.kind in (Kind.STEP, Kind.UPDATE) and re.search(r"(?i)\(\W*undoes\W*\d", title):
            message = (
                "`undoes` counts only under Teardown or Rollback, so this would run with the other steps"
            )
            return self._source.error(heading.line, message, "Move it there, or mark its fence `undo`.")
        is_branch = heading.level > 2 and branch_of(heading) is not None
        if not (option := unread_option(title, is_branch=is_branch)):
            return None
        fix = (
            "A heading reads (hosts: $WEB, batch: 2), (each: NAME in $LIST), (when NAME=a or b) and "
            "(when §2 acts), and a branch is `### NAME=value`. "
            "Test anything else with `if` in the block. Put a mere remark in [square brackets]."
        )
        return self._source.error(heading.line, f"`{option}` is not read, so it would be ignored", fix)

    def _read(self, node: Node) -> None:
        if isinstance(node, Fence):
            self._fence(node)
            self._lead = ""
        elif isinstance(node, Paragraph):
            self._paragraph(node)
            self._check_in_prose(node)
        elif isinstance(node, Hidden):
            self._indented_code(node)
        elif isinstance(node, Heading):
            options = read_options(self._source, node.line, node.text, self._problems)
            self._heading(node, node.level, options.when)
            if options.hosts or options.follows or options.each or len(options.when) > 1:
                message = "`hosts`, `each`, `when … acts` and `and` count only in a step's own heading"
                self._error(node.line, message, "Move it there, or make this a step of its own.")
            if options.approvals:
                message = "`approvals` counts only in a step's own heading"
                self._error(node.line, message, "Move it there, or make this a step of its own.")
            self._scopes[-1] = self._scopes[-1]._replace(unread=self._unread_option(node, options.title))
        elif isinstance(node, Summary):
            self._summary(node)

    def _heading(self, heading: Heading, level: int, when: Branch = ()) -> None:
        while self._scopes[-1].level >= level:
            self._scopes.pop()
        outer, markers = self._scopes[-1], markers_in(heading.text)
        if 2 < heading.level < _SUMMARY_LEVEL and (condition := branch_of(heading)):
            when = (condition, *when)
        self._alternatives = {at: it for at, it in self._alternatives.items() if at <= level}
        if not when and is_otherwise(heading.text):
            when = none_of(self._alternatives.pop(level, ()), heading.line)
        elif when:
            self._alternatives[level] = (*self._alternatives.get(level, ()), *when)
        branch = outer.branch + when
        checks_only = (outer.checks_only or Marker.CHECKS in markers) and not markers & ACTING
        self._scopes.append(_Scope(level, branch, checks_only))
        self._marks += [(marker, branch) for marker in sorted(markers)]
        self._label, self._lead = set(), ""
        self._awaits_check = checks_only and Marker.CHECKS in markers

    @property
    def _follows_tick(self) -> bool:
        return self._awaits_check or Marker.CHECKS in opening_markers(self._lead)

    @property
    def _is_by_hand(self) -> bool:
        return any(marker is Marker.MANUAL for marker, _ in self._marks)

    def _indented_code(self, node: Hidden) -> None:
        # A comment, or a fence that is indented too far, which has an error of its own.
        is_other = self._source.lines[node.line - 1].lstrip(" \t>").startswith(("<", "```", "~~~"))
        if self._follows_tick and not is_other and not self._is_by_hand:
            self._error(node.line, "this indented code follows a ✔, but checks nothing", _FENCE_IT)

    def _check_in_prose(self, paragraph: Paragraph) -> None:
        """A command in a code span, or indented with no blank line before it, is part of the paragraph."""
        if Marker.CHECKS not in opening_markers(paragraph.text) or self._is_by_hand:
            return
        first, second = [*self._source.lines[paragraph.line - 1 : paragraph.line + 1], ""][:2]
        indent = " " * (len(first) - len(first.lstrip()) + 4)
        is_indented = first.rstrip("* ").endswith(":") and re.match(rf"(?:{indent}|\t)\s*[^\s`~]", second)
        is_span = re.fullmatch(r"(?i)\W*(?:verify|check)\W*:[\s*_]*`[^`]+`\.?", paragraph.text)
        if (is_indented or is_span) and not (self._unread and isinstance(self._unread[0], Fence)):
            self._error(
                paragraph.line, "this command follows a ✔, but is in no fence, so never runs", _FENCE_IT
            )

    def _summary(self, summary: Summary) -> None:
        """With a marker, it is a heading for what its <details> holds."""
        if markers_in(summary.text):
            self._heading(Heading(summary.line, _SUMMARY_LEVEL, summary.text), _SUMMARY_LEVEL)
            self._prose.append((summary.text, self._branch))
        elif not summary.text and self._scopes[-1].level == _SUMMARY_LEVEL:
            self._scopes.pop()

    def _paragraph(self, paragraph: Paragraph) -> None:
        text, self._lead = paragraph.text, ""
        if record := read_record(paragraph.line, text, self._branch):
            self._records.append(record)
            return
        if self._expected(paragraph) or self._answers(paragraph) or self._uses(paragraph):
            return
        if self._question(paragraph):
            return
        self._lead = text
        self._prose.append((f"• {text}" if paragraph.listed else text, self._branch))
        markers = opening_markers(text)
        if (label := bold_label(text)) is not None:
            self._label = markers_in(label)
            markers |= self._label
        if Marker.GATE in markers:
            self._marks.append((Marker.GATE, self._branch))

    def _uses(self, paragraph: Paragraph) -> bool:
        call = read_call(self._source, paragraph, self._problems)
        if call and (self._call or self._branch != self._scopes[1].branch):
            message = "a step uses one plan, and not in a branch"
            self._error(
                call.line, message, "Give this a step of its own, with `(when NAME=value)` if need be."
            )
        self._call = self._call or call
        return bool(call)

    def _question(self, paragraph: Paragraph) -> bool:
        asks = read_ask(paragraph, self._branch)
        if asks and any(it.role is Role.ACTION and it.branch in ((), self._branch) for it in self._blocks):
            message = "a step asks before it acts, and this question comes after an action"
            self._error(paragraph.line, message, "Move it up, or into the next step.")
        if asks and StepKind.of(self._section.id) is not StepKind.NUMBERED:
            self._error(
                paragraph.line, "only a numbered step can ask", "Move it to one, or make it an input."
            )
        self._asks += asks
        return bool(asks)

    def _expected(self, paragraph: Paragraph) -> bool:
        line, text = paragraph.line, paragraph.text
        expected = None if self._after_illustration else read_expected(line, text)
        if not expected:
            return False
        if not self._blocks:
            # "Expected downtime: a minute" is prose.
            if expected.groups or re.match(r"(?i)\W*expected(?: output| result)?[*_]*:", text):
                self._early_expected.append(line)
            return False
        if is_unfinished(text):
            expected = read_expected(line, text, *self._continuation(paragraph)) or expected
        block = self._blocks[-1]
        if block.write and (expected.groups or expected.lines):
            self._error(line, "a `write=` fence prints nothing to expect", "Put this after a verify block.")
        self._blocks[-1] = replace(block, expected=combine(block.expected, expected))
        return True

    def _continuation(self, paragraph: Paragraph) -> tuple[list[str], list[str]]:
        """The list items, or the lines of the `text` fence, that finish an Expected sentence."""
        unread, items = self._unread, []
        while unread and isinstance(item := unread[0], Paragraph) and item.listed > paragraph.listed:
            if read_record(item.line, item.text, ()) or opening_markers(item.text):
                break
            items.append(item.text)
            unread.popleft()
        fence = unread[0] if unread and not items else None
        if isinstance(fence, Fence) and fences.language_of(fence) in _TEXT:
            plain = not (
                fences.is_runnable(fence) or fences.is_illustration(fence) or fences.asks_to_run(fence)
            )
            if plain:
                self._prose.append((fence.code.rstrip(), self._branch))
                unread.popleft()
                return [], fence.code.split("\n")
        return items, []

    def _answers(self, paragraph: Paragraph) -> bool:
        opener = _ANSWERS.match(paragraph.text)
        if not opener or self._after_illustration:
            return False
        text = paragraph.text[opener.end() :]
        if not text.strip():
            text = "; ".join(self._continuation(paragraph)[0])
        parts = split_spans(re.sub(r"(?i)(→|->)\s*(?:enter|return)\b", r'\1 `""`', text))
        arrows = [joint.strip() in ("→", "->") for joint in parts[2::4]]
        on_tty = bool(self._blocks) and self._blocks[-1].tty
        if not (any(arrows) or on_tty):
            return False
        if not on_tty:
            self._error(
                paragraph.line, "these answers follow no `tty` block", "Add `tty` to the block's fence."
            )
        elif not arrows or not all(arrows) or len(parts) % 4 != 1 or not all(map(str.strip, parts[1::4])):
            fix = "Write them like this: Answers: `Name:` → `$NAME`; `Continue?` → `y`"
            self._error(paragraph.line, "these answers can't be read", fix)
        else:
            pairs = zip(parts[1::4], parts[3::4], strict=True)
            answers = tuple(Answer(prompt, "" if reply == '""' else reply) for prompt, reply in pairs)
            self._blocks[-1] = replace(self._blocks[-1], answers=self._blocks[-1].answers + answers)
        return True

    def _fence(self, fence: Fence) -> None:
        self._after_illustration = fences.is_illustration(fence)
        info = fences.read_info(self._source, fence, self._problems) if fences.is_runnable(fence) else None
        code = fence.code
        if info and not (info.write or info.interpreter):
            code = commands_of(code, session=fences.language_of(fence) == "console")
        if not info or not (code.strip() or info.write):
            self._prose.append((fence.code.rstrip(), self._branch))
            if not self._after_illustration:
                self._passed_over(fence)
            return
        script, self._awaits_check = _script(info, code), False
        self._problems += [it.unread for it in self._scopes if it.unread and it.unread not in self._problems]
        undoing = [section for word, section in fences.UNDO_WORDS.items() if word in info.flags]
        if undoing and StepKind.of(self._section.id) is StepKind.NUMBERED:
            self._undoing[fence.line] = undoing
            # The paragraph that leads to it is for the Teardown's gate, and not for the step's.
            if self._lead and self._prose[-1][0].endswith(self._lead):
                self._undo_prose.append(self._prose.pop())
        elif undoing and undoing != [StepKind.of(self._section.id)]:
            message = "`undo` and `rollback` mark a block that undoes the numbered step that it stands in"
            self._error(fence.line, message, "Move it to that step, or remove the word.")
        elif any(Marker.GATE in markers_in(with_emoji(comment)) for comment in script.comments):
            self._marks.append((Marker.GATE, self._branch))
        role = Role.ACTION if info.write else self._role(info.flags)
        if role is Role.REQUIRES and self._section.id != "0":
            fix = "Move it to `## 0. Variables`, or mark it `verify`."
            self._error(fence.line, "`requires` belongs in step 0", fix)
        if info.write and self._section.id == "0":
            message = "step 0 runs under every verb, so it can't write a file"
            self._error(fence.line, message, "Move this fence to a numbered step.")
        if info.retries and role is not Role.ACTION:
            fix = "To repeat a check until it passes, use wait=30s."
            self._error(fence.line, "`retry=` is for actions, and this block is not one", fix)
        block = Block(
            fence.line,
            code,
            role,
            script,
            self._branch,
            timeout=info.durations.get("timeout"),
            wait=info.durations.get("wait"),
            tty="tty" in info.flags,
            once="once" in info.flags,
            always="always" in info.flags,
            keeps="keeps" in info.flags,
            local="local" in info.flags,
            sudo="sudo" in info.flags,
            disconnects="disconnects" in info.flags,
            retries=info.retries,
            delay=info.durations.get("delay", 0),
            watch=info.watch,
            write=info.write,
            interpreter=info.interpreter,
            label=self._lead if self._lead.rstrip("*_").endswith(":") else "",
        )
        self._blocks.append(block)

    def _passed_over(self, fence: Fence) -> None:
        """Say so, if a fence that doesn't run looks as if it were meant to."""
        language = fences.language_of(fence)
        if fences.is_runnable(fence):
            is_session = bool(fence.code.strip())
            cause = "no line in it starts with `$ `" if is_session else "it is empty"
            fix = "Put `$ ` before each command, or mark it `norun`." if is_session else "Fill it in."
        else:
            named = language and language not in fences.CHECK_WORDS
            cause = f"Director doesn't run `{language}`" if named else "it names no language"
            fix = "Mark it `bash`, name its interpreter with `with=COMMAND`, or mark it `norun`."
        is_sample = language in _DATA and (bool(self._blocks) or self._awaits_check)
        if word := fences.asks_to_run(fence):
            self._error(fence.line, f"this fence is marked `{word}`, but can't be run: {cause}", fix)
        elif not fences.is_runnable(fence) and (problem := fences.misspelling(fence)):
            self._error(fence.line, *problem)
        elif self._is_by_hand:
            return
        elif self._follows_tick and not is_sample:
            self._error(fence.line, f"this fence follows a ✔, but checks nothing: {cause}", fix)
        elif fence.code.strip() and language in (*fences.SHELLS, *fences.OTHER_SHELLS, "fish"):
            self._error(fence.line, f"this fence never runs: {cause}", fix)

    def _role(self, flags: set[str]) -> Role:
        for role in (Role.OBSERVE, Role.VERIFY, Role.REQUIRES):
            if role in flags:
                return role
        if not flags.isdisjoint(fences.UNDO_WORDS):
            return Role.ACTION
        if self._section.id == "0" and _REQUIRES.match(self._lead):
            return Role.REQUIRES
        if Marker.CHECKS in opening_markers(self._lead):
            return Role.VERIFY
        if self._label & ACTING:
            return Role.ACTION
        return Role.VERIFY if Marker.CHECKS in self._label or self._scopes[-1].checks_only else Role.ACTION


def _script(info: fences.Info, code: str) -> Script:
    if info.write:
        in_path = variables_in(info.write.path)
        names = frozenset(in_path).union(braced_variables(code) if info.write.template else ())
        reads = names.union(variables_in(info.write.validate))
        script = Script(reads, names, uses=tuple(Use(name, 0, True) for name in in_path))
    elif info.interpreter:
        script = read_script(info.interpreter)
        # The interpreter finds the plan's variables in its environment, by whatever syntax it has.
        uses = tuple(use._replace(line=0) for use in script.uses)
        script = script._replace(reads=script.reads | names_in(code), uses=uses)
    else:
        script = read_script(code)
    if watched := frozenset(name for pattern in info.watch for name in variables_in(pattern)):
        script = script._replace(reads=script.reads | watched)
    return script
