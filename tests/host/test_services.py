import json
import os
import plistlib
import signal
import socket
import stat
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from click.testing import CliRunner

from director.cli.service import service as service_group
from director.host.errors import HostError
from director.host.services import logs
from director.host.services.record import Owner
from tests.rigs.cache import debian
from tests.rigs.managers import MODES, use_manager
from tests.rigs.sandbox import BIN, ROOT, Result, alive, free_port, wait_for

SLEEP = ("sleep", "600")
AWKWARD = ["a b", "100%h", "$HOME ${HOME}", "q\"uo'te", "back\\slash", ";", "two\nlines", "", "é<&>"]


@pytest.fixture(autouse=True)
def _quick(box):
    use_manager(box, "foreground")


def service(box, *args, **options):
    return box.run("director", "service", *args, **options)


def install(box, *command, mode="foreground", flags=(), **options):
    return service(box, "install", "demo", "--mode", mode, *flags, "--", *(command or SLEEP), **options)


def ask(box, *args, code=0, env=None):
    """A command that changes nothing, run in this process: a new interpreter is most of its cost."""
    with patch.dict(os.environ, box.env | (env or {}), clear=True), chdir(box.cwd):
        done = CliRunner().invoke(service_group, args)
    if isinstance(done.exception, HostError):
        result = Result(args, done.exception.exit_code, done.stdout, str(done.exception))
    else:
        assert isinstance(done.exception, SystemExit | None), done.exc_info
        result = Result(args, done.exit_code, done.stdout, done.stderr)
    assert code in (None, result.returncode), result.output
    return result


def check(box, *command, mode="foreground", code=0):
    return ask(box, "install", "demo", "--mode", mode, "--check", "--", *(command or SLEEP), code=code)


def status(box):
    return ask(box, "status", "demo", "--json", code=None).json()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.slow
def test_a_service_starts_as_defined_and_leaves_nothing(box, mode):
    use_manager(box, mode)
    folder = box.write("odd %h $x folder/director/__init__.py", "raise SystemExit('shadowed')").parents[1]
    report = "import json, os, sys, time; print(json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]))"
    command = ("python", "-u", "-c", f"{report}; time.sleep(600)", *AWKWARD)
    flags = ("--cwd", folder, "--env", f"ODD={'|'.join(AWKWARD)}")
    install(box, *command, mode=mode, flags=flags, env={"FROM_SHELL": "1"})

    first = status(box)
    log = Path(first["log"])
    arguments, cwd, env = json.loads(wait_for(lambda: log.read_text().splitlines()[1:])[0])
    assert (arguments, cwd, env["ODD"]) == (AWKWARD, str(folder), "|".join(AWKWARD))
    assert ("FROM_SHELL" in env) == (mode == "foreground")
    assert psutil.Process(first["pid"]).cmdline()[1] == "-u"
    assert first["command"][0] == str(BIN / "python")
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert stat.S_IMODE(log.parent.stat().st_mode) == 0o700

    again = install(box, *command, mode=mode, flags=flags)
    assert f"unchanged, running (pid {first['pid']}," in again.stdout

    service(box, "remove", "demo")
    assert [Path(file) for file in first["files"] if Path(file).exists()] == [log]
    assert not list(box.root.rglob("director-demo.service")) + list(box.root.rglob("*.enabled"))
    assert box.processes() == []


@pytest.mark.real
@pytest.mark.skipif(sys.platform != "linux", reason="systemd is part of Linux")
def test_real_systemd_reads_the_unit_as_it_was_meant(box):
    debian("systemd-analyze", "systemd")
    manager = use_manager(box, "systemd")
    folder = box.write("100%h odd /x", "").parent
    flags = ("--cwd", folder, "--env", 'A=5% "b" \\c')
    install(box, "sh", "-c", "sleep 600", "%h x", 'a"b', ";", mode="systemd", flags=flags)
    env = {"XDG_RUNTIME_DIR": str(manager), "SYSTEMD_LOG_LEVEL": "debug"}
    dump = box.run("systemd-analyze", "--user", "verify", status(box)["files"][-1], env=env).stdout
    assert f"WorkingDirectory: {folder}\n" in dump
    assert 'Environment: A=5% "b" \\c\n' in dump
    assert ' -c "sleep 600" "%h x" "a\\"b" ";"\n' in dump


