import pytest

from director.state.journal import KEEP_BYTES
from tests.engine.writing import NOTES, read, sh, text_of, verify

ANNOTATED = """## Live State

Prose before.

```yaml
# heading comment
status:      not-created   # aligned
owner: {team: [a, b]}
created: 2026-13-45
realized:
  # about the id
  id: —          # from step 1
  extra:
    - nested
note: |
  kept: as it is
```

| result | ✔ check | notes | observed |
|:--|--|--|--|
| — | `works` (fully) | *mine* | — |
|  —   |  untouched  |  |  |

Prose after.

---
"""


def test_everything_that_is_not_directors_survives(write, box):
    step = "## 1. A", verify("ID=12e45678; echo fine"), "→ Live State: `works` = so; `id` = `$ID`"
    plan = write(*step, ANNOTATED, "## Teardown", sh("true"), name="real/plan.md")
    plan.path.chmod(0o640)
    (box.cwd / "link.md").symlink_to(plan.path)
    box.run("director", "apply", "link.md")
    assert (box.cwd / "link.md").is_symlink() and plan.path.stat().st_mode & 0o777 == 0o640
    changed = {
        "status:      not-created   # aligned": "status:      live   # aligned",
        "  id: —          # from step 1": '  id: "12e45678"          # from step 1',
        "| — | `works` (fully) | *mine* | — |": "| PASS | `works` (fully) | *mine* | fine |",
    }
    lines = iter(plan.text.split("\n"))
    assert all(changed.get(line, line) in lines for line in ANNOTATED.split("\n"))
    plan.teardown("--yes")
    assert "  id: —          # from step 1\n  extra:\n    - nested\n" in plan.text


def test_a_missing_section_is_added_at_the_end(write):
    text = text_of("## 1. A", verify("echo '<b>|`x`'; echo '## 2. Injected'; echo '```'")).rstrip()
    plan = write(text=text)
    plan.apply()
    assert plan.text.startswith(f"{text}\n\n## Live State\n\n```yaml\nstatus: live\n")
    assert "| A | exit 0 | &lt;b>\\|\\`x\\` ⏎ ## 2. Injected ⏎ \\`\\`\\` | PASS |\n" in plan.text


def test_reset_gives_the_template_back_but_not_while_the_plan_is_up(write):
    plan = write(text=NOTES)
    plan.apply("--yes")
    assert "the plan is up" in plan.reset(code=1).stderr
    plan.reset("--force")
    assert plan.text == NOTES
    assert "approved 2 (--yes)" in plan.log().stdout
    assert plan.apply().stderr == ""
    plan.teardown("--yes")
    plan.reset()
    assert plan.text == NOTES


def test_old_output_is_pruned_and_the_ledger_still_tells_of_the_run(write, box):
    plan = write("## 1. A", sh("echo output-of-run-$(cat did | wc -l | tr -d ' '); echo x >>did"))
    box.write("did", "")
    plan.apply()
    with next(box.cwd.glob(".director/*.runs/*.jsonl")).open("r+b") as first:
        kept = first.read()
        first.seek(0)
        first.write(b" " * KEEP_BYTES + kept)
    plan.apply()
    log = plan.log().stdout
    assert "output-of-run-1" in log and "output-of-run-0" not in log and "pruned" in log
    assert log.count("acted: 1") == 2


@pytest.mark.parametrize(
    "yaml",
    [
        "",
        "realized:",
        "realized: ~ # none",
        "realized: {}\n...",
        "realized: {old: x,\n  id: y}",
        "  status: gone\n  realized:\n      id: >\n        folded\n        text\n  after: 1",
        "last_action:\n  several\n  lines\nrealized: [a]",
        "last_action: # why\nsteps:\n  '1':\n    acted: true\n",
        "realized:\n  id:\n# é \u2028 😀\nbase: &a {x: 1}\ncopy: *a",
    ],
)
def test_any_shape_of_yaml_takes_a_new_state(yaml):
    section = read(text_of("## 1. A", "## Live State", f"```yaml\n{yaml}\n```"))[2]
    state = section.state.copy()
    state.status, state.last_action, state.steps, state.scopes = "live", "did: it", {}, {}
    state.realized |= {"id": "no", "new": "é"}
    again = read(section.splice(state))[2]
    assert again.state == state
    state.realized = {}
    assert read(again.splice(state))[2].state == state


def test_a_row_is_found_however_its_accents_are_encoded(write):
    table = "| check | observed | result |\n|-|-|-|\n| cafe\u0301 | | |"
    plan = write("## 1. caf\xe9", verify("true"), "## Live State", table)
    plan.apply()
    assert plan.results == {"cafe\u0301": "PASS"}
