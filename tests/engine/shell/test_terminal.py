"""tty blocks with nobody there. The keyboard is tested through the commands."""

import pytest


@pytest.fixture(params=["here", pytest.param("noisy@h1", marks=pytest.mark.real)])
def unattended(request, chosen_bash, shells, run):
    if request.param != "here":
        request.getfixturevalue("fleet")
    shell = shells.open()
    if request.param != "here":
        shell = shell.on_host(request.param)
    run(shell, "NAME=world; greet() { echo hello $NAME; }")
    return shell, lambda code, **options: run(shell, code, tty=True, attended=False, **options)


def test_prompts_are_answered_each_time_that_they_appear(unattended):
    shell, run = unattended
    code = """test -t 0; greet; read -rsp 'Passphrase: ' A </dev/tty; read -rsp 'Again. Passphrase: ' B
printf Cont; sleep 0.1; read -rp 'inue? ' C"""
    result, output = run(code, answers=(("Passphrase:", "s3 cret é"), ("Continue?", "y")), timeout=20)
    assert (result.exit_code, [shell.values[name] for name in "ABC"]) == (0, ["s3 cret é", "s3 cret é", "y"])
    assert output == "hello world\r\nPassphrase: Again. Passphrase: Continue? y\r\n"


@pytest.mark.slow
def test_a_prompt_with_no_answer_is_shown_and_fails_at_the_timeout(unattended):
    code = "sleep 100 & PID=$!; read -rp 'Licence key: ' KEY"
    shell, run = unattended
    result, output = run(code, answers=(("Passphrase:", "x"),), timeout=1)
    assert (result.timed_out, result.exit_code != 0, "Licence key:" in output) == (True, True, True)
    assert run("sleep 0.3; ps -o stat= -p $PID | grep -v Z")[0].exit_code == 1
    assert shell.values["PID"].isdecimal()


def test_background_work_outlives_the_terminal_and_a_receipt_is_left(unattended):
    shell, run = unattended
    code = "(while [ ! -e go ]; do sleep 0.02; done; echo late || test $DIRECTOR_HOST; touch survived) &"
    code += " ID=7; exit 4"
    assert run(code, receipt="key", keep=("ID",))[0].exit_code == 4
    shell.close(awaited=["key"])
    assert shell.collect("key") == (True, 4, False, {"ID": "7"})
    assert run("touch go; until [ -e survived ]; do sleep 0.02; done", timeout=20)[0].exit_code == 0
