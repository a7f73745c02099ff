import pytest

from tests.engine.writing import inputs, sh

CONFIG = """## 1. Configure 🔴

```nginx write=conf/site.conf template mode=600
listen ${PORT}; # $host
password ${API_TOKEN};
```

## Teardown

### Remove it (undoes §1)

```bash
rm conf/site.conf
```"""
SECRET = {"API_TOKEN": "first-secret"}
WRITTEN = "listen 80; # $host\npassword first-secret;\n"


@pytest.fixture
def plan(write, box):
    box.env |= SECRET
    return write(inputs(("PORT", "free-text", "`80`"), ("API_TOKEN", "secret", "—")), CONFIG)


def test_it_is_its_own_observe_block_and_check(plan, box):
    plan.apply("--yes")
    file = box.cwd / "conf/site.conf"
    assert (file.read_text(), file.stat().st_mode & 0o777, plan.results) == (
        WRITTEN,
        0o600,
        {"Configure": "PASS"},
    )
    assert "nothing needed doing" in plan.apply().stdout
    for spoil in (lambda: file.chmod(0o644), lambda: file.write_text("edited"), file.unlink):
        spoil()
        plan.verify(code=1)
        plan.apply("--yes")
        plan.verify()
    assert [path.name for path in file.parent.iterdir()] == ["site.conf"]
    plan.teardown("--approve", "teardown")
    assert not file.exists() and not plan.left_behind


def test_the_gate_and_a_dry_run_show_a_masked_diff(plan, box):
    plan.apply("--yes")
    for flags, code in [(["--dry-run"], 0), ([], 3)]:
        shown = plan.apply("--set", "PORT=81", *flags, code=code, env={"API_TOKEN": "second-secret"}).stdout
        assert "-listen 80;" in shown and "+listen 81;" in shown
        assert "-secret" not in shown + plan.text + plan.journal
    assert box.read("conf/site.conf") == WRITTEN


@pytest.mark.parametrize("before", ["theirs\n", WRITTEN], ids=["other text", "the same text"])
def test_a_file_that_was_there_is_found_and_backed_up_once(plan, box, before):
    box.write("conf/site.conf", before).chmod(0o600)
    plan.apply("--yes")
    plan.apply("--yes", "--set", "PORT=81")
    assert plan.claims == {"1": "found"}
    plan.teardown("--yes", "--approve", "unsure")
    assert plan.has("conf/site.conf")
    assert [path.read_text() for path in box.cwd.glob("conf/site.conf.*~")] == [before]


def test_an_unset_variable_is_an_error_and_writes_nothing(plan):
    plan.edit("${PORT}", "${NOPE}")
    assert "NOPE" in plan.apply("--yes", code=None).stderr
    assert not plan.has("conf") and plan.state.status != "live"


def test_text_stays_text_and_a_symlink_and_its_mode_are_kept(write, box):
    text = "$(touch owned) `touch owned` ${HOME} \\n '\"%s é\n\n  trailing  \n"
    box.write("real", "old").chmod(0o755)
    (box.cwd / "-link").symlink_to("real")
    plan = write("## 0. V", sh("set -x"), "## 1. A", f"```sh write=-link\n{text}```")
    plan.apply()
    assert (box.read("real"), (box.cwd / "real").stat().st_mode & 0o777) == (text, 0o755)
    assert (box.cwd / "-link").is_symlink() and not plan.has("owned")


def test_a_command_beside_it_runs_again_until_it_has_passed(write, box):
    plan = write("## 1. A", "```text write=file\none\n```", sh("echo reload >>did; test ! -e broken"))
    box.write("broken", "")
    plan.apply(code=1)
    (box.cwd / "broken").unlink()
    plan.apply()
    plan.apply()
    assert plan.did == ["reload"] * 2


def test_a_found_files_own_secrets_stay_out_of_the_diff(write, box):
    settings = ["DB_PASSWORD=hunter2", "  api-key: hunter3", '{"user": "a", "secret": "hunter4"}']
    settings += ["requirepass hunter5", "<password>hunter6</password>"]
    (box.cwd / "app.conf").write_text("\n".join(["port = 80", "token_file = /etc/t", *settings, ""]))
    plan = write("## 1. Configure 🔴", "```ini write=app.conf\nport = 81\n```")
    shown = plan.apply(code=3).output
    assert "-port = 80" in shown and "-token_file = /etc/t" in shown and "-DB_PASSWORD=•••" in shown
    assert "hunter" not in shown + plan.text + plan.journal


def test_a_file_under_a_path_that_was_edited_is_named_at_teardown(plan, box):
    plan.apply("--yes")
    plan.path.write_text(plan.text.replace("conf/site.conf", "conf/new.conf", 2))
    plan.apply("--yes")
    assert "file=conf/site.conf" in plan.teardown("--yes").output and len(plan.left_behind) == 1


@pytest.mark.parametrize(("undo", "code"), [("rm app.conf", 3), ("echo stop", 0)])
def test_a_teardown_that_names_a_found_file_is_unsure(write, box, undo, code):
    (box.cwd / "app.conf").write_text("theirs")
    plan = write("## 1. Configure 🟡", "```ini write=app.conf\nours\n```", "## Teardown", sh(undo))
    plan.apply()
    plan.teardown("--approve", "teardown", code=code)
    assert (box.cwd / "app.conf").exists()
