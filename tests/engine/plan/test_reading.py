import pytest

from director.plan.diagnostics import Refusal
from director.plan.script import read_script
from tests.engine.writing import inputs, read, sh, text_of

STEP = ("## 1. One", sh("true"))


def plan_of(*parts):
    plan, problems, _ = read(text_of(*parts))
    assert [problem.message for problem in problems] == []
    return plan


@pytest.mark.parametrize(
    ("heading", "step_id", "title"),
    [
        ("## 1. Make it 🟢", "1", "Make it"),
        ("## 2) Make it", "2", "Make it"),
        ("## 1a. Make it", "1a", "Make it"),
        ("## §3 Make it", "3", "Make it"),
        ("## STEP 12: Make it ⏳", "12", "Make it"),
        ("## 🔴 4. Make it", "4", "Make it"),
        ("## **5. Make it**", "5", "Make it"),
        ("## 2.1 Make it", "2.1", "Make it"),
        ("## 3. Update", "3", "Update"),
        ("## Steps\n\n### 07. Make it", "07", "Make it"),
    ],
)
def test_step_headings(heading, step_id, title):
    assert [(step.id, step.title) for step in plan_of(heading, sh("true")).steps] == [(step_id, title)]


@pytest.mark.parametrize(
    "heading",
    ["## 2024 in review", "## Notes\n\n### 2. Two", "## Next steps\n\n### 2. Two", "> ## 2. Two\n\n## Notes"],
)
def test_other_headings_are_prose(heading):
    assert [block.code for _, block in plan_of(*STEP, heading, sh("rm x")).blocks()] == ["true\n"]


@pytest.mark.parametrize(
    "heading",
    [
        "## 💥 TEARDOWN — observe first",
        "## (optional) Teardown",
        "## 9. Teardown 💥",
        "## 2. Teardown — all of it",
        "## 2. Teardown 💥 when done",
        "## Optional: Tear down",
        "## Full teardown",
    ],
)
def test_a_teardown_heading_is_never_a_step_of_apply(heading):
    plan = plan_of(*STEP, heading, sh("rm x"))
    assert ([step.id for step in plan.steps], plan.teardown[0].blocks[0].code) == (["1"], "rm x\n")


@pytest.mark.parametrize("undoes", ["undoes `§1`", "undoes **§1**", "undoes [§1](#1-one)", "Undoes: step 1"])
def test_markup_around_undoes(undoes):
    assert plan_of(*STEP, "## Teardown", f"### X ({undoes})").teardown[1].undoes == ("1",)


def test_teardown_parts_and_what_they_undo():
    steps = [part for n in range(1, 5) for part in (f"## {n}. Step", sh("true"))]
    plan = plan_of(
        inputs(("PURGE", "`on` / `off`", "`off`")),
        *steps,
        "## Teardown",
        "### A (undoes §1 and §4)",
        "### PURGE=on",
        sh("purge"),
        "### B, undoes §2–§4",
    )
    assert [step.undoes for step in plan.teardown] == [(), ("1", "4"), ("2", "3", "4")]
    assert (plan.teardown[2].id, str(plan.teardown[1].blocks[0].branch[0])) == ("teardown.2", "PURGE=on")


@pytest.mark.parametrize(
    ("body", "gate"),
    [
        ("🔴 This costs money.", True),
        ("> 💥 Careful.", True),
        ("- 🔴 one", True),
        ("**Gate 🔴.** Wait here.", True),
        ("Some prose.\n🔴 Then a warning.", True),
        (sh("make  # 🔴 billed"), True),
        ("### Billed 🔴", True),
        ("> [!WARNING]\n> 🔴 This is billed.", True),
        ("> Careful\n> 💥 deletes data", True),
        ("**1. Create** 🔴", True),
        ("There are no 🔴 gates here.", False),
        ("There are no\n🔴 gates here.", False),
        ("`🔴` marks a gate.", False),
        (sh("echo '# 🔴'"), False),
    ],
)
def test_where_a_gate_marker_counts(body, gate):
    assert plan_of(*STEP, body).steps[0].gate is gate


