"""One run of one verb on one deployment: ports in, a result out. Any number may go on at once."""

import os
from typing import NamedTuple

from director.common.errors import DirectorError
from director.common.masking import Masker
from director.common.text import digest
from director.git.version import version_of
from director.plan.diagnostics import Diagnostic, Refusal
from director.run.context import End, Inputs, Log, Run, Site, Stop, Verb
from director.run.deployment import Deployment
from director.run.fingerprints import authored_digest
from director.run.ports import Options, Ports, problem_event
from director.run.shells import close_shell, open_shell
from director.run.sudo import SudoPassword
from director.run.table import Table
from director.run.vault import Vault
from director.shell.shell import shell_environment
from director.state import events as ev
from director.state.lock import whoami
from director.state.model import LiveState, Outcome, Status
from director.state.recorder import Recorder, Store
from director.state.recovery import timestamp

EXIT_CODES = {
    Outcome.DONE: 0,
    Outcome.UNCHECKED: 0,
    Outcome.FAILED: 1,
    Outcome.DRIFTED: 1,
    Outcome.REFUSED: 2,
    Outcome.WAITING: 3,
    Outcome.INTERRUPTED: 130,
}


class RunResult(NamedTuple):
    plan: str
    outcome: Outcome
    summary: str
    exit_code: int
    # Live State as the run left it. Its `pending` says what a waiting run waits for.
    state: LiveState
    inputs: Inputs
    would_act: bool = False

    @classmethod
    def without_run(
        cls, deployment: Deployment, outcome: Outcome, summary: str, code: int = 0
    ) -> "RunResult":
        state = deployment.file.state
        return cls(deployment.name, outcome, summary, code or EXIT_CODES[outcome], state, Inputs())

    @classmethod
    def refused(cls, plan: str, refusal: Refusal, ports: Ports) -> "RunResult":
        """Reports the refusal, for a command that goes on to other plans."""
        for problem in refusal.diagnostics:
            ports.report(problem, plan)
        return cls(plan, Outcome.REFUSED, str(refusal), refusal.exit_code, LiveState(), Inputs())


def run(
    deployment: Deployment, verb: Verb, inputs: Inputs, options: Options, ports: Ports, lock: list[int] | None
) -> RunResult:
    """With no lock nothing is written: events reach only the console and a copy of Live State."""
    context = _open(deployment, verb, inputs, options, ports, lock)
    log, started = context.log, context.started
    log.show(started)
    end = _attempt(context)
    early = Status.WAITING if end.outcome is Outcome.WAITING else Status.FAILED
    status = end.status or (early if context.progress.underway else started.status)
    ended = ev.RunEnded(end.outcome, status, end.summary, timestamp(), end.verified)
    log.mask(ended)
    problems = context.store.close(ended)
    for problem in problems:
        log.show(problem_event(problem))
    unsaved = any(problem.severity == "error" for problem in problems)
    if not unsaved:
        context.vault.sweep(context.state)
    log.show(ended)
    code = EXIT_CODES[end.outcome] or int(unsaved)
    return RunResult(
        deployment.name,
        end.outcome,
        ended.summary,
        code,
        context.state,
        inputs,
        end.would_act,
    )


def digest_with_used(deployment: Deployment) -> str:
    """That of the plan's own text, and after a `+` that of the plans which it uses."""
    sources = {used.source.path: used.source for used in deployment.plan.used}.values()
    if not sources:
        return deployment.digest
    return f"{deployment.digest}+{digest(list(map(authored_digest, sources)), 10)}"


def _open(
    deployment: Deployment, verb: Verb, inputs: Inputs, options: Options, ports: Ports, lock: list[int] | None
) -> Run:
    writing = lock is not None
    masker = Masker(_authored_text(deployment))
    vault = Vault(deployment, masker, writing=writing)
    for secret in inputs.secrets.values():
        masker.add(secret)
    masker.learn(inputs.values)
    for name in inputs.private:
        vault.hide(inputs.given[name])
    status, run_id = deployment.file.state.status, os.urandom(6).hex()
    started = ev.RunStarted(
        deployment.name, verb.name, whoami(), timestamp(), status, options.dry_run, run=run_id
    )
    started.digest = digest_with_used(deployment)
    if options.reason:
        # Not every verb resolves the plan's secret inputs, but the environment may have them.
        masker.learn(ports.environ)
        started.reason = masker.mask(options.reason)
    if writing:
        used = (it.source.path.resolve() for it in deployment.plan.used)
        started.commit, started.dirty = version_of(deployment.text.path, *used)
    store = (Recorder if writing else Store)(deployment.file, started)
    log = Log(deployment.name, store, masker, ports)
    console = ports.console if ports.console.interactive else None
    environment = shell_environment(ports.environ) | {"DIRECTOR_PLAN": str(deployment.text.path)}
    environment |= {"DIRECTOR_ENV": deployment.env, "DIRECTOR_PLAN_ID": store.fold.state.plan_id}
    return Run(
        deployment=deployment,
        plan=deployment.plan,
        flow=deployment.flow,
        verb=verb,
        options=options,
        inputs=inputs,
        ports=ports,
        started=started,
        store=store,
        state=store.fold.state,
        log=log,
        table=Table(deployment.plan, store.fold, log.emit),
        masker=masker,
        vault=vault,
        sudo=SudoPassword(deployment.env, console, masker),
        environment=environment,
        lock=lock or [],
    )


def _attempt(context: Run) -> End:
    try:
        shell = open_shell(context)
        try:
            return context.verb.body(Site(context, shell))
        finally:
            close_shell(context, shell)
    except Stop as stop:
        if stop.problem:
            context.log.emit(problem_event(stop.problem))
        return End(stop.outcome, stop.summary, stop.status)
    except KeyboardInterrupt:
        cause = next((number.name for number in context.ports.cancel.signals), "SIGINT")
        return End(Outcome.INTERRUPTED, f"interrupted at step {context.progress.step} by {cause}")
    except (OSError, DirectorError) as error:
        step = context.progress.step
        problem = Diagnostic(f"step {step} couldn't be run: {error}", "Mend that, then run this again.")
        context.log.emit(problem_event(problem))
        return End(Outcome.FAILED, f"failed at step {step}: {error}")


def _authored_text(deployment: Deployment) -> str:
    """A value that is "written in the plan" is no secret, but what a run wrote there doesn't count."""
    lines = []
    for plan in (deployment.plan, *deployment.plan.used):
        lines += [line for step in plan.all_steps for line in plan.source.lines[step.line - 1 : step.end]]
        lines += [question.default or "" for question in plan.inputs]
    return "\n".join(lines)
