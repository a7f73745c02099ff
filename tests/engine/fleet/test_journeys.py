"""Steps on hosts, through the commands and real sshd. tests/engine/shell has the transport's own tests."""

import signal

import pytest

from tests.engine.writing import exit_code, inputs, observe, sh, verify
from tests.rigs.sandbox import wait_for
from tests.rigs.sshd import PASSWORD

real = pytest.mark.real
WEB = inputs(("WEB", "free-text", "`h1 h2`"))
HOLD = "touch began; while [ -e hold ]; do sleep 0.05; done"


def did(fleet, host):
    log = fleet.home(host) / "did"
    return log.read_text().split() if log.exists() else []


def by_host(box, plan):
    return {row["host"]: row["result"] for row in box.state(plan.name)["checks"] if row.get("host")}


def assert_nothing_is_left(fleet, *hosts):
    wait_for(lambda: not any(map(fleet.processes, hosts)), "the hosts' processes to end", 15)
    assert not [
        path
        for host in hosts
        for path in fleet.files(host)
        if "director" in str(path.relative_to(fleet.root))
    ]


@pytest.mark.parametrize(("hosts", "why"), [(" ", "is empty"), ("h1 -oProxyCommand=x", "begins with `-`")])
def test_a_bad_list_of_hosts_is_refused_before_ssh_is_run(write, box, hosts, why):
    box.env["DIRECTOR_SSH"] = f"touch {box.cwd}/ran --"
    plan = write("## 0. V", sh(f"WEB='{hosts}'"), "## 1. A (hosts: $WEB)", sh("true"))
    assert why in plan.apply(code=2).stderr
    assert not (box.cwd / "ran").exists()


@real
def test_claims_values_and_undos_are_per_host_also_for_one_that_left_the_list(fleet, write, box):
    hosts = "noisy@h1 fish@h2 tcsh@h3"
    box.write("hosts.txt", hosts.replace(" ", "\n"))
    (fleet.home("fish@h2") / "thing").touch()
    plan = write(
        "## 0. V",
        sh('WEB=$(cat hosts.txt); note() { echo "$@" >>"$HOME/did"; }'),
        "## 1. Make 🟢 (hosts: $WEB)",
        observe('test -e "$HOME/thing"'),
        sh("touch thing; ID=id-${DIRECTOR_HOST#*@}; note made"),
        verify("test -e thing"),
        "> → Live State: `id` = `$ID`.",
        "## Teardown",
        "### Remove (undoes §1)",
        sh("rm thing; note removed $ID"),
    )
    logins = {host: fleet.logins(host) for host in fleet.hosts}
    assert plan.apply().stderr == ""
    assert [fleet.logins(host) - count for host, count in logins.items()] == [1, 1, 1, 0]
    assert plan.state.realized == {"id@noisy@h1": "id-h1", "id@tcsh@h3": "id-h3"}
    assert by_host(box, plan) == dict.fromkeys(hosts.split(), "PASS")

    box.write("hosts.txt", "noisy@h1 fish@h2")
    plan.teardown("--yes")
    assert [did(fleet, host) for host in hosts.split()] == [
        ["made", "removed", "id-h1"],
        [],
        ["made", "removed", "id-h3"],
    ]
    assert (fleet.home("fish@h2") / "thing").exists()
    assert_nothing_is_left(fleet, *hosts.split())


@real
def test_a_host_that_is_down_is_never_a_pass_and_never_gone(fleet, write, box):
    plan = write(
        WEB,
        "## 1. Make 🟢 (hosts: $WEB)",
        observe("test -e $HOME/thing"),
        sh("touch thing; echo made >>did"),
        verify("test -e $HOME/thing"),
        "## Teardown",
        "### Remove (undoes §1)",
        sh("rm thing"),
    )
    plan.apply()
    fleet.stop("h2")
    assert "can't reach h2" in plan.verify(code=1).stderr
    assert (plan.state.status, by_host(box, plan)["h2"] != "PASS") == ("live", True)
    assert plan.state.checks[0].observed == "1 of 2 PASS; not checked: h2"
    assert "not checked: h2" in plan.verify("--limit", "h1").stdout
    assert "can't reach h2" in plan.apply(code=1).stderr
    plan.teardown("--yes", code=1)
    assert (plan.state.status != "gone", (fleet.home("h1") / "thing").exists()) == (True, False)

    fleet.start("h2")
    assert plan.teardown("--yes").stderr == ""
    assert (plan.state.status, (fleet.home("h2") / "thing").exists(), did(fleet, "h2")) == (
        "gone",
        False,
        ["made"],
    )


@real
def test_a_host_that_is_gone_for_good_does_not_keep_the_rest_up(fleet, write):
    plan = write(
        "## 1. Here 🟢",
        observe("test -e here"),
        sh("touch here"),
        "## 2. There 🟢 (hosts: h1 h2)",
        observe("test -e there"),
        sh("touch there"),
        "## Teardown",
        "### There (undoes §2)",
        sh("rm there"),
        "### Here (undoes §1)",
        sh("rm here"),
    )
    plan.apply()
    fleet.stop("h2")
    plan.teardown("--yes", "--limit", "h1")
    assert (plan.has("here"), (fleet.home("h1") / "there").exists()) == (True, False)
    assert "not checked: h2" in plan.teardown("--yes", "--limit", "h1", "--force").stdout
    assert (plan.has("here"), plan.state.status) == (False, "partial")
    plan.reset("--force")
    assert plan.state.status == "not-created"


