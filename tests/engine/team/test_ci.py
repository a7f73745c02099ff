"""What a run with nobody at it leaves: notifications, a JUnit report, and the graph."""

from xml.etree import ElementTree

import pytest

from tests.engine.writing import director, exit_code, inputs, observe, sh, verify
from tests.rigs.sandbox import free_port
from tests.rigs.sshd import Fleet

SECRET = "correct-horse-battery"
STEPS = (
    inputs(("KEY", "secret", "")),
    "## 1. Build <a> & b",
    sh(r'printf "\033[1m%s\001\n" "$KEY"'),
    "## 2. Ship @channel 💥",
    sh("true"),
    verify('echo "$KEY"; test -e shipped'),
)


@pytest.fixture
def plan(write, box):
    box.env["KEY"] = SECRET
    return write(*STEPS)


@pytest.mark.slow
def test_a_run_with_no_terminal_notifies_when_it_waits_fails_or_is_refused(plan, box, receiver):
    env = "--env", "prod"
    box.run("director", "secret", "set", "notify-url", "--stdin", *env, stdin=receiver.url)
    plan.apply("--dry-run", *env)
    plan.apply(*env, code=3)
    plan.apply("--yes", *env, code=1)
    plan.apply("--only", "9", *env, code=2)
    plan.apply(code=3)
    terminal = plan.terminal("apply", "--yes", *env)
    assert exit_code(terminal) == 1
    box.write("shipped", "")
    plan.apply("--yes", *env)
    titles, bodies = zip(*receiver.heard, strict=True)
    assert titles == ("apply prod/plan.md is waiting", *["apply prod/plan.md failed"] * 2)
    assert "director approve prod/plan.md 2" in bodies[0] and "FAIL Ship @\u200bchannel" in bodies[1]
    assert SECRET not in str(bodies)
    assert receiver.types == ["warning", "failure", "failure"]


@pytest.mark.slow
def test_a_notification_that_cannot_be_sent_changes_nothing_of_the_run(plan):
    for url in (f"json://127.0.0.1:{free_port()}/private-topic", "private-topic"):
        result = plan.apply("--notify", url, code=3)
        assert "wasn't sent" in result.stderr and "private-topic" not in result.output + plan.journal
    assert "--notify won't work" in plan.apply("--only", "1", "--notify", "private-topic").stderr


def cases(box):
    root = ElementTree.parse(box.cwd / "out/report.xml").getroot()
    found = {
        case.get("name"): [part.tag for part in case if part.tag != "system-out"]
        for case in root.iter("testcase")
    }
    assert int(root.get("failures")) + int(root.get("errors")) + int(root.get("skipped")) == sum(
        map(len, found.values())
    )
    assert SECRET not in box.read("out/report.xml")
    return found


@pytest.mark.slow
def test_junit_has_a_case_for_each_step_and_is_never_green_for_a_run_that_was_not(plan, box):
    flags = "--junit", "out/report.xml", "--env", "prod"
    build, ship = "1. Build <a> & b", "2. Ship @channel"
    plan.apply(*flags, code=3)
    assert cases(box) == {build: [], ship: ["skipped"]}
    plan.apply(*flags, "--yes", "--quiet", code=1)
    assert cases(box) == {build: [], ship: ["failure"]}
    failure = ElementTree.parse(box.cwd / "out/report.xml").find(".//failure")
    assert "exit 1" in failure.get("message") and failure.text.startswith(failure.get("message"))
    box.write("shipped", "")
    plan.verify(*flags, code=1)
    assert cases(box) == {ship: [], "verify": ["failure"]}
    plan.apply(*flags, "--yes", "--json")
    assert cases(box) == {build: [], ship: []}
    plan.update(*flags, code=2)
    assert cases(box) == {"update": ["error"]}
    director(box, "verify", "plan.md", "no.md", *flags, code=2)
    assert cases(box) == {ship: [], "verify": ["error"]}


def test_junit_never_overwrites_a_plan_and_a_bad_path_runs_nothing(plan, box):
    text = plan.text
    director(box, "verify", "--junit", "plan.md", code=2)
    assert "Nothing was run" in plan.apply("--junit", "plan.md/report.xml", code=2).stderr
    assert plan.text == text


def test_the_graph_shows_requirements_status_and_environments(write, box):
    step = "## 1. Act", sh("true"), verify("true")
    write(inputs(("URL", "free-text", "`x`")), *step, name="db.md").apply("--env", "prod")
    needs = "> **Requires** `db.md` (for `URL`) and `cache.md`."
    write(needs, *step, name='a "b".md')
    write("## 1. Act", sh("true", "retry=x"), name="broken.md")
    assert director(box, "graph", code=2).stdout.splitlines()[:10] == [
        "flowchart TD",
        '  p1["a #34;b#34;.md<br>not-created"]:::absent',
        '  p2["broken.md<br>unreadable"]:::bad',
        '  p3["db.md<br>not-created"]:::absent',
        '  p5["cache.md<br>missing"]:::bad',
        '  subgraph e1["prod"]',
        '    p4["db.md<br>live"]:::good',
        "  end",
        '  p1 -->|"for URL"| p3',
        "  p1 --> p5",
    ]
    nodes = director(box, "graph", 'a "b".md', "--env", "prod", "--json").json()
    assert [node["status"] for node in nodes] == ["not-created", "live", "missing"]


@pytest.mark.real
def test_on_hosts_junit_has_a_case_for_each_and_a_new_host_voids_an_approval(write, box):
    with Fleet(3) as fleet:
        box.env["DIRECTOR_SSH"] = fleet.ssh
        hosts = inputs(("WEB", "free-text", "`h1`"))
        plan = write(
            hosts,
            "## 1. Ship 💥 (hosts: $WEB, batch: 1)",
            observe("false"),
            sh("true"),
            verify('test "$DIRECTOR_HOST" = h1'),
        )
        plan.apply(code=3)
        plan.approve("1", "--yes")
        assert "+# on h1, h2" in plan.apply("--set", "WEB=h1 h2 h3", "--approve", "1", code=3).stdout
        plan.apply("--approve", "1", "--junit", "out/report.xml", code=1)
    assert cases(box) == {"1. Ship on h1": [], "1. Ship on h2": ["failure"], "1. Ship on h3": ["skipped"]}
