"""Insertions that make a failure which nothing handles fail its block, wherever it stands. No line moves.

docs/shell.md states the rule, and rule.bash has the functions that the insertions call. What is handled is
left as written, so bash's own meaning holds there. A function gets two bodies, since only its caller knows.
"""

import hashlib
import os
import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import descend, text_of
from director.shell import commands
from director.shell.chains import (
    COMPOUND,
    STATEMENTS,
    Pipeline,
    Stage,
    bytes_of,
    chain_of,
    is_arithmetic,
    is_bracketed,
    is_sound,
    parse_statements,
    statements_in,
)
from director.shell.commands import Functions, name_in
from director.shell.failure import Site, Where, shortened
from director.shell.state import LOOSE_PIPES, quote

FUNCTION_MARK = re.compile(r"__d_function_\w+")

_BODIES = frozenset(
    {"program", "compound_statement", "subshell", "do_group", "while_statement", "case_item", "ERROR"}
    | {"if_statement", "elif_clause", "else_clause", "command_substitution", "process_substitution"}
)
_HERE_DOCUMENT = rb"(?<!<)<<-? *['\"\\]?([\w.-]+).*\n(?P<text>(?:.*\n)*?\t*\1(?:\n|\Z))"
_WORTH_READING = re.compile(r"[!&|`(]|\b(?:set|let|read)\b|/[\"']*\$|\$.*/")
_WORTH_READING_ON_OLD = re.compile(r"\[\[|[<>]")
# In these a `/` is no part of a path.
_NO_PATHS = frozenset({"expansion", "arithmetic_expansion", "subscript", "c_style_for_statement"})
_SETTINGS = {
    ("errexit", True): "__d_on=$$",
    ("errexit", False): "__d_on=",
    ("errtrace", True): "__d_lent=",
    ("pipefail", True): "__d_loose=",
    ("pipefail", False): f"__d_loose=:{LOOSE_PIPES}",
}
_RELAY = " | PATH=$__d_path builtin command cat 2>/dev/null"
_STATUSES = '"${PIPESTATUS[@]}"'


def _quiet(text: str) -> str:
    """Hidden from `set -x`. Where the text ends in `&& :`, it gives a status that `set -e` ignores."""
    return f"{{ {text}; }} 2>/dev/null"


def _enter(inside: str) -> str:
    return _quiet(f'__d_enter "$?" {inside} && :') + "; "


def _around(version: int, judge: str, statuses: str, answer: str) -> tuple[str, str]:
    """What goes before a pipeline, and after it."""
    if version >= 41:
        return _quiet('__d_hold "$?" && :') + "; ", "; " + _quiet(f"{judge} {statuses}; {answer}")
    # An older bash lets a trap overwrite PIPESTATUS.
    hold = '__d_ran=$?; builtin eval "$__d_untrap"; __d_hold "$__d_ran" && :'
    after = f'__d_all=({statuses}); builtin eval "$__d_retrap"; {judge} "${{__d_all[@]}}"; {answer}'
    return _quiet(hold) + "; ", "; " + _quiet(after)


class Rewritten(NamedTuple):
    text: str
    sites: dict[str, Site]
    # The text of each function as it was written, by the mark that it now has.
    sources: dict[str, str]


class _Place(NamedTuple):
    # An `if` or an `||` is there for a failure.
    handled: bool = False
    # That `||` only gives up, so it should hear of every failure in this pipeline.
    giving_up: bool = False
    # It may run in a substitution or before a `|`.
    hidden: bool = False
    in_path: bool = True


def rewrite(code: str, version: int, functions: Functions, *, strict: bool = False) -> Rewritten:
    """An older `version` of bash is made to judge as 5.2 does. `strict` is for a check."""
    old = version < 52
    if not (_WORTH_READING.search(code) or (old and _WORTH_READING_ON_OLD.search(code))):
        return Rewritten(code, {}, {})
    known: dict[str, str] = {}
    waiting = [code]
    while waiting:
        for word in re.findall(r"[\w:.-]+", waiting.pop()):
            if word not in known and (text := functions(word)):
                known[word] = text
                waiting.append(text)
    return _rewritten(code, version, strict, tuple(known.items()))


