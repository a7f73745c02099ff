from tests.engine.writing import observe, sh


def test_a_branch_that_the_environment_chose_is_no_change_but_an_edit_to_it_is(write):
    choose = 'if [ -n "${API_KEY:-}" ]; then FROM=environment; else FROM=prompt; fi\nexport -n API_KEY'
    plan = write(
        "## 0. Variables",
        sh(choose),
        "## 1. Log in 🟢",
        observe("test -e stored"),
        "### FROM=prompt",
        sh("touch stored"),
        "### FROM=environment",
        sh('API_KEY="$API_KEY" touch stored'),
    )
    plan.apply(env={"API_KEY": "a-key-of-some-length"})
    assert "has not acted" not in plan.apply().output
    plan.edit("\ntouch stored", "\ntouch stored other")
    assert "has not acted" in plan.apply().output
