"""Writing a guide out as a plan: its own text, changed only where the dialect needs it."""

import re
import shlex
from pathlib import Path

from director.common.secret_shapes import always_secret_name
from director.plan.expected import read_expected
from director.plan.fences import asks_to_run, is_runnable, misspelling
from director.plan.guide.folders import KEPT, starting_folders
from director.plan.guide.model import Entry, Guide
from director.plan.guide.outline import Listing
from director.plan.guide.read import title_of
from director.plan.headings import unread_option
from director.plan.inline import Marker, bold_label, markers_in, opening_markers, with_emoji, without_markers
from director.plan.markdown import Fence, Heading, Hidden, Paragraph, Summary, front_matter
from director.plan.records import read_record
from director.plan.sections import Kind, branch_of, kind_of

# Before a paragraph that a plan would take for a check, or for some other instruction to Director.
_DISARMED = "(Note) "
_REQUIRING = r"(?i)\b(?:requires|depends on|prerequisites?)\b(?![\w./-]*\.md)"
_BULLETS = r"(?:[\s>]|[-+*]\s|\d+[.)]\s)*"
_OPENS = rf"(?i){_BULLETS}(?=```[^`]*$|~~~|<!--|<(?:pre|script|style|textarea)\b)"


def plan_text(guide: Guide, folder: Path, start: str = ".") -> str:
    """`folder` is the guide's own, and `start` the way to it from the folder that the plan will be in."""
    return _Writer(guide, folder, start).text()


