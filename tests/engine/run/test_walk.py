import pytest

from tests.engine.writing import exit_code, sh
from tests.rigs.sandbox import wait_for

DID = '>>"$HOME/did"'


@pytest.fixture
def did(box):
    log = box.home / "did"
    return lambda: log.read_text().splitlines() if log.exists() else []


def test_yes_runs_each_plain_block_carries_the_folder_and_never_writes_the_guide(write, did, box):
    guide = write(
        *("## Set up", sh("$ mkdir -p app/app\n$ cd app\nsome output"), sh("export NAME=<your-name>")),
        *("## Build", sh(f'echo "${{PWD##*/}} $NAME" {DID}'), "Example output:", sh(f"echo sample {DID}")),
        *(
            sh(f'cd app\necho "${{PWD#*/work/}}" {DID}'),
            "<!-- expected_similarity=1 -->",
            "```text\nshown\n```",
        ),
        *("## Clean up", sh(f'echo "gone $NAME" {DID}'), "```bash norun\nnever closed"),
    )
    before = guide.text
    out = guide.walk("--yes", "--set", "your-name=a; b").stdout
    assert did() == ["app a; b", "app"]
    assert "shown" in out and "PASS" not in out and "--cleanup" in out
    guide.walk("--yes", "--cleanup")
    assert did()[2:] == ["gone a; b"]
    assert "$ mkdir -p app/app" in guide.log().stdout
    box.run("director", "status", "plan.md", code=None)
    assert guide.text == before


def test_yes_stops_at_the_first_failure_with_its_line(write, did):
    guide = write(sh(f"echo one {DID}"), sh(f"false\necho two {DID}"), sh(f"echo three {DID}"))
    assert "plan.md:7: this block failed: exit 1" in guide.walk("--yes", code=1).stderr
    guide.walk("--yes", "--from", "12")
    assert did() == ["one", "three"]


def test_yes_lists_every_obstacle_before_anything_runs(write, did):
    guide = write(sh(f"echo one {DID}"), sh(f"echo <a> $B {DID}"), sh("vim x"), "## Odd, this", sh("if"))
    problems = guide.walk("--yes", "--json", code=2).json()["problems"]
    assert [(problem["line"], problem["fix"].split(",")[0]) for problem in problems] == [
        (8, "Add --set A=VALUE."),
        (8, "Add --set B=VALUE."),
        (11, "Add --skip 11"),
        (17, "Add --skip 17"),
    ]
    assert "needs a terminal" in guide.walk(code=3).stderr
    assert "names no block" in guide.walk("--yes", "--only", "9", code=2).stderr
    assert "no such name" in guide.walk("--yes", "--set", "c=1", code=2).stderr
    assert did() == []
    guide.walk("--yes", "--set", "a=1", "--skip", "11", "--skip", "odd, this", env={"B": "2"})
    assert did() == ["one", "1 2"]


def test_yes_skips_what_is_optional_and_destroys_unless_it_is_named(write, box):
    guide = write(sh("touch data"), "## Reset", "Optional: start again.", sh("rm data"))
    assert "optional and destroys: `rm data`" in guide.walk("--yes").stderr
    assert guide.has("data")
    guide.walk("--yes", "--only", "11")
    assert not guide.has("data")


def test_leaving_out_a_block_never_points_an_rm_elsewhere(write, box):
    guide = write(sh("mkdir build\ncd build"), sh("rm -f *.md"), sh("DIR=x"), sh('rm -rf "./$DIR"'))
    assert "changes the folder, didn't run" in guide.walk("--yes", "--only", "8", code=1).stderr
    assert "$DIR has no answer" in guide.walk("--yes", "--skip", "12", code=2).stderr
    assert guide.path.exists()


def test_a_cleanup_starts_where_the_walk_ended_or_not_at_all(write, box):
    guide = write(sh("mkdir build\ncd build"), "## Cleanup", sh("rm -f *.md\ncd ..\nrmdir build"))
    guide.walk("--yes")
    guide.walk("--yes", "--cleanup")
    assert "isn't there" in guide.walk("--yes", "--cleanup", code=1).stderr
    assert guide.path.exists() and not (box.cwd / "build").exists()


