"""The shapes that public runbooks, READMEs and tutorials have, each in a few lines."""

import subprocess

import pytest

from director.plan.guide.adopt import plan_text
from director.plan.guide.read import read_guide
from director.plan.placeholders import unfilled
from director.plan.source import Source
from director.shell.syntax import check_syntax
from tests.engine.writing import read, sh, text_of

AFTER = ("## Last", sh("echo last"))


def guide_of(*parts):
    return read_guide(Source("guide.md", text_of(*parts).encode()), check_syntax)


def fence(info, code):
    return f"```{info}\n{code}\n```"


def adopted(guide, folder):
    """The plan, which must have no error, no check, and the guide's own blocks."""
    text = plan_text(guide, folder)
    plan, problems, _ = read(text)
    blocks = [block for _, block in plan.blocks()]
    assert problems + unfilled(plan) + check_syntax(plan, blocks) == [], text
    assert [block.role for block in blocks if not block.is_check] == ["action"] * len(
        list(guide.plan.blocks())
    )
    return plan


SHAPES = [
    # Languages and prompts.
    ([fence("zsh", "ls"), fence("azurecli-interactive", "az group list")], "run run", "ls"),
    ([fence("console", "make test")], "run", "make test"),
    ([fence("shell-session", "$ ls\na.txt\n$ cat a.txt \\\n> b.txt\nhi")], "run", "ls\ncat a.txt \\\nb.txt"),
    ([fence("console", "[root@db ~]# df -h\nSize Used")], "run", "df -h"),
    ([fence("console", "# systemctl restart app")], "run", "systemctl restart app"),
    ([fence("sh", "(venv) me@mac:~/x$ ls\na")], "run", "ls"),
    ([sh("$kubectl get pods\nNo resources found.")], "run", "kubectl get pods"),
    ([sh("kubectl get pods\nNAME   READY\nweb    1/1")], "run", "kubectl get pods"),
    ([fence("{.bash}", "ls"), fence("python", "x"), fence("", "ls"), f"<!--\n{sh('ls')}\n-->"], "run", "ls"),
    (
        ["!!! note\n    ```bash\n    ls\n    ```", "1. Go:\n\n        ```sh\n        pwd\n        ```"],
        "run run",
        "ls",
    ),
    # Output.
    ([sh("ls"), "Example output:", sh("touch done")], "run output", "ls"),
    (["When it is done you should see something like this:", sh("ready")], "output", "ready"),
    (["The log shows the cause:", fence("console", "Error 5 at disk")], "output", None),
    ([sh("NAME   READY\nweb    1/1"), sh('{"ok": true}'), sh("kind: Pod")], "output output output", None),
    (
        ["To see the output, run:", sh("mytool logs"), "If you see an error, run:", sh("make")],
        "run run",
        None,
    ),
    (["You should see the new pods:", sh("kubectl get pods")], "run", None),
    ([sh("date"), "<!-- expected_similarity=0.3 -->", sh("Monday")], "run output", "date"),
    # Ignored.
    ([sh("ls", '{"ignore":"true"}'), sh("ls", "{ excludeFromRunAll=true }")], "ignored ignored", "ls"),
    ([sh("ls", '{"ignore":false,"interactive":"true"}'), sh("# only a remark")], "run ignored", "ls"),
    # Interactive.
    ([sh("az login"), sh("sudo vim /etc/hosts"), sh("kubectl -n a logs -f web")], "interactive " * 3, None),
    (
        [sh("npm run dev"), sh("docker compose up"), sh("ls", '{"background":"true"}')],
        "interactive " * 3,
        None,
    ),
    (
        [sh("docker compose up -d"), sh("npm start &"), sh("psql -c 'select 1'"), sh("ssh a ls")],
        "run " * 4,
        None,
    ),
    (
        [sh("echo x | docker login --password-stdin"), sh("python3 <<E\nE"), sh("ping -c1 a")],
        "run " * 3,
        None,
    ),
    ([sh("ssh <host>"), sh("reboot"), sh("exit"), sh("ls")], "interactive " * 3 + "run", None),
    # Clean-up.
    (["## Step 4: Clean up resources", sh("rm a"), "### The rest", sh("rm b")], "cleanup cleanup", None),
    (["## Uninstall", sh("rm a"), "## Use", sh("ls"), "## Rollback", sh("b")], "cleanup run cleanup", None),
    (["## Uninstall old versions", sh("rm a")], "run", None),
    # Broken.
    ([sh("if true; then"), sh("ls")], "unreadable run", None),
    ([sh("ls\n$ pwd")], "unreadable", None),
    (["```bash\nnever closed", "## Next", sh("ls")], "unreadable run", "never closed"),
    (["1. Go:\n   ```bash\nls\n   ```"], "unreadable", "ls"),
    ([sh("cat >README.md <<E\n" + sh("rm -r x") + "\nE")], "unreadable ignored", None),
    ([fence("markdown", sh("rm -r x")), "````markdown\n" + sh("rm y") + "\n````"], "ignored", None),
    ([sh("ls"), "```", "<!-- never closed"], "run", None),
    # Prose that would mean something in a plan.
    (
        [sh("ls"), "Expected output:", fence("text", "a"), "✅ Now:", sh("ls"), "→ Live State: `a` = `b`"],
        "run run",
        None,
    ),
    (
        [
            "## Update",
            sh("ls"),
            "## Live state",
            sh("ls"),
            "## 1. Why",
            "### DEBUG=1",
            "## Check ✔",
            sh("ls"),
        ],
        "run " * 3,
        None,
    ),
    (["Setup\n-----", "> - " + sh("ls").replace("\n", "\n>   "), fence("sql verify", "x")], "run", "ls"),
]


