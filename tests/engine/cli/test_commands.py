import re

import pytest

from director import __version__
from director.cli.main import COMMANDS
from tests.engine.writing import NOTES, exit_code, read, sh, verify
from tests.rigs.sandbox import ROOT


@pytest.mark.slow
def test_version_and_help_with_an_example_for_each_command(box):
    assert box.run("director", "--version").stdout == f"director {__version__}\n"
    listing = box.run("director", "--help").stdout
    for command in COMMANDS:
        assert f"\n  {command} " in listing
        assert re.search(rf"(?s)Example.*director {command}", box.run("director", command, "--help").stdout)


def test_show_and_status_as_json(write, box):
    plan = write(text=NOTES)
    shown = plan.show("--json").json()
    assert shown["provides"] == ["notes-repo(${NOTES_DIR})"]
    assert shown["inputs"][1] == {
        "name": "BACKUP",
        "options": ["on", "off"],
        "default": "on",
        "secret": False,
    }
    assert [(step["id"], step["gate"]) for step in shown["steps"]] == [
        *[("0", False), ("1", False), ("2", True)],
        *[("teardown", True), ("teardown.1", False), ("teardown.2", False)],
    ]
    assert shown["steps"][2]["blocks"][0] == {"line": 56, "role": "observe", "branch": "BACKUP=on"}
    assert "line 67: verify (when BACKUP=on)" in plan.show().stdout
    box.write("README.md", f"# About plans\n\n````markdown\n{NOTES}````\n")
    (status,) = box.run("director", "--json", "status").json()
    assert (status["plan"], status["status"], status["realized"]) == ("plan.md", "not-created", {})
    assert status["checks"][0] == {
        "name": "repository exists",
        "expected": "git sees a work tree",
        "observed": "—",
        "result": "—",
    }
    assert (plan.text, (box.cwd / ".director").exists()) == (NOTES, False)


def test_json_runs_print_one_event_a_line_and_nothing_else(write):
    plan = write("## 1. A", sh("echo plain text"), verify("false"))
    events = plan.apply("--json", code=1).json_lines()
    assert (events[0]["event"], events[-1]["event"], events[-1]["status"]) == (
        "run_started",
        "run_ended",
        "failed",
    )
    named = {"plan": "plan.md", "host": None, "item": None}
    assert named | {"event": "output", "step": "1", "text": "plain text\n", "raw": False} in events
    assert all(event.items() >= named.items() for event in events)
    (refused,) = plan.apply("--json", "--set", "X=1", code=2).json_lines()
    assert "no such input" in refused["problems"][0]["message"]


def test_log_goes_down_to_a_steps_output(write):
    plan = write("## 1. A 🔴", sh("echo made it"), "## 2. B", verify("echo why not; false"))
    plan.apply("--yes", code=1)
    log = plan.log().stdout
    assert all(part in log for part in ("by tester@", "│ made it", "approved 1 (--yes)", "failed at step 2"))
    (run,) = plan.log("--json", "--step", "2").json()
    assert [event["output"] for event in run["events"] if "output" in event] == ["why not\n"]


@pytest.mark.slow
def test_init_copies_clean_templates_with_their_requirements_and_never_overwrites(box):
    box.run("director", "init", "agent")
    assert sorted(path.name for path in box.cwd.glob("plans/*")) == [
        "agent.local.md",
        "inference.ollama.md",
        "messaging.slack.md",
    ]
    assert "created plans/memory.key.md" in box.run("director", "init", "magenta.ollama").stdout
    box.write("plans/web.local.md", "mine")
    assert "kept plans/web.local.md" in box.run("director", "init").stdout
    assert box.read("plans/web.local.md") == "mine"
    assert "no bundled plan" in box.run("director", "init", "nope", code=2).stderr


@pytest.mark.slow
def test_the_shipped_plans_lint_clean(box):
    box.run("director", "init")
    count = len(list(ROOT.glob("plans/*.md")))
    assert box.run("director", "lint", "--strict").stdout == f"{count} plans: no problems\n"
    assert all(not read(path.read_bytes())[2].state.ledger for path in box.cwd.glob("plans/*.md"))


@pytest.mark.slow
def test_a_new_plan_works_as_it_stands(box):
    box.run("director", "new", "mine")
    for command in (["lint", "--strict"], ["apply"], ["verify"], ["teardown", "--yes"]):
        box.run("director", *command, "plans/mine.md")
    assert not (box.cwd / "plans/example").exists()
    assert "already exists" in box.run("director", "new", "mine", code=2).stderr


def test_completion(box):
    script = """eval "$(director completion bash)"
COMP_WORDS=(director tear); COMP_CWORD=1; _director_completion director; echo "${COMPREPLY[@]}"; COMPREPLY=()
COMP_WORDS=(director apply --wi); COMP_CWORD=2; _director_completion director; echo "${COMPREPLY[@]}" """
    assert box.run("bash", "-c", script).stdout == "teardown\n--with-deps\n"


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_and_a_narrow_terminal(write, env, coloured):
    plan = write(
        "## 1. A step whose title is much longer than the terminal is wide",
        verify("true"),
        "Expected: `something that is long and missing`.",
    )
    terminal = plan.terminal("apply", env=env, columns=40)
    assert exit_code(terminal) == 1
    assert ("\x1b[" in terminal.before) is coloured
    assert max(map(len, re.sub(r"\x1b\[\d+m", "", terminal.before).splitlines())) <= 40


def test_missing_plans(box):
    assert "director init" in box.run("director", "status", code=2).stderr
    assert "nope.md: there is no such plan" in box.run("director", "apply", "nope.md", code=2).stderr
    assert "not a file" in box.run("director", "lint", ".", code=2).stdout
