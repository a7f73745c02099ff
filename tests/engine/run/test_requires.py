import pytest

from tests.engine.writing import exit_code, inputs, sh, verify


@pytest.fixture
def layer(write):
    def layer(name, requires="", *rows):
        return write(
            f"> **Requires** {requires}" if requires else "",
            inputs(("MODEL", "free-text", f"`{name}-default`"), *rows),
            *("## 1. Make 🟢", sh(f"touch {name}; echo {name}:$MODEL >>did"), verify(f"test -e {name}")),
            *("## Teardown", sh(f"rm {name}; echo down-{name} >>did"), "## Live State"),
            name=f"plans/{name}.md",
        )

    return layer


@pytest.mark.slow
def test_a_required_plan_is_verified_never_trusted(layer, box):
    base, top = layer("base"), layer("top", "`base.md`")
    template = base.text
    assert "Run `director apply plans/base.md` first" in top.apply(code=1).stderr
    assert (top.did, base.text) == ([], template)
    top.apply("--with-deps")
    (box.cwd / "plans/base").unlink()
    top.apply(code=1)
    assert (base.state.status, top.state.status) == ("drifted", "live")
    terminal = top.terminal("apply")
    terminal.expect("Apply plans/base.md now")
    terminal.sendline("y")
    assert exit_code(terminal) == 0
    assert top.did == ["base:base-default", "top:base-default", "base:base-default"]


def test_inputs_follow_the_required_plan_unless_set_here(layer):
    base, top = layer("base"), layer("top", "`base.md`")
    top.apply("--with-deps")
    base.apply("--set", "MODEL=two")
    top.apply()
    assert "--set changes its MODEL" in top.apply("--set", "MODEL=three", code=1).stderr
    top.apply("--set", "MODEL=three", "--with-deps")
    base.apply("--set", "MODEL=four")
    top.apply()
    assert top.did[2:] == ["base:two", "top:two", "base:three", "top:three", "base:four"]


@pytest.mark.slow
def test_teardown_takes_dependants_first(layer, box):
    base, _, top = layer("base"), layer("mid", "`base.md`"), layer("a-top", "[mid](mid.md)")
    layer("unused")
    top.apply("--with-deps")
    assert "plans/mid.md is up, and requires this plan" in base.teardown("--yes", code=1).stderr
    assert box.run("director", "verify").stdout.count("every check passed") == 3
    box.run("director", "teardown", "--yes")
    assert top.did[3:] == ["down-a-top", "down-mid", "down-base"]
    assert "No plan is up" in box.run("director", "teardown").stdout


def test_conditional_and_missing_requirements(layer):
    base = layer("base")
    top = layer("top", "`gone.md`, and `base.md` (only when `USE=on`)", ("USE", "`on` / `off`", "`off`"))
    assert "gone.md is missing" in top.apply(code=1).stderr
    assert top.did == []
    top.edit("## 1.", "## 0. Check\n\n```bash requires\ntest -d .\n```\n\n## 1.")
    assert "gone.md is missing" in top.apply().stderr
    base.apply()
    base.teardown("--yes")
    top.apply("--set", "USE=on", "--with-deps")
    base.teardown("--yes", code=1)
    base.teardown("--yes", "--force")


def test_a_cycle_is_an_error(layer):
    layer("a", "`b.md`")
    assert "b.md → a.md → b.md" in layer("b", "`a.md`").apply("--with-deps", code=2).stderr


def test_two_required_plans_ask_a_shared_question_once(layer):
    layer("one"), layer("two")
    top = layer("top", "`one.md` and `two.md`")
    terminal = top.terminal("apply", "--with-deps")
    terminal.expect_exact("MODEL [one-default]: ")
    terminal.sendline("typed")
    assert exit_code(terminal) == 0
    assert top.did == ["one:typed", "two:typed", "top:typed"]


def test_a_plan_that_is_required_later_starts_from_its_dependants_value(layer):
    extra = layer("extra")
    top = layer("top", "`extra.md` (only when `EXTRA=on`)", ("EXTRA", "`on` / `off`", "`off`"))
    top.apply("--set", "MODEL=mine")
    top.apply("--set", "EXTRA=on", "--with-deps")
    assert top.did == ["top:mine", "extra:mine"]
    extra.apply("--set", "MODEL=its-own")
    top.apply()
    assert extra.state.resolved_inputs == {"model": "its-own"}


def test_a_value_that_a_required_plan_has_no_option_for_is_not_handed_to_it(layer):
    layer("one", "", ("SIZE", "free-text", "`huge`"))
    two = layer("two", "", ("SIZE", "`small` / `large`", "`small`"))
    layer("top", "`one.md` and `two.md`", ("SIZE", "free-text", "`any`")).apply("--with-deps")
    assert two.state.resolved_inputs["size"] == "small"


def test_a_required_plan_whose_action_failed_is_not_in_place(write, box):
    write("## 1. Make 🟢", sh("touch db"), verify("ls db"), "## 2. Schema 🟡", sh("test -e ok"), name="db.md")
    plan = write("> **Requires** `db.md`", "## 1. Use 🟡", sh("echo used >>did"))
    for _ in range(2):
        plan.apply("--with-deps", code=1)
    (box.cwd / "ok").touch()
    plan.apply("--with-deps")
    assert plan.did == ["used"]
