"""What a walk carries from block to block, and from one walk to the next: the folder and the variables."""

import os
import re
import shlex
from pathlib import Path

from director.common.secret_shapes import has_secret, is_secret_name
from director.plan.guide.folders import starting_folders
from director.plan.guide.model import Entry, Guide
from director.plan.script import Script
from director.run.context import Site
from director.run.walk.history import Walked, WalkHistory, keys_of
from director.shell.shell import Job

# Many guides repeat a relative `cd` as if each block had a new terminal.
_FORGIVING_CD = """cd() {
  if [ $# = 1 ]; then case $1 in
    /* | -* | . | ..*) ;;
    *) if [ -d %(root)s/"$1" ] && { [ ! -d "$1" ] || [ . -ef %(root)s/"$1" ]; }; then
         set -- %(root)s/"$1"
       fi ;;
  esac; fi
  builtin cd "$@"
}"""
_BASH_KEEPS = ("PWD", "OLDPWD", "_", "SHLVL")


class WalkShell:
    def __init__(self, site: Site, guide: Guide, history: WalkHistory) -> None:
        self._site, self._shell, self._history = site, site.shell, history
        self._root = Path(site.shell.folder)
        offered = (entry for entry in guide.entries if entry.is_offered)
        self._meant = {entry.line: text for entry, (text, _) in starting_folders(offered, self._root).items()}
        self._keys = keys_of(guide)
        # The blocks that change the folder, and that haven't run.
        self._missed = [
            entry
            for entry in guide.entries
            if entry.is_offered and self._keys[entry] not in history.ran and _moves(entry)
        ]
        self._lost = False
        self._shell.start()
        site.run.masker.learn(self._shell.values)
        self._before = dict(self._shell.values)
        self._exported: set[str] = set()

    def restore(self) -> list[str]:
        """Set the shell up as the earlier walks left it, and return the secrets that they didn't keep."""
        shell, history = self._shell, self._history
        kept = {name: value for name, value in history.values.items() if value is not None}
        shell.assign(kept)
        shell.export(history.exported)
        self._before |= kept
        shell.run(
            Job("\n".join([_FORGIVING_CD % {"root": shlex.quote(shell.folder)}, *history.functions.values()]))
        )
        self._go(Path(history.folder or self._root))
        return [name for name in history.values if is_secret_name(name) and name not in shell.values]

    def give(self, name: str, value: str, *, export: bool) -> None:
        if value and is_secret_name(name):
            self._site.run.masker.add(value)
        self._shell.assign({name: value}, export=export)
        if export:
            self._exported.add(name)

    def jump_to(self, entry: Entry) -> None:
        """Go to where this block ran before, or else to where the blocks before it would have led."""
        earlier = self._history.ran.get(self._keys[entry])
        self._go(Path(earlier.began_in) if earlier else self._meant_folder(entry))

    def begin_cleanup(self, entry: Entry) -> None:
        ended_in = self._history.folder_before_cleanup
        self._go(Path(ended_in) if ended_in and not self._missed_before(entry) else self._meant_folder(entry))

    def misplacement(self, entry: Entry) -> str:
        """`rm -rf *` must not run in the wrong folder because a `cd` was left out, or its folder has gone."""
        removes = re.match(r"(?:rm|rmdir|find|git|shred|truncate)\b", entry.destroys)
        if not removes or entry.folder or self._meant_folder(entry) == Path(self._shell.folder):
            return ""
        if missed := self._missed_before(entry):
            return (
                f"it removes files, and the block on line {missed.line}, which changes the folder, didn't run"
            )
        return "it removes files, and the folder that it was written for isn't there" if self._lost else ""

    def _missed_before(self, entry: Entry) -> Entry | None:
        place = (entry.in_cleanup, entry.line)
        return next(
            (other for other in reversed(self._missed) if (other.in_cleanup, other.line) < place), None
        )

    def _go(self, folder: Path | None) -> None:
        self._lost = not (folder and folder.is_dir())
        self._shell.folder = str(self._root if self._lost else folder)

    def _meant_folder(self, entry: Entry) -> Path | None:
        """None if it depends on a variable that isn't set."""
        text, values = self._meant.get(entry.line, "."), self._shell.values
        if any(not values.get(name) for name in re.findall(r"\$\{?(\w+)", text)):
            return None
        text = re.sub(r"\$\{?(\w+)\}?", lambda found: values[found[1]], text)
        return Path(os.path.normpath(self._root / os.path.expanduser(text)))  # noqa: PTH111

    def folder_for(self, entry: Entry) -> str:
        return str(self._root / entry.folder) if entry.folder else self._shell.folder

    @property
    def shown_folder(self) -> str:
        here = Path(self._shell.folder)
        return str(here.relative_to(self._root) if here.is_relative_to(self._root) else here)

    def note(self, written: Entry, entry: Entry, began_in: str, *, ran: bool) -> None:
        """Put in the journal what has changed since the last block. `entry` is `written` with any edits."""
        key = self._keys[written]
        if ran and written in self._missed:
            self._missed.remove(written)
        now, mask = self._shell.values, self._site.run.masker.mask
        code, script = (entry.block.code, entry.block.script) if entry.block and ran else ("", Script())
        values: dict[str, str | None] = {}
        for name in sorted(now.keys() | self._before.keys()):
            value = now.get(name)
            if value != self._before.get(name) and name not in _BASH_KEEPS:
                private = value is None or is_secret_name(name) or has_secret(value) or mask(value) != value
                values[name] = None if private or re.search(rf"\b{name}\+?=\(", code) else value
        exports = script.opaque or bool(re.search(r"\bexport\b|set -a|declare -x", code))
        exported = [name for name in values if exports or name in self._exported]
        defined = {name: body.definition for name, body in script.functions.items()}
        functions = {name: text for name, text in defined.items() if mask(text) == text}
        self._before = dict(now)
        self._site.emit(Walked(key, ran, began_in, self._shell.folder, values, exported, functions))


def _moves(entry: Entry) -> bool:
    return bool(entry.block and {"cd", "pushd"}.intersection(entry.block.script.commands))
