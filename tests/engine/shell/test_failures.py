"""A failure that nothing handles fails its block, wherever it stands."""

import pytest

from director.plan.script import read_script
from tests.engine.writing import observe, sh, verify

HELPERS = """A=a N=1 EMPTY= OFF=false; echo fine >log
fail() { return "$1"; }
die() { echo "$1"; exit 1; }
dump() { fail 3 | cat; echo dumped; }
two() { fail 4; echo second; }
has() { command -v "$1" >/dev/null; }
errors() { grep -c ERROR log; }
tidy() { [ -e nothing ] && rm nothing; }
present() { { [[ -e nothing ]]; } >/dev/null; echo; }
retry() { until "$@"; do return 1; done; }
under() { echo "$1/x"; }
early() { if late; then echo yes; fi; }"""
LATER = "late() { fail 3 | cat; }"
# Exits 1 when its reader goes, as Python and curl do.
TALKER = "sh -c 'trap \"\" PIPE; while echo y; do :; done 2>/dev/null; exit 1'"

# The code, the exit code, and the command that is named.
FAILING = [
    ("sh -c 'exit 3'", 3, "sh -c 'exit 3'"),
    ("sh -c 'exit 3' | gzip >out", 3, "sh -c 'exit 3'"),
    ("false | true", 1, "false"),
    ("echo a | fail 5 | cat", 5, "fail 5"),
    ("sh -c 'exit 7' | grep -q up", 7, "sh -c 'exit 7'"),
    ("sh -c 'echo a; exit 7' | head -1", 7, "sh -c 'echo a; exit 7'"),
    ("echo a | grep -q b", 1, "grep -q b"),
    ("grep ERROR nothing | wc -l", 2, "grep ERROR nothing"),
    ("grep ERROR <nothing | wc -l", 1, "grep ERROR <nothing"),
    ("nosuch 2>/dev/null | wc -l", 127, "nosuch 2>/dev/null"),
    ("{ fail 4; echo reached >&2; } | cat", 4, "fail 4"),
    ("two | cat", 4, "two"),
    ("echo a | while read -r x; do test $x = b; echo reached; done", 1, "test $x = b"),
    ("cat <<END | fail 3 | cat\na\nEND", 3, "fail 3"),
    ("cat <<END |\na | b\nEND\n  fail 3 | cat", 3, "fail 3"),
    ("time fail 3 | cat", 3, "fail 3"),
    ("dump", 3, "fail 3"),
    ('echo "reached $(sh -c "exit 3")"', 3, 'sh -c "exit 3"'),
    ("echo reached `fail 3`", 3, "fail 3"),
    ('echo reached "$(echo "$(fail 3)")"', 3, "fail 3"),
    ('echo reached "$(fail 3)" | cat', 3, "fail 3"),
    ('grep "$(fail 3)" log | wc -l', 3, "fail 3"),
    ("echo reached $(<nothing)", 1, None),
    ("X=$(fail 3; echo a)", 3, "fail 3"),
    ("echo reached $(id -u no-such-user)", 1, "id -u no-such-user"),
    ("X=$(two)", 4, "two"),
    ("X=$(fail 3)$(true)", 3, "fail 3"),
    ("X=$(cat nothing 2>/dev/null)", 1, "X=$(cat nothing 2>/dev/null)"),
    ("export X=$(fail 3)", 3, "fail 3"),
    ("f() { local x=$(fail 3); echo reached; }; f", 3, "fail 3"),
    ("for x in $(echo a; fail 3); do echo reached; done", 3, "fail 3"),
    ("case $(fail 3) in *) echo reached;; esac", 3, "fail 3"),
    ("cat <<END\nreached\n  $(fail 3)\nEND", 3, "fail 3"),
    ('test -z "$(fail 3)"', 3, "fail 3"),
    ("[[ -z $(fail 3) ]] && echo reached", 3, "fail 3"),
    ("diff <(fail 3) <(true)", 3, "fail 3"),
    ("diff <(fail 3) <(echo a)", 3, "fail 3"),
    ("while read -r x; do :; done < <(sh -c 'exit 3')", 3, "sh -c 'exit 3'"),
    ("cp nothing x && echo reached", 1, "cp nothing x"),
    ("true && fail 3 &&\n  echo reached", 3, "fail 3"),
    ("two && echo reached", 4, "two"),
    ("(fail 3 && true) && echo reached", 3, "fail 3"),
    ("false || fail 3 && echo reached", 3, "fail 3"),
    ("grep -q a nothing && echo reached", 2, "grep -q a nothing"),
    ("test -e nothing && test -e .", 1, "test -e nothing"),
    ('[ "$A" = a ] && [ -e nothing ] && [[ -e . ]]', 1, "[ -e nothing ]"),
    ("[[ -e 2?? || $A = 2?? || $A = 3?? ]] && test -e .", 1, "[[ -e 2?? || $A = 2?? || $A = 3?? ]]"),
    ("! true", 1, "true"),
    ("! grep -q fine log # why", 1, "grep -q fine log"),
    ("! grep -q FATAL nothing", 2, "grep -q FATAL nothing"),
    ("! fail 3 | grep -q a", 3, "fail 3"),
    ("! nosuch", 127, "nosuch"),
    ("! { true; }", 1, "{ true; }"),
    ("! grep -q a <<END\na\nEND", 1, "grep -q a <<END"),
    ("X=$((10#$N)); ! true", 1, "true"),
    ("for x in 1; do case x in x) ! true;; esac; done", 1, "true"),
    ("fail 3 | cat || exit 1", 3, "fail 3"),
    ('test -z "$(fail 3)" || die why', 3, "fail 3"),
    ("set +e; set -e; fail 3 | cat", 3, "fail 3"),
    ("(set -o pipefail; grep ERROR log | wc -l)", 1, "grep ERROR log"),
    ("trap 'echo trapped' ERR; fail 3 | cat", 3, "fail 3"),
    ("trap 'echo trapped' ERR; sh -c 'exit 3'", 3, "sh -c 'exit 3'"),
    ("(set -x; fail 3 | cat)", 3, "fail 3"),
    ("(true; sh -c 'exit 3')", 3, "sh -c 'exit 3'"),
    ("[[ -e nothing ]]", 1, "[[ -e nothing ]]"),
    ("true && ((N == 0))", 1, "((N == 0))"),
    ("time [[ -e nothing ]]", 1, "[[ -e nothing ]]"),
    ("present", 1, "[[ -e nothing ]]"),
    ("{ true; } >nothing/x", 1, None),
    ("while read -r x; do :; done <nothing", 1, None),
    ('echo reached "out/$EMPTY"', 2, "$EMPTY"),
    ('echo reached "${EMPTY%/}"/x || true', 2, "${EMPTY%/}"),
    ('grep a "$EMPTY/x" | wc -l', 2, "$EMPTY"),
    ("if under ''; then echo reached; fi", 2, "$1"),
    ('echo reached "out/$(grep none log)"', 2, "$(grep none log)"),
]
# Each passes, and prints what bash prints with no `set -e` at all.
PASSING = [
    "grep ERROR log | wc -l",
    "grep ERROR <log | sort | uniq -c",
    "n=$(grep -c ERROR log); echo $n $(errors)",
    'echo "[$(command -v nosuch)] [$(diff log /dev/null)] [$(test -e nothing && echo a)]"',
    "for f in log log; do grep ERROR $f; done | wc -l",
    "ls *.bak 2>/dev/null | wc -l; echo $(cat nothing 2>/dev/null)",
    "echo log | xargs grep ERROR | wc -l",
    "while read -r x; do echo $x; done < <(grep ERROR log)",
    "[ -f nothing ] && rm nothing",
    "[ -f log ] && [ -f nothing ] && echo both",
    "! [ -f log ] && echo absent",
    "has nosuch && echo found; has sh && echo found",
    "{ [ -f nothing ] || [ -d nothing ]; } && echo found",
    "[ -f nothing ] || [ -d nothing ] && echo found",
    "x=$(grep ERROR log) && echo found",
    "echo a | grep -q b && echo found",
    "$OFF && echo on; id no-such-user >/dev/null 2>&1 && echo there",
    '[ "$A" = b ] && test -e nothing',
    "[[ $A = 2?? || $A = 3?? ]] && test -e nothing",
    "yes | head -1; seq 100000 | grep -q 1; seq 100000 | sort | sed 1q",
    f"{TALKER} | head -1; {TALKER} | grep y | head -1; head -1 <({TALKER})",
    "tr -dc a </dev/urandom | head -c 3",
    "! false; ! grep -q ERROR log; ! { false; }; ! fail 3; ! echo a | grep -q b",
    "! true || echo handled",
    "! true &",
    "fail 3 | cat || echo unhandled",
    "{ fail 3 || true; } | cat",
    "fail 3 && echo a || echo b",
    'if fail 3 | cat; then echo a; fi; if [ -z "$(fail 3)" ]; then echo b; fi',
    "if dump; then echo a; fi; dump || echo b; retry dump; early",
    "while fail 3 | false; do :; done; until two; do :; done",
    "for x in 1 2; do fail 3 && continue; fail 3 && { echo; break; }; echo $x; done",
    "echo $(nosuch 2>/dev/null || echo default)",
    "echo a | grep -q a || die why; x=$(echo a | grep a) || exit 1",
    "set +e; fail 3 | cat; echo $? $(fail 3; echo a); fail 4 && :; echo $?; ! true; echo $?; dump",
    "set +e; cat <(fail 3); [ -e nothing ] && :; echo $?; x=$(grep a log); echo $?",
    "(set +o pipefail; fail 3 | cat)",
    "(set -o pipefail; yes | head -1)",
    "fail 3 | cat; echo ${PIPESTATUS[0]}",
    "false || echo $? | cat; false || echo $(echo $?)",
    'mkdir -p d && cd "$_" && echo ${PWD##*/}',
    "n=0; ((n++)); let n=0; read -r -d '' x <<END\ntext\nEND\necho $n $x",
    "[[ ab =~ a(b) ]] && echo ${BASH_REMATCH[1]}",
    "f() { echo a | cat; echo $1/x; }; export -f f; bash -c 'f b'; bash -c \"$(declare -f f); f c\"",
    "f() { rc=$?; echo $rc | cat; }; false || f; trap f EXIT",
    "echo '! true' \"a | b\"; cat <<'END'\n$(fail 3) $EMPTY/x\nEND",
    'f() {\n  cat <<END\n[ -n "\\$A" ] && x\n\nP="\\${0##*/}"\nS=\\${0%/*}\n! true\nEND\n}; f',
    "echo a | cat | cat\necho b >/dev/null",
    "cat <<END && echo b\na $(echo c | cat)\nEND",
    'echo "${EMPTY:-}/x" $((4/$N)) "${A/a/$EMPTY}" "$A/$(echo b)"; echo a | sed "s/a/$EMPTY/"',
    '[ -n "$EMPTY" ] && echo "$EMPTY/x"',
    '(set -u; IFS=_:; [ -e nothing ] && :; echo "$(echo a | cat)" "$A/b")',
    "trap 'echo trapped' ERR; [ -e nothing ] && :; n=$(grep ERROR log | wc -l)",
]