@pytest.mark.slow
def test_a_change_restarts_and_a_new_mode_stops_the_old_copy_first(box):
    # A second copy would find the first one's marker, and fail the install.
    alone = ("sh", "-c", "mkdir held || exit; trap 'rmdir held; exit' TERM; sleep 600 & wait")
    pids = []
    for mode, flags in [("launchd", ()), ("launchd", ("--env", "A=1")), ("systemd", ()), ("foreground", ())]:
        use_manager(box, mode)
        install(box, *alone, mode=mode, flags=flags)
        pids.append(status(box)["pid"])
    assert [alive(pid) for pid in pids] == [False, False, False, True]
    assert not [*box.home.rglob("*.plist"), *box.home.rglob("*.service")]


@pytest.mark.parametrize("mode", ["launchd", "systemd"])
@pytest.mark.slow
def test_a_manager_restarts_a_crash_and_reports_what_a_reboot_does(box, mode):
    manager = use_manager(box, mode)
    assert "at login" in install(box, mode=mode).stdout
    first = status(box)
    os.kill(first["pid"], signal.SIGKILL)
    wait_for(lambda: status(box)["pid"] not in (None, first["pid"]))

    if mode == "systemd":
        assert "loginctl enable-linger" in first["boot_note"]
        (manager / "linger").touch()
        assert "at boot" in ask(box, "status", "demo", "--boot").stdout
        box.run("systemctl", "--user", "disable", "director-demo.service")
    else:
        assert plistlib.loads(Path(first["files"][-1]).read_bytes())["RunAtLoad"]
        box.run("launchctl", "disable", f"gui/{os.getuid()}/local.director.demo")
    assert "switched off" in ask(box, "status", "demo", "--boot", code=1).stdout
    assert "restarted" in install(box, mode=mode).stdout

    Path(first["files"][-1]).unlink()
    assert "changed or removed" in check(box, mode=mode, code=1).stdout


@pytest.mark.parametrize(
    ("mode", "file"),
    [
        ("launchd", "Library/LaunchAgents/local.director.demo.plist"),
        ("systemd", ".config/systemd/user/director-demo.service"),
    ],
)
@pytest.mark.slow
def test_a_strangers_service_file_stays_and_a_manager_that_says_little_will_do(box, mode, file):
    (use_manager(box, mode) / "plain").touch()
    theirs = box.write(box.home / file, "by hand")
    assert "no record of writing it" in install(box, mode=mode, code=1).stderr
    assert theirs.read_text() == "by hand"
    theirs.unlink()
    install(box, mode=mode)
    check(box, mode=mode)
    assert service(box, "exec", "--mode", mode, "--", "printenv", "HOME").stdout == f"{box.home}\n"


@pytest.mark.slow
def test_check_and_status_follow_the_process(box):
    assert check(box, code=1).stdout == "demo: not installed\n"
    install(box)
    check(box)
    assert "different command" in check(box, "sleep", "5", code=1).stdout
    pid = int(ask(box, "status", "demo", "--pid").stdout)
    assert ask(box, "status").stdout == f"demo: running (pid {pid}, foreground)\n"
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(pid))
    assert ask(box, "status", "demo", "--pid", code=1).stdout == ""
    assert "restarted, running" in service(box, "restart", "demo").stdout
    ask(box, "remove", "demo", "--check", code=1)


def test_a_reused_pid_is_neither_running_nor_killed(box):
    install(box)
    first = status(box)
    os.kill(first["pid"], signal.SIGKILL)
    stranger = box.start(*SLEEP)
    noted = Path(first["log"]).with_name("pid")
    noted.write_text(noted.read_text().replace(str(first["pid"]), str(stranger.pid), 1))
    assert not status(box)["running"]
    service(box, "remove", "demo")
    assert stranger.poll() is None


def test_remove_ends_the_workers_of_a_crashed_service_but_not_what_a_plan_started(box):
    script = """
import os, subprocess, time
quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
subprocess.Popen(["sleep", "600"], **quiet)
subprocess.Popen(["sleep", "600"], env={"HOME": os.environ["HOME"]}, **quiet)
subprocess.Popen(["sleep", "600"], start_new_session=True, **quiet)
subprocess.Popen(["sleep", "601"], start_new_session=True, env=os.environ | {"DIRECTOR_PLAN": "a"}, **quiet)
open("ready", "w").close()
time.sleep(600)"""
    install(box, "python", "-c", script)
    wait_for((box.cwd / "ready").exists)
    os.kill(status(box)["pid"], signal.SIGKILL)
    service(box, "remove", "demo", "--purge")
    assert [process.cmdline() for process in box.processes()] == [["sleep", "601"]]
    assert not list(box.home.rglob("log"))


