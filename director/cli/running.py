"""The commands that run a plan."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from director.cli.arguments import (
    PLAN,
    env_option,
    example,
    find_plans,
    json_option,
    notify_option,
    push_option,
    reason_option,
    span_in,
)
from director.cli.consoles import Terminal
from director.cli.signals import cancel_on_signals
from director.common.errors import DirectorError
from director.plan.diagnostics import Refusal
from director.run.context import Inputs
from director.run.ports import Options, Ports
from director.run.runner import RunResult
from director.run.verbs.apply import APPLY, RUN
from director.schedule import applying, commands
from director.schedule.notices import Notifier, is_nested
from director.schedule.scheduler import exit_code
from director.state.events import Event, Note, RunStarted
from director.state.instance import env_of, open_record
from director.state.model import LiveState, Outcome
from director.state.recovery import catch_up_if_idle

if TYPE_CHECKING:
    from director.cli.pushing import Pusher

Command = TypeVar("Command", bound=Callable[..., int])
_Decorator = Callable[[Any], Any]
_Verb = Callable[[Sequence[Path], Options, Ports], list[RunResult]]


def _assignments(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    if any("=" not in value or value.startswith("=") for value in values):
        raise click.BadParameter("write it as NAME=VALUE")
    return dict(value.partition("=")[::2] for value in values)


def _names(_: click.Context, __: click.Parameter, values: Sequence[str]) -> frozenset[str]:
    """A comma in an item's name, as in `2[a,b]`, divides nothing."""
    parts = (part for value in values for part in re.split(r",(?![^\[]*\])", value))
    return frozenset(part.strip().removeprefix("§") for part in parts)


