"""Real sshd hosts on loopback. Each has its own users, /home, /srv, /tmp and processes, in mount and PID
namespaces, so this machine's accounts stay as they are and one signal ends the whole host. Needs root.

    with Fleet(3) as fleet:
        box.env["DIRECTOR_SSH"] = fleet.ssh     # hosts h1, h2 and h3; `down` refuses connections
        fleet.home("h1") / "file"

A host's name may start with a user: `t@` (the default; sudo asks nothing), `pw@` (sudo asks for PASSWORD),
`plain@` (no sudo), `noisy@` (a banner and a chatty .bashrc), `logged@` (sudo keeps its input in /srv/iolog),
and `zsh@`, `tcsh@`, `fish@` and `dash@`.
With DIRECTOR_TEST_BASH set, that is every host's bash.
"""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.rigs.cache import debian, sh
from tests.rigs.sandbox import free_port, wait_for

PASSWORD = "rig-sudo-pass"
LOGIN_SHELLS = ("zsh", "tcsh", "fish", "dash")

_USERS = dict.fromkeys(("t", "pw", "plain", "noisy", "logged"), "bash") | {
    name: name for name in LOGIN_SHELLS
}
# A mount on /etc/passwd itself would go when that file is replaced, as when another test installs a package.
_START = """mount -t overlay -o "lowerdir=$1/etc:/etc" etc /etc
for folder in home srv tmp; do mount --bind "$1/$2/$folder" "/$folder"; done
mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd
exec /usr/sbin/sshd -D -e -f "$1/sshd" -p "$3"
"""


