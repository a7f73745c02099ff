"""Small insertions that make bash count failures which `set -e` lets by. No line moves.

Each insertion works through `set -e` itself, so `set +e`, or a caller's `if`, still has its usual effect.
"""

import os
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import parse_shell

_COMPOUND = frozenset(
    f"{name}_statement" for name in ("compound", "if", "while", "for", "c_style_for", "case")
)
_JOINED = frozenset({"list", "pipeline", "redirected_statement", "negated_command"})
_STATEMENTS = (
    _COMPOUND
    | _JOINED
    | {"command", "declaration_command", "unset_command", "test_command", "subshell", "function_definition"}
    | {"variable_assignment", "variable_assignments"}
)
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_BODIES = _SUBSTITUTIONS.union(
    {"program", "compound_statement", "subshell", "do_group", "while_statement", "case_item", "ERROR"},
    {"if_statement", "elif_clause", "else_clause"},
)
_TESTS = frozenset(b"test grep egrep fgrep cmp diff".split())
# Builtins, some of which would act on a wrapping function; and keywords that the grammar takes for commands.
_UNWRAPPED = frozenset(
    b": . [ alias break builtin caller cd continue echo eval exec exit false getopts let local "
    b"mapfile printf pwd read readarray return set shift shopt source test trap true type umask wait "
    b"time coproc ! { } if then elif else fi for while until do done case esac".split()
)
_FILE_TEST = rb"(?<!\S)-(?:[b-hkprstuwxGLNOS]|nt|ot|ef)\s|[\[!]\s+-a\s|\$\((?!\()|`"
_GIVING_UP = rb"(?:^|[;{(\n])\s*(?:false|(?:exit|return)(?: +[1-9]\d*)?)[\s;})]*\Z"
_HERE_DOCUMENT = rb"(?<!<)<<-? *['\"\\]?([\w.-]+).*\n(?P<text>(?:.*\n)*?\t*\1(?:\n|\Z))"
# Valid shell that the grammar rejects, and text of the same length that it reads in the same way.
_RESPELLINGS = ((rb"(?<=\d)#(?=\$)", b"+"), (rb"<>", b"> "), (rb"<<<", b"<  "))
_BRACKETED = (
    rb"(?m)(?:^|[;&|({!]|\b(?:if|then|elif|else|while|until|do|time))[ \t]*"
    rb"(?P<test>\[\[\s(?:.|(?<=[\\&|])\n)*?\s\]\]|\(\(.*?\)\))(?=[ \t]*(?:$|[;&|)#<>]|\d>))"
)

# The subshell fails with the same code, and `false` is for a bash that lets a subshell's failure by.
_FAIL = " || { (exit $?); false; }"
# Outside a strict block these expand to nothing, so a function that has them can be exported or carried on.
_RUN, _TRY = '${__d_strict+"__d_run" "$LINENO"} ', '${__d_strict+"__d_try"} '
_RAN = "; __d_ran=$?; }"
_REDIRECTED = "; case $? in 0) (exit $__d_ran) && :;; *) false;; esac; }"


class _Place(NamedTuple):
    # An exit code here may go unseen: in a pipe, a substitution, or a function, which may be called in one.
    hidden: bool = False
    # An `||` or an `if` is there for a failure.
    handled: bool = False


class _Stage(NamedTuple):
    """One command of a pipeline, with its redirections."""

    node: Node
    redirects: list[Node]
    negated: bool
    start: int
    end: int


class _Pipeline(NamedTuple):
    # The `&&` or `||` before it.
    operator: str
    stages: list[_Stage]


def rewrite(code: str, version: int, *, strict: bool, functions: Container[str] = ()) -> str:
    """`strict` adds the rules of a check, and an older `version` of bash is made to judge as 5.2 does."""
    old = version < 52
    wanted = (strict and re.search(r"[!&|`(]", code)) or (old and re.search(r"\[\[|\(\(|[<>]", code))
    if not wanted and not (strict and functions):
        return code
    return _rewritten(
        code, strict, old, frozenset(filter(functions.__contains__, re.findall(r"[\w:.-]+", code)))
    )


