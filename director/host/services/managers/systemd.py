"""A systemd user unit."""

import os
import subprocess
from pathlib import Path

from director.host.errors import HostError
from director.host.services import identity
from director.host.services.definition import Definition
from director.host.services.managers.control import bare_environment, call, require
from director.host.services.names import folder_of, split
from director.host.services.process import STOP_SECONDS

UNIT = """\
# Written by `director service install`, which replaces any edit.
[Unit]
Description={name} (Director)
StartLimitIntervalSec=0

[Service]
ExecStart={command}
WorkingDirectory={cwd}/
{environment}
Restart=always
RestartSec=5
TimeoutStopSec={stop}

[Install]
WantedBy=default.target
"""
NOT_LOADED = 5
SWITCHED_OFF = ("disabled", "masked", "enabled-runtime")


def environment() -> dict[str, str]:
    # `enable` succeeds with no manager at all; this is the call that needs one.
    done = _systemctl("show-environment")
    if done.returncode:
        raise _no_manager(done)
    pairs = (line.split("=", 1) for line in done.stdout.splitlines() if "=" in line)
    return bare_environment() | {name: _unquote(value) for name, value in pairs}


def file_for(name: str) -> Path:
    return (
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user" / _unit(name)
    )


def check(definition: Definition) -> None:
    """A user unit can do whatever its user can."""


def renderings(definition: Definition) -> list[bytes]:
    program, *arguments = definition.launch_command()
    text = UNIT.format(
        name=definition.name,
        command=" ".join([_quote(program), *(_quote(word.replace("$", "$$")) for word in arguments)]),
        # This setting takes no quotes. The template's closing slash protects a final space or backslash.
        cwd=definition.cwd.replace("%", "%%").rstrip("/"),
        environment="\n".join(
            f"Environment={_quote(f'{name}={value}')}" for name, value in definition.env.items()
        ),
        stop=STOP_SECONDS,
    )
    return [text.encode()]


def start(definition: Definition) -> None:
    require(_systemctl("daemon-reload"))
    for verb in ("enable", "start"):
        require(_systemctl(verb, _unit(definition.name)))


def failure(name: str) -> str | None:
    done = _systemctl("show", "--property=ExecMainStatus", "--value", _unit(name))
    if done.returncode or done.stdout.strip() in ("", "0"):
        return None
    return f"it exited {done.stdout.strip()} under systemd; `journalctl --user -u {_unit(name)}` says why"


def withdraw(name: str, file: Path | None) -> None:
    stopped = _systemctl("stop", _unit(name))
    # With no manager (after a logout, say) nothing runs, and deleting the files is all there is to do.
    if stopped.returncode not in (0, NOT_LOADED) and identity.running_pid(folder_of(name)):
        raise _no_manager(stopped)
    if file:
        if _systemctl("disable", _unit(name)).returncode:
            (file.parent / "default.target.wants" / file.name).unlink(missing_ok=True)
        file.unlink(missing_ok=True)
    if stopped.returncode == 0:
        _systemctl("daemon-reload")
        _systemctl("reset-failed", _unit(name))


def boot(name: str) -> tuple[str, str]:
    if not file_for(name).exists() or _systemctl("is-enabled", _unit(name)).stdout.strip() in SWITCHED_OFF:
        return "never", "It is switched off in systemd, and will not start after a reboot; install it again."
    if call("loginctl", "show-user", str(os.getuid()), "--property=Linger").stdout.strip() == "Linger=yes":
        return "boot", "After a reboot, systemd starts it at boot (linger is on)."
    return "login", (
        "Linger is off, so systemd starts it at login and stops it at logout. "
        "To keep it always on, run `loginctl enable-linger`."
    )


def _systemctl(*arguments: str) -> subprocess.CompletedProcess[str]:
    # cron sets no XDG_RUNTIME_DIR, without which systemctl can't find a manager that is running.
    env = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"} | dict(os.environ)
    return call("systemctl", "--user", *arguments, env=env)


def _no_manager(done: subprocess.CompletedProcess[str]) -> HostError:
    return HostError(
        f"no systemd user manager answers here ({done.stderr.strip()}).\n"
        "Log in as this user (not by su) or run `loginctl enable-linger`; on macOS use launchd mode, and "
        "in a container foreground mode."
    )


def _unit(name: str) -> str:
    environment, short = split(name)
    # An environment's name has no dot, so no two services share a unit.
    return f"director.{environment}.{short}.service" if environment else f"director-{short}.service"


def _quote(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "%": "%%"}
    return f'"{word.translate(str.maketrans(escapes))}"'


def _unquote(value: str) -> str:
    """show-environment writes an awkward value as the shell's $'...'."""
    if not value.startswith("$'"):
        return value
    return os.fsdecode(value[2:-1].encode().decode("unicode_escape").encode("latin-1"))
