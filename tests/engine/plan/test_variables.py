import pytest

from director.plan.flow import Flow
from director.plan.placeholders import quoted, unfilled
from director.plan.script import read_script
from tests.engine.writing import inputs, read, sh, text_of


def plan_of(*parts):
    return read(text_of(*parts))[0]


@pytest.mark.parametrize(
    ("code", "reads", "needs"),
    [
        ('echo "${NAMES[$I]}"', "I NAMES", "I NAMES"),
        ("echo ${NAMES[I+1]} ${TEXT:from:2}", "I NAMES TEXT from", "NAMES TEXT from"),
        ("echo ${A:-$B} ${C:+x$C}", "A B C", ""),
        ("echo ${A/$OLD/$NEW} ${B#$C}; [[ x =~ ^$D ]]", "A B C D NEW OLD", "A B C D NEW OLD"),
        ('cat <<"E F"\n$A\nE F', "", ""),
        ("cat <<-E\n\t$A/x\n  $B ${C}\n\\$D\n\tE", "A B C", "A B C"),
        ("echo $(( (A + 1) * $(x B) )); for ((i=0; i<N; i++)); do :; done", "A N i", "A N"),
        ("read -r -p Name A; printf -v B x; echo $A $B $Name", "A B Name", "Name"),
    ],
)
def test_what_a_block_reads(code, reads, needs):
    script = read_script(code + "\n")
    assert (sorted(script.reads), sorted(script.needs)) == (reads.split(), needs.split())


def test_a_block_that_the_grammar_cannot_parse_reads_every_name_in_it():
    plan = plan_of("## 0. V", sh("next() { echo $((10#$DAY)) SIZE; }\nA=1"), "## 1. A", sh("next"))
    flow = Flow(plan)
    assert {"DAY", "SIZE"} <= flow.of(plan.steps[0].blocks[0]).reads
    assert "A" in flow.step_zero


def test_the_grammars_silent_slips_are_mended():
    script = read_script("X=$A/$B/c/$D-$E.f\na | b | c # note\nY=1\nd >out\n")
    assert (script.assigns, script.reads) == ({"X", "Y"}, {"A", "B", "D", "E"})
    assert script.commands == ("a", "b", "c", "d")


def test_a_long_chain_does_not_overflow_the_stack():
    assert read_script(" && ".join(["true"] * 3000) + " && echo $A").reads == {"A"}


def test_a_later_step_can_make_a_volatile_value_but_not_turn_a_look_up_into_one():
    flow = Flow(plan_of("## 0. V", sh("A=$(cat a); T=$$"), "## 1. A", sh("A=$(date); B=x$T")))
    assert (flow.is_volatile("A"), flow.is_volatile("B")) == (False, True)


@pytest.mark.parametrize(
    ("code", "volatile"),
    [
        ("X=$(date +%s)", True),
        ("X=`mktemp -d`", True),
        ("export X=/tmp/run.$$", True),
        ("X=$((RANDOM % 100))", True),
        ('T=$(date); X="backup-${T}.tar"', True),
        ("stamp() { date +%s; }\nX=a-$(stamp)", True),
        ("stamp() { local now=$(date); echo $now; }\nX=$(stamp)", True),
        ("prepare() { X=$(mktemp); }\nprepare", True),
        ("X=$(head -c8 /dev/urandom | base64)", True),
        ('T=$(mktemp); X=$(basename "$T")', True),
        (': "${X:=$(uuidgen)}"', True),
        ("X=$(cat file)", False),
        ("X=$(kubectl config current-context)", False),
        ('T=$(mktemp); X=$(cat "$T")', False),
        ("X=$(date); X=$(cat file)", False),
        ("X=$(date -r file +%s)", False),
        ("if true; then T=$(date); X=$(cat file); fi", False),
        ('site() { echo "$(date) looking" >&2; cat site; }\nX=$(site)', False),
        ("unused() { X=$RANDOM; }\nX=date", False),
    ],
)
def test_volatile_values(code, volatile):
    assert Flow(plan_of("## 0. V", sh(code), "## 1. A", sh("true"))).is_volatile("X") is volatile


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ('true\nrm -rf "./tenants/$TENANT"', [("TENANT", 2, True)]),
        ('rm -r "$A"/x ${B}/y', [("A", 1, True), ("B", 1, True)]),
        ("echo $A", [("A", 1, False)]),
        ("echo ${A:-x}/y ${B:?}/y $B/z ${C-}", []),
        ('[ -n "$A" ] && [[ $B ]] && test "$C" = 1', []),
        ('test -d "$A/x"', [("A", 1, True)]),
        ('if [ -n "$A" ]; then rm -r "$A/x"; fi', []),
        ('[ -n "$A" ] || exit 1\nrm -r "$A/x"', []),
        ('if [ "$A" != prod ]; then rm -r "t/$A"; fi', [("A", 1, True)]),
        ("echo $A/x; . ./env", []),
        ('eval "$(x)"; echo $A/x', []),
        ("echo $PWD/$RANDOM $PORT/x $LATER/x '$A/x'", []),
        ("for A in 1; do echo $A/x; done", []),
        ("true\nwipe() {\n  rm -r $A/x\n}\nwipe", [("A", 3, True)]),
        ("wipe() { rm -r $A/x; }", []),
        ("inner() { ls $A/x; }\nouter() { local A=1; inner; }\nouter", []),
    ],
)
def test_reads_that_nothing_sets(code, found):
    plan = plan_of(inputs(("PORT", "free-text", "1")), "## 1. A", sh(code), "## 2. B", sh("LATER=1"))
    block = plan.steps[0].blocks[0]
    assert [(name, line - block.line, path) for name, line, path in Flow(plan).unset_reads(block)] == found


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ('ACCOUNT="<your-account>"', "error"),
        ("export ID=<id>", "error"),
        ("URL='https://<your-host>/x'", "error"),
        ("aws s3 ls <YOUR_BUCKET>", "error"),
        ("kubectl logs <pod> -n web", "error"),
        ("curl https://<host>/health", "error"),
        ("kubectl apply -f <file.yaml> x", "error"),
        ('login --token "<YOUR_VALUE>"', "error"),
        ("login --name '<cluster-name>'", "warning"),
        ("cat >f <<E\nkey: <API_KEY>\nE", "warning"),
        ('sed "s/<YOUR_VALUE>/$V/" f; grep -q "<YOUR_KEY>" f', None),
        ('cat >f <<E\nkey: <API_KEY>\nE\nsed -i "s/<API_KEY>/$K/" f', None),
        ("sort <in>out; sort <in.txt> out.txt; cat <in 2>/dev/null", None),
        ("echo '<h1>Hi</h1>' >f; PAGE='<html>'; git commit --author 'A <a@b.c>' # <your-name>", None),
        ('echo "usage: deploy <HOST>" >&2', None),
        ("cat <<EOF>out\nx\nEOF", None),
    ],
)
def test_placeholders(code, severity):
    plan = plan_of("## 1. A", sh(code))
    assert [found.severity for found in [*unfilled(plan), *quoted(plan)]] == [severity] * bool(severity)


def test_a_placeholder_in_step_zero_can_be_overridden():
    plan = plan_of("## 0. V", sh('A="<your-a>"\nB="<your-b>"'), "## 1. A", sh("true"))
    assert [(found.line, found.fix) for found in unfilled(plan, {"A"})] == [
        (7, "Fill it in, or pass --set B=VALUE.")
    ]
