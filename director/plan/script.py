"""What a block's text says about variables and functions, found without running it."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import arguments_of, is_literal, parse_shell, text_of

NAME = r"[A-Za-z_][A-Za-z0-9_]*"

# Stands among a variable's sources when a command or chance has a part in its value.
VOLATILE = "$()"

CHANCE = frozenset({"$", "RANDOM", "SRANDOM", "SECONDS", "EPOCHSECONDS", "EPOCHREALTIME", "PPID", "BASHPID"})
CONDITIONALS = frozenset(
    {"if_statement", "case_statement", "for_statement", "c_style_for_statement", "while_statement", "list"}
)

# For text that the grammar leaves whole, such as the pattern in `${path/$old/new}`.
_EXPANSION = re.compile(rf"\\.|\$(?:({NAME})|\{{[#!]?({NAME})(:?[-=+?])?)".encode(), re.S)
_IN_ARITHMETIC = re.compile(rf"(?<![\w${{#])({NAME})(\s*=(?!=))?".encode())
_PROBE = re.compile(rf"-[nzv]\s+\"?\$?\{{?({NAME})|\[\s+\"\$\{{?({NAME})[-:}}]*\"\s+\]")
# `exec {lock}>file` sets `lock`; `{lock}>&-` only closes it.
_DESCRIPTOR = re.compile(rf"\s\{{({NAME})\}}[<>](?!&-)".encode())
_FALLBACKS = frozenset({"-", ":-", "=", ":=", "+", ":+"})
_PLAIN_TEXT = frozenset({"regex", "extglob_pattern", "heredoc_content"})
_INERT = frozenset({"raw_string", "ansi_c_string", "string_content", "number", "variable_name"})
# The options of each builtin that take a value which is not a variable's name.
_READERS = {"read": "dinNptu", "mapfile": "dnOsuCc", "readarray": "dnOsuCc"}
_NOTHING: frozenset[str] = frozenset()


class Use(NamedTuple):
    """A read that nothing in the block provides for. `line` counts from the block's fence."""

    name: str
    line: int
    in_path: bool


class Script(NamedTuple):
    # Every variable that is read, and those of them read with no `${NAME:-}` fallback.
    reads: frozenset[str] = _NOTHING
    needs: frozenset[str] = _NOTHING
    assigns: frozenset[str] = _NOTHING
    # The unquoted words, any of which may name a function; and those that are certainly run as commands.
    words: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    # The variables that may go into each one that is set by `NAME=value`.
    sources: Mapping[str, frozenset[str]] = {}
    functions: Mapping[str, "Script"] = {}
    comments: tuple[str, ...] = ()
    # For a function, its text as written.
    definition: str = ""
    uses: tuple[Use, ...] = ()
    # Set for a while only, by `local` or `NAME=value command`. The functions that it calls see them.
    lent: frozenset[str] = _NOTHING
    # A function that sets a variable whose name it computes, as `printf -v "$1"` does.
    computes: bool = False

    @property
    def opaque(self) -> bool:
        """What a sourced file or an `eval` sets can't be known."""
        return self.computes or any(command in (".", "source", "eval") for command in self.commands)


def read_script(code: str) -> Script:
    data = code.encode(errors="replace")
    root = parse_shell(data)
    script = _Reader(data).read(root)
    return _widen(script, code) if root.has_error else script


def names_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(rf"\b{NAME}", text))


def _widen(script: Script, code: str) -> Script:
    """The tree may lack any part of this block, so it counts as reading every name in it."""
    names, words = names_in(code), tuple(re.findall(r"[A-Za-z_][\w-]*", code))
    assigned = re.findall(rf"(?:(?<![^\s;&|(])({NAME})\+?=|\b(?:for|read(?: -\w+)*) ({NAME}))", code)
    assigns = script.assigns | {plain or looped for plain, looped in assigned}
    functions = {
        name: script.functions.get(name, Script(definition=code))._replace(reads=names, words=words)
        for name in {*script.functions, *re.findall(r"(?m)^\s*(?:function )?([\w-]+) *\(\)", code)}
    }
    return script._replace(
        reads=names,
        needs=script.needs - (assigns - script.assigns),
        assigns=assigns,
        words=words,
        sources={name: script.sources.get(name, names | {VOLATILE}) for name in assigns},
        functions=functions,
    )


