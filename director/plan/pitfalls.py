"""Shell that doesn't do what it seems to: checks that can't fail, and secrets in here-documents."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from director.common.secret_shapes import is_secret_name
from director.plan.grammar import ancestors, descend, is_literal, name_of, parse_shell, text_of
from director.plan.model import Block
from director.plan.statements import (
    commands_in,
    stages_of,
    statements_of,
    without_redirects,
)
from director.plan.template import variables_in

# A line, a message and a way out.
Pitfall = tuple[int, str, str]

_PRINTERS = ("echo", "printf", "true", ":")
# As a pipe's last command these pass on whatever they get, so the pipe exits 0.
_FILTERS = (
    *("head", "tail", "cat", "sort", "uniq", "wc", "tr", "cut", "sed", "awk", "tee", "column", "jq"),
    *("less", "more", "xxd", "fold"),
)
_NEVER_FAIL = (*_PRINTERS, "seq", "date", "pwd", "dirname", "basename", "mktemp", "id", "whoami", "uname")
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_GIVES_UP = r"\b(?:(?:exit|return) [1-9\"$]|false)|:\?"
_TELL = "Let its exit code tell, or add an Expected paragraph."


def in_check(block: Block) -> Iterator[Pitfall]:
    """Checks that pass whatever they find, but may be meant to. `hides_failure` has those that can't be."""
    root = parse_shell(block.code.encode())
    if block.expected or root.has_error or not (statements := statements_of(root)):
        return
    if not any(hides_failure(block)) and (verdict := _cannot_fail(block, statements)):
        yield line_of(block, statements[-1]), verdict, _TELL


def hides_failure(block: Block) -> Iterator[Pitfall]:
    """A check with no Expected paragraph that looks for a failure, and passes when it finds one."""
    if not re.search(r"\|\||&&|\b(?:else|break)\b", block.code):
        return
    root = parse_shell(block.code.encode())
    for node in () if root.has_error else descend(root, ("command_substitution", "function_definition")):
        if _only_reports(node) and not _is_last(node, root):
            message = "a `no` before this `&&` doesn't fail the check, since more commands follow"
            fix = "Put the test on a line of its own; or, if either answer will do, write it with `if`."
            yield line_of(block, node), message, fix
    tests = [without_redirects(part) for part in statements_of(root) if not _is_inert(part)]
    if root.has_error or len(tests) != 1 or re.search(_GIVES_UP, block.code):
        return
    (test,) = tests
    body = statements_of(test.child_by_field_name("body") or test) if test.type in _LOOPS else []
    if _reports_and_passes(test) or (len(body) == 1 and _reports_and_passes(without_redirects(body[0]))):
        yield line_of(block, test), "this check cannot fail: it prints what it finds, and exits 0", _TELL
    elif body and name_of(body[-1]) == "sleep" and re.match(r"(?s)for\b.*\bbreak\b", text_of(test)):
        fix = "Write the test once, with wait=30s on the fence."
        yield line_of(block, test), "this loop passes even if no try succeeds", fix


def _is_inert(node: Node) -> bool:
    return not _may_fail(node) and (_only_prints(node) or node.type == "variable_assignment")


def _reports_and_passes(node: Node) -> bool:
    """`test -e a || echo missing`, or the same with `if` and `else`. A bare `|| true` is deliberate."""
    if node.type == "list" and node.children[1].type == "||":
        return _only_prints(node.children[-1]) and text_of(node.children[-1]) not in ("true", ":")
    parts = node.named_children if node.type == "if_statement" else []
    branches = [part for part in parts if part not in node.children_by_field_name("condition")]
    return bool(parts) and parts[-1].type == "else_clause" and all(map(_only_prints, branches))


def secrets_in_heredocs(block: Block, secrets: Collection[str]) -> Iterator[Pitfall]:
    for node in descend(parse_shell(block.code.encode())) if "<<" in block.code else ():
        expands = node.type == "heredoc_body" and node.parent and not is_literal(node.parent)
        if expands or node.type == "herestring_redirect":
            for name in dict.fromkeys(variables_in(text_of(node))):
                if name in secrets or is_secret_name(name):
                    message = (
                        f"bash may keep a here-document in a file, so {name} could reach the host's disk"
                    )
                    yield (
                        line_of(block, node.parent or node),
                        message,
                        f"Pipe it: printf '%s\\n' \"${name}\" | …",
                    )


def line_of(block: Block, node: Node) -> int:
    return block.line + 1 + block.code.encode().count(b"\n", 0, node.start_byte)


def _cannot_fail(block: Block, statements: list[Node]) -> str | None:
    last = without_redirects(statements[-1])
    gives_up = re.search(_GIVES_UP, block.code)
    if last.type == "list" and last.children[1].type == "||":
        tidying_up = len(statements) > 1 and text_of(last.children[-1]) in ("true", ":")
        passes = _only_prints(last.children[-1]) and not tidying_up
    elif last.type == "if_statement":
        otherwise = [part for part in last.named_children if part.type == "else_clause"]
        passes = bool(otherwise) and _only_prints(otherwise[0]) and not gives_up
    else:
        passes = all(map(_is_inert, statements)) and not gives_up
    if passes:
        return "this check cannot fail: it ends with exit 0 whatever it finds"
    last = without_redirects(last.children[-1]) if last.type == "list" else last
    stages = stages_of(last) if last.type == "pipeline" and len(statements) == 1 else []
    if stages and name_of(stages[0]) == "grep" and (name := _passes_anything(stages[-1])):
        return f"this check passes whether or not `grep` finds anything, since `{name}` follows it"
    return None


def _only_prints(node: Node) -> bool:
    node = without_redirects(node)
    if node.type in ("compound_statement", "else_clause") and node.children[0].type != "((":
        return all(map(_only_prints, statements_of(node)))
    return name_of(node) in _PRINTERS or text_of(node) == "exit 0"


def _passes_anything(stage: Node) -> str | None:
    name = name_of(stage)
    decides = name in ("jq", "awk") and re.search(
        r"\bexit\b|\s(?:-[a-z]*e[a-z]*|--exit-status)\b", text_of(stage)
    )
    return name if name in _FILTERS and not decides else None


def _may_fail(node: Node) -> bool:
    return any(name_of(command) not in _NEVER_FAIL for command in commands_in(node))


def _only_reports(node: Node) -> bool:
    """`test -e a && echo ok`, as a statement of its own. A comparison of variables is a guard."""
    if node.type != "list" or node.children[1].type != "&&" or not _only_prints(node.children[-1]):
        return False
    parent = next(around for around in ancestors(node) if around.type != "redirected_statement")
    first = text_of(node.children[0])
    # Any other command that fails there fails the block.
    is_question = re.match(r"(?:! )?(?:\[\[?|test|grep|diff|cmp|command|pgrep) ", first)
    is_guard = re.match(r"\[|test ", first) and not re.search(r"\s-[a-mo-y]\s|\$\(", first)
    return parent.type in ("program", "do_group") and bool(is_question) and not is_guard


def _is_last(node: Node, root: Node) -> bool:
    in_loop = any(around.type == "do_group" for around in ancestors(node))
    return not in_loop and node.start_byte >= statements_of(root)[-1].start_byte
