import os
import shutil

import pytest

from tests.rigs import ollama as rig
from tests.rigs.agent_stack import ollama
from tests.rigs.managers import use_manager
from tests.rigs.sandbox import free_port, wait_for
from tests.rigs.scripted_ollama import MODEL, ScriptedOllama
from units.ollama.client import Ollama

__all__ = ["ollama"]
pytestmark = pytest.mark.usefixtures("quiet")
PLAN = "plans/inference.ollama.md"


@pytest.fixture(autouse=True)
def plan(box):
    box.run("director", "init", "inference.ollama.md")


def run(box, verb, *settings, **options):
    return box.run("director", verb, PLAN, "--yes", *(f"--set={each}" for each in settings), **options)


def authors_part(box):
    before, _, rest = box.read(PLAN).partition("## Live State")
    return before, rest.partition("## Update")[2]


@pytest.mark.slow
def test_a_tag_that_was_there_is_neither_replaced_nor_removed(box, ollama):
    ollama.add_model("theirs", num_ctx=512)
    models, text = dict(ollama.models), authors_part(box)
    done = run(box, "apply", f"BASE_MODEL={MODEL}", "AGENT_MODEL=theirs", code=1)
    assert "--set AGENT_MODEL=NAME" in done.output
    assert authors_part(box) == text
    run(box, "teardown", "PURGE=on")
    assert ollama.models == models


@pytest.mark.real
def test_a_borrowed_daemon_a_gated_download_a_rebuild_and_a_purge(box, ollama):
    box.env |= {"AGENT_MODEL": "mine", "BASE_MODEL": "qwen3.6"}
    ollama.library["qwen3.6:latest"] = 23 * 10**9
    gate = box.run("director", "apply", PLAN, code=3)
    assert "a download of about 23 GB" in gate.output
    assert "/api/pull" not in dict(ollama.requests)
    assert "has no model qwen36" in run(box, "apply", "BASE_MODEL=qwen36", code=1).output

    assert "100% of 23.0 GB" in run(box, "apply", "BASE_MODEL=qwen3.6").output
    assert box.state(PLAN)["realized"]["effective_context"] == "65536"
    run(box, "apply", "NUM_CTX=200000")
    assert box.state(PLAN)["realized"]["effective_context"] == "131072"
    assert not box.processes()

    # Another daemon's copy of the base model is not this plan's to purge.
    with ScriptedOllama() as other:
        moved = box.run("director", "apply", PLAN, f"--set=OLLAMA_HOST={other.host}", code=3)
    assert "Step 3 is about to make a second thing" in moved.output

    run(box, "teardown", "PURGE=on")
    assert list(ollama.models) == [MODEL]


@pytest.mark.real
def test_teardown_removes_each_tag_that_it_made_where_it_made_it_and_no_twin(box, ollama):
    run(box, "apply", f"BASE_MODEL={MODEL}", "AGENT_MODEL=mine")
    run(box, "apply", "AGENT_MODEL=second", warns=True)
    assert {*ollama.models} == {MODEL, "mine:latest", "second:latest"}
    with ScriptedOllama() as other:
        other.models, other.modified_at = dict(ollama.models), "2025-01-01T00:00:00Z"
        twins = dict(other.models)
        run(box, "apply", f"OLLAMA_HOST={other.host}", warns=True)
        run(box, "teardown")
        assert other.models == twins
    assert list(ollama.models) == [MODEL]


@pytest.mark.real
def test_a_borrowed_daemon_that_died_is_drift_and_does_not_block_teardown(box, ollama):
    run(box, "apply", f"BASE_MODEL={MODEL}", "AGENT_MODEL=mine")
    ollama.stop()
    assert "Ollama does not answer" in box.run("director", "verify", PLAN, code=1).output
    assert "ollama rm mine" in run(box, "teardown").output
    assert box.state(PLAN)["status"] == "gone"


@pytest.mark.slow
def test_with_no_program_it_says_how_to_install_one_before_any_question(box):
    if box.run("director-ollama", f"--host=:{(port := free_port())}", "program", code=None).returncode == 0:
        pytest.skip("this machine has Ollama in one of its usual places")
    terminal = box.terminal("director", "apply", PLAN, f"--set=OLLAMA_HOST=:{port}")
    said = terminal.read()
    assert "Ollama is not installed. Install it with" in said and "?" not in said
    assert terminal.wait() == 1


@pytest.mark.real
def test_a_gguf_file_is_imported_and_teardown_wakes_its_own_dead_daemon(box):
    use_manager(box, "foreground")
    box.env |= {"PATH": f"{box.env['PATH']}:{rig.program().parent}", "OLLAMA_NO_CLOUD": "1"}
    weights = max(rig.models().glob("blobs/*"), key=lambda blob: blob.stat().st_size)
    shutil.copy(weights, box.cwd / "plans/My Model.gguf")
    inputs = [
        "MODEL_SOURCE=path",
        "BASE_MODEL=My Model.gguf",
        "AGENT_MODEL=mine",
        "NUM_CTX=512",
        "NUM_THREAD=1",
    ]
    run(box, "apply", f"OLLAMA_HOST=0.0.0.0:{free_port()}", *inputs)
    assert set(box.results(PLAN).values()) == {"PASS"}
    listening = {each.laddr.ip for process in box.processes() for each in process.net_connections()}
    assert listening == {"127.0.0.1"}

    for process in box.processes():
        process.kill()
    run(box, "teardown", "PURGE=on")
    wait_for(lambda: not box.processes(), "every process to end")
    assert [file for file in (box.home / ".ollama/models").rglob("*") if file.is_file()] == []


@pytest.mark.real
def test_a_folder_of_safetensors_is_imported_into_a_borrowed_daemon(box):
    shutil.copytree(rig.weights(), box.cwd / "my weights", copy_function=os.symlink)
    with rig.real_ollama(box.root / "ollama") as host, Ollama(host) as client:
        before = set(client.tags())  # Ollama lists tags written in the same second in any order
        inputs = ["MODEL_SOURCE=path", "BASE_MODEL=../my weights/", "AGENT_MODEL=Me/Mine:V1", "NUM_THREAD=1"]
        run(box, "apply", f'OLLAMA_HOST="http://{host}/"', "NUM_CTX=512", *inputs)
        assert set(box.results(PLAN).values()) == {"PASS"}
        assert client.show("me/mine:v1").weights, "without them, any tag would pass for derived"
        assert "+" in box.state(PLAN)["realized"]["our_stamp"], "Ollama didn't keep the note"
        run(box, "teardown", "PURGE=on")
        assert set(client.tags()) == before
