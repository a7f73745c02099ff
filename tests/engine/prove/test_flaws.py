"""Sound plans, drawn from a seed, with one flaw planted at a time."""

import random

import pytest

from tests.engine.writing import observe, sh, verify

# For the name N: an observe block, an action, a check and an undo.
KINDS = {
    "folder": ('test -d "$N"', 'mkdir "$N"', 'test -w "$N"', 'rmdir "$N"'),
    "file": ('test -e "$N"', 'echo on >"$N"', 'grep -qx on "$N"', 'rm -f "$N"'),
    "link": ('test -L "$N"', 'ln -s /dev/null "$N"', 'test -c "$N"', 'unlink "$N"'),
    "line": ('grep -qxF "$N" list', 'echo "$N" >>list', 'grep -cxF "$N" list', 'sed -i.old "/^$N$/d" list'),
}


def typo(code):
    return code.replace("$N", "${N}x")


# Each gives the property that should fail, and what it does to a step's blocks.
FLAWS = {
    "a check that is always true": ("check", lambda o, a, c, u: (o, a, "test -d .", u)),
    "a probe with a typo": ("probe", lambda o, a, c, u: (typo(o), a, c, u)),
    "a probe that is always true": ("probe", lambda o, a, c, u: ("test -d .", a, c, u)),
    "a probe with a misspelt command": ("probe", lambda o, a, c, u: ('tset | grep -q "$N"', a, c, u)),
    "an action with a typo": ("applies", lambda o, a, c, u: (o, "true", c, u)),
    "an undo with a typo": ("undo", lambda o, a, c, u: (o, a, c, typo(u))),
    "no undo": ("undo", lambda o, a, c, u: (o, a, c, None)),
    "an undo that leaves a lock": ("returns", lambda o, a, c, u: (o, f'mkdir "$N.lock"\n{a}', c, u)),
    "an action that appends": ("settles", lambda o, a, c, u: (None, 'echo "$N" >>log', None, None)),
}


def plan_from(seed, flaw=None):
    """The plan's parts, and the number of the step with the flaw."""
    dice = random.Random(seed)
    kinds, at = dice.choices(list(KINDS), k=3), dice.randint(1, 3)
    parts = []
    for number, kind in enumerate(kinds, 1):
        blocks = KINDS[kind] if number != at or not flaw else FLAWS[flaw][1](*KINDS[kind])
        name = f"{kind}{number}"
        o, a, c, u = (it and it.replace("${N}", name).replace("$N", name) for it in blocks)
        parts += [f"## {number}. Make a {kind} {'🟢' if o else '🟡'}", o and observe(o), sh(a)]
        parts += [c and verify(c), u and sh(u, "undo")]
    return filter(None, parts), str(at)


@pytest.mark.parametrize(("seed", "flaw"), list(enumerate(FLAWS, 100)))
def test_a_planted_flaw_is_caught_at_its_step_and_nowhere_else(write, box, seed, flaw):
    parts, at = plan_from(seed, flaw)
    plan = write(*parts)
    box.write("list", "")
    proof = plan.test("--yes", "--json", code=1).json_lines()[-1]
    cells = [(it["step"], name, result) for it in proof["steps"] for name, result in it["results"].items()]
    assert [cell[:2] for cell in cells if cell[2] == "FAIL"] == [(at, FLAWS[flaw][0])]
    [finding] = [it for it in proof["findings"] if it["result"] == "FAIL"]
    above = plan.text.splitlines()[: finding["line"]]
    assert [line for line in above if line.startswith("## ")][-1].startswith(f"## {at}.")
    assert finding["fix"] and "--env" not in finding["fix"]


@pytest.mark.parametrize("seed", [100, pytest.param(201, marks=pytest.mark.slow)])
def test_the_same_plans_pass_with_no_flaw(write, box, seed):
    plan = write(*plan_from(seed)[0])
    box.write("list", "")
    proof = plan.test("--yes", "--json").json_lines()[-1]
    every = dict.fromkeys(["applies", "check", "probe", "settles", "undo", "returns"], "PASS")
    assert [step["results"] for step in proof["steps"]] == [every] * 3