@pytest.mark.slow
def test_a_killed_walk_is_never_written_into_the_guide(write, box):
    guide = write("## 1. Wait", sh("touch began; sleep 1"))
    before, walking = guide.text, guide.start("walk", "--yes")
    wait_for((box.cwd / "began").exists)
    walking.kill()
    wait_for(lambda: not box.processes())
    assert "touch began" in guide.log().stdout
    guide.status()
    assert guide.text == before


def test_a_secret_reaches_neither_screen_nor_journal(write):
    guide = write(sh('echo "sent <api-token>"'), sh("DB_PASSWORD=$(echo made-up-$$)\necho $DB_PASSWORD"))
    out = guide.walk("--yes", env={"API_TOKEN": "hunter2hunter2"}).output
    assert "sent" in out and "hunter2" not in out + guide.journal
    assert '"DB_PASSWORD": null' in guide.journal


def test_list_as_json(write):
    guide = write("## Look", "```console\n$ ls <dir>\na\n```")
    assert guide.walk("--list", "--json").json() == [
        {"line": 5, "heading": "Look", "kind": "run", "command": "ls <dir>", "asks": ["DIR"]}
    ]


@pytest.mark.slow
def test_a_whole_walk_at_a_terminal(write, did, box):
    guide = write(
        *("## Prepare", "Make **the folder** first.", sh("mkdir app && cd app\ngreet() { echo hi $1; }")),
        sh(f"export WHO=<your-name>\necho $WHO {DID}"),
        sh(f"test -e mended\necho broken {DID}"),
        *("## Watch", sh("echo watch''ing >log; tail -f log")),
        *("## Wipe", sh("rm -r ../app")),
        *("## Greet", sh(f'greet "$WHO in ${{PWD##*/}}" {DID}'), "That is all."),
    )
    box.write("editor", f"#!/bin/sh\necho 'echo edited {DID}' >\"$1\"\n").chmod(0o755)
    before = guide.text
    terminal = guide.terminal("walk", env={"EDITOR": str(box.cwd / "editor"), "VISUAL": ""})

    def answer(*pairs):
        for prompt, reply in pairs:
            terminal.expect_exact(prompt)
            terminal.sendline(reply)

    terminal.expect("Make .*the folder.* first")
    answer(("[q]uit", ""), ("[q]uit", "r"), ("YOUR_NAME: ", "Ada"), ("[q]uit", "run"))
    answer(("[r]etry", "r"), ("[r]etry", "e"), ("[r]un", "r"), ("gets the terminal", "r"))
    terminal.expect_exact("watching")
    terminal.sendintr()
    terminal.expect_exact("It destroys something")
    answer(("[q]uit? ", ""), ("[q]uit? ", "s"), ("[q]uit", "q"))
    assert (exit_code(terminal), did()) == (3, ["Ada", "edited"])

    terminal = guide.terminal("walk")
    answer(("go on", ""), ("[q]uit", ""))
    terminal.expect_exact("That is all.")
    assert (exit_code(terminal), did()[2:]) == (0, ["hi Ada in app"])
    assert "$ echo edited" in guide.log().stdout and guide.text == before


@pytest.mark.slow
def test_adopt_writes_a_plan_that_runs_and_never_overwrites(write, did, box):
    guide = write(
        *("## Make", sh("mkdir out && cd out"), sh("echo <word> >file"), "## Clean up", sh("rm file")),
        *("## Set", "Create `a.conf` with this content:", "```\nPONG\n```"),
        *(sh("cat a.conf"), "You should see `PONG`."),
        name="docs/how.md",
    )
    said = guide.adopt().stdout
    assert "1. Make" in said and "step 2 writes `a.conf`" in said and "step 2 expects `PONG`" in said
    assert "exists already" in guide.adopt(code=2).stderr
    box.run("director", "apply", "plans/how.md", "--set", "WORD=a b")
    assert (box.cwd / "docs/out/file").read_text() == "a b\n"
    assert box.read("docs/out/a.conf") == "PONG\n"
    box.run("director", "teardown", "plans/how.md", "--yes")
    assert not (box.cwd / "docs/out/file").exists()


def test_a_plan_whose_gates_need_signatures_is_not_walked(write):
    plan = write("> **Approvers** `a`", "## 1. Do 💥", sh("touch x"))
    assert "only on signatures" in plan.walk("--yes", code=2).stderr
    assert not plan.has("x")
