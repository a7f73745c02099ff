"""`magenta pilot`: commands from one JSONL file, and their answers in another."""

import time
from pathlib import Path

import click

from units.magenta.agent import open_agent
from units.magenta.cli.running import Number, log_progress, stop_on_signals
from units.magenta.core.home import Home
from units.magenta.core.store.locks import Lock
from units.magenta.errors import BadInput
from units.magenta.pilot.bridge import Bridge
from units.magenta.pilot.lines import Scan, stamp
from units.magenta.pilot.progress import older_offset

File = click.Path(dir_okay=False, path_type=Path)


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