class _Writer:
    def __init__(self, guide: Guide, folder: Path, start: str) -> None:
        self._guide, self._start = guide, start
        self._source = guide.plan.source.lines
        # What each line of the guide becomes: no line, or several.
        self._lines = [[line] for line in self._source]
        self._entries = {entry.line: entry for entry in guide.entries}
        self._folders = starting_folders((entry for entry in guide.entries if entry.is_offered), folder)
        self._steps = {step.line: step for step in (*guide.plan.steps, *guide.plan.teardown)}
        self._headings = [node for node in guide.nodes if isinstance(node, Heading)]
        ends = [heading.line for heading in self._headings if heading.level == 2] + list(self._steps)
        self._opening_end = min((line for line in ends if line > 1), default=len(self._source) + 1)

    def text(self) -> str:
        guide = self._guide
        title = self._headings[0] if self._headings and self._headings[0].level == 1 else None
        if title and guide.entries and guide.entries[0].line < title.line:
            title = None
        for node in guide.nodes:
            if isinstance(node, Listing):
                self._listing(node)
            elif isinstance(node, Heading):
                self._heading(node, is_title=node is title)
            elif isinstance(node, Paragraph | Summary):
                self._disarm(node)
        self._mend_strays()
        opening = self._opening(title)
        body, teardown = list[str](), list[str]()
        starts, part = {heading.line for heading in self._headings}, body
        for number, lines in enumerate(self._lines, 1):
            body += opening.get(number, [])
            if number in starts:
                part = teardown if number in guide.cleanup_headings else body
            part += lines
        parts = ["\n".join(body).rstrip()]
        if teardown:
            parts += ["## Teardown", "\n".join(teardown).rstrip()]
        return "\n\n".join(parts) + "\n"

    def _replace(self, line: int, end: int, lines: list[str]) -> None:
        self._lines[line - 1 : end] = [lines, *([] for _ in range(end - line))]

    def _opening(self, title: Heading | None) -> dict[int, list[str]]:
        """What to add before which line: a title, the inputs, step 0, and a heading for what has none."""
        guide, added = self._guide, list[str]()
        if guide.questions:
            added += [
                "## Provisioning Inputs",
                "",
                "| Question | Options | Default | Sets |",
                "|---|---|---|---|",
            ]
            for question in guide.questions:
                options = "secret" if always_secret_name(question.name) else "free-text"
                written = question.written.replace("|", "\\|")
                added.append(f"| What is `{written}`? | {options} | — | `{question.name}` |")
            added.append("")
        if self._start != ".":
            added += ["## 0. Variables", "", "```bash", f"cd {shlex.quote(self._start)}", "```", ""]
        steps = guide.plan.steps
        later = [heading for heading in self._headings if heading is not title]
        if not steps or not later or steps[0].line < later[0].line:
            name = self._step_heading(steps[0].line) if steps else "## 1. Follow the guide ✉"
            first = min((entry.line for entry in guide.entries), default=len(self._source) + 1)
            at = self._lead_of(min(first, later[0].line if later else first), title)
            added += [name, ""]
        else:
            at = later[0].line
            # Without this, what stands before the first step would be part of step 0, or of the inputs.
            if added and not self._lines[at - 1][0].startswith("## "):
                added += ["## Introduction", ""]
        opening = {at: ["", *added] if added and at > 1 and self._source[at - 2].strip() else added}
        if not title:
            first = front_matter(self._source) + 1
            opening[first] = [f"# {Path(guide.plan.source.name).stem}", "", *opening.get(first, [])]
        return opening

    def _lead_of(self, line: int, title: Heading | None) -> int:
        """The first line of the paragraph or list that leads up to this one."""
        outer = [
            node.line
            for node in self._guide.nodes
            if isinstance(node, Paragraph) and not (node.listed or node.quoted) and node.line < line
        ]
        earliest = self._end_of(title) + 1 if title else front_matter(self._source) + 1
        return min(max(outer, default=earliest), len(self._source))

    def _end_of(self, heading: Heading) -> int:
        """An underlined heading has several lines."""
        if self._source[heading.line - 1].lstrip().startswith("#"):
            return heading.line
        underlines = range(heading.line + 1, len(self._source) + 1)
        return next(number for number in underlines if re.fullmatch(r" *[=-]+\s*", self._source[number - 1]))

    def _heading(self, heading: Heading, *, is_title: bool) -> None:
        text = _inert(heading.text)
        if is_title:
            return
        if heading.line in self._guide.cleanup_headings:
            step = self._steps.get(heading.line)
            text = f"With {text}" if branch_of(Heading(0, 3, text)) else text
            # A ### heading with no block would be a step for a person to confirm.
            line = f"{'###' if step else '####'} {text}"
            line = line if step or text.lower() != "teardown" else ""
        elif heading.line in self._steps:
            line = self._step_heading(heading.line)
        else:
            text = _inert(title_of(heading))
            # It stays a heading, but too deep to open a section that means something to a plan.
            is_prose = kind_of(text) is Kind.PROSE and not re.match(r"\W*\d", text)
            level = max(heading.level, 2) if is_prose else max(heading.level, 4)
            if level > 2 and branch_of(Heading(0, level, text)):
                text = f"With {text}"
            line = f"{'#' * level} {text}"
        self._replace(heading.line, self._end_of(heading), [line])

    def _step_heading(self, line: int) -> str:
        step = self._steps[line]
        title = _inert(step.title)
        title = title if kind_of(f"1. {title}") is Kind.STEP else f"Step: {title}"
        by_hand = any(entry.is_offered and not entry.block for entry in self._under(step.line, step.end))
        return f"## {step.id}. {title}{' 🔴' if step.gate else ''}{' ✉' if by_hand else ''}"

    def _under(self, line: int, end: int) -> list[Entry]:
        return [self._entries[number] for number in range(line, end + 1) if number in self._entries]

    def _disarm(self, node: Paragraph | Summary) -> None:
        line, text = self._lines[node.line - 1], node.text
        if not line or not text:
            return
        if isinstance(node, Summary):
            for number in range(node.line, len(self._source) + 1):
                if markers_in(with_emoji(self._source[number - 1])):
                    self._lines[number - 1] = [without_markers(with_emoji(self._source[number - 1]))]
                if "</summary>" in self._source[number - 1]:
                    return
            return
        checks = Marker.CHECKS in opening_markers(text) | markers_in(bold_label(text) or "")
        answers = re.match(r"(?i)[*_]*answers[*_]*:.*(?:→|->)", text)
        if checks or answers or read_expected(0, text) or read_record(0, text, ()):
            line[-1] = re.sub(rf"^{_BULLETS}(?:#+\s+)?", rf"\g<0>{_DISARMED}", line[-1])
        if node.line < self._opening_end and ".md" in text:
            for number in range(node.line, self._opening_end):
                lines = self._lines[number - 1]
                lines[:] = [re.sub(_REQUIRING, "Needs", each) for each in lines]
                if not self._source[number - 1].strip(" >"):
                    break

    def _mend_strays(self) -> None:
        """Escape a fence line or HTML comment that is never closed, which would swallow the rest."""
        inside = {
            number
            for node in self._guide.nodes
            if isinstance(node, Listing | Hidden)
            for number in range(node.line, node.end + 1)
        }
        for number, text in enumerate(self._source[(skipped := front_matter(self._source)) :], skipped + 1):
            stray = re.match(_OPENS, text)
            if stray and number not in inside and self._lines[number - 1] == [text]:
                self._lines[number - 1] = [f"{stray[0]}\\{text[stray.end() :]}"]

    def _listing(self, listing: Listing) -> None:
        entry = self._entries.get(listing.line)
        if listing.is_example:
            return
        if entry and entry.block and entry.writes:
            language = "text" if listing.language in ("", "console") else listing.language
            mode = " mode=755" if listing.code.startswith("#!") else ""
            template = " template" if entry.asks else ""
            parts = [(f"{language} write={self._path(entry)}{mode}{template}", entry.block.code)]
        elif entry and entry.block and entry.is_offered:
            parts = [("bash tty" if entry.block.tty else "bash", self._code(entry, entry.block.code))]
            if entry.elsewhere:
                parts.append(("bash norun", entry.elsewhere))
            # A prompted fence's output is prose too.
            parts += [("text", printed)] if (printed := _printed(entry)).strip() else []
        elif entry or _means_something(listing):
            parts = [(f"{listing.language or 'text'} norun", listing.code)]
        elif listing.mended:
            parts = [(listing.info, listing.code)]
        else:
            return
        opener = self._source[listing.line - 1]
        first = "" if listing.mended else re.split(r"```|~~~", opener, maxsplit=1)[0]
        indent = re.sub(r"[^\s>]", " ", first)
        lines: list[str] = []
        for info, code in parts:
            marker = "`" * max(3, *(len(run) + 1 for run in re.findall(r"`*", code)))
            body = code.rstrip("\n").split("\n") if code.strip() else []
            fenced = [marker + info.replace("`", ""), *body, marker]
            if lines:
                lines += ["", *fenced]
            elif entry and entry.block and entry.prints:
                lines += [*fenced, "", f"Expected: `{entry.prints}`."]
                # Without a blank line, what follows would join that paragraph.
                if len(parts) == 1 and "".join(self._source[listing.end : listing.end + 1]).strip(" >"):
                    lines.append("")
            else:
                lines += fenced
        indented = [(indent + line) if line else indent.rstrip() for line in lines[1:]]
        self._replace(listing.line, listing.end, [first + lines[0], *indented])

    def _path(self, entry: Entry) -> str:
        folder = self._folders[entry][0]
        path = entry.writes if entry.writes[0] in "/~" or folder == "." else f"{folder}/{entry.writes}"
        return f'"{path}"' if " " in path else path

    def _code(self, entry: Entry, code: str) -> str:
        start, keeps = self._folders.get(entry, (entry.folder, False))
        if entry.command != entry.listing.code.strip("\n") and "<<" not in code:
            code = re.sub(r"\n{2,}", "\n", code)
        code = code.strip("\n")
        if start != ".":
            code = f"cd {_quoted(start)}\n{code}"
        return f"{code}\n{KEPT}=$PWD" if keeps else code


