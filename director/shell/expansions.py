"""The part of rewrite.py that works inside words: `$(…)`, `<(…)`, and a value beside a `/`."""

import re

from tree_sitter import Node

from director.shell import commands
from director.shell.chains import (
    COMPOUND,
    Stage,
    bytes_of,
    chain_of,
    is_arithmetic,
    statements_in,
)
from director.shell.commands import name_in
from director.shell.edits import RELAY, STATUSES, Block, Edits, Place, around, digest, enter, quiet
from director.shell.failure import Where


class Expansions(Edits):
    def __init__(self, block: Block) -> None:
        super().__init__(block)
        # What `__d_inside` is in each `$(…)` that gives an assignment its exit code, by where it starts.
        self._assigned: dict[int, str] = {}

    def _answers(self, stage: Stage, *, as_guard: bool) -> str:
        node = stage.node
        if as_guard and (inner := commands.only_substitution(node)) and (last := commands.last_stage(inner)):
            return commands.answers_of(last, self._functions, as_guard=True)
        if as_guard and node.type == "command" and re.fullmatch(rb'"?\$\{?\w+\}?"?', bytes_of(node)):
            # `$VERBOSE && …` asks if the variable holds `false`, which rule.bash sees.
            return bytes_of(node).decode().strip('"')
        return commands.answers_of(stage, self._functions, as_guard=as_guard) or commands.looks_of(stage)

    def _is_shell(self, node: Node) -> bool:
        """Whether it may be more than one program."""
        if node.type == "command":
            return (
                bool(self._functions(name := name_in(node))) or name in ("eval", "source", ".") or "$" in name
            )
        return node.type == "subshell" or (node.type in COMPOUND and not is_arithmetic(node))

    def _substitution(self, node: Node, place: Place) -> Place:
        """Returns the place of the statements inside."""
        text, statements = bytes_of(node).lstrip(), statements_in(node)
        start, end = node.end_byte - len(text), node.end_byte
        opened = start + (1 if text.startswith(b"`") else 2)
        inside = Place(place.handled, hidden=True)
        if (
            node.has_error
            or text.startswith((b">(", b"$(("))
            or not text[2:-1].strip()
            or (text.startswith(b"`") and b"\\" in text)
        ):
            return inside._replace(handled=True)
        if text.startswith(b"<("):
            if not place.handled and statements:
                self._process_substitution(opened, end - 1, statements)
            return inside

        closing = ""
        if not place.handled and node.start_byte not in self._assigned:
            site = self._site(opened, end - 1, Where.IN_SUBSTITUTION)
            stop = "" if place.giving_up else "${Director?a command failed inside a substitution}"
            # Only index 0 is set. The index is all digits, since bash 3.2 splits it at any character of IFS.
            closing = f"${{__d_ok[${{__d_on:+$?}}0]-$(__d_raise $? {site} 2>/dev/null){stop}}}"
        self._wrap(start, "", end, closing)
        if place.handled or not statements:
            return inside
        if place.in_path and self._is_beside_slash(start, end) and text.startswith(b"$("):
            empty = f"__d_filled $? {self._site(start, end, Where.BESIDE_SLASH)}"
            self._wrap(opened, "__d_value=$( ", end - 1, f"); {quiet(empty)}")
        if not self._is_one_program(statements):
            self._replace(opened, 0, enter(self._assigned.get(node.start_byte, "1")))
        return inside

    def _is_one_program(self, statements: list[Node]) -> bool:
        """Then the exit code is all that there is to know, and bash can save a process."""
        chain = chain_of(statements[0])
        if (
            len(statements) > 1
            or len(chain) > 1
            or len(chain[0].stages) != 1
            or chain[0].negation is not None
        ):
            return False
        stage = chain[0].stages[0]
        if stage.node.type != "command" or b"<(" in bytes_of(statements[0]):
            return False
        return not (self._is_shell(stage.node) or self._answers(stage, as_guard=False))

    def _process_substitution(self, start: int, end: int, statements: list[Node]) -> None:
        """Nobody waits for it, so it raises the flag, before its reader can see the end of its output."""
        name = digest(b"%d <%s" % (self._data.count(b"\n", 0, start), self._data[start:end]))
        self._site(start, end, Where.IN_SUBSTITUTION, f"{name}.1")
        relay = RELAY if all(map(commands.needs_relay, statements)) else ""
        judge = f"__d_judge gs {name} {'3 - relay -' if relay else '2 - -'}"
        hold, judge = around(self._block.version, judge, f"{STATUSES} 0", ":")
        self._wrap(start, f"{hold}! ( {enter('1')}", end, f"){relay}{judge}")

    def _is_beside_slash(self, start: int, end: int) -> bool:
        before, after = self._data[max(start - 3, 0) : start], self._data[end : end + 3]
        return before.rstrip(b"\"'").endswith(b"/") or after.lstrip(b"\"'").startswith(b"/")

    def _beside_slash(self, node: Node) -> None:
        """`$DIR/x` gets an expansion before it, which gives nothing, or stops the shell if DIR is empty."""
        text = bytes_of(node).lstrip()
        start = node.end_byte - len(text)
        found = re.fullmatch(rb"\$([A-Za-z_]\w*|[1-9])|\$\{([A-Za-z_]\w*|[1-9])(?:[%#/^,].*)?\}", text, re.S)
        if found and self._is_beside_slash(start, node.end_byte):
            name, site = (found[1] or found[2]).decode(), self._site(start, node.end_byte, Where.BESIDE_SLASH)
            stop = f"$(__d_empty {site} 2>/dev/null)${{{name}:?is empty beside a slash}}"
            self._replace(start, 0, f"${{__d_ok[${{#{name}}}]+{stop}}}")
