"""What carries from block to block, over both transports."""

import pytest

from director.shell.shell import Job
from director.shell.state import quote
from tests.rigs.sandbox import alive, wait_for

AWKWARD = "two\nlines \"$`\\ 'é\udcff \x01 \x7f \x01\x01\x7f\ndeclare -- X=1\n"

# A block, and what it must leave in V. Only what a block can reach is read back, so each tries another way.
WAYS_TO_SET = [
    ("V=1", "1"),
    ("export V=1", "1"),
    (": ${V:=1}", "1"),
    ("read -r V <<<1", "1"),
    ("read <<<1; V=$REPLY", "1"),
    ("for V in 1; do :; done", "1"),
    ("((V = 1))", "1"),
    ("printf -vV %s 1", "1"),
    (": $[V=1]", "1"),
    (": ${NAME:V=1}", "1"),
    (': "${NAME[V=1]}"', "1"),
    ("[[ V=1 -eq 1 ]]", "1"),
    (": <<EOF\n${V:=1}\nEOF", "1"),
    ("true && V=1 >/dev/null", "1"),
    ("if false; then :; else { V=1; }; fi", "1"),
    ("sets", "1"),
    ("calls-sets", "1"),
    ('eval "$NAME=1"', "1"),
    ('export "$NAME=1"', "1"),
    ("declare $NAME=1", "1"),
    ('read "$NAME" <<<1', "1"),
    ('printf -v "$NAME" 1', "1"),
    (": $(($NAME = 1))", "1"),
    ("(($NAME = 1))", "1"),
    ("let $NAME=1", "1"),
    ("$EXPORT $NAME=1", "1"),
    ("command export $NAME=1", "1"),
    ("\\eval $NAME=1", "1"),
    ("time eval $NAME=1", "1"),
    ("! { eval $NAME=1; false; }", "1"),
    ('echo "$NAME=1" >file; . ./file', "1"),
    ('trap "$NAME=1" EXIT', "1"),
    ('assign "$NAME"', "1"),
    ("(V=1); V=1 true; : $(V=1)", None),
]


def test_a_variable_is_read_back_however_it_was_set(shell, run):
    helpers = 'sets() { V=1; }; calls-sets() { sets; }; assign() { eval "$1=1"; }; NAME=V EXPORT=export'
    run(shell, helpers)
    for code, value in WAYS_TO_SET:
        result, output = run(shell, code)
        assert (result.exit_code, shell.values.get("V")) == (0, value), (code, output)
        assert run(shell, "echo ${V-None}; unset $NAME")[1] == f"{value}\n", code


def test_every_byte_carries_in_scalars_and_arrays(shell, run):
    shell.assign({"GIVEN": AWKWARD})
    run(shell, 'A=$GIVEN; L=(); L[0]=$GIVEN; L[5]="x y"')
    assert shell.values["A"] == AWKWARD
    for _ in range(2):
        output = run(shell, 'printf %s "$A" "${L[0]}" "${L[5]}" "${#L[@]}"; L[6]=; unset "L[6]"; eval :')[1]
        assert output == f"{AWKWARD}{AWKWARD}x y2"


def test_attributes_options_and_functions_carry_but_traps_and_folders_do_not(shell, run, box):
    run(
        shell,
        "set -o pipefail; shopt -s nullglob extglob; umask 077; unset USER; export LATER; declare -i N=0",
    )
    run(
        shell,
        "readonly R=r; f() { case $1 in @(a|b)) echo f;; esac; }; export -f f; trap 'echo trap' EXIT; cd /",
    )
    run(shell, "shopt -u extglob; g() { :; }; echo $LATER")
    code = "shopt -s extglob; LATER=x N=1+1\n"
    code += "echo $(f a) $N $(sh -c 'echo $LATER') none* $(umask) ${USER-unset} ${PWD##*/}"
    assert run(shell, code)[1] == "f 2 x 0077 unset work\n"
    assert run(shell, "false | true")[0].exit_code == 1
    assert "readonly" in run(shell, "R=other")[1]
    shell.assign({"R": "given"})
    assert run(shell, "set +o pipefail; unset -f f; echo $R")[1] == "given\n"
    assert (run(shell, "false | true")[0].exit_code, shell.defines("f()")) == (0, False)