@lru_cache(maxsize=500)
def _rewritten(code: str, strict: bool, old: bool, functions: frozenset[str]) -> str:
    data = os.fsencode(code)
    readable = re.sub(rb"\btime(?= +(?:\[\[|\(\())", b"    ", data)
    root = parse_shell(readable)
    if root.has_error:
        for pattern, spelling in _RESPELLINGS:
            readable = re.sub(pattern, spelling, readable)
        root = parse_shell(re.sub(_BRACKETED, _simplified, readable))
    defined = re.findall(r"(?:function\s+([\w:.-]+)|([\w:.-]+)\s*\(\))", code)
    rewriter = _Rewriter(strict, old, functions | {either or other for either, other in defined})
    if root.has_error:
        # The grammar may then take a here-document's text for commands.
        rewriter.untouchable = [range(*found.span("text")) for found in re.finditer(_HERE_DOCUMENT, data)]
    parts, done = [], 0
    for position, _, text in sorted(rewriter.insertions(root)):
        parts += [data[done:position], text.encode()]
        done = position
    return os.fsdecode(b"".join(parts) + data[done:])


def _simplified(found: re.Match[bytes]) -> bytes:
    """A test that the grammar rejects, such as `[[ $A = 2?? || $A = 3?? ]]`, as a plain one of its length."""
    test = found["test"]
    if not parse_shell(test).has_error:
        return found[0]
    inside = b" -e x" if test.startswith(b"[[") and re.search(_FILE_TEST, test) else b" x"
    return found[0].removesuffix(test) + test[:2] + inside.ljust(len(test) - 4)[: len(test) - 4] + test[-2:]


class _Rewriter:
    def __init__(self, strict: bool, old: bool, functions: frozenset[str]) -> None:
        self._strict, self._old, self._functions = strict, old, functions
        self.untouchable: list[range] = []
        self._insertions: list[tuple[int, int, str]] = []
        self._waiting: list[tuple[Node, _Place]] = []

    def insertions(self, root: Node) -> list[tuple[int, int, str]]:
        self._waiting.append((root, _Place()))
        while self._waiting:
            self._visit(*self._waiting.pop())
        return self._insertions

    def _wrap(self, start: int, opening: str, end: int, closing: str) -> None:
        """Outer wraps are made first, so at one position they open first and close last."""
        if any(start in text or end - 1 in text for text in self.untouchable):
            return
        order = len(self._insertions) + 1
        self._insertions += [(start, order, opening), (end, -order, closing)]

    def _visit(self, node: Node, place: _Place) -> None:
        if node.type == "function_definition":
            place = _Place(hidden=True)
        elif node.type in _SUBSTITUTIONS:
            place = place._replace(hidden=True)
        is_body = node.type in _BODIES and not _is_arithmetic(node)
        in_condition = False
        for child in node.children:
            if not child.is_named:
                in_condition = child.type in ("if", "elif", "while", "until") or (
                    in_condition and child.type != "then"
                )
            elif is_body and child.type in _STATEMENTS and _is_sound(child):
                here = place._replace(handled=True) if in_condition else place
                following = child.next_sibling
                self._statement(
                    child, here, counts=not (in_condition or (following and following.type == "&"))
                )
            elif child.named_child_count:
                self._waiting.append((child, place))

    def _statement(self, node: Node, place: _Place, *, counts: bool) -> None:
        chain = _chain(node)
        last = chain[-1].stages
        if counts and self._strict and _must_hold(chain):
            first = 0
            while first + 1 < len(chain) and chain[first + 1].operator == "&&" and _is_guard(chain[first]):
                first += 1
            if any(pipeline.operator == "||" for pipeline in chain[first + 1 :]):
                first = len(chain) - 1 if all(map(_is_guard, chain[:-1])) else 0
            # A test that stands last already counts by itself.
            if first < len(chain) - 1 or last[0].negated:
                self._wrap(chain[first].stages[0].start, "{ ", last[-1].end, f"{_FAIL}; }}")
        if counts and self._old and len(last) == 1 and not last[0].negated:
            self._modernise(last[0])
        for index, pipeline in enumerate(chain):
            handled = place.handled or any(_handles(later) for later in chain[index + 1 :])
            for stage in pipeline.stages:
                here = _Place(place.hidden or len(pipeline.stages) > 1 or stage.negated, handled)
                if self._strict and stage.node.type == "command":
                    self._watch(stage.node, here)
                self._waiting += [(part, here) for part in (stage.node, *stage.redirects)]

    def _watch(self, command: Node, place: _Place) -> None:
        name = command.child_by_field_name("name")
        text = _text(name)
        if not name or text in _UNWRAPPED or b"__d_" in text:
            return
        if os.fsdecode(text) in self._functions:
            if place.handled:
                self._wrap(name.start_byte, _TRY, name.end_byte, "")
        elif place.hidden and not place.handled:
            self._wrap(name.start_byte, _RUN, name.end_byte, "")

    def _modernise(self, stage: _Stage) -> None:
        node, text = stage.node, _text(stage.node)
        if text.startswith(b"[[") or _is_arithmetic(node):
            self._wrap(stage.start, "{ ", stage.end, " || false; }")
        elif (
            node.type in _COMPOUND
            and any(redirect.type == "file_redirect" for redirect in stage.redirects)
            and not re.search(rb"__d_ran=\$\?[\s;]*\}\Z", text)
        ):
            # An `||` here would turn `set -e` off for all that is inside.
            self._wrap(stage.start, "{ ", stage.end, _REDIRECTED)
            self._wrap(node.start_byte, "{ ", node.end_byte, _RAN)


