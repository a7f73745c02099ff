"""Setting a clone up. All of it is kept inside `.git`, so each clone does it for itself."""

import json
import os
import shlex
import sysconfig
from pathlib import Path

from director.common.errors import DirectorError
from director.common.files import write_atomic
from director.git.lock_ref import NAMESPACE, REMOTE_SETTING
from director.git.repo import GitError, Repo

_RULE = "*.md merge=director"


def install_driver(repo: Repo) -> None:
    # By its full path, for an editor's bare PATH. Were it gone, git would keep one side and mark nothing.
    director = shlex.quote(str(Path(sysconfig.get_path("scripts"), "director"))).replace("%", "%%")
    plain = "git merge-file -L ours -L base -L theirs %A %O %B"
    driver = f"if test -x {director}; then {director} git-merge -- %O %A %B %P; else {plain}; fi"
    repo.run("config", "--local", "merge.director.name", "Director's plans")
    repo.run("config", "--local", "merge.director.driver", driver)
    path = repo.root / repo.text("rev-parse", "--git-path", "info/attributes")
    path.parent.mkdir(exist_ok=True)
    text = os.fsdecode(path.read_bytes()) if path.exists() else ""
    if _RULE not in text.splitlines():
        # First, since a later line wins.
        write_atomic(path, os.fsencode("\n".join([_RULE, *_own_rules(repo), text])), mode=0o644)


def lock_on(repo: Repo, remote: str) -> None:
    remotes = repo.text("remote").splitlines()
    if remote not in remotes:
        # Not echoed: it may be an address with a password in it.
        raise DirectorError(
            f"--lock takes a remote's name. This clone has: {', '.join(remotes) or 'none'}", 2
        )
    try:
        repo.run("ls-remote", "--", remote, f"{NAMESPACE}/*")
    except GitError as error:
        raise DirectorError(
            f"{remote} can't be reached with no prompt, so nothing was set up: {error}"
        ) from None
    repo.run("config", "--local", REMOTE_SETTING, remote)


def lock_off(repo: Repo) -> None:
    if repo.text("config", "--local", "--default=", "--get", REMOTE_SETTING):
        repo.run("config", "--local", "--unset-all", REMOTE_SETTING)


def _own_rules(repo: Repo) -> list[str]:
    """What the project already says of its Markdown files, such as `CHANGELOG.md merge=union`."""
    names = repo.text("ls-files", "-z", "*.md")
    fields = repo.text("check-attr", "-z", "--stdin", "merge", stdin=names).split("\0")
    words = {"set": "merge", "unset": "-merge"}
    return [
        f"{json.dumps('/' + name, ensure_ascii=False)} {words.get(value, f'merge={value}')}"
        for name, value in zip(fields[0::3], fields[2::3], strict=False)
        if value != "unspecified"
    ]
