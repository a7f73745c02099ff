"""Which command failed a block, from the notes that rule.bash sends, and the words for it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from director.plan.grammar import descend, parse_shell, text_of

_SIMPLE = ("command", "test_command", "declaration_command", "unset_command", "variable_assignment")
_LONGEST = 80
# How much of a command rule.bash puts in a note.
_NOTED = 300
_EXPANSION = re.compile(r"\$\{__d_ok\[.*?2> ?/dev/null\)(?:\$\{[^}]*\})?\}")


class Where(Enum):
    """Where a command stands. The value is the way to allow its failure."""

    ALONE = "add `|| true` to it, or ask with `if`"
    IN_PIPE = "write it as `{ … || true; }`"
    IN_SUBSTITUTION = "add `|| true` inside the brackets"
    BEFORE_AND = "ask with `if`, or end the line with `|| true`"
    BEHIND_NOT = "ask with `if`"
    BESIDE_SLASH = "give it a fallback"


class Site(NamedTuple):
    command: str
    # Counted from the block's fence.
    line: int
    where: Where


class Failure(NamedTuple):
    """The command that failed a block, as written."""

    command: str
    # Counted from the block's fence; 0 if it is in a function from another block.
    line: int
    where: Where
    # 0 for a command that succeeded behind a `!`.
    exit_code: int

    def describe(self, fence: int) -> str:
        """`fence` is the line of the block's fence in its file."""
        place = f" on line {fence + self.line}" if self.line else " in a function"
        if self.where is Where.BESIDE_SLASH:
            return f"`{self.command}`{place} is empty beside a `/`"
        if not self.exit_code:
            return f"exit 1: `{self.command}`{place} succeeded behind a `!`"
        return f"exit {self.exit_code} from `{self.command}`{place}"

    @property
    def missing(self) -> str:
        """The program, if it wasn't found in a pipe, in a substitution or behind a `!`."""
        hidden = self.where in (Where.IN_PIPE, Where.IN_SUBSTITUTION, Where.BEHIND_NOT)
        return self.command.partition(" ")[0] if hidden and self.exit_code == 127 else ""

    @property
    def advice(self) -> str:
        if self.where is Where.BESIDE_SLASH and (name := re.match(r"\$\{?(\w+)", self.command)):
            return f"if it may be empty, write `${{{name[1]}:-}}`"
        if self.where is Where.BESIDE_SLASH:
            return "if it may be empty, put it in a variable and write `${NAME:-}`"
        return f"to allow that, {self.where.value}"


def shortened(command: str) -> str:
    first, *more = command.strip().replace("`", "'").splitlines() or [""]
    return first[:_LONGEST].rstrip(" \\") + " …" if more or len(first) > _LONGEST else first


def find_failure(
    notes: Sequence[bytes],
    exit_code: int,
    code: str,
    own: Mapping[str, Site],
    others: Mapping[str, Site],
    is_function: Callable[[str], object],
) -> Failure | None:
    """A failure is noted where it happens, and again by each shell that it ends. The first note names it.

    `own` are the sites in the block's `code`, and `others` those in the functions of earlier blocks.
    """
    found, at_site = None, False
    for note in reversed(notes) if exit_code else ():
        status, name, line, call, printed = os.fsdecode(note).split("\x1f", 4)
        if status != str(exit_code):
            # A shell that was stopped in the middle of an expansion exits with a code of bash's choice.
            if status in ("1", "127"):
                continue
            break
        if site := own.get(name) or others.get(name):
            at = site.line if name in own else found.line if found else 0
            found, at_site = (
                Failure(site.command, at, site.where, 0 if name.endswith("!") else exit_code),
                True,
            )
        elif printed.startswith(("return", "builtin ", "__d_")):
            # A function has returned a failure, and bash names the last command inside it.
            caller = _call_near(code, int(call or line), is_function)
            if caller and at_site and found and caller[0] in found.command:
                found = found._replace(command=caller[0], line=caller[1])
            elif caller and not at_site:
                found = Failure(*caller, Where.ALONE, exit_code)
        elif printed:
            command, at = _as_written(code, printed, int(line)) or (_cleaned(printed), int(call or line))
            same = found and found.command.startswith(command)
            found = found if same else Failure(command, at, Where.ALONE, exit_code)
    return found


def _commands(code: str) -> Iterator[tuple[str, int]]:
    data = os.fsencode(code)
    for node in descend(parse_shell(data)):
        if node.type in _SIMPLE:
            yield text_of(node), data.count(b"\n", 0, node.start_byte) + 1


def _call_near(code: str, line: int, is_function: Callable[[str], object]) -> tuple[str, int] | None:
    for command, at in _commands(code):
        name = command.split()[0] if command.strip() else ""
        defined = is_function(name) or re.search(rf"(?<!\S){re.escape(name)} *\(\)", code)
        if defined and at <= line <= at + command.count("\n"):
            return shortened(command), at
    return None


def _cleaned(printed: str) -> str:
    before, inserted, _ = _EXPANSION.sub("", printed).partition("__d_")
    return shortened(before.rstrip("{ ") + "…" if inserted else before)


def _as_written(code: str, printed: str, line: int) -> tuple[str, int] | None:
    """bash prints a command in its own way, and counts the lines of functions and substitutions oddly."""
    before, inserted, _ = _EXPANSION.sub("", printed).partition("__d_")
    wanted, matches = _squashed(before.rstrip("{ ") if inserted else before), []
    for command, at in _commands(code):
        text = _squashed(command)
        # bash adds the redirections, and a note holds only the start of a long command.
        redirected = wanted.startswith(text) and re.match(r"\d*[<>&]|$", wanted[len(text) :])
        if redirected or ((inserted or len(printed) >= _NOTED) and text.startswith(wanted)):
            matches.append((abs(at - line), at, command))
    return (shortened(min(matches)[2]), min(matches)[1]) if matches else None


def _squashed(command: str) -> str:
    return re.sub(r"\\\n|\s", "", command)
