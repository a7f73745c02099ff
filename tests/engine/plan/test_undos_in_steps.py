import pytest

from tests.engine.writing import read, sh, text_of, verify


def step(number, *blocks):
    return "\n\n".join([f"## {number}. S{number} 🟢", sh("true"), *blocks])


def test_an_undo_in_a_step_is_no_action_and_joins_its_section():
    blocks = "✔ verify:", sh("true"), sh("rm a", "undo"), "Expected: `x`.", verify("true", "undo")
    plan, problems, _ = read(text_of(step(1, *blocks), step(2, sh("rm b", "undo rollback"))))
    assert (problems, [len(step.blocks) for step in plan.steps]) == ([], [2, 1])
    assert [(part.id, part.undoes) for part in (*plan.teardown, *plan.rollback)] == [
        ("teardown", ()),
        ("teardown.step2", ("2",)),
        ("teardown.step1", ("1",)),
        ("rollback", ()),
        ("rollback.step2", ("2",)),
    ]
    assert [(block.role, bool(block.expected)) for block in plan.teardown[2].blocks] == [
        ("action", True),
        ("verify", False),
    ]


def test_undos_in_steps_and_headings_keep_the_reverse_order():
    own = sh("true", "undo")
    headings = "## Teardown", "### B (undoes §2)", sh("true"), "### Say so", sh("true")
    plan, _, _ = read(text_of(step(1, own), step(2), step(3, own), *headings))
    assert [part.undoes for part in plan.teardown] == [(), ("3",), ("2",), ("1",), ()]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (("## 0. V", sh("true", "undo"), step(1)), "numbered step"),
        ((step(1), "## Teardown", sh("true", "rollback")), "numbered step"),
        ((step(1, "```zsh undo\ntrue\n```"),), "can't be run"),
        ((step(1, sh("true", "rolback")),), "unknown info word"),
        ((step(1, '```ini write=a validate="check"\nx\n```'),), "`%s`"),
    ],
)
def test_a_word_that_would_do_nothing_is_an_error(parts, message):
    assert message in read(text_of(*parts))[1][0].message


@pytest.mark.parametrize(
    ("opening", "portable"),
    [
        ("> **Portable**", True),
        ("> **Provides** `x`.\n> **Portable**.", True),
        ("Not **portable** yet.", False),
    ],
)
def test_portable(opening, portable):
    assert read(text_of(opening, step(1)))[0].portable is portable
