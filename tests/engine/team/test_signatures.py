"""Plans with Approvers, against the real ssh-keygen."""

import json
import re
import shutil

import pytest

from director.git.merge import merge
from tests.engine.writing import SAMPLES, director, exit_code, inputs, observe, read, sh, text_of, verify

APPROVERS = "> **Approvers** `approvers`"
VERSION = inputs(("VERSION", "free-text", "`1.0`"))
SHIP = "## 1. Ship 💥", sh('echo "ship-$VERSION" >>did')
TWO = "## 1. Ship (approvals: 2)", SHIP[1]


@pytest.fixture
def keys(box):
    """Ann has two keys, and Eve's is in no file."""
    lines = []
    for name, person in (("ann", "ann"), ("ann2", "ann"), ("bob", "bob"), ("eve", "")):
        box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", box.home / name)
        if person:
            lines.append(f"{person}@example.org {(box.home / f'{name}.pub').read_text()}")
    box.write("approvers", "".join(lines))
    return lambda name: ("--yes", "--key", box.home / name)


@pytest.mark.parametrize(
    ("opening", "heading", "expected"),
    [
        (APPROVERS, "", ("approvers", 1, 0, False)),
        ("> **Approvers:** [them](keys/a%20b) (approvals: 2).", "💥", ("keys/a b", 2, 0, True)),
        (f"> **Provides** `X`. {APPROVERS[2:]} **Portable**", "(approvals: 3)", ("approvers", 1, 3, True)),
        (APPROVERS, "(hosts: a b, approvals: 2)", ("approvers", 1, 2, True)),
        ("**Approvers** are asked in the channel.", "", None),
        ("> **Approvers** Ann and Bob", "", "can't be read"),
        ("> **Approvers** `a`, `b`", "", "can't be read"),
        (f"{APPROVERS} (approvals: two)", "", "can't be read"),
        (f"{APPROVERS}\n{APPROVERS}", "", "twice"),
        (f"## Notes\n\n{APPROVERS}", "", "only under the plan's title"),
        ("", "(approvals: 2)", "nobody who may sign"),
        (APPROVERS, "(approvals: 0)", "not a number of people"),
        (APPROVERS, "(approval: 2)", "is not read"),
        (APPROVERS, "\n\n### Part (approvals: 2)", "own heading"),
    ],
)
def test_approvers_are_read_or_refused(opening, heading, expected):
    plan, problems, _ = read(text_of(opening, f"## 1. Ship {heading}", sh("true")))
    if isinstance(expected, str):
        assert expected in problems[0].message
        return
    (step,), named = plan.steps, plan.approvers
    assert (named and (named.file, named.approvals, step.approvals, step.gate)) == expected
    assert (problems, step.title, "approvers" in plan.provides) == ([], "Ship", False)


@pytest.mark.slow
def test_only_a_listed_key_passes_the_gate_and_only_once(write, keys):
    stamp = "## 0. V", sh("NOW=$(date +%s)-$RANDOM$$; HERE=$PWD")
    plan = write(APPROVERS, VERSION, *stamp, SHIP[0], sh('echo "ship-$VERSION" >>did # $NOW\n: "$NOW$HERE"'))
    assert "director approve plan.md 1" in plan.run("--yes", code=3).stderr
    plan.run("--approve", "1", code=3)
    assert "--key" in plan.approve("1", "--yes", code=2).stderr
    assert "doesn't let the key" in plan.approve("1", *keys("eve"), code=2).stderr
    plan.edit('"needed": 1', '"given": "signed by ann@example.org", "needed": 1')
    plan.run(code=3)
    plan.approve("1", *keys("ann"), "--reason", "CHG-7")
    assert plan.did == []
    plan.run()
    plan.run(code=3)
    assert plan.did == ["ship-1.0"]
    signed, used = (row for row in plan.state.ledger if row.approvals != "—")
    assert (signed.approvals, signed.reason) == ("signed 1 (ann@example.org)", "CHG-7")
    assert used.approvals.startswith("approved 1 (signed by ann@example.org; approval ")


@pytest.mark.slow
def test_two_approvals_are_two_people(write, keys, box):
    plan = write(APPROVERS, VERSION, *TWO)
    plan.apply(code=3)
    plan.approve("1", *keys("ann"))
    first = json.dumps(plan.state.pending["1", ""].signatures[0]._asdict() | {"signer": "bob@example.org"})
    plan.approve("1", *keys("ann2"))
    plan.apply(code=3)
    plan.edit('"signatures": [', f'"signatures": [{first}, ')
    plan.edit('"needed": 2', '"needed": 2, "used": true')
    assert "ann@example.org has signed twice" in plan.apply(code=3).stdout
    # With no --key, it takes the one in ~/.ssh that the file lists.
    (box.home / ".ssh").mkdir()
    for name in ("eve", "eve.pub", "bob", "bob.pub"):
        shutil.copy(box.home / name, box.home / ".ssh")
    plan.approve("1", "--yes")
    plan.apply()
    assert plan.did == ["ship-1.0"]
    assert "signed by ann@example.org, bob@example.org" in plan.log("--check").stdout