def _quoted(folder: str) -> str:
    folder = re.sub(r"^~(?=/|$)", "$HOME", folder)
    return folder if re.fullmatch(r"[\w./-]+", folder) else f'"{folder}"'


def _printed(entry: Entry) -> str:
    """The lines of a fence that are no part of its commands."""
    commands = [line.strip() for line in entry.command.split("\n") if line.strip()]
    lines = entry.listing.code.split("\n")
    return "\n".join(line for line in lines if not any(map(line.rstrip().endswith, commands))).strip("\n")


def _means_something(listing: Listing) -> bool:
    """Whether a plan would run a fence that is no shell, or refuse it, for a word in its first line."""
    fence = Fence(listing.line, listing.end, listing.info, listing.code, nested=False)
    return is_runnable(fence) or asks_to_run(fence) is not None or misspelling(fence) is not None


def _inert(heading: str) -> str:
    """Without what a plan's heading would act on."""
    text = re.sub(
        r"(?i)\(([^()]*\b(?:hosts?\s*:|when\b.*\bacts?\b)[^()]*)\)", r"[\1]", without_markers(heading)
    )
    if unread_option(text):
        text = "[" + re.sub(r"[][()]", "", text) + "]"
    return re.sub(r"(?i)\bundoes\b", "reverses", text)
