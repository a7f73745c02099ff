"""Which failures count, and which blocks are refused before anything runs."""

import pytest

from director.plan.parse import parse
from director.plan.sections import read_sections
from director.plan.source import Source
from director.shell.syntax import check_syntax

pytestmark = pytest.mark.usefixtures("bash")

# Each is followed by a line that succeeds. These pass as actions, and must fail as checks.
COUNTED = [
    "! true",
    "! echo ERROR | grep -q ERROR",
    "! echo ERROR 2>&1 | cat | grep ERROR >/dev/null # why",
    "! grep -q a <<END\na\nEND",
    "! cat <<END | grep -q a\na\nEND",
    "if true; then ! true; echo; fi",
    "for x in 1; do ! true; done",
    "case x in x) ! true;; esac",
    "(! true; echo)",
    "f() { ! true; echo; }; f",
    "clean",
    "test -e nothing && test -e .",
    "[ -e nothing ] && [[ -e . ]]",
    "false && \\\n  grep -q a /dev/null",
    "false && true | grep -q a",
    "true && ! true",
    "false || ! true",
    '[ "$A" = a ] && test -e nothing && test -e .',
    '[ "$A" = a ] && ! true',
    '[ "$(echo b)" = a ] && test -e .',
    "X=$((10#$N)); ! true",
    "[[ -e 2?? || $A = 2?? || $A = 3?? ]] && test -e .",
    "[[ $A = 2?? ||\n  $A = ? ]]; ! true",
]
PASSING = [
    "! false",
    "! true || echo handled",
    "if ! true; then echo; fi",
    "while ! true; do :; done",
    "! true &",
    "set +e; ! true",
    "f() { ! true; echo; }; if f; then echo; fi",
    "false && echo no test",
    '[ "$A" = b ] && test -e nothing',
    '[[ -z $A ]] && [ "$N" -gt 1 ] && ! true',
    "test -e nothing && test -e . || true",
    "! { false; }",
    "[[ $A = 2?? || $A = 3?? ]] && test -e nothing",
    "echo '\n[[ $A = 2?? || $A = 3?? ]]\n'; echo $((10#$N))",
    "echo '! true'; cat <<END\n! true\nEND",
    'f() {\n  cat <<END\n[ -n "\\$A" ] && x\n\nP="\\${0##*/}"\nS=\\${0%/*}\n! true\nEND\n}; f',
    "echo a | cat | cat\necho b >/dev/null",
    "echo a | while read -r x; do echo $x | tr a b; done",
    "X=$(A=z sh -c 'echo $A'); test $X = z",
]
MISSING = [
    ("nosuch | cat", "nosuch"),
    ("nosuch 2>/dev/null | wc -l", "nosuch"),
    ('test -z "$(nosuch)"', "nosuch"),
    ("echo `./nosuch`", "./nosuch"),
    ("C=nosuch; cat <($C x)", "nosuch"),
    ("cat <<END\n$(nosuch)\nEND", "nosuch"),
    ("! nosuch", "nosuch"),
    ("count", "nosuch"),
    ("env nosuch | cat", "a command under env"),
    ("command nosuch | cat", "a command under command"),
    ('echo "$(command -v nosuch)"', ""),
    ('[ -z "$(nosuch)" ] || exit 1', "nosuch"),
    ("echo $(nosuch || echo default)", ""),
    ("nosuch | grep -q a || true", ""),
    ("if nosuch | grep -q a; then :; fi", ""),
    ("if count; then :; fi; count || :", ""),
    ("if command -v nosuch; then nosuch | cat; fi", ""),
]
# bash 3.2 lets these by, even in an action.
AS_BASH_5 = [
    ("[[ -e nothing ]]", 1),
    ("true && [[ -e nothing ]]", 1),
    ("((N == 0))", 1),
    ("[[ $A = 2?? || $A = 3?? ]]", 1),
    ("A=301; [[ $A = 2?? || $A = 3?? ]]; A=a", 0),
    ("((N + ))", 1),
    ("time [[ -e nothing ]]", 1),
    ("[[ $(cat) = a ]] <<<b", 1),
    ("{ true; } >nothing/x", 1),
    ("while read -r x; do :; done <nothing", 1),
    ("if true; then [[ a = b ]]; echo; fi >/dev/null", 1),
    ("present", 1),
    ("[[ -e nothing ]] || [[ -e . ]]", 0),
    ("[[ -e nothing ]] && echo", 0),
    ("for x in 1; do false && true; done >/dev/null; test $? = 1", 0),
    ("[[ ab =~ a(b) ]]; test ${BASH_REMATCH[1]} = b", 0),
    ("if present; then :; fi", 0),
]
HELPERS = """A=a N=1; clean() { ! true; echo; }; count() { nosuch | wc -l; }
present() { { [[ -e nothing ]]; } >/dev/null; echo; }"""


@pytest.fixture
def judge(shells, run):
    shell = shells.open()
    run(shell, HELPERS)
    return lambda code, strict: run(shell, f"{code}\necho after", strict=strict)


def test_a_failed_assertion_counts_on_any_line_of_a_check_but_not_in_an_action(judge):
    for code in COUNTED:
        result, output = judge(code, strict=True)
        assert (result.exit_code, "after" in output) == (1, False), (code, output)
        assert judge(code, strict=False)[0].exit_code == 0, code


def test_an_ordinary_check_still_passes_and_prints_the_same(judge):
    for code in PASSING:
        result, output = judge(code, strict=True)
        assert (result.exit_code, result.missing, output) == (0, "", judge(code, strict=False)[1]), code


def test_a_missing_command_is_named_unless_its_failure_is_handled(judge):
    for code, name in MISSING:
        assert judge(code, strict=True)[0].missing == name, code
        assert judge(code, strict=False)[0].missing == "", code
    assert "line 3: nosuch: command not found" in judge("! false\n\nnosuch | cat", strict=True)[1]


def test_every_bash_judges_as_bash_5_does(judge):
    for code, exit_code in AS_BASH_5:
        for strict in (False, True):
            result, output = judge(code, strict)
            assert result.exit_code == exit_code, (code, output)


def test_a_function_from_a_check_works_in_another_bash(judge):
    assert judge("f() { echo a | cat; }; export -f f; bash -c f", strict=True)[1] == "a\nafter\n"


@pytest.mark.parametrize(
    ("code", "line", "reason"),
    [
        ("touch second\n}", 2, "`}'"),
        ("true\n}\ntouch ran\n{ :", 2, "`}'"),
        ("true\ntrue\nfi", 3, "`fi'"),
        ("true\ndone", 2, "`done'"),
        ("if true; then\ntrue", 0, "unexpected end of file"),
        ("cat <<END\ntext", 0, "never closed"),
    ],
)
def test_bad_syntax_is_found_with_its_line(box, monkeypatch, code, line, reason):
    monkeypatch.setenv("PATH", box.env["PATH"])
    monkeypatch.chdir(box.cwd)
    source = Source(
        "plan.md", f"# P\n\n## 1. A\n\n```bash\n{code}\n```\n\n```bash\ntouch ran\n```\n".encode()
    )
    plan = parse(source, read_sections(source))[0]
    (problem,) = check_syntax(plan, [block for _, block in plan.blocks()])
    assert (problem.line, reason in problem.message) == (5 + line, True), problem
    assert not (box.cwd / "ran").exists()
