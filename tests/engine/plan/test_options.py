"""What headings, info words and clauses say about hosts, reruns, files and other interpreters."""

import pytest

from director.plan.flow import Flow
from director.plan.model import Answer, Hosts, Write
from tests.engine.writing import read, sh, text_of

STEP = ("## 1. One", sh("true"))


def plan_of(*parts):
    plan, problems, _ = read(text_of(*parts))
    assert problems == []
    return plan


def block_of(info, code="x", *after):
    plan = plan_of("## 1. A", f"```{info}\n{code}\n```", *after)
    return plan.steps[0].blocks[0], Flow(plan).of(plan.steps[0].blocks[0])


@pytest.mark.parametrize(
    ("heading", "title", "hosts", "follows"),
    [
        ("Upgrade 🟡 (hosts: $WEB)", "Upgrade", Hosts("$WEB"), ()),
        ("Upgrade (all) (hosts: `$WEB` db1, batch: 2) 🟡", "Upgrade (all)", Hosts("$WEB db1", 2), ()),
        ("Reload (hosts: ${WEB}, batch: 25%, when §1 acts)", "Reload", Hosts("${WEB}", 25, True), ("1",)),
        ("Reload (when step 1 acts)", "Reload", None, ("1",)),
        ("Reload (when [§1](#1-one) acts)", "Reload", None, ("1",)),
        ("Edit (when needed) (the hosts file)", "Edit (when needed) (the hosts file)", None, ()),
    ],
)
def test_a_headings_options(heading, title, hosts, follows):
    step = plan_of(*STEP, f"## 2. {heading}", sh("true")).steps[1]
    assert (step.title, step.hosts, step.follows) == (title, hosts, follows)


def test_the_list_of_hosts_is_read_by_the_step_and_not_by_its_blocks():
    plan = plan_of("## 1. A (hosts: $WEB)", sh("echo $A"))
    flow, step = Flow(plan), plan.steps[0]
    assert (flow.step_reads(step), flow.reads(step.blocks)) == ({"A", "WEB"}, {"A"})


def test_hosts_on_update_and_undos():
    plan = plan_of(
        *STEP,
        "## Update (hosts: a)",
        sh("x"),
        "## Teardown (hosts: b)",
        "### X",
        "### Y (undoes §1, hosts: c)",
    )
    assert [step.hosts.names for step in (plan.update, *plan.teardown)] == ["a", "b", "b", "c"]
    assert (plan.teardown[2].title, plan.teardown[2].undoes) == ("Y (undoes §1)", ("1",))


def test_info_words_keep_their_case():
    block, _ = block_of('Bash LOCAL sudo retry=3 delay=5s watch=SQL/*.{a,b} watch="My Files/*"')
    assert (block.local, block.sudo, block.retries, block.delay) == (True, True, 3, 5)
    assert block.watch == ("SQL/*.{a,b}", "My Files/*")


def test_a_written_fence_is_the_files_exact_text():
    text = "$ listen ${PORT}; \\ \n\tproxy $host;"
    block, names = block_of("nginx write=${DIR}/App.conf mode=600 template", text)
    assert (block.code, block.write) == (text + "\n", Write("${DIR}/App.conf", 0o600, True))
    assert (block.role, block.is_check, names.reads, names.needs) == ("action", True, *[{"DIR", "PORT"}] * 2)
    assert block_of("write='a b'", text)[1].reads == set()


@pytest.mark.parametrize(
    ("info", "interpreter", "role"),
    [
        ('sql with="psql $URL" verify', "psql $URL", "verify"),
        (r'sql with="psql \"$URL\""', 'psql "$URL"', "action"),
        ("js with=node observe", "node", "observe"),
        ("python run", "python3", "action"),
        ("python verify", "python3", "verify"),
        ("python verify with=.venv/bin/python", ".venv/bin/python", "verify"),
    ],
)
def test_other_interpreters(info, interpreter, role):
    block, names = block_of(info, "environ['PORT']")
    assert (block.interpreter, block.role, block.code) == (interpreter, role, "environ['PORT']\n")
    assert "PORT" in names.reads and names.needs == ({"URL"} if "URL" in info else set())


@pytest.mark.parametrize(
    "paragraph",
    [
        "Answers: `Key:` → `$KEY`; `Go?` -> `y`; `Dir:` → Enter",
        '**Answers:**\n- `Key:` → `$KEY`\n- `Go?` → `y`\n- `Dir:` → `""`',
    ],
)
def test_answers(paragraph):
    block, names = block_of("bash tty", "x", paragraph)
    assert block.answers == (Answer("Key:", "$KEY"), Answer("Go?", "y"), Answer("Dir:", ""))
    assert names.needs == {"KEY"}