@pytest.mark.parametrize(
    ("parts", "roles"),
    [
        (["## 1. A", "✔ verify:", sh("a"), sh("b")], ["verify", "action"]),
        (["## 1. A ✔", sh("a"), sh("b", "observe")], ["verify", "observe"]),
        (["## 1. A 🟢 ✔", sh("a"), "### Check ✔", sh("b")], ["action", "verify"]),
        (
            ["## 1. A", "**4. ✔ verify.**", sh("a"), "**Expected:** `x`", sh("b"), "**5. Next.**", sh("c")],
            ["verify", "verify", "action"],
        ),
        (["## 0. V", "Requires git:", sh("a"), sh("b"), *STEP], ["requires", "action", "action"]),
        (["## 1. A", "Requires git:", sh("a"), sh("b", "norun"), "```python\nc\n```"], ["action"]),
        (["## 1. A", sh("a", '{"name":"verfy"} title="obsreve" linenums=1')], ["action"]),
        (["## 1. A", "<details>\n" + sh("a"), "</details>", f"<!--\n{sh('b')}\n-->"], ["action"]),
    ],
)
def test_roles(parts, roles):
    assert [block.role for _, block in plan_of(*parts).blocks()] == roles


def test_fences_in_lists_quotes_and_consoles():
    plan = plan_of(
        "## 1. A",
        "1. First:\n\n   ```sh\n   cat <<-E\n   \ttabbed\n   E\n   ```",
        "> ```shell\n> quoted\n> ```",
        "```console\n$ one \\\n    two\nits output\n$ three\n```",
    )
    assert [(block.line, block.code) for _, block in plan.blocks()] == [
        (7, "cat <<-E\n\ttabbed\nE\n"),
        (13, "quoted\n"),
        (17, "one \\\n    two\n\nthree\n"),
    ]


def test_a_case_pattern_is_no_call():
    script = read_script("case $1 in\n start) a ;;\n stop|end) X=$(b) c ;;\nesac")
    assert set(script.commands) == {"a", "b", "c"}


def test_a_rule_under_expected_does_not_drop_the_check():
    assert plan_of(*STEP, "Expected: `x`\n---").steps[0].blocks[0].expected.groups == ((("x", False),),)


def test_inputs():
    plan = plan_of(
        inputs(
            ("A", "`x` / `y`", "`x`"),
            ("B", "`x` / `y` / …", "y"),
            ("C", "free-text, such as `p`", '`""`'),
            ("D", "secret", "—"),
            ("E", "free-text", "`<yours>`"),
            ("F", "`a|b` (piped) / `c`", "your login name"),
            ("DB_PASSWORD", "free-text", ""),
        ),
        *STEP,
    )
    assert [(it.name, it.options, it.closed, it.default, it.secret) for it in plan.inputs] == [
        ("A", ("x", "y"), True, "x", False),
        ("B", ("x", "y"), False, "y", False),
        ("C", (), False, "", False),
        ("D", (), False, None, True),
        ("E", (), False, None, False),
        ("F", ("a|b", "c"), True, None, False),
        ("DB_PASSWORD", (), False, None, True),
    ]


@pytest.mark.parametrize(
    ("quote", "files"),
    [
        ("> **Requires** `a.md` and [b](./b.md). **Provides** `x(1)` to `c.md`.", ["a.md", "b.md"]),
        (
            "> **Requires:**\n> - `a.md`\n> - `b.md` (only when `M=on`)\n>\n> See `c.md`.",
            ["a.md", "b.md M=on"],
        ),
        ("> `a.md` **Requires** this, as `b.md` does.", []),
        ("> **Requires** `inference-endpoint(x)` from [`a.md`](a.md).", ["a.md"]),
    ],
)
def test_requires_clauses(quote, files):
    plan = plan_of(quote, inputs(("M", "`on` / `off`", "`on`")), *STEP)
    assert [f"{it.file} {it.when or ''}".strip() for it in plan.requires] == files


