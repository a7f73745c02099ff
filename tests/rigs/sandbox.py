"""Runs the installed commands as a user would, with a throwaway HOME and a bare environment."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", timeout=60):
    """Poll until `condition()` is truthy, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Result(subprocess.CompletedProcess):
    @property
    def output(self):
        return self.stdout + self.stderr

    def json(self):
        return json.loads(self.stdout)

    def json_lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


class Sandbox:
    def __init__(self, root):
        self.root = Path(root)
        self.home = self.root / "home"
        self.cwd = self.root / "work"
        self.home.mkdir(exist_ok=True)
        self.cwd.mkdir(exist_ok=True)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{BIN}:/usr/bin:/bin:/usr/sbin:/sbin",
            "LANG": "C.UTF-8",
            "USER": "tester",
            "LOGNAME": "tester",
            "TERM": "xterm",
            # A bug must show as a traceback, which fails the test.
            "DIRECTOR_DEBUG": "1",
            # Never the developer's own keychain. A test that wants a keyring removes this.
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        self._started = []
        self.quiet = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for child in self._started:
            if isinstance(child, pexpect.spawn):
                child.close(force=True)
            else:
                with child:
                    child.kill()

    def processes(self):
        """The live processes that this sandbox's commands started: they alone have its HOME."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get("HOME") == str(self.home) and process.pid != os.getpid():
                    found.append(process)
        return found

    def write(self, name, content):
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.cwd / name).read_bytes().decode()

    def run(self, *args, code=0, env=None, stdin="", cwd=None, timeout=240, warns=False):
        """Run a command to its end, and assert its exit code (any, when `code` is None).

        In a quiet sandbox Director may print no warning, unless `warns`.
        """
        done = subprocess.run(
            [str(arg) for arg in args],
            input=stdin.encode(),
            capture_output=True,
            cwd=cwd or self.cwd,
            env=self.env | (env or {}),
            timeout=timeout,
            start_new_session=True,
        )
        result = Result(
            args, done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        )
        assert "Traceback (most recent call last)" not in result.output, result.output
        assert code in (None, result.returncode), f"exit {result.returncode}, not {code}:\n{result.output}"
        assert warns or not (self.quiet and re.search(r"(?m)^ *warning:", result.output)), result.output
        return result

    def start(self, *args, env=None, **options):
        """Start a command in the background. It is killed when the test ends."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        child = subprocess.Popen(
            [str(arg) for arg in args],
            env=self.env | (env or {}),
            **(defaults | {"cwd": self.cwd, "text": True, "start_new_session": True} | options),
        )
        self._started.append(child)
        return child

    def terminal(self, command, *args, env=None, columns=120):
        """Start one of the installed commands on a real pseudo-terminal."""
        child = pexpect.spawn(
            str(BIN / command),
            [str(arg) for arg in args],
            cwd=self.cwd,
            env=self.env | (env or {}),
            encoding="utf-8",
            timeout=60,
            dimensions=(40, columns),
        )
        self._started.append(child)
        return child

    def state(self, plan):
        """A plan's Live State, as `director status --json` gives it."""
        return self.run("director", "status", "--json", plan).json()[0]

    def results(self, plan):
        return {row["name"]: row["result"] for row in self.state(plan)["checks"]}
