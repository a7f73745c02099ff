"""Insertions that make a failure which nothing handles fail its block, wherever it stands. No line moves.

docs/shell.md states the rule, and rule.bash has the functions that the insertions call. What is handled is
left as written, so bash's own meaning holds there. A function gets two bodies, since only its caller knows.
"""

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
from director.shell.edits import RELAY, STATUSES, Block, Place, around, digest, enter, quiet
from director.shell.expansions import Expansions
from director.shell.failure import Site, Where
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


class Rewritten(NamedTuple):
    text: str
    sites: dict[str, Site]
    # The text of each function as it was written, by the mark that it now has.
    sources: dict[str, str]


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
    block = Block(data, version, functions.get, last, texts, {}, {})
    return Rewritten(_Rewriter(block).text(root, Place(), 0, len(data)), block.sites, block.sources)


class _Rewriter(Expansions):
    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self._waiting: list[tuple[Node, Place]] = []

    def text(self, node: Node, place: Place, start: int, end: int) -> str:
        self._waiting.append((node, place))
        while self._waiting:
            self._visit(*self._waiting.pop())
        return self._edited(start, end)

    def _visit(self, node: Node, place: Place) -> None:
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
                self._statement(child, Place(place.handled or in_condition, hidden=place.hidden))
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
        judged._statement(body, Place(hidden=True))
        text = judged.text(node.children[0], Place(), start, end)
        if text == os.fsdecode(self._data[start:end]):
            return
        plain = _Rewriter(self._block).text(body, Place(handled=True), start, end)
        whole = node.parent if node.parent and node.parent.type == "redirected_statement" else node
        source = self._data[whole.start_byte : whole.end_byte]
        mark = f"__d_function_{digest(source)}"
        self._block.sources[mark] = os.fsdecode(source)
        # In another bash, as after `export -f`, it takes the second body.
        both = f"{{ case ${{__d_on-}} in ($$ | {mark}) {text};; (*) eval {quote(plain)};; esac; }}"
        self._replace(start, end - start, both)

    def _statement(self, node: Node, place: Place) -> None:
        if any(node.start_byte in text for text in self._block.untouchable):
            return
        chain = chain_of(node, self._data)
        if not is_sound(node) or not all(pipeline.stages for pipeline in chain):
            return
        following = node.next_sibling
        if following and following.type == "&":
            for stage in (stage for pipeline in chain for stage in pipeline.stages):
                self._in_background(stage, place)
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

    def _in_background(self, stage: Stage, place: Place) -> None:
        """Its failure is for `wait` to tell. It may outlive the block, so it raises no flag."""
        node, unflagged = stage.node, "__d_flag=/dev/null"
        if node.type == "subshell":
            self._replace(node.start_byte + 1, 0, f" {quiet(unflagged)}; ")
        elif node.type == "command" and self._functions(name_in(node)):
            self._replace(node.start_byte, 0, f"{unflagged} ")
        elif node.type != "command" and self._is_shell(node):
            self._wrap(stage.start, f"{{ {quiet(unflagged)}; ", stage.end, "; }")
        self._descend(stage, place)

    def _links(self, links: list[Pipeline], place: Place, *, is_verdict: bool) -> None:
        """`a && b` becomes `a; case $? in (0) b;; …`, so that `set -e` holds for `a` and all inside it."""
        if not links:
            return
        # A chain that ends in a question asserts, but for the tests of variables that it begins with.
        asserts, guards = self._asks(links[-1]), True
        asked = [self._asks(link, as_guard=link is not links[-1]) for link in links]
        end = links[-1].stages[-1].end
        for at, following in enumerate(links[1:]):
            status = quiet(f'{"__d_no" if asked[at] else "__d_is"} "$?" && :')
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
            elif (asks and not is_last) or self._needs_judging(stage, place):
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

    def _needs_judging(self, stage: Stage, place: Place) -> bool:
        """Whether a command that stands alone, or last, does."""
        if self._is_shell(stage.node):
            return False
        old_lets_by = self._block.old and is_bracketed(stage.node)
        return old_lets_by or (place.hidden and bool(self._answers(stage, as_guard=False)))

    def _plain(self, stage: Stage, place: Place, *, is_verdict: bool) -> None:
        """`set -e` sees this one's failure by itself."""
        node = stage.node
        if inner := commands.only_substitution(node):
            last = commands.last_stage(inner)
            keeps = last and (commands.looks_of(last) or (is_verdict and not commands.counts(last)))
            self._assigned[inner.start_byte] = "keep" if keeps else "1"
        if name_in(node) == "set":
            changes = [_SETTINGS[each] for each in commands.options_set(node).items() if each in _SETTINGS]
            if changes:
                self._wrap(stage.start, "{ ", stage.end, f"; {quiet(' '.join(changes))}; }}")
        words = [node] if node.type not in COMPOUND else []
        if any(b"<(" in bytes_of(part) for part in (*words, *stage.redirects)):
            fed = quiet('__d_ran=$?; __d_fed; __d_is "$__d_ran" && :')
            self._wrap(stage.start, "{ ", stage.end, f"; {fed}; }}")
        if self._block.old and node.type == "subshell":
            self._wrap(stage.start, "{ ", stage.end, f"""; {quiet('__d_is "$?"')}; }}""")
        elif (
            self._block.old
            and node.type in COMPOUND
            and any(r.type == "file_redirect" for r in stage.redirects)
        ):
            # An older bash goes on when such a redirection fails. An `||` would turn `set -e` off inside.
            after = quiet('case $? in (0) __d_is "$__d_ran" && :;; (*) __d_is 1;; esac')
            self._wrap(stage.start, "{ ", stage.end, f"; {after}; }}")
            self._wrap(node.start_byte, "{ ", node.end_byte, f"; {quiet('__d_ran=$?')}; }}")
        self._descend(stage, place)

    def _before_giving_up(self, pipeline: Pipeline, place: Place) -> None:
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

    def _judge(self, pipeline: Pipeline, place: Place, mode: str, *, is_last: bool) -> None:
        stages, negated = pipeline.stages, pipeline.negation is not None
        start, end = stages[0].start if pipeline.negation is None else pipeline.negation, stages[-1].end
        name = digest(b"%d %s" % (self._data.count(b"\n", 0, start), self._data[start:end]))
        relayed = [
            commands.stops_reading(reader) and commands.needs_relay(producer.node)
            for producer, reader in pairwise(stages)
        ] + [False]
        at_end = Where.ALONE if is_last else Where.BEFORE_AND
        if negated:
            at_end = Where.BEHIND_NOT
        specs: list[str] = []
        for stage, relay in zip(stages, relayed, strict=True):
            specs.append(self._spec(stage, as_guard=stage is stages[-1] and (negated or not is_last)))
            where = at_end if stage is stages[-1] else Where.IN_PIPE
            self._site(stage.start, stage.end, where, f"{name}.{len(specs)}")
            if relay:
                specs.append("relay")
        if negated:
            self._site(stages[0].start, end, Where.BEHIND_NOT, f"{name}.!")

        # No ERR trap sees a pipeline behind `!`, and with `set -e` off that has no other effect inside it.
        last = stages[-1].node
        asks_itself = negated or (len(stages) == 1 and self._is_shell(last))
        before, after, statuses = "! ", "", STATUSES
        if len(stages) == 1 and is_bracketed(last):
            statuses = '"$((!$?))"'
        elif len(stages) == 1 and self._is_shell(last):
            before, after, statuses = "", " && :", '"$?"'
        judge = f"__d_judge {mode}{'n' if negated else ''}- {name} {len(specs)} {' '.join(specs)}"
        answer = f'{"__d_no" if is_last else "__d_is"} "$__d_said" && :'
        hold, judge = around(self._block.version, judge, statuses, answer)
        self._wrap(start, f"{{ {hold}{before}", end, f"{after}{judge}; }}")
        if negated:
            self._replace(start, 1, "")
        for stage, relay in zip(stages, relayed, strict=True):
            here = place._replace(hidden=place.hidden or stage is not stages[-1])
            if relay:
                self._wrap(stage.end, "", stage.end, RELAY)
            if self._is_shell(stage.node) and (place.giving_up or (asks_itself and stage is stages[-1])):
                here = here._replace(handled=True)
            elif self._is_shell(stage.node):
                self._wrap(stage.start, "{ " + enter("" if stage is stages[-1] else "1"), stage.end, "; }")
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

    def _descend(self, stage: Stage, place: Place) -> None:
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


def _next_statement(node: Node) -> Node | None:
    following = node.next_named_sibling
    while following and following.type == "comment":
        following = following.next_named_sibling
    return following
