"""Committing records to a clone's branch, and pushing them with nothing else.

Commits are built apart from the index and the work tree, so no edit, staged file or unpushed commit
of the user's goes along, and no failure leaves a rebase half done.
"""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from director.common.locks import locked
from director.git.lock_ref import IDENTITY
from director.git.records import is_news, is_record_change, rebased, with_record_of
from director.git.repo import GitError, Repo

_OUR_SUBJECT = re.compile(r"Record \w+ of .+ \[skip ci\]")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")
_TRIES = 8


class Branch:
    """The branch that is checked out, and its namesake on the remote. Every method raises GitError."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._folder = Path(repo.text("rev-parse", "--absolute-git-dir"))
        if any((self._folder / name).exists() for name in _UNFINISHED):
            raise GitError("this clone is in the middle of a merge or a rebase")
        self.remote, self.name = self._find()
        self._tracking = f"refs/remotes/{self.remote}/{self.name}"

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}"

    def require(self, plan: Path, record: Path) -> None:
        """An environment's record is a file of its own, which may be new."""
        name = self.repo.name_of(record)
        if self._entry(self._tracking, name):
            return
        if record == plan:
            raise GitError(f"{name} is not on {self} yet; commit and push the plan first")
        if self._maybe("check-ignore", "--", name):
            raise GitError(f"git ignores {name}")

    def commit(self, records: Sequence[Path], what: str) -> None:
        """Commit the Live State of those that have news."""
        with locked(self._folder / "director-push.lock"):
            head, files = self.repo.text("rev-parse", "HEAD"), {}
            for record in records:
                name, now = self.repo.name_of(record), record.read_bytes()
                if is_news(old := self._read(head, name), now):
                    files[name] = now if old is None else with_record_of(now, old)
            if not files:
                return
            commit = self._commit(head, files, what)
            for name, data in files.items():
                # An edit that is staged stays so.
                staged = self._maybe("ls-files", "--", f":(literal){name}") and self._read("", name)
                self._stage(head, name, with_record_of(data, staged) if staged else data)
            self.repo.run("update-ref", "-m", "director --push", "HEAD", commit, head)

    def push(self, records: Sequence[Path], what: str) -> str:
        """Push what is committed of these records. Returns what to tell the user, if there was any."""
        with locked(self._folder / "director-push.lock"):
            head, names = self.repo.text("rev-parse", "HEAD"), list(map(self.repo.name_of, records))
            if not self._unpushed(head, self._tracking, names):
                return ""
            for attempt in range(1, _TRIES + 1):
                tip = self._fetch()
                commit = self._on_top_of(tip, head, names, what)
                try:
                    if commit != tip:
                        flags = "--quiet", "--no-follow-tags", "--no-recurse-submodules"
                        self.repo.run("push", *flags, "--", self.remote, f"{commit}:refs/heads/{self.name}")
                    break
                except GitError as error:
                    # Only a push that lost a race is worth another try.
                    if attempt == _TRIES or (self._fetch() == tip and "lock" not in str(error)):
                        raise
                    time.sleep(0.1 * attempt)
            self.repo.run("update-ref", self._tracking, commit)
            followed = self._follow(head, commit)
            if commit == tip:
                return ""
            rest = "" if followed else " This clone has other changes, so `git pull --rebase` is left to you."
            return f"The record is pushed to {self}.{rest}"

    def _find(self) -> tuple[str, str]:
        if name := self._maybe("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/"):
            remote = self._maybe("config", "--get", f"branch.{name}.remote") or "origin"
            if not self._maybe("rev-parse", "--verify", "--quiet", f"refs/remotes/{remote}/{name}"):
                raise GitError(f"the branch {name} is not on {remote}; push it first")
            return remote, name
        # CI often checks out a commit, and not its branch.
        log = (line.split(" ", 1) for line in self.repo.text("log", "-100", "--format=%H %s").splitlines())
        commit = next((commit for commit, subject in log if not _OUR_SUBJECT.fullmatch(subject)), "HEAD")
        for relation, start in (("--points-at", "HEAD"), ("--contains", commit)):
            refs = self.repo.text(
                "for-each-ref", "--format=%(refname:lstrip=2)", relation, start, "refs/remotes"
            )
            found = [
                (remote, ref.removeprefix(f"{remote}/"))
                for remote in self.repo.text("remote").splitlines()
                for ref in refs.splitlines()
                if ref.startswith(f"{remote}/") and ref != f"{remote}/HEAD"
            ]
            if len(found) == 1:
                return found[0]
        raise GitError("HEAD is detached, and not on just one branch of a remote; `git switch` to the branch")

    def _fetch(self) -> str:
        flags = "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc"
        self.repo.run("fetch", *flags, "--", self.remote, f"+refs/heads/{self.name}:{self._tracking}")
        return self.repo.text("rev-parse", self._tracking)

    def _base(self, head: str, tip: str) -> str:
        if base := self._maybe("merge-base", head, tip):
            return base
        raise GitError(f"this clone has no commit in common with {self}")

    def _unpushed(self, head: str, tip: str, names: Sequence[str]) -> dict[str, tuple[bytes | None, bytes]]:
        """The records with news since the two parted, as they were then and as they are here."""
        base = self._base(head, tip)
        versions = {name: (self._read(base, name), self._read(head, name)) for name in names if base != head}
        return {name: (old, new) for name, (old, new) in versions.items() if new and is_news(old, new)}

    def _on_top_of(self, tip: str, head: str, names: Sequence[str], what: str) -> str:
        """The commit to push: `tip` itself, if it lacks nothing."""
        if self._has_only_records(head, tip):
            if self._base(head, tip) == tip:
                return head
            # These commits are about to be dropped here, so all that they hold must go.
            names = self._changed(self._base(head, tip), head)
        files = {}
        for name, (base, ours) in self._unpushed(head, tip, names).items():
            theirs = self._read(tip, name)
            if (merged := rebased(base, ours, theirs)) is None:
                raise GitError(f"{name} has changed on {self} too, in a way that only you can merge")
            if merged != theirs:
                files[name] = merged
        return self._commit(tip, files, what) if files else tip

    def _has_only_records(self, head: str, tip: str) -> bool:
        """Whether the unpushed commits are all ours. The subject won't do, since a person may amend one."""
        base = self._base(head, tip)
        subjects = self.repo.text("log", "--format=%s", f"{base}..{head}").split("\n")
        return all(map(_OUR_SUBJECT.fullmatch, subjects)) and all(
            is_record_change(self._read(base, name), self._read(head, name))
            for name in self._changed(base, head)
        )

    def _changed(self, base: str, head: str) -> list[str]:
        names = self.repo.text("diff-tree", "-r", "--name-only", "-z", base, head)
        return list(filter(None, names.split("\0")))

    def _follow(self, head: str, pushed: str) -> bool:
        """Move the branch to what was pushed, unless that would drop a commit or touch a changed file."""
        if pushed == head:
            return True
        if not self._has_only_records(head, pushed):
            return False
        self._maybe("update-index", "-q", "--refresh")
        try:
            self.repo.run("read-tree", "-m", "-u", head, pushed)
        except GitError:
            return False
        self.repo.run("update-ref", "-m", "director --push", "HEAD", pushed, head)
        return True

    def _commit(self, parent: str, files: Mapping[str, bytes], what: str) -> str:
        with TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            self.repo.run("read-tree", parent, env=index)
            for name, data in files.items():
                self._stage(parent, name, data, index)
            tree = self.repo.text("write-tree", env=index)
        first, *others = files
        message = f"Record {what} of {first}{f' and {len(others)} more' if others else ''} [skip ci]"
        known = self._maybe("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
        signing = ["-S"] if self._maybe("config", "--type=bool", "--get", "commit.gpgSign") == "true" else []
        return self.repo.text(
            "commit-tree", *signing, "-p", parent, tree, stdin=f"{message}\n", env={} if known else IDENTITY
        )

    def _stage(self, parent: str, name: str, data: bytes, index: Mapping[str, str] = {}) -> None:
        blob = self.repo.run("hash-object", "-w", "--stdin", f"--path={name}", stdin=data).decode().strip()
        mode = self._entry(parent, name)[:6] or "100644"
        self.repo.run("update-index", "--add", "--cacheinfo", mode, blob, name, env=index)

    def _entry(self, commit: str, name: str) -> str:
        return self.repo.text("--literal-pathspecs", "ls-tree", commit, "--", name)

    def _read(self, commit: str, name: str) -> bytes | None:
        """With the line endings of a checkout. With no commit, from the index."""
        if commit and not self._entry(commit, name):
            return None
        return self.repo.run("cat-file", "--filters", f"{commit or ':0'}:{name}")

    def _maybe(self, *arguments: str) -> str:
        """For the commands that fail to say no."""
        with suppress(GitError):
            return self.repo.text(*arguments)
        return ""
