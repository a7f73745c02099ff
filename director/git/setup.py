"""Setting a clone up. All of it is kept inside `.git`, so each clone does it for itself."""

import json
import os
import re
import shlex
import sysconfig
from pathlib import Path

from director.common.errors import DirectorError
from director.common.files import write_atomic
from director.git.lock_ref import NAMESPACE, REMOTE_SETTING
from director.git.repo import GitError, Repo
from director.plan.diagnostics import Refusal
from director.plan.parse import parse
from director.plan.sections import Kind, read_sections
from director.plan.source import Source

_BEGIN, _END = "# Director's plans; `director git-setup` rewrites these lines.", "# End of Director's plans."
# Plans that are written later are most likely here.
_FUTURE_PLANS = "**/plans/**/*.md merge=director"
# What an earlier git-setup wrote. It began with a rule for all Markdown.
_WRITTEN = rf"(?ms)^{re.escape(_BEGIN)}$.*?^{re.escape(_END)}\n?|^\*\.md merge=director\n"


def install_driver(repo: Repo) -> None:
    # By its full path, for an editor's bare PATH. Were it gone, git would keep one side and mark nothing.
    director = shlex.quote(str(Path(sysconfig.get_path("scripts"), "director"))).replace("%", "%%")
    plain = "git merge-file -L ours -L base -L theirs %A %O %B"
    driver = f"if test -x {director}; then {director} git-merge -- %O %A %B %P; else {plain}; fi"
    repo.run("config", "--local", "merge.director.name", "Director's plans")
    repo.run("config", "--local", "merge.director.driver", driver)
    path = repo.root / repo.text("rev-parse", "--git-path", "info/attributes")
    path.parent.mkdir(exist_ok=True)
    others = re.sub(_WRITTEN, "", os.fsdecode(path.read_bytes())) if path.exists() else ""
    # With our rules gone, git tells what the project itself says of each file.
    write_atomic(path, os.fsencode(others), mode=0o644)
    # First, since a later line wins.
    write_atomic(path, os.fsencode("\n".join([_BEGIN, *_rules(repo), _END, others])), mode=0o644)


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


def _rules(repo: Repo) -> list[str]:
    """git passes a driver no `-X` option, so only plans and their records get ours."""
    names = repo.text("ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.md")
    fields = repo.text("check-attr", "-z", "--stdin", "merge", stdin=names).split("\0")
    words = {"set": "merge", "unset": "-merge", "unspecified": "!merge"}
    plans, exceptions = [], []
    for name, value in zip(fields[0::3], fields[2::3], strict=False):
        pattern = "/" + re.sub(r"[*?\[\\]", r"\\\g<0>", name)
        if value == "unspecified" and _is_plan(repo.root / name):
            folder, _, file = pattern.rpartition("/")
            # The second is for its record in each environment.
            plans += [_rule(pattern, "merge=director"), _rule(f"{folder}/*/{file}", "merge=director")]
        elif "plans" in name.split("/"):
            exceptions.append(_rule(pattern, words.get(value, f"merge={value}")))
    return [_FUTURE_PLANS, *plans, *exceptions]


def _rule(pattern: str, attribute: str) -> str:
    return f"{json.dumps(pattern, ensure_ascii=False)} {attribute}"


def _is_plan(path: Path) -> bool:
    """Numbered headings and shell fences alone make no plan: many a README has those."""
    try:
        sections = read_sections(source := Source.read(path))
    except (OSError, Refusal):
        return "plans" in path.parts[-3:-1]
    if any(section.kind is Kind.LIVE_STATE for section in sections):
        return True
    steps = parse(source, sections)[0].steps
    return any(step.marks or any(block.is_check for block in step.blocks) for step in steps)
