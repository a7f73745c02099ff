"""`director service`: a long-running process under launchd, systemd or nothing."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from director.host import environments
from director.host.errors import HostError
from director.host.services import logs as log_files
from director.host.services.definition import define, parse_env
from director.host.services.names import folder_of, full_name, installed_names, split
from director.host.services.status import status_of

# Plans ask for a service's status again and again, so what only the other commands need is imported by them.
MODE = click.Choice(["foreground", "launchd", "systemd"])


def _enter_environment(context: click.Context, parameter: click.Parameter, name: str | None) -> None:
    if name is not None:
        os.environ[environments.VARIABLE] = environments.current_environment(name)


environment_option = click.option(
    "--env",
    "environment",
    metavar="NAME",
    callback=_enter_environment,
    is_eager=True,
    expose_value=False,
    help="The environment, such as staging. [default: $DIRECTOR_ENV]",
)
name_argument = click.argument("name", callback=lambda context, parameter, name: full_name(name))
env_option = click.option(
    "--env", multiple=True, metavar="NAME=VALUE", help="Set a variable. Never a secret."
)
settle_option = click.option(
    "--settle",
    type=click.FloatRange(0),
    default=2,
    metavar="SECONDS",
    envvar="DIRECTOR_SERVICE_SETTLE",
    show_default=True,
    help="How long a service with no --port must stay up to count as started.",
)
command_argument: Callable[[Any], Any] = click.argument(
    "command", nargs=-1, required=True, metavar="-- COMMAND..."
)


class ServiceGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise HostError(f"{error.filename or 'a service file'}: {error.strerror}") from None


@click.group(cls=ServiceGroup)
@environment_option
def service() -> None:
    """Keep a program running, under launchd, systemd or detached.

    \b
    Example:
      director service install docs --port 8080 -- director service serve-folder . --port 8080
      director service --env staging status
    """


@service.command()
@name_argument
@click.option("--mode", type=MODE, default="foreground", show_default=True, help="What keeps it running.")
@click.option(
    "--cwd", type=click.Path(path_type=Path), default=".", help="Its working folder. [default: this one]"
)
@env_option
@click.option("--port", type=click.IntRange(1, 65535), help="A TCP port that it must itself listen on.")
@click.option("--check", is_flag=True, help="Change nothing; exit 0 if it runs with exactly this definition.")
@click.option("--restart", is_flag=True, help="Start it afresh even if nothing has changed.")
@settle_option
@command_argument
def install(
    name: str,
    mode: str,
    cwd: Path,
    env: tuple[str, ...],
    port: int | None,
    check: bool,
    restart: bool,
    settle: float,
    command: tuple[str, ...],
) -> None:
    """Start a service, or bring it in line with this definition.

    \b
    Example:
      director service install docs --mode systemd --port 8080 \\
        -- director service serve-folder ~/docs --port 8080
    """
    from director.host.services import lifecycle

    wanted = define(name, mode, command, cwd, env, port)
    if check:
        lifecycle.renew_owner(name)
        difference = lifecycle.difference(wanted)
        click.echo(f"{name}: {difference or 'running as defined'}")
        sys.exit(1 if difference else 0)
    outcome = lifecycle.install(wanted, settle, restart=restart)
    now = status_of(name)
    click.echo(f"{name}: {outcome}, {now.summary}\n{now.boot_note}")


@service.command()
@click.argument("name", required=False)
@environment_option
@click.option("--pid", "show", flag_value="pid", help="Print only the pid.")
@click.option("--files", "show", flag_value="files", help="Print its logs and files; exit 0 if it has any.")
@click.option("--boot", "show", flag_value="boot", help="Say what a reboot does; exit 0 if it comes back.")
@click.option("--json", "show", flag_value="json", help="Print everything, as JSON.")
@click.option("-v", "--verbose", is_flag=True, help="With --pid, also say how it is, on standard error.")
def status(name: str | None, show: str | None, verbose: bool) -> None:
    """Say whether a service is running (exit 0) or not (exit 1). With no NAME, list them all.

    \b
    Example:
      director service status docs --pid
    """
    if name is None:
        _list(show)
        return
    now = status_of(name)
    good = now.running
    if show == "json":
        click.echo(json.dumps(now.as_json()))
    elif show == "boot":
        click.echo(now.boot_note)
        good = now.starts_at != "never"
    elif show == "files" and now.files:
        click.echo("\n".join(now.files))
        good = True
    elif show == "pid" and now.running:
        click.echo(now.pid)
        if verbose:
            click.echo(f"{now.name}: {now.summary}", err=True)
    else:
        click.echo(f"{now.name}: {now.summary}", err=bool(show))
    sys.exit(0 if good else 1)


@service.command()
@name_argument
@environment_option
@settle_option
def restart(name: str, settle: float) -> None:
    """Stop a service and start it again.

    \b
    Example:
      director service restart docs
    """
    from director.host.services import lifecycle

    lifecycle.restart(name, settle)
    click.echo(f"{name}: restarted, {status_of(name).summary}")


@service.command()
@name_argument
@environment_option
@click.option("-n", "--lines", type=click.IntRange(0), default=50, show_default=True, help="How many lines.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until interrupted.")
def logs(name: str, lines: int, follow: bool) -> None:
    """Print the end of a service's log.

    \b
    Example:
      director service logs docs -f
    """
    folder = folder_of(name)
    if not folder.exists():
        raise HostError(f"no service is named {name}; `director service status` lists them")
    # Marked first, so that nothing logged while the end is printed is missed.
    later = log_files.follow(folder)
    for line in log_files.tail(folder, lines):
        click.echo(line)
    if follow:
        for data in later:
            click.echo(data, nl=False)


@service.command()
@name_argument
@environment_option
@click.option("--purge", is_flag=True, help="Delete its log too.")
@click.option("--check", is_flag=True, help="Change nothing; exit 0 if it is gone.")
def remove(name: str, purge: bool, check: bool) -> None:
    """Stop a service and delete its definition. A plan leaves another plan's service alone.

    \b
    Example:
      director service remove docs
    """
    if check:
        now = status_of(name)
        click.echo(f"{name}: {f'still installed, {now.summary}' if now.installed else 'gone'}")
        sys.exit(1 if now.installed else 0)
    from director.host.services import lifecycle

    click.echo(f"{name}: {lifecycle.remove(name, purge)}")


@service.command("exec")
@click.option("--mode", type=MODE, help="Use the environment that this manager gives a service.")
@click.option("--like", metavar="NAME", help="Use the environment and folder of this installed service.")
@env_option
@command_argument
def exec_(mode: str | None, like: str | None, env: tuple[str, ...], command: tuple[str, ...]) -> None:
    """Run a command once in a service's environment, to prove that something works there.

    \b
    Example:
      director service exec --mode systemd -- director secret has api-token
    """
    from director.host.services import lifecycle
    from director.host.services.managers import manager_for
    from director.host.services.program import locate

    within = environments.current_environment()
    if like and not mode:
        within = split(full_name(like))[0]
        installed = lifecycle.own_record(full_name(like)).definition
        environment, cwd = manager_for(installed.mode).environment() | installed.env, Path(installed.cwd)
    elif mode and not like:
        environment, cwd = manager_for(mode).environment(), Path.cwd()
    else:
        raise click.UsageError("give one of --mode and --like")
    program = locate(command[0], cwd)
    os.chdir(cwd)
    os.execve(program, [program, *command[1:]], environment | parse_env(env, within))


@service.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(1, 65535), required=True)
def serve_folder(folder: Path, port: int) -> None:
    """Serve a folder over HTTP, to this machine only, until stopped. It is a program to give to `install`.

    \b
    Example:
      director service serve-folder site --port 8080
    """
    from director.host.static_site import serve

    serve(folder.absolute(), port)


def _list(show: str | None) -> None:
    if show not in (None, "json"):
        raise click.UsageError(f"--{show} needs a service's NAME")
    every = [status_of(name) for name in installed_names()]
    if show:
        click.echo(json.dumps([each.as_json() for each in every]))
    else:
        click.echo("\n".join(f"{each.name}: {each.summary}" for each in every) or "No service is installed.")
