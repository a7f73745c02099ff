"""An environment's record of a plan: `plans/staging/app.md`, a short file beside `plans/app.md`."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.source import Source
from director.state.plan_file import PlanFile

ENV_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}")

_INSTANCE_OF = re.compile(r">\s*\*\*Instance of\*\*\s*\[.*\]\(<?([^()<>]+?)>?\)")
# The clause stands under the title; further down, the same words would be prose about instances.
_OPENING_LINES = 12


def open_record(name: Path, env: str = "") -> PlanFile:
    """The file that holds the Live State of the plan `name`, or of its instance in `env`.

    An instance that doesn't exist yet is given as it would be written.
    """
    if env and not ENV_NAME.fullmatch(env):
        raise Refusal(
            Diagnostic(f"{env!r} can't be an environment's name", "Use letters, digits and hyphens.")
        )
    named = PlanFile(name)
    if plan_of(named):
        if env not in ("", env_of(named)):
            message = f"this is the record of the environment {env_of(named)}, not of {env}"
            raise Refusal(Diagnostic(message, "Name the plan itself, or leave out --env.", named.name))
        return named
    if not env:
        return named
    # Beside the plan itself, which is not beside a symlink to it.
    plan = named.path if name.is_symlink() else name
    record = PlanFile(plan.parent / env / plan.name, template=_template(plan, env))
    target = plan_of(record)
    if not target or Path(os.path.realpath(target)) != named.path:
        message = f"this file is no instance of {name}, so it can't keep the record of {env}"
        raise Refusal(
            Diagnostic(message, "Move it, or choose another name for the environment.", record.name)
        )
    return record


def plan_of(file: PlanFile) -> Path | None:
    """The plan that `file` is an instance of, as the user would name it."""
    link = _link(file.source)
    if link is None:
        return None
    named = Path(file.name)
    beside = Path(os.path.normpath(named.parent / link))
    real = Path(os.path.normpath(file.path.parent / link))
    return beside if not named.is_symlink() and os.path.realpath(beside) == os.path.realpath(real) else real


def env_of(file: PlanFile) -> str:
    if _link(file.source) is None:
        return ""
    env = Path(os.path.abspath(file.name)).parent.name  # noqa: PTH100
    env = file.path.parent.name if Path(file.name).is_symlink() else env
    if not ENV_NAME.fullmatch(env):
        message = f"an instance's folder names its environment, and {env!r} can't"
        raise Refusal(Diagnostic(message, "Use letters, digits and hyphens.", file.name))
    return env


def instances_of(plan: Path) -> list[Path]:
    """The plan's records in every environment."""
    folders = (folder for folder in sorted(plan.parent.glob("*/")) if ENV_NAME.fullmatch(folder.name))
    return [folder / plan.name for folder in folders if is_instance(folder / plan.name)]


def is_instance(path: Path) -> bool:
    try:
        with path.open(errors="replace", encoding="utf-8-sig") as file:
            return any(_INSTANCE_OF.match(file.readline(2000)) for _ in range(_OPENING_LINES))
    except OSError:
        return False


def _link(source: Source) -> str | None:
    found = filter(None, map(_INSTANCE_OF.match, source.lines[:_OPENING_LINES]))
    return next((unquote(clause[1]) for clause in found), None)


def _template(plan: Path, env: str) -> bytes:
    label = re.sub(r"([\[\]\\])", r"\\\1", plan.name)
    clause = f"> **Instance of** [{label}](../{quote(plan.name)})"
    return f"# {plan.stem} in {env}\n\n{clause}\n\n## Live State\n".encode()
