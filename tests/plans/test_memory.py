import os
import select
import shutil
import signal
import socket
from pathlib import Path

import pytest

from tests.rigs import embedding
from tests.rigs.managers import use_manager
from tests.rigs.sandbox import alive, free_port, wait_for
from tests.rigs.scripted_ollama import MODEL, ScriptedOllama, calls
from tests.units.memory.world import PLAIN

pytestmark = pytest.mark.usefixtures("quiet")
PLAN = "plans/memory.local.md"
WORDS_ALONE = "MEMORY_RECORD_MODEL=off"


def apply(box, mode, *settings, model=WORDS_ALONE):
    use_manager(box, mode)
    box.run("director", "init", "memory.local.md")
    settings = (f"MEMORY_PORT={free_port()}", f"RUN_MODE={mode}", model, *settings)
    box.run("director", "apply", PLAN, *(f"--set={each}" for each in settings))
    state = box.state(PLAN)
    assert [row["result"] for row in state["checks"]] == ["PASS"] * 8
    return state


@pytest.mark.slow
def test_it_serves_the_record_and_teardown_keeps_it(box):
    box.run("memory-record", "ingest", PLAIN)
    box.env["MEMORY_RECORD_KEY"] = "another-agents"
    state = apply(box, "launchd", "MEMORY_OWNER=Ada L")
    assert "key recognised as Ada L" in [row["observed"] for row in state["checks"]]
    written = [path for path in box.root.rglob("*") if path.is_file() and b"mrk_" in path.read_bytes()]
    assert [path.name for path in written] == ["secrets.json"]

    box.run("director", "teardown", PLAN, "--yes")
    assert box.processes() == []
    assert not list(box.home.rglob("*-wal"))
    assert box.run("memory-record", "status", "--json").json()["messages"] == 21


@pytest.mark.real
def test_by_default_it_fetches_the_model_and_the_service_indexes(box):
    box.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "SSL_"))}
    box.run("memory-record", "ingest", PLAIN)
    state = apply(box, "systemd", model="MEMORY_RECORD_MODEL=")
    assert "by words and by meaning" in state["checks"][-1]["observed"]
    wait_for(lambda: not box.run("memory-record", "status", "--json").json()["unindexed"], "the index")
    assert "acting" not in box.run("director", "apply", PLAN).output
    box.run("director", "teardown", PLAN, "--yes")
    assert box.processes() == []


@pytest.mark.real
def test_an_environment_leaves_the_other_ones_server_and_keys_alone(box):
    apply(box, "foreground")
    box.run(
        "director",
        "apply",
        PLAN,
        "--env",
        "staging",
        f"--set=MEMORY_PORT={free_port()}",
        f"--set={WORDS_ALONE}",
    )
    box.run("memory-record", "key", "rm", "--secret", "memory-record-key", env={"DIRECTOR_ENV": "staging"})
    box.run("director", "teardown", PLAN, "--env", "staging", "--yes")
    box.run("director", "verify", PLAN)


@pytest.mark.real
def test_a_second_copy_stops_before_it_replaces_the_first_ones_keys(box):
    apply(box, "foreground")
    box.run("director", "reset", shutil.copy(box.cwd / PLAN, box.cwd / "second.md"), "--force")
    settings = (f"--set=MEMORY_PORT={free_port()}", f"--set=MEMORY_RECORD_DB={box.home}/second.db")
    second = box.run("director", "apply", "second.md", *settings, code=1)
    assert "memory-record belongs to" in second.stdout + second.stderr
    box.run("director", "teardown", "second.md", "--yes", warns=True)
    box.run("director", "verify", PLAN)


@pytest.mark.real
def test_a_revoked_key_and_a_dead_server_are_drift_that_apply_repairs(box):
    state = apply(box, "foreground", f"MEMORY_RECORD_DB={box.home}/my record.db")
    assert Path(state["realized"]["record"]) == box.home / "my record.db"
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        # The move fails, and leaves our server on its old port and a stranger on the plan's.
        box.run("director", "apply", PLAN, f"--set=MEMORY_PORT={stranger.getsockname()[1]}", code=1)
        stranger.accept()[0].close()
        box.run("director", "verify", PLAN, code=1)
        assert select.select([stranger], [], [], 0)[0] == []
    box.run("memory-record", "key", "rm", "owner", env={"MEMORY_RECORD_DB": state["realized"]["record"]})
    os.kill(int(state["realized"]["pid"]), signal.SIGKILL)
    wait_for(lambda: not alive(state["realized"]["pid"]))

    box.run("director", "verify", PLAN, code=1)
    passing = [name for name, result in box.results(PLAN).items() if result == "PASS"]
    assert passing == ["record opens", "ingest key is stored", "search is ready"]
    box.run("director", "apply", PLAN)
    assert box.state(PLAN)["status"] == "live"


@pytest.mark.real
def test_magenta_with_memory_on_records_its_chat_and_recalls_it_with_its_own_key(box):
    use_manager(box, "foreground")
    box.run("director", "init")
    with ScriptedOllama() as ollama:
        settings = {"MEMORY": "on", "MEMORY_PORT": free_port(), "MEMORY_RECORD_DB": box.home / "moved.db"}
        settings |= {"MEMORY_RECORD_MODEL": embedding.model()}
        settings |= {"INSTANCE": "rex", "OLLAMA_HOST": ollama.host, "BASE_MODEL": MODEL}
        options = [f"--set={name}={value}" for name, value in settings.items()]
        box.run("director", "apply", "plans/magenta.ollama.md", "--with-deps", "--yes", *options)
        box.env["INSTANCE"] = "rex"
        ollama.script("Noted.", calls(("remember", {"query": "cat"})), "Pixel.")
        for words in ("My cat is called Pixel.", "Who is my pet?"):
            box.run("magenta", "chat", words)
        recalled = ollama.chats[-1]["messages"][-1]["content"]
        assert recalled.startswith("You are rex. You arrived")
        assert "My cat is called Pixel." in recalled
        listed = box.run("memory-record", "key", "list", env={"MEMORY_RECORD_DB": str(box.home / "moved.db")})
        assert "writer, as owner" in listed.stdout and "anyone" not in listed.stdout
        box.run("director", "teardown", "--yes")
    assert box.processes() == []
    box.env["MEMORY_RECORD_DB"] = str(box.home / "moved.db")
    assert "rex" not in box.run("memory-record", "key", "list").stdout
    assert "Noted." in box.run("memory-record", "call", "bootstrap_memory", "--as", "rex").stdout
