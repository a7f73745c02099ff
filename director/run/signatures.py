"""Signing an approval and checking one. OpenSSH does both, and alone reads the allowed-signers file."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from director.common.errors import DirectorError
from director.run.deployment import Deployment
from director.state.model import Approval, LiveState, Pending, Signature

NAMESPACE = "director"
_ARMOUR = "-----BEGIN SSH SIGNATURE-----\n{}\n-----END SSH SIGNATURE-----\n"
# A signature is over these, and over its own two times.
_SIGNED = ("wait", "plan", "plan_id", "env", "step", "needed", "digest", "text", "shown")


class Tally(NamedTuple):
    # One for each person, under the name that the file gives their key.
    counted: tuple[Signature, ...]
    # Why each of the others doesn't count.
    faults: tuple[str, ...]


def approval_of(deployment: Deployment, state: LiveState, step: str, gate: Pending) -> Approval:
    """The plan and the environment are those of the run, whatever record the gate was copied from."""
    return Approval(
        wait=gate.wait,
        plan=deployment.text.path.name,
        plan_id=state.plan_id,
        env=deployment.env,
        step=step,
        digest=gate.digest,
        text=gate.text,
        shown=gate.shown,
        needed=gate.needed,
        signatures=gate.signatures,
    )


def statement(approval: Approval, signature: Signature) -> bytes:
    """What is signed. Stored approvals are checked against it, so it can change only with `format`."""
    fields = {name: getattr(approval, name) for name in _SIGNED}
    times = {"time": signature.time, "expires": signature.expires}
    return json.dumps({"format": 1, **fields, **times}, sort_keys=True).encode()


class AllowedSigners:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._words = set(path.read_text(errors="replace").split())
        except OSError as error:
            raise DirectorError(f"the Approvers file {path} can't be read: {error.strerror}") from None

    @classmethod
    def of(cls, deployment: Deployment) -> "AllowedSigners | None":
        approvers = deployment.plan.approvers
        return cls(deployment.text.path.parent / Path(approvers.file).expanduser()) if approvers else None

    def tally(self, approval: Approval, when: str) -> Tally:
        """Two signatures are one person's if their keys are the same, or share a name."""
        counted, faults, seen = [], [], set[str]()
        for signature in approval.signatures:
            names, key = self._identify(approval, signature, when)
            marks = {key, *map(str.casefold, names)}
            if not names:
                faults.append(f"the key of {signature.signer} is not valid in {self.path.name}")
            elif not key:
                faults.append(f"the signature of {names[0]} is not for this")
            elif signature.expires and signature.expires <= when:
                faults.append(f"the approval of {names[0]} expired at {signature.expires}")
            elif marks & seen:
                faults.append(f"{names[0]} has signed twice")
            else:
                counted.append(signature._replace(signer=names[0]))
                seen |= marks
        return Tally(tuple(counted), tuple(faults))

    def sign(self, approval: Approval, unsigned: Signature, key: str, *, asking: bool) -> Signature:
        """With no `key`, by one of this user's that the file lists. `asking` lets ssh-keygen prompt."""
        with TemporaryDirectory() as folder:
            message = Path(folder, "approval")
            message.write_bytes(statement(approval, unsigned))
            key = key or str(self._own_key(Path(folder)))
            done = subprocess.run(
                ["ssh-keygen", "-q", "-Y", "sign", "-n", NAMESPACE, "-f", key, message],
                stdin=None if asking else subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=None if asking else subprocess.PIPE,
                start_new_session=not asking,
            )
            if done.returncode:
                said = (done.stderr or b"").decode(errors="replace").strip().rpartition("\n")[2]
                raise DirectorError(f"ssh-keygen couldn't sign with {key}. {said}".strip())
            signed = unsigned._replace(data="".join(Path(f"{message}.sig").read_text().splitlines()[1:-1]))
        names, fingerprint = self._identify(approval, signed, signed.time)
        if not fingerprint:
            raise DirectorError(f"{self.path.name} doesn't let the key {key} approve")
        return signed._replace(signer=names[0])

    def _identify(self, approval: Approval, signature: Signature, when: str) -> tuple[list[str], str]:
        """The names that the file gives the key, and the key's fingerprint if the signature is good."""
        # Before OpenSSH 9.1 it takes only local time.
        moment = datetime.fromisoformat(when).astimezone().strftime("%Y%m%d%H%M%S")
        with TemporaryDirectory() as folder:
            file = Path(folder, "approval.sig")
            file.write_text(_ARMOUR.format(signature.data), errors="replace")
            shared = "-f", str(self.path), "-s", str(file), f"-Overify-time={moment}"
            names = _output("ssh-keygen", "-Y", "find-principals", *shared).splitlines()
            if not names:
                return [], ""
            verify = "ssh-keygen", "-Y", "verify", "-n", NAMESPACE, "-I", names[0], *shared
            return names, _output(*verify, stdin=statement(approval, signature)).strip().rpartition(" ")[2]

    def _own_key(self, scratch: Path) -> Path:
        for path in _public_keys(scratch):
            with suppress(OSError, IndexError):
                if path.read_text(errors="replace").split()[1] in self._words:
                    return path
        raise DirectorError(
            f"{self.path.name} lists no key from your ssh-agent or ~/.ssh; give yours with --key"
        )


def _public_keys(scratch: Path) -> Iterator[Path]:
    """Given a public key, ssh-keygen signs through the agent, or else with the private key beside it."""
    for number, line in enumerate(_output("ssh-add", "-L").splitlines()):
        path = scratch / f"agent-{number}.pub"
        path.write_text(f"{line}\n")
        yield path
    yield from (path for path in sorted(Path.home().glob(".ssh/*.pub")) if path.with_suffix("").exists())


def _output(*command: str, stdin: bytes = b"") -> str:
    """Empty if the command fails."""
    done = subprocess.run(command, input=stdin, capture_output=True)
    return "" if done.returncode else done.stdout.decode(errors="replace")
