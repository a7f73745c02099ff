"""The variables, functions and options that carry from block to block, and their text in bash."""

import os
import re
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

_DOUBLE, _ANSI, _SINGLE = rb'"(?:[^"\\]++|\\.)*+"', rb"\$'(?:[^'\\]++|\\.)*+'", rb"'[^']*+'"
_PIECE = re.compile(b"|".join([_DOUBLE, _ANSI, _SINGLE, rb"\\."]), re.S)
_DECLARATION = re.compile(rb"^declare -(\S+) (\w+)(?:=((?:%s|[^\n])*+))?$" % _PIECE.pattern, re.S | re.M)
_ELEMENT = rb"\[(\d+)\]=(%s|%s)" % (_DOUBLE, _ANSI)
_ANSI_ESCAPE = rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))"
_ANSI_LETTERS = dict(zip(b"abeEfnrtv", b"\a\b\x1b\x1b\f\n\r\t\v", strict=True))
_UNSAFE = re.compile(rb"[^ -&(-\[\]-~]")
# Another process may write one of these in the middle of a dump: sudo's refusal, what the bash is, a failed
# command, the block's pid.
_NOTE = re.compile(rb"\0([AIMP])([^\0]*)\0\.")
# Stands among the options after `set +o pipefail`, which bash alone can't tell from never having set it.
LOOSE_PIPES = "loose-pipes"
# bash keeps these itself. Every block starts in its own folder, so PWD is one of them.
_BASH_OWN = re.compile(
    rb"__d_.*|BASH(?:_(?!ENV$).*|OPTS|PID)?|_|DIRSTACK|EPOCH(?:REALTIME|SECONDS)|E?UID|FUNCNAME|GROUPS|HISTCMD"
    rb"|LINENO|(?:OLD)?PWD|OPTIND|PIPESTATUS|PPID|S?RANDOM|SECONDS|SHELLOPTS|SHLVL|COMP_WORDBREAKS"
)
# Set anew for every block, or of no use outside the driver.
_NOT_CARRIED = frozenset({"errexit", "monitor", "functrace", "verbose", "noexec", "onecmd"})
# bash 3.2 prints what follows `cat <<END` after the here-document, where it is a syntax error.
_STRANDED = rb"(?m)(<<-?\s*['\"\\]?([^\s'\"<]+)['\"]?)\n((?:.*\n)*?\2\n)( (?:\|\|?|&&?))?"


class Kind(StrEnum):
    """Each is the letter of its field in a report."""

    VARIABLE = "V"
    FUNCTION = "D"
    OPTION = "S"
    SHOPT = "H"
    UMASK = "U"


class Entry(NamedTuple):
    flags: str = ""
    # A scalar's value, or bash's own text for an array or a function. None if it is only declared.
    value: str | None = None

    @property
    def is_array(self) -> bool:
        return "a" in self.flags or "A" in self.flags

    @property
    def indexed(self) -> dict[int, str]:
        """An indexed array's elements, by index."""
        found = re.findall(_ELEMENT, os.fsencode(self.value or ""), re.S)
        return {int(at): os.fsdecode(_unquote(word)) for at, word in found}

    @property
    def elements(self) -> list[str]:
        return list(self.indexed.values())


Key = tuple[Kind, str]
Entries = dict[str, Entry]


class Scope:
    """What a plan has set, or with None unset, over the environment that its bash started in."""

    def __init__(self) -> None:
        self.entries: dict[Key, Entry | None] = {}
        # Every change in order, so that each bash can be told only what it hasn't heard.
        self.log: list[Key] = []

    def set(self, key: Key, entry: Entry | None) -> None:
        if key not in self.entries or self.entries[key] != entry:
            self.entries[key] = entry
            self.log.append(key)

    def since(self, position: int) -> Iterator[tuple[Key, Entry | None]]:
        return ((key, self.entries[key]) for key in dict.fromkeys(self.log[position:]))


class Report(NamedTuple):
    """What a block's wrapper sent. A dump maps each field's letter to its text."""

    before: dict[str, bytes] | None
    after: dict[str, bytes] | None
    # The first note of each letter.
    notes: dict[str, bytes]
    # All the notes of failed commands.
    failures: list[bytes]


def read_report(data: bytes) -> Report:
    before = after = None
    noted = _NOTE.findall(data)
    notes = {letter.decode(): text for letter, text in reversed(noted)}
    dump: dict[str, bytes] = {}
    for field in _NOTE.sub(b"", data).split(b"\0")[1:]:
        letter, text = field[:1].decode("latin-1"), field[1:]
        if letter == "S":
            dump = {letter: text}
        elif letter == "E":
            after, dump = dump, {}
        elif letter == "B":
            before, after = after, None
        else:
            dump[letter] = text
    return Report(before, after, notes, [text for letter, text in noted if letter == b"M"])


