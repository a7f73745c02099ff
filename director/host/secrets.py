"""The secret store: the system keyring, or a private file on a machine that has none.

The file also remembers which secrets are in the keyring. That is how a keyring out of reach (under cron,
over SSH) is told apart from a secret that was never stored.

Each environment has a store of its own. `environment=None` means DIRECTOR_ENV's, and "" the unscoped one.
"""

import getpass
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from director.common.files import read_versioned, write_atomic
from director.common.locks import locked
from director.host import keychain
from director.host.environments import current_environment
from director.host.errors import HostError
from director.host.paths import data_dir, private_dir

FORMAT = 1
MAX_LENGTH = 65536
IN_KEYRING = {"store": "keyring"}

_Accounts = dict[str, dict[str, dict[str, str]]]


def get_secret(name: str, account: str | None = None, *, environment: str | None = None) -> str | None:
    """The variable's value (`API_TOKEN` for `api-token`), else the store's. See `stored_secret`."""
    return os.environ.get(variable_for(name)) or stored_secret(name, account, environment=environment)


def stored_secret(
    name: str, account: str | None = None, *, environment: str | None = None, inherit: bool = True
) -> str | None:
    """The store's value. None means that there is none; a locked or unreachable store raises HostError.

    One that the environment lacks is read from the unscoped store, unless `inherit` is false.
    """
    slot = _slot(name, account, environment)
    found = _read(slot)
    if found is None and slot.environment and inherit:
        return _read(_slot(name, account, ""))
    return found


def set_secret(name: str, value: str, account: str | None = None, *, environment: str | None = None) -> str:
    """Store a secret. Returns where it went, in words to show the user after "stored in"."""
    slot = _slot(name, account, environment)
    if not value or "\0" in value or len(value) > MAX_LENGTH:
        raise HostError(f"a secret is 1 to {MAX_LENGTH:,} characters with no NUL; nothing was stored", 2)
    entry = slot.entry()
    # One that is in the file stays there: a service that cannot reach a keyring may be reading it.
    if entry in (None, IN_KEYRING):
        try:
            keychain.write(slot.item, slot.account, value)
        except keychain.NoKeyring:
            if entry:
                raise _out_of_reach(slot) from None
        else:
            slot.remember(IN_KEYRING)
            return "the system keyring"
    slot.remember({"store": "file", "value": value})
    reason = "it was first stored with no keyring" if entry else "there is no keyring here"
    return f"{slot.path}, a file that only you can read ({reason})"


def remove_secret(name: str, account: str | None = None, *, environment: str | None = None) -> bool:
    """Remove a secret from the store, and say whether it was there."""
    slot = _slot(name, account, environment)
    entry = slot.entry()
    removed = True
    if entry in (None, IN_KEYRING):
        try:
            removed = keychain.delete(slot.item, slot.account)
        except keychain.NoKeyring:
            if entry:
                raise _out_of_reach(slot) from None
            return False
    if entry:
        slot.remember(None)
    return removed


def is_known(name: str, *, environment: str | None = None) -> bool:
    """Whether Director has stored or found it, in this environment or unscoped. The keyring isn't asked."""
    return any(_slot(name, None, each).entry() for each in (environment, ""))


def variable_for(name: str) -> str:
    """The environment variable that overrides a secret."""
    return re.sub(r"[.-]", "_", name).upper()


@dataclass(frozen=True)
class _Slot:
    """Where one secret is kept."""

    name: str
    account: str
    environment: str

    @property
    def item(self) -> str:
        """Its name in the keyring. No secret's own name has an @."""
        return f"{self.name}@{self.environment}" if self.environment else self.name

    @property
    def path(self) -> Path:
        return data_dir("secrets.json", environment=self.environment)

    def entry(self) -> dict[str, str] | None:
        return _load(self.path).get(self.account, {}).get(self.name)

    def remember(self, entry: dict[str, str] | None) -> None:
        path = self.path
        try:
            with locked(private_dir(path.parent) / "secrets.lock"):
                accounts = _load(path)
                if entry:
                    accounts.setdefault(self.account, {})[self.name] = entry
                else:
                    accounts.get(self.account, {}).pop(self.name, None)
                write_atomic(path, json.dumps({"format": FORMAT, "accounts": accounts}, indent=1).encode())
                path.chmod(0o600)
        except OSError as error:
            raise HostError(f"cannot write {path}: {error.strerror}") from None


def _slot(name: str, account: str | None, environment: str | None) -> _Slot:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", name):
        # Not echoed: the usual cause is a secret's value typed where its name goes.
        raise HostError("a secret's name is letters, digits, dots, dashes and underscores, like api-token", 2)
    account = account or os.environ.get("KEYCHAIN_ACCOUNT") or getpass.getuser()
    return _Slot(name, account, current_environment(environment))


def _read(slot: _Slot) -> str | None:
    entry = slot.entry()
    if entry and entry != IN_KEYRING:
        return entry["value"]
    try:
        found = keychain.read(slot.item, slot.account)
    except keychain.NoKeyring:
        if entry:
            raise _out_of_reach(slot) from None
        return None
    if found and not entry:
        # Another tool put it there. Failing to note that is no reason to withhold it.
        with suppress(HostError):
            slot.remember(IN_KEYRING)
    return found


def _out_of_reach(slot: _Slot) -> HostError:
    return HostError(
        f"{slot.item} is in the system keyring, which is out of reach here (as it is under cron or over SSH)."
        f"\nRun this from your desktop session, or set {variable_for(slot.name)} in the environment.\n"
        f"If that keyring is gone for good, delete the entry from {slot.path}."
    )


def _load(path: Path) -> _Accounts:
    def parse(document: Any) -> _Accounts:
        return {
            account: {
                name: entry if entry == IN_KEYRING else {"store": "file", "value": str(entry["value"])}
                for name, entry in entries.items()
            }
            for account, entries in document["accounts"].items()
        }

    way_out = "repair it, or move it aside and store the secrets again"
    return read_versioned(path, FORMAT, parse, if_damaged=way_out, error=HostError) or {}


def remove_all(environment: str) -> None:
    """Empty a named environment's store."""
    assert environment
    for account, entries in _load(data_dir("secrets.json", environment=environment)).items():
        for name in entries:
            remove_secret(name, account, environment=environment)
