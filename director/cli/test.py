"""`director test`: take a plan through its whole life, and judge each step."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from director.cli.arguments import PLAN, example, json_option
from director.cli.junit import JunitReport
from director.cli.running import set_option, terminal_ports
from director.cli.screen import Screen, wants_json
from director.cli.tables import show_proof
from director.common.errors import DirectorError
from director.run.ports import Options
from director.schedule.testing import prove
from director.schedule.testing.proof import Proof, Result


@click.command(
    epilog=example("director test plans/web.local.md --set PORT=8123", "director test app.md --drill")
)
@click.argument("plans", metavar="PLAN...", nargs=-1, required=True, type=PLAN)
@click.option("--drill", is_flag=True, help="Also try drift, a kill and a rollback at each step.")
@set_option("Give an input, or a variable that the plan uses.")
@click.option("--yes", "-y", is_flag=True, help="Take the defaults, and approve the test.")
@click.option("--confirm", metavar="STEP", multiple=True, help="Confirm what this step asks, each time.")
@click.option("--forks", type=click.IntRange(1), default=10, metavar="N", help="Hosts at a time (10).")
@click.option("--verbose", "-v", is_flag=True, help="Show every run as it goes.")
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write a JUnit XML report.",
)
@json_option
def test(
    plans: Sequence[Path],
    drill: bool,
    verbose: bool,
    confirm: Sequence[str],
    junit: Path | None,
    **flags: Any,
) -> int:
    """Prove a plan's checks, probes and undos. It runs real commands.

    In a throwaway environment it applies the plan, applies it again, tears it down and brings it back. It
    exits 0 only if every step was tested, and passed.
    """
    steps = frozenset(part.strip().removeprefix("§") for value in confirm for part in value.split(","))
    report = JunitReport(junit, "test") if junit else None
    try:
        with terminal_ports() as ports:
            proofs = prove(plans, Options(confirm=steps, **flags), ports, drill=drill, verbose=verbose)
    except (DirectorError, OSError) as error:
        if report:
            report.write_proofs([Proof(str(path), stopped=(2, str(error))) for path in plans])
        raise
    if report:
        report.write_proofs(proofs)
    for proof in proofs:
        if wants_json():
            Screen(sys.stdout).json({"event": "tested", **proof.as_json()}, None)
        else:
            _show(Screen(sys.stdout), proof)
    codes = [proof.exit_code for proof in proofs if proof.exit_code]
    return 130 if 130 in codes else min(codes, default=0)


def _show(out: Screen, proof: Proof) -> None:
    out.line()
    show_proof(out, proof)
    for finding in proof.findings:
        problem = finding.problem
        if finding.result is Result.UNTESTED:
            problem = replace(problem, severity="warning", message=f"not tested: {problem.message}")
        out.problem(problem)
    for line in proof.untried:
        out.line(out.wrap(f"Not tried: {line}"))
    for line in (*(f"Left behind: {it}" for it in proof.left), *dict.fromkeys(proof.advice)):
        out.line(out.wrap(line))
    out.line(out.wrap(f"{proof.plan}: {proof.summary}."))
