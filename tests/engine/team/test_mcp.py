"""The official client, against `director mcp` on stdio."""

import shlex
import signal
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.engine.writing import director, inputs, sh, verify
from tests.rigs.sandbox import BIN, wait_for

pytestmark = pytest.mark.slow

SECRET = "correct-horse-battery"
RELEASE = (
    inputs(("VERSION", "free-text", "`1.0`"), ("KEY", "secret", ""), ("DB_PASS", "free-text", "`none`")),
    "## 0. Variables",
    sh("COMMAND=true"),
    "## 1. Build",
    sh('echo "built with $KEY"; $COMMAND; test "$VERSION" != bad'),
    "## 2. Ship 💥",
    sh('echo "$VERSION" >>did'),
    verify("test -s did"),
    "## Teardown",
    sh("rm did"),
)


@asynccontextmanager
async def connected(box, *flags, command=(str(BIN / "director"),)):
    env = box.env | {"KEY": SECRET}
    server = StdioServerParameters(
        command=command[0], args=[*command[1:], "mcp", *flags], env=env, cwd=box.cwd
    )
    async with Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert SECRET not in result.model_dump_json()
            outcome = result.structured_content.get("outcome")
            assert result.is_error == (outcome in ("failed", "refused", "interrupted"))
            return result.structured_content

        yield client, call


def test_a_model_takes_a_plan_to_its_gate_and_goes_on_only_after_a_person_approves(write, box):
    plan = write(*RELEASE, name="plans/release.md")
    target = {"plan": "release.md", "env": "prod"}

    async def journey():
        async with connected(box) as (client, call):
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert names == {"list_plans", "show", "lint", "status", "log", "dry_run"} | {
                "verify",
                "apply",
                "run",
                "teardown",
                "cancel",
            }
            assert (await call("list_plans"))["plans"][0]["status"] == "not-created"
            assert [step["id"] for step in (await call("show", **target))["steps"] if step["gate"]] == [
                "2",
                "teardown",
            ]
            assert (await call("lint", **target))["problems"][0]["severity"] == "warning"
            assert [it["gate"] for it in (await call("dry_run", **target))["would_act"]] == [False, True]
            assert not plan.has("prod")
            failed = await call("apply", **target, set={"VERSION": "bad"})
            assert (failed["outcome"], failed["output"].strip()) == ("failed", "built with •••")

            (gate,) = (await call("apply", **target, set={"VERSION": "2.0"}))["waiting"]
            assert "# VERSION=2.0" in gate["commands"]
            flags = [{name: value} for name in ("yes", "force") for value in (True, "true")]
            flags += [{name: "2"} for name in ("approve", "confirm", "skip", "redo")]
            flags += [{"set": {name: "2"}} for name in ("COMMAND", "KEY", "DB_PASS", "BASH_ENV", "--approve")]
            flags += [{"plan": "release.md --yes"}, {"plan": "--yes"}, {"env": "--yes"}, {"env": "../plans"}]
            for extra in flags:
                for tool in ("apply", "run", "teardown"):
                    assert (await call(tool, **target | extra))["outcome"] == "refused", extra
            with pytest.raises(MCPError, match="no such tool"):
                await call("approve", **target)
            assert (await call("apply", **target))["outcome"] == "waiting"
            assert plan.did == []

            director(box, *shlex.split(gate["person_runs"])[1:], "--yes")
            assert (await call("apply", **target))["status"] == "live"
            assert (await call("verify", **target))["outcome"] == "done"
            (gate,) = (await call("run", **target))["waiting"]
            director(box, *shlex.split(gate["person_runs"])[1:], "--yes")
            assert (await call("apply", **target, set={"VERSION": "3.0"}))["outcome"] == "waiting"
            assert plan.did == ["2.0"]
            assert (await call("status", **target))["waiting"][0]["given"] is None
            assert (await call("log", **target))["runs"][-1]["who"].startswith("mcp as tester@")

            (gate,) = (await call("teardown", **target))["waiting"]
            director(box, *shlex.split(gate["person_runs"])[1:], "--yes")
            assert (await call("teardown", **target))["status"] == "gone"

    anyio.run(journey)


def test_it_reaches_only_the_folder_and_its_environment(write, box):
    steps = "## 1. Act", sh(f"touch {box.cwd}/acted"), verify(f"touch {box.cwd}/acted")
    outside = write(*steps, name="outside.md")
    write(*steps, name="plans/inside.md")
    write("> **Requires** `../outside.md`.", *steps, name="plans/needy.md")
    write("> **Instance of** [outside.md](../outside.md)", "## Live State", name="plans/record.md")
    write("## 1. Call", "> **Uses** `../outside.md`.", "## Live State", name="plans/caller.md")
    (box.cwd / "plans/link.md").symlink_to(outside.path)
    (box.cwd / "plans/prod").symlink_to(box.cwd / "elsewhere")
    (box.cwd / "elsewhere").mkdir()

    async def journey():
        async with connected(box, "plans") as (_, call):
            for name in ("../outside.md", str(outside.path), "link.md", "needy.md", "record.md", "", "\0"):
                assert (await call("apply", plan=name))["outcome"] == "refused", name
            for tool in ("apply", "show", "lint"):
                assert "outside the folder" in (await call(tool, plan="caller.md"))["problems"][0]["message"]
            assert (await call("apply", plan="inside.md", env="prod"))["outcome"] == "refused"
        async with connected(box, "plans", "--env", "staging") as (_, call):
            assert (await call("apply", plan="inside.md", env="dev"))["outcome"] == "refused"
            assert not outside.has("acted")
            assert (await call("apply", plan="inside.md"))["env"] == "staging"

    anyio.run(journey)


