"""`magenta config`: read and save settings."""

from collections.abc import Iterable
from importlib import resources

import click

from units.magenta.core.config import load_config
from units.magenta.core.config.load import save_settings, unknown_key
from units.magenta.core.config.schema import SECRETS
from units.magenta.core.home import Home
from units.magenta.errors import BadInput


@click.group()
def config() -> None:
    """Read and save settings.

    Later places win: saved settings, config.yaml, config.local.yaml, the secret store, the environment.

    \b
    Example:
      magenta config set autonomy=auto
    """


@config.command("set")
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Change nothing; exit 1 unless these are already saved.")
def set_(pairs: tuple[str, ...], check: bool) -> None:
    """Save settings for every process of this agent. An empty value removes one.

    A running heartbeat takes them up at its next tick.

    \b
    Example:
      magenta config set autonomy=auto budget.daily_wakes=30
    """
    if not all("=" in pair for pair in pairs):
        raise BadInput("give each setting as KEY=VALUE, as in autonomy=auto")
    changes = dict(pair.split("=", 1) for pair in pairs)
    _check_caps(key for key, value in changes.items() if value)
    changed = save_settings(Home.find(), changes, dry_run=check)
    click.echo(f"{'not saved' if check else 'saved'}: {', '.join(changed)}" if changed else "already saved")
    if check and changed:
        raise SystemExit(1)


@config.command()
@click.argument("key")
def get(key: str) -> None:
    """Print one setting, or its `home` or `agent_name`. A secret is only `present` or `missing`.

    \b
    Example:
      magenta config get autonomy
    """
    home = Home.find()
    if key == "home":
        click.echo(home.path)
        return
    settings = load_config(home)
    if key == "agent_name":
        click.echo(settings.agent_name)
        return
    if key not in settings.values():
        raise BadInput(unknown_key(key))
    if key in SECRETS:
        click.echo("present" if settings.secret(key) else "missing")
    else:
        click.echo(_text(settings.values()[key]))


@config.command()
@click.option("--all", "everything", is_flag=True, help="Include the defaults.")
def show(everything: bool) -> None:
    """Check the settings, and list them with where each came from.

    \b
    Example:
      magenta config show --all
    """
    home = Home.find()
    settings = load_config(home)
    _check_caps(settings.values())
    click.echo(f"home: {home.path}")
    for key, value in settings.values().items():
        if everything or settings.origin(key):
            origin = (settings.origin(key) or "default").removeprefix(f"{home.path}/")
            click.echo(f"{key}: {_text(value)}  ({origin})")
    if settings.ignored:
        click.echo(f"ignored, from an older config: {', '.join(settings.ignored)}")


@config.command()
def example() -> None:
    """Print a config.yaml that documents every key.

    \b
    Example:
      magenta config example | less
    """
    click.echo(resources.files("units.magenta").joinpath("config.example.yaml").read_text("utf-8"), nl=False)


def _check_caps(keys: Iterable[str]) -> None:
    if names := [key.removeprefix("tool_caps.") for key in keys if key.startswith("tool_caps.")]:
        from units.magenta.catalogue import check_caps

        check_caps(names)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return ", ".join(value)
    return "" if value is None else str(value).removesuffix(".0" if isinstance(value, float) else "")
