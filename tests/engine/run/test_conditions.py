"""Conditions on steps and branches, values in a step's text, questions, and an input's pattern."""

import pytest

from tests.engine.writing import exit_code, inputs, observe, read, sh, text_of, verify

CAUSE = inputs(("CAUSE", "free-text", "—"))


def say(word):
    return sh(f"echo {word} >> did")


@pytest.mark.parametrize(
    ("cause", "did", "ledger"),
    [
        ("oom", ["restart", "tell", "memory"], "(CAUSE=oom)"),
        ("net", ["tell", "network"], "(CAUSE=net or dns)"),
        ("disk", ["restart", "tell", "page"], "(otherwise)"),
        ("none", ["page"], "(otherwise)"),
    ],
)
def test_conditions_choose_steps_and_branches_and_the_ledger_says_which(write, cause, did, ledger):
    plan = write(
        CAUSE,
        *("## 1. Restart (when CAUSE=oom or disk)", say("restart")),
        *("## 2. Tell (when `CAUSE!=none`)", say("tell")),
        *("## 3. Mend", "### CAUSE=oom", say("memory"), "### `CAUSE=net` or `dns`", say("network")),
        *("### Otherwise", say("page")),
    )
    plan.apply("--set", f"CAUSE={cause}")
    assert plan.did == did and f"3. Mend {ledger}" in plan.state.ledger[-1].details


@pytest.mark.parametrize(
    ("heading", "conditions"),
    [
        ("## 1. A (when CAUSE=a or CAUSE=b)", ["CAUSE=a or b"]),
        ('## 1. A (when CAUSE="a b" or c)', ["CAUSE=a b or c"]),
        ("## 1. A (when CAUSE!=a and CAUSE!=b)", ["CAUSE!=a", "CAUSE!=b"]),
        ("## 1. A (hosts: h, when CAUSE=a)", ["CAUSE=a"]),
        ("## 1. A\n\n### Free it (when CAUSE=a)", ["CAUSE=a"]),
        ("## 1. A\n\n### CAUSE!=a: the rest", ["CAUSE!=a"]),
        ("## 1. A\n\n### Otherwise", []),
        ("## 1. A (when CAUSE=a or OTHER=b)", None),
        ("## 1. A (when CAUSE!=a or CAUSE!=b)", None),
        ("## 1. A (when CAUSE=a|b)", None),
        ("## 1. A (when CAUSE=a, b)", None),
        ("## 1. A (when CAUSE=$OTHER)", None),
        ("## 1. A (when CAUSE==a)", None),
        ("## 1. A (when NOPE=a)", None),
        ("## 1. A (each N in $CAUSE)", None),
        ("## 1. A (each: N)", None),
        ("## 1. A (when CAUSE=“a”)", ["CAUSE=a"]),
        ('## 1. A (each: N in "north west" crm)', None),
        ("## 1. A (each: N in *.conf)", None),
        ("## 1. A (each: CAUSE in a b)", None),
        ("## 1. A (each: N in $NOPE)", None),
        ("## 1. A\n\n### CAUSE=a or OTHER=b", None),
    ],
)
def test_a_condition_is_read_exactly_or_is_an_error(heading, conditions):
    plan, problems, _ = read(text_of(CAUSE, heading, say("x")))
    assert bool(problems) == (conditions is None), problems
    assert problems or list(map(str, plan.steps[0].blocks[0].branch)) == conditions


def test_what_a_step_made_is_named_once_its_condition_fails_and_can_be_pruned(write):
    step = "## 1. Metrics 🟢 (when CAUSE=on)", observe("test -d m"), sh("mkdir m"), verify("test -d m")
    plan = write(CAUSE, *step, sh("rmdir m", "undo"))
    plan.apply("--set", "CAUSE=on")
    assert "skipped: its condition doesn't hold" in plan.apply("--set", "CAUSE=off").output
    assert plan.has("m") and len(plan.left_behind) == 1 and "PASS" not in plan.results.values()
    plan.apply("--prune", "--yes")
    assert not plan.has("m")
    plan.apply("--set", "CAUSE=on")
    assert plan.has("m")


