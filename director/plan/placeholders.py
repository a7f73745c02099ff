"""Text such as `<your-account>`, which a reader was meant to replace."""

import re
from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from tree_sitter import Node

from director.plan.diagnostics import Diagnostic
from director.plan.grammar import ancestors, is_literal, name_of, parse_shell, text_of
from director.plan.model import Block, Plan, Step, StepKind

ANGLED = re.compile(rb"(?<![<\\])<[A-Za-z_](?:[\w .,:@/|-]{0,80}[\w.])?>")

_HTML_TAG = re.compile(
    r"<(?:html|head|body|title|div|span|[abip]|br|hr|h\d|ul|li|pre|script|think|none|nil)>", re.I
)
ASKS_READER = re.compile(r"<(?:your|(?:my|insert|replace|enter|paste)[ _-]|change.?me)", re.I)
_SEARCHERS = re.compile(r"(?:^|\s)(?:g?sed|[ef]?grep|rg|g?awk|perl)\s")


class Quoting(Enum):
    NONE = auto()
    DOUBLE = auto()
    SINGLE = auto()
    HEREDOC = auto()
    LITERAL_HEREDOC = auto()


class Placeholder(NamedTuple):
    text: str
    # Byte offsets in the block, and the line counted from its fence.
    start: int
    end: int
    line: int
    quoting: Quoting
    # Where it stands, in a tree of the block in which each placeholder is a plain word.
    node: Node

    @property
    def command(self) -> Node | None:
        return next((node for node in ancestors(self.node) if node.type == "command"), None)

    @property
    def is_searched_for(self) -> bool:
        """As in `sed "s/<NAME>/$NAME/"`, which is how a placeholder in some other file gets filled."""
        if self.quoting is Quoting.NONE:
            return False
        return bool(_SEARCHERS.search(text_of(self.command))) or any(
            node.type in ("test_command", "expansion") for node in ancestors(self.node)
        )

    @property
    def variable(self) -> str:
        """The variable that is being set to it, if any."""
        for node in ancestors(self.node):
            if node.type == "variable_assignment" and node.parent and node.parent.type != "command":
                return text_of(node.children[0])
            if node.type not in ("string", "concatenation"):
                break
        return ""

    @property
    def is_whole_value(self) -> bool:
        assignments = (node for node in ancestors(self.node) if node.type == "variable_assignment")
        return bool(self.variable) and not text_of(next(assignments).children[-1]).strip("\"'%")


def find_placeholders(code: str, pattern: re.Pattern[bytes] = ANGLED) -> list[Placeholder]:
    data = code.encode()
    matches = [found for found in pattern.finditer(data) if not _redirects(data, found)]
    if not matches:
        return []
    plain = bytearray(data)
    for found in matches:
        plain[found.start() : found.end()] = b"%" * len(found[0])
    root, placeholders = parse_shell(bytes(plain)), []
    line, counted = 1, 0
    for found in matches:
        line, counted = line + data.count(b"\n", counted, found.start()), found.start()
        node = root.named_descendant_for_byte_range(found.start(), found.start() + 1) or root
        if quoting := _quoting(node):
            placeholders.append(Placeholder(found[0].decode(), *found.span(), line, quoting, node))
    return placeholders


def is_markup(placeholder: Placeholder, code: str) -> bool:
    """An HTML or XML tag, or a mail address."""
    text = placeholder.text
    closer = "</" + re.split(r"[ >]", text[1:])[0] + ">"
    return bool(_HTML_TAG.fullmatch(text)) or closer in code or "@" in text or "://" in text


def unfilled(plan: Plan, given: Collection[str] = ()) -> list[Diagnostic]:
    """`given` names the variables whose assignment in step 0 is overridden, placeholder or not."""
    return [problem for step, block in plan.blocks() for problem in unfilled_in(plan, step, block, given)]


