"""bash's grammar, as tree-sitter has it. bash itself stays the judge of what is valid."""

import re
from collections.abc import Container, Iterator
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_SIMPLE = ("command", "declaration_command", "unset_command", "file_redirect", "redirected_statement")
_MOST_REPAIRS = 20
_MOST_ANCESTORS = 50


def parse_shell(code: bytes) -> Node:
    """The root of a block's tree. Where `has_error` is set, the tree may lack parts of the text.

    Count lines from byte offsets, not from a node's points; and a `word` may hold a `$NAME`. Both follow
    from two slips that the grammar makes in silence, which are avoided by parsing a slightly altered copy.
    """
    # A parser holds state, so threads can't share one.
    parser, copy = Parser(language()), bytearray(code)
    root = parser.parse(copy).root_node
    for _ in range(_MOST_REPAIRS):
        if not (repairs := [*_split_words(root, copy), *_joined_lines(root, copy)]):
            break
        for position, byte in repairs:
            copy[position] = ord(byte)
        root = parser.parse(copy).root_node
    # The nodes take their text from the copy.
    copy[:] = code
    return root


def _split_words(root: Node, code: bytearray) -> Iterator[tuple[int, str]]:
    """It ends `$A/$B/c` at the second `$`, and doesn't see the `$$` that ends a word."""
    for found in re.finditer(rb"(?<=[^\s\"=])\$[\w$]", code) if code.count(b"$") > 1 else ():
        node = root.descendant_for_byte_range(found.start(), found.start() + 1)
        if node and node.type == "$" and node.parent and node.parent.type == "concatenation":
            yield from ((position, "%") for position in range(node.start_byte, node.end_byte))


def _joined_lines(root: Node, code: bytearray) -> Iterator[tuple[int, str]]:
    """After `a | b | c`, it takes the lines up to the next redirection for more arguments of `c`."""
    for found in re.finditer(rb"(?<!\\)\n", code) if code.count(b"|") > 1 else ():
        node = root.descendant_for_byte_range(*found.span())
        if node and node.type in _SIMPLE:
            before = [part for part in node.children if part.end_byte <= found.start() and not part.is_extra]
            if before and code[before[-1].end_byte] in b" \t\n":
                yield before[-1].end_byte, ";"


@cache
def language() -> Language:
    return Language(tree_sitter_bash.language())


def descend(node: Node, stop_at: Container[str] = ()) -> Iterator[Node]:
    """The node and the named ones under it, in the text's order. It can't overflow the stack."""
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        if current.type not in stop_at:
            waiting += reversed(current.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    """The nearest ones only, since tree-sitter finds each by a walk down from the root."""
    for _ in range(_MOST_ANCESTORS):
        if not (parent := node.parent):
            return
        yield (node := parent)


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def name_of(command: Node) -> str:
    """The program that a command runs, without its folder. Empty for any other node."""
    if command.type != "command":
        return ""
    return text_of(command.child_by_field_name("name")).rpartition("/")[2]


def arguments_of(command: Node) -> list[str]:
    """As written, with their quotes."""
    return [text_of(argument) for argument in command.children_by_field_name("argument")]


def is_literal(heredoc: Node) -> bool:
    """Whether a here-document's word is quoted, so that nothing in it expands."""
    start = next((text_of(child) for child in heredoc.children if child.type == "heredoc_start"), "")
    return any(quote in start for quote in "'\"\\")
