"""Changes to a block's text, made by position, and the pieces of bash that they are built from."""

import hashlib
import os
from typing import NamedTuple

from tree_sitter import Node

from director.shell.commands import Functions
from director.shell.failure import Site, Where, shortened

RELAY = " | PATH=$__d_path builtin command cat 2>/dev/null"
STATUSES = '"${PIPESTATUS[@]}"'


def quiet(text: str) -> str:
    """Hidden from `set -x`. Where the text ends in `&& :`, it gives a status that `set -e` ignores."""
    return f"{{ {text}; }} 2>/dev/null"


def enter(inside: str) -> str:
    return quiet(f'__d_enter "$?" {inside} && :') + "; "


def around(version: int, judge: str, statuses: str, answer: str) -> tuple[str, str]:
    """What goes before a pipeline, and after it."""
    if version >= 41:
        return quiet('__d_hold "$?" && :') + "; ", "; " + quiet(f"{judge} {statuses}; {answer}")
    # An older bash lets a trap overwrite PIPESTATUS.
    hold = '__d_ran=$?; builtin eval "$__d_untrap"; __d_hold "$__d_ran" && :'
    after = f'__d_all=({statuses}); builtin eval "$__d_retrap"; {judge} "${{__d_all[@]}}"; {answer}'
    return quiet(hold) + "; ", "; " + quiet(after)


class Place(NamedTuple):
    # An `if` or an `||` is there for a failure.
    handled: bool = False
    # That `||` only gives up, so it should hear of every failure in this pipeline.
    giving_up: bool = False
    # It may run in a substitution or before a `|`.
    hidden: bool = False
    in_path: bool = True


class Block(NamedTuple):
    data: bytes
    version: int
    functions: Functions
    # The last statement of a check.
    verdict: list[Node]
    untouchable: list[range]
    sites: dict[str, Site]
    sources: dict[str, str]

    @property
    def old(self) -> bool:
        return self.version < 52


class Edits:
    def __init__(self, block: Block) -> None:
        self._block, self._data, self._functions = block, block.data, block.functions
        # Each is a position, an order, the new text, and how many bytes it replaces.
        self._edits: list[tuple[int, int, str, int]] = []

    def _wrap(self, start: int, opening: str, end: int, closing: str) -> None:
        """Outer wraps are made first, so at one position they open first and close last."""
        order = len(self._edits) + 1
        self._edits += [(start, order, opening, 0), (end, -order, closing, 0)]

    def _replace(self, start: int, length: int, text: str) -> None:
        self._edits.append((start, len(self._edits) + 1, text, length))

    def _site(self, start: int, end: int, where: Where, name: str = "") -> str:
        line = self._data.count(b"\n", 0, start) + 1
        name = name or digest(b"%d %s %s" % (line, where.name.encode(), self._data[start:end]))
        self._block.sites[name] = Site(shortened(os.fsdecode(self._data[start:end])), line, where)
        return name

    def _edited(self, start: int, end: int) -> str:
        parts, done = [], start
        for position, _, text, length in sorted(self._edits):
            parts += [self._data[done:position], os.fsencode(text)]
            done = max(done, position + length)
        return os.fsdecode(b"".join(parts) + self._data[done:end])


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=5).hexdigest()
