"""Finding a model's pattern in a text, without letting it hang this process."""

import json
import re
import subprocess
import sys
from pathlib import Path

from units.magenta.errors import BadInput

CPU_SECONDS = 1.0


def take_matches(text: str, pattern: str, *, use_regex: bool) -> tuple[list[str], str]:
    """Every match, whole, and the text that is left without them."""
    literal = re.finditer(re.escape(pattern), text)
    spans = _regex_spans(pattern, text) if use_regex else [match.span() for match in literal]
    taken, left, position = [], [], 0
    for start, end in spans:
        if end > start:
            taken.append(text[start:end])
            left.append(text[position:start])
            position = end
    return taken, "".join([*left, text[position:]])


def _regex_spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """In a process of its own: a library's timeout covers matching, but neither compiling nor memory."""
    worker = subprocess.run(
        [sys.executable, "-I", "-S", Path(__file__).with_name("match_worker.py")],
        input=json.dumps([pattern, text, CPU_SECONDS]).encode(),
        capture_output=True,
        timeout=60,
    )
    if worker.returncode:
        raise BadInput("that regular expression takes too long. Simplify it, or set use_regex to false.")
    found = json.loads(worker.stdout)
    if isinstance(found, str):
        raise BadInput(f"that is not a regular expression: {found}")
    return [(start, end) for start, end in found]
