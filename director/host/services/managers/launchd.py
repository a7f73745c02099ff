"""A launchd agent in the user's GUI domain. `load` and `unload` exit 0 on failure, so they are never used."""

import os
import re
import sys
import time
from pathlib import Path

from director.common.retry import wait_until
from director.host.errors import HostError
from director.host.services.definition import Definition
from director.host.services.managers.control import NOT_FOUND, bare_environment, call, require
from director.host.services.names import folder_of, split
from director.host.services.process import STOP_SECONDS

RACE, IN_PROGRESS = 5, 37
# The second is what newer versions of macOS answer.
NO_GUI_LOGIN = (112, 125)
# macOS denies these to a launch agent. A probe proves nothing, since it would have Terminal's permission.
PROTECTED = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents")
GRANTED = "DIRECTOR_FULL_DISK_ACCESS"


def environment() -> dict[str, str]:
    code = call("launchctl", "print", _domain()).returncode
    if code == NOT_FOUND:
        raise HostError("launchd is part of macOS, and this machine has none; use systemd or foreground mode")
    if code in NO_GUI_LOGIN:
        raise HostError(
            "launchd cannot run your agents: you are not logged in to the desktop. "
            "Log in at the Mac, or use foreground mode."
        )
    return bare_environment("TMPDIR")


def file_for(name: str) -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{_label(name)}.plist"


def check(definition: Definition) -> None:
    if os.environ.get(GRANTED):
        return
    needs = [("Director itself", path) for path in (sys.prefix, __file__)]
    needs.append(("its working folder", definition.cwd))
    words = [*definition.command, *definition.env.values()]
    needs += [("what it uses", word) for word in words if word.startswith("/")]
    for what, path in needs:
        if folder := _protected_folder(path):
            raise HostError(
                f"{definition.name} was not installed: macOS doesn't let a launchd service read {folder}, "
                f"and {what} is there ({path}).\n"
                f"Move that elsewhere, such as {Path.home() / 'src'}, or use foreground mode. If you have "
                f"given {Path(definition.python).resolve()} Full Disk Access, set {GRANTED}=1."
            )


def renderings(definition: Definition) -> list[bytes]:
    import plistlib

    job = {
        "Label": _label(definition.name),
        "ProgramArguments": definition.launch_command(),
        "WorkingDirectory": definition.cwd,
        "EnvironmentVariables": definition.env,
        "RunAtLoad": True,
        "KeepAlive": True,
        "ExitTimeOut": STOP_SECONDS,
    }
    return [plistlib.dumps(job | {"StandardErrorPath": str(_errors(definition.name))}), plistlib.dumps(job)]


def start(definition: Definition) -> None:
    _errors(definition.name).unlink(missing_ok=True)
    require(call("launchctl", "enable", _target(definition.name)))
    # For a moment after a bootout, launchd can still refuse the same label.
    for pause in (0.1, 0.5, 1, 2, 4, 0):
        done = call("launchctl", "bootstrap", _domain(), str(file_for(definition.name)))
        if done.returncode not in (RACE, IN_PROGRESS):
            break
        time.sleep(pause)
    require(done)


def failure(name: str) -> str | None:
    ended = re.search(r"last exit code = ([1-9].*)", call("launchctl", "print", _target(name)).stdout)
    if not ended:
        return None
    said = _errors(name).read_text(errors="replace").strip().splitlines() if _errors(name).exists() else []
    words = "".join(f"\n  {line}" for line in said[-15:])
    return f"launchd reports exit code {ended[1].strip()}{f', after:{words}' if words else ''}"


def withdraw(name: str, file: Path | None) -> None:
    if _is_loaded(name):
        # bootout returns before the job has gone, often with an error, so only `print` is believed.
        done = call("launchctl", "bootout", _target(name))
        if not wait_until(lambda: not _is_loaded(name), STOP_SECONDS + 10):
            raise HostError(
                f"launchd did not unload {_label(name)}: {done.stderr.strip() or 'no reason given'}"
            )
    if file:
        file.unlink(missing_ok=True)


def boot(name: str) -> tuple[str, str]:
    disabled = call("launchctl", "print-disabled", _domain()).stdout
    # macOS 13 changed the word from `true` to `disabled`.
    if not file_for(name).exists() or re.search(rf'"{re.escape(_label(name))}" => (true|disabled)', disabled):
        return "never", "It is switched off in launchd, and will not start at login; install it again."
    return (
        "login",
        "After a reboot, launchd starts it at login, not at boot; turn on automatic login if unattended.",
    )


def _protected_folder(path: str) -> Path | None:
    # The disk ignores letter case.
    resolved = Path(str(Path(path).resolve()).lower())
    folders = (Path.home().resolve() / name for name in PROTECTED)
    return next((folder for folder in folders if resolved.is_relative_to(str(folder).lower())), None)


def _errors(name: str) -> Path:
    """Takes what is printed before the launcher has begun the service's own log."""
    return folder_of(name) / "launchd.log"


def _is_loaded(name: str) -> bool:
    return call("launchctl", "print", _target(name)).returncode == 0


def _label(name: str) -> str:
    environment, short = split(name)
    return f"local.director-{environment}.{short}" if environment else f"local.director.{short}"


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _target(name: str) -> str:
    return f"{_domain()}/{_label(name)}"
