"""The system keyring, with a time limit and its failures translated. `secrets` is the interface to use."""

import os
from collections.abc import Callable
from threading import Thread
from typing import TYPE_CHECKING, TypeVar

from director.host.errors import HostError

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

T = TypeVar("T")

# By the Security framework's status code.
_KEYCHAIN_STATUSES = {
    -128: "access to the keychain was denied at its dialog. Try again, and choose Always Allow.",
    -25308: (
        "the keychain is locked, and macOS can't ask for its password here (as over SSH). "
        "Run `security unlock-keychain`, then try again."
    ),
    -25244: (
        "that keychain item was made by another program, so macOS won't let Director replace or remove it. "
        "Delete it in Keychain Access, or with `security delete-generic-password -s NAME`, then try again."
    ),
}


class NoKeyring(Exception):
    """No keyring can be reached from this process."""


def read(name: str, account: str) -> str | None:
    return _ask(lambda ring: ring.get_password(name, account)) or None


def write(name: str, account: str, value: str) -> None:
    _ask(lambda ring: ring.set_password(name, account, value))
    if read(name, account) != value:
        raise HostError(
            f"the system keyring accepted {name} but did not keep it; `keyring diagnose` may say why"
        )


def delete(name: str, account: str) -> bool:
    if read(name, account) is None:
        return False
    _ask(lambda ring: ring.delete_password(name, account))
    return True


def _ask(request: Callable[["KeyringBackend"], T]) -> T:
    from concurrent.futures import Future

    # A keyring can wait for ever on a dialog that nobody sees, and only a daemon thread can be abandoned.
    answer: Future[T] = Future()

    def work() -> None:
        try:
            answer.set_result(_translated(request))
        except Exception as error:
            answer.set_exception(error)

    Thread(target=work, daemon=True).start()
    try:
        seconds = float(os.environ.get("DIRECTOR_KEYRING_TIMEOUT") or 30)
    except ValueError:
        raise HostError("DIRECTOR_KEYRING_TIMEOUT must be a number of seconds", 2) from None
    try:
        return answer.result(seconds)
    except TimeoutError:
        raise HostError(
            f"the system keyring did not answer in {seconds:g} s. It may be locked, or waiting on a dialog: "
            "unlock it or allow the access, then try again."
        ) from None


def _translated(request: Callable[["KeyringBackend"], T]) -> T:
    import keyring
    from keyring import errors
    from keyring.backends import null

    try:
        ring = keyring.get_keyring()
        if isinstance(ring, null.Keyring):  # Drops every write without a word.
            raise errors.NoKeyringError
        return request(ring)
    except (errors.NoKeyringError, errors.InitError):
        raise NoKeyring from None
    except Exception as error:  # Backends raise their transports' own errors.
        raise HostError(_explain(error, isinstance(error, errors.KeyringLocked))) from None


def _explain(error: Exception, is_locked: bool) -> str:
    # keyring's classes mislead on macOS: it calls a Deny "locked", and a locked keychain an unknown error.
    status = next(iter(getattr(error.__cause__, "args", ())), None)
    if isinstance(status, int) and status in _KEYCHAIN_STATUSES:
        return _KEYCHAIN_STATUSES[status]
    if is_locked:
        return "the system keyring is locked. Unlock it, by logging in to the desktop, then try again."
    return f"the system keyring failed ({error}); `keyring diagnose` may say why"
