"""`director lint`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, find_unapplied_too, json_option
from director.cli.screen import Screen, wants_json
from director.plan.diagnostics import problem_json
from director.schedule.review import review


@click.command(epilog=example("director lint", "director lint --strict plans/web.local.md"))
@click.argument("plans", metavar="[PLAN]...", nargs=-1, type=PLAN)
@click.option("--strict", is_flag=True, help="Exit 2 on warnings too.")
@env_option
@json_option
def lint(plans: Sequence[Path], strict: bool, env: str) -> int:
    """List every problem in a plan at once. Runs nothing."""
    paths, out = find_unapplied_too(plans), Screen(sys.stdout)
    problems = [problem for path in paths for problem in review(path, env)]
    errors = sum(problem.severity == "error" for problem in problems)
    if wants_json():
        out.json(list(map(problem_json, problems)))
    else:
        for problem in problems:
            out.problem(problem)
        counts = f"{_count(errors, 'error')}, {_count(len(problems) - errors, 'warning')}"
        out.line(f"{_count(len(paths), 'plan')}: {counts if problems else 'no problems'}")
    return 2 if errors or (strict and problems) else 0


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
