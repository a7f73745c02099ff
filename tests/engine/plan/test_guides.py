"""The shapes that public runbooks, READMEs and tutorials have, each in a few lines."""

import subprocess

import pytest

from director.plan.guide.adopt import plan_text
from director.plan.guide.read import read_guide
from director.plan.guide.selection import held_back
from director.plan.placeholders import unfilled
from director.plan.source import Source
from director.plan.template import fill_braced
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
    ([sh("oc debug node/a -it --image=b\nls")], "interactive", None),
    (
        [sh('exec "$SHELL"\nls'), sh("exec -l $SHELL\nls"), sh("docker run -it a\nls")],
        "interactive " * 3,
        None,
    ),
    (
        [sh("docker exec -it -u a db psql -U b\nselect 1;"), sh("ssh -t a sudo -i\nls")],
        "interactive " * 2,
        None,
    ),
    ([sh("kubectl exec a -- tail -f log"), sh("sh -c 'npm start'")], "interactive " * 2, None),
    (
        [
            sh("oc debug node/a -- ls"),
            sh("docker exec mysql mysqldump a"),
            sh("docker run -dit --name b mysql"),
        ],
        "run " * 3,
        None,
    ),
    (
        [sh("docker run -it --rm a ls"), sh("timeout 5 tail -f a"), sh("docker compose run a")],
        "run " * 3,
        None,
    ),
    # Root's prompt, and comments that look like it.
    (
        [sh("# apt install nginx\nReading lists\n# lvextend -L +1G /dev/a")],
        "run",
        "apt install nginx\nlvextend -L +1G /dev/a",
    ),
    ([sh("# make sure that it is up"), sh("# make it\nninja")], "ignored run", None),
    ([sh("# docker compose\nmytool up")], "run", "# docker compose\nmytool up"),
    ([sh("$> ls\na"), sh("# app-ctl restart db")], "run run", "ls"),
    ([sh('watch "ls \\\n -l"'), sh("socat TCP-LISTEN:1,fork TCP:a:2")], "interactive " * 2, None),
    ([sh("> git status\nclean")], "run", "git status"),
    (["Create `up.sh` with this content:", sh("rm -r a")], "ignored", None),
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
        [sh("ls"), "Expected output:", fence("text", "a\nb"), "✅ Now:", sh("ls"), "→ Live State: `a` = `b`"],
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
    (["## Flush (when CAUSE=oom)", sh("ls"), "### CAUSE!=none", "### If A=1", sh("ls")], "run run", None),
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


@pytest.mark.parametrize(
    ("code", "here", "elsewhere"),
    [
        ("> config get x", None, "> config get x"),
        ("mysql> SHOW TABLES;", None, "mysql> SHOW TABLES;"),
        ("postgres=# select 1;", None, "postgres=# select 1;"),
        ("MariaDB [(none)]> use a", None, "MariaDB [(none)]> use a"),
        ("127.0.0.1:6379> keys *\n1) a", None, "127.0.0.1:6379> keys *\n1) a"),
        (">>> import a", None, ">>> import a"),
        ("ourdb shell\n> config get x", "ourdb shell", "> config get x"),
        ("$ redis-cli\n> ping\nPONG", "redis-cli", "> ping"),
        ("$ npm test\n> app@1 test", "npm test", ""),
        ("> /var/log/a\nls \\\n  > out", ..., ""),
        ("cat >a <<E\n> quoted text\nE\necho '\n> more text'", ..., ""),
    ],
)
def test_lines_behind_another_prompt_are_no_shell(code, here, elsewhere, tmp_path):
    guide = guide_of("## A", sh(code))
    (entry,) = guide.entries
    assert (entry.block and entry.block.code.strip(), entry.elsewhere) == (
        code if here is ... else here,
        elsewhere,
    )
    adopted(guide, tmp_path)


@pytest.mark.parametrize(
    ("code", "cautious"),
    [
        ("ssh web\ncd /srv", True),
        ("sudo -i\nssh web\nls", True),
        ("oc debug node/a\nchroot /host", True),
        ("ssh web\nls\nexit", False),
        ("ssh web ls", False),
        ("psql\nselect 1;", False),
    ],
)
def test_an_ssh_anywhere_in_a_block_cautions_later_headings(code, cautious):
    assert bool(guide_of("## In", sh(code), "## Next", sh("ls")).entries[1].caution) is cautious