def test_values_of_a_required_plan_count_as_set():
    quote = "> **Requires** `db.md` (for `DB_URL` and `MODE`), and `x.md` (for the proxy)."
    plan = plan_of(quote, *STEP, "### MODE=a", sh("ls $DB_URL/x"))
    assert [required.values for required in plan.requires] == [("DB_URL", "MODE"), ()]
    assert Flow(plan).unset_reads(plan.steps[0].blocks[1]) == []


def test_a_rollback_is_read_like_a_teardown_and_sets_nothing_for_apply():
    plan = plan_of(*STEP, "## Rollback", sh("OLD=1"), "### Back (undoes §1)", sh("ls $OLD/x"))
    flow, back = Flow(plan), plan.rollback[1]
    assert (back.id, flow.rollbacks, plan.rollback_problems) == ("rollback.1", {"1": [back]}, ())
    assert "OLD" in flow.of(back.blocks[0]).needs and "OLD" not in flow.setters
    assert flow.unset_reads(back.blocks[0]) == []


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["### X (undoes §9)", sh("a")], "undoes step 9"),
        ([sh("a", "retry=x")], "not a number"),
        ([sh("kubectl rollout undo <name>")], "placeholder"),
        (["### NOPE=1", sh("a")], "tests NOPE"),
        ([sh("a"), "## Rollback", sh("b")], "repeated"),
    ],
)
def test_a_fault_in_the_rollback_stops_nothing(parts, message):
    (problem,) = plan_of(*STEP, "## Rollback", *parts).rollback_problems
    assert message in problem.message


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("## 2. B (hosts: )", "list of hosts is empty"),
        ("## 2. B (hosts: -oX)", "begins with `-`"),
        ("## 2. B (hosts: $(cat web))", "can't be read"),
        ("## 2. B (hosts: a, batch: 0)", "not a number of hosts"),
        ("## 2. B (hosts: a, batch: 150%)", "not a number of hosts"),
        ("## 2. B (hosts: a, serial: 2)", "unknown option"),
        ("## 0. V (hosts: a)", "always runs here"),
        ("### Part (hosts: a)", "step's own heading"),
        ("## 2. B (when §9 acts)", "no step 9"),
        ("## 2. B (when §2 acts)", "doesn't come before"),
        ("## Update (when §1 acts)", "only a numbered step"),
        (sh("a", "retry=x"), "not a number of further tries"),
        (sh("a", "retries=3"), "unknown info word"),
        (sh("a", "verify retry=3"), "is for actions"),
        (sh("a", "delay=5s"), "no `retry=`"),
        (sh("a", "retry=1 delay=soon"), "not a length of time"),
        (sh("a", "watch="), "has no value"),
        (sh("a", "mode=600"), "written to a file"),
        (sh("a", "write=a mode=rw"), "not a file mode"),
        (sh("a", "write=a verify"), "its own check"),
        (sh("a", "write=a/"), "exactly one file"),
        ("```sql with=psql $URL\na\n```", "ends at the space"),
        ('```sql with="psql\na\n```', "never closed"),
        ("```ini wirte=a\na\n```", "unknown info word"),
        ("```python verfy\na\n```", "unknown info word"),
        ("Answers: `a` → `b`", "follow no `tty` block"),
    ],
)
def test_bad_values_get_their_line_cause_and_way_out(part, message):
    (problem,) = read(text_of(*STEP, part))[1]
    assert problem.line == 9 and message in problem.message and problem.fix


def test_other_tools_words_and_ordinary_prose_stay_as_they_were():
    plan = plan_of(
        *STEP, sh("a", "width=80 mode=dark locale=en"), "Answers: see `FAQ`.", "```yaml template\na\n```"
    )
    assert (len(plan.steps[0].blocks), plan.warnings) == (2, ())


def test_show_prints_them(write):
    plan = write(
        "> **Requires** `db.md` (for `URL`)",
        *STEP,
        "## 2. B (hosts: $WEB, batch: 25%, when §1 acts)",
        "```ini write=a mode=600\nx\n```",
        sh("b", "sudo retry=2"),
        "## Rollback",
        sh("c"),
    )
    shown = plan.show().stdout
    for text in ("(for URL)", "on $WEB, 25% at a time, when 1 acts", "write=a, mode=600", "sudo, retry=2"):
        assert text in shown
    assert [step["id"] for step in plan.show("--json").json()["steps"]] == ["1", "2", "rollback"]
