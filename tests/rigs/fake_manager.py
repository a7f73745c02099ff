"""launchctl and systemctl for tests: `fake_manager.py FOLDER PROGRAM ARGUMENTS...`.

Each reads the service file as the real one does, starts its program with the manager's bare environment, and
restarts it when it ends. Exit codes and races follow the managers' documentation.
"""

import fcntl
import os
import re
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

FOLDER, PROGRAM, ARGUMENTS = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
HOME = Path(os.environ["HOME"])
RESTART_SECONDS = 0.5
# Under `plain`, these questions about the manager itself get no answer.
UNCOMMON = {"print", "print-disabled", "is-enabled", "show-environment"}


def fail(code, message):
    print(message, file=sys.stderr)
    sys.exit(code)


def bare_environment(path):
    return {"PATH": path} | {key: os.environ[key] for key in ("HOME", "USER", "LOGNAME") if key in os.environ}


def is_loaded(job):
    with (FOLDER / f"{job}.job").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def load(job, command, cwd, env, restart, errors=os.devnull):
    """Leave a supervisor behind. It holds the job's lock for as long as the job is loaded."""
    with (FOLDER / f"{job}.job").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.fork():
            return
        os.setsid()
        for stream in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.dup2(os.open(errors, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
        (FOLDER / f"{job}.exit").unlink(missing_ok=True)
        supervise(FOLDER / f"{job}.stop", command, cwd, env, restart)
        os._exit(0)


def supervise(stop, command, cwd, env, restart):
    import subprocess

    child, ended = None, None
    while not stop.exists() and FOLDER.exists():
        if child is None or (restart and ended and time.monotonic() > ended + RESTART_SECONDS):
            child, ended = subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True), None
        if ended is None and child.poll() is not None:
            ended = time.monotonic()
            stop.with_suffix(".exit").write_text(str(child.returncode))
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
        time.sleep(0.02)
    if child and child.poll() is None:
        os.killpg(child.pid, signal.SIGTERM)
        try:
            child.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
    stop.unlink(missing_ok=True)


def launchctl(verb, target, plist=None):
    label = target.removeprefix(f"gui/{os.getuid()}").lstrip("/")
    if (FOLDER / "absent").exists():
        fail(112, "Could not find domain for user gui")
    if verb == "print":
        if label and not is_loaded(label):
            fail(113, f'Could not find service "{label}" in domain')
        if (ended := FOLDER / f"{label}.exit").exists():
            print(f"\tlast exit code = {ended.read_text()}")
    elif verb == "print-disabled":
        print("".join(f'\t"{path.stem}" => disabled\n' for path in FOLDER.glob("*.disabled")))
    elif verb == "enable":
        (FOLDER / f"{label}.disabled").unlink(missing_ok=True)
    elif verb == "disable":
        (FOLDER / f"{label}.disabled").touch()
    elif verb == "bootout":
        if not is_loaded(label):
            fail(3, "Boot-out failed: 3: No such process")
        (FOLDER / f"{label}.stop").touch()
        (FOLDER / f"{label}.race").touch()
    elif verb == "bootstrap":
        bootstrap(Path(plist))
    else:
        fail(64, f"Unrecognized subcommand: {verb}")


def bootstrap(plist):
    import plistlib

    job = plistlib.loads(plist.read_bytes())
    label, race = job["Label"], FOLDER / f"{job['Label']}.race"
    if (FOLDER / f"{label}.disabled").exists():
        fail(119, "Bootstrap failed: 119: Service is disabled")
    if is_loaded(label) or race.exists() or plist.stat().st_mode & 0o022:
        race.unlink(missing_ok=True)
        fail(5, "Bootstrap failed: 5: Input/output error")
    env = bare_environment("/usr/bin:/bin:/usr/sbin:/sbin") | job["EnvironmentVariables"]
    command = job["ProgramArguments"]
    if (FOLDER / "denied").exists():
        command = ["sh", "-c", "echo 'Operation not permitted: pyvenv.cfg' >&2; exit 1"]
    errors = job.get("StandardErrorPath", os.devnull)
    load(label, command, job["WorkingDirectory"], env, job.get("KeepAlive"), errors)


def systemctl(scope, verb, *rest):
    assert scope == "--user"
    if (FOLDER / "absent").exists():
        fail(1, "Failed to connect to bus: No medium found")
    env = bare_environment("/usr/local/bin:/usr/bin:/bin")
    if (bus := FOLDER.parent / "session-bus").exists():
        env["DBUS_SESSION_BUS_ADDRESS"] = bus.read_text()
    units = Path(os.environ.get("XDG_CONFIG_HOME") or HOME / ".config") / "systemd" / "user"
    enabled = FOLDER / f"{rest[-1] if rest else ''}.enabled"
    if verb == "show-environment":
        print("".join(f"{key}={value}\n" for key, value in env.items()) + r"GREETING=$'it\'s here'")
    elif verb == "enable":
        if "WantedBy=default.target\n" in (units / rest[0]).read_text():
            enabled.touch()
    elif verb == "disable":
        enabled.unlink(missing_ok=True)
    elif verb == "is-enabled":
        print("enabled" if enabled.exists() else "disabled")
        sys.exit(0 if enabled.exists() else 1)
    elif verb == "start":
        start(units / rest[0], env)
    elif verb == "stop":
        if not is_loaded(rest[0]) and not (units / rest[0]).exists():
            fail(5, f"Failed to stop {rest[0]}: Unit {rest[0]} not loaded.")
        if is_loaded(rest[0]):
            (FOLDER / f"{rest[0]}.stop").touch()
        while is_loaded(rest[0]):
            time.sleep(0.01)
    else:
        fail(1, f"Unknown command verb {verb}.")


def start(unit, env):
    if (analyzer := FOLDER / "analyzer").exists():
        import subprocess

        verify = [analyzer.read_text(), "--user", "verify", "--recursive-errors=no", unit]
        done = subprocess.run(
            verify, env=env | {"XDG_RUNTIME_DIR": str(FOLDER)}, capture_output=True, text=True
        )
        if done.returncode or unit.name in done.stderr:
            fail(1, f"systemd-analyze verify: {done.stderr}")
    settings = re.findall(r"^(\w+)=(.*)$", unit.read_text(), re.MULTILINE)
    single = dict(settings)
    env |= dict(
        word.split("=", 1) for key, value in settings if key == "Environment" for word in words(value)
    )
    command = [
        re.sub(r"\$(\$|\{\w+\})", lambda found: "$" if found[1] == "$" else "", word)
        for word in words(single["ExecStart"])
    ]
    if not is_loaded(unit.name):
        load(unit.name, command, specifiers(single["WorkingDirectory"]), env, single.get("Restart"))


def specifiers(text):
    return re.sub(r"%(.)", lambda found: "%" if found[1] == "%" else "<specifier>", text)


def words(text):
    escapes = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
    quoted = re.findall(r'"((?:[^"\\]|\\.)*)"', text)
    return [specifiers(re.sub(r"\\(.)", lambda found: escapes[found[1]], word)) for word in quoted]


if __name__ == "__main__":
    if (FOLDER / "plain").exists() and ARGUMENTS[-1].count("/") < 2 and UNCOMMON & set(ARGUMENTS):
        fail(0 if "show-environment" in ARGUMENTS else 113, "")
    {"launchctl": launchctl, "systemctl": systemctl}[PROGRAM](*ARGUMENTS)
