"""The shell of one item of a list: its machine's, under what the item's own blocks have set."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from director.shell.job import Job, Receipt, Result
from director.shell.shell import Shell
from director.shell.state import Entry, Key, Kind


class ItemShell(Shell):
    """It has no bash of its own, so the items of one machine must take turns."""

    def __init__(self, parent: Shell) -> None:
        self._parent, self.folder = parent, parent.folder
        self._own: dict[Key, Entry | None] = {}
        self._overlay = _Overlay(self._own, parent)

    @property
    def values(self) -> Mapping[str, str]:
        return self._overlay

    @property
    def changed(self) -> set[str]:
        return self._parent.changed

    def start(self, on_second: Callable[[], None] = lambda: None) -> None:
        self._parent.start(on_second)

    def log_in_afresh(self, seconds: float = 0, on_second: Callable[[], None] = lambda: None) -> None:
        self._parent.log_in_afresh(seconds, on_second)

    def collect(self, key: str) -> Receipt | None:
        return self._parent.collect(key)

    def defines(self, name: str) -> bool:
        key = (Kind.FUNCTION, name[:-2]) if name.endswith("()") else (Kind.VARIABLE, name)
        return bool(self._own[key]) if key in self._own else self._parent.defines(name)

    @contextmanager
    def lent(self, entries: Mapping[Key, Entry | None]) -> Iterator[None]:
        before = {key: self._own[key] for key in entries if key in self._own}
        self._own.update(entries)
        try:
            yield
        finally:
            for key in entries:
                del self._own[key]
            self._own.update(before)

    def run(self, job: Job) -> Result:
        parent, folder = self._parent, self._parent.folder
        parent.folder = self.folder
        try:
            with parent.lent(dict(self._own)):
                return parent.run(job._replace(on_change=self._set))
        finally:
            parent.folder = folder

    def _set(self, key: Key, entry: Entry | None) -> None:
        self._own[key] = entry
        self.changed.add(key[1])

    def _is_exported(self, name: str) -> bool:
        if (key := (Kind.VARIABLE, name)) not in self._own:
            return self._parent._is_exported(name)
        entry = self._own[key]
        return bool(entry and "x" in entry.flags)


class _Overlay(Mapping[str, str]):
    def __init__(self, own: Mapping[Key, Entry | None], parent: Shell) -> None:
        self._own, self._parent = own, parent

    def __getitem__(self, name: str) -> str:
        if (key := (Kind.VARIABLE, name)) not in self._own:
            return self._parent.values[name]
        entry = self._own[key]
        if not entry or entry.value is None:
            raise KeyError(name)
        return entry.value

    def __iter__(self) -> Iterator[str]:
        own = (name for kind, name in self._own if kind is Kind.VARIABLE)
        return (name for name in {*self._parent.values, *own} if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