def test_a_variable_of_a_step_that_did_not_apply_is_empty_in_a_condition(write):
    first = "## 1. Dig (when CAUSE=disk)", sh("FULL=yes; LIST='a b'")
    plan = write(CAUSE, *first, "## 2. Clear (when FULL=yes, each: N in $LIST)", say("$N"))
    plan.apply("--set", "CAUSE=oom")
    assert not plan.did


def test_a_step_s_text_shows_values_and_masks_secrets(write):
    text = "Open `http://localhost:$PORT/`, sign in with `$API_TOKEN`, and mind `$HOME` and $PORT."
    plan = write(inputs(("PORT", "number", "`80`"), ("API_TOKEN", "secret", "—")), "## 1. Look ✉", text)
    said = " ".join(plan.apply(code=3, env={"API_TOKEN": "hunter2hunter2"}).output.split())
    assert "`http://localhost:80/`" in said and "`$HOME` and $PORT" in said
    assert "hunter2" not in said + plan.text + plan.journal


ASKING = "## 1. Post ✉", "Ask: What is the status page's link? → `LINK`", "## 2. Tell", say('"$LINK"')


def test_with_no_terminal_a_question_waits_for_its_answer(write):
    plan = write(*ASKING)
    said = plan.apply("--yes", "--confirm", "1", code=3).output
    assert "What is the status page's link?" in said and "--set LINK=VALUE" in said
    assert "waits for an answer" in plan.approve("1", "--yes", code=None).output
    plan.apply("--set", "LINK=https://s/1")
    assert plan.state.realized == {"link": "https://s/1"} and not plan.state.pending
    plan.apply()
    plan.apply("--set", "LINK=https://s/2")
    assert (
        plan.did == ["https://s/1", "https://s/1", "https://s/2"] and plan.state.realized["link"][-1] == "2"
    )
    plan.run(code=3)


def test_a_question_is_asked_at_a_terminal_and_its_answer_stays_text(write):
    plan = write(*ASKING)
    terminal = plan.terminal("apply")
    for answer in ("", "$(touch${IFS}no)"):
        terminal.expect("LINK: ")
        terminal.sendline(answer)
    assert exit_code(terminal) == 0
    assert plan.did == ["$(touch${IFS}no)"] and not plan.has("no")


@pytest.mark.parametrize(
    ("options", "good", "bad"),
    [("number", "-1.5", "8O"), ("`/v[0-9]+/`", "v12", "v12; rm"), (r"/a\|b/", "b", "ab")],
)
def test_a_value_that_does_not_fit_its_pattern_is_refused_before_anything_runs(write, options, good, bad):
    plan = write(inputs(("N", options, "—")), "## 0. Variables", say("zero"), "## 1. Use", say('"$N"'))
    assert f"N can't be {bad!r}" in plan.apply("--set", f"N={bad}", code=2).output
    plan.apply(code=2, env={"N": bad})
    plan.apply("--set", f"N={good}")
    assert plan.did == ["zero", good]


def test_a_path_in_the_options_is_no_pattern_and_a_broken_pattern_is_an_error():
    assert (
        read(text_of(inputs(("D", "`/srv/`", "`/srv/`")), "## 1. A", say("x")))[0].inputs[0].allows("/srv/")
    )
    assert (
        "pattern can't be read"
        in read(text_of(inputs(("D", "/[a/", "—")), "## 1. A", say("x")))[1][0].message
    )


def test_a_step_asks_before_its_gate_which_then_shows_the_answer(write):
    plan = write("## 1. Drop 💥", "Ask: Which table? → `TABLE`", say('"$TABLE"'))
    assert "waiting for an answer" in plan.apply(code=3).output
    assert "# TABLE=users" in plan.apply("--set", "TABLE=users", code=3).output
    plan.apply("--approve", "1")
    assert plan.did == ["users"]
