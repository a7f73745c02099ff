from tests.engine.writing import exit_code, inputs, observe, sh, verify
from tests.rigs.sandbox import wait_for

GATED = ("## 1. Spend 🔴", observe("test -e did"), sh("echo spent >>did"))


def test_a_gate_with_no_terminal_waits_and_ignores_piped_input(write):
    plan = write(*GATED)
    result = plan.apply(code=3, stdin="go\n")
    assert "echo spent >>did" in result.stdout and "--approve 1" in result.stderr
    assert (plan.did, plan.state.status) == ([], "waiting")
    plan.apply("--approve", "1")
    assert "gate" not in plan.apply().stdout


def test_a_gate_shows_the_values_and_functions_behind_its_commands(write):
    plan = write("## 0. V", sh('DIR=old; wipe() { rm -r "$DIR"; }'), "## 1. Wipe 💥", sh("wipe"))
    assert '     # DIR=old\n     wipe() { rm -r "$DIR"; }\n     wipe\n' in plan.apply(code=3).stdout


def test_a_gate_on_a_terminal_takes_only_go(write):
    plan = write(*GATED)
    for answer, code, did in [("no", 3, []), ("go", 0, ["spent"])]:
        terminal = plan.terminal("apply")
        terminal.expect("(?s)echo spent.*Type go")
        terminal.sendline("yes")
        terminal.expect("That was neither. Type go")
        terminal.sendline(answer)
        assert (exit_code(terminal), plan.did) == (code, did)
    assert plan.state.ledger[-1].approvals == "approved 1 (at the terminal)"
    assert plan.state.ledger[-1].who.startswith("tester@")


def test_the_plan_is_current_while_director_waits(write):
    plan = write("## 0. V", "## 2. A", sh("ID=7"), verify("true"), "→ Live State: `id` = `$ID`", *GATED)
    plan.terminal("apply").expect("Type go")
    assert (plan.state.realized, plan.results) == ({"id": "7"}, {"A": "PASS"})


def test_prompts_for_inputs_and_secrets(write):
    rows = ("MODE", "`a` / `b`", "`a`"), ("NAME", "free-text", "`anon`"), ("PIN", "secret", "—")
    plan = write(inputs(*rows), "## 1. A", sh("echo $MODE $NAME $PIN | tee did"))
    terminal = plan.terminal("apply")
    for prompt, answer in [
        (r"MODE \[a\]", "c"),
        (r"(?s)can't be 'c'.*MODE \[a\]", "b"),
        (r"NAME \[anon\]", ""),
        ("hidden", "s3cr3t"),
    ]:
        terminal.expect(prompt)
        terminal.sendline(answer)
    assert exit_code(terminal) == 0
    assert "s3cr3t" not in terminal.before + plan.text + plan.journal
    assert plan.did == ["b", "anon", "s3cr3t"]
    assert plan.state.resolved_inputs == {"mode": "b", "name": "anon", "pin": "present"}


def test_confirming_is_not_approving_and_never_repeats_the_action(write):
    plan = write(
        "## 1. Send 🟢",
        sh("echo sent | tee -a did"),
        "Expected: the mail arrives.",
        "## 2. B",
        sh("echo b >>did"),
    )
    plan.apply("--yes", code=3)
    assert (plan.results, plan.state.status) == ({"Send": "MANUAL"}, "waiting")
    plan.apply("--confirm", "1")
    assert (plan.state.checks[0][2:], plan.did) == (("sent", "PASS"), ["sent", "b"])
    plan.apply()
    plan.apply("--redo", "1", code=3)
    assert plan.results == {"Send": "MANUAL"}


def test_a_confirmation_between_two_actions_holds_back_the_second(write):
    plan = write(
        "## 1. A",
        sh("echo plan >>did"),
        "Expected: a human sees no deletions.",
        sh("echo apply >>did"),
        verify("true"),
    )
    plan.apply("--yes", code=3)
    plan.apply(code=3)
    assert (plan.did, plan.results) == (["plan"], {"A": "MANUAL"})
    plan.apply("--confirm", "1")
    plan.apply()
    plan.verify()
    assert (plan.did, plan.results) == (["plan", "apply"], {"A": "PASS"})


def test_a_step_with_no_block_is_confirmed_until_its_text_changes(write):
    plan = write("## 1. Sign", "Sign the form.")
    assert "Sign the form." in plan.apply(code=3).stdout
    terminal = plan.terminal("apply")
    terminal.expect("Type yes")
    terminal.sendline("yes")
    assert (exit_code(terminal), plan.results) == (0, {"Sign": "PASS"})
    plan.apply()
    plan.edit("the form", "both forms")
    plan.apply(code=3)


