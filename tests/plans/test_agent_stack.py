"""The three plans together: real Ollama, real slack-bolt against the fake Slack, and real gnome-keyring."""

import os
import shutil
import signal

import pytest

from tests.rigs import ollama as rig
from tests.rigs.agent_stack import TOKENS, ollama, slack, store_tokens
from tests.rigs.keyring import gnome_keyring
from tests.rigs.managers import use_manager
from tests.rigs.sandbox import BIN, alive, free_port, wait_for
from tests.rigs.scripted_ollama import MODEL
from tests.rigs.slack import APP_TOKEN, BOT_TOKEN
from units.ollama.sources import base_tag

__all__ = ["ollama", "slack"]
pytestmark = pytest.mark.usefixtures("quiet")

INFERENCE, MESSAGING, AGENT = PLANS = [
    f"plans/{name}.md" for name in ("inference.ollama", "messaging.slack", "agent.local")
]
CHECKS = ["brain answers", "secrets resolve", "runner connects", "round-trip", "no token leaked"]
CRON = {"PATH": "/usr/bin:/bin"}


@pytest.fixture
def ring(box):
    box.run("director", "init", *(plan.removeprefix("plans/") for plan in PLANS))
    with gnome_keyring(box) as keyring:
        yield keyring


@pytest.fixture
def own_ollama(box):
    """The real program, not yet running, and the inputs for a small tag on one thread."""
    box.env |= {"PATH": f"{box.env['PATH']}:{rig.program().parent}", "OLLAMA_NO_CLOUD": "1"}
    return [f"OLLAMA_HOST=127.0.0.1:{free_port()}", "AGENT_MODEL=agent", "NUM_CTX=1024", "NUM_THREAD=1"]


def director(box, verb, *arguments, set=(), **options):
    return box.run(BIN / "director", verb, *arguments, *(f"--set={each}" for each in set), **options)


def apply(box, *flags, **options):
    return director(box, "apply", AGENT, "--with-deps", "--yes", *flags, **options)


def bring_up(box, slack, settings):
    """Apply, send the message that the plan waits for, and apply again. Returns the reply."""
    waiting = apply(box, set=settings, code=3)
    assert "No message has reached this runner" in waiting.output
    question = slack.dm("What is the capital of France? Answer in one word.")
    reply = wait_for(lambda: slack.replies(question), "the model's reply", 240)[0]
    apply(box)
    assert box.results(AGENT) == dict.fromkeys(CHECKS, "PASS")
    return reply


def runner_pid(box):
    return int(box.state(AGENT)["realized"]["runner_pid"])


def assert_no_token_anywhere(box):
    files = [file for file in box.root.rglob("*") if file.is_file() and file.stat().st_size < 10**7]
    assert any(file.name == "log" for file in files)
    texts = {str(file): file.read_bytes() for file in files}
    texts |= {str(each): repr([each.cmdline(), each.environ()]).encode() for each in box.processes()}
    assert [
        where for where, text in texts.items() for token in TOKENS.values() if token.encode() in text
    ] == []


def stored_tokens(box):
    names = ("slack-bot-token", "slack-app-token")
    return [name for name in names if box.run("director", "secret", "has", name, code=None).returncode == 0]


@pytest.mark.real
@pytest.mark.timeout(900)
def test_from_nothing_to_a_reply_in_slack_and_back(box, slack, ring, own_ollama):
    use_manager(box, "foreground")
    # As if the download had been interrupted at its very end, so that no run of the tests repeats it.
    tag = base_tag("huggingface", rig.SMOL)
    download = box.home / ".local/share/director/ollama/downloads" / tag.replace(":", "-")
    shutil.copytree(rig.hub_cache(), download, symlinks=True)
    box.env["HF_HUB_OFFLINE"] = "1"

    terminal = box.terminal("director", "apply", MESSAGING, "--yes")
    terminal.expect("manifest_json")
    terminal.expect("Enter")
    terminal.sendline()
    for prefix, token in (("xoxb-", BOT_TOKEN), ("xapp-", APP_TOKEN)):
        terminal.expect(rf"\({prefix}…, hidden\)")
        terminal.sendline(token)
    terminal.expect("system keyring")
    terminal.read()
    assert terminal.wait() == 0

    reply = bring_up(box, slack, [*own_ollama, "MODEL_SOURCE=huggingface", f"BASE_MODEL={rig.SMOL}"])
    assert reply.strip()
    assert not reply.startswith("_"), "a note, and not the model's answer"
    assert not download.exists()
    before = [box.state(plan) for plan in PLANS]
    assert {row["result"] for state in before for row in state["checks"]} == {"PASS"}
    model, identity = before[0]["realized"], before[1]["realized"]
    assert (model["tag"], model["effective_context"]) == ("agent:latest", "1024")
    assert model["our_stamp"].startswith(f"{model['digest']}@")
    assert model["tokens_per_second"].isdecimal()
    assert (identity["team"], identity["bot_id"]) == ("Fake Team", "B0BOT")

    # A second apply, here from cron's bare PATH, changes nothing.
    processes, connections, agent_plan = box.processes(), slack.connections_made, box.read(AGENT)
    apply(box, env=CRON)
    assert set(processes) <= set(box.processes())
    assert slack.connections_made == connections
    assert box.state(INFERENCE)["realized"]["digest"] == model["digest"]
    assert box.read(AGENT).count("\n") == agent_plan.count("\n"), "the ledger grew"

    first = runner_pid(box)
    os.kill(first, signal.SIGKILL)
    director(box, "verify", AGENT, code=1)
    assert box.state(AGENT)["status"] == "drifted"
    assert box.results(AGENT)["runner connects"] == "FAIL"
    apply(box, env=CRON)
    assert box.state(AGENT)["status"] == "live"
    second = runner_pid(box)
    assert second != first
    assert alive(second)
    assert len(slack.posts) == len({post["text"] for post in slack.posts}), "a reply was repeated"
    assert_no_token_anywhere(box)

    director(box, "teardown", AGENT, "--yes")
    assert not alive(second)
    assert not [each for each in box.processes() if "slack-agent" in str(each.cmdline())]
    director(box, "verify", INFERENCE, MESSAGING)

    director(box, "teardown", "--yes")
    assert [box.state(plan)["status"] for plan in PLANS] == ["gone"] * 3
    wait_for(lambda: not box.processes(), "every process to end")
    assert stored_tokens(box) == []
    manifests = box.home / ".ollama/models/manifests/registry.ollama.ai/library"
    left = [[entry["title"] for entry in box.state(plan)["left_behind"]] for plan in PLANS]
    assert left == [["Get the base model"], [], []]
    assert [f"{file.parent.name}:{file.name}" for file in manifests.glob("*/*")] == [tag]


