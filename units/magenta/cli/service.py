"""`magenta service`: the heartbeat as one of Director's services."""

import os
import subprocess
import sys

import click

from director.host.services.names import full_name
from director.host.services.record import load
from units.magenta.core.config import load_config
from units.magenta.core.home import Home
from units.magenta.errors import MagentaError

# A plan exports its inputs, and in a service's environment they would win over a later `magenta config set`.
_INPUTS = ("AUTONOMY", "BLUESKY", "X", "MEMORY", "OLLAMA_HOST", "LETTA_BASE_URL", "LETTA_AGENT_ID")

mode_option = click.option(
    "--mode",
    type=click.Choice(["foreground", "launchd", "systemd"]),
    default="foreground",
    show_default=True,
    help="What keeps it running.",
)


@click.group()
def service() -> None:
    """Run the heartbeat as the service INSTANCE-heartbeat. `director service` shows, restarts and removes it.

    \b
    Example:
      magenta service install --mode systemd
    """


@service.command()
@mode_option
@click.option("--check", is_flag=True, help="Change nothing; exit 0 if it already runs just so.")
def install(mode: str, check: bool) -> None:
    """Start the heartbeat as a service, with the agent's saved settings.

    \b
    Example:
      magenta service install --mode systemd
    """
    home = Home.find()
    place = [f"{home.instance}-heartbeat", "--cwd", str(home.state.parent), *(["--check"] if check else [])]
    sys.exit(_director(home, "install", mode, *place, "--", "magenta", "heartbeat"))


@service.command()
@mode_option
def check(mode: str) -> None:
    """Prove that the mind and each platform can be reached without this shell's variables. Nothing is billed.

    \b
    Example:
      magenta service check --mode launchd
    """
    config = load_config(home := Home.find())
    checks = {"agent check": True, "bluesky check": config.bluesky.on, "x check --stored": config.x.enabled}
    for command in (command for command, wanted in checks.items() if wanted):
        if code := _director(home, "exec", mode, "--", "magenta", *command.split()):
            sys.exit(code)


@service.command()
def available() -> None:
    """Exit 1 if another plan runs this agent, which has one mind at a time.

    \b
    Example:
      magenta service available
    """
    instance = Home.find().instance
    installed = load(full_name(f"{instance}-heartbeat"))
    if installed and installed.owner and installed.is_another_plans():
        raise MagentaError(
            f"Another plan runs the agent {instance}. Tear that plan down, or choose another INSTANCE."
        )


def _director(home: Home, verb: str, mode: str, *more: str) -> int:
    where = ["--env", f"INSTANCE={home.instance}", "--env", f"MAGENTA_HOME={home.path}"]
    environment = {name: value for name, value in os.environ.items() if name not in _INPUTS}
    command = ["director", "service", verb, "--mode", mode, *where, *more]
    return subprocess.run(command, env=environment).returncode