@pytest.fixture
def judge(shell, run):
    run(shell, HELPERS)
    run(shell, LATER)
    return lambda code, **options: run(shell, code, timeout=20, **options)


@pytest.mark.slow
def test_a_failure_that_nothing_handles_stops_the_block_with_its_exit_code(judge):
    wrong = []
    for at, (code, exit_code, command) in enumerate(FAILING):
        result, output = judge(f"true\n{code}\necho reached", strict=bool(at % 2))
        named = result.failure and result.failure.command
        if result.exit_code != exit_code or "reached" in output or command not in (None, named):
            wrong.append((code, result.exit_code, named, output))
    assert not wrong, "\n".join(map(str, wrong))


@pytest.mark.slow
def test_an_answer_or_a_handled_failure_means_what_it_does_in_bash(judge, box):
    wrong = []
    for at, code in enumerate(PASSING):
        result, output = judge(f"{code}\necho after", strict=bool(at % 2))
        plain = box.run("bash", "-c", f"exec 2>&1; {HELPERS}\n{LATER}\n{code}\necho after", code=None)
        if (result.exit_code, output) != (0, plain.stdout):
            wrong.append((code, result.exit_code, output, plain.stdout))
    assert not wrong, "\n".join(map(str, wrong))


def test_the_last_answer_is_a_checks_verdict_and_no_failure_of_an_action(judge):
    for code in ("[ -f nothing ] && echo there", "tidy", "ID=$(grep none log)"):
        assert [judge(code, strict=strict)[0].exit_code for strict in (False, True)] == [0, 1], code
    assert judge("N=$(grep -c ERROR log)", strict=True)[0].exit_code == 0
    assert judge("for n in 1 2; do fail 3 && break; done")[0].exit_code == 3