@pytest.mark.real
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("mode", "suffix"), [("launchd", "plist"), ("systemd", "service")])
def test_always_on(box, slack, ring, own_ollama, mode, suffix):
    use_manager(box, mode)
    store_tokens(box)
    box.env["OLLAMA_MODELS"] = str(shutil.copytree(rig.models(), box.root / "models"))
    # The managers start a service with none of this environment.
    (box.home / ".ollama").mkdir()
    (box.home / ".ollama/server.json").write_text('{"disable_ollama_cloud": true}')

    bring_up(box, slack, [*own_ollama, f"BASE_MODEL={rig.BASE}", f"RUN_MODE={mode}"])
    after_reboot = box.state(AGENT)["realized"]["after_reboot"]
    assert ("linger" if mode == "systemd" else "at login") in after_reboot
    assert f"Ollama runs under {mode}" in after_reboot
    assert len(list(box.home.rglob(f"*.{suffix}"))) >= 2
    assert_no_token_anywhere(box)
    assert "cloud disabled: true" in box.run("director", "service", "logs", "ollama", "-n", "9999").stdout

    first, connections = runner_pid(box), slack.connections_made
    assert "acting" not in apply(box).output
    assert (runner_pid(box), slack.connections_made) == (first, connections)

    # The manager, not Director, brings it back.
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: slack.connections_made > connections, "the manager to restart the runner")
    director(box, "verify", AGENT)
    assert runner_pid(box) != first

    director(box, "teardown", "--yes")
    wait_for(lambda: not box.processes(), "every process to end")
    assert list(box.home.rglob(f"*.{suffix}")) == []
    assert len(stored_tokens(box)) == 2, "tokens that were there before must stay"


@pytest.mark.real
@pytest.mark.timeout(900)
def test_changes_restart_the_one_runner_and_faults_are_explained(box, slack, ollama, ring):
    use_manager(box, "systemd")
    box.env |= {"AGENT_MODEL": "agent", "BASE_MODEL": MODEL}

    # Tokens that are only in the shell's environment won't do for an always-on service.
    refused = apply(box, set=["RUN_MODE=systemd"], env=TOKENS, code=1)
    assert "director secret set slack-bot-token" in refused.output
    assert box.results(AGENT)["secrets resolve"] == "FAIL"
    assert not slack.sockets

    store_tokens(box)
    assert "PERSONA" in apply(box, set=["PERSONA=my voice.md"], code=1).output
    persona = box.write("plans/my voice.md", "# admin\nBe blunt.\n# guest\nBe kind.\n")
    assert bring_up(box, slack, ["PERSONA=my voice.md"]) == "Scripted answer."
    assert "warning:" in box.state(AGENT)["realized"]["after_reboot"]
    pids = [runner_pid(box)]

    persona.write_text("# admin\nBe blunt.\n# guest\nBe brief.\n")
    assert "another persona" in director(box, "verify", AGENT, code=1).output
    # The old round trip says nothing of this installation.
    bring_up(box, slack, ["RUN_MODE=foreground"])
    assert len(slack.posts) == 2
    assert ollama.chats[-1]["messages"][0]["content"] == "Be brief."
    assert list(box.home.rglob("*.service")) == []
    pids.append(runner_pid(box))
    director(box, "update", AGENT)
    pids.append(runner_pid(box))
    assert [alive(pid) for pid in pids] == [False, False, True]
    assert len(slack.sockets) == 1

    box.write("plans/notes.md", f"my token: {BOT_TOKEN}")
    del ollama.models["agent:latest"]
    drift = director(box, "verify", AGENT, code=1)
    assert "has no model agent" in drift.output
    assert "slack-bot-token is in notes.md" in drift.output

    ring.lock()
    locked = director(box, "apply", MESSAGING, "--yes", code=1)
    assert "locked" in locked.output
    assert "manifest_json" not in locked.output
    ollama.stop()
    director(box, "teardown", AGENT, "--yes")
    assert not alive(pids[-1])


@pytest.mark.slow
def test_an_outage_is_explained_by_one_check(box, ollama):
    box.run("director", "init", "inference.ollama.md")
    box.write("bin/ollama", "#!/bin/sh\nexit 1\n").chmod(0o755)
    box.env |= {"PATH": f"{box.env['PATH']}:{box.cwd / 'bin'}", "AGENT_MODEL": "agent", "BASE_MODEL": MODEL}
    director(box, "apply", INFERENCE, "--yes")
    ollama.stop()
    director(box, "verify", INFERENCE, code=1)
    rows = box.state(INFERENCE)["checks"]
    assert [row["result"] for row in rows] == ["PASS", *["FAIL"] * 4]
    assert ["does not answer" in row["observed"] for row in rows] == [False, True, False, False, False]
