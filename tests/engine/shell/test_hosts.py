"""A host's shell. Most of these need real sshd."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from director.shell import ssh
from director.shell.shell import Job, Receipt, Unreachable
from tests.rigs.sandbox import wait_for
from tests.rigs.sshd import LOGIN_SHELLS, PASSWORD

real = pytest.mark.real


def test_a_host_sees_the_plans_state_under_its_own(bash, pretend_ssh, shells, run, box):
    box.env["PORT"] = "8080"
    with (box.root / "ssh").open("r+") as program:
        text = program.read().replace("cd;", "cd; unset PORT USER;")
        program.seek(0)
        program.write(text)
    here = shells.open()
    one, two = here.on_host("one"), here.on_host("two")
    run(here, "PORT=${PORT:-80}; A=plan; L=(a 'b c'); f() { echo first; }; PATH=/only/here:$PATH")
    show = "echo $DIRECTOR_HOST $PORT $A ${L[1]} $(f) ${USER-none} ${PWD##*/}; eval :; [[ $PATH != /only/* ]]"
    assert run(one, f"A=own; {show}")[1] == "one 8080 own b c first none home\n"
    run(here, "A=later; L[1]=d; f() { echo second; }")
    assert run(one, show)[1] == "one 8080 own d second none home\n"
    assert run(two, show) == (run(two, show)[0]._replace(exit_code=0), "two 8080 later d second none home\n")
    assert run(one, "B=$A-$USER-${PWD##*/}-${PATH%%:*}; PATH=/x", local=True)[0].exit_code == 0
    assert run(one, "echo $B | cat")[1] == "own-tester-work-/only/here\n"
    assert ("B" in two.values, "B" in here.values, one.defines("f()")) == (False, False, True)


@real
@pytest.mark.parametrize("user", ["noisy", *LOGIN_SHELLS])
def test_any_login_shell_gives_clean_output_over_one_connection_and_leaves_nothing(fleet, shells, run, user):
    logins = fleet.logins("h1")
    here = shells.open()
    host = here.on_host(f"{user}@h1")
    assert run(host, "A=1; echo $USER; echo error >&2", receipt="key")[1] == f"{user}\nerror\n"
    assert run(host, "echo $A $(id -u) | cat", sudo=True)[1] == "1 0\n"
    here.close()
    assert (fleet.logins("h1") - logins, fleet.files(f"{user}@h1")) == (1, [])
    wait_for(lambda: not fleet.processes("h1"), timeout=10)


@real
def test_a_host_that_cannot_be_reached_is_unknown(fleet, shells, run):
    host = shells.open().on_host("down")
    result, _ = run(host, "true")
    assert (result.started, result.exit_code != 0, "Connection refused" in result.lost) == (False, True, True)
    with pytest.raises(Unreachable, match="can't reach down"):
        host.collect("key")


@real
def test_sudo_with_and_without_a_password(fleet, shells, run):
    here = shells.open()
    run(here, "A=plan; f() { id -un; }")
    host = here.on_host("pw@h1")
    for password in (None, "wrong-password"):
        result, _ = run(host, "touch ran", sudo=True, sudo_password=password, receipt="key")
        assert (result.needs_password, result.started, (fleet.home("pw@h1") / "ran").exists()) == (
            True,
            False,
            False,
        )
    code = "echo $A $(f) $HOME ${PWD##*/}; cat; B=$(f); eval :; nosuch"
    result, output = run(host, code, sudo=True, sudo_password=PASSWORD)
    assert (result.exit_code, output) == (
        127,
        "plan root /home/root pw\nbash: line 1: nosuch: command not found\n",
    )
    assert run(host, "echo $B $HOME $USER")[1] == "root /home/pw pw\n"
    result, output = run(here.on_host("plain@h1"), "true", sudo=True, sudo_password=PASSWORD)
    assert (result.exit_code, result.needs_password, "plain" in output) == (126, False, True)


@real
@pytest.mark.parametrize("how", ["plain", "as root", "sudo inside"])
@pytest.mark.parametrize("stop", ["timeout", "cancel"])
def test_timeouts_and_ctrl_c_end_the_remote_processes(fleet, shells, how, stop):
    host = shells.open().on_host("h1")
    code = f"sleep 101 & (sleep 0.2; echo ready) & {'sudo' * (how == 'sudo inside')} sleep 102"
    job = Job(code, 0.7, sudo=how == "as root")
    if stop == "cancel":
        job = job._replace(timeout=None, on_output=lambda _: shells.cancel.signals or shells.cancel.trip())
    result = host.run(job)
    assert (result.timed_out, result.interrupted) == (stop == "timeout", stop == "cancel")
    assert not [line for line in fleet.processes("h1") if "sleep" in line]


@real
def test_no_secret_is_in_an_argument_or_on_the_hosts_disk(fleet, shells):
    secret, seen = "the-secret-value", []

    def look(_):
        seen.extend(" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
        seen.extend(path.read_text() for path in fleet.files("pw@h1") if path.is_file())

    host = shells.open().on_host("pw@h1")
    host.assign({"TOKEN": secret}, export=True)
    job = Job(
        "URL=x/$TOKEN ID=kept-value; echo; sleep 0.3",
        on_output=look,
        receipt="key",
        keep=("URL", "ID"),
        secrets=(secret,),
    )
    for sudo in (True, False):
        assert host.run(job._replace(sudo=sudo, sudo_password=PASSWORD)).exit_code == 0
    look(b"")
    assert [any(word in text for text in seen) for word in (secret, PASSWORD, "kept-value")] == [
        False,
        False,
        True,
    ]


@real
@pytest.mark.parametrize("fault", ["cut", "silence"])
def test_after_a_lost_connection_the_block_finishes_under_the_lock(fleet, shells, run, monkeypatch, fault):
    monkeypatch.setattr(ssh, "LEASE", 3)
    home = fleet.home("h1")
    with fleet.cable("h1") as cable:
        here = shells.open()
        code = "echo go; while [ ! -e go ]; do echo noise; sleep 0.05; done; head -c 9000000 /dev/zero; ID=7"
        job = Job(code, on_output=lambda _: getattr(cable, fault)(), receipt="key", keep=("ID",))
        result = here.on_host("h1").run(job)
        assert (result.started, result.exit_code != 0, bool(result.lost)) == (True, True, True)
        here.close()

        here = shells.open()
        with ThreadPoolExecutor() as pool:
            receipt = pool.submit(here.on_host("h1").collect, "key")
            time.sleep(1)
            waited = not receipt.done()
            (home / "go").touch()
            assert (waited, receipt.result()) == (True, Receipt(True, 0, False, {"ID": "7"}))
        here.close()
    wait_for(lambda: not fleet.processes("h1"), timeout=10)
    assert fleet.files("h1") == [home / "go"]


@real
def test_a_block_as_root_obeys_its_timeout_with_the_connection_gone(fleet, shells):
    with fleet.cable("h1") as cable:
        host = shells.open().on_host("h1")
        job = Job(
            "ID=1; echo go; sleep 100", 1, lambda _: cable.cut(), sudo=True, receipt="key", keep=("ID",)
        )
        assert host.run(job).lost
        receipt = host.collect("key")
    assert (receipt.timed_out, receipt.values, "sleep 100" in fleet.processes("h1")) == (
        True,
        {"ID": "1"},
        False,
    )


@real
def test_a_connection_lost_between_blocks_is_made_again(fleet, shells, run):
    host = shells.open().on_host("h1")
    run(host, "A=1")
    fleet.stop("h1")
    fleet.start("h1")
    assert run(host, "echo $A")[1] == "1\n"


@real
def test_a_second_run_is_refused_while_the_first_holds_the_host(fleet, shells, run, monkeypatch):
    monkeypatch.setattr(ssh, "LEASE", 2)
    shells.open().on_host("h1").start()
    assert "locked by another run" in run(shells.open().on_host("h1"), "touch ran")[0].lost
    assert not (fleet.home("h1") / "ran").exists()


@real
def test_background_work_stays_and_does_not_hold_the_run_open(fleet, shells, run):
    here = shells.open()
    run(here.on_host("h1"), "nohup sleep 100 >/dev/null 2>&1 &")
    here.close()
    wait_for(lambda: fleet.processes("h1") == ["sleep 100"], timeout=10)
    assert fleet.files("h1") == []


def test_a_block_that_deletes_the_hosts_folder_costs_no_later_block(chosen_bash, pretend_ssh, shells, run):
    host = shells.open().on_host("h1")
    assert run(host, "A=1; rm -r ~/.director-runs", receipt="key")[0].exit_code == 0
    wait_for(lambda: run(host, "echo $A")[1] == "1\n", timeout=10)