def test_a_failure_has_its_line_in_the_block_or_that_of_the_call(judge):
    for code, line in [
        ("true\n\nsh -c \\\n  'exit 3'\nsh -c 'exit 3'", 3),
        ("true\necho a |\n  sh -c 'exit 3' |\n  cat", 3),
        ("f() {\n  true\n  sh -c 'exit 3'\n}\nf", 3),
        ("true\nX=$(\n  true\n  sh -c 'exit 3'\n)", 4),
        ("true\ntrue\ntwo", 3),
        ("true\ndump", 2),
    ]:
        assert judge(code)[0].failure.line == line, code
    assert judge("[ -e nothing ] && :; exit 3")[0].failure is None
    assert judge("nosuch x | cat")[0].missing == "nosuch"


def test_opting_out_of_pipes_carries_and_a_function_is_kept_as_written(judge, shell):
    assert judge("set +o pipefail")[0].exit_code == 0
    assert judge("fail 3 | cat")[0].exit_code == 0
    assert judge("echo $(fail 3)")[0].exit_code == 3
    judge("export -f dump; eval :")
    assert not [entry for entry in shell._scope.entries.values() if "__d_" in (entry.value or "")]
    assert "errtrace" not in judge("trap : ERR; echo $SHELLOPTS")[1]


