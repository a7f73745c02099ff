"""What a block can change in its shell, judged from its text, so that only that has to be read back.

A variable can be set only by naming it, unless the block computes the name or runs text that isn't in it.
Where that may be so, the block is open, and the whole state is read back. Many blocks only run programs
and test things. They are inert, and nothing is read back.
"""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import descend, parse_shell

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PLAIN_COMMAND = re.compile(rb"[\w.:+@%,=-]+|.*/[\w.+-]+\"?", re.S)
_ASSIGNING = re.compile(rb"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--")
# These run text, or another builtin. The grammar takes the keywords among them for commands.
_OPENERS = frozenset(
    b"eval source . trap alias builtin enable let time coproc ! { if for while until case".split()
)
# These set the variables that their arguments name, or else one of their own.
_SETTERS = frozenset(
    b"read mapfile readarray getopts wait export declare typeset local readonly unset".split()
)
_IMPLICIT = frozenset({"REPLY", "MAPFILE", "OPTARG"})
# What happens in these stays there.
_APART = frozenset({"command_substitution", "process_substitution", "subshell", "comment"})
_ARITHMETIC = frozenset({"arithmetic_expansion", "c_style_for_statement", "subscript"})
_CHANGING_WORDS = frozenset(
    word.decode() for word in _SETTERS.union(b"cd pushd popd set shopt umask exec for select".split())
)
_CHANGING_NODES = _ARITHMETIC | {"variable_assignment", "function_definition"}
# Arithmetic can assign wherever it stands, and `{fd}>file` sets a variable.
_CHANGING_TEXT = re.compile(r"\(\(|\$\[|\[\[.*\w=|\+\+|\w--|\{\w+\}[<>]")

_BORROWS = re.compile(r"\beval\s|(?:\bsource|(?<![^\s\\;&|])\.) +[\"']?[~/$<]")
# These take no secret from their environment, and start no other program.
BASIC_PROGRAMS = (
    "cat|chgrp|chmod|chown|cmp|cp|cut|diff|grep|head|id|install|ln|ls|mkdir|mktemp|mv|readlink|rm|rmdir|sleep|stat"
    "|tail|tee|touch|tr|wc"
)
_SELF_CONTAINED = re.compile(f":|true|false|echo|printf|test|cd|exit|return|read|set|umask|{BASIC_PROGRAMS}")


class Reach(NamedTuple):
    words: frozenset[str]
    # The plan's functions that it may call. Of one text alone, the candidates that are no plain word.
    commands: frozenset[str]
    # The variables that it assigns in so many words, whether or not that changes them.
    assigned: frozenset[str]
    # The source of each function that it defines, or None if it does so twice.
    functions: dict[str, str | None]
    is_open: bool
    is_inert: bool
    # It takes in code that the plan's author didn't write, as `source ~/.nvm/nvm.sh` does.
    borrows: bool = False


def reach_of(code: str, function: Callable[[str], str | None]) -> Reach:
    """Of a block and the functions that it may call, whose texts `function` gives."""
    own = _read(code)
    words, called, is_open, defined = set(own.words), set(), own.is_open, dict(own.functions)
    waiting = list(own.words | own.commands)
    while waiting:
        name = waiting.pop()
        if name not in called and (text := function(name)):
            called.add(name)
            inner = _read(text)
            words |= inner.words
            is_open |= inner.is_open
            defined |= {other: None for other in inner.functions if other != name}
            waiting += inner.words | inner.commands
    is_inert = own.is_inert and not called
    return Reach(frozenset(words), frozenset(called), own.assigned, defined, is_open, is_inert, own.borrows)


def reads_environment(code: str, reach: Reach, function: Callable[[str], str | None]) -> bool:
    """Whether a block runs a program that may read an exported variable which the block doesn't name."""
    for text in (code, *(function(name) or "" for name in reach.commands)):
        for node in descend(parse_shell(os.fsencode(text))):
            name = os.fsdecode(_text(node.child_by_field_name("name"))) if node.type == "command" else ":"
            if not (_SELF_CONTAINED.fullmatch(name) or name in reach.commands or name in reach.functions):
                return True
    return False


@lru_cache(maxsize=500)
def _read(code: str) -> Reach:
    root = parse_shell(os.fsencode(code))
    words = set(_WORD.findall(code))
    commands: set[str] = set(re.findall(r"\w+(?:[:.-]+\w+)+", code))
    assigned: set[str] = set()
    functions: dict[str, str | None] = {}
    is_open = root.has_error or "${!" in code
    changes = bool(words & _CHANGING_WORDS or _CHANGING_TEXT.search(code))
    waiting = [(root, False)]
    while waiting:
        node, in_function = waiting.pop()
        kind, parts = node.type, node.named_children
        changes |= kind in _CHANGING_NODES or (kind == "expansion" and bool(_ASSIGNING.search(_text(node))))
        if kind == "command":
            is_open |= _is_open_command(node)
            # An assignment before a command is that command's alone.
            parts = [
                each
                for part in parts
                for each in (part.named_children if part.type == "variable_assignment" else [part])
            ]
        elif kind in ("declaration_command", "unset_command"):
            is_open |= not all(map(_names_plainly, parts))
            if _text(node).startswith((b"export", b"readonly")) and not in_function:
                assigned.update(_text(part).decode() for part in parts if part.type == "variable_name")
        elif kind == "variable_assignment" and not in_function:
            assigned.add(os.fsdecode(_text(parts[0])))
        elif kind == "expansion" and not in_function:
            assigned.update(name.decode() for name in re.findall(rb"^\$\{(\w+):?=", _text(node)))
        elif kind == "function_definition":
            name = os.fsdecode(_text(parts[0]))
            functions[name] = None if name in functions else os.fsdecode(_text(node))
            in_function = True
        elif kind in _ARITHMETIC or (kind == "compound_statement" and _text(node).startswith(b"((")):
            inside = _text(node).lstrip(b"$").partition(b"))")[0]
            is_open |= bool(re.search(rb"[$`]", inside) and _ASSIGNING.search(inside))
        waiting += [
            (part, in_function) for part in parts if part.named_child_count and part.type not in _APART
        ]
    if words & {"read", "select", "mapfile", "readarray", "getopts"}:
        words |= _IMPLICIT
    is_inert, borrows = not (is_open or changes), bool(_BORROWS.search(code))
    return Reach(
        frozenset(words), frozenset(commands), frozenset(assigned), functions, is_open, is_inert, borrows
    )


def _is_open_command(command: Node) -> bool:
    name = _text(command.child_by_field_name("name"))
    if name in _OPENERS or (name and not _PLAIN_COMMAND.fullmatch(name)):
        return True
    if name not in _SETTERS and name not in (b"printf", b"command"):
        return False
    arguments = command.children_by_field_name("argument")
    first = _text(arguments[0]).lstrip(b"\"'") if arguments else b""
    if name == b"command":
        return first not in (b"-v", b"-V")
    if name == b"printf":
        return first.startswith((b"-v", b"$", b"`"))
    return not all(map(_names_plainly, arguments))


def _names_plainly(argument: Node) -> bool:
    """Not `-n`, which makes a reference, nor an option with a name run on to it."""
    text = _text(argument)
    if argument.type == "variable_assignment":
        return True
    if text.startswith(b"-"):
        return bool(re.fullmatch(rb"-[^anp]*[ap]?", text)) and text[1:].isalpha()
    return bool(re.fullmatch(rb"\w+", text))


def _text(node: Node | None) -> bytes:
    return (node and node.text) or b""