@pytest.mark.parametrize("mode", ["launchd", "systemd"])
def test_dying_at_once_fails_the_install_with_the_last_lines(box, mode):
    use_manager(box, mode)
    failed = install(box, "sh", "-c", "echo no such config >&2; exit 3", mode=mode, code=1)
    assert "exited as soon as it started. Its last lines:\n  no such config\nNothing was" in failed.stderr
    assert box.processes() == []
    assert not [*box.home.rglob("*.plist"), *box.home.rglob("*.service"), *box.home.rglob("service.json")]


@pytest.mark.slow
def test_a_slow_death_is_caught_and_the_previous_definition_comes_back(box):
    install(box)
    slow = "import time\nwhile time.process_time() < 0.5: pass\nraise SystemExit('bad import')"
    failed = install(box, "python", "-c", slow, code=1)
    assert "bad import\nThe previous definition is running again." in failed.stderr
    check(box)


def test_a_taken_port_is_refused_and_never_counts_as_ours(box):
    port = free_port()
    server = ("director", "service", "serve-folder", ".", "--port", port)
    with socket.create_server(("127.0.0.1", port)):
        assert f"port {port} is taken" in install(box, *server, flags=["--port", port], code=1).stderr
    once = f"import socket, time\nwith socket.create_server(('127.0.0.1', {port})) as s:\n"
    once += "    import os\n    while not os.path.exists('close'): time.sleep(0.02)\ntime.sleep(600)"
    install(box, "python", "-c", once, flags=["--port", port])
    box.write("close", "")
    wait_for(lambda: not status(box)["running"])
    with socket.create_server(("127.0.0.1", port)):
        assert "not listening" in ask(box, "status", "demo", code=1).stdout


@pytest.mark.slow
def test_a_name_belongs_to_the_plan_that_installed_it(box):
    ours, theirs = ({"DIRECTOR_PLAN": str(box.write(name, ""))} for name in ("a/web.md", "b/web.md"))
    install(box, env=ours)
    assert f"belongs to the plan {ours['DIRECTOR_PLAN']}" in install(box, env=theirs, code=1).stderr
    install(box, code=1)
    ask(box, "status", "demo", env=theirs, code=1)
    service(box, "restart", "demo", env=theirs, code=1)
    assert "left alone" in service(box, "remove", "demo", "--purge", env=theirs).stdout
    Path(ours["DIRECTOR_PLAN"]).unlink()  # As if it had been moved to b/.
    assert "unchanged" in install(box, env=theirs).stdout
    assert status(box)["owner"] == theirs["DIRECTOR_PLAN"]


@pytest.mark.parametrize(
    ("change", "caller", "plan_id", "is_its_own"),
    [
        ("mv web.md site.md", "site.md", "", True),
        ("mv web.md site.md; echo '# Renamed' >site.md", "site.md", "id-1", True),
        ("mv web.md site.md; echo '# Web' >web.md", "site.md", "id-1", True),
        # One file under two spellings, as on a disk that ignores letter case.
        ("ln web.md WEB.md", "WEB.md", "", True),
        ("cp web.md copy.md", "copy.md", "id-1", False),
        ("mv web.md site.md; echo '# Other' >other.md", "other.md", "", False),
        ("mv web.md site.md; echo '# Web' >twin.md", "twin.md", "id-2", False),
    ],
)
def test_a_renamed_plan_is_recognised_and_no_other_is(box, change, caller, plan_id, is_its_own):
    owner = Owner(str(box.write("web.md", "# Web\nid-1\n")), "id-1", "Web")
    box.run("sh", "-c", change)
    with patch.dict(os.environ, {"DIRECTOR_PLAN": str(box.cwd / caller), "DIRECTOR_PLAN_ID": plan_id}):
        assert owner.is_now(Owner.calling(), "") == is_its_own


