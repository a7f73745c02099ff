"""`director unlock`: breaking a dead run's lock on the remote, or giving up a record that is lost."""

import shlex

from director.plan.diagnostics import Diagnostic, Refusal
from director.run.context import End, Site, Verb
from director.run.deployment import Deployment
from director.run.ports import GATE, Gate, Options, Ports, at_terminal
from director.state import events as ev
from director.state.model import Outcome


def require_consent(deployment: Deployment, lacking: str, options: Options, ports: Ports) -> None:
    """Someone who came to break a lock may find that its run has ended well meanwhile."""
    if options.yes:
        return
    text = f"Nobody holds the lock, but {lacking}. If that run is given up, what it did may be done again."
    ports.tell(ev.Note(text), deployment.name)
    gate = Gate("unlock", GATE, "", None, "Type go if its record is lost for good, or no to stop: ")
    answer = at_terminal(gate, options, ports.console)
    if not (answer and answer.granted):
        command = shlex.join(["director", "unlock", *deployment.arguments, "--yes"])
        fix = f"Bring back that run's record. If it is lost for good, run `{command}`."
        raise Refusal(
            Diagnostic("nothing was changed", fix, deployment.name, severity="waiting"), exit_code=3
        )


def unlocking(done: str, *, accepted: bool) -> Verb:
    def record(site: Site) -> End:
        # The run that is given up may have used them.
        for (step, host), gate in list(site.run.state.pending.items()) if accepted else ():
            site.run.log.emit(ev.Awaited(step, gate.kind, gate.digest, gate.text, gate.shown), host)
        return End(Outcome.DONE, done)

    return Verb("unlock", record)
