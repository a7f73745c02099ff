"""Reading a YAML mapping, and changing some of its values while every other character stays put.

A load-and-dump round trip would not do: it moves comments, folds lines and retypes values.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from ruamel import yaml
from ruamel.yaml import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from director.state.model import BLANK

_NO_VALUE = ("", "~", "null", BLANK, "–")
_PLAIN_KEY = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][\w.-]{0,200}", re.I | re.A)
# YAML 1.1 ends a line at these too, which would put its line numbers out of step with the file's.
_OTHER_BREAKS = re.compile("[\x85\u2028\u2029\ufeff]")
_MAX_DEPTH = 40


class Edit(NamedTuple):
    """Text to put in place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str
    # A new key goes after any lines that are added to the key above it.
    new_key: bool = False


class YamlError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def quote(text: str) -> str:
    """A scalar that every YAML reader gives back as this string."""
    text = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    if not text.isprintable():
        text = "".join(char if char.isprintable() else f"\\U{ord(char):08X}" for char in text)
    return f'"{text}"'


def text_of(node: Node | None) -> str | None:
    """A scalar's string; None for a template's blank, and for anything that isn't a scalar."""
    if not isinstance(node, ScalarNode) or (not node.style and node.value in _NO_VALUE):
        return None
    return str(node.value)


def entries(node: Node | None) -> dict[str, tuple[Node, Node]]:
    found: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value if isinstance(node, MappingNode) else ():
        if isinstance(key, ScalarNode):
            if key.value in found:
                raise YamlError(key.start_mark.line, f"the key `{key.value}` is repeated")
            found[key.value] = key, value
    return found


def items(node: Node | None) -> list[Node]:
    return list(node.value) if isinstance(node, SequenceNode) else []


