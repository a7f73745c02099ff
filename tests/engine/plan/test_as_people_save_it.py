import re

import pytest

from tests.engine.writing import NOTES, SAMPLES, read, sh, text_of


def in_tables(change):
    return lambda text: re.sub(r"^\|.*", lambda row: change(row[0]), text, flags=re.M)


VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "non-breaking spaces": lambda text: re.sub(
        r"^#.*", lambda it: it[0].replace(" ", "\xa0"), text, flags=re.M
    ),
    "front matter": lambda text: "---\ntitle: x\n# 1. no step\n---\n" + text,
    "tildes": lambda text: text.replace("```", "~~~"),
    "four backticks": lambda text: text.replace("```", "````"),
    "Bash": lambda text: text.replace("```bash", "```Bash"),
    "emoji tick": lambda text: text.replace("✔", "✔\ufe0f"),
    "boxed tick": lambda text: text.replace("✔", "✅"),
    "thin tick": lambda text: text.replace("✔", "✓"),
    "ascii arrow": lambda text: text.replace("→", "->"),
    "bold expected": lambda text: text.replace("Expected:", "**Expected:**"),
    "padded tables": in_tables(lambda row: row.replace("|", "   |   ").strip()),
    "no outer pipes": in_tables(lambda row: row.strip("| ")),
    "short row": lambda text: text.replace(" | — | — |\n", " |\n"),
    "pipe in a span": lambda text: text.replace("Where do the notes live?", "Where `a | b`?"),
    "no blank lines": lambda text: re.sub(r"\n\n(?=```|Expected|✔|#|>)", "\n", text),
    "upper case": lambda text: re.sub(r"^## (Live|Tear|Prov).*", lambda it: it[0].upper(), text, flags=re.M),
}


def meaning(text):
    plan, problems, section = read(text)
    blocks = [
        (
            step.id,
            step.gate,
            step.undoes,
            block.role,
            block.code.split(),
            block.expected and block.expected.groups,
        )
        for step, block in plan.blocks()
    ]
    records = [(record.values, record.rows) for step in plan.steps for record in step.records]
    inputs = [(it.name, it.options, it.default) for it in plan.inputs]
    return plan.title, [step.title for step in plan.steps], blocks, records, inputs, section.state, problems


@pytest.mark.parametrize("variant", VARIANTS)
def test_reads_like_the_clean_file(variant):
    changed = VARIANTS[variant](NOTES)
    assert changed != NOTES
    assert meaning(changed) == meaning(NOTES)


def test_a_windows_file_runs_and_keeps_its_form(write):
    saved = "\ufeff" + NOTES.replace("\n", "  \r\n").rstrip()
    plan = write(text=saved)
    plan.apply("--yes")
    assert set(plan.results.values()) == {"PASS"}
    assert plan.text.startswith(saved.partition("## Live State")[0])
    assert plan.text.endswith(saved.partition("## Teardown")[2])
    assert "\n" not in plan.text.replace("\r\n", "")


def test_trailing_spaces_break_neither_continuations_nor_here_documents(write):
    plan = write(
        text=text_of("## 1. A", sh("echo a \\\n  b >did\ncat >>did <<END\nc\nEND")).replace("\n", " \n")
    )
    plan.apply()
    assert plan.did == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NOTES.removesuffix("```\n").encode(), "unclosed code fence"),
        (NOTES.replace("git --version\n```", "git --version").encode(), "plan.md:22: unclosed code fence"),
        (
            NOTES.replace("last_action: —", "<<<<<<< HEAD\na: 1\n=======\n>>>>>>> b").encode(),
            "merge-conflict",
        ),
        (
            NOTES.replace("last_action: —", "last_action: a: b").encode(),
            "plan.md:79: invalid YAML in Live State",
        ),
        (NOTES.replace("last_action: —", "status: live").encode(), "`status` is repeated"),
        (NOTES.encode("utf-16"), "UTF-16"),
        (NOTES.encode("cp1252", "replace"), "isn't UTF-8"),
        (b"", "has no step"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_gets_its_cause_and_is_left_whole(write, data, message):
    plan = write(text=data)
    assert message in plan.apply("--yes", code=2).stderr
    assert plan.path.read_bytes() == data
    assert not (plan.path.parent / "notes").exists()


@pytest.mark.slow
def test_a_plan_in_bold_sub_steps_with_a_quoted_gate(write, box):
    plan = write(text=(SAMPLES / "plans" / "backup.tar.md").read_text())
    box.write("documents/letter.txt", "Dear all")
    # Its first Expected paragraph is free prose around two spans.
    assert "waiting at step 1 for a person" in plan.apply(code=3).stdout
    assert "waiting at step 2 for approval" in plan.apply("--confirm", "1", code=3).stdout
    assert not list(box.cwd.glob("vault/*.gz"))
    assert "Only a person can confirm" in plan.apply("--yes", code=3).stdout
    assert plan.results == {
        "vault private": "PASS",
        "archive whole (gzip)": "PASS",
        "restore drill": "MANUAL",
    }
    archive = box.cwd / plan.state.realized["archive"]
    made = archive.stat().st_mtime_ns
    plan.apply("--confirm", "3")
    assert (set(plan.results.values()), archive.stat().st_mtime_ns) == ({"PASS"}, made)
    plan.verify()
    assert "no observe block or check" in plan.teardown("--yes", code=3).stdout
    plan.teardown("--approve", "teardown,unsure")
    assert sorted(path.name for path in box.cwd.iterdir()) == [".director", "documents", "plan.md"]


@pytest.mark.slow
def test_a_plan_in_console_listings_with_another_tools_state(write, box):
    plan = write(text=(SAMPLES / "plans" / "release.git.md").read_text())
    assert "placeholder <your-name>" in plan.apply(code=2).stderr
    plan.apply("--set", "AUTHOR=release bot", "--set", "KIND=annotated", "--yes", code=3)
    assert plan.results["tag on head"] == "PASS"
    plan.apply("--confirm", "4")
    assert (plan.state.status, plan.state.realized["tag"]) == ("live", "v1.0.0")
    assert "# filled in by whoever runs this" in plan.text and "owner: release team" in plan.text
    box.run("git", "-C", "project", "tag", "-d", "v1.0.0")
    plan.verify(code=1)
    plan.apply("--yes")
    assert box.run("git", "-C", "project", "cat-file", "-t", "v1.0.0").stdout == "tag\n"
    assert "no observe block or check" in plan.teardown("--yes", code=3).stdout
    plan.teardown("--approve", "teardown,unsure")
    assert not (box.cwd / "project").exists()