@pytest.mark.parametrize(
    ("code", "needs", "assigns"),
    [
        ('A=1; export B="$A$C"; echo ${D:-} "${E}" \'$F\' \\$G # $H', "C E", "A B"),
        ("docker run -e A=1 x; for B in 1; do read -r C D; done; echo $B $C", "", "B C D"),
        ("cat <<'E'\n$A\nB=1\nE\ncat <<E\nit's $C \\$D\nE\nX=$((Y + 1))", "C Y", "X"),
        ('f() { local A=1; echo "$A $B"; }\necho "$(echo "$C" \'$D\')"', "C", ""),
        ("A=1 make; B=1 C=2\nD=$(x $(y) z); E=$(x y) make", "", "B C D"),
        ('export A="$(echo a b)" B=2; let "C=1"; echo $B $C; python -c "max((D for D in x))"', "", "A B C"),
        ('echo "$A"; A=1; : "${B:=x}"', "A", "A B"),
    ],
)
def test_what_a_block_needs_and_assigns(code, needs, assigns):
    script = read_script(code)
    assert (sorted(script.needs), sorted(script.assigns)) == (needs.split(), assigns.split())


@pytest.mark.parametrize(
    ("parts", "line", "message"),
    [
        (["Only prose."], 0, "has no step"),
        ([*STEP, *STEP], 9, "id 1 is repeated"),
        (["## 1. A", sh("a", "verfy")], 5, "unknown info word `verfy`"),
        (["## 1. A", sh("a", "timout=5s")], 5, "unknown info word"),
        (["## 1. A", sh("a", "wait=soon")], 5, "not a length of time"),
        (["## 1. A", "### NOPE=1", sh("a")], 5, "tests NOPE"),
        ([*STEP, "## Teardown", "### X (undoes §7)"], 11, "undoes step 7"),
        ([*STEP, "## Teardown", "#### X (undoes §1)"], 11, "would guard nothing"),
        ([*STEP, "## Teardown", "### X (undoes the first)"], 11, "would guard nothing"),
    ],
)
def test_errors_name_their_line(parts, line, message):
    (problem,) = read(text_of(*parts))[1]
    assert (problem.line, problem.severity) == (line, "error")
    assert message in problem.message and problem.fix


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "x" * 5_000_001, "5 MB"),
        (lambda: "".join(f"## {n}. S\n" for n in range(1, 10_002)), "10,000 steps"),
        (lambda: "## 1." + " " * 20_000 + "x\n", "1,000 characters"),
        (lambda: "> - " * 124 + "x\n", "20 deep"),
        (lambda: "## Live State\n```yaml\na: " + "[" * 100_000 + "\n```\n", "nesting depth"),
        (lambda: "## Live State\n```yaml\na: " + "{a: " * 100_000 + "\n```\n", "nesting depth"),
    ],
)
def test_limits(make, message):
    with pytest.raises(Refusal, match=message):
        read(make())


def test_nothing_is_read_past_the_step_limit():
    steps = "".join(f"## {n}. S\n" for n in range(10_002))
    with pytest.raises(Refusal, match="10,000 steps") as refused:
        read(steps + "```bash\nnever closed\n")
    assert refused.value.diagnostics[0].line == 10_002


@pytest.mark.slow
def test_a_long_ledger_does_not_count_toward_the_size_limit():
    row = f"| 2026-01-01T00:00:00Z | a@b | verify | — | — | {'x' * 900} |\n"
    ledger = "| time | who | verb | steps | approvals | outcome |\n|-|-|-|-|-|-|\n" + row * 6000
    assert len(read(text_of(*STEP, "## Live State", ledger))[2].state.ledger) == 6000