@lru_cache(maxsize=500)
def _rewritten(code: str, version: int, strict: bool, known: tuple[tuple[str, str], ...]) -> Rewritten:
    data = os.fsencode(code)
    root = parse_statements(data)
    functions = dict(known)
    if b"(" in data or b"function" in data:
        defined = (node for node in descend(root) if node.type == "function_definition")
        functions |= {text_of(node.child_by_field_name("name")): text_of(node) for node in defined}
    last = statements_in(root)[-1:] if strict else []
    # After an error the grammar may take a here-document's text for commands.
    texts = (
        [range(*found.span("text")) for found in re.finditer(_HERE_DOCUMENT, data)] if root.has_error else []
    )
    block = _Block(data, version, functions.get, last, texts, {}, {})
    return Rewritten(_Rewriter(block).text(root, _Place(), 0, len(data)), block.sites, block.sources)


class _Block(NamedTuple):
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


class _Rewriter:
    def __init__(self, block: _Block) -> None:
        self._block, self._data, self._functions = block, block.data, block.functions
        # Each is a position, an order, the new text, and how many bytes it replaces.
        self._edits: list[tuple[int, int, str, int]] = []
        self._waiting: list[tuple[Node, _Place]] = []
        # What `__d_inside` is in each `$(…)` that gives an assignment its exit code, by where it starts.
        self._assigned: dict[int, str] = {}

    def text(self, node: Node, place: _Place, start: int, end: int) -> str:
        self._waiting.append((node, place))
        while self._waiting:
            self._visit(*self._waiting.pop())
        parts, done = [], start
        for position, _, text, length in sorted(self._edits):
            parts += [self._data[done:position], os.fsencode(text)]
            done = max(done, position + length)
        return os.fsdecode(b"".join(parts) + self._data[done:end])

    def _wrap(self, start: int, opening: str, end: int, closing: str) -> None:
        """Outer wraps are made first, so at one position they open first and close last."""
        order = len(self._edits) + 1
        self._edits += [(start, order, opening, 0), (end, -order, closing, 0)]

    def _replace(self, start: int, length: int, text: str) -> None:
        self._edits.append((start, len(self._edits) + 1, text, length))

    def _site(self, start: int, end: int, where: Where, name: str = "") -> str:
        line = self._data.count(b"\n", 0, start) + 1
        name = name or _digest(b"%d %s %s" % (line, where.name.encode(), self._data[start:end]))
        self._block.sites[name] = Site(shortened(os.fsdecode(self._data[start:end])), line, where)
        return name

    def _visit(self, node: Node, place: _Place) -> None:
        if any(node.start_byte in text for text in self._block.untouchable):
            return
        if node.type == "function_definition":
            self._function(node)
            return
        if node.type in ("simple_expansion", "expansion") and place.in_path:
            self._beside_slash(node)
        if node.type in ("command_substitution", "process_substitution"):
            place = self._substitution(node, place)
        elif node.type in _NO_PATHS or is_arithmetic(node) or node.type == "case_item":
            place = place._replace(in_path=False)
        is_body = node.type in _BODIES and not is_arithmetic(node)
        in_condition, edits_text = False, name_in(node) in ("sed", "perl")
        for child in node.children:
            if not child.is_named:
                in_condition = child.type in ("if", "elif", "while", "until") or (
                    in_condition and child.type != "then"
                )
            elif is_body and child.type in STATEMENTS:
                self._statement(child, _Place(place.handled or in_condition, hidden=place.hidden))
            elif child.named_child_count:
                is_script = edits_text and re.search(rb"(?<![\w.-])\d*s/", bytes_of(child))
                no_path = is_script or node.type == "case_statement"
                self._waiting.append((child, place._replace(in_path=False) if no_path else place))

    def _function(self, node: Node) -> None:
        body = node.child_by_field_name("body")
        if not body or node.has_error:
            return
        start, end = body.start_byte, body.end_byte
        judged = _Rewriter(self._block)
        judged._statement(body, _Place(hidden=True))
        text = judged.text(node.children[0], _Place(), start, end)
        if text == os.fsdecode(self._data[start:end]):
            return
        plain = _Rewriter(self._block).text(body, _Place(handled=True), start, end)
        whole = node.parent if node.parent and node.parent.type == "redirected_statement" else node
        source = self._data[whole.start_byte : whole.end_byte]
        mark = f"__d_function_{_digest(source)}"
        self._block.sources[mark] = os.fsdecode(source)
        # In another bash, as after `export -f`, it takes the second body.
        both = f"{{ case ${{__d_on-}} in ($$ | {mark}) {text};; (*) eval {quote(plain)};; esac; }}"
        self._replace(start, end - start, both)

    def _statement(self, node: Node, place: _Place) -> None:
        if any(node.start_byte in text for text in self._block.untouchable):
            return
        chain = chain_of(node, self._data)
        if not is_sound(node) or not all(pipeline.stages for pipeline in chain):
            return
        following = node.next_sibling
        if following and following.type == "&":
            for stage in (stage for pipeline in chain for stage in pipeline.stages):
                self._descend(stage, place)
            return
        reads_statuses = len(chain[-1].stages) > 1 and b"PIPESTATUS" in bytes_of(_next_statement(node))
        first = max((at for at, pipeline in enumerate(chain) if pipeline.operator == "||"), default=0)
        gives_up = (
            not place.handled
            and all(pipeline.operator != "||" for pipeline in chain[:first])
            and commands.gives_up(chain[first], self._functions)
        )
        if place.handled or reads_statuses:
            first, gives_up = len(chain), False
        elif len(chain) > first + 1 and commands.leaves(chain[-1]):
            first, gives_up = len(chain) - 1, False
        for pipeline in chain[:first]:
            if gives_up:
                self._before_giving_up(pipeline, place)
            else:
                for stage in pipeline.stages:
                    self._descend(stage, place._replace(handled=True))
        self._links(chain[first:], place, is_verdict=node in self._block.verdict)

    def _links(self, links: list[Pipeline], place: _Place, *, is_verdict: bool) -> None:
        """`a && b` becomes `a; case $? in (0) b;; …`, so that `set -e` holds for `a` and all inside it."""
        if not links:
            return
        # A chain that ends in a question asserts, but for the tests of variables that it begins with.
        asserts, guards = self._asks(links[-1]), True
        asked = [self._asks(link, as_guard=link is not links[-1]) for link in links]
        end = links[-1].stages[-1].end
        for at, following in enumerate(links[1:]):
            status = _quiet(f'{"__d_no" if asked[at] else "__d_is"} "$?" && :')
            self._replace(following.at, 2, "; case $? in (0) ")
            self._wrap(end, "", end, f";; (*) {status};; esac")
        for link, asks in zip(links, asked, strict=True):
            is_last = link is links[-1]
            guards = guards and commands.compares_variables(link)
            may = not is_last and (guards or not asserts)
            stage = link.stages[0]
            if len(link.stages) > 1 or link.negation is not None:
                self._judge(link, place, "m" if may else "", is_last=is_last)
            elif is_last and commands.only_assigns(stage):
                self._wrap(stage.start, "{ ", stage.end, " || [[ $? = 1 && $__d_on ]]; }")
                self._descend(stage, place)
            elif self._needs_judging(stage, place) if is_last else asks:
                self._judge(link, place, "m" if may else "", is_last=is_last)
            else:
                self._plain(stage, place, is_verdict=is_verdict)

    def _asks(self, pipeline: Pipeline, *, as_guard: bool = False) -> bool:
        stage = pipeline.stages[-1]
        if pipeline.negation is not None:
            return True
        return bool(
            self._answers(stage, as_guard=True) if as_guard else commands.answers_of(stage, self._functions)
        )

    def _answers(self, stage: Stage, *, as_guard: bool) -> str:
        node = stage.node
        if as_guard and (inner := commands.only_substitution(node)) and (last := commands.last_stage(inner)):
            return commands.answers_of(last, self._functions, as_guard=True)
        if as_guard and node.type == "command" and re.fullmatch(rb'"?\$\{?\w+\}?"?', bytes_of(node)):
            # `$VERBOSE && …` asks if the variable holds `false`, which rule.bash sees.
            return bytes_of(node).decode().strip('"')
        return commands.answers_of(stage, self._functions, as_guard=as_guard) or commands.looks_of(stage)

    def _needs_judging(self, stage: Stage, place: _Place) -> bool:
        """Whether a command that stands alone, or last, does."""
        if self._is_shell(stage.node):
            return False
        old_lets_by = self._block.old and is_bracketed(stage.node)
        return old_lets_by or (place.hidden and bool(self._answers(stage, as_guard=False)))

    def _is_shell(self, node: Node) -> bool:
        """Whether it may be more than one program."""
        if node.type == "command":
            return (
                bool(self._functions(name := name_in(node))) or name in ("eval", "source", ".") or "$" in name
            )
        return node.type == "subshell" or (node.type in COMPOUND and not is_arithmetic(node))

    def _plain(self, stage: Stage, place: _Place, *, is_verdict: bool) -> None:
        """`set -e` sees this one's failure by itself."""
        node = stage.node
        if inner := commands.only_substitution(node):
            last = commands.last_stage(inner)
            keeps = last and (commands.looks_of(last) or (is_verdict and not commands.counts(last)))
            self._assigned[inner.start_byte] = "keep" if keeps else "1"
        if name_in(node) == "set":
            changes = [_SETTINGS[each] for each in commands.options_set(node).items() if each in _SETTINGS]
            if changes:
                self._wrap(stage.start, "{ ", stage.end, f"; {_quiet(' '.join(changes))}; }}")
        words = [node] if node.type not in COMPOUND else []
        if any(b"<(" in bytes_of(part) for part in (*words, *stage.redirects)):
            fed = _quiet('__d_ran=$?; __d_fed; __d_is "$__d_ran" && :')
            self._wrap(stage.start, "{ ", stage.end, f"; {fed}; }}")
        if self._block.old and node.type == "subshell":
            self._wrap(stage.start, "{ ", stage.end, f"""; {_quiet('__d_is "$?"')}; }}""")
        elif (
            self._block.old
            and node.type in COMPOUND
            and any(r.type == "file_redirect" for r in stage.redirects)
        ):
            # An older bash goes on when such a redirection fails. An `||` would turn `set -e` off inside.
            after = _quiet('case $? in (0) __d_is "$__d_ran" && :;; (*) __d_is 1;; esac')
            self._wrap(stage.start, "{ ", stage.end, f"; {after}; }}")
            self._wrap(node.start_byte, "{ ", node.end_byte, f"; {_quiet('__d_ran=$?')}; }}")
        self._descend(stage, place)

    def _before_giving_up(self, pipeline: Pipeline, place: _Place) -> None:
        stage = pipeline.stages[0]
        if len(pipeline.stages) > 1 or pipeline.negation is not None:
            self._judge(pipeline, place._replace(giving_up=True), "g", is_last=False)
        elif inner := commands.only_substitution(stage.node):
            self._assigned[inner.start_byte] = "keep"
            self._descend(stage, place)
        elif (
            stage.node.type in ("command", "test_command")
            and not self._is_shell(stage.node)
            and re.search(rb"[$<]\(|`", self._data[stage.start : stage.end])
        ):
            self._judge(pipeline, place._replace(giving_up=True), "g", is_last=False)
        else:
            self._descend(stage, place._replace(handled=True))

    def _judge(self, pipeline: Pipeline, place: _Place, mode: str, *, is_last: bool) -> None:
        stages, negated = pipeline.stages, pipeline.negation is not None
        start, end = stages[0].start if pipeline.negation is None else pipeline.negation, stages[-1].end
        name = _digest(b"%d %s" % (self._data.count(b"\n", 0, start), self._data[start:end]))
        relayed = [
            commands.stops_reading(reader) and commands.needs_relay(producer.node)
            for producer, reader in pairwise(stages)
        ] + [False]
        specs: list[str] = []
        for stage, relay in zip(stages, relayed, strict=True):
            specs.append(self._spec(stage, as_guard=stage is stages[-1] and (negated or not is_last)))
            where = (
                Where.IN_PIPE
                if stage is not stages[-1]
                else Where.BEHIND_NOT
                if negated
                else Where.ALONE
                if is_last
                else Where.BEFORE_AND
            )
            self._site(stage.start, stage.end, where, f"{name}.{len(specs)}")
            if relay:
                specs.append("relay")
        if negated:
            self._site(stages[0].start, end, Where.BEHIND_NOT, f"{name}.!")

        # No ERR trap sees a pipeline behind `!`, and with `set -e` off that has no other effect inside it.
        last = stages[-1].node
        asks_itself = negated or (len(stages) == 1 and self._is_shell(last))
        before, after, statuses = "! ", "", _STATUSES
        if len(stages) == 1 and is_bracketed(last):
            statuses = '"$((!$?))"'
        elif len(stages) == 1 and self._is_shell(last):
            before, after, statuses = "", " && :", '"$?"'
        judge = f"__d_judge {mode}{'n' if negated else ''}- {name} {len(specs)} {' '.join(specs)}"
        answer = f'{"__d_no" if is_last else "__d_is"} "$__d_said" && :'
        hold, judge = _around(self._block.version, judge, statuses, answer)
        self._wrap(start, f"{{ {hold}{before}", end, f"{after}{judge}; }}")
        if negated:
            self._replace(start, 1, "")
        for stage, relay in zip(stages, relayed, strict=True):
            here = place._replace(hidden=place.hidden or stage is not stages[-1])
            if relay:
                self._wrap(stage.end, "", stage.end, _RELAY)
            if self._is_shell(stage.node) and (place.giving_up or (asks_itself and stage is stages[-1])):
                here = here._replace(handled=True)
            elif self._is_shell(stage.node):
                self._wrap(stage.start, "{ " + _enter("" if stage is stages[-1] else "1"), stage.end, "; }")
            elif inner := commands.only_substitution(stage.node):
                self._assigned[inner.start_byte] = "keep"
            self._descend(stage, here)

    def _spec(self, stage: Stage, *, as_guard: bool) -> str:
        """What rule.bash must know of one command in a pipeline."""
        codes = self._answers(stage, as_guard=as_guard)
        if not codes:
            return "whole" if commands.reads_whole(stage) else "-"
        for redirect in stage.redirects:
            # A redirection that fails exits 1 too, and that is no answer.
            if found := re.fullmatch(
                rb"<\s*((?:[\w./-]|\$\w+|\$\{\w+\}|\"[\w./ ${}-]*\")+)", bytes_of(redirect)
            ):
                return f'"{codes}":{os.fsdecode(found[1])}'
        return f'"{codes}"'

    def _descend(self, stage: Stage, place: _Place) -> None:
        node = stage.node
        if (
            place.handled
            and node.type == "command"
            and (self._functions(name := name_in(node)) or "$" in name)
        ):
            self._replace(node.start_byte, 0, "__d_on= ")
        literal = any(
            part.type == "heredoc_start" and re.search(rb"['\"\\]", bytes_of(part))
            for part in stage.redirects
        )
        parts = [part for part in stage.redirects if not (literal and part.type == "heredoc_body")]
        self._waiting += [(part, place) for part in (node, *parts)]

    def _substitution(self, node: Node, place: _Place) -> _Place:
        """Returns the place of the statements inside."""
        text, statements = bytes_of(node).lstrip(), statements_in(node)
        start, end = node.end_byte - len(text), node.end_byte
        opened = start + (1 if text.startswith(b"`") else 2)
        inside = _Place(place.handled, hidden=True)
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
            self._wrap(opened, "__d_value=$( ", end - 1, f"); {_quiet(empty)}")
        if not self._is_one_program(statements):
            self._replace(opened, 0, _enter(self._assigned.get(node.start_byte, "1")))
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
        name = _digest(b"%d <%s" % (self._data.count(b"\n", 0, start), self._data[start:end]))
        self._site(start, end, Where.IN_SUBSTITUTION, f"{name}.1")
        relay = _RELAY if all(map(commands.needs_relay, statements)) else ""
        judge = f"__d_judge gs {name} {'3 - relay -' if relay else '2 - -'}"
        hold, judge = _around(self._block.version, judge, f"{_STATUSES} 0", ":")
        self._wrap(start, f"{hold}! ( {_enter('1')}", end, f"){relay}{judge}")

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


def _next_statement(node: Node) -> Node | None:
    following = node.next_named_sibling
    while following and following.type == "comment":
        following = following.next_named_sibling
    return following


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=5).hexdigest()