@pytest.mark.parametrize(("parts", "kinds", "command"), SHAPES)
def test_each_shape_is_listed_spoils_nothing_else_and_adopts(parts, kinds, command, tmp_path):
    guide = guide_of("## Start", *parts, *AFTER)
    *entries, last = guide.entries
    assert [entry.kind for entry in entries] == kinds.split()
    assert command in (None, entries[0].command)
    assert (last.kind, last.heading.text, guide.plan.source.lines[last.line]) == ("run", "Last", "echo last")
    assert adopted(guide, tmp_path).steps[-1].title == "Last"


def test_lines_after_a_bare_ssh_are_no_part_of_what_runs():
    (entry,) = guide_of(sh("scp a web:\nssh -p 22 web && ls\nrm -r /srv")).entries
    assert (entry.block.code, entry.elsewhere) == ("scp a web:\nssh -p 22 web\n", "ls\nrm -r /srv")


def test_a_session_lasts_to_the_next_heading_unless_the_prose_says_more():
    later = ("## Install", sh("mv a /bin"))
    assert "session of `ssh web`" in guide_of("## In", sh("ssh web"), *later).entries[1].caution
    assert guide_of("These commands must be run on web:", sh("ssh web"), *later).entries[1].block is None


@pytest.mark.parametrize(
    ("codes", "asks"),
    [
        (
            ["ls <your-cluster> {{ name }} $REGION", "ls <your-cluster>"],
            "YOUR_CLUSTER NAME REGION|YOUR_CLUSTER",
        ),
        (["A=1", "echo $A $HOME ${B:-x} $PWD; for c in 1; do echo $c; done"], "|"),
        (["echo $A", "A=1"], "A|"),
        (["A=<value>\nB=<value>", "ls <path> <user>"], "A B|PATH_VALUE USER_VALUE"),
        (["NAME=fixed", "ls <name> $NAME"], "|NAME_VALUE"),
        (["docker ps --format '{{.ID}}'; sed 's/<KEY>/x/' f; echo '<b>hi</b>' # <no>"], ""),
        (["source ./settings", "echo $A"], "|"),
    ],
)
def test_questions(codes, asks):
    assert "|".join(" ".join(entry.asks) for entry in guide_of(*map(sh, codes)).entries) == asks


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("printf '%s|' <x> a<x>", "{0}|a{0}|"),
        ("printf '%s|' \"a <your-x>\" '$b <your-x>'", "a {0}|$b {0}|"),
        ("cat <<E\n{{ x }}\nE", "{0}\n"),
        ("cat <<'E'\n$a `b` \\ <your-x>\nE", "$a `b` \\ {0}\n"),
    ],
)
def test_an_answer_stays_data(code, printed):
    answer = 'a b\'; "$(echo ran)" *'
    (entry,) = guide_of(sh(code)).entries
    env = {"PATH": "/usr/bin:/bin", entry.asks[0]: answer}
    done = subprocess.run(["bash", "-c", entry.block.code], env=env, capture_output=True, text=True)
    assert done.stdout == printed.format(answer)