@pytest.mark.slow
def test_it_passes_on_an_answer_only_once_the_question_is_put(write, box):
    plan = write("## 1. Post ✉", "Ask: Which link? → `LINK`", "## 2. Tell", sh('echo "$LINK" >>did'))

    async def journey():
        async with connected(box) as (_, call):
            assert (await call("apply", plan=plan.name, set={"LINK": "early"}))["outcome"] == "refused"
            (question,) = (await call("apply", plan=plan.name))["waiting"]
            assert question["text"] == "Which link?" and "LINK" in question["next"]
            assert (await call("apply", plan=plan.name, set={"LINK": "theirs"}))["status"] == "live"

    anyio.run(journey)
    assert plan.did == ["theirs"]


def test_it_reports_progress_and_records_a_run_that_is_cancelled_or_whose_server_is_stopped(write, box):
    plan = write("## 1. Wait", sh("echo began >>did; sleep 60"))
    heard = []

    async def progress(number, total, message):
        heard.append(message)

    async def until(condition):
        await anyio.to_thread.run_sync(wait_for, condition)

    async def journey():
        async with connected(box) as (client, call):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(client.call_tool, "apply", {"plan": "plan.md"}, None, progress)
                await until(lambda: heard and plan.did)
                assert "locked" in (await call("run", plan="plan.md"))["problems"][0]["message"]
                tasks.cancel_scope.cancel()
            await until(lambda: plan.state.ledger)

            async def cut_off():
                with pytest.raises(MCPError):
                    while True:
                        await client.call_tool("apply", {"plan": "plan.md"})

            async with anyio.create_task_group() as tasks:
                tasks.start_soon(cut_off)
                await until(lambda: len(plan.did) == 2)
                (server,) = (process for process in box.processes() if "mcp" in process.cmdline())
                server.send_signal(signal.SIGTERM)

    anyio.run(journey)
    assert heard[0] == "1. Wait"
    assert [row.outcome for row in plan.state.ledger] == [
        f"interrupted at step 1 by {name}" for name in ("SIGINT", "SIGTERM")
    ]


IMPATIENT = (
    str(BIN / "python"),
    "-c",
    "from director.mcp import server; server.ANSWER_WITHIN = 0.3; from director.cli.main import main; main()",
)


def test_a_long_run_outlasts_its_call_and_is_rejoined_or_cancelled(write, box):
    plan = write(
        inputs(("A", "free-text", "`0`")),
        "## 1. Wait",
        sh('echo "$A" >>did; while [ -e hold ]; do sleep 0.02; done'),
        verify("true"),
    )

    async def until(condition):
        await anyio.to_thread.run_sync(wait_for, condition)

    async def journey():
        async with connected(box, command=IMPATIENT) as (_, call):

            async def begin(value):
                box.write("hold", "")
                begun = len(plan.did)
                assert (await call("run", plan="plan.md", set={"A": value}))["outcome"] == "running"
                await until(lambda: len(plan.did) > begun)

            await begin("1")
            assert (await call("run", plan="plan"))["doing"] == "1. Wait"
            assert (await call("run", plan="plan.md", set={"A": "9"}))["outcome"] == "refused"
            (box.cwd / "hold").unlink()
            while (result := await call("run", plan="plan.md", set={"A": "1"}))["outcome"] == "running":
                pass
            assert (result["outcome"], plan.did) == ("done", ["1"])
            assert (await call("cancel", plan="plan.md"))["outcome"] == "refused"

            await begin("2")
            result = await call("cancel", plan="plan.md")
            while result["outcome"] == "running":
                result = await call("run", plan="plan.md")
            assert result["outcome"] == "interrupted"
            await begin("2")

    anyio.run(journey)
    assert plan.state.ledger[-1].outcome == "interrupted at step 1 by SIGHUP"


def test_a_refused_key_names_the_agent_that_the_client_stripped(write, box):
    write("## 1. Fetch", sh("echo 'git@forge: Permission denied (publickey).' >&2; exit 255"))

    async def notes():
        async with connected(box) as (_, call):
            return str((await call("apply", plan="plan.md")).get("notes"))

    assert "SSH_AUTH_SOCK is not set" in anyio.run(notes)
