"""A runbook's passes: whether to go on with one that broke off, and running its Finally when it ends."""

from dataclasses import replace

from director.plan.diagnostics import Diagnostic, Refusal
from director.run.context import Inputs
from director.run.deployment import Deployment
from director.run.inputs import InputResolver
from director.run.ports import Options, Ports
from director.run.runner import RunResult, run
from director.run.verbs.finish import FINALLY
from director.state.events import Note
from director.state.model import Status
from director.state.recovery import catch_up_if_idle


def with_choice(deployment: Deployment, options: Options, ports: Ports) -> Options:
    """After a pass that broke off, a person at a terminal may choose to resume it."""
    for warning in catch_up_if_idle(deployment.file) if options.writes and deployment.file.exists else ():
        ports.report(warning, deployment.name)
    state = deployment.file.state
    if options.resume and (options.restart or not state.open_pass):
        why = "--restart gives the pass up" if options.restart else "it has no unfinished pass"
        raise Refusal(
            Diagnostic(f"there is nothing to resume: {why}", "Leave out --resume.", deployment.name)
        )
    is_open = state.open_pass and state.status != Status.WAITING and not (options.resume or options.restart)
    cleaned_up = "Its Finally has run, and the steps that had finished will not make up for that."
    caution = (
        cleaned_up if deployment.plan.final and not state.final_due and state.status != Status.WAITING else ""
    )
    if options.resume and caution:
        ports.tell(Note(f"{caution} `--redo STEP` takes one again."), deployment.name)
    if is_open and ports.console.interactive and not (options.yes or options.dry_run):
        lead = f"The last pass of {deployment.name} didn't finish ({state.last_action}). {caution}".rstrip()
        answer = ports.console.ask("Resume it, instead of starting anew? [y/N] ", lead=lead)
        return replace(options, resume=(answer or "").strip().lower() in ("y", "yes"))
    return options


def finish(
    deployment: Deployment,
    options: Options,
    ports: Ports,
    lock: list[int] | None,
    inputs: Inputs | None = None,
) -> RunResult | None:
    """Run the Finally, if a pass has begun since it last ran. With no `inputs` it has that pass's."""
    if not (lock and deployment.plan.final and deployment.file.state.final_due):
        return None
    deployment.follow_record()
    own = Options(env=options.env, yes=options.yes, forks=options.forks, limit=options.limit)
    own = replace(own, approve=options.approve, confirm=options.confirm, reason=options.reason)
    # The Ctrl-C that ended the pass must not stop its Finally too. A further one does.
    with ports.cancel.anew() as cancel:
        ports = replace(ports, cancel=cancel)
        inputs = inputs or InputResolver(deployment, FINALLY, own, ports).resolve()
        return run(deployment, FINALLY, inputs, own, ports, lock)


def ended(
    result: RunResult,
    deployment: Deployment,
    options: Options,
    ports: Ports,
    lock: list[int] | None,
    inputs: Inputs | None = None,
) -> RunResult:
    """The result of a run, once the Finally has followed it. The first failure stands."""
    last = None if result.state.status == Status.WAITING else finish(deployment, options, ports, lock, inputs)
    if not last:
        return result
    return (result if result.exit_code or not last.exit_code else last)._replace(
        summary=last.summary, state=last.state
    )
