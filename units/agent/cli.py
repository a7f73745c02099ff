"""`slack-agent`: the runner, its brain at a terminal, and the checks of plans/agent.local.md."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

import click

from director.common.errors import DirectorError
from director.common.retry import retry
from director.common.text import printable
from director.host.services import logs
from director.host.services.names import folder_of, full_name
from director.host.services.status import status_of
from units.agent import checks
from units.agent.record import Record, record_path
from units.agent.settings import read_settings
from units.commandline import run_unit
from units.slack.presence import is_listening
from units.slack.tokens import Tokens, current_account, redact

_wait = click.option("--wait", default=0, metavar="SECONDS", help="Wait while it may still come about.")


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def _stop(_signal: int, _frame: object) -> NoReturn:
    logging.getLogger(__name__).info("stopping")
    sys.exit(0)


def _check(look: Callable[[Record, str], str], wait: int) -> None:
    account, said = current_account(), set()

    def tell(pending: Exception) -> None:
        if str(pending) not in said:
            said.add(str(pending))
            click.echo(f"waiting: {pending}", err=True)

    with Record(record_path(account)) as record:
        click.echo(retry(lambda: look(record, account), checks.Pending, wait, pause=0.1, notice=tell))


@click.group(epilog='Example: AGENT_MODEL=qwen3:8b slack-agent ask "What is a mutex?"')
def cli() -> None:
    """Answer Slack DMs and mentions with a local model.

    Inputs come from the environment: OLLAMA_HOST, AGENT_MODEL, KEYCHAIN_ACCOUNT, SLACK_API_URL, TRIGGERS,
    PERSONA, ADMIN_USER, MAX_INPUT_CHARS, THINK_TRIGGER and THREAD_MEMORY.
    """


@cli.command(epilog="Example: AGENT_MODEL=qwen3:8b TRIGGERS=dm slack-agent run")
def run() -> None:
    """Connect to Slack and answer until stopped."""
    from units.agent import runner

    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("units").setLevel(logging.INFO)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, _stop)
    runner.run(read_settings(os.environ), current_account())


@cli.command(epilog='Example: slack-agent ask --admin "!think Is 221 prime?"')
@click.argument("question", nargs=-1, required=True)
@click.option("--admin", is_flag=True, help="Ask as the admin, not as a guest.")
def ask(question: tuple[str, ...], admin: bool) -> None:
    """Put a question to the agent's brain, with no Slack."""
    from units.agent.brain import TIMEOUT, Brain
    from units.ollama.client import Ollama

    settings = read_settings(os.environ)
    with Ollama(settings.ollama_url, timeout=TIMEOUT) as ollama:
        answer = Brain(ollama, settings).answer(" ".join(question), admin=admin)
    if answer.problem:
        raise DirectorError(f"No answer: {answer.problem}")
    # A model's escape sequences would be commands to the terminal.
    click.echo(printable(answer.text))
    for note in answer.notes:
        click.echo(f"({note})", err=True)


@cli.command(epilog="Example: slack-agent status --wait 30")
@_wait
@click.option("--pid", type=click.IntRange(1), help="Also require that it is this process.")
@click.option("--current", is_flag=True, help="Also require that it has the inputs and tokens set here.")
@click.option("--service", metavar="NAME", help="Also require that it is this service's process.")
def status(wait: int, pid: int | None, current: bool, service: str | None) -> None:
    """Check that the runner is connected to Slack now."""
    wanted = read_settings(os.environ).installation(Tokens.load(current_account())) if current else None
    if service and not (pid := status_of(service).pid):
        raise DirectorError(f"The runner is {status_of(service).summary}.{_last_words(service)}")
    try:
        _check(lambda record, account: checks.connection(record, account, pid, wanted), wait)
    except DirectorError as error:
        raise DirectorError(f"{error}{_last_words(service) if service else ''}", error.exit_code) from None


def _last_words(service: str) -> str:
    return "".join(f"\n  {line}" for line in logs.last_words(folder_of(full_name(service)), 5))


@cli.command(epilog="Example: slack-agent after-reboot")
@click.option("--service", default="slack-agent", show_default=True, help="Director's name for the runner.")
def after_reboot(service: str) -> None:
    """Say whether the runner comes back after a reboot and, if it does, whether Ollama will be there."""
    from units.ollama.address import parse_host
    from units.ollama.machine import reboot_note

    runner = status_of(service)
    if runner.starts_at == "never":
        click.echo(runner.boot_note)
        return
    ollama = reboot_note(parse_host(runner.env.get("OLLAMA_HOST", "")), "ollama")
    click.echo(f"{runner.boot_note} {ollama}")
    if ollama.startswith("warning:"):
        click.echo(ollama, err=True)


@cli.command(epilog="Example: slack-agent round-trip --wait 240")
@_wait
def round_trip(wait: int) -> None:
    """Check that the runner now installed has answered a message, and that Slack accepted the reply."""
    _check(checks.round_trip, wait)


@cli.command(epilog="Example: slack-agent retire")
def retire() -> None:
    """End an installation whose runner has stopped, so that the next has to prove its own round trip."""
    account = current_account()
    if is_listening(account):
        click.echo("an agent that this plan didn't start is still running, and is left alone")
    elif record_path(account).exists():
        with Record(record_path(account)) as record:
            record.retire()


def main() -> None:
    run_unit(cli)
