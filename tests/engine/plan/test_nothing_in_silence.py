import pytest

from director.plan.lint import apply_warnings
from director.plan.parse import parse
from director.plan.sections import read_sections
from director.plan.source import Source
from tests.engine.writing import inputs, read, sh, text_of, verify
from tests.rigs.sandbox import ROOT

STEP = ("## 1. One 🟢", sh("true"))


def warned(text, name="plan.md"):
    source = Source(name, text.encode())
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
        (
            "> **Requires** [the base][B], [c][] and [d]\n\n[b]: a.md\n[c]: <c.md>\n[d]: d.md#top",
            "a.md c.md d.md",
        ),
        ("> **Requires** `a.md` (the API), with a key. Set `A=1` first.", "a.md"),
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


MODE = inputs(("MODE", "`a` / `b`", "`a`"))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        # Checks and commands that would never run.
        ([*STEP, "✔ Check:", "```\ntest -e a\n```"], "follows a ✔"),
        ([*STEP, "✔ verify:", "    false"], "follows a ✔"),
        ([*STEP, "✔ verify:\n    false"], "follows a ✔"),
        ([*STEP, "✔ verify: `test -e a`"], "follows a ✔"),
        ([*STEP, "### Check ✔", "Ask it:", "    false"], "follows a ✔"),
        (["## 1. A 🟢", "Expected: `a`.", sh("a")], "no block before it"),
        (["# Step 1 Back up", sh("cp a b"), *STEP], "outside any step"),
        ([*STEP, "## Back up", sh("cp a b"), "## 2. Drop", sh("a")], "outside any step"),
        ([*STEP, "## Checks", verify("a")], "outside any step"),
        ([*STEP, "```zsh\na\n```"], "doesn't run `zsh`"),
        ([*STEP, "    ```bash\n    a\n    ```"], "indented too far"),
        ([*STEP, "Then:\n    ```bash\n    a\n    ```"], "indented too far"),
        ([*STEP, "```console\nmake\n```"], "no line in it starts with `$ `"),
        ([MODE, *STEP, "### MODE=c", sh("a")], "can't be 'c'"),
        # Checks that pass on a failure.
        ([*STEP, verify("ls a || echo GONE")], "cannot fail"),
        ([*STEP, verify('ls a || { echo "GONE $(date)" >&2; }')], "cannot fail"),
        ([*STEP, verify("if ls a; then\n  echo A\nelse\n  echo GONE\nfi")], "cannot fail"),
        ([*STEP, verify("for f in a b; do ls $f || echo no; done")], "cannot fail"),
        ([*STEP, verify("for n in 1 2; do ls a && break; sleep 1; done")], "no try succeeds"),
        ([*STEP, verify("for f in a b; do test -e $f && echo ok; done")], "before this `&&`"),
        ([*STEP, verify("grep -q a b && echo ok\ntest -e b")], "before this `&&`"),
        # Commands in the wrong place.
        ([*STEP, sh("ssh -p 22 -i key web\nrm -r /srv/app")], "would run here"),
        ([*STEP, sh("ssh web"), sh("reboot")], "would run here"),
        ([*STEP, sh("sudo su - app\nmake")], "would run as you"),
        ([*STEP, sh("a", "host=web")], "would run here, not on that host"),
        ([*STEP, sh("cd build\nmake"), verify("true"), "## 2. B", sh("rm -rf *")], "not from `build`"),
        ([*STEP, sh("cd build\nmake"), sh("find . -name '*.o' -delete")], "not from `build`"),
        ([*STEP, sh("mkdir b && cd b"), sh("make")], "ends in `cd`"),
        (["## 0. V", sh("exec 9>lock; flock -n 9\nA=1"), *STEP], "let go"),
        ([*STEP, sh('exec {fd}>lock\nflock -w 5 "$fd" || exit 1'), sh("a")], "let go"),
        ([*STEP, sh('login "<YOUR_VALUE>"')], "looks like a placeholder"),
        (["## 1. Install", sh("make"), "## 2. Uninstall", sh("rm -r a")], "may not be a plan"),
        (["**Requires** `a.md`, which you should read.", *STEP], "not read as a requirement"),
        (["> **Requires** [the base][b]", *STEP], "has no definition"),
        ([*STEP, "## 2. Remove (undoes §1)", sh("a")], "only under Teardown"),
    ],
)
def test_what_stops_a_plan_before_it_runs(parts, message):
    (problem,) = read(text_of(*parts))[1]
    assert message in problem.message and problem.fix


