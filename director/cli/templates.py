"""The commands that make plan files: `init`, `new` and `reset`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, json_option
from director.cli.screen import Screen, wants_json
from director.plan.diagnostics import Diagnostic, Refusal
from director.run.deployment import Deployment
from director.state import reset as resetting
from director.state.instance import open_record
from director.state.plan_file import PlanFile

_PACKAGE = Path(__file__).parents[1]
_PLANS = Path("plans")


def bundled_plans() -> dict[str, Path]:
    """From the wheel, or from `plans/` when Director runs from a clone."""
    folder = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "plans"
    return {path.name: path for path in sorted(folder.glob("*.md"))}


def _complete_bundled(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [name for name in bundled_plans() if name.startswith(typed)]


@click.command(epilog=example("director init", "director init agent.local"))
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=_complete_bundled)
@json_option
def init(names: Sequence[str]) -> None:
    """Copy the bundled plans into ./plans. Overwrites nothing.

    With names, it copies those plans and the plans that they require.
    """
    bundled, wanted = bundled_plans(), list[str]()
    for name in names:
        matches = [file for file in bundled if f"{file}.".startswith(f"{Path(name).name}.")]
        if not matches:
            raise Refusal(
                Diagnostic(f"no bundled plan is called {name}", f"There are: {', '.join(bundled)}.")
            )
        wanted += matches
    for file in wanted:
        plan = Deployment(bundled[file]).plan
        needed = [*(it.file for it in plan.requires), *(it.source.path.name for it in plan.used)]
        wanted += [name for name in needed if name in bundled.keys() - wanted]
    files = sorted(set(wanted or bundled))
    made = {
        _PLANS / file: _create(_PLANS / file, resetting.template_of(PlanFile(bundled[file])))
        for file in files
    }
    first = _PLANS / (wanted[0] if wanted else "web.local.md")
    _report(made, f"Next: director apply {first}")


@click.command(epilog=example("director new redis.local"))
@click.argument("name")
@json_option
def new(name: str) -> None:
    """Start a plan from a working template. Overwrites nothing.

    A bare NAME goes to ./plans/NAME.md; a path is used as it is.
    """
    path = Path(name if name.endswith(".md") else f"{name}.md")
    if not re.fullmatch(r"\w[\w. -]*", path.stem):
        raise Refusal(
            Diagnostic(f"{name!r} can't be a plan's name", "Use letters, digits, dots and hyphens.")
        )
    path = path if "/" in name else _PLANS / path
    text = Path(__file__).with_name("new_plan.md").read_text("utf-8").replace("{title}", path.stem)
    if not _create(path, text.encode()):
        raise Refusal(Diagnostic("this file already exists", "Choose another name.", str(path)))
    _report({path: True}, f"Next: edit it, then run director test {path} and director apply {path}")


@click.command(epilog=example("director reset plans/web.local.md"))
@click.argument("plan", type=PLAN)
@click.option("--force", is_flag=True, help="Reset it even though it is up, or has left things behind.")
@env_option
@json_option
def reset(plan: Path, force: bool, env: str) -> None:
    """Clear a plan's Live State and ledger, for publishing."""
    file = open_record(plan, env)

    def agrees(dropped: list[str]) -> bool:
        errors = Screen(sys.stderr)
        for line in ("A reset forgets these, and they may still exist:", *dropped):
            errors.line(errors.wrap(line))
        return force or (sys.stdin.isatty() and click.confirm("Forget them?", err=True))

    if file.exists:
        resetting.reset(file, force=force, agrees=agrees)
    if wants_json():
        Screen(sys.stdout).json({"plan": file.name, "status": "not-created"})
    else:
        Screen(sys.stdout).line(f"{file.name} is a clean template again.")


def _create(path: Path, data: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    return True


def _report(made: dict[Path, bool], advice: str) -> None:
    out = Screen(sys.stdout)
    if wants_json():
        out.json([{"plan": str(path), "created": created} for path, created in made.items()])
        return
    for path, created in made.items():
        out.line(f"created {path}" if created else f"kept {path}, which already exists")
    out.line(advice)
