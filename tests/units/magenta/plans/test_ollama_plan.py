"""plans/magenta.ollama.md: no account, and a memory that outlives the process."""

import json
from functools import cache
from pathlib import Path

import httpx
import pytest

from tests.rigs.managers import use_manager
from tests.rigs.ollama import TOOLS, TOOLS_TEMPLATE, real_ollama
from tests.rigs.sandbox import alive, free_port
from tests.rigs.scripted_ollama import MODEL

PLAN = "plans/magenta.ollama.md"


@pytest.mark.slow
def test_a_model_that_can_t_call_tools_stops_the_plan_before_any_service(plans, ollama_rig):
    ollama_rig.model.add_model(MODEL, capabilities=["completion"])
    inputs = {"OLLAMA_HOST": ollama_rig.model.host, "BASE_MODEL": MODEL, "AGENT_MODEL": "mind"}
    failed = plans("apply", PLAN, "--with-deps", "--yes", code=1, **inputs)
    assert "mind can't call tools" in failed.output
    assert (plans.box.results(PLAN)["model can call tools"], plans.box.processes()) == ("FAIL", [])


@pytest.mark.slow
def test_an_agent_that_another_plan_runs_is_left_alone_even_while_it_is_down(plans):
    box, owner = plans.box, {"DIRECTOR_PLAN": str(plans.box.cwd / PLAN)}
    use_manager(box, "foreground")
    box.run(
        "director", "service", "install", "magenta-heartbeat", "--mode=foreground", "sleep", 600, env=owner
    )
    for process in box.processes():
        process.kill()
    nowhere = f"http://127.0.0.1:{free_port()}"
    refused = plans("apply", "plans/magenta.letta.md", code=1, BLUESKY="off", LETTA_BASE_URL=nowhere)
    assert "Another plan runs the agent magenta" in refused.output
    assert list(box.home.rglob("settings.json")) == []


@cache
def home(plans):
    return Path(plans.magenta("config", "get", "home").stdout.strip())


def pilot(plans, op, **args):
    state = home(plans) / "state"
    with (state / "pilot_commands.jsonl").open("a") as commands:
        print(json.dumps({"id": op, "type": "letta_admin", "op": op, "args": args}), file=commands)
    plans.magenta("pilot")
    answer = json.loads((state / "pilot_outputs.jsonl").read_text().splitlines()[-1])
    assert answer["ok"], answer
    return answer["result"]


@pytest.fixture
def host(tmp_path):
    """Real Ollama. Its model is shown only the tools' names: their schemas are slow to read on one core."""
    with real_ollama(tmp_path / "ollama") as address:
        template = TOOLS_TEMPLATE.replace("{{ .Function }}", "{{ .Function.Name }}")
        tag = {"model": "brief", "from": TOOLS, "template": template, "stream": False}
        httpx.post(f"http://{address}/api/create", json=tag, trust_env=False, timeout=120).raise_for_status()
        yield address


@pytest.mark.real
def test_on_real_ollama_it_answers_and_remembers(plans, host):
    box = plans.box
    use_manager(box, "launchd")
    home(plans).mkdir(parents=True)
    (home(plans) / "system_prompt.md").write_text("Be brief.")
    # A model this small often chooses to ignore the plan's mention.
    plans.magenta("config", "set", "flow.max_attempts=20")
    inputs = {"OLLAMA_HOST": host, "BASE_MODEL": "brief", "AGENT_MODEL": "mind", "NUM_CTX": 8192}
    plans("apply", PLAN, "--with-deps", "--yes", RUN_MODE="launchd", **inputs)
    assert list(box.results(PLAN).values()) == ["PASS"] * 6
    pilot(plans, "create_passage", text="The spare key is under the fern.")
    # Far more tokens than the estimate, so that it is Ollama that refuses.
    assert "doesn't fit the 8192 tokens" in plans.magenta("chat", "1 2 " * 2500, code=1).stderr
    assert plans.magenta("chat", "What is the capital of France?").stdout.strip()

    first = box.state(PLAN)["realized"]["heartbeat_pid"]
    (home(plans) / "system_prompt.md").write_text("Be briefer.")
    plans("update", PLAN)
    second = box.state(PLAN)["realized"]["heartbeat_pid"]
    assert alive(second) and not alive(first)

    plans("teardown", PLAN, "--yes")
    assert box.processes() == []
    (passage,) = pilot(plans, "list_passages", query_text="where are my keys?")["passages"]
    assert passage["text"] == "The spare key is under the fern."
    assert "capital of France" in str(pilot(plans, "get_recent_messages_clean"))
    assert plans.magenta("export", "-").json()["system_prompt"] == "Be briefer."


@pytest.mark.real
def test_it_goes_live_and_comes_down(plans, ollama_rig):
    box, where = plans.box, ["--env", "staging"]
    use_manager(box, "foreground")
    inputs = {"OLLAMA_HOST": ollama_rig.model.host, "BASE_MODEL": MODEL, "AGENT_MODEL": "mind"}
    plans("apply", PLAN, "--with-deps", "--yes", *where, **inputs)
    plans.magenta("status", "--alive", env={"DIRECTOR_ENV": "staging"})
    plans.magenta("status", "--alive", code=1)
    plans("teardown", PLAN, "--yes", *where)
    assert box.processes() == []


@pytest.mark.real
def test_a_model_that_writes_no_reply_never_goes_live(plans, ollama_rig):
    ollama_rig.model.default = "I am a language model."
    inputs = {"OLLAMA_HOST": ollama_rig.model.host, "BASE_MODEL": MODEL, "AGENT_MODEL": "mind"}
    assert (
        "gave no reply to a plain mention"
        in plans("apply", PLAN, "--with-deps", "--yes", code=1, **inputs).output
    )
    assert plans.box.processes() == []
