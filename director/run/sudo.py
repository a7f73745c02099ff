"""The password for `sudo` blocks: found once a run, and given up at its first refusal."""

import threading

from director.common.masking import Masker
from director.run.ports import Console
from director.shell.shell import Job, Result, Shell

SECRET = "sudo-password"
_TRIAL_TIMEOUT = 60


class SudoPassword:
    def __init__(self, env: str, console: Console | None, masker: Masker) -> None:
        self._env, self._console, self._masker = env, console, masker
        self._lock, self._sought = threading.Lock(), False
        self.value: str | None = None
        # One trial at a time, since every refusal counts towards locking the account.
        self._trying, self._refused = threading.Lock(), False
        self._accepted: set[tuple[Shell, bool]] = set()

    def run(self, shell: Shell, job: Job) -> Result:
        """Run any job, with the password if sudo wants one.

        If the result still `needs_password`, nothing ran, and `complaint` says why.
        """
        where = (shell, job.local)
        if not job.sudo:
            return shell.run(job)
        job = job._replace(secrets=tuple(self._masker.secrets), sudo_password=None)
        if where not in self._accepted:
            result = shell.run(job)
            if not (result.needs_password and self.seek()):
                return result
            with self._trying:
                if self._refused:
                    return result
                trial = shell.run(
                    Job(
                        ":",
                        _TRIAL_TIMEOUT,
                        job.on_output,
                        job.on_second,
                        local=job.local,
                        sudo=True,
                        sudo_password=self.value,
                    )
                )
                self._refused = trial.needs_password
            if trial.exit_code:
                return trial._replace(started=False)
            self._accepted.add(where)
        result = shell.run(job._replace(sudo_password=self.value))
        if result.needs_password:
            self._refused = True
            self._accepted.discard(where)
        return result

    @property
    def complaint(self) -> tuple[str, str]:
        """Why a block that `needs_password` didn't run, and the way out."""
        why = (
            "sudo refused the password, so it is tried nowhere else"
            if self._refused
            else "sudo needs a password"
        )
        return why, f"Run `director secret set {SECRET}`, or use a terminal."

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
                    self._masker.add(found, declared=False)
                    self.value = found
        return self.value
