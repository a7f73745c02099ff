"""What the rule for failures knows of particular commands: which ask, which stop reading, which give up."""

import re
from collections.abc import Callable
from functools import lru_cache

from tree_sitter import Node

from director.plan.grammar import descend, text_of
from director.plan.statements import words_of
from director.shell.chains import (
    FILE_TEST,
    Pipeline,
    Stage,
    bytes_of,
    chain_of,
    is_arithmetic,
    parse_statements,
    statements_in,
)

# Gives the text of one of the plan's functions.
Functions = Callable[[str], str | None]

_GREPS = "(?:[efz]|bz|xz)?grep|rg"
# How a question begins, and the exit codes by which it says no.
_QUESTIONS = [
    (re.compile(f"(?:{pattern})(?: |$)"), codes)
    for pattern, codes in (
        (rf"test|\[|{_GREPS}|diff|cmp|expr|let|read|which|type|hash|command -[vV]|kill -0", "1"),
        (r"pgrep|pidof|lsof|fuser|ps (?:.* )?-p|nc (?:.* )?-\w*z\w*", "1"),
        (r"git (?:.* )?(?:grep|diff\S* (?:.* )?--(?:quiet|exit-code)|merge-base --is-ancestor)", "1"),
        (r"director secret has", "1"),
        (r"getent", "2"),
        (r"mountpoint", "1,32"),
        (r"systemctl (?:.* )?is-(?:active|enabled|failed)", "1,3,4"),
        (rf"xargs (?:.* )?(?:{_GREPS})", "123"),
    )
]
# These ask only as guards. In `$(…)` they are there for a value, and having none is a failure.
_GUARDS = re.compile(r"(?:id|[jy]q (?:.* )?-[a-z]*e[a-z]*)(?: |$)")
# With their errors discarded, these ask whether a file is there.
_LOOKS = {"cat": "1", "ls": "1,2"}
_EARLY_READER = re.compile(
    rf"(?:head|read|cmp|dd)\b|(?:{_GREPS}) (?:.* )?(?:-\w*[qmlL]|--(?:quiet|silent|max-count|files-with))"
    r"|sed .*(?<![A-Za-z])[qQ]\b|[gm]?awk .*\bexit\b",
    re.S,
)
# These die of SIGPIPE when their reader goes, so exit 141 tells that they were cut off.
_PLAIN_PRODUCER = re.compile("echo|printf|cat|yes|seq|ls|find|grep|sort|tr|cut|sed|head|uniq|wc")
_FOLLOWS = re.compile(rb"\b(?:tail|journalctl|logs)\b|--follow|(?<![&>|])&(?![&>])")
_GIVES_UP = re.compile(rb"(?:^|[;{(\n])\s*(?:false|(?:exit|return)(?: +(?!0)[\w$?\"{}]+)?)[\s;})]*\Z")
_LEAVES = re.compile(rb"(?:^|[;{\n])\s*(?:continue|break|exit|return)\b[^;\n]*[\s;}]*\Z")
_ASSIGNS = re.compile(rb"(?:\(\(|let )[\s\"']*(?:(?:\+\+|--)\w+\W*|\w+ *(?:\+\+|--)\W*|\w+ *[-+*/%]?=[^=].*)")
_HARMLESS = frozenset({"return", "true", "false", ":", "echo", "printf", "shift"})


def name_in(node: Node) -> str:
    return text_of(node.child_by_field_name("name")) if node.type == "command" else ""


def _words(node: Node) -> list[str]:
    if node.type != "command":
        return [""]
    if text_of(node).startswith(("command -v", "command -V")):
        return ["command", "-v"]
    words = words_of(node)
    if words[0] == "timeout":
        return [word for word in words[1:] if not re.match(r"[-\d\"$]", word)][:1] + words[3:] or [""]
    return words


def answers_of(stage: Stage, functions: Functions, *, as_guard: bool = False, depth: int = 0) -> str:
    """The exit codes by which a question says no, such as `1,3`. Empty for any other command."""
    node = stage.node
    if node.type == "test_command" or is_arithmetic(node):
        return "1"
    if depth > 5:
        return ""
    if node.type in ("compound_statement", "subshell"):
        return _answers_of_body(node, functions, depth)
    if text := functions(name_in(node)):
        body = _body_of(text)
        return _answers_of_body(body, functions, depth) if body else ""
    line = " ".join(_words(node))
    if as_guard and _GUARDS.match(line):
        return "1"
    return next((codes for pattern, codes in _QUESTIONS if pattern.match(line)), "")


def looks_of(stage: Stage) -> str:
    """As `answers_of`, for `cat file 2>/dev/null` and `ls *.bak 2>/dev/null`."""
    quiet = any(re.fullmatch(rb"2> */dev/null", bytes_of(redirect)) for redirect in stage.redirects)
    return _LOOKS.get(_words(stage.node)[0], "") if quiet else ""


