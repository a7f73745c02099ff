"""Checking every block before the first one runs, with bash as the judge."""

import os
import re
import subprocess
from collections.abc import Iterable

from director.plan.diagnostics import Diagnostic
from director.plan.model import Block, Plan
from director.shell.shell import find_bash
from director.shell.state import quote

# `return` comes first, so nothing runs. The braces make an unterminated here-document an error on
# every version of bash, which `bash -n` does not.
_CHECKER = """shopt -s extglob
check() { eval "return 0; { :
$1
}"; }
c() { check "$2" 2>/dev/null || { echo "@@$1"; check "$2" 2>&1; }; }
"""
# Some errors end the shell itself, so after a failure each block gets a subshell.
_CAREFUL = 'c() { (check "$2") 2>/dev/null || { echo "@@$1"; (check "$2") 2>&1; }; }\n'
_COMPLAINT = re.compile(r"line (\d+): (.*)")


def check_syntax(plan: Plan, blocks: Iterable[Block]) -> list[Diagnostic]:
    blocks = [block for block in blocks if not block.write]
    problems: list[Diagnostic] = []
    requests = "".join(
        f"c {index} {quote(block.interpreter or block.code)}\n" for index, block in enumerate(blocks)
    )
    if _bash(f"{_CHECKER}{requests}echo ok") == "ok\n":
        return problems
    for report in _bash(_CHECKER + _CAREFUL + requests).split("@@")[1:]:
        index, _, complaint = report.partition("\n")
        if index.isdecimal():
            problems.append(_diagnose(plan, blocks[int(index)], complaint))
    return problems


def _bash(script: str) -> str:
    command = [find_bash(), "--norc", "-c", 'eval "$(cat)"']
    env = {"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath}
    return subprocess.run(command, input=script.encode(), capture_output=True, env=env).stdout.decode(
        errors="replace"
    )


def _diagnose(plan: Plan, block: Block, complaint: str) -> Diagnostic:
    found = _COMPLAINT.search(complaint)
    # The checker's own lines come first in bash's count.
    offset = int(found[1]) - 4 if found else 0
    if "here-document" in complaint:
        reason, offset = "a here-document is never closed", 0
    else:
        reason = found[2] if found else complaint.strip()
    line = block.line + (offset if 0 < offset <= block.code.count("\n") else 0)
    return plan.source.error(line, f"bash can't read this block: {reason}", "Mend it; nothing has run.")