def _lifetime(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (seconds := span_in(text)):
        raise click.BadParameter("write it like 30m, 4h or 2d")
    return seconds


def _hosts(_: click.Context, __: click.Parameter, values: Sequence[str]) -> frozenset[str]:
    lists = [value.replace(",", " ").split() for value in values]
    if not all(lists):
        raise click.BadParameter("it names no host. To take them all, leave it out")
    return frozenset(host for hosts in lists for host in hosts)


def set_option(text: str) -> _Decorator:
    return click.option(
        "--set", "sets", metavar="NAME=VALUE", multiple=True, callback=_assignments, help=text
    )


def _list_option(name: str, text: str) -> _Decorator:
    return click.option(name, metavar="STEP", multiple=True, callback=_names, help=text)


def _limit_option(text: str) -> _Decorator:
    return click.option("--limit", metavar="HOST", multiple=True, callback=_hosts, help=text)


def _flag(name: str, text: str) -> _Decorator:
    return click.option(name, is_flag=True, help=text)


def _options(*decorators: _Decorator) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_EVERY_VERB = (
    env_option,
    _limit_option("Take only these of a step's hosts."),
    click.option("--forks", type=click.IntRange(1), default=10, metavar="N", help="Hosts at a time (10)."),
    click.option(
        "--jobs", "-j", type=click.IntRange(1), default=1, metavar="N", help="Plans side by side (1)."
    ),
    _flag("--quiet", "Show a run only if it fails or waits."),
    click.option(
        "--junit",
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        help="Write a JUnit XML report.",
    ),
    notify_option,
    reason_option,
    push_option,
    json_option,
)
_ACTING = (
    set_option("Give an input, or a variable that the plan uses."),
    click.option("--yes", "-y", is_flag=True, help="Take the defaults, and approve every gate but `unsure`."),
    _list_option("--approve", "Approve this step's gate."),
    _list_option("--confirm", "Confirm what this step asks."),
    _list_option("--redo", "Run this step's actions even if they would be skipped."),
    _flag("--dry-run", "Say what would act and why. Runs no action, writes nothing."),
    click.option(
        "--exit-code", "pending_fails", is_flag=True, help="With --dry-run, exit 1 if anything would act."
    ),
    *_EVERY_VERB,
)
_APPLYING = (
    click.argument("plans", metavar="PLAN...", nargs=-1, required=True, type=PLAN),
    _flag("--with-deps", "Apply required plans that aren't in place, without asking."),
    _list_option("--only", "Take only this step."),
    click.option(
        "--from",
        "start",
        metavar="STEP",
        callback=lambda _, __, step: step and step.removeprefix("§"),
        help="Start at this step.",
    ),
    _list_option("--skip", "Leave this step out."),
    _flag("--rollback", "If a step fails, go on to the plan's Rollback."),
    _flag("--restart", "Give up an unfinished pass, and begin a new one."),
    _flag("--resume", "Go on with a runbook's failed pass, instead of beginning anew."),
    _flag("--prune", "Also remove what the plan made and no longer wants. That is a gate."),
    *_ACTING,
)


@click.command(epilog=example("director apply plans/web.local.md --set PORT=8123"))
@_options(*_APPLYING)
def apply(plans: Sequence[Path], **flags: Any) -> int:
    """Run a plan, one verified step at a time.

    Steps that are already done are skipped, so this also resumes a stopped run and repairs drift.
    """
    return _command(partial(applying.apply, verb=APPLY), plans, **flags)


@click.command(epilog=example("director run plans/release.md --set VERSION=2.0"))
@_options(*_APPLYING)
def run(plans: Sequence[Path], **flags: Any) -> int:
    """Make a fresh pass through a runbook.

    Every step acts anew unless its observe block passes. Run again, it resumes an unfinished pass.
    """
    return _command(partial(applying.apply, verb=RUN), plans, **flags)


@click.command(epilog=example("director verify", "director verify plans/web.local.md"))
@click.argument("plans", metavar="[PLAN]...", nargs=-1, type=PLAN)
@_options(
    set_option("Give a variable that a check needs and nothing recorded."),
    _flag("--no-write", "Record nothing, and take no lock."),
    *_EVERY_VERB,
)
def verify(plans: Sequence[Path], **flags: Any) -> int:
    """Look for drift: run every check, and no action.

    With no plan named, it takes the plans that are up.
    """

    def verb(paths: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
        up, unreadable = (paths, []) if paths else plans_up(options, ports, runbooks=False)
        return unreadable + commands.verify(up, options, ports)

    return _command(verb, plans, **flags)


@click.command(epilog=example("director update plans/agent.local.md"))
@click.argument("plans", metavar="PLAN...", nargs=-1, required=True, type=PLAN)
@_options(*_ACTING)
def update(plans: Sequence[Path], **flags: Any) -> int:
    """Run a plan's Update section, then its checks."""
    return _command(commands.update, plans, **flags)


@click.command(epilog=example("director rollback plans/release.md"))
@click.argument("plans", metavar="PLAN...", nargs=-1, required=True, type=PLAN)
@_options(*(option for option in _ACTING if option is not _EVERY_VERB[1]))
def rollback(plans: Sequence[Path], **flags: Any) -> int:
    """Undo what was done since the last run that ended well."""
    return _command(commands.rollback, plans, **flags)


@click.command(epilog=example("director teardown plans/web.local.md", "director teardown --dry-run"))
@click.argument("plans", metavar="[PLAN]...", nargs=-1, type=PLAN)
@_options(
    *_ACTING,
    _list_option("--only", "Remove only what this step made."),
    _flag(
        "--force",
        "Go on although the plan is not up, is required, has hosts left out, or was applied by another tool.",
    ),
)
def teardown(plans: Sequence[Path], **flags: Any) -> int:
    """Remove what a plan made, and nothing that it found.

    With no plan named, it takes the plans that are up, dependants first.
    """

    def verb(paths: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
        up, unreadable = (paths, []) if paths else plans_up(options, ports)
        # A plan that can't be read may be up and require the others, so nothing is removed.
        return unreadable or (commands.teardown(up, options, ports) if up else [])

    return _command(verb, plans, **flags)


@click.command(epilog=example("director approve plans/release.md 3"))
@click.argument("plan", type=PLAN)
@click.argument("step")
@_options(
    click.option("--yes", "-y", is_flag=True, help="Approve it without being asked."),
    set_option("Answer the step's question."),
    click.option(
        "--for", "valid_for", metavar="TIME", callback=_lifetime, help="Let it expire, as after 4h."
    ),
    click.option(
        "--key", metavar="FILE", default="", help="In a plan with Approvers, sign with this SSH key."
    ),
    reason_option,
    push_option,
    env_option,
    json_option,
)
def approve(plan: Path, step: str, **flags: Any) -> int:
    """Approve, confirm or answer what a step is waiting for. Runs nothing.

    The next run, anyone's, uses the approval once, and only for what was shown.
    In a plan with Approvers it is signed, with your SSH key.
    """
    # An answer needs no `go` after it.
    flags["yes"] |= bool(flags["sets"])
    return on_record_alone(partial(commands.approve, plan, step.removeprefix("§")), plan, **flags)


@click.command(
    epilog=example("director forget plans/app.md 2", "director forget plans/app.md 2 --limit web3")
)
@click.argument("plan", type=PLAN)
@click.argument("step")
@_options(_limit_option("Only on these hosts."), reason_option, push_option, env_option, json_option)
def forget(plan: Path, step: str, **flags: Any) -> int:
    """Drop a step's claim, so that no undo will touch its thing. Runs nothing.

    The ledger says what was forgotten.
    """
    return on_record_alone(partial(commands.forget, plan, step.removeprefix("§")), plan, **flags)


@contextmanager
def terminal_ports(
    *listeners: Callable[[Event], None], labelled: bool = False, quiet: bool = False
) -> Iterator[Ports]:
    with cancel_on_signals() as cancel:
        terminal = Terminal(cancel, labelled=labelled, quiet=quiet)
        terminal.listeners += listeners
        yield Ports(terminal, cancel)


def on_record_alone(
    verb: Callable[[Options, Ports], RunResult], plan: Path, *, push: bool, **flags: Any
) -> int:
    """For a command that runs no block."""
    options = Options(**flags)
    with terminal_ports() as ports:
        pusher = _pusher([plan], options) if push else None
        result = verb(options, ports)
        return 1 if _push(pusher, [result.plan], ports) else result.exit_code


def _pusher(plans: Sequence[Path], options: Options) -> "Pusher":
    from director.cli.pushing import Pusher

    verb = click.get_current_context().info_name or ""
    return Pusher(find_plans(plans, options.env), options.env, verb, named=bool(plans))


def _push(pusher: "Pusher | None", ran: Container[str], ports: Ports) -> list[RunResult]:
    """A result for each push that fails."""
    notes, problems = pusher.push(ran) if pusher else ([], [])
    for note in notes:
        ports.tell(Note(note))
    return [RunResult.refused(it.file, Refusal(it, exit_code=1), ports) for it in problems]


def _command(
    verb: _Verb,
    plans: Sequence[Path],
    *,
    quiet: bool,
    junit: Path | None,
    notify: str | None,
    push: bool,
    pending_fails: bool = False,
    **flags: Any,
) -> int:
    options, name = Options(**flags), click.get_current_context().info_name or ""
    if pending_fails and not options.dry_run:
        raise click.UsageError("--exit-code goes with --dry-run")
    report = None
    if junit:
        from director.cli.junit import JunitReport

        report = JunitReport(junit, name)
    ran: set[str] = set()

    def listen(event: Event) -> None:
        if isinstance(event, RunStarted):
            ran.add(event.plan)
        if report:
            report.add(event)

    with terminal_ports(listen, labelled=options.jobs > 1, quiet=quiet) as ports:

        def tell_of(results: list[RunResult]) -> None:
            if not options.dry_run and (notify or not (ports.console.interactive or is_nested())):
                Notifier(notify, options.env, ports).tell_of(name, results)
            if report:
                report.write(results)

        pusher = None
        try:
            if push and options.writes:
                pusher = _pusher(plans, options)
            results = verb(plans, options, ports)
        except (DirectorError, OSError, KeyboardInterrupt) as error:
            tell_of([_cut_short(plans, options.env, error), *_push(pusher, ran, ports)])
            raise
        # First, so that whoever is notified of a gate can pull it.
        unpushed = _push(pusher, ran, ports)
        tell_of(results + unpushed)
    if unpushed:
        return 1
    return exit_code(results) or int(pending_fails and any(result.would_act for result in results))


def _cut_short(plans: Sequence[Path], env: str, error: BaseException) -> RunResult:
    name = ", ".join(str(path.parent / env / path.name) for path in plans)
    return RunResult(name, Outcome.REFUSED, str(error) or "interrupted", 1, LiveState(), Inputs())


def plans_up(options: Options, ports: Ports, *, runbooks: bool = True) -> tuple[list[Path], list[RunResult]]:
    """The plans here that are up in the environment, and a result for each that can't be read."""
    paths, unreadable = [], []
    for path in find_plans([], options.env):
        try:
            file = open_record(path, options.env)
            for warning in catch_up_if_idle(file) if options.writes else ():
                ports.report(warning, file.name)
            # Inside an environment's folder, its records are still not reached without its name.
            if file.state.up and env_of(file) == options.env and (runbooks or not commands.is_runbook(file)):
                paths.append(path)
        except Refusal as refusal:
            unreadable.append(RunResult.refused(str(path), refusal, ports))
    if not paths:
        ports.tell(
            Note(f"No plan is up{f' in {options.env}' if options.env else ''}, so there is nothing to do.")
        )
    return paths, unreadable