def _answers_of_body(body: Node, functions: Functions, depth: int) -> str:
    """A group or a function asks if it has a question or says no itself, and does nothing else."""
    codes: set[str] = set()
    for node in descend(body, ("command", "command_substitution", "process_substitution")):
        if node.type in ("command", "test_command") or is_arithmetic(node):
            stage = Stage(node, [], node.start_byte, node.end_byte)
            found = answers_of(stage, functions, as_guard=True, depth=depth + 1)
            if not (found or name_in(node) in _HARMLESS or _feeds_a_pipe(node)):
                return ""
            codes.update((found or ("1" if text_of(node) in ("false", "return 1") else "")).split(","))
    return ",".join(sorted(codes - {""}))


def _feeds_a_pipe(command: Node) -> bool:
    node = command.parent if command.parent and command.parent.type == "redirected_statement" else command
    return bool(node.next_sibling and node.next_sibling.type in ("|", "|&"))


@lru_cache(maxsize=500)
def _body_of(function: str) -> Node | None:
    root = parse_statements(function.encode(errors="replace"))
    found = next((node for node in descend(root) if node.type == "function_definition"), None)
    return found and found.child_by_field_name("body")


def only_substitution(node: Node) -> Node | None:
    """The `$(…)` of `NAME=$(…)`, whose exit code is the statement's."""
    value = node.child_by_field_name("value") if node.type == "variable_assignment" else None
    if value and value.type == "string" and value.named_child_count == 1:
        value = value.named_children[0]
    return value if value and value.type == "command_substitution" else None


def last_stage(body: Node) -> Stage | None:
    statements = statements_in(body)
    stages = chain_of(statements[-1])[-1].stages if statements else []
    return stages[-1] if stages else None


def counts(stage: Stage) -> bool:
    """`grep -c`, whose answer is its output."""
    return bool(re.match(rf"(?:{_GREPS}) (?:.* )?(?:-\w*c\w*|--count)\b", " ".join(_words(stage.node))))


def compares_variables(pipeline: Pipeline) -> bool:
    node = pipeline.stages[0].node
    is_test = node.type == "test_command" or is_arithmetic(node) or name_in(node) == "test"
    return len(pipeline.stages) == 1 and is_test and not re.search(FILE_TEST, bytes_of(node))


def only_assigns(stage: Stage) -> bool:
    """`((n++))` and `read -d '' TEXT <<END`, which exit 1 having done all that was asked."""
    text = bytes_of(stage.node)
    if is_arithmetic(stage.node) or name_in(stage.node) == "let":
        return bool(_ASSIGNS.fullmatch(text))
    from_text = b"<<<" in text or any(redirect.type.startswith("here") for redirect in stage.redirects)
    return name_in(stage.node) == "read" and from_text and bool(re.search(rb" -\w*d *(?:''|\"\")", text))


def stops_reading(stage: Stage) -> bool:
    if stage.node.type != "command":
        return bool(re.search(rb"\b(?:break|exit|head)\b|\{\s*read\b", bytes_of(stage.node)))
    line = " ".join(_words(stage.node))
    discards = any(re.match(rb"[1&]?> */dev/null", bytes_of(redirect)) for redirect in stage.redirects)
    return bool(_EARLY_READER.match(line) or (discards and re.match(_GREPS, line)))


def needs_relay(producer: Node) -> bool:
    """Whether only a `cat` behind it can tell that it was cut off. Python and curl exit with an error then.

    One that follows a log gets none, since `cat` would wait for its next line.
    """
    return not (_PLAIN_PRODUCER.fullmatch(name_in(producer)) or _FOLLOWS.search(bytes_of(producer)))


def reads_whole(stage: Stage) -> bool:
    return name_in(stage.node) in ("sort", "tac", "tail", "wc")


def leaves(pipeline: Pipeline) -> bool:
    """`continue` and its kin, alone or at the end of a group."""
    return bool(_LEAVES.search(bytes_of(pipeline.stages[-1].node)))


def gives_up(pipeline: Pipeline, functions: Functions) -> bool:
    """`exit 1`, or a group or a function that ends so."""
    node = pipeline.stages[-1].node
    text = functions(name_in(node))
    if text:
        return b"exit" in (found[0] if (found := _GIVES_UP.search(text.encode(errors="replace"))) else b"")
    return bool(_GIVES_UP.search(bytes_of(node)))


def options_set(command: Node) -> dict[str, bool]:
    """What a `set` turns on and off, of the options that the rule follows."""
    words = _words(command)[1:]
    found: dict[str, bool] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "--":
            break
        if word[0] in "-+":
            names = [{"e": "errexit", "E": "errtrace", "o": following}.get(letter) for letter in word[1:]]
            found |= {name: word[0] == "-" for name in names if name}
    return found
