import pytest

from director.plan.lint import apply_warnings
from director.plan.parse import parse
from director.plan.sections import read_sections
from director.plan.source import Source
from tests.engine.writing import read, sh, text_of, verify
from tests.rigs.sandbox import ROOT

STEP = ("## 1. One 🟢", sh("true"))


def warned(text):
    source = Source("plan.md", text.encode())
    sections = read_sections(source)
    plan, flow, problems = parse(source, sections)
    assert problems == []
    return [warning.message for warning in apply_warnings(plan, flow, sections)]


def plan_of(*parts):
    assert warned(text_of(*parts)) == []
    return read(text_of(*parts))[0]


@pytest.mark.parametrize(
    ("parts", "gate"),
    [
        (["## 2. Drop :red_circle:"], True),
        (["## 2. Drop", ":boom: It is gone for good."], True),
        (["## 2. Drop", sh("x # :collision:")], True),
        (["## 2. Drop", "<details><summary>🔴 Costly</summary>", "</details>"], True),
        (["## 2. Drop", "<details>\n<summary>\n<b>Costly :red_circle:</b>\n</summary>"], True),
        (["## 2. Drop `:red_circle:`", "<details><summary>More</summary>"], False),
    ],
)
def test_other_ways_to_write_a_gate(parts, gate):
    assert plan_of(*STEP, *parts).steps[1].gate is gate


def test_a_tick_in_a_summary_covers_its_details():
    plan = plan_of(
        *STEP, "<details>\n<summary>:heavy_check_mark: Check</summary>", sh("a"), "</details>", sh("b")
    )
    assert [block.role for _, block in plan.blocks()] == ["action", "verify", "action"]


@pytest.mark.parametrize(
    ("headings", "ids"),
    [
        (["1. A", "2 B", r"3\. C", "4 Teardown"], "1 2 3 teardown"),
        (["0 Variables", "1 A", "2 B"], "0 1 2"),
        (["10. A", "20 B", "30. C"], "10 20 30"),
        (["1 thing to know", "1. A", "2024 in review", "404 errors"], "1"),
        (["1. A", "2. Rollback"], "1 2"),
    ],
)
def test_a_bare_number_is_a_step_in_a_run_of_them(headings, ids):
    plan = read(text_of(*(part for heading in headings for part in (f"## {heading}", sh("true")))))[0]
    assert [step.id for step in plan.all_steps] == ids.split()


@pytest.mark.parametrize(
    ("code", "commands"),
    [
        ("# note\n$ a\nits output\n$ b |\n  c", "\na\n\nb |\n  c"),
        ("$ cat <<E\n> $ text\n> E\noutput", "cat <<E\n$ text\nE\n"),
        ("$ for f in a; do\n>  b\n> done\nit's out", "for f in a; do\n b\ndone\n"),
        ("cat <<E\n$ text\nE", "cat <<E\n$ text\nE"),
        ("$CC main.c", "$CC main.c"),
    ],
)
def test_prompts_in_a_shell_fence(code, commands):
    assert plan_of("## 1. A 🟢", sh(code)).steps[0].blocks[0].code == commands + "\n"


@pytest.mark.parametrize(
    ("opening", "files"),
    [
        ("> Requires: `a.md` and `b.md`", "a.md b.md"),
        ("> Provides `x`.\n> Requires [a](a.md).", "a.md"),
        ("> *Requires* a.md, b.md; see notes.md", "a.md b.md"),
        ("> **Requires `a.md`**", "a.md"),
        ("> requires:\n> - a.md\n> - `b.md`", "a.md b.md"),
        ("Requires: `a.md`.", "a.md"),
        ("> Requires Docker; see [setup](setup.md).", ""),
    ],
)
def test_plain_spellings_of_requires(opening, files):
    assert [required.file for required in plan_of(opening, *STEP).requires] == files.split()


@pytest.mark.parametrize(
    "fence",
    [
        "```zsh verify\na\n```",
        "```verify\na\n```",
        "```console observe\na\n```",
        verify(""),
        "```ruby run\na\n```",
    ],
)
def test_a_check_that_cannot_run_is_an_error(fence):
    (problem,) = read(text_of(*STEP, fence))[1]
    assert problem.line == 9 and "can't be run" in problem.message


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([*STEP, "✔ Check:", "```\ntest -e a\n```"], "follows a ✔"),
        (["# Step 1 Back up", sh("cp a b"), *STEP], "outside any step"),
        ([*STEP, "```zsh\na\n```"], "doesn't run `zsh`"),
        ([*STEP, "    ```bash\n    a\n    ```"], "indented too far"),
        ([*STEP, "Then:\n    ```bash\n    a\n    ```"], "indented too far"),
        ([*STEP, "```console\nmake\n```"], "no line in it starts with `$ `"),
        ([*STEP, sh("ssh -p 22 -i key web\nrm -r /srv/app")], "would run here"),
        ([*STEP, sh("ssh web"), sh("reboot")], "would run here"),
        ([*STEP, sh("cd build\nmake"), verify("true"), "## 2. B", sh("rm -rf *")], "not from `build`"),
        ([*STEP, sh('login "<YOUR_VALUE>"')], "looks like a placeholder"),
        ([*STEP, "Expected: `a`. `b` too."], "`b` is not checked"),
        (["## 1. A 🟢", "Expected: `a`.", sh("a")], "no block before it"),
        ([*STEP, sh("a", "host=web")], "would run here, not on that host"),
        (["## 1. A 🟢 (host: web)", sh("a")], "this step runs here"),
        (["**Requires** `a.md`, which you should read.", *STEP], "not read as a requirement"),
        (["## 1. Install", sh("make")], "no marker, check or Live State"),
    ],
)
def test_what_apply_warns_of(parts, message):
    (found,) = warned(text_of(*parts))
    assert message in found


@pytest.mark.parametrize(
    "parts",
    [
        [sh("director apply plan.md"), sh("a", "norun"), *STEP],
        [*STEP, "✔ It prints:", "```json\n{}\n```", "```yaml\na: 1\n```", f"<!--\n    {sh('a')}\n-->"],
        [*STEP, sh("ssh web uptime\nssh web <<E\nls\nE\necho ls | ssh web\nssh -fN -L 1:a:2 web\nls")],
        [*STEP, sh("ssh web", "tty"), sh("ls")],
        [*STEP, sh("cd app; make"), sh('rm -r app/out /tmp/x "$OUT"')],
        [*STEP, sh("cd app; make; cd .."), sh("rm x"), sh("(cd a; make)"), sh("rm y")],
        [*STEP, sh("cd app; make"), sh("cd app; rm x")],
        [*STEP, "Expected: `a`. It is written to `log`."],
    ],
)
def test_ordinary_plans_get_no_warning(parts):
    assert warned(text_of(*parts)) == []


@pytest.mark.parametrize("path", sorted((ROOT / "plans").glob("*.md")), ids=lambda path: path.name)
def test_nor_do_the_shipped_plans(path):
    assert warned(path.read_text()) == []
