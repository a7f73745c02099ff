"""Neither a host's settings nor the user's ssh config changes a result. Most of these need real sshd."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from director.shell.shell import Job, Unreachable
from tests.engine.writing import sh, verify
from tests.rigs.sandbox import free_port
from tests.rigs.sshd import PASSWORD

real = pytest.mark.real

HARDENED = """declare -xr TMOUT=1
set -o noclobber -o allexport -o nounset; shopt -s failglob nocasematch; export SHELLOPTS BASHOPTS
echo 'readonly TMOUT=1; set -C' >|~/env
export BASH_ENV=~/env CDPATH=/ FUNCNEST=1 GLOBIGNORE='*' POSIXLY_CORRECT=1
cat() { :; }; rm() { :; }; export -f cat rm
"""


@pytest.mark.slow
def test_a_hardened_host_gives_the_same_results(chosen_bash, shells, run, box):
    program = box.write(
        "../ssh", f'#!/bin/bash\nfor last; do :; done\ncd; mkdir usr\n{HARDENED}eval "$last"\n'
    )
    program.chmod(0o755)
    box.env["DIRECTOR_SSH"] = str(program)
    here = shells.open()
    host = here.on_host("h1")
    result, output = run(host, "(sleep 1.3; echo ERROR) | while read -r line; do echo $line; done")
    assert (result.exit_code, output) == (0, "ERROR\n")
    code = "cd usr; echo a >f; echo b >f; f() { g; }; g() { cat *; }; f\n"
    code += "[[ a != A ]]; bash -c 'false; echo none*'"
    assert run(host, code)[1] == "b\nnone*\n"
    here.close()
    assert not (box.home / ".director-runs").exists()


@real
def test_tmout_on_a_real_host_costs_no_output(fleet, shells, run):
    (fleet.home("h1") / ".bashrc").write_text("declare -xr TMOUT=1\n")
    host = shells.open().on_host("h1")
    for options in ({}, {"sudo": True}, {"tty": True, "attended": False}):
        assert run(host, "sleep 1.3; echo ERROR", **options)[1].strip() == "ERROR", options


@real
def test_the_end_of_a_run_ends_nobody_elses_session(fleet, shells, run):
    with fleet.configured(f"ControlMaster auto\nControlPath {fleet.root}/shared-%n\n"):
        first, second = shells.open(), shells.open()
        first.on_host("h1").start()
        command = [*fleet.ssh.split(), "h1", "echo in; read -r line; echo $line"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as person:
            assert person.stdout.readline() == b"in\n"
            first.close()
            # A connection that is shared already is used, until a new login is asked for.
            logins, host = fleet.logins("h1"), second.on_host("h1")
            assert (run(host, "A=1")[0].exit_code, fleet.logins("h1")) == (0, logins)
            host.log_in_afresh()
            assert (run(host, "echo $A")[1], fleet.logins("h1")) == ("1\n", logins + 1)
            assert person.communicate(b"alive\n")[0] == b"alive\n"


@real
def test_a_forward_breaks_neither_a_terminal_nor_a_second_host(fleet, shells, run):
    forward = (
        f"LocalForward 127.0.0.1:{free_port()} 127.0.0.1:{fleet.ports['h1']}\nExitOnForwardFailure yes\n"
    )
    with fleet.configured(forward):
        here = shells.open()
        for name in fleet.hosts:
            assert "/dev/" in run(here.on_host(name), "tty", tty=True, attended=False)[1]


@real
@pytest.mark.parametrize("name", ["h1", "behind"])
def test_a_verbose_ssh_corrupts_no_value(fleet, shells, run, box, name):
    box.env["DIRECTOR_SSH"] += " -vvv"
    with fleet.configured(f"Host behind\n  Port {fleet.ports['h2']}\n  ProxyJump h1\n"):
        here = shells.open()
        host = here.on_host(name)
        run(host, "BIG=$(seq 50000)")
        assert host.values["BIG"] == "\n".join(map(str, range(1, 50001)))
        assert run(host, "echo a", tty=True, attended=False)[1] == "a\r\n"
        lost = run(here.on_host("down"), "true")[0].lost
        assert ("Connection refused" in lost, "debug" in lost) == (True, False)


@real
def test_thirty_hosts_at_once_get_through_one_jump_host(fleet, shells, run):
    with fleet.configured(f"Host n*\n  Port {fleet.ports['h2']}\n  ProxyJump h1\n"):
        here = shells.open()
        hosts = [here.on_host(f"n{number}") for number in range(30)]
        with ThreadPoolExecutor(30) as pool:
            assert [result.lost for result, _ in pool.map(lambda host: run(host, "true"), hosts)] == [""] * 30


def test_a_login_that_a_busy_server_drops_is_made_again(pretend_ssh, shells, run, box):
    busy = "[ -e ~/tried ] || { touch ~/tried; echo kex_exchange_identification: closed >&2; exit 255; }\n"
    program = box.root / "ssh"
    program.write_text(program.read_text().replace("for last", busy + "for last"))
    assert run(shells.open().on_host("h1"), "echo in")[1] == "in\n"


@real
def test_after_a_restart_a_new_login_has_the_hosts_variables(fleet, shells, run, box):
    with fleet.agent(box.env), fleet.configured("ForwardAgent yes\n"):
        host = shells.open().on_host("h1")
        run(host, "A=kept; export B=exported; f() { echo $1 | cat; }")
        socket = host.values["SSH_AUTH_SOCK"]

        def cut_the_power(output):
            if output.endswith(b"\n"):
                fleet.stop("h1")

        result = host.run(Job("A=unreported; echo going; sleep 100", on_output=cut_the_power, receipt="key"))
        assert (result.started, bool(result.lost)) == (True, True)
        with pytest.raises(Unreachable, match="refused"):
            host.log_in_afresh()
        restart = threading.Timer(1, fleet.start, ["h1"])
        restart.start()
        host.log_in_afresh(30)
        restart.join()
        assert run(host, "f $A; sh -c 'echo $B'; ssh-add -l | grep -c ED25519")[1] == "kept\nexported\n1\n"
        assert host.values["SSH_AUTH_SOCK"] != socket


@real
def test_a_sudo_block_is_sent_only_the_secrets_that_it_can_reach(fleet, shells, run):
    host = shells.open().on_host("logged@h1")
    host.assign(
        {"API_TOKEN": "token-value", "URL": "x:token-value@db", "PHRASE": "asked-value", "A": "plain"}
    )
    host.assign({"DB_PASSWORD": "exported-value"}, export=True)
    run(host, "login() { echo $API_TOKEN; }")

    def logged():
        text = "".join(path.read_text() for path in fleet.srv("h1").rglob("stdin"))
        return [
            word
            for word in ("plain", "token", "asked", "exported")
            if f"{word}-value" in text or f"'{word}'" in text
        ]

    options = {"sudo": True, "secrets": ("asked-value",), "receipt": "key", "keep": ("ID",)}
    assert run(host, "touch /srv/made; ID=1", **options)[0].exit_code == 0
    assert logged() == ["plain"]
    assert run(host, "sh -c 'env | grep -c exported-val'", **options)[1] == "1\n"
    assert logged() == ["plain", "exported"]
    assert run(host, "login", **options)[1] == "token-value\n"
    assert logged() == ["plain", "token", "exported"]
    assert run(host, "echo $URL $PHRASE")[1] == "x:token-value@db asked-value\n"


@real
def test_a_password_that_sudo_refuses_is_tried_on_no_other_host(fleet, write, box):
    plan = write(
        "## 1. Root (hosts: pw@h1 pw@h2)", sh("touch /srv/made", "sudo"), verify("test -e /srv/made")
    )
    assert "sudo refused the password" in plan.apply(code=None, env={"SUDO_PASSWORD": "wrong-one"}).output
    logs = [fleet.srv(host) / "sudo.log" for host in fleet.hosts]
    assert sum(log.read_text().count("incorrect password") for log in logs if log.exists()) == 1
    plan.apply(env={"SUDO_PASSWORD": PASSWORD})
    assert all((fleet.srv(host) / "made").exists() for host in fleet.hosts)
