"""A plan on disk: where it is, its latest text, and saving Live State into it."""

import os
from contextlib import suppress
from pathlib import Path

from director.common.files import write_atomic
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.sections import Section, read_sections
from director.plan.source import Source
from director.state.model import LiveState
from director.state.section import StateSection

_SAVE_ATTEMPTS = 20


class _EditedMeanwhile(Exception):
    pass


class PlanFile:
    """`name` is the path as the user gave it. `path` has its symlinks resolved, so a plan has one lock.

    `template` stands for a file that doesn't exist, until `create` writes it.
    """

    def __init__(self, name: Path, template: bytes = b"") -> None:
        self.name = str(name)
        self._template = template
        self.path = Path(os.path.realpath(name))
        self.folder = self.path.parent / ".director"
        self._stamp: tuple[int, ...] | None = None
        self.refresh()

    @property
    def source(self) -> Source:
        return self.section.source

    @property
    def exists(self) -> bool:
        return self._stamp is not None

    def create(self) -> None:
        """Write the template, unless the file is there by now."""
        if not self.exists:
            self.path.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError), self.path.open("xb") as file:
                file.write(self._template)
            self.refresh()
        self._template = b""

    def refresh(self) -> bool:
        """Read the file if it has changed since it was last read or saved, and return whether it had."""
        stamp = self._current_stamp()
        if stamp and stamp == self._stamp:
            return False
        unwritten = self._template and not os.path.lexists(self.name)
        source = Source(self.name, self._template) if unwritten else Source.read(self.path, self.name)
        sections = read_sections(source)
        self.section = StateSection(source, sections)
        self.sections: list[Section] = sections
        # What the file holds now; `section.state` is what it held when it was read.
        self.state = self.section.state
        self._stamp = stamp
        return True

    def require_writable(self) -> None:
        # The mode is checked too, because root may write anything but was still told not to.
        writable = self.path.stat().st_mode & 0o222 and os.access(self.path, os.W_OK)
        if not (writable and os.access(self.path.parent, os.W_OK)):
            message = "the plan or its folder is read-only, so Director couldn't record what it does"
            raise Refusal(Diagnostic(message, "Make them writable, or run a copy of the plan.", self.name))

    def make_folder(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        ignore = self.folder / ".gitignore"
        if not ignore.exists() or not ignore.stat().st_size:
            ignore.write_text("*\n")

    def save(self, state: LiveState, *, resetting: bool = False) -> bool:
        """Splice `state` into the file as it is now. True if that replaced someone else's Live State."""
        expected = self.state.digest
        replaced = False
        for _ in range(_SAVE_ATTEMPTS):
            replaced = (self.refresh() and self.state.digest() != expected()) or replaced
            self.make_folder()
            try:
                data = self.section.splice(state, resetting=resetting)
                written = write_atomic(
                    self.path, data, scratch=self.folder, before_replace=self._require_unedited
                )
            except _EditedMeanwhile:
                continue
            self.state, self._stamp = state, _stamp_of(written)
            return replaced
        raise OSError(0, "something else keeps rewriting it")

    def _require_unedited(self) -> None:
        if self._current_stamp() != self._stamp:
            raise _EditedMeanwhile

    def _current_stamp(self) -> tuple[int, ...] | None:
        try:
            return _stamp_of(self.path.stat())
        except OSError:
            return None


def _stamp_of(info: os.stat_result) -> tuple[int, ...]:
    return info.st_ino, info.st_size, info.st_mtime_ns
