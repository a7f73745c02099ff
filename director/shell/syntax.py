"""Checking every block before the first one runs, with bash as the judge."""

import os
import re
import subprocess
from collections.abc import Iterable

from director.plan.diagnostics import Diagnostic
from director.plan.model import Block, Plan
from director.shell.local import find_bash
from director.shell.lone import read_lone
from director.shell.state import quote

# `return` comes first, so nothing runs. Being inside a compound command makes an unterminated here-document
# an error on every version of bash, which `bash -n` does not. A stray `}` or `fi` could close that command,
# so there are two of different kinds.
_CHECKER = """shopt -s extglob
inside() { eval "return 0; $1 :
$3
$2"; }
"""
_QUICK = 'c() { { inside { } "$2" && inside "if :; then" fi "$2"; } 2>/dev/null || echo "$1"; }\n'
# Some errors end the shell itself, so after a failure each block gets a subshell.
_CAREFUL = """c() {
  (inside { } "$2" && inside "if :; then" fi "$2") 2>/dev/null && return
  echo "@@$1"; (inside "(" ")" "$2" && inside { } "$2") 2>&1
}
"""
_COMPLAINT = re.compile(r"line (\d+): (.*)")


def check_syntax(plan: Plan, blocks: Iterable[Block]) -> list[Diagnostic]:
    judged = [block for block in blocks if not (block.write or read_lone(block.interpreter or block.code))]
    requests = "".join(
        f"c {at} {quote(block.interpreter or block.code)}\n" for at, block in enumerate(judged)
    )
    if not judged or _bash(f"{_CHECKER}{_QUICK}{requests}echo ok") == "ok\n":
        return []
    # Versions of bash count an eval's lines differently, so a known error on line 1 goes first.
    known, *reports = _bash(f"{_CHECKER}{_CAREFUL}c - ';'\n{requests}").split("\n@@")
    first = int(found[1]) if (found := _COMPLAINT.search(known)) else 0
    parts = (report.partition("\n") for report in reports)
    return [
        _diagnose(plan, judged[int(at)], complaint, first) for at, _, complaint in parts if at.isdecimal()
    ]


def _bash(script: str) -> str:
    command = [find_bash(), "--norc", "-c", 'eval "$(cat)"']
    env = {"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath}
    done = subprocess.run(command, input=script.encode(), capture_output=True, env=env)
    return done.stdout.decode(errors="replace")


def _diagnose(plan: Plan, block: Block, complaint: str, first: int) -> Diagnostic:
    found = _COMPLAINT.search(complaint)
    offset = int(found[1]) - first + 1 if found and not block.interpreter else 0
    reason = found[2] if found else complaint.strip()
    past_the_end = offset > len(block.code.splitlines())
    if "here-document" in complaint or ("<<" in block.code and "end of file" in reason):
        reason, offset = "a here-document is never closed", 0
    elif past_the_end and "`)'" in reason:
        # That `)` is the checker's own.
        reason = "syntax error: unexpected end of file"
    what = "the command in with=" if block.interpreter else "this block"
    line = block.line + (0 if past_the_end else max(offset, 0))
    return plan.source.error(line, f"bash can't read {what}: {reason}", "Mend it; nothing has run.")
