"""A deployment's ref on the remote. It points to a commit with no files, and the lock in its message."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from director.common.errors import DirectorError
from director.git.repo import GitError, Repo

FORMAT = 1
REMOTE_SETTING = "director.lockRemote"
NAMESPACE = "refs/director"

_ALONE = ("--quiet", "--no-recurse-submodules")
IDENTITY = {
    f"GIT_{role}_{part}": text
    for role in ("AUTHOR", "COMMITTER")
    for part, text in (("NAME", "Director"), ("EMAIL", "director@localhost"))
}


class Holder(NamedTuple):
    who: str
    verb: str
    time: str
    pid: int
    clone: str

    def __str__(self) -> str:
        return f"`director {self.verb}` by {self.who}, since {self.time}"


class Acted(NamedTuple):
    """The last run that acted. One that was taken over from a record has only its id."""

    run: str
    who: str = ""
    verb: str = ""
    time: str = ""

    def __str__(self) -> str:
        return f"the {self.verb} by {self.who} of {self.time}" if self.time else "the last run that acted"


class Entry(NamedTuple):
    holder: Holder | None = None
    acted: Acted | None = None
    # Empty while there is no such ref.
    commit: str = ""


class LockRef:
    """Its methods raise GitError when the remote can't be reached, or won't take the ref."""

    def __init__(self, repo: Repo, remote: str, plan: str) -> None:
        self.repo, self.remote, self._plan = repo, remote, plan
        label = re.sub(r"[^a-z0-9]+", "-", plan.lower().removesuffix(".md"))[-60:].strip("-")
        self.name = f"{NAMESPACE}/{label}-{hashlib.sha256(os.fsencode(plan.casefold())).hexdigest()[:12]}"

    @classmethod
    def of(cls, record: Path) -> "LockRef | None":
        """None unless `git-setup --lock` was run in the record's repository."""
        repo = Repo.around(record.parent)
        remote = repo and lock_remote(repo)
        return cls(repo, remote, repo.name_of(record)) if repo and remote else None

    def commit(self, seconds: float = 60) -> str:
        listed = self.repo.text("ls-remote", "--", self.remote, self.name, seconds=seconds)
        return next((line.split()[0] for line in listed.splitlines() if line.split()[1] == self.name), "")

    def read(self) -> Entry:
        for _ in range(10):
            if not (commit := self.commit()):
                return Entry()
            if entry := self._stored(commit):
                return entry
            flags = ("--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap=")
            self.repo.run("fetch", *_ALONE, *flags, "--", self.remote, self.name)
            # It is missing still if the ref has moved meanwhile.
            if entry := self._stored(commit):
                return entry
        raise GitError(f"{self.name} keeps changing")

    def swap(self, old: Entry, holder: Holder | None, acted: Acted | None) -> Entry | None:
        """Replace `old`, atomically. None if the remote no longer has it."""
        parts = {"holder": holder and holder._asdict(), "acted": acted and acted._asdict()}
        # Two clones must never make the same commit, or both would take the push for their own.
        message = json.dumps({"format": FORMAT, "plan": self._plan, **parts, "nonce": os.urandom(8).hex()})
        tree = self.repo.text("mktree")
        # As a child of the old commit it is a fast-forward, so the remote needn't allow a force-push.
        parent = ("-p", old.commit) if old.commit else ()
        commit = self.repo.text("commit-tree", "--no-gpg-sign", *parent, tree, stdin=message, env=IDENTITY)
        flags = (
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            f"--force-with-lease={self.name}:{old.commit}",
        )
        try:
            self.repo.run("push", *_ALONE, *flags, "--", self.remote, f"{commit}:{self.name}")
        except GitError:
            # The answer may be all that was lost.
            now = self.commit()
            if now == old.commit:
                raise
            if now != commit:
                return None
        return Entry(holder, acted, commit)

    def _stored(self, commit: str) -> Entry | None:
        try:
            message = self.repo.text("cat-file", "commit", commit).partition("\n\n")[2]
        except GitError:
            return None
        with suppress(ValueError, LookupError, TypeError):
            data = json.loads(message)
            if data["format"] > FORMAT:
                raise DirectorError(
                    f"{self.name} was written by a newer Director; upgrade Director to use it"
                )
            holder, acted = data["holder"], data["acted"]
            return Entry(holder and Holder(**holder), acted and Acted(**acted), commit)
        way_out = f"git push {self.remote} :{self.name}"
        raise DirectorError(f"the lock {self.name} is damaged. With no run under way, delete it: {way_out}")


def lock_remote(repo: Repo) -> str:
    try:
        return repo.text("config", "--local", "--default=", "--get", REMOTE_SETTING)
    except GitError as error:
        # git may be missing, or distrust another user's clone. That stops no clone that plainly has no lock.
        if _lacks_setting(repo):
            return ""
        raise DirectorError(
            f"git won't say whether this clone locks its plans on a remote, so nothing was run: {error}. "
            f"If the folder is another user's, trust it: git config --global --add safe.directory {repo.root}"
        ) from None


def _lacks_setting(repo: Repo) -> bool:
    try:
        return b"lockremote" not in (repo.root / ".git" / "config").read_bytes().lower()
    except OSError as error:
        # In a worktree or a submodule `.git` is a file, and the settings are elsewhere.
        return isinstance(error, FileNotFoundError)