@pytest.mark.slow
def test_a_signature_is_for_one_wait_in_one_place_and_for_what_was_shown(write, keys, box):
    plan = write(APPROVERS, VERSION, *SHIP)
    plan.apply("--env", "staging", code=3)
    plan.approve("1", "--env", "staging", *keys("ann"))
    signed = box.read("staging/plan.md")
    box.write("prod/plan.md", signed)
    assert "is not for this" in plan.apply("--env", "prod", code=3).stdout
    other = write(text=plan.text, name="other.md")
    box.write("staging/other.md", signed.replace("plan.md", "other.md"))
    other.apply("--env", "staging", code=3)
    plan.apply("--env", "staging", "--set", "VERSION=2.0", code=3)
    plan.apply("--env", "staging", "--set", "VERSION=1.0", code=3)

    # The signer is shown something else than what would run.
    plan.apply(code=3)
    plan.edit(r'"shown": "# VERSION=1.0', r'"shown": "# VERSION=0.9')
    assert "VERSION=0.9" in plan.approve("1", *keys("ann")).stdout
    plan.apply(code=3)
    # The record says that one signature will do.
    plan.edit("💥", "(approvals: 2)")
    plan.approve("1", *keys("ann"))
    plan.apply(code=3)
    assert plan.did == []


@pytest.mark.slow
def test_a_used_approval_put_back_is_refused_and_failing_that_is_found_out(write, keys, box):
    # With this observe block, the gate reads the same in every pass.
    plan = write(APPROVERS, VERSION, SHIP[0], observe("false"), SHIP[1], verify("true"))
    plan.run(code=3)
    plan.approve("1", *keys("ann"))
    pending = r'(?s)"pending": \{\n.*?\n\}'
    used = re.search(pending, plan.text)[0]
    plan.run()
    plan.run(code=3)

    def put_back(*, approvals, journal):
        text = re.sub(pending, lambda _: used, plan.text)
        plan.path.write_text(text if approvals else text.replace('"approvals": {', '"hidden": {'))
        if not journal:
            shutil.rmtree(box.cwd / ".director")

    whole = plan.text
    put_back(approvals=False, journal=True)
    assert "used up" in plan.run(code=3).stdout
    plan.path.write_text(whole)
    put_back(approvals=True, journal=False)
    assert "used up" in plan.run(code=3).stdout
    put_back(approvals=False, journal=False)
    plan.run()
    assert [it["fault"] for it in plan.log("--check", "--json", code=1).json()] == [
        None,
        "an earlier run had used it",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("signed", [True, False])
def test_an_approval_expires(write, keys, signed):
    plan, how = write(APPROVERS * signed, VERSION, *SHIP), keys("ann") if signed else ["--yes"]
    plan.apply(code=3)
    plan.approve("1", *how, "--for", "soon", code=2)
    plan.approve("1", *how, "--for", "1ms")
    assert "expired at" in plan.apply(code=3).stdout
    if signed:
        plan.path.write_text(re.sub(r'"expires": "\d{4}', '"expires": "2999', plan.text))
        assert "is not for this" in plan.apply(code=3).stdout
    plan.approve("1", *how, "--for", "4h")
    assert ", until 20" in plan.state.ledger[-1].approvals
    plan.apply()
    assert plan.did == ["ship-1.0"]


@pytest.mark.slow
def test_every_kind_of_gate_needs_its_own_signature(write, keys):
    make = observe('test -d "$VERSION"'), sh('mkdir "$VERSION"'), sh('rmdir "$VERSION"', "undo")
    blind = sh("touch blind"), sh("rm blind", "undo")
    check = (
        sh('echo "tried-$VERSION" >>did'),
        verify('test "$VERSION" != bad'),
        sh("echo back >>did", "rollback"),
    )
    steps = "## 1. Make 🟢", *make, "## 2. Blind 🟢", *blind, "## 3. Try", *check
    plan = write(APPROVERS, VERSION, *steps, "## Teardown (approvals: 2)")
    plan.apply()

    def passes(gate, verb, *flags, people=("ann",), then=0):
        for person in people:
            assert "needs the signature" in verb(*flags, "--yes", "--approve", gate, code=3).output
            plan.approve(gate, *keys(person))
        verb(*flags, code=then)

    passes("inputs", plan.apply, "--set", "VERSION=2.0")
    passes("prune", plan.apply, "--prune", people=("ann", "bob"))
    assert (plan.has("1.0"), plan.has("2.0")) == (False, True)
    passes("inputs", plan.apply, "--set", "VERSION=bad", then=1)
    passes("rollback", plan.rollback)
    assert plan.did[-1] == "back"
    passes("teardown", plan.teardown, people=("ann", "bob"), then=3)
    assert plan.has("blind")
    passes("unsure", plan.teardown, people=("ann", "bob"))
    assert (plan.has("blind"), plan.state.status) == (False, "gone")
    assert {it["step"] for it in plan.log("--check", "--json").json()} == {
        *("inputs", "prune", "rollback", "teardown", "unsure")
    }


@pytest.mark.slow
def test_go_passes_no_gate_and_a_keys_passphrase_is_asked_for(write, keys, box):
    plan = write(APPROVERS, *SHIP[:1], sh("echo ship >>did"))
    box.run("ssh-keygen", "-q", "-p", "-a", "1", "-N", "open sesame", "-f", box.home / "ann")
    terminal = plan.terminal("apply")
    terminal.sendline("go")
    assert exit_code(terminal) == 3
    assert "couldn't sign" in plan.approve("1", *keys("ann"), code=2).stderr
    terminal = plan.terminal("approve", "1", "--key", box.home / "ann")
    terminal.expect("Type go to sign this for plan.md")
    terminal.sendline("go")
    terminal.expect("passphrase")
    terminal.sendline("open sesame")
    assert exit_code(terminal) == 0
    plan.apply()
    assert plan.did == ["ship"]


@pytest.mark.slow
def test_the_watch_uses_no_signature(write, keys, box):
    plan = write(APPROVERS, SHIP[0], observe("test -e up"), sh("touch up"), verify("test -e up"))
    plan.apply(code=3)
    plan.approve("1", *keys("ann"))
    plan.apply()
    (box.cwd / "up").unlink()
    plan.apply(code=3)
    plan.approve("1", *keys("ann"))
    plan.edit("status: waiting", "status: drifted")
    director(box, "watch", "--once", "--repair", code=1)
    assert (plan.has("up"), plan.state.ledger[-1].who[:5]) == (False, "watch")


@pytest.mark.slow
def test_two_people_sign_at_once_and_any_copy_checks_them(write, keys, box):
    plan = write(APPROVERS, VERSION, *TWO)
    plan.run(code=3)
    base, sides = plan.text, []
    for person in ("ann", "bob"):
        box.write(f"{person}/approvers", box.read("approvers"))
        copy = write(text=base, name=f"{person}/plan.md")
        copy.approve("1", *keys(person))
        sides.append(copy.text.encode())
    plan.path.write_bytes(merge(base.encode(), *sides).data)
    plan.run()
    honest = plan.text

    def faults(text, *flags):
        box.write("bob/plan.md", text)
        result = director(box, "log", "bob/plan.md", "--check", "--json", *flags, code=None)
        found = [it["fault"] for it in result.json() if it["fault"]]
        assert result.returncode == bool(found)
        return " ".join(found)

    assert faults(honest) == ""
    assert "not for this" in faults(honest.replace("# VERSION=1.0", "# VERSION=0.9"))
    assert "it was signed by" in faults(honest.replace("ann@example.org, bob", "eve@example.org, bob"))
    assert "lacks its signatures" in faults(honest.replace('"approvals": {', '"hidden": {'))
    listed = box.read("approvers")
    box.write("bob/approvers", listed.replace("bob@example.org", 'bob@example.org valid-before="20200101"'))
    assert "the key of bob@example.org is not valid" in faults(honest)
    box.write("bob/approvers", listed)
    # Whoever can edit the plan can take the line out for one run.
    plan.edit(APPROVERS, "Nobody signs.")
    plan.edit("(approvals: 2)", "💥")
    plan.run("--yes")
    assert faults(plan.text.replace("Nobody signs.", APPROVERS)) == "nobody signed for it"
    assert faults(plan.text.replace("Nobody signs.", APPROVERS), "--since", "2999-01-01") == ""


@pytest.mark.slow
def test_a_used_plans_gates_and_a_lists_go_by_the_callers_approvers(write, keys):
    stamp = "## 0. V", sh("NOW=$RANDOM$$")
    write(VERSION, *stamp, SHIP[0], "It ships `$VERSION` at `$NOW`.", SHIP[1], name="lib/ship.md")
    calls = "## 1. All (each: V in $ALL)", "> **Uses** `lib/ship.md` (with `VERSION=$V`)."
    each = "## 2. Tell 💥 (each: V in $ALL)", sh('echo "tell-$V" >>did')
    plan = write(APPROVERS, "> **Runbook**", inputs(("ALL", "free-text", "`a b`")), *calls, *each)
    for gate in ("1[a].1", "1[b].1", "2"):
        plan.run("--yes", code=3)
        plan.approve(gate, *keys("ann"))
    plan.run()
    assert plan.did == ["ship-a", "ship-b", "tell-a", "tell-b"]
    assert [it["step"] for it in plan.log("--check", "--json").json()] == ["1[a].1", "1[b].1", "2"]


def test_format_1_of_what_is_signed_still_checks(box):
    shutil.copytree(SAMPLES / "signed-1", box.cwd, dirs_exist_ok=True)
    (found,) = director(box, "log", "rotate.md", "--env", "prod", "--check", "--json").json()
    assert found["how"].startswith("signed by dba@example.org, oncall@example.org;")


def test_a_missing_approvers_file_passes_nothing(write):
    plan = write(APPROVERS, VERSION, *SHIP)
    assert "Approvers file" in plan.apply("--yes", code=1).stderr
    assert plan.did == []
