"""Arguments that several commands share, and finding the plans when none is named."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from director.plan.diagnostics import Diagnostic, Refusal

PLAN = click.Path(path_type=Path, readable=False)

json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print JSON alone on standard output."
)


def _environment(_: click.Context, __: click.Parameter, name: str | None) -> str:
    from director.host.environments import current_environment

    # An unset variable in `--env "$STAGE"` must not reach the plan's own record.
    if name == "":
        raise click.BadParameter("name an environment, or leave the option out")
    return current_environment(name or "")


env_option = click.option(
    "--env",
    metavar="NAME",
    callback=_environment,
    help="The environment, whose record is NAME/PLAN beside PLAN.",
)

notify_option = click.option(
    "--notify",
    metavar="URL",
    help="Send notifications to this Apprise URL, and not to the secret notify-url.",
)

reason_option = click.option("--reason", metavar="TEXT", default="", help="Say why, for the ledger.")

push_option = click.option(
    "--push", is_flag=True, help="Commit the record and push it, whatever the outcome. Exit 1 if that fails."
)

_LIVE_STATE = re.compile(
    rb"^(?:##[^\n\r#][^\n\r]{0,40}live[^a-z\n\r]{1,3}state|live state\s*\n--)", re.I | re.M
)
_RUNNABLE = re.compile(
    rb"(?im)^[ \t>]*(?:(?:```|~~~).*(?:sh|console|write=|with=)|[*_]*uses\b.*\.md|[*_]*ask[*_]*:)"
)


def span_in(text: str) -> float | None:
    """The seconds in `90m`, `4h` or `2d`, up to a hundred years."""
    from director.plan.fences import seconds_in

    days = re.fullmatch(r"([0-9]+)d", text)
    seconds = seconds_in(f"{days[1]}h" if days else text)
    seconds = seconds and seconds * (24 if days else 1)
    return seconds if seconds and seconds <= 36_500 * 86_400 else None


def example(*commands: str) -> str:
    return "Example:\n\n\b\n" + "\n".join(f"  {command}" for command in commands)


def find_plans(named: Sequence[Path], env: str = "") -> list[Path]:
    """The plans named; with none, those in ./plans, else in this folder, that have a record in `env`."""
    if not env or named:
        return list(named) or _search(_has_record)
    from director.state.instance import is_instance

    return _search(lambda path: is_instance(path.parent / env / path.name), f"a record in {env}")


def find_records(named: Sequence[Path], env: str) -> list[Path]:
    """The files that hold these plans' Live State; with no environment named, in every one."""
    from director.state.instance import instances_of

    if env or named:
        return find_plans(named, env)
    return _search(_has_record, also=instances_of)


def find_unapplied_too(named: Sequence[Path]) -> list[Path]:
    """Also the plans that have no Live State yet."""
    return list(named) or _search(_is_plan, "a numbered step")


def plans_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*.md")) if _is_plan(path)]


def _is_plan(path: Path) -> bool:
    return _has_record(path) or _has_steps(path)


def _search(
    wanted: Callable[[Path], bool],
    what: str = "a Live State section",
    also: Callable[[Path], list[Path]] = lambda _: [],
) -> list[Path]:
    for folder in (Path("plans"), Path()):
        found = []
        for path in sorted(folder.glob("*.md")):
            found += [path, *also(path)] if wanted(path) else also(path)
        if found:
            return found
    fix = "Name a plan, or run `director init` to copy the bundled ones here."
    raise Refusal(Diagnostic(f"there is no plan with {what} in ./plans or in this folder", fix))


def _has_record(path: Path) -> bool:
    from director.plan.sections import Kind, read_sections
    from director.plan.source import Source

    try:
        # NULs are dropped so that a plan saved as UTF-16 is reported, not overlooked.
        if not path.is_file() or not _LIVE_STATE.search(data := path.read_bytes().replace(b"\0", b"")):
            return False
        # A page about plans has the heading too, but only inside a fence.
        return b"````" not in data or any(
            section.kind is Kind.LIVE_STATE for section in read_sections(Source.read(path))
        )
    except (OSError, Refusal):
        return True


def _has_steps(path: Path) -> bool:
    from director.plan.sections import Kind, read_sections
    from director.plan.source import Source

    try:
        if not path.is_file() or not _RUNNABLE.search(path.read_bytes()):
            return False
        return any(section.kind is Kind.STEP for section in read_sections(Source.read(path)))
    except (OSError, Refusal):
        # Beside plans, a file that can't be read is most likely one; a README elsewhere is not.
        return path.parent.name == "plans"