def test_another_programs_functions_run_as_written_and_the_plans_own_file_does_not(judge, box):
    box.write("lib.sh", "own() { false | cat; }")
    box.write("tool.sh", "tool() { false | cat; }")
    judge(". ./lib.sh")
    judge('source "$PWD/tool.sh"')
    assert [judge(code)[0].exit_code for code in ("own", "tool", "eval :; g() { :; }", "tool")] == [
        1,
        0,
        0,
        0,
    ]


def test_a_job_in_the_background_fails_only_where_it_is_waited_for(judge):
    for job in ("(echo $(fail 3))", "{ echo $(fail 3); }", "f() { echo $(fail 3); }; f"):
        assert judge(f"{job} & wait $! || echo handled")[0].exit_code == 0, job
        assert judge(f"{job} & wait $!")[0].exit_code != 0, job


def test_the_rule_holds_where_an_input_is_pinned_and_on_a_terminal(shells, bash, run):
    shell = shells.open()
    for options in ({"pinned": {"A": "a"}}, {"tty": True, "attended": False}):
        for code in ("sh -c 'exit 3' | cat", "cat <(sh -c 'exit 3')", "echo $(sh -c 'exit 3')"):
            assert run(shell, code, **options)[0].exit_code == 3, (code, options)


@pytest.mark.slow
def test_every_kind_of_block_names_the_command_its_line_and_the_way_out(write, box):
    code = "true\nsh -c 'exit 5' | gzip >out"
    said = "exit 5 from `sh -c 'exit 5'` on line 7 (to allow that, write it as `{ … || true; }`)"
    for heading, block in (
        ("## 0. Variables", sh(code)),
        ("## 1. Act", sh(code)),
        ("## 1. Ask", verify(code)),
    ):
        plan = write(heading, block, "## 2. Prune", sh("touch pruned"), name=f"{heading.split()[-1]}.md")
        assert said in plan.apply(code=1).output
    assert said in write("## Back up", sh(code), sh("touch pruned")).walk("--yes", code=1).output
    assert not (box.cwd / "pruned").exists()

    parts = [
        "## 1. Make 🟢",
        observe("test -e d"),
        sh("mkdir d"),
        "## Teardown",
        "### Undo 1",
        sh(f"{code}\nrmdir d"),
    ]
    plan = write(*parts, name="undo.md")
    plan.apply()
    assert "exit 5 from `sh -c 'exit 5'`" in plan.teardown("--yes", code=1).output
    assert plan.has("d")


@pytest.mark.parametrize(
    "setter",
    [
        'printf -v "DIR_$k" %s x',
        "printf -v 'DIR_db[0]' %s x",
        'declare "DIR_$k=x"',
        "declare DIR_$k=x",
        "declare -g 'DIR_db=x'",
        'export "DIR_${k}"=x',
        'read -r "DIR_$k" <<<x',
        "declare -n to=DIR_db; to=x",
    ],
)
def test_a_computed_name_is_no_false_alarm(setter):
    script = read_script(f'k=db; {setter}\nrm "out/$DIR_db" "out/$OTHER"')
    assert [use.name for use in script.uses] == ([] if "-n" in setter else ["OTHER"])
    assert read_script('put() { printf -v "$1" %s x; }').functions["put"].opaque
