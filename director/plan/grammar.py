"""bash's grammar, as tree-sitter has it. bash itself stays the judge of what is valid."""

from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser


def parse_shell(code: bytes) -> Node:
    """The root of a block's tree. Where `has_error` is set, the tree may lack parts of the text."""
    # A parser holds state, so threads can't share one.
    return Parser(language()).parse(code).root_node


@cache
def language() -> Language:
    return Language(tree_sitter_bash.language())
