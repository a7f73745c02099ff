"""Which commit a run ran from."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from director.git.repo import GitError, Repo
from director.plan.diagnostics import Refusal
from director.plan.sections import read_sections
from director.plan.source import Source
from director.state.section import StateSection


class Version(NamedTuple):
    commit: str = ""
    # The commit lacks the plan or one that it uses, or a tracked file differs in more than its Live State.
    dirty: bool = False


def version_of(plan: Path, *used: Path) -> Version:
    """Empty outside a repository, and before its first commit."""
    repo = Repo.around(plan.parent)
    if not repo:
        return Version()
    plans = {plan, *used}
    names = [repo.name_of(path) for path in plans if path.is_relative_to(repo.root)]
    try:
        commit = repo.text("rev-parse", "--verify", "HEAD")
        tracked = repo.text("--literal-pathspecs", "ls-tree", "-z", commit, "--", *names).count("\0")
        status = repo.text("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
    except GitError:
        return Version()
    changed = (entry[3:] for entry in status.split("\0") if entry)
    clean = tracked == len(plans) and all(_only_ran(repo, commit, name) for name in changed)
    return Version(commit[:10], not clean)


def _only_ran(repo: Repo, commit: str, name: str) -> bool:
    if not name.endswith(".md"):
        return False
    try:
        info = (repo.root / name).stat()
    except OSError:
        return False
    return _differs_only_in_state(repo.root, commit, name, (info.st_ino, info.st_size, info.st_mtime_ns))


# Each plan of a long chain would read all those before it again.
@lru_cache(maxsize=4096)
def _differs_only_in_state(root: Path, commit: str, name: str, _stamp: tuple[int, ...]) -> bool:
    repo = Repo(root)
    try:
        sources = (
            Source.read(repo.root / name),
            Source(name, repo.run("cat-file", "blob", f"{commit}:{name}")),
        )
        now, committed = (StateSection(source, read_sections(source)) for source in sources)
    except (GitError, Refusal):
        return False
    return now.exists and now.plan_digest == committed.plan_digest
