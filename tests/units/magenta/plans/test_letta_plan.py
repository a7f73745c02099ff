"""plans/magenta.letta.md, against the real Letta and the real Bluesky network."""

import json
import re
from pathlib import Path

import letta_client
import pytest

from tests.rigs.letta.server import KEY
from tests.rigs.managers import use_manager
from tests.rigs.minds import LETTA_MODEL, ON_LETTA
from tests.rigs.sandbox import alive, free_port, wait_for
from tests.rigs.scripted_ollama import calls
from tests.rigs.x import ENVIRONMENT, FakeX
from tests.units.magenta.world import proposal

pytestmark = [*ON_LETTA, pytest.mark.timeout(600)]
PLAN = "plans/magenta.letta.md"
REPLY = "Thank you for asking."


def model(request):
    """Does what the plan's proof asks, and answers any mention."""
    last = request["messages"][-1]
    text = json.dumps(last["content"])
    if word := re.search(r'ping tool with the message \\"(\w+)', text):
        return calls(("ping", {"message": word[1]}))
    return "Done." if last["role"] == "tool" else proposal(action_type="reply", text=REPLY, confidence=0.9)


@pytest.fixture
def me(bluesky):
    return bluesky.account("agent")


@pytest.fixture
def x():
    with FakeX() as fake:
        yield fake


@pytest.fixture
def apply(plans, letta_rig, bluesky, me):
    letta_rig.model.default = model

    def run(*flags, mode="foreground", **inputs):
        use_manager(plans.box, mode)
        env = {"INSTANCE": inputs.get("INSTANCE", "magenta")}
        quick = ["interoception.tick_interval=3", f"bluesky.plc_uri={bluesky.plc}"]
        plans.magenta("config", "set", *quick, env=env)
        return plans(
            "apply",
            PLAN,
            "--with-deps",
            *flags,
            env={"LETTA_API_KEY": KEY, "BSKY_PASSWORD": me.password, **ENVIRONMENT},
            LETTA_BASE_URL=letta_rig.url,
            BSKY_USERNAME=me.handle,
            PDS_URI=bluesky.pds,
            RUN_MODE=mode,
            **inputs,
        )

    return run


def test_a_mention_is_held_approved_and_answered_once_in_its_thread(plans, apply, letta_rig, bluesky, me):
    box = plans.box
    apply("--yes", LETTA_MODEL=LETTA_MODEL)
    state = box.state(PLAN)
    assert [row["result"] for row in state["checks"]] == ["PASS"] * 8
    agent_id, pid = state["realized"]["agent_id"], state["realized"]["heartbeat_pid"]
    assert letta_rig.client.agents.retrieve(agent_id).name == "magenta"
    assert int(state["realized"]["tool_count"]) > 20

    other = bluesky.account("ada")
    root = other.post("A thread about bees")
    mention = other.mention(me, "what do you think?", parent=root)
    home = Path(plans.magenta("config", "get", "home").stdout.strip())
    wait_for((home / "state/telemetry.jsonl").exists, "the decision")
    (draft,) = plans.magenta("outbox", "list", "--status=held", "--json").json()
    assert me.records() == []
    plans.magenta("outbox", "approve", draft["id"])
    (post,) = me.records()
    assert (post["value"]["text"], post["value"]["reply"]["parent"]["uri"]) == (REPLY, mention["uri"])
    assert post["value"]["reply"]["root"]["uri"] == root["uri"]

    turns = len(letta_rig.requests)
    plans("apply", PLAN)
    assert (len(letta_rig.requests), box.state(PLAN)["realized"]["heartbeat_pid"]) == (turns, pid)

    written = [*(box.cwd / "plans").rglob("*"), *box.home.rglob("*.log"), *home.rglob("*")]
    for path in filter(Path.is_file, written):
        assert KEY.encode() not in path.read_bytes() and me.password.encode() not in path.read_bytes(), path

    plans("teardown", PLAN, "--yes")
    assert (box.state(PLAN)["status"], box.processes(), len(me.records())) == ("gone", [], 1)
    with pytest.raises(letta_client.NotFoundError):
        letta_rig.client.agents.retrieve(agent_id)
    (export,) = home.glob("exports/*.json")
    assert any(REPLY in passage["text"] for passage in json.loads(export.read_text())["passages"])
    assert "Call the ping tool" in export.with_suffix(".af").read_text()
    box.run("director", "secret", "has", "magenta-letta-api-key", code=1)


def test_a_borrowed_agent_on_auto_answers_at_once_and_outlives_the_plan(
    plans, apply, letta_rig, bluesky, me, x
):
    """Also with what the other test leaves out: a second instance, systemd, X and the memory record."""
    box, mind = plans.box, letta_rig.open()
    mind.set_system_prompt("Their own prompt.")
    inputs = {
        "INSTANCE": "second",
        "MEMORY": "on",
        "MEMORY_PORT": free_port(),
        "X": "on",
        "X_BASE_URL": x.url,
    }
    apply("--yes", mode="systemd", AUTONOMY="auto", LETTA_AGENT_ID=letta_rig.agent, **inputs)
    realized = box.state(PLAN)["realized"]
    assert (realized["agent_id"], box.results(PLAN)["Keys to the memory record: the record knows it"]) == (
        letta_rig.agent,
        "PASS",
    )

    mention = bluesky.account("ada").mention(me, "are you there?")
    (post,) = wait_for(me.records, "the reply")
    assert post["value"]["reply"]["parent"]["uri"] == mention["uri"]

    plans("teardown", "--yes")
    assert not alive(realized["heartbeat_pid"])
    assert (mind.system_prompt(), me.texts(), box.processes()) == ("Their own prompt.", [REPLY], [])


def test_a_model_that_the_server_lacks_stops_the_plan_before_its_gate(plans, letta_rig):
    stopped = plans(
        "apply", PLAN, code=1, env={"LETTA_API_KEY": KEY}, BLUESKY="off", LETTA_BASE_URL=letta_rig.url
    )
    assert re.search(f"Letta has no model letta/auto; .* that it has: .*{LETTA_MODEL}", stopped.output)
    assert "is a gate" not in stopped.output
