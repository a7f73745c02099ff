"""What a block's statements do, as far as their shape shows: for lint, and for reading a guide."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from director.plan.grammar import ancestors, arguments_of, descend, name_of, text_of

# What runs in a shell of its own, or not until it is called.
APART = ("subshell", "command_substitution", "process_substitution", "function_definition", "pipeline")

_SSH_VALUE_OPTIONS = "BbcDEeFIiJLlmOoPpQRSWw"


def statements_of(node: Node) -> list[Node]:
    return [part for part in node.named_children if part.type != "comment"]


def without_redirects(node: Node) -> Node:
    while node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
        node = body
    return node


def commands_in(node: Node, *, apart: bool = True) -> Iterator[Node]:
    """With `apart` off, only those that run in the block's own shell."""
    return (part for part in descend(node, () if apart else APART) if part.type == "command")


def words_of(command: Node) -> list[str]:
    """The program and its arguments, less a `sudo` or the like in front."""
    words = [name_of(command), *arguments_of(command)]
    while len(words) > 1 and words[0] in ("sudo", "time", "env", "command", "exec", "nohup"):
        rest = words[1:]
        while rest and (rest[0].startswith("-") or "=" in rest[0]):
            rest = rest[2:] if rest[0] in ("-u", "-g") else rest[1:]
        if not rest:
            break
        words = [rest[0].rpartition("/")[2], *rest[1:]]
    return words


def stages_of(pipeline: Node) -> list[Node]:
    stages, waiting = [], [pipeline]
    while waiting:
        node = without_redirects(waiting.pop())
        if node.type == "pipeline":
            waiting += reversed(statements_of(node))
        else:
            stages.append(node)
    return stages


def is_fed(command: Node) -> bool:
    """Whether its standard input comes from a pipe, a file or a here-document."""
    if any(part.type in ("herestring_redirect", "file_redirect") for part in command.children):
        return True
    for around in ancestors(command):
        if around.type == "pipeline" and around.start_byte < command.start_byte:
            return True
        redirects = around.named_children[1:] if around.type == "redirected_statement" else []
        if any(text_of(redirect).startswith("<") for redirect in redirects):
            return True
    return False


def is_bare_ssh(command: Node) -> bool:
    """`ssh HOST` with no command, which opens a shell there for a person to type in."""
    program, *arguments = words_of(command)
    if program != "ssh" or is_fed(command):
        return False
    operands, flags, skip = [], "", False
    for argument in arguments:
        if skip:
            skip = False
        elif option := re.match(rf"-([^{_SSH_VALUE_OPTIONS}]*)(.?)(.*)", argument):
            flags, skip = flags + option[1] + option[2], bool(option[2]) and not option[3]
        else:
            operands.append(argument)
    return (
        len(operands) == 1
        and "@}" not in operands[0]
        and "$@" not in operands[0]
        and not set(flags) & set("NfOVGQTWn")
    )


def folder_at_end(root: Node) -> str | None:
    """Where a block's `cd`s leave it, as written; None if that is where it began."""
    trail, stack = list[str](), list[list[str]]()
    previous: list[str] = []
    for command in commands_in(root, apart=False):
        name = name_of(command)
        target = next((word for word in arguments_of(command) if word not in ("-P", "--")), "~").strip("\"'")
        if name == "popd":
            trail = stack.pop() if stack else []
        elif name == "cd" and target in ("-", "$OLDPWD"):
            trail, previous = previous, trail
        elif name in ("cd", "pushd"):
            if name == "pushd":
                stack.append(trail)
            previous, trail = trail, [] if target.startswith(("/", "~", "$")) else list(trail)
            for part in target.rstrip("/").split("/"):
                if part == ".." and trail and trail[-1] != "..":
                    trail.pop()
                elif part != ".":
                    trail.append(part)
    return "/".join(trail) or "/" if trail else None
