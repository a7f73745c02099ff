"""`magenta chat` and `magenta pilot`: the same commands, at a prompt and from a file."""

import shlex
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from director.common.errors import DirectorError
from units.magenta.agent import Agent, open_agent
from units.magenta.cli.terminal import Number, log_progress, printable, stop_on_signals
from units.magenta.core.home import Home
from units.magenta.core.store import Lock
from units.magenta.core.takeover import older_offset
from units.magenta.core.text import as_yaml, clipped
from units.magenta.errors import BadInput
from units.magenta.pilot.bridge import Bridge
from units.magenta.pilot.lines import Scan, stamp
from units.magenta.pilot.ops import Result, run_command
from units.magenta.pilot.typed import parse, usage
from units.magenta.turns.rule import Need

File = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("message", nargs=-1)
def chat(message: tuple[str, ...]) -> None:
    """Talk to the agent, or look into its memory with the pilot bridge's ops (/help lists them).

    With MESSAGE, it answers that and exits. Without a terminal, each line of standard input is a message.
    What it publishes goes through the outbox. Once it has read outside text, it asks before it sends,
    fetches an address of its own making, or writes to public memory; with no terminal, that is held.

    \b
    Example:
      magenta chat "What are you working on?"
      magenta chat /get_block persona
    """
    if message:
        succeeded = _handle(_as_one_line(message))
    elif sys.stdin.isatty():
        _converse()
        return
    else:
        lines = (line.decode("utf-8-sig", "replace").strip() for line in sys.stdin.buffer)
        succeeded = all([_handle(line) for line in lines if line])  # noqa: C419 - a failure stops no later line
    if not succeeded:
        raise SystemExit(1)


def _as_one_line(words: tuple[str, ...]) -> str:
    """The shell has taken the quotes off an op's values, so they are put back."""
    is_op = len(words) > 1 and words[0].startswith("/") and not words[1].startswith("{")
    return shlex.join(words) if is_op else " ".join(words)


def _converse() -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 - gives `input` line editing and history

    with open_agent() as agent:
        # A missing key or agent is named now, and not after the first message has been typed.
        _ = agent.mind
        click.echo(f"Talking to {agent.config.agent_name}. /help lists the commands, and Ctrl-D leaves.")
        if agent.halt.reason:
            click.echo("It is halted: it will talk to you, but sends nothing until `magenta resume`.")
    for line in _typed_lines():
        try:
            _handle(line)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. What its tools had already done stays done.", err=True)


def _typed_lines() -> Iterator[str]:
    while True:
        try:
            line = input("you> ").strip()
        except KeyboardInterrupt:
            click.echo()
            continue
        except EOFError:
            click.echo()
            return
        if line in ("/quit", "/exit"):
            return
        if line:
            yield line


def _handle(line: str) -> bool:
    if line == "/help":
        click.echo(usage())
        return True
    try:
        command = parse(line)
        # Opened for each line, so that a chat left open obeys a changed config.
        with open_agent() as agent, _at_the_terminal(agent):
            result = run_command(agent, command)
    except DirectorError as error:
        result = {"error": str(error)}
    _show(result)
    return result.get("error") is None


