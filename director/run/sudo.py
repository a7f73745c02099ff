"""The password for `sudo` blocks: found once a run, however many hosts need it."""

import threading

from director.common.masking import Masker
from director.run.ports import Console

SECRET = "sudo-password"


class SudoPassword:
    def __init__(self, env: str, console: Console | None, masker: Masker) -> None:
        self._env, self._console, self._masker = env, console, masker
        self._lock, self._sought = threading.Lock(), False
        self.value: str | None = None

    def seek(self) -> str | None:
        """From the secret store, else from the person."""
        from director.host.secrets import get_secret

        with self._lock:
            if not self._sought:
                self._sought = True
                found = get_secret(SECRET, environment=self._env)
                if not found and self._console:
                    found = self._console.ask("The password for sudo (hidden): ", hidden=True)
                if found:
                    self._masker.add(found, released=False)
                    self.value = found
        return self.value