def read_entries(kind: Kind, dump: dict[str, bytes], *, old: bool) -> Entries:
    text = dump[kind]
    if kind is Kind.VARIABLE:
        return _read_variables(text, old) if text else {}
    if kind is Kind.FUNCTION:
        return _read_functions(dump["N"], text, old)
    if kind is Kind.UMASK:
        return {"umask": Entry("", text.decode().strip())}
    return _read_switches(text)


@lru_cache(maxsize=16)
def _read_switches(text: bytes) -> Entries:
    names = text.decode().replace("shopt -s", " ").replace(":", " ").split()
    return {name: Entry() for name in names if name not in _NOT_CARRIED}


@lru_cache(maxsize=4)
def _read_variables(text: bytes, old: bool) -> Entries:
    found = (_variable(*declaration, old) for declaration in _DECLARATION.findall(text))
    return dict(filter(None, found))


@lru_cache(maxsize=4000)
def _variable(flags: bytes, name: bytes, word: bytes, old: bool) -> tuple[str, Entry] | None:
    if _BASH_OWN.fullmatch(name):
        return None
    entry = Entry(flags.decode().strip("-"), os.fsdecode(word) or None)
    if old and b"\x01" in word:
        # It prints bytes 1 and 127 with its own escape, a byte 1, before them.
        word = re.sub(rb"\x01([\x01\x7f])", rb"\1", word)
    if word:
        # Before bash 4.4, an array is printed inside a second pair of quotes.
        entry = Entry(entry.flags, os.fsdecode(word if word.startswith(b"(") else _unquote(word)))
    return name.decode(), entry


@lru_cache(maxsize=4)
def _read_functions(listing: bytes, text: bytes, old: bool) -> Entries:
    listed = [line.split(b" ", 2)[1:] for line in listing.splitlines() if line.startswith(b"declare -f")]
    text, starts = b"\n" + text, [0]
    for _, name in listed:
        starts.append(text.find(b"\n%s () \n" % name, starts[-1]))
    functions = {}
    for (flags, name), start, end in zip(listed, starts[1:], [*starts[2:], len(text)], strict=False):
        if not name.startswith(b"__d_") and name not in (b"trap", b"exit"):
            body = text[start:end].strip().removesuffix(b"\ndeclare %s %s" % (flags, name))
            if old and b"<<" in body:
                body = re.sub(_STRANDED, rb"\1\4\n\3", body)
            functions[os.fsdecode(name)] = Entry("x" if b"x" in flags else "", os.fsdecode(body))
    return functions


def declaration(name: str, entry: Entry) -> str:
    """The commands that give an unset variable this value and these attributes, read-only aside."""
    flags = entry.flags.replace("r", "")
    if entry.value is None:
        return f"builtin export {name}" if flags == "x" else f"builtin declare -{flags or '-'} {name}"
    if "A" in flags:
        return f"builtin eval {quote(f'builtin declare -{flags} {name}; {name}={entry.value}')}"
    if "n" in flags:
        return f"builtin declare -{flags} {name}={quote(entry.value)}"
    # Plain assignments, because bash 3.2 mangles bytes 1 and 127 in any other.
    assignments = [f"{name}={quote(entry.value)}"]
    if entry.is_array:
        assignments = [f"{name}=()"]
        assignments += [f"{name}[{at}]={quote(text)}" for at, text in entry.indexed.items()]
    return "; ".join(assignments + ([f"builtin declare -{flags} {name}"] if flags else []))


def quote(text: str) -> str:
    """A bash word in printable ASCII, so that its length is the same in every locale."""
    if text.isascii() and text.isprintable() and "'" not in text and "\\" not in text:
        return f"$'{text}'"
    return "$'" + _UNSAFE.sub(lambda found: b"\\x%02x" % found[0][0], os.fsencode(text)).decode() + "'"


def _unquote(word: bytes) -> bytes:
    return _PIECE.sub(lambda found: _unquote_piece(found[0]), word)


def _unquote_piece(piece: bytes) -> bytes:
    if piece.startswith(b'"'):
        # bash 3.2 puts a backslash before a newline too, and means the newline.
        return re.sub(rb'\\([$`"\\\n])', rb"\1", piece[1:-1]) if b"\\" in piece else piece[1:-1]
    if piece.startswith(b"$"):
        return re.sub(_ANSI_ESCAPE, _ansi_byte, piece[2:-1], flags=re.S)
    return piece[1:-1] if piece.startswith(b"'") else piece[1:]


def _ansi_byte(found: re.Match[bytes]) -> bytes:
    if found[3]:
        return bytes([_ANSI_LETTERS.get(found[3][0], found[3][0])])
    return bytes([(int(found[1], 8) if found[1] else int(found[2], 16)) & 0xFF])