@contextmanager
def _at_the_terminal(agent: Agent) -> Iterator[None]:
    """A spinner, and the operator's answer to whatever needs it."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    def ask(need: Need) -> bool:
        spinner.stop()
        _say("It has read outside text beside your private memory, so this needs your yes.", err=True)
        _say(f"It wants to {printable(agent.masker.mask(need.what))}{':' if need.text else '.'}", err=True)
        if need.text:
            _say(textwrap.indent(agent.masker.mask(need.text), "  > ", lambda _: True), err=True)
        try:
            return click.confirm("Allow it?", err=True)
        except click.Abort:
            raise KeyboardInterrupt from None
        finally:
            spinner.start()

    with Console(stderr=True).status("working (Ctrl-C interrupts)") as spinner:
        agent.ask = ask if sys.stdin.isatty() else None
        yield


def _show(result: Result) -> None:
    """The answer goes to standard output, and the rest to standard error."""
    for call in result.get("tool_calls", []):
        said = call["result"].removeprefix("error: ")
        line = (
            f"· {call['name']}: {clipped(said, 100)}"
            if call["ok"]
            else f"✗ {call['name']} failed: {clipped(said, 200)}"
        )
        click.secho(f"  {printable(line)}", dim=call["ok"], err=True)
    if result.get("error") is not None:
        _say(f"error: {result.get('detail') or result['error']}", err=True)
    elif "response" in result:
        _say(result["response"] or "(It said nothing.)", err=not result["response"])
    elif "content" in result:
        _say(result["content"])
    else:
        _say(as_yaml({name: value for name, value in result.items() if value is not None}, width=100))
    for report in result.get("drafts", []):
        _say(f"  → {report}", err=True)


def _say(text: str, *, err: bool = False) -> None:
    click.echo("\n".join(map(printable, text.expandtabs(4).splitlines())), err=err)


@click.command()
@click.option("--input", "commands", type=File, help="[default: state/pilot_commands.jsonl in its home]")
@click.option("--output", "outputs", type=File, help="[default: state/pilot_outputs.jsonl]")
@click.option("--state", type=File, help="Which lines are answered.  [default: state/pilot_state.jsonl]")
@click.option("--follow", is_flag=True, help="Keep watching for new lines.")
@click.option(
    "--interval",
    type=Number(0, 86400, min_open=True),
    default=2,
    show_default=True,
    help="Seconds between looks.",
)
def pilot(
    commands: Path | None, outputs: Path | None, state: Path | None, follow: bool, interval: float
) -> None:
    """Answer each new line of a commands file, once. `magenta chat` is the same thing at a prompt.

    \b
    Example:
      echo '{"id": "1", "type": "letta_admin", "op": "list_blocks"}' >> commands.jsonl
      magenta pilot --input commands.jsonl --output answers.jsonl
    """
    if commands and not follow and not commands.exists():
        raise BadInput(f"there is no file {commands}")
    folder = Home.find().state
    commands = commands or folder / "pilot_commands.jsonl"
    outputs = outputs or folder / "pilot_outputs.jsonl"
    state = state or folder / "pilot_state.jsonl"
    if state.name == "pilot_state.json" and older_offset(state) is not None:
        state = state.with_suffix(".jsonl")
    _check_files(commands, outputs, state)
    log_progress()
    stop_on_signals()
    with Lock(Path(f"{state.resolve()}.lock"), "a pilot bridge").held(wait=False):
        bridge = Bridge(commands, outputs, state, open_agent, time.time)
        if follow:
            _follow(bridge, commands, interval)
        _remark(bridge.catch_up(), commands)
    if bridge.answers:
        click.echo(f"answered {bridge.answers} ({bridge.failures} failed) in {outputs}")
    else:
        click.echo(f"no new command in {commands}")


def _check_files(*paths: Path) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise BadInput("--input, --output and --state must be three different files")
    for path in paths:
        if not path.is_file() and (path.exists() or not path.parent.is_dir()):
            raise BadInput(f"{path} must be an ordinary file, in a folder that exists")


def _follow(bridge: Bridge, commands: Path, interval: float) -> None:
    click.echo(f"following {commands}; Ctrl-C stops")
    seen = None
    while True:
        if (now := stamp(commands)) != seen:
            _remark(bridge.catch_up(), commands)
            seen = now
        time.sleep(interval)


def _remark(found: Scan, commands: Path) -> None:
    if found.unfinished:
        click.echo(f"note: the last line of {commands} waits for its line break", err=True)
    elif found.answered and not found.waiting:
        click.echo("note: every line was answered before; to repeat a command, give it a new id", err=True)