@real
def test_forks_and_a_percentage_bound_how_many_hosts_act_at_once(fleet, write, box):
    both = sh("echo in >>did; sleep 0.4; echo out >>did", "local")
    plan = write(WEB, "## 1. A 🟢 (hosts: $WEB)", both, "## 2. B 🟢 (hosts: $WEB, batch: 25%)", both)
    plan.apply("--set", "WEB=h1 h2 h3 h4", "--forks", "2")
    at_once = [plan.did[: index + 1].count("in") - plan.did[: index + 1].count("out") for index in range(16)]
    assert (max(at_once[:8]), max(at_once[8:])) == (2, 1)


@real
@pytest.mark.parametrize("fault", ["kill -9", "cut"])
def test_a_roll_that_is_cut_off_resumes_and_acts_once_on_each_host(fleet, write, fault):
    plan = write(
        WEB,
        "## 1. Roll 🟢 (hosts: $WEB, batch: 1)",
        sh(f"{HOLD}; ID=on-$DIRECTOR_HOST; echo acted >>did"),
        verify("test -e did"),
        "> → Live State: `id` = `$ID`.",
    )
    (hold := fleet.home("h2") / "hold").touch()
    with fleet.cable("h2") as cable:
        running = plan.start("apply", "--set", "WEB=h1 h2 h3")
        wait_for((fleet.home("h2") / "began").exists)
        running.kill() if fault == "kill -9" else cable.cut()
        assert running.wait() == (-9 if fault == "kill -9" else 1)
    assert [did(fleet, host) for host in fleet.hosts[:3]] == [["acted"], [], []]

    logins = fleet.logins("h2")
    again = plan.start("apply")
    wait_for(lambda: fleet.logins("h2") > logins)
    hold.unlink()
    output = again.communicate()[0]
    assert (again.returncode, "twice" in output, "ended on h2" in output) == (0, False, True), output
    assert [did(fleet, host) for host in fleet.hosts[:3]] == [["acted"]] * 3
    assert plan.state.realized["id@h2"] == "on-h2"
    assert_nothing_is_left(fleet, "h2", "h3")


@real
def test_a_host_that_dies_in_a_step_makes_repeating_it_a_gate(fleet, write):
    plan = write(WEB, "## 1. A 🟢 (hosts: $WEB)", sh(f"echo acted >>did; {HOLD}"))
    (hold := fleet.home("h2") / "hold").touch()
    running = plan.start("apply")
    wait_for((fleet.home("h2") / "began").exists)
    fleet.stop("h2")
    assert running.wait() == 1
    hold.unlink()
    fleet.start("h2")
    assert "may act twice" in plan.apply(code=3).stdout
    plan.apply("--approve", "1")
    assert (did(fleet, "h1"), did(fleet, "h2")) == (["acted"], ["acted"] * 2)
    assert_nothing_is_left(fleet, "h1", "h2")


@real
def test_ctrl_c_ends_the_remote_processes_and_starts_no_further_host(fleet, write):
    plan = write(WEB, "## 1. A (hosts: $WEB)", sh(f"sleep 100 & {HOLD}"))
    for host in fleet.hosts:
        (fleet.home(host) / "hold").touch()
    running = plan.start("apply", "--set", "WEB=h1 h2 h3", "--forks", "2")
    wait_for(lambda: all((fleet.home(host) / "began").exists() for host in ("h1", "h2")))
    running.send_signal(signal.SIGINT)
    assert (running.wait(), (fleet.home("h3") / "began").exists()) == (130, False)
    assert_nothing_is_left(fleet, "h1", "h2", "h3")


@real
def test_the_sudo_password_is_asked_once_or_stored_and_identical_output_is_folded(fleet, write, box):
    plan = write(WEB, "## 1. A 🟡 (hosts: $WEB)", sh("id -un; sleep 1.2", "sudo"), sh("id -un >did", "sudo"))
    flags = ("--set", "WEB=pw@h1 pw@h2 h3")
    assert "sudo needs a password" in plan.apply(*flags, "--limit", "pw@h1", code=1).stderr
    terminal = plan.terminal("apply", *flags)
    terminal.expect("password for sudo")
    terminal.sendline(PASSWORD)
    terminal.expect("hosts done; waiting for")
    assert exit_code(terminal) == 0
    assert "pw@h2, h3:" in terminal.before and "password for" not in terminal.before

    box.run("director", "secret", "set", "sudo-password", "--stdin", stdin=PASSWORD)
    (fleet.home("pw@h1") / "did").unlink()
    plan.apply("--redo", "1", "--limit", "pw@h1")
    assert (did(fleet, "pw@h1"), PASSWORD in plan.text + plan.journal) == (["root"], False)


