"""Checking what a ledger says of approvals against the signatures in the record. It runs no block."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from director.plan.diagnostics import Diagnostic, Refusal
from director.run.deployment import Deployment
from director.run.ports import UNSURE_GATE
from director.run.signatures import AllowedSigners
from director.state.ledger import signed_by
from director.state.model import BLANK, LedgerRow

_PASSED = re.compile(r"(?:^|; )approved (.+?) \(([^()]*)\)(?=; (?:approved|confirmed) |$)")
_SIGNED = re.compile(r"(signed by .+); approval (\w+)")


class Finding(NamedTuple):
    row: LedgerRow
    step: str
    how: str
    # Empty if the signatures bear the row out.
    fault: str


def audit(deployment: Deployment) -> Iterator[Finding]:
    """One for each gate that the ledger says was passed, oldest first."""
    signers = AllowedSigners.of(deployment)
    if not signers:
        fix = "`git log -p` shows whether it ever had a > **Approvers** line."
        raise Refusal(Diagnostic("the plan names no Approvers to check against", fix, deployment.text.name))
    spent: set[str] = set()
    for row in deployment.file.state.ledger:
        for step, how in _PASSED.findall(row.approvals) if row.verb != "approve" else ():
            if not (claim := _SIGNED.fullmatch(how)):
                yield Finding(row, step, how, "nobody signed for it")
                continue
            fault = _fault(deployment, signers, row, step, *claim.groups())
            yield Finding(row, step, how, "an earlier run had used it" if claim[2] in spent else fault)
            # A removal that stops at its second gate has yet to use the approval of its first.
            if row.acted != BLANK and UNSURE_GATE not in row.outcome:
                spent.add(claim[2])


def _fault(
    deployment: Deployment, signers: AllowedSigners, row: LedgerRow, step: str, named: str, wait: str
) -> str:
    state = deployment.file.state
    approval = state.approvals.get(wait)
    if not approval or approval.wait != wait:
        return "the record lacks its signatures"
    # The plan's id stays when its file is renamed.
    if (approval.env, approval.step) != (deployment.env, step) or approval.plan_id not in ("", state.plan_id):
        return "it was signed for another plan, environment or gate"
    try:
        tally = signers.tally(approval, max(approval.used_at, row.time))
    except ValueError:
        return "its time can't be read"
    if len(tally.counted) < max(approval.needed, 1):
        return "; ".join(tally.faults) or f"it has {len(tally.counted)} of {approval.needed} signatures"
    return "" if signed_by(tally.counted) == named else f"it was {signed_by(tally.counted)}"
