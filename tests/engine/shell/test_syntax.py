"""Which blocks are refused before anything runs."""

import pytest

from director.plan.parse import parse
from director.plan.sections import read_sections
from director.plan.source import Source
from director.shell.syntax import check_syntax

pytestmark = pytest.mark.usefixtures("bash")


@pytest.mark.parametrize(
    ("code", "line", "reason"),
    [
        ("touch second\n}", 2, "`}'"),
        ("true\n}\ntouch ran\n{ :", 2, "`}'"),
        ("true\ntrue\nfi", 3, "`fi'"),
        ("true\ndone", 2, "`done'"),
        ("if true; then\ntrue", 0, "unexpected end of file"),
        ("cat <<END\ntext", 0, "never closed"),
    ],
)
def test_bad_syntax_is_found_with_its_line(box, monkeypatch, code, line, reason):
    monkeypatch.setenv("PATH", box.env["PATH"])
    monkeypatch.chdir(box.cwd)
    source = Source(
        "plan.md", f"# P\n\n## 1. A\n\n```bash\n{code}\n```\n\n```bash\ntouch ran\n```\n".encode()
    )
    plan = parse(source, read_sections(source))[0]
    (problem,) = check_syntax(plan, [block for _, block in plan.blocks()])
    assert (problem.line, reason in problem.message) == (5 + line, True), problem
    assert not (box.cwd / "ran").exists()
