"""The folder that each of a guide's blocks is meant to start in, worked out without running any."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from director.plan.grammar import parse_shell
from director.plan.guide.model import Entry
from director.plan.statements import commands_in, words_of

# Holds a folder that only a command can tell, as after `cd "$(mktemp -d)"`.
KEPT = "GUIDE_FOLDER"


def starting_folders(entries: Iterable[Entry], root: Path) -> dict[Entry, tuple[str, bool]]:
    """For each block, its folder from the guide's own, and whether it must set KEPT at its end."""
    tracker = _Tracker(root)
    # The clean-up comes last, wherever it is written.
    ordered = sorted(entries, key=lambda entry: entry.in_cleanup)
    return {
        entry: tracker.follow(entry.block.code if entry.block.is_shell else "")
        for entry in ordered
        if entry.block and not entry.folder
    }


class _Tracker:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._here = self._previous = "."
        self._pushed: list[str] = []
        self._made: set[str] = set()

    def follow(self, code: str) -> tuple[str, bool]:
        start, moved, unknown = self._here, False, False
        for command in commands_in(parse_shell(code.encode()), apart=False):
            program, *arguments = words_of(command)
            paths = [re.sub(r"[\"']", "", word) for word in arguments if word == "-" or word[:1] != "-"]
            if program == "mkdir":
                self._made.update(map(self._from_here, paths))
            elif program == "git" and paths[:1] == ["clone"]:
                self._made.add(self._from_here(posixpath.basename(paths[-1]).removesuffix(".git")))
            elif program == "popd":
                self._here = self._pushed.pop() if self._pushed else self._here
            elif program in ("cd", "pushd"):
                target = paths[0] if paths else "~"
                if not moved and self._is_from_start(target):
                    start = self._here = "."
                if program == "pushd":
                    self._pushed.append(self._here)
                arrived = self._previous if target == "-" else self._from_here(target)
                self._previous, self._here, moved = self._here, arrived, True
                self._made.add(arrived)
                unknown |= bool(re.search(r"\$\(|`|[*?\\]|\$\{?(?:OLD)?PWD", target))
        if unknown:
            self._here = f"${KEPT}"
        return start, unknown

    def _from_here(self, path: str) -> str:
        if path.startswith(("/", "~", "$")):
            return path.rstrip("/") or "/"
        joined = posixpath.join(self._here, path)
        # `..` can't be taken off a variable.
        return joined if ".." in path and self._here[0] in "~$" else posixpath.normpath(joined)

    def _is_from_start(self, target: str) -> bool:
        """Whether this `cd` was written for a new terminal, and not for where the last block ended."""
        if target.startswith(("/", "~", "$", "..", "-")) or self._here == ".":
            return False
        path = posixpath.normpath(target)
        if self._here == path:
            return True
        shares_top = self._here.partition("/")[0] == path.partition("/")[0]
        return (shares_top or self._exists(path)) and not self._exists(self._from_here(target))

    def _exists(self, path: str) -> bool:
        return any(f"{made}/".startswith(f"{path}/") for made in self._made) or (self._root / path).is_dir()