def test_a_renamed_plan_keeps_its_service(box):
    plan = box.write("web.md", "# Web\n")
    install(box, env={"DIRECTOR_PLAN": str(plan)})
    renamed = {"DIRECTOR_PLAN": str(plan.rename(plan.with_name("site.md")))}
    ask(box, "install", "demo", "--check", "--", *SLEEP, env=renamed)
    assert status(box)["owner"] == renamed["DIRECTOR_PLAN"]


@pytest.mark.parametrize("mode", ["launchd", "systemd"])
@pytest.mark.slow
def test_each_environment_has_its_own_service_of_a_name(box, mode):
    use_manager(box, mode)
    say = ("sh", "-c", 'echo "in [$DIRECTOR_ENV] $A"; exec sleep 600')
    install(box, *say, mode=mode)
    install(box, *say, mode=mode, flags=["--env", "A=1"], env={"DIRECTOR_ENV": "staging"})
    for arguments, said in [
        (("logs", "demo"), "in [] \n"),
        (("logs", "demo", "--env", "staging"), "in [staging] 1\n"),
        (("--env", "staging", "logs", "demo"), "in [staging] 1\n"),
        (("logs", "staging/demo"), "in [staging] 1\n"),
    ]:
        assert ask(box, *arguments).stdout.endswith(said)
    assert [each["name"] for each in ask(box, "status", "--json").json()] == ["demo", "staging/demo"]
    ask(box, "status", "demo", "--env", "production", code=1)
    service(box, "remove", "demo", "--env", "staging")
    assert ask(box, "status").stdout.startswith("demo: running")
    assert len([*box.home.rglob("*.plist"), *box.home.rglob("*.service")]) == 1


@pytest.mark.slow
def test_launchd_is_not_given_what_it_cannot_read_and_its_own_errors_are_shown(box):
    manager = use_manager(box, "launchd")
    folder = box.write(box.home / "Documents/site/index.html", "").parent
    refused = install(box, mode="launchd", flags=["--cwd", folder], code=1)
    assert f"read {folder.parent}, and its working folder is there" in refused.stderr
    assert not list(manager.glob("*.job"))
    (manager / "denied").touch()
    granted = {"DIRECTOR_FULL_DISK_ACCESS": "1"}
    failed = install(box, mode="launchd", flags=["--cwd", folder], env=granted, code=1)
    assert "launchd reports exit code 1, after:\n  Operation not permitted" in failed.stderr


def test_a_plist_as_the_first_release_wrote_it_needs_no_restart(box):
    use_manager(box, "launchd")
    install(box, mode="launchd")
    file = Path(status(box)["files"][-1])
    job = plistlib.loads(file.read_bytes())
    del job["StandardErrorPath"]
    file.write_bytes(plistlib.dumps(job))
    check(box, mode="launchd")


def test_the_log_is_bounded_and_can_be_followed(box):
    loud = f"yes 0123456789 | head -c {5 * logs.LIMIT}; echo; echo last; read x < gate; echo later; sleep 600"
    os.mkfifo(box.cwd / "gate")
    install(box, "sh", "-c", loud)
    wait_for(lambda: ask(box, "logs", "demo", "-n", "1").stdout == "last\n")
    files = [Path(line) for line in ask(box, "status", "demo", "--files").stdout.splitlines()]
    assert [file.name for file in files] == ["log", "log.1", "service.json"]
    assert all(file.stat().st_size <= logs.LIMIT for file in files)
    follower = box.start("director", "service", "logs", "demo", "-n", "1", "-f")
    assert follower.stdout.readline() == "last\n"
    box.write("gate", "\n")
    assert follower.stdout.readline() == "later\n"


