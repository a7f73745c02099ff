"""Commands inside commands: what `sh -c`, `docker exec`, `kubectl exec` or `ssh` is given to run."""

import re
import shlex
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import ancestors, descend, text_of

_SHELLS = ("sh", "bash", "zsh", "ash", "dash", "ksh", "su", "runuser")
_ENGINES = ("docker", "podman", "nerdctl", "docker-compose", "podman-compose", "crictl")
_CLUSTERS = ("kubectl", "oc", "k", "lxc", "incus", "multipass")
_ENTERS = ("exec", "run", "debug", "rsh", "attach")
# The options of each that take no value. Any other takes the next word, unless it has a `=`.
_ENGINE_SWITCHES = (
    r"-[ditTPq]+|--(?:rm|detach|interactive|tty|privileged|init|read-only|no-deps|service-ports|no-TTY"
    r"|build|remove-orphans)"
)
_CLUSTER_SWITCHES = r"-[itqT]+|--(?:stdin|tty|rm|quiet|as-root|keep-\w+|share-processes|command|attach)"
_SSH_SWITCHES = r"-[46AaCfGgKkMNnqsTtVvXxYy]+|-[a-zA-Z].+"
# For each of these: its switches, and how many operands stand before the command.
_WRAPPERS = {
    "ssh": (_SSH_SWITCHES, 1),
    "mosh": (_SSH_SWITCHES, 1),
    "chroot": (r"--skip-chdir", 1),
    "timeout": (r"-v|--[\w-]+", 1),
    "nsenter": (r"-[amuinpCUT]+|--(?!target)[\w-]+", 0),
    "xargs": (r"-[0rtp]+|-[a-zA-Z].+|--[\w-]+", 0),
    "eval": (r".*", 0),
}


class Inner(NamedTuple):
    # Shell text. Empty where no command is given.
    code: str
    # Whether it gets a terminal, so that a shell or a client waits for a person.
    at_terminal: bool = False
    detached: bool = False


def inner_of(words: list[str]) -> Inner | None:
    """`words` are a command's, as written. None if it is no command that runs another."""
    program, *arguments = words
    if program in _SHELLS:
        at = next((at for at, word in enumerate(arguments[:-1]) if re.fullmatch(r"-[a-z]*c", word)), None)
        return None if at is None else Inner(_unquoted(arguments[at + 1]), at_terminal=True)
    if program in _WRAPPERS:
        switches, operands = _WRAPPERS[program]
        options, rest = _split(arguments, switches, operands)
        # These two join their arguments, and hand that to a shell.
        code = " ".join(map(_unquoted, rest) if program in ("ssh", "eval") else rest)
        return Inner(code, at_terminal=program not in ("ssh", "xargs") or _has(options, "t", "--tty"))
    at = next((at for at, word in enumerate(arguments) if word in _ENTERS), None)
    if at is None or program not in (*_ENGINES, *_CLUSTERS):
        return None
    verb, following = arguments[at], arguments[at + 1 :]
    if program in _CLUSTERS and "--" in following:
        options, rest = following[: following.index("--")], following[following.index("--") + 1 :]
    else:
        options, rest = _split(following, _ENGINE_SWITCHES if program in _ENGINES else _CLUSTER_SWITCHES, 1)
    by_default = verb in ("rsh", "attach") or (program, verb) == ("oc", "debug")
    by_default |= program in ("lxc", "incus", "multipass") or "compose" in " ".join(words[: at + 1])
    at_terminal = _has(options, "t", "--tty") or (by_default and not _has(options, "T", "--no-TTY"))
    return Inner(" ".join(rest), at_terminal, program in _ENGINES and _has(options, "d", "--detach"))


def input_of(command: Node) -> str:
    """The text that a command is fed: its here-document or here-string, or what an `echo` pipes to it."""
    outermost = command
    for around in ancestors(command):
        if around.type not in ("pipeline", "redirected_statement", "heredoc_redirect", "list"):
            break
        outermost = around
    texts = []
    for node in descend(outermost, ("command_substitution",)):
        if node.type == "heredoc_body":
            texts.append(text_of(node))
        elif node.type == "herestring_redirect":
            texts.append(_unquoted(text_of(node.named_children[-1])))
        elif node.type == "pipeline" and node.start_byte < command.start_byte < node.end_byte:
            printed = re.match(r"(?:echo|printf)(?: -\w+)? (.*)", text_of(node.named_children[0]), re.S)
            texts += [_unquoted(printed[1])] if printed else []
    return "\n".join(texts)


def _split(arguments: list[str], switches: str, operands: int) -> tuple[list[str], list[str]]:
    """The options, and the command that follows them and the operands."""
    options, at = [], 0
    while at < len(arguments):
        word = arguments[at]
        if word == "--":
            at += 1
        elif word.startswith("-"):
            options.append(word)
            at += 1 if "=" in word or re.fullmatch(switches, word) else 2
        elif operands:
            operands, at = operands - 1, at + 1
        else:
            break
    return options, arguments[at:]


def _has(options: list[str], letter: str, name: str) -> bool:
    return any(
        re.fullmatch(rf"-[a-zA-Z]{{0,3}}{letter}[a-zA-Z]{{0,3}}|{name}(?:=true)?", it) for it in options
    )


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word
