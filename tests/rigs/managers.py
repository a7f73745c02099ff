"""Puts a fake launchd or systemd in a sandbox. See `fake_manager`, and `systemd` for the real one."""

import shlex
import shutil
import sys
from pathlib import Path

MODES = ["foreground", "launchd", "systemd"]
PROGRAMS = {"foreground": [], "launchd": ["launchctl"], "systemd": ["systemctl", "loginctl"]}
# What needs no Python is answered without starting it.
WRAPPER = """#!/bin/sh
case "$1 $2" in
  "show-user "*) if [ -e {folder}/linger ]; then echo Linger=yes; else echo Linger=no; fi ;;
  "--user daemon-reload" | "--user reset-failed") test ! -e {folder}/absent ;;
  *) exec {call} "$@" ;;
esac
"""

# macOS's keychain answers a process with no environment at all. This makes the keyring rig do the same.
KEYCHAIN = """\
import os, pathlib
from keyring.backends.SecretService import Keyring
os.environ["DBUS_SESSION_BUS_ADDRESS"] = pathlib.Path({bus!r}).read_text()
"""


def use_manager(box, mode):
    """Returns the fake's folder. Files there steer it: `linger`, `plain`, `absent` and `denied`."""
    box.env["DIRECTOR_SERVICE_SETTLE"] = "0.2"
    folder = box.root / "manager"
    folder.mkdir(exist_ok=True)
    for program in PROGRAMS[mode]:
        fake = Path(__file__).with_name("fake_manager.py")
        call = shlex.join([sys.executable, "-IS", str(fake), str(folder), program])
        (folder / program).write_text(WRAPPER.format(folder=shlex.quote(str(folder)), call=call))
        (folder / program).chmod(0o755)
    if str(folder) not in box.env["PATH"]:
        box.env["PATH"] = f"{folder}:{box.env['PATH']}"
    if mode == "systemd" and (analyzer := shutil.which("systemd-analyze")):
        (folder / "analyzer").write_text(analyzer)
    if mode == "launchd":
        (folder / "rig_keychain.py").write_text(KEYCHAIN.format(bus=str(box.root / "session-bus")))
        config = box.home / ".config" / "python_keyring" / "keyringrc.cfg"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(f"[backend]\ndefault-keyring=rig_keychain.Keyring\nkeyring-path={folder}\n")
    return folder