def test_a_shim_is_replaced_by_the_interpreter_in_its_environment(box):
    shim = box.write("shims/python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    shim.chmod(0o755)
    install(
        box, "python3", "-c", "import time; time.sleep(600)", env={"PATH": f"{shim.parent}:{box.env['PATH']}"}
    )
    assert status(box)["command"][0] == sys.executable


@pytest.mark.parametrize(
    ("script", "cause"), [("#!/usr/bin/env director\n", "needs director"), ("#!/bin/sh\r\n", "CRLF")]
)
def test_a_command_that_cannot_start_there_is_never_loaded(box, script, cause):
    manager = use_manager(box, "launchd")
    box.write("serve", script).chmod(0o755)
    assert cause in install(box, "./serve", mode="launchd", code=1).stderr
    assert not list(manager.glob("*.job"))


@pytest.mark.slow
def test_exec_runs_in_the_managers_environment(box):
    use_manager(box, "systemd")
    has = ("--", "director", "secret", "has", "api-token")
    service(box, "exec", "--mode", "foreground", *has, env={"API_TOKEN": "only-in-this-shell"})
    service(box, "exec", "--mode", "systemd", *has, env={"API_TOKEN": "only-in-this-shell"}, code=1)
    install(box, mode="systemd", flags=["--env", "A=1", "--cwd", "/"])
    shown = service(box, "exec", "--like", "demo", "--", "sh", "-c", 'echo "$A $PWD $GREETING"')
    assert shown.stdout == "1 / it's here\n"


@pytest.mark.parametrize(
    ("mode", "cause"), [("launchd", "not logged in"), ("systemd", "no systemd user manager")]
)
def test_a_missing_manager_is_named_and_the_running_copy_is_kept(box, mode, cause):
    install(box)
    (use_manager(box, mode) / "absent").touch()
    assert cause in install(box, mode=mode, code=1).stderr
    assert status(box)["running"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("../up", "--", *SLEEP), "no service name"),
        (("demo", "--", "no-such-program"), "not on PATH"),
        (("demo", "--cwd", "nowhere", "--", *SLEEP), "does not exist"),
        (("demo", "--env", "JUST_A_NAME", "--", *SLEEP), "NAME=VALUE"),
        (("demo", "--env", "API_TOKEN=hunter2-hunter2", "--", *SLEEP), "looks like a secret"),
        (("demo", "--", "sleep", "--key=hunter2-hunter2"), "the value of $DB_PASSWORD"),
        (("demo", "--", "sleep", "xoxb-hunter2-hunter2"), "looks like a token"),
        (("demo", "--env", "MEMORY_RECORD_INGEST_KEY=hunter2", "--", *SLEEP), "looks like a secret"),
        (("demo", "--env", "DB=postgres://ada:hunter2@db/x", "--", *SLEEP), "or a password"),
        (("demo", "--", "sleep", "mrk_hunter2hunter2"), "looks like a token"),
        (("demo", "--", "sleep", "\x1b"), "control character"),
    ],
)
def test_bad_definitions_are_refused(box, arguments, cause):
    refused = ask(box, "install", *arguments, env={"DB_PASSWORD": "hunter2-hunter2"}, code=2)
    assert cause in refused.stderr
    assert "hunter2" not in refused.output


def test_the_stored_sample_opens_and_a_newer_format_is_refused(box):
    stored = Path(status(box)["log"]).with_name("service.json")
    stored.parent.mkdir(parents=True)
    sample = (ROOT / "tests/samples/service-1.json").read_text()
    stored.write_text(sample)
    found = status(box)
    assert (found["owner"], found["mode"], found["port"], found["cwd"]) == (
        "/srv/web.md",
        "foreground",
        8080,
        "/",
    )
    assert (found["command"][-1], found["env"]) == ("8080", {"DIRECTOR_SERVICE": "demo"})
    stored.write_text(sample.replace('"format": 1', '"format": 2'))
    assert "newer Director" in service(box, "remove", "demo", code=1).stderr
    stored.write_text(sample[:40])
    assert "damaged" in ask(box, "status", "demo", code=1).stderr


@pytest.mark.skipif(sys.platform != "darwin", reason="launchd is part of macOS")
def test_real_launchd_starts_restarts_and_forgets_a_service(box):
    name, port = f"test-{os.getpid()}", free_port()
    server = ("director", "service", "serve-folder", ".", "--port", port)
    target = f"gui/{os.getuid()}/local.director.{name}"
    try:
        service(box, "install", name, "--mode", "launchd", "--port", port, "--", *server)
        first = service(box, "status", name, "--pid").stdout
        assert f"pid = {first}" in box.run("launchctl", "print", target).stdout
        os.kill(int(first), signal.SIGKILL)
        wait_for(lambda: service(box, "status", name, "--pid", code=None).stdout not in ("", first))
        service(box, "restart", name)
        service(box, "remove", name)
        box.run("launchctl", "print", target, code=113)
    finally:
        subprocess.run(["launchctl", "bootout", target], capture_output=True)
