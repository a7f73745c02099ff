"""Which variables differ from run to run by design, as a time stamp or a temporary name does."""

import re
from collections.abc import Iterable

from tree_sitter import Node

from director.plan.grammar import ancestors, arguments_of, descend, name_of, parse_shell, text_of
from director.plan.script import CHANCE, CONDITIONALS

_BY_CHANCE = re.compile(
    r"g?date(?!.* (?:-r|--reference)\b)( .*)?|(?:g?mktemp|uuidgen|uuid|pwgen|shuf|mcookie|openssl rand)( .*)?"
    r"|printf .*%\(.*\)T.*|python3? .*\b(?:uuid[14]|token_\w+|time\.time|mkdtemp|mkstemp)\(.*",
    re.S,
)
_RANDOM_FILE = re.compile(r"/dev/u?random|/proc/sys/kernel/random/uuid")
# These only reshape what they are given. Any other command looks something up, whatever its arguments are.
_RESHAPERS = re.compile(
    r"echo|printf|basename|dirname|realpath|readlink|cd|expr|tr|cut|sed|awk|rev|base64|(?:md5|sha\d*|ck)(?:sum)?"
)


def volatile_variables(blocks: Iterable[str]) -> frozenset[str]:
    tracer = _Tracer()
    for code in blocks:
        tracer.run(parse_shell(code.encode()))
    return frozenset(tracer.volatile)


class _Tracer:
    """Follows the assignments in order, so that a later look-up replaces an earlier time stamp."""

    def __init__(self) -> None:
        self.volatile: set[str] = set()
        self._functions: dict[str, Node] = {}
        self._calling: set[str] = set()

    def run(self, root: Node) -> None:
        for node in descend(root, stop_at=("function_definition", "variable_assignment", "command")):
            if node.type == "function_definition":
                self._functions[text_of(node.children[node.children[0].type == "function"])] = node
            elif node.type == "variable_assignment":
                self._assign(text_of(node.children[0]).partition("[")[0], node)
            elif node.type == "command":
                self._call(node)
                self._set_by_builtin(node)

    def _assign(self, name: str, node: Node) -> None:
        if self._varies(node):
            self.volatile.add(name)
        elif node.children[1].type == "=" and not any(up.type in CONDITIONALS for up in ancestors(node)):
            self.volatile.discard(name)

    def _set_by_builtin(self, command: Node) -> None:
        arguments = arguments_of(command)
        if name_of(command) == "printf" and arguments[:1] == ["-v"] and self._varies(command):
            self.volatile.update(arguments[1:2])
        elif name_of(command) == ":" and self._varies(command.named_children[-1]):
            self.volatile.update(re.findall(r"\$\{(\w+):?=", arguments[-1]))

    def _call(self, command: Node) -> bool:
        """Make a function's assignments, and say whether what it prints varies."""
        name = name_of(command)
        if name not in self._functions or name in self._calling or len(self._calling) > 20:
            return False
        body = self._functions[name].child_by_field_name("body") or command
        self._calling.add(name)
        self.run(body)
        # What it only logs, with a time stamp, is no part of its value.
        printed = [
            part
            for part in body.named_children
            if part.type not in ("variable_assignment", "declaration_command") and ">&2" not in text_of(part)
        ]
        varies = any(map(self._varies, printed))
        self._calling.discard(name)
        return varies

    def _varies(self, value: Node) -> bool:
        waiting = [value]
        while waiting:
            node = waiting.pop()
            if node.type in ("variable_name", "special_variable_name"):
                is_target = value.type == "variable_assignment" and node.start_byte == value.start_byte
                if not is_target and (text_of(node) in CHANCE or text_of(node) in self.volatile):
                    return True
            elif node.type == "word":
                names = set(re.findall(r"\$(\w+|\$)", text_of(node)))
                if names & (CHANCE | self.volatile) or _RANDOM_FILE.search(text_of(node)):
                    return True
            elif node.type == "command":
                name, arguments = name_of(node), " ".join(arguments_of(node))
                if name in self._functions:
                    if self._call(node):
                        return True
                elif _BY_CHANCE.fullmatch(f"{name} {arguments}".strip()) or _RANDOM_FILE.search(arguments):
                    return True
                elif not _RESHAPERS.fullmatch(name):
                    continue
            waiting += node.named_children
        return False