@pytest.mark.parametrize("how", ["{}", "printf %s {} >file; . ./file"])
def test_a_function_with_a_piped_here_document_carries(shell, run, how):
    function = "f() {\n  cat <<END | tr a b\na $1\nEND\n  cat <<'END' && echo and\n$1\nEND\n}"
    run(shell, how.format(function if how == "{}" else quote(function)))
    for _ in range(2):
        assert run(shell, "f x; g() { :; }")[1] == "b x\n$1\nand\n"


def test_the_plan_cannot_upset_the_driver(shell, run):
    run(shell, "IFS=0123456789_; TMOUT=1; PATH=/nowhere; set -ua")
    run(shell, "read() { exit 9; }; wait() { exit 9; }; kill() { exit 9; }; cd() { exit 9; }; sleep() { :; }")
    assert run(shell, "A=1; while :; do :; done", timeout=0.1)[0].timed_out
    assert run(shell, 'echo "$A"')[1] == "1\n"


def test_changed_names_and_the_callers_own_edits(shell, run):
    shell.assign({"A": "1", "B": "2"})
    shell.changed.clear()
    run(shell, "A=1 B=3 C=4; unset LANG")
    assert shell.changed == {"B", "C", "LANG"}
    shell.export(["B"])
    shell.unset(["C"])
    assert run(shell, "echo ${C-none} $(sh -c 'echo $A-$B')")[1] == "none -3\n"


def test_a_pinned_variable_wins_from_the_next_command_on(shell, run):
    result, _ = run(shell, "readonly PORT=80; URL=x:$PORT", pinned={"PORT": "9"})
    assert (result.overridden, shell.values["URL"]) == ({"PORT": "80"}, "x:9")


def test_exit_codes_folders_and_line_numbers(shell, run):
    assert run(shell, "cd /; exit 3")[0][:5] == (3, False, False, True, "/")
    assert run(shell, "trap 'true; exit' EXIT; false")[0].exit_code == 1
    assert run(shell, "(set -u; echo $NOPE) 2>/dev/null")[0].exit_code != 0
    assert not run(shell, "exec true")[0].state_read
    assert run(shell, "sleep 0.01 & wait; wait")[0].exit_code == 0
    assert "line 2: nosuch: command not found" in run(shell, "true\nnosuch")[1]
    run(shell, "set -x")
    assert "wanted" not in run(shell, "true # wanted")[1]
    assert "true" in run(shell, "true")[1]


def test_output_is_whole_and_only_this_blocks(shell, run, box):
    assert (
        run(shell, "printf '\\0a'; head -c 300000 /dev/zero; printf '\\36'")[1]
        == "\0a" + "\0" * 300000 + "\x1e"
    )
    noisy = "(while [ ! -e stop ]; do echo noise; sleep 0.02; done; echo more; touch survived) & echo own"
    assert "own" in run(shell, noisy)[1]
    assert run(shell, "sleep 0.1; echo quiet")[1] == "quiet\n"
    shell.close()
    box.write("stop", "")
    wait_for((box.cwd / "survived").exists)


def test_a_timeout_runs_traps_and_ends_only_this_blocks_processes(shell, run):
    run(shell, "sleep 100 & EARLIER=$!")
    result, output = run(
        shell, "trap 'echo cleaned; exit 0' EXIT; sleep 100 & OWN=$!; sleep 100", timeout=0.3
    )
    assert (result.timed_out, result.exit_code != 0, "cleaned" in output) == (True, True, True)
    assert (alive(shell.values["OWN"]), alive(shell.values["EARLIER"])) == (False, True)


def test_a_block_that_kills_its_shell_fails_and_the_next_has_the_state(shell, run):
    run(shell, "A=kept")
    assert run(shell, "kill $$; while :; do :; done")[0].exit_code == 143
    assert run(shell, "echo $A")[1] == "kept\n"


def test_cancelling_interrupts_and_then_kills(shell, shells, run):
    def trip(_):
        shells.cancel.trip()

    code = "trap 'echo caught' INT; trap '' TERM; echo ready; while :; do sleep 0.05 || :; done"
    result = shell.run(Job(code, on_output=trip))
    assert (result.interrupted, result.exit_code, len(shells.cancel.signals) > 1) == (True, 137, True)
    assert not run(shell, "true")[0].started
