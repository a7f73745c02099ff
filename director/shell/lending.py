"""Giving a shell other variables and functions for a while."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from director.shell.shell import HostShell, Shell
from director.shell.state import Entry, Key, Kind


def definitions(shell: Shell) -> dict[Key, Entry]:
    """The variables and functions that the plan has set."""
    kinds = Kind.VARIABLE, Kind.FUNCTION
    return {key: entry for key, entry in shell._scope.entries.items() if entry and key[0] in kinds}


@contextmanager
def lent(shell: Shell, entries: Mapping[Key, Entry | None]) -> Iterator[None]:
    """None unsets. Afterwards these are as they were, whatever a block has done to them."""
    values, held = shell.values, shell._scope.entries
    inherited = {
        key: Entry("x", values[key[1]]) for key in entries if key[0] is Kind.VARIABLE and key[1] in values
    }
    before = {key: held.get(key, inherited.get(key)) for key in entries}
    borrowed = entries.keys() - shell._own if isinstance(shell, HostShell) else set()
    for key, entry in entries.items():
        shell._set(key, entry)
    try:
        yield
    finally:
        for key, entry in before.items():
            shell._set(key, entry)
        if isinstance(shell, HostShell):
            shell._own -= borrowed
