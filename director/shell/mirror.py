"""What one bash process holds, as Director knows it. Only differences travel, in either direction."""

from collections.abc import Iterable

from director.shell.failure import Site
from director.shell.reach import Reach
from director.shell.rewrite import FUNCTION_MARK, Rewritten, rewrite
from director.shell.state import (
    LOOSE_PIPES,
    Entries,
    Entry,
    Key,
    Kind,
    Scope,
    declaration,
    quote,
    read_entries,
)

_ON_AND_OFF = {Kind.OPTION: ("set -o", "set +o"), Kind.SHOPT: ("shopt -s", "shopt -u")}

# Among the flags of a function that another program supplied. It runs as written, as a script does.
_BORROWED = "b"


class Mirror:
    def __init__(self, version: int, skip: Iterable[str] = ()) -> None:
        """`version` is 32 for bash 3.2. `skip` names variables that this bash is never told of."""
        self.version, self.old = version, version < 41
        self.held: dict[Kind, Entries] = {kind: {} for kind in Kind}
        self.skip = frozenset(skip)
        self._heard = 0
        # Options and read-only marks would bind the driver itself, so each block sets them.
        self._setup: dict[Key, str] = {}
        self._references: set[str] = set()
        # Arrays and functions that it may print otherwise than they were sent, with no block changing them.
        self.reworded: set[Key] = set()
        # Of the functions that it was given rewritten: the sites in them, and their texts as written.
        self.sites: dict[str, Site] = {}
        self._sources: dict[str, str] = {}

    @property
    def setup(self) -> str:
        return f"{{ {'; '.join(self._setup.values())}; }} 2>/dev/null; " if self._setup else ""

    @property
    def tracing(self) -> bool:
        return "xtrace" in self.held[Kind.OPTION]

    def function(self, name: str) -> str | None:
        entry = self.held[Kind.FUNCTION].get(name)
        return entry.value if entry else None

    def rewrite(self, code: str, *, strict: bool = False) -> Rewritten:
        rewritten = rewrite(code, self.version, self.function, strict=strict)
        self._sources |= rewritten.sources
        return rewritten

    def catch_up(self, scope: Scope) -> str:
        """The commands that tell it what has changed since it last heard."""
        commands: list[str] = []
        functions = []
        for (kind, name), entry in scope.since(self._heard):
            if kind is Kind.VARIABLE and name in self.skip:
                continue
            if kind is Kind.VARIABLE:
                commands += self._variable(name, entry)
            elif kind is Kind.FUNCTION:
                functions.append(name)
            elif kind is Kind.UMASK and entry:
                self._setup[kind, name] = f"builtin umask {entry.value}"
            elif name == LOOSE_PIPES:
                self._setup[kind, name] = f"__d_loose={':' + name if entry else ''}"
            elif name != "xtrace":
                self._setup[kind, name] = f"builtin {_ON_AND_OFF[kind][entry is None]} {name}"
            if entry:
                self.held[kind][name] = entry
            else:
                self.held[kind].pop(name, None)
        self._heard = len(scope.log)
        if functions:
            # How a call is rewritten depends on what it calls, so callers are defined anew too.
            held = self.held[Kind.FUNCTION]
            callers = [
                name
                for name, entry in held.items()
                if (Kind.FUNCTION, name) in scope.entries and _BORROWED not in entry.flags
                if any(called in (entry.value or "") for called in functions)
            ]
            for name in dict.fromkeys(functions + callers):
                commands += self._function(name, held.get(name))
        return "".join(f"{command}; " for command in commands)

    def _variable(self, name: str, entry: Entry | None) -> list[str]:
        commands = [f"builtin unset {'-n' if name in self._references else '-v'} {name}"]
        self._references.discard(name)
        self._setup.pop((Kind.VARIABLE, name), None)
        if not entry or (self.old and ("A" in entry.flags or "n" in entry.flags)):
            return commands
        if "n" in entry.flags:
            self._references.add(name)
        elif "r" in entry.flags:
            self._setup[Kind.VARIABLE, name] = f"builtin readonly {name}"
        if entry.is_array:
            self.reworded.add((Kind.VARIABLE, name))
        return [*commands, declaration(name, entry)]

    def _function(self, name: str, entry: Entry | None) -> list[str]:
        commands = [f"builtin unset -f -- {quote(name)}"]
        if entry and entry.value:
            self.reworded.add((Kind.FUNCTION, name))
            borrowed = _BORROWED in entry.flags
            rewritten = Rewritten(entry.value, {}, {}) if borrowed else self.rewrite(entry.value)
            self.sites |= rewritten.sites
            commands.append(define(rewritten.text))
            commands += [f"builtin export -f {quote(name)}"] if "x" in entry.flags else []
        return commands

    def is_open(self, reach: Reach) -> bool:
        return reach.is_open or not self._references.isdisjoint(reach.words)

    def dump_commands(self, reach: Reach) -> str:
        """The commands that print all that a block of this reach may have changed."""
        if self.is_open(reach):
            return 'builtin eval "$__d_everything"'
        words, commands = reach.words, []
        if self.old and any(self._may_be_bare(word) for word in words):
            commands.append("builtin export -p")
        if words:
            commands.append(f"builtin declare -p {' '.join(words)}")
        if self._touches_functions(reach):
            commands.append('builtin eval "$__d_functions"')
        if not words.isdisjoint(("umask", "shopt", "set")):
            commands.append('builtin eval "$__d_settings"')
        return "; ".join(commands)

    def needs_baseline(self, reach: Reach) -> bool:
        """Whether this dump must also be made before the block, to have something to compare with."""
        if self.is_open(reach):
            return bool(self.reworded)
        if self._touches_functions(reach) and any(kind is Kind.FUNCTION for kind, _ in self.reworded):
            return True
        return any((Kind.VARIABLE, word) in self.reworded for word in reach.words)

    def _touches_functions(self, reach: Reach) -> bool:
        return bool(
            reach.functions or (reach.commands and not reach.words.isdisjoint(("unset", "export", "declare")))
        )

    def _may_be_bare(self, word: str) -> bool:
        return word == "export" or self.held[Kind.VARIABLE].get(word) == Entry("x")

    def reset(self, dump: dict[str, bytes]) -> None:
        """Take the whole dump of a new bash for what it holds."""
        self.held = {kind: dict(read_entries(kind, dump, old=self.old)) for kind in Kind}

    def changes(
        self, before: dict[str, bytes] | None, dump: dict[str, bytes], reach: Reach
    ) -> dict[Key, Entry | None]:
        """What a block changed. The bash itself learns of it by the next `catch_up`."""
        changes: dict[Key, Entry | None] = {}
        for kind, held in self.held.items():
            if kind not in dump:
                continue
            now = self._read(kind, dump)
            if before:
                held = self._read(kind, before)
                self.reworded -= {
                    (kind, name) for name, entry in held.items() if self.held[kind].get(name) == entry
                }
            partial = kind is Kind.VARIABLE and not self.is_open(reach)
            if kind is Kind.OPTION and before and self.tracing:
                held = held | {"xtrace": Entry()}
            if partial or now != held:
                for name in reach.words if partial else held.keys() | now.keys():
                    if now.get(name) != held.get(name):
                        changes[kind, name] = now.get(name)
            if kind is Kind.VARIABLE:
                # `PORT=${PORT:-80}` makes PORT the plan's, also where the environment had it already.
                changes |= {(kind, name): now[name] for name in reach.assigned if name in now}
        for (kind, name), entry in changes.items() if reach.borrows else ():
            if (
                kind is Kind.FUNCTION
                and entry
                and name not in reach.functions
                and name not in self.held[kind]
            ):
                changes[kind, name] = Entry(entry.flags + _BORROWED, entry.value)
        for name, source in reach.functions.items():
            # Some versions of bash misprint a here-document, so the block's own text is kept.
            if (
                source
                and "<<" in source
                and not reach.is_open
                and (entry := changes.get((Kind.FUNCTION, name)))
            ):
                changes[Kind.FUNCTION, name] = Entry(entry.flags, source)
        return changes

    def _read(self, kind: Kind, dump: dict[str, bytes]) -> Entries:
        """A function that was rewritten reads as it was written."""
        entries = read_entries(kind, dump, old=self.old)
        if kind is not Kind.FUNCTION:
            return entries
        written = {}
        for name, entry in entries.items():
            mark, borrowed = (
                FUNCTION_MARK.search(entry.value or ""),
                Entry(entry.flags + _BORROWED, entry.value),
            )
            if mark and mark[0] in self._sources:
                entry = Entry(entry.flags, self._sources[mark[0]])
            written[name] = borrowed if self.held[kind].get(name) == borrowed else entry
        return written


def define(function: str) -> str:
    """A function may have been written under extglob, whether or not that is still on."""
    command = f"builtin eval {quote(function)}"
    if not any(f"{sign}(" in function for sign in "?*+@!"):
        return command
    for_now = f"builtin shopt -s extglob; {command}; builtin shopt -u extglob"
    return f"if builtin shopt -q extglob; then {command}; else {for_now}; fi"