class _Place(NamedTuple):
    """What surrounds a node."""

    # The outermost `if`, loop or `&&` that it is in.
    conditional: Node | None = None
    in_test: bool = False
    # In the fallback of `${A:-$B}`, which may never be expanded.
    optional: bool = False
    arithmetic: bool = False


class _Reader:
    """Reads a block, or one function's body. Positions are byte offsets."""

    def __init__(self, data: bytes, *, in_function: bool = False) -> None:
        self._data, self._in_function = data, in_function
        self._waiting: list[tuple[Node, _Place]] = []
        self._reads: list[tuple[int, str]] = []
        self._required: list[tuple[str, int, int, _Place]] = []
        self._assigned: dict[str, int] = {}
        self._values: list[tuple[str, int, int]] = []
        # For each name that a test such as `-n` asks after, the position up to which that guards it.
        self._guarded: dict[str, int] = {}
        self._insisted: set[str] = set()
        self._local: set[str] = set()
        self._lent: set[str] = set()
        self._opaque_from = len(data)
        # A pattern for each name that is computed, such as `DIR_\w*` for `printf -v "DIR_$kind"`.
        self._computed: list[str] = []
        self._words: list[str] = []
        self._commands: list[str] = []
        self._comments: list[str] = []
        self._functions: dict[str, Script] = {}

    def read(self, root: Node) -> Script:
        for found in _DESCRIPTOR.finditer(self._data, root.start_byte, root.end_byte):
            self._assigned[found[1].decode()] = -1
        waiting = self._waiting
        waiting.append((root, _Place()))
        while waiting:
            node, place = waiting.pop()
            kind = node.type
            if kind == "word":
                self._word(node, place)
            elif kind in _INERT:
                if kind == "variable_name" and place.arithmetic:
                    self._arithmetic(node, place)
            elif kind in _PLAIN_TEXT:
                self._scan(node.start_byte, node.end_byte, place)
            elif handler := _HANDLERS.get(kind):
                handler(self, node, place)
            else:
                if kind in CONDITIONALS and not place.conditional:
                    place = place._replace(conditional=node)
                self._push(node.named_children, place)
        return self._script()

    def _push(self, nodes: list[Node], place: _Place) -> None:
        self._waiting += [(node, place) for node in reversed(nodes)]

    def _script(self) -> Script:
        needs, uses, line, counted = set[str](), dict[tuple[str, bool], Use](), 1, 0
        for name, start, end, place in sorted(self._required, key=lambda read: read[1]):
            if name in self._local or start >= min(self._assigned.get(name, start + 1), self._opaque_from):
                continue
            needs.add(name)
            before, after = self._data[max(start - 3, 0) : start], self._data[end : end + 3]
            in_path = before.rstrip(b"\"'").endswith(b"/") or after.lstrip(b"\"'").startswith(b"/")
            excused = name in self._insisted or start < self._guarded.get(name, 0) or place.arithmetic
            excused = excused or any(re.fullmatch(pattern, name) for pattern in self._computed)
            if not excused and (in_path or not place.in_test):
                line, counted = line + self._data.count(b"\n", counted, start), start
                uses.setdefault((name, in_path), Use(name, line, in_path))
        self._reads.sort()
        sources: dict[str, frozenset[str]] = {}
        for name, start, end in self._values:
            within = self._reads[bisect_left(self._reads, (start,)) : bisect_left(self._reads, (end,))]
            sources[name] = sources.get(name, _NOTHING) | {read for _, read in within}
        return Script(
            frozenset({name for _, name in self._reads} - self._local - {VOLATILE}) or _NOTHING,
            frozenset(needs) or _NOTHING,
            frozenset(self._assigned.keys() - self._local) or _NOTHING,
            tuple(self._words),
            tuple(self._commands),
            sources or _EMPTY.sources,
            self._functions or _EMPTY.functions,
            tuple(self._comments),
            uses=tuple(uses.values()),
            lent=frozenset(self._lent | self._local) or _NOTHING,
            computes=self._in_function and bool(self._computed),
        )

    def _read(self, name: str, start: int, end: int, place: _Place, operator: str = "") -> None:
        if name in CHANCE:
            self._reads.append((start, VOLATILE))
        if not name.isidentifier() or name == "_":
            return
        self._reads.append((start, name))
        if operator.endswith("="):
            self._assigned.setdefault(name, start)
        elif operator.endswith("?"):
            self._insisted.add(name)
        if operator not in _FALLBACKS and not place.optional:
            self._required.append((name, start, end, place))

    def _scan(self, start: int, end: int, place: _Place) -> None:
        for found in _EXPANSION.finditer(self._data, start, end):
            if name := found[1] or found[2]:
                closed = found.end() + self._data.startswith(b"}", found.end())
                self._read(name.decode(), found.start(), closed, place, (found[3] or b"").decode())

    def _word(self, node: Node, place: _Place) -> None:
        word = self._data[node.start_byte : node.end_byte].decode(errors="replace")
        self._words.append(word)
        if place.arithmetic:
            self._arithmetic(node, place)
        if "$$" in word:
            self._reads.append((node.start_byte, VOLATILE))
        if "$" in word:
            self._scan(node.start_byte, node.end_byte, place)

    def _arithmetic(self, node: Node, place: _Place) -> None:
        """Here a name needs no `$`. The text just after the node shows whether it is being assigned."""
        for found in _IN_ARITHMETIC.finditer(self._data, node.start_byte, node.end_byte + 4):
            if found.end(1) <= node.end_byte:
                operator = "=" if found[2] else ""
                self._read(found[1].decode(), *found.span(1), place._replace(arithmetic=True), operator)

    def _simple_expansion(self, node: Node, place: _Place) -> None:
        # The grammar lets such a node begin with the spaces before it.
        name = text_of(node).lstrip()[1:]
        self._read(name, node.end_byte - len(name) - 1, node.end_byte, place)

    def _expansion(self, node: Node, place: _Place) -> None:
        parts = node.named_children
        if not parts or parts[0].type not in ("variable_name", "special_variable_name", "subscript"):
            self._push(parts, place)
            return
        subject, following = parts[0], parts[0].next_sibling
        operator = following.type if following else ""
        fallback = place.optional or operator in _FALLBACKS or operator.endswith("?")
        self._push(parts[1:], place._replace(optional=fallback, arithmetic=operator == ":"))
        self._read(self._subject(subject, place), node.start_byte, node.end_byte, place, operator)

    def _subject(self, node: Node, place: _Place) -> str:
        """The variable's name in `NAME` or `NAME[index]`."""
        if node.type != "subscript":
            return text_of(node)
        for index in node.children_by_field_name("index"):
            # A bare word there is a variable for a list, but a key for a map.
            bare = index.type != "simple_expansion" and index.type != "string"
            self._push([index], place._replace(arithmetic=True, optional=True) if bare else place)
        return text_of(node.child_by_field_name("name"))

    def _assignment(self, node: Node, place: _Place) -> None:
        name = self._subject(node.children[0], place)
        self._assigned.setdefault(name, node.end_byte)
        self._values.append((name, (place.conditional or node).start_byte, node.end_byte))
        self._push(node.children_by_field_name("value"), place)

    def _declaration(self, node: Node, place: _Place) -> None:
        keyword, parts = node.children[0].type, node.named_children
        is_global = any(part.type == "word" and "g" in text_of(part) for part in parts)
        if keyword == "local" or (self._in_function and keyword in ("declare", "typeset") and not is_global):
            self._local.update(re.split(r"[=+\[]", text_of(part))[0] for part in parts)
        else:
            plain = ("variable_assignment", "variable_name")
            for part in parts:
                # The grammar may split `DIR_$kind=x` after `DIR_`.
                if part.type not in plain and b"=" in (part.text or b""):
                    before = part.prev_sibling
                    joined = before and before.end_byte == part.start_byte
                    self._set((text_of(before) if joined else "") + text_of(part))
        if keyword != "export" and any(re.fullmatch(r"-\w*n\w*", text_of(part)) for part in parts):
            self._computed.append(NAME)
        self._push(parts, place)

    def _set(self, word: str) -> None:
        """A builtin sets the variable that this word names."""
        name = re.split(r"\+?=|\[", re.sub(r"\$\{.*?\}|\$\(.*?\)|\$\w+", "*", word))[0]
        name = re.sub(r"[\"']", "", name)
        if name.isidentifier():
            self._assigned[name] = -1
        elif re.fullmatch(r"[\w*]+", name):
            self._computed.append(re.sub(r"\*+", r"\\w*", name))

    def _command(self, node: Node, place: _Place) -> None:
        parts = node.named_children
        while parts and parts[0].type == "variable_assignment" and parts[-1].type != "variable_assignment":
            prefix = parts.pop(0)
            self._lent.add(text_of(prefix.children[0]))
            self._push(prefix.children_by_field_name("value"), place)
        name = text_of(node.child_by_field_name("name"))
        self._commands.append(name)
        if name in (".", "source", "eval"):
            self._opaque_from = min(self._opaque_from, node.start_byte)
        elif name in ("test", "["):
            self._test(node, place)
            return
        elif name == "let":
            for argument in parts[1:]:
                self._arithmetic(argument, place)
        elif name == "time":
            self._commands += arguments_of(node)[:1]
        elif name in _READERS or name in ("printf", "getopts"):
            for word in _set_by(name, arguments_of(node)):
                self._set(word)
        self._push(parts, place)

    def _test(self, node: Node, place: _Place) -> None:
        if around := place.conditional:
            leaves = re.search(rb"\b(?:exit|return)\b", self._data[node.end_byte : around.end_byte][:500])
            for flagged, bare in _PROBE.findall(text_of(node)):
                self._guarded[flagged or bare] = len(self._data) if leaves else around.end_byte
        self._push(node.named_children, place._replace(in_test=True))

    def _loop(self, node: Node, place: _Place) -> None:
        if variable := node.child_by_field_name("variable"):
            self._assigned[text_of(variable)] = -1
        place = place._replace(conditional=place.conditional or node)
        self._push(node.named_children[-1:], place)
        self._push(node.named_children[:-1], place._replace(arithmetic=not variable))

    def _group(self, node: Node, place: _Place) -> None:
        arithmetic = node.type == "arithmetic_expansion" or node.children[0].type == "(("
        self._push(node.named_children, place._replace(arithmetic=arithmetic))

    def _substitution(self, node: Node, place: _Place) -> None:
        self._reads.append((node.start_byte, VOLATILE))
        self._push(node.named_children, place._replace(arithmetic=False))

    def _heredoc(self, node: Node, place: _Place) -> None:
        literal = is_literal(node)
        self._push(
            [part for part in node.named_children if part.type != "heredoc_body" or not literal], place
        )

    def _heredoc_body(self, node: Node, place: _Place) -> None:
        # The grammar passes over an expansion that follows a line's indentation.
        position = node.start_byte
        parts = [part for part in node.named_children if part.type != "heredoc_content"]
        for part in parts:
            self._scan(position, part.start_byte, place)
            position = part.end_byte
        self._scan(position, node.end_byte, place)
        self._push(parts, place)

    def _function(self, node: Node, place: _Place) -> None:
        if self._in_function:
            self._push(node.named_children[1:], place)
            return
        body = _Reader(self._data, in_function=True).read(node)
        self._functions[text_of(node.child_by_field_name("name"))] = body._replace(definition=text_of(node))
        self._comments += body.comments

    def _comment(self, node: Node, place: _Place) -> None:
        self._comments.append(text_of(node))


_EMPTY = Script()
_HANDLERS = {
    "command": _Reader._command,
    "simple_expansion": _Reader._simple_expansion,
    "expansion": _Reader._expansion,
    "variable_assignment": _Reader._assignment,
    "declaration_command": _Reader._declaration,
    "test_command": _Reader._test,
    "for_statement": _Reader._loop,
    "c_style_for_statement": _Reader._loop,
    "compound_statement": _Reader._group,
    "arithmetic_expansion": _Reader._group,
    "command_substitution": _Reader._substitution,
    "heredoc_redirect": _Reader._heredoc,
    "heredoc_body": _Reader._heredoc_body,
    "function_definition": _Reader._function,
    "comment": _Reader._comment,
}


def _set_by(builtin: str, arguments: list[str]) -> list[str]:
    """The arguments that name variables."""
    if builtin == "printf":
        return arguments[1:2] if arguments[:1] == ["-v"] else []
    if builtin == "getopts":
        return arguments[1:2]
    return [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if not (before.startswith("-") and before[-1] in _READERS[builtin])
    ]
