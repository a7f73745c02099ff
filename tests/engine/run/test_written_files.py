import getpass
import os
from pathlib import Path

import pytest

from tests.engine.writing import inputs, sh, verify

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


def backups(box):
    return [path.read_text() for path in box.home.glob("**/director/backups/*")]


@pytest.fixture
def plan(write, box):
    box.env |= SECRET
    return write(inputs(("PORT", "free-text", "`80`"), ("API_TOKEN", "secret", "—")), CONFIG)


@pytest.mark.slow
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
        assert "listen 80;" not in shown and "+listen 81;" in shown
        assert "-secret" not in shown + plan.text + plan.journal
    assert box.read("conf/site.conf") == WRITTEN


@pytest.mark.parametrize("before", ["theirs\n", WRITTEN], ids=["other text", "the same text"])
@pytest.mark.slow
def test_a_file_that_was_there_is_found_and_backed_up(plan, box, before):
    box.write("conf/site.conf", before).chmod(0o600)
    plan.apply("--yes")
    plan.apply("--yes", "--set", "PORT=81")
    assert plan.claims == {"1": "found"}
    plan.teardown("--yes", "--approve", "unsure")
    assert plan.has("conf/site.conf")
    assert before in backups(box) and [path.name for path in box.cwd.glob("conf/*")] == ["site.conf"]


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


@pytest.mark.slow
def test_a_file_under_a_path_that_was_edited_is_named_and_unsure(plan, box):
    plan.apply("--yes")
    plan.path.write_text(plan.text.replace("conf/site.conf", "conf/new.conf", 2))
    plan.apply("--yes")
    assert "file=conf/site.conf" in plan.left_behind[0]
    plan.teardown("--yes", code=3)
    plan.teardown("--approve", "teardown,unsure")
    assert not (list(plan.box.cwd.glob("conf/*")) or plan.left_behind)


@pytest.mark.parametrize(("undo", "code"), [("rm app.conf", 3), ("echo stop", 0)])
def test_a_teardown_that_names_a_found_file_is_unsure(write, box, undo, code):
    (box.cwd / "app.conf").write_text("theirs")
    plan = write("## 1. Configure 🟡", "```ini write=app.conf\nours\n```", "## Teardown", sh(undo))
    plan.apply()
    plan.teardown("--approve", "teardown", code=code)
    assert (box.cwd / "app.conf").exists()


def file(info, text="new"):
    return f"```ini write={info}\n{text}\n```"


def test_a_hand_edit_is_shown_and_backed_up_in_a_private_folder(write, box):
    plan = write("## 1. A 🟡", file("app.conf"))
    plan.apply()
    for edit in ("first edit\n", "second edit\n"):
        box.write("app.conf", edit)
        assert f"-{edit}" in plan.apply().stdout
    assert sorted(backups(box)) == ["first edit\n", "second edit\n"]
    assert next(box.home.glob("**/director/backups")).stat().st_mode & 0o777 == 0o700


def test_a_diff_stays_out_of_the_plan_and_a_private_files_old_lines_out_of_everything(write, box):
    box.write("open.conf", "colour blue\n")
    box.write("closed.conf", "hunter2\n").chmod(0o600)
    plan = write("## 1. A 🔴", file("open.conf"), file("closed.conf"))
    shown = plan.apply(code=3).output
    assert "-colour blue" in shown and "colour blue" not in plan.text
    assert "-colour blue" in plan.approve("1", "--yes").stdout
    assert "hunter2" not in shown + plan.apply().output + plan.text + plan.journal


def test_validate_tries_the_new_text_first_and_a_failure_leaves_no_litter(write, box):
    box.write("app.conf", "good\n")
    checked = ' validate="grep -q good %s"'
    plan = write("## 1. A 🟡", file(f"app.conf{checked}"), "## 2. B 🟡", file(f"a/b/c{checked}"))
    for step in "12":
        assert "isn't valid" in plan.apply("--only", step, code=1).stderr
    assert sorted(path.name for path in box.cwd.iterdir()) == [".director", "app.conf", "plan.md"]
    assert (box.read("app.conf"), backups(box)) == ("good\n", [])
    plan.edit("\nnew\n", "\nalso good\n")
    plan.apply()


def test_a_new_file_with_a_secret_is_private_and_a_template_has_an_escape(write, box):
    plan = write(inputs(("API_TOKEN", "secret", "—")), "## 1. A", file("a template", "${API_TOKEN} $${HOME}"))
    plan.apply(env=SECRET)
    assert (box.read("a"), (box.cwd / "a").stat().st_mode & 0o777) == ("first-secret ${HOME}\n", 0o600)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_only_a_regular_file_is_written(write, box, make):
    make(box.cwd / "odd")
    assert "not a regular file" in write("## 1. A", file("odd")).apply(code=1).stderr


def test_a_tilde_and_a_name_is_that_users_home(write, box):
    user = getpass.getuser()
    from_home = os.path.relpath(box.cwd / "a", Path(f"~{user}").expanduser().resolve())
    write("## 1. A", file(f"~{user}/{from_home}")).apply()
    assert box.read("a") == "new\n"


@pytest.mark.real
def test_a_bind_mounted_file_is_written_in_place(write, box):
    for name in ("outer", "inner"):
        box.write(name, "old\n")
    write("## 1. A", file("inner"))
    box.run("unshare", "--mount", "sh", "-c", "mount --bind outer inner && director apply plan.md")
    assert box.read("outer") == "new\n"


@pytest.mark.slow
def test_a_rollback_puts_back_every_file_with_no_section_of_its_own(write, box):
    box.write("theirs.conf", "theirs\n").chmod(0o640)
    steps = "## 1. A 🟡", file("own.conf template", "${V}"), file("theirs.conf template", "${V}")
    plan = write(inputs(("V", "free-text", "`1`")), *steps, "## 2. Test", verify("grep -q 1 own.conf"))
    plan.apply()
    box.write("theirs.conf", "edited\n")
    for version in "23":
        plan.apply("--set", f"V={version}", code=1)
    plan.rollback("--yes")
    assert (box.read("own.conf"), box.read("theirs.conf"), plan.state.status) == (
        "1\n",
        "edited\n",
        "rolled-back",
    )
    assert (box.cwd / "theirs.conf").stat().st_mode & 0o777 == 0o640


def test_a_template_is_compared_using_the_values_that_it_was_written_with(write, box):
    steps = "## 1. A 🟡", sh("PORT=$((8000 + 1))"), file("a template", "${PORT}")
    plan = write(*steps, "## 2. Reload 🟡 (when §1 acts)", sh("echo reload >>did"))
    for verb in ("apply", "apply", "verify"):
        getattr(plan, verb)()
    assert plan.did == ["reload"]
    box.write("a", "edited")
    plan.verify(code=1)
    plan.apply()
    assert box.read("a") == "8001\n"
