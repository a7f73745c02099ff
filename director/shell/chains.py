"""A statement as bash sees it: pipelines joined by `&&` and `||`. The grammar nests them otherwise."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import descend, parse_shell

COMPOUND = frozenset(
    f"{name}_statement" for name in ("compound", "if", "while", "for", "c_style_for", "case")
)
_JOINED = frozenset({"list", "pipeline", "redirected_statement", "negated_command"})
STATEMENTS = (
    COMPOUND
    | _JOINED
    | {"command", "declaration_command", "unset_command", "test_command", "subshell", "function_definition"}
    | {"variable_assignment", "variable_assignments"}
)
FILE_TEST = rb"(?<!\S)-(?:[b-hkprstuwxGLNOS]|nt|ot|ef)\s|[\[!]\s+-a\s|\$\((?!\()|`"

# The grammar takes these for commands where it has misread what surrounds them.
_KEYWORDS = frozenset(b"time coproc ! { } if then elif else fi for while until do done case esac".split())
_START = rb"(?m)((?:^|[;&|({]|\b(?:if|then|elif|else|while|until|do))[ \t]*)"
_TIME = re.compile(_START + rb"(time(?: +-p)?)(?= +[^ =])")
_NEGATED_COMPOUND = re.compile(_START + rb"(!)(?= +(?:\{|if|for|while|until|case)\s)")
# A here-document whose line ends in `|` or `&&`, which is also how bash prints one in a function.
_CONTINUED = re.compile(rb"(?<!<)<<(-? *['\"\\]?([\w.-]+).*(?:\||&&)[ \t]*\n)((?:.*\n)*?\t*\2\n)")
# Valid shell that the grammar rejects, and text of the same length that it reads in the same way.
_RESPELLINGS = ((rb"(?<=\d)#(?=\$)", b"+"), (rb"<>", b"> "), (rb"<<<", b"<  "))
_BRACKETED = (
    rb"(?m)(?:^|[;&|({!]|\b(?:if|then|elif|else|while|until|do|time))[ \t]*"
    rb"(?P<test>\[\[\s(?:.|(?<=[\\&|])\n)*?\s\]\]|\(\(.*?\)\))(?=[ \t]*(?:$|[;&|)#<>]|\d>))"
)


class Stage(NamedTuple):
    """One command of a pipeline, with its redirections."""

    node: Node
    redirects: list[Node]
    start: int
    end: int


class Pipeline(NamedTuple):
    # The `&&` or `||` before it, and where that stands.
    operator: str
    at: int
    stages: list[Stage]
    # Where its `!` stands.
    negation: int | None = None


def parse_statements(data: bytes) -> Node:
    """The tree of a copy that is respelled, at the same length, wherever the grammar would go wrong."""
    for pattern in (_TIME, _NEGATED_COMPOUND):
        data = pattern.sub(lambda found: found[1] + b" " * len(found[2]), data)
    root = parse_shell(data := _CONTINUED.sub(_without_text, data) if b"<<" in data else data)
    if root.has_error:
        for wrong, spelling in _RESPELLINGS:
            data = re.sub(wrong, spelling, data)
        root = parse_shell(data := re.sub(_BRACKETED, _simplified, data))
    if b"<<" in data and re.search(rb"(?m)^[ \t]+\$", data):
        # In a here-document it passes over an expansion that follows a line's indentation.
        copy = bytearray(data)
        for body in (node for node in descend(root) if node.type == "heredoc_body"):
            for found in re.compile(rb"(?m)^[ \t]+\$").finditer(
                data, max(body.start_byte - 80, 0), body.end_byte
            ):
                if found.end() > body.start_byte:
                    copy[found.start() : found.end() - 1] = b"_" * (len(found[0]) - 1)
        root = parse_shell(bytes(copy))
    return root


def _without_text(found: re.Match[bytes]) -> bytes:
    return b"< " + found[1] + re.sub(rb".", b" ", found[3])


def _simplified(found: re.Match[bytes]) -> bytes:
    """A test that the grammar rejects, such as `[[ $A = 2?? || $A = 3?? ]]`, as a plain one of its length."""
    test = found["test"]
    if not parse_shell(test).has_error:
        return found[0]
    inside = b" -e x" if test.startswith(b"[[") and re.search(FILE_TEST, test) else b" x"
    return found[0].removesuffix(test) + test[:2] + inside.ljust(len(test) - 4)[: len(test) - 4] + test[-2:]


def chain_of(statement: Node, data: bytes = b"") -> list[Pipeline]:
    """`data` is the text as written, which has any `!` that was hidden from the grammar."""
    chain = [Pipeline("", 0, [])]
    for token in _tokens(statement):
        stages = chain[-1].stages
        if token.type in ("&&", "||"):
            chain.append(Pipeline(token.type, token.start_byte, []))
        elif token.type == "!":
            chain[-1] = chain[-1]._replace(negation=token.start_byte)
        elif token.type in STATEMENTS or not stages:
            if not stages and token.type in COMPOUND:
                before = data[max(token.start_byte - 20, 0) : token.start_byte]
                if found := re.search(rb"! +\Z", before):
                    chain[-1] = chain[-1]._replace(negation=token.start_byte - len(found[0]))
            stages.append(Stage(token, [], token.start_byte, token.end_byte))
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


def is_sound(statement: Node) -> bool:
    """Whether the grammar has read the statement's own line-up of commands, whatever is inside them."""
    tokens = list(_tokens(statement))
    if any(
        token.type == "command" and bytes_of(token.child_by_field_name("name")) in _KEYWORDS
        for token in tokens
    ):
        return False
    if statement.parent and statement.parent.type == "ERROR":
        return not statement.has_error and not any(
            side and side.type != ";" and _on_one_line(side, statement)
            for side in (statement.prev_sibling, statement.next_sibling)
        )
    return not any(
        token.is_error or token.is_missing or (token.has_error and token.type.endswith("redirect"))
        for token in tokens
    )


def _on_one_line(one: Node, other: Node) -> bool:
    return one.end_point[0] == other.start_point[0] or other.end_point[0] == one.start_point[0]


def statements_in(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type in STATEMENTS]


def is_arithmetic(node: Node) -> bool:
    return node.type == "compound_statement" and node.children[0].type == "(("


def is_bracketed(node: Node) -> bool:
    """`[[ … ]]` or `(( … ))`, which are no simple commands."""
    return is_arithmetic(node) or (node.type == "test_command" and bytes_of(node).startswith(b"[["))


def bytes_of(node: Node | None) -> bytes:
    return (node and node.text) or b""