class Fleet:
    def __init__(self, count):
        if os.getuid() != 0:
            pytest.fail("the sshd hosts need root, for their namespaces and users")
        for program, package in [("ssh", "openssh-client"), ("sudo", "sudo"), ("openssl", "openssl")]:
            debian(program, package)
        for name in LOGIN_SHELLS:
            debian(name, name)
        debian("sshd", "openssh-server")
        # Not under /tmp, which each host replaces.
        self.root = Path(tempfile.mkdtemp(prefix="director-sshd-", dir="/var/tmp"))
        self.root.chmod(0o755)
        self.hosts = [f"h{number}" for number in range(1, count + 1)]
        self.ports, self._servers = {}, {}
        self.config, self._settings = self.root / "config", ""
        self.ssh = f"ssh -F {self.config}"

    def __enter__(self):
        try:
            self._write_files()
            for host in self.hosts:
                self._make_home(host)
                self.start(host)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for host in list(self._servers):
            self.stop(host)
        shutil.rmtree(self.root)

    def start(self, host):
        """Also after `stop`, on the same port and with the same files."""
        port = self.ports.setdefault(host, free_port())
        log = self.root / host / "log"
        command = [
            "unshare",
            "--mount",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-ec",
            _START,
        ]
        with log.open("w") as output:
            self._servers[host] = server = subprocess.Popen(
                [*command, "sh", self.root, host, str(port)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        wait_for(lambda: "listening" in log.read_text() or server.poll() is not None, f"sshd on {host}")
        assert server.poll() is None, log.read_text()
        self._write_config()

    def stop(self, host):
        """As if its power were cut."""
        server = self._servers.pop(host)
        with suppress(psutil.NoSuchProcess):
            for sshd in psutil.Process(server.pid).children():
                sshd.kill()
        server.wait()

    def reset(self):
        """Every host up, with nothing running and an empty home."""
        for host in self.hosts:
            if host in self._servers and self.processes(host):
                self.stop(host)
            self._make_home(host)
            if host not in self._servers:
                self.start(host)

    def home(self, host):
        user, _, name = host.rpartition("@")
        return self.root / name / "home" / (user or "t")

    def srv(self, host):
        return self.root / host / "srv"

    def files(self, host):
        """All that is in a user's home and in the host's /tmp."""
        tops = (self.home(host), self.root / host.rpartition("@")[2] / "tmp")
        login_shells_own = (".bashrc", ".config", ".local")
        return [
            path
            for top in tops
            for path in top.rglob("*")
            if path.relative_to(top).parts[0] not in login_shells_own
        ]

    def server(self, host):
        (sshd,) = psutil.Process(self._servers[host.rpartition("@")[2]].pid).children()
        return sshd

    def processes(self, host):
        """The command lines of all that runs on a host, but for the server itself."""
        found = []
        for process in self.server(host).children(recursive=True):
            with suppress(psutil.Error):
                found.append(" ".join(process.cmdline()))
        return list(filter(None, found))

    def logins(self, host):
        return self.log(host).count("Accepted publickey")

    def cable(self, host):
        """A link to a host that can be cut. Until it is closed, the host's name leads through it."""
        return Cable(self, host)

    @contextmanager
    def configured(self, text):
        """With these lines first in the user's ssh config."""
        self._settings = text
        self._write_config()
        try:
            yield
        finally:
            self._settings = ""
            self._write_config()

    @contextmanager
    def agent(self, env):
        """The key is in an ssh-agent, whose socket goes into `env`, and nowhere that ssh would look."""
        path = self.root / "agent"
        agent = subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL)
        key = self.root / "key"
        try:
            wait_for(path.exists, "ssh-agent")
            env["SSH_AUTH_SOCK"] = str(path)
            subprocess.run(["ssh-add", "-q", key], env=env, check=True)
            key.rename(self.root / "key.away")
            yield
        finally:
            with suppress(FileNotFoundError):
                (self.root / "key.away").rename(key)
            agent.terminate()
            agent.wait()

    def log(self, host):
        return (self.root / host / "log").read_text()

    def _write_files(self):
        root, etc = self.root, self.root / "etc"
        etc.mkdir()
        for key in ("key", "host"):
            sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / key)
        (root / "known").write_text(f"rig {(root / 'host.pub').read_text()}")
        (root / "banner").write_text("Authorised users only\n")
        # Root's home is on the host too, since a `sudo` block's back-ups go there.
        system = [
            line.replace(":/root:", ":/home/root:")
            for line in Path("/etc/passwd").read_text().splitlines()
            if line.startswith(("root:", "sshd:"))
        ]
        users = [
            f"{user}:x:{uid}:5000::/home/{user}:{shutil.which(_USERS[user], path=os.defpath)}"
            for uid, user in enumerate(_USERS, 5001)
        ]
        hashed = sh("openssl", "passwd", "-6", "-stdin", input=PASSWORD).strip()
        (etc / "passwd").write_text("\n".join([*system, *users, ""]))
        (etc / "group").write_text("root:x:0:\nrig:x:5000:\n")
        (etc / "shadow").write_text(
            "root:*:19000::::::\n" + "".join(f"{user}:{hashed}:19000::::::\n" for user in _USERS)
        )
        (etc / "sudoers").write_text(
            "Defaults !fqdn\nALL,!plain ALL=(ALL) NOPASSWD: ALL\npw ALL=(ALL) PASSWD: ALL\n"
            "Defaults:logged log_input,!compress_io,iolog_dir=/srv/iolog\nDefaults:pw logfile=/srv/sudo.log\n"
        )
        (etc / "sudoers").chmod(0o440)
        (root / "bin").mkdir()
        if bash := os.environ.get("DIRECTOR_TEST_BASH"):
            shutil.copy(bash, root / "bin" / "bash")
        (root / "sshd").write_text(
            f"ListenAddress 127.0.0.1\nHostKey {root}/host\nAuthorizedKeysFile {root}/key.pub\n"
            "StrictModes no\nPasswordAuthentication no\nPermitRootLogin no\n"
            "PidFile none\nSubsystem sftp internal-sftp\n"
            f"SetEnv PATH={root}/bin:/usr/bin:/bin\nMatch User noisy\n  Banner {root}/banner\n"
        )
        self.ports["down"] = free_port()

    def _make_home(self, host):
        for name in ("home", "srv", "tmp"):
            (self.root / host / name).mkdir(parents=True, exist_ok=True)
            sh("find", self.root / host / name, "-mindepth", "1", "-delete")
        (self.root / host / "tmp").chmod(0o1777)
        self.home(f"root@{host}").mkdir(mode=0o700)
        for uid, user in enumerate(_USERS, 5001):
            self.home(f"{user}@{host}").mkdir()
            os.chown(self.home(f"{user}@{host}"), uid, 5000)
        noise = 'printf "Welcome, no newline"; echo warning >&2; set -u; alias cat=false\n'
        (self.home(f"noisy@{host}") / ".bashrc").write_text(noise)

    def _write_config(self, **ports):
        hosts = "".join(f"Host {host}\n  Port {port}\n" for host, port in (self.ports | ports).items())
        # Any other name leads to the closed port, and never to this machine's own sshd.
        self.config.write_text(
            f"{self._settings}{hosts}Host *\n  HostName 127.0.0.1\n  Port {self.ports['down']}\n  User t\n"
            f"  IdentityFile {self.root}/key\n"
            f"  IdentitiesOnly yes\n  HostKeyAlias rig\n  UserKnownHostsFile {self.root}/known\n"
        )


class Cable:
    def __init__(self, fleet, host):
        self._fleet, self._port = fleet, fleet.ports[host]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._silenced = [], set()
        fleet._write_config(**{host: self._listener.getsockname()[1]})
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._fleet._write_config()
        self._sockets.append(self._listener)
        self.cut()
        for end in self._sockets:
            end.close()

    def cut(self):
        """Both ends see the open connections close."""
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """The open connections carry nothing more, and neither end is told."""
        self._silenced.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self._silenced:
                target.sendall(data)
        if source not in self._silenced:
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
