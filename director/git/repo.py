"""Running git on the repository that a plan is in."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from director.common.errors import DirectorError
from director.common.secret_shapes import hide_secrets

# A hook is given these for its own repository, which need not be the plan's.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# What the remote, or ssh, says of why it failed.
_REASON = r"^(?:remote: \S|ssh: |ERROR: |FATAL: |Host key |Connection )|Permission denied \("


class GitError(DirectorError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Repo:
    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def around(cls, path: Path) -> "Repo | None":
        """Found without git, which on a Mac that lacks it opens a dialog. `path` is absolute."""
        return next((cls(at) for at in (path, *path.parents) if os.path.lexists(at / ".git")), None)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def text(self, *arguments: str, stdin: str = "", seconds: float = 60, env: Mapping[str, str] = {}) -> str:
        output = self.run(*arguments, stdin=os.fsencode(stdin), seconds=seconds, env=env)
        return os.fsdecode(output).removesuffix("\n")

    def run(
        self, *arguments: str, stdin: bytes = b"", seconds: float = 60, env: Mapping[str, str] = {}
    ) -> bytes:
        """In a session of its own, so that it can't prompt, and Ctrl-C doesn't cut a push in two."""
        inherited = {name: text for name, text in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
        try:
            git = subprocess.Popen(
                ["git", *arguments],
                cwd=self.root,
                env={**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"git can't be run: {error.strerror}") from None
        with git:
            try:
                output, errors = git.communicate(stdin, seconds)
            except subprocess.TimeoutExpired:
                with suppress(OSError):
                    os.killpg(git.pid, signal.SIGKILL)
                raise GitError(f"git {arguments[0]} gave no answer in {seconds:g} s") from None
        if git.returncode:
            said = _cause(errors.decode(errors="replace")) or f"git {arguments[0]} failed"
            raise GitError(hide_secrets(said), git.returncode)
        return output


def _cause(errors: str) -> str:
    """git's own verdict, after any reason that was given for it. An ssh banner is neither."""
    lines = [line.strip() for line in errors.splitlines() if line.strip()]
    verdicts = (at for at, line in enumerate(lines) if line.startswith(("fatal:", "error:", "! [")))
    if (at := next(verdicts, None)) is None:
        return " ".join(lines[-2:])
    reasons = [line for line in lines[:at] if re.search(_REASON, line)]
    return " ".join([*reasons[-2:], lines[at].removeprefix("fatal: ")])