class YamlBlock:
    def __init__(self, raw_lines: list[str], newline: str) -> None:
        self.text = "".join(raw_lines)
        self._newline = newline
        self._starts = [0]
        for line in raw_lines:
            self._starts.append(self._starts[-1] + len(line))
        root = _compose(_OTHER_BREAKS.sub(" ", self.text))
        if root is not None and (not isinstance(root, MappingNode) or root.flow_style):
            raise YamlError(root.start_mark.line, "it must be `key: value` lines")
        self.entries = entries(root)
        self._indent = " " * root.start_mark.column if root else ""

    def value(self, name: str) -> Node | None:
        key, value = self.entries.get(name, (None, None))
        for owner, node in [(key, value), *entries(value).values()]:
            if owner and node and self._start(node) < self._end(owner):
                raise YamlError(owner.start_mark.line, f"`{name}` can't use an alias")
        return value

    def set_scalar(self, name: str, text: str) -> list[Edit]:
        if name in self.entries:
            return [self._replace(*self.entries[name], text)]
        return [self._append(f"{self._indent}{name}: {text}{self._newline}")]

    def set_mapping(self, name: str, changes: Mapping[str, str | None]) -> list[Edit]:
        """Set each child to the YAML text given, or remove it where that is None."""
        key, node = self.entries.get(name, (None, None))
        children = entries(node)
        if key and isinstance(node, MappingNode) and not node.flow_style:
            return self._edit_children(key, node, changes)
        kept = {
            child: self.text[self._start(value) : self._end(value)] for child, (_, value) in children.items()
        }
        lines = self._lines(f"{self._indent}  ", kept | dict(changes))
        if not (key and node):
            return [self._append(f"{self._indent}{name}:{'' if lines else ' {}'}{self._newline}{lines}")]
        after = self._line_end(self._end(node))
        return [self._replace(key, node, "" if lines else "{}"), Edit(after, after, lines)]

    def set_sequence(self, name: str, texts: list[str]) -> list[Edit]:
        """Replace the key whole; with no item, remove it."""
        lines = [f"{name}:", *(f"  - {text}" for text in texts)] if texts else []
        text = "".join(self._indent + line + self._newline for line in lines)
        return [edit._replace(text=text) for edit in self.remove(name)] or [self._append(text)]

    def remove(self, name: str) -> list[Edit]:
        if name not in self.entries:
            return []
        key, node = self.entries[name]
        return [Edit(self._starts[key.start_mark.line], self._line_end(self._end(node)), "")]

    def has_comment(self, name: str) -> bool:
        return any(re.search(r"\s#", self.text[edit.start : edit.end]) for edit in self.remove(name))

    def edited(self, edits: list[Edit]) -> str:
        parts, position = [], 0
        for start, end, text, _ in sorted(edits, key=lambda edit: (edit.start, edit.new_key)):
            parts += [self.text[position:start], text]
            position = max(position, end)
        return "".join(parts) + self.text[position:]

    def _edit_children(self, key: Node, node: MappingNode, changes: Mapping[str, str | None]) -> list[Edit]:
        children, edits = entries(node), []
        left = len(node.value)
        for name in children.keys() & changes.keys():
            child, value = children[name]
            end = self._end(value)
            if (text := changes[name]) is not None:
                edits.append(self._replace(child, value, text))
            elif "#" in self.text[end : self._line_end(end)]:
                edits.append(self._replace(child, value, BLANK))
            else:
                edits.append(Edit(self._starts[child.start_mark.line], self._line_end(end), ""))
                left -= 1
        indent = " " * node.value[0][0].start_mark.column
        added = self._lines(indent, {name: text for name, text in changes.items() if name not in children})
        if not left and not added:
            colon = self.text.index(":", self._end(key)) + 1
            return [Edit(colon, colon, " {}"), *edits]
        after = self._line_end(self._end(node))
        return [*edits, Edit(after, after, added)]

    def _replace(self, key: Node, value: Node, text: str) -> Edit:
        colon = self.text.index(":", self._end(key)) + 1
        start, end = self._start(value), max(self._end(value), colon)
        on_its_line = value.start_mark.line == key.end_mark.line and colon < start < end
        return Edit(start, end, text) if on_its_line and text else Edit(colon, end, f" {text}".rstrip())

    def _lines(self, indent: str, children: Mapping[str, str | None]) -> str:
        end = self._newline
        return "".join(
            f"{indent}{key_text(name)}: {text}{end}" for name, text in children.items() if text is not None
        )

    def _append(self, text: str) -> Edit:
        last = next(reversed(self.entries.values()), None)
        # Trailing comments are left above the new key; a closing `...` has to stay below it.
        closed = last and self.text.rstrip().endswith("\n...")
        at = self._line_end(self._end(last[1])) if last and closed else len(self.text)
        return Edit(at, at, text, new_key=True)

    def _start(self, node: Node) -> int:
        return self._offset(node.start_mark)

    def _end(self, node: Node) -> int:
        """Where a node's own text ends. The parser's mark runs on over the comments after a block."""
        if not isinstance(node, ScalarNode) and not getattr(node, "flow_style", True):
            last = node.value[-1]
            key, value = last if isinstance(last, tuple) else (last, last)
            if self._start(value) > self._start(node):
                return max(self._end(key), self._end(value))
        end = self._offset(node.end_mark)
        while end and self.text[end - 1] in " \r\n":
            end -= 1
        return end

    def _offset(self, mark: Any) -> int:
        return int(self._starts[min(mark.line, len(self._starts) - 1)] + mark.column)

    def _line_end(self, offset: int) -> int:
        found = re.compile(r"\r\n|\r|\n").search(self.text, offset)
        return found.end() if found else len(self.text)


@cache
def key_text(name: str) -> str:
    return name if _PLAIN_KEY.fullmatch(name) else quote(name)


def _compose(text: str) -> Node | None:
    try:
        # The C composer recurses without a limit, so the depth is checked on the flat event stream first.
        if text.count("[") + text.count("- ") + text.count("? ") > _MAX_DEPTH or re.search(
            r"\{[^}]*\{| {80}", text
        ):
            depth = 0
            for event in yaml.YAML(typ="base").parse(text):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(
                    event, yaml.CollectionEndEvent
                )
                if depth > _MAX_DEPTH:
                    raise YamlError(0, "exceeded maximum nesting depth")
        root: Node | None = yaml.YAML(typ="base").compose(text)
    except MarkedYAMLError as error:
        mark = error.context_mark if "key" in (error.context or "") else error.problem_mark
        raise YamlError(mark.line if mark else 0, str(error.problem)) from None
    except (YAMLError, ValueError) as error:
        raise YamlError(0, str(error).partition("\n")[0]) from None
    return None if isinstance(root, ScalarNode) and not root.value else root
