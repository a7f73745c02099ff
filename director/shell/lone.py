"""A block that is one small command, for which a bash of its own would cost more than the work.

`test` starts nothing and changes nothing, so the driver answers it. A basic file command takes the place of
its subshell. Either can fail in only one place, so it needs none of rule.bash.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from director.shell.failure import Failure, Where, shortened
from director.shell.job import Job
from director.shell.mirror import Mirror
from director.shell.reach import BASIC_PROGRAMS
from director.shell.state import LOOSE_PIPES, Entry, Kind

_VARIABLE = re.compile(r"\$([A-Za-z_]\w*+)|\$\{([A-Za-z_]\w*+)\}", re.ASCII)
# Nothing here can run a command, match files or split into more words.
_WORD = rf"""(?:[\w./:=@%+,!\]-]|'[^'\n]*+'|"(?:[^"$`\\\n]|{_VARIABLE.pattern})*+")++"""
_NO_CODE = r"(?:[ \t\n]|#[^\n]*+)*+"
# Other programs may notice that they lead their process group, as `setsid` does.
_LONE = re.compile(
    rf"{_NO_CODE}(?P<command>(?P<name>test|\[|{BASIC_PROGRAMS})(?:[ \t]++{_WORD})*+)(?!#){_NO_CODE}", re.ASCII
)
# Questions about the shell that asks them.
_ABOUT_THE_SHELL = re.compile(r"(?<!\S)-[otvR](?!\S)|/dev/(?:std|fd)|/proc/(?:thread-)?self")
# These change nothing in how such a command is read or run.
_HARMLESS_OPTIONS = frozenset(
    {"braceexpand", "errtrace", "hashall", "interactive-comments", "nounset", "pipefail", LOOSE_PIPES}
)


class Lone(NamedTuple):
    name: str
    command: str
    # Counted from the block's fence.
    line: int

    @property
    def is_question(self) -> bool:
        return self.name in ("test", "[")

    def failure(self, exit_code: int) -> Failure | None:
        # 126 is what a block exits with when its folder has gone.
        if exit_code in (0, 126):
            return None
        return Failure(shortened(self.command), self.line, Where.ALONE, exit_code)


def lone_command(job: Job, mirror: Mirror) -> Lone | None:
    """`mirror` must have caught up."""
    lone = read_lone(job.code)
    if not lone or job.pinned or job.keep or job.sudo or job.tty or (job.receipt and lone.is_question):
        return None
    if mirror.function(lone.name) or not mirror.held[Kind.OPTION].keys() <= _HARMLESS_OPTIONS:
        return None
    expanded = lone.command
    for found in _VARIABLE.finditer(lone.command):
        entry = mirror.held[Kind.VARIABLE].get(found[1] or found[2], Entry())
        # An empty value may have to stop the block.
        if not entry.value or entry.is_array or "n" in entry.flags:
            return None
        expanded = expanded.replace(found[0], entry.value, 1)
    if lone.is_question and _ABOUT_THE_SHELL.search(expanded.replace('"', "").replace("'", "")):
        return None
    return lone


@lru_cache(maxsize=100)
def read_lone(code: str) -> Lone | None:
    found = _LONE.fullmatch(code)
    return found and Lone(found["name"], found["command"], code.count("\n", 0, found.start("command")) + 1)