@real
def test_a_host_keeps_only_the_results_that_a_record_still_lacks(fleet, write, box):
    steps = ("## 1. A 🟢 (hosts: h1)", sh(f"echo acted >>did; {HOLD}"), "## 2. B", sh(HOLD))
    plan, namesake = write(*steps), write("## 1. A (hosts: h1)", sh("true"), name="other/plan.md")

    def kill_in(folder):
        (folder / "hold").touch()
        running = plan.start("apply")
        wait_for((folder / "began").exists)
        running.kill()
        running.wait()
        (folder / "hold").unlink()
        wait_for(lambda: not fleet.processes("h1"))

    kill_in(fleet.home("h1"))
    namesake.apply()
    plan.apply("--dry-run")
    kill_in(box.cwd)
    plan.edit("## 2. B", f"{verify('true')}\n\n## 2. B")
    assert ("twice" in plan.apply().output, did(fleet, "h1")) == (False, ["acted"])
    assert_nothing_is_left(fleet, "h1")


@real
def test_hosts_take_turns_at_the_keyboard_and_a_task_is_shown_once(fleet, write):
    plan = write(
        WEB,
        "## 1. Ask 🟢 (hosts: $WEB)",
        sh('read -rp "Name for $DIRECTOR_HOST: " NAME', "tty"),
        "> → Live State: `name` = `$NAME`.",
        "## 2. Cable ✉ (hosts: $WEB)",
        "Plug it in.",
    )
    terminal = plan.terminal("apply", "--set", "WEB=h1 fish@h2", "--confirm", "2")
    for _ in range(2):
        terminal.expect(r"Name for (\S+): ")
        assert "\n" not in terminal.before.replace("\r\n", "")
        terminal.sendline(terminal.match[1].upper())
    assert (exit_code(terminal), terminal.before.count("Plug it in.")) == (0, 1)
    assert plan.state.realized == {"name@h1": "H1", "name@fish@h2": "FISH@H2"}


@real
def test_the_users_ssh_config_gives_jump_hosts_and_host_key_checks(fleet, write, box):
    port = fleet.ports["h2"]
    config = f"Host inner\nPort {port}\nProxyJump h1\nHost stranger\nPort {port}\nHostKeyAlias unknown\n"
    config += "Host h3\nRequestTTY force\nRemoteCommand false\n"
    box.env["DIRECTOR_SSH"] = f"ssh -F {box.write('config', config + fleet.config.read_text())}"
    plan, jumps = write("## 1. A (hosts: inner stranger h3)", verify("true")), fleet.logins("h1")
    assert "Host key verification failed" in plan.apply(code=1).stderr
    assert (plan.state.checks[0].observed, fleet.logins("h1") - jumps) == (
        "2 of 3 PASS; not checked: stranger",
        1,
    )


@real
def test_a_runbooks_words_work_for_each_host_in_an_environment(fleet, write, box):
    box.env["KEY_PASSPHRASE"] = "open-sesame-now"
    box.write("1.sql", "")
    (fleet.srv("h2") / "conf").write_text("theirs\n")
    plan = write(
        inputs(("WEB", "free-text", "`h1 h2`"), ("KEY_PASSPHRASE", "secret", "—")),
        "## 1. Migrate 🟢 (hosts: $WEB)",
        sh("test -e tried || { touch tried; false; }; echo migrated >>did", "retry=1 delay=0s watch=*.sql"),
        "## 2. Configure 🟢 (hosts: $WEB)",
        "```ini write=/srv/conf mode=644 sudo template\n${DIRECTOR_HOST} in ${DIRECTOR_ENV}\n```",
        "## 3. Unlock 🟡 (hosts: $WEB, when §2 acts)",
        sh('read -rsp Passphrase: P; echo "$P"; test "$P" = "$KEY_PASSPHRASE"; echo unlocked >>did', "tty"),
        "Answers: `Passphrase:` → `$KEY_PASSPHRASE`",
        "## 4. Look ✔ (hosts: $WEB)",
        "```awk with='awk -f - /srv/conf' verify\n{ print $3, ENVIRON[\"WEB\"] }\n```",
        "Expected:\n\n```text\nstaging h1 …\n```",
        "## Teardown",
        "### Remove it (undoes §2)",
        sh("rm /srv/conf", "sudo"),
    )
    assert "open-sesame" not in plan.apply("--env", "staging").output + plan.journal
    (fleet.srv("h1") / "conf").write_text("edited\n")
    assert "1 of 2 PASS; failed: h1" in plan.verify("--env", "staging", code=1).stdout
    box.write("2.sql", "")
    plan.apply("--env", "staging")
    once = ["migrated", "unlocked", "migrated"]
    assert (did(fleet, "h1"), did(fleet, "h2")) == ([*once, "unlocked"], once)

    plan.teardown("--env", "staging", "--yes")
    kept = sorted(path.read_text() for path in fleet.srv("h2").iterdir())
    assert (list(fleet.srv("h1").iterdir()), kept) == ([], ["h2 in staging\n"])
    assert [path.read_text() for path in fleet.home("root@h2").rglob("backups/*")] == ["theirs\n"]
    assert_nothing_is_left(fleet, "h1", "h2")