@pytest.mark.parametrize(
    ("code", "destroys"),
    [
        ("sudo rm -rf build", True),
        ("kubectl -n a delete pod <pod>", True),
        ("terraform destroy", True),
        ("psql -c 'DROP TABLE a'", True),
        ("curl -X DELETE localhost/a", True),
        ("git reset --hard", True),
        ("docker run --rm a; echo delete it; mkdir remove; kubectl delete --help", False),
    ],
)
def test_what_destroys_is_a_gate(code, destroys, tmp_path):
    assert adopted(guide_of("## A", sh(code)), tmp_path).steps[0].gate is destroys


@pytest.mark.parametrize(
    ("codes", "firsts"),
    [
        (["cd app", "make", "cd src", "ls"], ["cd app", "cd app", "cd app", "cd app/src"]),
        (["cd app", "cd app\nmake", "cd ..", "ls"], ["cd app", "cd app", "cd app", "ls"]),
        (["mkdir a b", "cd a", "cd b", "ls"], ["mkdir a b", "cd a", "cd b", "cd b"]),
        (['cd "$(mktemp -d)"', "ls"], ['cd "$(mktemp -d)"', 'cd "$GUIDE_FOLDER"']),
    ],
)
def test_an_adopted_block_starts_where_the_guide_meant(codes, firsts, tmp_path):
    plan = adopted(guide_of("## A", *map(sh, codes)), tmp_path)
    assert [block.code.split("\n")[0] for _, block in plan.blocks()] == firsts


@pytest.mark.parametrize(
    "text",
    [
        "{0}",
        "## Cleanup\n{0}\n## Use\n{0}",
        "---\na: b\n---\n- Go\n\n# Late title\n{0}",
        "# T\n## Uninstall\n{0}",
    ],
)
def test_a_guide_adopts_whatever_it_opens_with(text, tmp_path):
    guide = read_guide(Source("guide.md", text.format(sh("ls <dir>")).encode()), check_syntax)
    plan = adopted(guide, tmp_path)
    assert (len(plan.steps), plan.inputs[0].name) == (1, "DIR")


def test_an_adopted_plan_keeps_the_prose(tmp_path):
    parts = [
        "Read me.",
        sh("$ ls <dir>\nnotes"),
        "## Cleanup",
        "Tidy.",
        sh("rm a"),
        "## 2) Log in",
        sh("az login"),
    ]
    assert plan_text(guide_of(*parts), tmp_path, "../docs") == text_of(
        "## Provisioning Inputs",
        "| Question | Options | Default | Sets |\n|---|---|---|---|\n"
        "| What is `<dir>`? | free-text | — | `DIR` |",
        *("## 0. Variables", sh("cd ../docs")),
        *("## 1. A plan", "Read me.", sh('ls "${DIR}"'), fence("text", "notes")),
        *("## 2. Log in", sh("az login", "tty")),
        *("## Teardown", "### Cleanup", "Tidy.", sh("rm a")),
    )
