"""A fleet's cost: `python -m bench.fleet [--ansible] [HOSTS…]`, as root.

The work is 20 steps on each host, each `touch fN` checked by `test -e fN`, against real sshd on loopback. The
figure is CPU time at both ends, as the median of the rounds' ratios to one `ssh HOST bash -s` a host, ten at
a time. pyinfra, or else Ansible, is installed, and does the same work with its `shell` operation. Ansible's
shared connections run as daemons, so their time at this end is left out.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.engine import DIRECTOR, ratio, row
from tests.rigs.cache import cached, sh
from tests.rigs.sandbox import wait_for
from tests.rigs.sshd import Fleet

STEPS = range(1, 21)
COMMANDS = [command for step in STEPS for command in (f"touch f{step}", f"test -e f{step}")]


def with_ssh(fleet: Fleet, hosts: list[str], folder: Path) -> list[str]:
    (folder / "work.sh").write_text("\n".join(["set -e", *COMMANDS, ""]))
    (folder / "hosts").write_text("\n".join(hosts))
    return [
        "xargs",
        "-a",
        "hosts",
        "-P",
        "10",
        "-n",
        "1",
        "sh",
        "-c",
        f'exec {fleet.ssh} "$0" bash -s <work.sh',
    ]


def with_director(_: Fleet, hosts: list[str], folder: Path) -> list[str]:
    step = "## {0}. File {0} 🟢 (hosts: $WEB)\n\n"
    step += "```bash\ntouch f{0}\n```\n\n```bash verify\ntest -e f{0}\n```\n\n"
    head = f"# Files\n\n## 0. Variables\n\n```bash\nWEB='{' '.join(hosts)}'\n```\n\n"
    (folder / "plan.md").write_text(head + "".join(map(step.format, STEPS)))
    return [DIRECTOR, "apply", "plan.md"]


def with_pyinfra(program: str, fleet: Fleet, hosts: list[str], folder: Path) -> list[str]:
    data = {"ssh_config_file": str(fleet.config), "ssh_known_hosts_file": str(folder / "known")}
    (folder / "inventory.py").write_text(f"web = {[(host, data) for host in hosts]}")
    calls = (
        f"server.shell(commands={COMMANDS[index : index + 2]})\n" for index in range(0, len(COMMANDS), 2)
    )
    (folder / "deploy.py").write_text("from pyinfra.operations import server\n" + "".join(calls))
    return [program, "-y", "--parallel", "10", "inventory.py", "deploy.py"]


def with_ansible(program: str, fleet: Fleet, hosts: list[str], folder: Path) -> list[str]:
    """With pipelining, a shared connection and no facts, which are its fast settings."""
    (folder / "ansible.cfg").write_text(
        "[defaults]\nforks = 10\ninterpreter_python = /usr/bin/python3\n[ssh_connection]\npipelining = true\n"
        f"control_path_dir = {folder}\n"
        f"ssh_args = -F {fleet.config} -o ControlMaster=auto -o ControlPersist=5s\n"
    )
    tasks = "".join(f"    - shell: {command}\n" for command in COMMANDS)
    (folder / "play.yml").write_text(f"- hosts: all\n  gather_facts: false\n  tasks:\n{tasks}")
    return [program, "-i", ",".join(hosts) + ",", "play.yml"]


def busy(fleet: Fleet, hosts: list[str]) -> float:
    """CPU seconds so far. A process counts once it has ended."""
    wait_for(lambda: not any(map(fleet.processes, hosts)), "the hosts to be idle")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime + sum(sum(fleet.server(host).cpu_times()[:4]) for host in hosts)


def measure(tool, fleet: Fleet, hosts: list[str]) -> float:
    """CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        command = tool(fleet, hosts, Path(name))
        env = os.environ | {"DIRECTOR_SSH": fleet.ssh, "HOME": name}
        used = busy(fleet, hosts)
        done = subprocess.run(command, cwd=name, env=env, input=b"", capture_output=True)
        result = busy(fleet, hosts) - used
    made = [file for host in hosts for file in fleet.home(host).glob("f*")]
    if done.returncode or len(made) != len(hosts) * len(STEPS):
        raise SystemExit(f"{command[0]} didn't do the work:\n{(done.stdout + done.stderr).decode()[-2000:]}")
    for file in made:
        file.unlink()
    return result


def installed(package: str, version: str, program: str) -> str:
    def install(folder: Path) -> None:
        sh(sys.executable, "-m", "venv", folder)
        sh(folder / "bin/pip", "install", "--quiet", f"{package}=={version}.*")

    return str(cached(f"{package}-{version}", install) / "bin" / program)


def main() -> None:
    # As in any installed copy, the modules are compiled once and not at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sizes = [int(size) for size in sys.argv[1:] if size != "--ansible"] or [1, 10]
    if "--ansible" in sys.argv:
        tools = {"Ansible 2.19": partial(with_ansible, installed("ansible-core", "2.19", "ansible-playbook"))}
    else:
        pyinfra = partial(with_pyinfra, installed("pyinfra", "3.10", "pyinfra"))
        tools = {"Director": with_director, "pyinfra 3.10": pyinfra}
    row("Hosts", "ssh", *tools, head=True)
    with Fleet(max(sizes)) as fleet:
        measure(with_director, fleet, fleet.hosts[:1])
        for size in sizes:
            count = 1 if "--ansible" in sys.argv else 5 if size < 50 else 3
            rounds = [
                [measure(tool, fleet, fleet.hosts[:size]) for tool in (with_ssh, *tools.values())]
                for _ in range(count)
            ]
            row(
                f"{size} ({count} rounds)",
                f"{statistics.median(used[0] for used in rounds):.2f} s",
                *(ratio([used[at + 1] / used[0] for used in rounds]) for at in range(len(tools))),
            )


if __name__ == "__main__":
    main()
