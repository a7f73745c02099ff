"""A bare repository and its clones, each with a sandbox's commands run inside it."""

import copy

from tests.engine.writing import PlanOnDisk, director

IDENTITY = {
    f"GIT_{role}_{part}": text
    for role in ("AUTHOR", "COMMITTER")
    for part, text in (("NAME", "Tester"), ("EMAIL", "tester@localhost"))
}


class Clone:
    def __init__(self, box, name, remote):
        box.run("git", "clone", "-q", remote, name)
        self.box = copy.copy(box)
        self.box.cwd, self.box.env = box.cwd / name, box.env | IDENTITY | {"DIRECTOR_ACTOR": name}
        self.plan = PlanOnDisk(self.box, "plan.md")

    def git(self, *args, code=0):
        return self.box.run("git", *args, code=code)

    def director(self, *args, **options):
        return director(self.box, *args, **options)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Record")

    def push(self):
        self.commit()
        self.git("push", "-q", "origin", "HEAD:main")

    def pull(self, how="--no-rebase", code=0):
        return self.git("pull", "-q", "--no-edit", how, "origin", "main", code=code)


def two_clones(box, text, *setup):
    """Both have `text` committed as plan.md, and have run `director git-setup` with these flags."""
    remote = box.cwd / "remote.git"
    box.run("git", "init", "-q", "--bare", "--initial-branch=main", remote)
    first = Clone(box, "first", remote)
    first.box.write("plan.md", text)
    first.push()
    second = Clone(box, "second", remote)
    for clone in (first, second):
        clone.director("git-setup", *setup)
    return first, second
