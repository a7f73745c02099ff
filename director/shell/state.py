"""The variables, functions and options that carry from block to block, and their text in bash."""

import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

_DOUBLE, _ANSI, _SINGLE = rb'"(?:[^"\\]++|\\.)*+"', rb"\$'(?:[^'\\]++|\\.)*+'", rb"'[^']*+'"
_PIECE = re.compile(b"|".join([_DOUBLE, _ANSI, _SINGLE, rb"\\."]), re.S)
_DECLARATION = re.compile(rb"^declare -(\S+) (\w+)(?:=((?:%s|[^\n])*+))?$" % _PIECE.pattern, re.S | re.M)
_ANSI_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.S)
_ANSI_LETTERS = dict(zip(b"abeEfnrtv", b"\a\b\x1b\x1b\f\n\r\t\v", strict=True))
_UNSAFE = re.compile(rb"[^ -&(-\[\]-~]")
_SHOPT = re.compile(rb"^shopt -s (\w+)$", re.M)
_DRIVER_FUNCTION = re.compile(rb"^(?:trap|exit) \(\) \n\{ \n(?:[^\n]*\n){1,2}?\}\n", re.M)
# bash keeps these itself. Every block starts in its own folder, so PWD is one of them.
_BASH_OWN = re.compile(
    r"__d_.*|BASH(?:_(?!ENV$).*|OPTS|PID)?|_|DIRSTACK|EPOCH(?:REALTIME|SECONDS)|E?UID|FUNCNAME|GROUPS|HISTCMD"
    r"|LINENO|(?:OLD)?PWD|OPTIND|PIPESTATUS|PPID|S?RANDOM|SECONDS|SHELLOPTS|SHLVL|COMP_WORDBREAKS"
)
# Set anew for every block, or of no use outside the driver.
_NOT_CARRIED = frozenset({"errexit", "monitor", "functrace", "verbose", "noexec", "onecmd"})


class Variable(NamedTuple):
    flags: str
    # A scalar's value. For an array, bash's own text for it. None if it is only declared.
    value: str | None

    @property
    def is_array(self) -> bool:
        return "a" in self.flags or "A" in self.flags


@dataclass(frozen=True)
class ShellState:
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: bytes = b""
    options: frozenset[str] = frozenset()
    shopts: frozenset[str] = frozenset()
    umask: str = ""

    def replay_over(self, fresh: "ShellState") -> str:
        """The commands that turn a fresh shell into this one. Tracing is left to the caller."""
        commands = [f"umask {self.umask}"] if self.umask != fresh.umask else []
        commands += [f"shopt -s {name}" for name in self.shopts - fresh.shopts]
        commands += [f"shopt -u {name}" for name in fresh.shopts - self.shopts]
        commands += [f"unset -v {name}" for name in fresh.variables.keys() - self.variables.keys()]
        for name, variable in self.variables.items():
            if fresh.variables.get(name) != variable:
                commands += [f"unset -v {name}"] if name in fresh.variables else []
                commands.append(_declaration(name, variable))
        if self.functions != fresh.functions:
            commands.append(f"builtin eval {quote(os.fsdecode(self.functions))}")
        commands += [f"builtin set -o {name}" for name in self.options - fresh.options - {"xtrace"}]
        commands += [f"builtin set +o {name}" for name in fresh.options - self.options]
        return "".join(f"{command}; " for command in commands)


def _declaration(name: str, variable: Variable) -> str:
    declare = f"declare -{variable.flags} {name}"
    if variable.value is None:
        return declare
    if variable.is_array:
        return f"eval {quote(f'{declare}={variable.value}')}"
    return f"{declare}={quote(variable.value)}"


@lru_cache(maxsize=2000)
def quote(text: str) -> str:
    """A bash word in printable ASCII, so that its length is the same in every locale."""
    return "$'" + _UNSAFE.sub(lambda found: b"\\x%02x" % found[0][0], os.fsencode(text)).decode() + "'"


@lru_cache(maxsize=4)
def read_dump(dump: bytes) -> tuple[ShellState, str] | None:
    """The last whole state that a block sent, and the folder that it ended in."""
    whole = dump[: max(dump.rfind(b"\0E"), 0)]
    parts = whole.split(b"\0")[-4:]
    if len(parts) < 4 or not parts[0].startswith(b"S"):
        return None
    options, place, declarations, functions = parts
    umask, _, folder = os.fsdecode(place).partition("\n")
    variables, shopts = {}, [name.decode() for name in _SHOPT.findall(_DECLARATION.sub(b"", declarations))]
    for flags, name, word in _DECLARATION.findall(declarations):
        if name == b"BASHOPTS":
            shopts = _unquote(word).split(":")
        elif not _BASH_OWN.fullmatch(name.decode()):
            variables[name.decode()] = _variable(flags, word)
    carried = frozenset(options[1:].decode().split(":")) - _NOT_CARRIED
    state = ShellState(variables, _DRIVER_FUNCTION.sub(b"", functions), carried, frozenset(shopts), umask)
    return state, folder.removesuffix("\n")


@lru_cache(maxsize=2000)
def _variable(flags: bytes, word: bytes) -> Variable:
    written = Variable(flags.decode(), os.fsdecode(word) or None)
    return written if written.is_array or not word else Variable(written.flags, _unquote(word))


def _unquote(word: bytes) -> str:
    return os.fsdecode(_PIECE.sub(lambda found: _unquote_piece(found[0]), word))


def _unquote_piece(piece: bytes) -> bytes:
    if piece.startswith(b'"'):
        # bash 3.2 puts a backslash before a newline too, and means the newline.
        return re.sub(rb'\\([$`"\\\n])', rb"\1", piece[1:-1])
    if piece.startswith(b"$"):
        return _ANSI_ESCAPE.sub(_ansi_byte, piece[2:-1])
    return piece[1:-1] if piece.startswith(b"'") else piece[1:]


def _ansi_byte(found: re.Match[bytes]) -> bytes:
    if found[3]:
        return bytes([_ANSI_LETTERS.get(found[3][0], found[3][0])])
    return bytes([(int(found[1], 8) if found[1] else int(found[2], 16)) & 0xFF])
