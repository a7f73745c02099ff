"""Strictness must not cry wolf: correct plans run with no warning, no gate and no second act."""

import pytest

from tests.engine.shell.everyday_plans import GIVEN, PLANS
from tests.engine.writing import PlanOnDisk, director, observe, sh, text_of, verify
from tests.rigs.cache import debian


def text(plan):
    return text_of(
        *(["## 0. Variables", sh(plan.variables)] if plan.variables else []),
        "## 1. Make it 🟢",
        observe(plan.observe),
        sh(f"echo acted >>did\n{plan.action}"),
        verify(plan.check),
        *([f"Expected: {plan.expected}."] if plan.expected else []),
        "## Teardown",
        "### Remove it (undoes §1)",
        sh(f"echo undone >>did\n{plan.undo}"),
    )


# All go through each command together, which spares 156 starts of Python.
@pytest.mark.parametrize(
    "bash",
    ["system", *(pytest.param(old, marks=pytest.mark.real) for old in ("as on 3.2", "4.4"))],
    indirect=True,
)
@pytest.mark.slow
def test_forty_correct_plans_lint_apply_twice_and_tear_down_quietly(box, bash):
    debian("jq", "jq")
    for name, plan in PLANS.items():
        for path, content in (GIVEN | {f"{name}.md": text(plan)}).items():
            box.write(f"{name}/{path}", content)
    plans = {name: PlanOnDisk(box, f"{name}/{name}.md") for name in PLANS}
    paths = [plan.name for plan in plans.values()]

    assert director(box, "lint", "--strict", *paths).stdout == "40 plans: no problems\n"
    for command, did in (
        (["apply"], ["acted"]),
        (["apply"], ["acted"]),
        (["teardown", "--yes"], ["acted", "undone"]),
    ):
        output = director(box, *command, *paths).output
        assert "warning:" not in output, output
        assert {name: plan.did for name, plan in plans.items()} == dict.fromkeys(plans, did)
    for name, plan in plans.items():
        left = {path.name for path in plan.path.parent.iterdir()} - {path.split("/")[0] for path in GIVEN}
        assert (left - {".director"}, plan.left_behind) == ({"did", f"{name}.md"}, []), name