def _chain(statement: Node) -> list[_Pipeline]:
    """The grammar nests `!`, redirections and pipes otherwise than bash does, so they are laid out anew."""
    chain = [_Pipeline("", [])]
    negation = None
    for token in _tokens(statement):
        stages = chain[-1].stages
        if token.type in ("&&", "||"):
            chain.append(_Pipeline(token.type, []))
        elif token.type == "!":
            negation = token
        elif token.type in _STATEMENTS or not stages:
            stages.append(_Stage(token, [], bool(negation), (negation or token).start_byte, token.end_byte))
            negation = None
        elif token.type == "heredoc_body":
            stages[-1].redirects.append(token)
        elif token.is_named and token.type not in ("comment", "heredoc_end"):
            stages[-1] = stages[-1]._replace(redirects=[*stages[-1].redirects, token], end=token.end_byte)
    return chain


def _tokens(statement: Node) -> Iterator[Node]:
    waiting = [statement]
    while waiting:
        node = waiting.pop()
        if node.type in _JOINED or node.type == "heredoc_redirect":
            waiting += reversed(node.children)
        elif node.type != "comment":
            yield node


def _is_sound(statement: Node) -> bool:
    """Whether the grammar has read the statement's own line-up of commands, whatever is inside them."""
    if statement.parent and statement.parent.type == "ERROR":
        return not statement.has_error and not any(
            side and side.type != ";" and _on_one_line(side, statement)
            for side in (statement.prev_sibling, statement.next_sibling)
        )
    if not statement.has_error:
        return True
    return not any(
        token.is_error or token.is_missing or (token.has_error and token.type.endswith("redirect"))
        for token in _tokens(statement)
    )


def _on_one_line(one: Node, other: Node) -> bool:
    return one.end_point[0] == other.start_point[0] or other.end_point[0] == one.start_point[0]


def _must_hold(chain: list[_Pipeline]) -> bool:
    last = chain[-1].stages
    if last[0].negated:
        # The grammar sees only the start of `! { …; }` and of `! if …`.
        return all(
            _text(stage.node.child_by_field_name("name"))
            not in (b"{", b"if", b"for", b"while", b"until", b"case")
            for stage in last
        )
    return chain[-1].operator == "&&" and _is_test(last[-1].node)


def _is_test(node: Node) -> bool:
    if node.type == "command":
        return _text(node.child_by_field_name("name")) in _TESTS
    return node.type == "test_command" or _is_arithmetic(node)


def _is_guard(pipeline: _Pipeline) -> bool:
    """A test that only compares variables."""
    node = pipeline.stages[0].node
    compares = _is_test(node) and (node.type != "command" or _text(node).startswith(b"test"))
    return len(pipeline.stages) == 1 and compares and not re.search(_FILE_TEST, _text(node))


def _handles(pipeline: _Pipeline) -> bool:
    """`|| exit 1` is no answer to a missing command."""
    return pipeline.operator == "||" and not re.search(_GIVING_UP, _text(pipeline.stages[-1].node))


def _is_arithmetic(node: Node) -> bool:
    return node.type == "compound_statement" and node.children[0].type == "(("


def _text(node: Node | None) -> bytes:
    return (node and node.text) or b""