@pytest.mark.parametrize(
    "heading",
    [
        *(
            "## 2. B (when MODE=a or SIZE=b)",
            "## 2. B (only if `$MODE` is a)",
            "## 2. B, unless MODE=a",
            "## 2. B (MODE=a)",
        ),
        *("## 2. B (when §1 fails)", "## 2. B (when §1 never acts)", "## 2. B (when §1 and §2 act)"),
        *("## 2. B (host: web)", "## 2. B (hosts=$WEB)", "## 2. B (on $WEB)", "## 2. B (batch: 2)"),
        *("## 2. B (timeout: 5m)", "## 2. B (hosts: a, when MODE>1)", "## 2. B (through §3)"),
        *("### MODE == a", "### MODE==a", "### `MODE` = `a`", "### If MODE=a", "### !MODE=a"),
        *("### MODE=a|b", "### MODE=a and SIZE=b", "### COUNT > 3", "### B (if MODE=a)"),
        *("## Teardown\n### MODE==a", "## Steps\n### 2. B\n### MODE==a"),
    ],
)
def test_an_option_that_is_not_read_is_an_error(heading):
    problems = read(text_of(MODE, *STEP, heading, sh("a")))[1]
    assert "is not read" in problems[0].message


@pytest.mark.parametrize(
    "option",
    [
        *("(with `TENANT=crm`)", "(when `MODE=a`)", "(only when `MODE!=a`)", "only when `MODE=a`"),
        *("(only when `MODE=a` or `SIZE=b`)", "(only when MODE=a or SIZE=b)", "(only in staging)"),
        *("(for `DB_URL` as `URL`)", "(for `DB_URL`, with `TENANT=crm`)", "(env: prod)"),
    ],
)
def test_so_is_one_in_a_requires_clause(option):
    problems = read(text_of(f"> **Requires** `db.md` {option}.", MODE, *STEP))[1]
    assert "is not read" in problems[0].message


def test_an_error_stops_the_run_but_one_in_the_rollback_does_not(write):
    plan = write("## 1. A 🟡", sh("echo a >>did"), "## Rollback", sh("cd a; make"), sh("rm -r out"))
    plan.apply()
    assert "not from `a`" in plan.lint(code=2).output
    plan.edit("## Rollback", "## 2. B")
    assert "not from `a`" in plan.apply(code=2).stderr
    assert plan.did == ["a"]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([*STEP, "## Notes", sh("cp a b")], "outside any step"),
        ([*STEP, sh('send "<END_OF_TEXT>"')], "looks like a placeholder"),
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
        [*STEP, sh("cd app; make"), sh('rm -r "$PWD"/out')],
        [*STEP, sh("mkdir a && cd a"), verify("test -d a"), sh("cd a; make")],
        [MODE, *STEP, "### MODE=a, the default", sh("cd a; make"), "### `MODE=b` (slower)", sh("rm x")],
        [*STEP, sh("rm x", "undo"), "## 2. B", sh("b"), sh("cd a; make clean", "undo")],
        ["## 0. V", sh("cd app"), sh("lock() { exec 9>a; flock 9; }"), *STEP, sh("rm x")],
        [*STEP, sh("exec 9>lock; flock 9; make"), sh("flock lock make"), sh("exec 9>a; flock 9 && make")],
        [*STEP, sh("sudo -u app make\nsudo -i <<E\nmake\nE\nsu app -c make\nls")],
        [*STEP, "## 2. Set PORT=80 (if needed) [when A=1] (note: slow)", sh("a"), "### If CODE=1, call us"],
        ["## 1. A 🟢", "Expected downtime: a minute.", sh("a")],
        ["## 1. Click ✉", "```zsh\nopen .\n```", "Expected: a window."],
        [
            *STEP,
            verify("test -e a\nls b || echo none"),
            verify("if ls a; then test -s a; else echo none; fi"),
        ],
        [*STEP, verify("while true; do ls a && break; sleep 1; done")],
    ],
)
def test_ordinary_plans_get_no_warning(parts):
    assert warned(text_of(*parts)) == []


@pytest.mark.parametrize("path", sorted((ROOT / "plans").glob("*.md")), ids=lambda path: path.name)
def test_nor_do_the_shipped_plans(path):
    assert warned(path.read_text(), str(path)) == []