@pytest.mark.parametrize(
    ("parts", "held"),
    [
        (["## Reset (optional)"], True),
        (["## Reset (if it is stale)"], True),
        (["## Troubleshooting", "### It hangs"], True),
        (["## A", "If it is corrupt, stop it:", sh("ls"), "Then delete it:"], True),
        (["## A", "Do this only when the disk is full."], True),
        (["## A", "If it fails, read the log.", "## B", "Remove the old build:"], False),
        (["## Clean up (optional)", "If you no longer need it, delete it:"], False),
        (["## Uninstall", sh("ls"), "If you also want your data gone:"], True),
    ],
)
def test_what_yes_holds_back(parts, held):
    assert bool(held_back(guide_of(*parts, sh("rm -r data")).entries)) is held


@pytest.mark.parametrize(
    ("lead", "text", "path"),
    [
        ("Create `redis.conf` with this content:", "port 1", "app/redis.conf"),
        ("It needs settings. Next, create a file named `.env` containing:", "A=1", "app/.env"),
        ("Save the following as `/etc/a/b`:", "x", "/etc/a/b"),
        ("Create a `Dockerfile`:", "FROM a", "app/Dockerfile"),
        ("Add this to `redis.conf`:", "port 1", None),
        ("Put the following in `~/.bashrc`:", "A=1", None),
        ("Don't create `a.conf` with this content:", "x", None),
        ("Create `a.conf` in `conf.d` with this content:", "x", None),
        ("Create `a.conf` with this content:", "a\n# ...\nb", None),
        ("Create `a.conf` with this content:", "cat >a.conf <<E\nE", None),
    ],
)
def test_adopt_guesses_a_file(lead, text, path, tmp_path):
    blocks = guessed(tmp_path, "## A", sh("cd app"), "## B", lead, fence("ini", text))
    assert [(block.write.path, block.code) for block in blocks[1:]] == ([(path, text + "\n")] if path else [])


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("host = <your-host>\nkey: '<API_KEY>'", "host = $YOUR_HOST\nkey: '$API_KEY'"),
        ("é=<your-host>:${PORT} $${A}", "é=$YOUR_HOST:${PORT} $${A}"),
        ("<a><name>x</name></a> ${PORT}", None),
        ("List<String> a; {{ name }}", None),
    ],
)
def test_a_guessed_files_placeholders_become_inputs(text, written, tmp_path):
    (block,) = guessed(tmp_path, "## A", "Create `a.conf` with this content:", fence("ini", text))
    values = {name: f"${name}" for name in ("YOUR_HOST", "API_KEY")}
    assert block.write.template is bool(written)
    assert (fill_braced(block.code, values) if written else block.code) == f"{written or text}\n"


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (["You should see `PONG`."], "`PONG`"),
        (["The server should reply with `PONG`. If not, start it."], "`PONG`"),
        (["You should see:", fence("", "PONG")], "`PONG`"),
        (["You should see:", fence("", "took 12 ms")], None),
        (["You should see something like `PONG`."], None),
        (["You should see `ERROR` if it is down."], None),
        (["Open the page.", "You should see `Welcome`."], None),
    ],
)
def test_adopt_guesses_a_check(after, expected, tmp_path):
    (block,) = guessed(tmp_path, "## A", "1. Ask:\n\n   " + sh("ask").replace("\n", "\n   "), *after)
    assert (block.expected and block.expected.sentence, block.needs_person) == (expected, False)


def guessed(folder, *parts):
    guide = read_guide(Source("guide.md", text_of(*parts).encode()), check_syntax, files=True)
    plan, problems, _ = read(plan_text(guide, folder))
    assert problems == []
    assert {it.name for it in plan.inputs} == {name for entry in guide.entries for name in entry.asks}
    return [block for _, block in plan.blocks()]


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
        ("docker run --rm -v a:/a alpine sh -c 'cd /a && rm -rf b'", True),
        ("docker exec -u a db dropdb shop", True),
        ("kubectl -n a exec db -- bash -c \"psql -c 'TRUNCATE orders'\"", True),
        ("docker exec -i db psql <<SQL\nDROP DATABASE shop;\nSQL", True),
        ("cat <<SQL | mysql\ndelete from a;\nSQL", True),
        ("echo FLUSHALL | redis-cli", True),
        ("ssh a 'sudo reboot'", True),
        ("ssh a <<E\nrm -r b\nE", True),
        ("mysql> DROP TABLE a;", True),
        (": > app.log", True),
        ("sudo /opt/bin/repo_delete.sh a", True),
        ("cat >notes <<E\nDROP TABLE a;\nrm -r b\nE", False),
        ("psql <<E\nselect 1;\nE\ndocker exec a sh -c 'ls >b'", False),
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
