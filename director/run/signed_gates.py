"""The gate of a plan with Approvers. Only signatures pass it, whichever way the run came in."""

import os
from collections.abc import Sequence

from director.common.errors import DirectorError
from director.run.context import Run, Site
from director.run.fingerprints import portable
from director.run.ports import GATE, Answer, on_record
from director.run.signatures import AllowedSigners, Tally, approval_of
from director.state import events as ev
from director.state.bookkeeping import as_fields
from director.state.journal import read_run, run_files
from director.state.keys import At
from director.state.ledger import signed_by
from director.state.model import Pending
from director.state.recovery import timestamp


def default_approvals(run: Run) -> int:
    """How many people must sign at a gate that doesn't say. 0 in a plan with no Approvers."""
    approvers = run.deployment.plan.approvers
    return approvers.approvals if approvers else 0


def ask_signers(
    site: Site, name: str, needed: int, digest: str, text: str, lines: Sequence[str], diff: Sequence[str]
) -> Answer | None:
    """Live State only carries the signatures. What they must be over is worked out afresh."""
    run, now = site.run, timestamp()
    signers = AllowedSigners.of(run.deployment)
    if not signers:
        raise DirectorError(
            f"it needs {needed} signatures, and {run.deployment.text.name} names no Approvers"
        )
    text, shown = portable(site, text), portable(site, "\n".join(lines))
    gate = Pending(GATE, digest, run.masker.mask(text), run.masker.mask(shown), needed=needed)
    earlier = run.state.pending.get(At(name))
    if earlier and _is_same(earlier, gate) and not _is_spent(run, earlier.wait):
        gate = earlier
    else:
        gate = gate._replace(wait=os.urandom(6).hex(), since=now)
        if earlier and earlier.signatures:
            site.emit(ev.Note("The signatures on record were given for something else, or are used up."))
    approval = approval_of(run.deployment, run.state, name, gate)
    tally = signers.tally(approval, now)
    enough = len(tally.counted) >= needed
    # The watch's runs use no recorded approval.
    if enough and on_record in run.ports.approvers:
        used = approval._replace(
            signatures=tally.counted, run_time=run.started.time, used_at=now, counter=run.state.counter
        )
        how = f"{signed_by(tally.counted)}; approval {gate.wait}"
        site.emit(ev.Approved(name, how, as_fields(used)))
        return Answer(True, how)
    waiting = awaited(name, with_tally(gate, tally))
    waiting.text, waiting.shown, waiting.diff = text, shown, "\n".join(diff)
    site.emit(waiting)
    site.emit(ev.Note(standing(gate, tally, signers)))
    return None


def with_tally(gate: Pending, tally: Tally) -> Pending:
    """`given` and `expires` tell readers how it stands. No run goes by them."""
    given = signed_by(tally.counted) if len(tally.counted) >= gate.needed else ""
    expires = min((it.expires for it in tally.counted if it.expires), default="")
    return gate._replace(given=given, expires=expires)


def standing(gate: Pending, tally: Tally, signers: AllowedSigners) -> str:
    people = "1 person" if gate.needed == 1 else f"{gate.needed} people"
    has = signed_by(tally.counted) if tally.counted else "signed by nobody"
    lead = f"This gate needs the signature of {people} in {signers.path.name}, and is {has}."
    return "\n".join([lead, *(f"• {fault}" for fault in tally.faults)])


def awaited(step: str, gate: Pending) -> ev.Awaited:
    """The event that puts this in the record."""
    return ev.Awaited(
        step,
        gate.kind,
        gate.digest,
        gate.text,
        gate.shown,
        gate.given,
        since=gate.since,
        expires=gate.expires,
        wait=gate.wait,
        needed=gate.needed,
        signatures=list(map(as_fields, gate.signatures)),
    )


def _is_same(earlier: Pending, gate: Pending) -> bool:
    """The text counts as well as the digest: an edited record could show a signer harmless commands."""
    compared = "kind", "digest", "text", "shown", "needed"
    return bool(earlier.wait) and all(getattr(earlier, name) == getattr(gate, name) for name in compared)


def _is_spent(run: Run, wait: str) -> bool:
    """Whether anything has acted since a run passed on it. The journal outlasts an edited record."""
    used = run.state.approvals.get(wait)
    if used and used.counter != run.state.counter:
        return True
    for path in run_files(run.deployment.file):
        if path.stem.endswith("-verify") or ascii(wait)[1:-1].encode() not in path.read_bytes():
            continue
        passed = False
        for event in read_run(path):
            passed = passed or (isinstance(event, ev.Approved) and event.approval.get("wait") == wait)
            if passed and isinstance(event, ev.StepActing):
                return True
    return False
