import re

import pytest

from tests.engine.writing import inputs, sh, verify
from tests.rigs.cache import conda
from tests.rigs.sandbox import BIN, alive, wait_for


@pytest.fixture(autouse=True, params=["system", "as on 3.2", pytest.param("4.4", marks=pytest.mark.real)])
def bash(request, box):
    """Also the driver's path for macOS's bash, and the oldest bash that a package registry has."""
    if request.param == "as on 3.2":
        box.env["DIRECTOR_BASH_VERSION"] = "32"
    elif request.param == "4.4":
        (box.root / "old").mkdir()
        (box.root / "old" / "bash").symlink_to(conda("bash-4.4", "bash=4.4") / "bash")
        box.env["PATH"] = f"{box.root / 'old'}:{box.env['PATH']}"


def test_variables_functions_and_options_carry_but_traps_and_folders_do_not(write, box):
    (box.cwd / "sub" / "deeper").mkdir(parents=True)
    plan = write(
        "## 0. Variables",
        sh("cd sub; set -o pipefail; shopt -s nullglob; umask 077; unset USER; IFS=$' \\n:'"),
        "## 1. Set",
        sh("""A=$'two\\nlines "$`\\\\ é\\xff'; export B=b:c; L=(1 'x y'); readonly R=r
f() { echo "f $1"; }; trap 'echo trapped $? >>../../did' EXIT; cd deeper; set +e; exit 0; echo unreached"""),
        "## 2. Use",
        sh("""[ "$A" = $'two\\nlines "$`\\\\ é\\xff' ]
echo $(f 1) $(sh -c 'echo $B-$R') ${L[1]} ${PWD##*/} none* $(umask) ${USER-unset} >>../did
false | true || echo pipefail >>../did
false; echo unreached >>../did"""),
    )
    plan.apply(code=1)
    assert plan.did == ["trapped", "0", "f", "1", "b", "c-", "x", "y", "sub", "0077", "unset", "pipefail"]


def test_a_block_has_no_input_and_is_in_no_argument_list(write, box):
    box.env["PATH"] = box.env["PATH"].replace(f"{BIN}:", "")
    code = "cat >did\nps -A -o args >args # needle-in-block\ndirector --version"
    plan = write("## 1. A", sh(code), "Expected: `director`.")
    box.run(BIN / "director", "apply", plan.name, stdin="typed")
    assert plan.did == []
    assert "needle-in-block" not in box.read("args")


def test_background_work_lives_on_and_holds_nothing(write, box):
    noisy = "(while [ ! -e stop ]; do echo noise; sleep 0.02; done; echo more; echo survived >did) &"
    plan = write(
        "## 1. A 🟢", sh(noisy), "## 2. B", verify("sleep 0.2; echo quiet"), "Expected: `quiet`, no `noise`."
    )
    plan.apply()
    plan.verify()
    box.write("stop", "")
    wait_for(lambda: plan.did == ["survived"])
    wait_for(lambda: not box.processes(), "the output's reader to end")


@pytest.mark.slow
def test_a_timeout_runs_traps_and_ends_only_this_blocks_processes(write, box):
    plan = write(
        "## 1. A",
        sh("sleep 100 & echo $! >earlier"),
        sh("trap 'echo cleaned >did' EXIT; sleep 100 & echo $! >own; sleep 100", "timeout=1s"),
    )
    assert "timed out after 1 s" in plan.apply(code=1).stderr
    assert (plan.did, alive(box.read("own")), alive(box.read("earlier"))) == (["cleaned"], False, True)
    assert "timed out" in plan.state.ledger[-1].outcome


def test_errors_name_the_line_within_the_block_and_tracing_satisfies_nothing(write):
    plan = write(
        "## 1. A",
        sh("set -x"),
        verify("true # wanted"),
        "Expected: `wanted`.",
        "## 2. B",
        verify("true\nnosuch"),
    )
    output = plan.verify(code=1).output
    assert "lacks `wanted`" in output
    assert re.search(r"bash: line [12]: nosuch: command not found", output)  # older ones count from 0


def test_an_input_wins_over_step_zero_from_the_next_command_on(write):
    plan = write(
        inputs(("PORT", "free-text", "`1`")),
        "## 0. V",
        sh('PORT=80; URL="x:$PORT"'),
        "## 1. A",
        sh("echo $URL $PORT >did"),
    )
    assert "sets PORT to '80', but the input's value '9' wins" in plan.apply("--set", "PORT=9").stderr
    assert plan.did == ["x:9", "9"]


def test_a_block_that_kills_its_shell_fails_and_later_checks_still_run(write):
    plan = write(
        "## 0. V",
        sh("A=kept"),
        "## 1. A",
        verify("kill $$; sleep 100"),
        "## 2. B",
        verify("echo $A"),
        "Expected: `kept`.",
    )
    plan.verify(code=1)
    assert plan.results == {"A": "FAIL", "B": "PASS"}


def test_a_bare_exit_in_a_trap_keeps_the_failure(write):
    plan = write("## 1. A", verify("trap 'true; exit' EXIT; false"), "## 2. B", verify("set -u; echo $NOPE"))
    plan.verify(code=1)
    assert plan.results == {"A": "FAIL", "B": "FAIL"}


def test_inputs_spare_locals_and_declarations_carry(write, box):
    zero = 'readonly V=2; f() { local V=$1; echo "$V"; }; X=$(f other); export LATER; declare -i N'
    if "DIRECTOR_BASH_VERSION" in box.env:
        zero += "=0; LATER=0"  # 3.2 gives a declared variable a value itself
    plan = write(
        inputs(("V", "free-text", "`1`")),
        "## 0. V",
        sh(zero),
        "## 1. A",
        sh("LATER=x N=1+1; echo $V $X $N $(sh -c 'echo $LATER') >did"),
    )
    plan.apply()
    assert plan.did == ["1", "other", "2", "x"]