def test_confirming_does_not_pay_for_a_once_check_again(write):
    plan = write(
        "## 1. Try it ✉", verify("echo ok | tee -a did", "once"), "Expected: `ok`, and a human confirms."
    )
    plan.apply(code=3)
    plan.apply("--confirm", "1")
    assert (plan.did, plan.results) == (["ok"], {"Try it": "PASS"})


def test_one_check_proves_one_row(write):
    plan = write(
        "## 1. A", verify("true"), "→ Live State: `first` = x; `second` = y", "→ Live State: `third` = z"
    )
    plan.apply(code=3)
    plan.verify(code=3)
    assert plan.results == {"first": "PASS", "second": "MANUAL"}
    plan.apply("--confirm", "1")
    plan.verify()
    assert plan.results == {"first": "PASS", "second": "PASS"}


def test_a_manual_step_with_no_terminal_goes_by_its_checks(write, box):
    plan = write(
        "## 1. Click ✉",
        "Click the link.",
        sh("echo link >>did"),
        verify("test -e clicked"),
        "## 2. Nod ✉",
        sh("echo nod >>did"),
    )
    plan.apply(code=3)
    assert plan.results == {"Click": "MANUAL"}
    box.write("clicked", "")
    assert "waiting at step 2" in plan.apply(code=3).stdout
    plan.apply("--confirm", "2")
    assert plan.did == ["link", "nod"]


def test_a_manual_step_on_a_terminal_waits_for_enter(write, box):
    plan = write("## 1. Click ✉", "Click the link.", sh("echo the-link"), verify("test -e clicked"))
    terminal = plan.terminal("apply")
    terminal.expect("(?s)Click the link.*the-link.*Press Enter")
    box.write("clicked", "")
    terminal.sendline("pasted-too-soon")
    assert "pasted-too-soon" not in terminal.read()
    assert (exit_code(terminal), plan.results) == (0, {"Click": "PASS"})


def test_a_failure_says_how_to_change_an_input_that_will_not_be_asked_again(write):
    step = ("## 1. Use it", sh('test "${SIZE:-}" = large'))
    assert "--set" not in write(*step, name="bare.md").apply(code=1).stderr
    plan = write(inputs(("SIZE", "free-text", "`small`")), *step)
    assert "--set NAME=VALUE" in plan.apply(code=1).stderr


def test_a_tty_block_gets_the_terminal_and_keeps_its_variables(write, box):
    login = """read -r -s -p 'Word: ' MY_PASSWORD </dev/tty; echo "got $MY_PASSWORD $A"; test -t 1
(while [ ! -e stop ]; do sleep 0.05; done; echo late; echo survived >>did) &"""
    plan = write(
        "## 0. V",
        sh("A=1"),
        "## 1. Login",
        sh(login, "tty"),
        "Expected: `got`.",
        sh("echo ${#MY_PASSWORD} >>did"),
    )
    assert "waiting for a terminal" in plan.apply(code=3).stderr
    assert not plan.state.up
    terminal = plan.terminal("apply")
    terminal.expect("Word: ")
    terminal.sendline("correct-horse")
    assert exit_code(terminal) == 0
    assert plan.state.checks[0].observed == "Word: got ••• 1"
    assert "correct-horse" not in plan.journal
    box.write("stop", "")
    wait_for(lambda: plan.did == ["13", "survived"])


def test_a_slow_step_streams_and_shows_its_time_and_the_run_ends_with_the_table(write, box):
    plan = write("## 1. Slow", sh("echo early; until [ -e stop ]; do sleep 0.05; done"), verify("echo fine"))
    terminal = plan.terminal("apply")
    terminal.expect(r"(?s)early.*… \ds")
    box.write("stop", "")
    terminal.expect(r"(?s)took \d+s.*PASS.*Slow.*fine.*live")
    assert exit_code(terminal) == 0


def test_an_enter_pressed_earlier_does_not_do_a_manual_step(write, box):
    plan = write("## 1. A", sh("echo busy; until [ -e go ]; do sleep 0.02; done"), "## 2. Nod ✉", sh("true"))
    terminal = plan.terminal("apply")
    terminal.expect("busy")
    terminal.sendline("early")
    terminal.expect("early")
    box.write("go", "")
    terminal.expect("Press Enter")
    terminal.sendeof()
    terminal.expect("Type yes")
    terminal.sendline("no")
    assert exit_code(terminal) == 3


def test_a_gate_and_a_typed_answer_leak_no_secret(write):
    plan = write(
        inputs(("K", "secret", "—"), ("DB_PASSWORD", "free-text", "`changeme`")), "## 1. A 🔴", sh("echo $K")
    )
    assert "long" not in plan.apply("--yes", env={"K": "long" * 80}).output
    plan.reset("--force")
    terminal = plan.terminal("apply", env={"K": "kkk"})
    terminal.expect("changeme")
    terminal.sendline("hunter2hunter3")
    assert exit_code(terminal) == 1
    assert "hunter2" not in plan.text + plan.journal
