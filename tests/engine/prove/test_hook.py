import shutil

import pytest

from tests.engine.writing import sh, text_of, verify
from tests.rigs.sandbox import ROOT

# `language: system` spares installing Director once more.
CONFIG = """\
repos:
  - repo: {repo}
    rev: v1
    hooks:
      - id: director-lint
        language: system
"""


@pytest.mark.slow
def test_pre_commit_lints_the_plans_and_nothing_else(box):
    hooks = box.root / "hooks"
    hooks.mkdir()
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    commit = "git -c user.name=Tester -c user.email=tester@localhost commit -qm Hooks"
    box.run("sh", "-c", f"git init -q && git add . && {commit} && git tag v1", cwd=hooks)
    box.write(".pre-commit-config.yaml", CONFIG.format(repo=hooks))
    for name in ("README.md", "plans/README.md"):
        box.write(name, "No plan.\n")
    box.write("plans/good.md", text_of("## 1. Look ✔", verify("test -d .")))
    box.run("sh", "-c", "git init -q && git add .")
    assert "Passed" in box.run("pre-commit", "run").stdout

    box.write("plans/bad.md", text_of("## 1. Look", sh("true", "verfy")))
    box.run("git", "add", ".")
    assert "plans/bad.md:5" in box.run("pre-commit", "run", code=1).stdout