def unfilled_in(plan: Plan, step: Step, block: Block, given: Collection[str] = ()) -> Iterator[Diagnostic]:
    for found in _in_block(block):
        line, name = block.line + found.line, found.variable
        if _is_value(found):
            # Unquoted, it is a redirection to bash, whatever value the variable is given.
            settable = step.kind is StepKind.VARIABLES and found.quoting is not Quoting.NONE
            if not (settable and name in given):
                fix = f"Fill it in, or pass --set {name}=VALUE." if settable else "Fill it in."
                yield plan.source.error(line, f"{name} still holds the placeholder {found.text}", fix)
        elif found.quoting is Quoting.NONE:
            fix = "Fill it in. If it is two redirections, put a space before the `>`."
            yield plan.source.error(line, f"this block still holds the placeholder {found.text}", fix)


def quoted(plan: Plan) -> Iterator[Diagnostic]:
    """In quotes it may be meant as it stands, so only one that addresses the reader is an error."""
    every = [(block, found) for _, block in plan.blocks() for found in _in_block(block)]
    replaced = {found.text for _, found in every if found.is_searched_for}
    for block, found in every:
        if found.quoting is Quoting.NONE or found.text in replaced or _is_value(found):
            continue
        shouted = re.fullmatch(r"<[A-Z][A-Z0-9_ -]{2,}>", found.text)
        alone = text_of(_quotes(found.node)).strip("\"'%") == "" and re.search(r"[_-]", found.text)
        if ASKS_READER.match(found.text) or (
            (shouted or alone) and not is_markup(found, block.code) and not is_only_printed(found)
        ):
            message = f"{found.text} looks like a placeholder, and would be used as it stands"
            line, fix = block.line + found.line, "Fill it in, or make it an input."
            if ASKS_READER.match(found.text) and not is_only_printed(found):
                yield plan.source.error(line, message, f"{fix} A `write=` fence may hold it as text.")
            else:
                yield plan.source.warning(line, message, fix)


def is_only_printed(found: Placeholder) -> bool:
    """As in `echo "usage: deploy <HOST>"`."""
    command = found.command
    if not command or name_of(command) not in ("echo", "printf"):
        return False
    return not any(
        node.type in ("pipeline", "command_substitution")
        or (node.type == "redirected_statement" and not text_of(node).endswith(">&2"))
        for node in ancestors(command)
    )


def _in_block(block: Block) -> list[Placeholder]:
    return find_placeholders(block.code) if "<" in block.code and block.is_shell else []


def _is_value(found: Placeholder) -> bool:
    if not found.variable or _HTML_TAG.fullmatch(found.text):
        return False
    return found.is_whole_value or found.text.startswith("<your")


def _redirects(data: bytes, found: re.Match[bytes]) -> bool:
    """`sort <in>out`, `sort <in.txt> out.txt` and `cat <in 2>err` read one file and write another."""
    text, before, after = found[0], data[max(found.start() - 40, 0) : found.start()], data[found.end() :][:40]
    if not text.startswith(b"<") or not before.endswith(b" ") or ASKS_READER.match(text.decode()):
        return False
    if re.search(rb" \d>$", text) or (after[:1].isalnum() and not text.isupper()):
        return True
    after_option = re.search(rb"\s-\S+ +$", before)
    return bool(
        re.fullmatch(rb"<[\w/-]+\.\w+>", text) and re.match(rb" *[\w/\"$]", after) and not after_option
    )


def _quotes(node: Node) -> Node:
    return node.parent if node.type == "string_content" and node.parent else node


def _quoting(node: Node) -> Quoting | None:
    """None where it is no placeholder at all: in a comment, a sum or a pattern."""
    for around in (node, *ancestors(node)):
        match around.type:
            case "comment" | "arithmetic_expansion" | "regex" | "expansion":
                return None
            case "raw_string" | "ansi_c_string":
                return Quoting.SINGLE
            case "string":
                return Quoting.DOUBLE
            case "heredoc_body":
                literal = around.parent and is_literal(around.parent)
                return Quoting.LITERAL_HEREDOC if literal else Quoting.HEREDOC
            case "command_substitution":
                break
    return Quoting.NONE
