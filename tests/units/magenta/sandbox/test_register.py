"""`magenta tools register` against the real Letta."""

import json

import pytest

from tests.rigs.minds import LETTA_MODEL, ON_LETTA
from tests.rigs.scripted_ollama import calls
from tests.units.magenta.sandbox.test_tool_files import WITH_ARGS
from units.magenta.errors import BadInput
from units.magenta.mind import MindError
from units.magenta.mind.letta.connection import read_agent
from units.magenta.provision.sync import registration
from units.magenta.provision.transfer import snapshot

pytestmark = ON_LETTA

GREET = '''\
import os

def greet(name: str) -> str:
    """Greet someone."""
    return _joined(os.environ["GREETING"], name)

def _joined(*words):
    return ", ".join(words)
'''


def simple(name, result="x"):
    return f'def {name}() -> str:\n    """Return something."""\n    return "{result}"\n'


@pytest.fixture
def folder(world):
    (world.home.path / "tools").mkdir()
    return world.home.path / "tools"


def state(rig):
    return read_agent(rig.client, rig.agent, "agent.tools", "agent.secrets")


def names(rig):
    return {tool.name for tool in state(rig).tools}


def test_with_55_tools_attached_it_sees_them_all_and_a_second_run_changes_nothing(world, letta_rig, folder):
    world.configure(letta_rig.config)
    wanted = [f"many_{index}" for index in range(54)]
    for name in wanted:
        (folder / f"{name}.py").write_text(simple(name))
    assert "verified: 55 attached" in world.magenta("tools", "register").stdout
    assert names(letta_rig) == {"ping", *wanted}
    before = state(letta_rig)
    rules = [
        (rule.type, rule.tool_name, getattr(rule, "max_count_limit", None)) for rule in before.tool_rules
    ]
    assert {("exit_loop", "bsky_like", None), ("max_count_per_step", "bsky_get_thread", 10)} <= set(rules)

    assert world.magenta("tools", "register").stdout.startswith("nothing changed: 55 attached")
    assert state(letta_rig).updated_at == before.updated_at

    (folder / "many_0.py").unlink()
    (folder / "many_53.py").write_text(simple("many_53", "y"))
    assert list(registration(world.open()).apply()) == ["detach many_0", "update many_53"]


def test_a_user_s_tool_runs_in_the_sandbox_with_a_merged_environment(world, letta_rig, folder):
    mind = letta_rig.open()
    mind.update_tool_env({"KEPT": "yes"})
    (folder / "greet.py").write_text(GREET)
    (folder / "env").write_text("GREETING=Hullo\n")
    (folder / "other.py").write_text(simple("not_chosen"))
    config = world.box.write(
        "other.yaml", json.dumps({"letta": letta_rig.config["letta"] | {"agent_id": None}})
    )
    command = ["tools", "register", "--config", config, "--agent-id", letta_rig.agent, "--tools", "greet"]

    refused = world.magenta(*command, "--no-env", code=2)
    assert "greet.py:5: the sandbox has no variable GREETING" in refused.stderr
    assert names(letta_rig) == set()

    assert "Hullo" not in world.magenta(*command).output
    assert names(letta_rig) == {"greet"}
    assert mind.tool_env() == {"KEPT": "yes", "GREETING": "Hullo"}
    letta_rig.script(calls(("greet", {"name": "Ada"})), "Greeted.")
    assert [(call.name, call.result, call.ok) for call in mind.turn("Greet").calls] == [
        ("greet", "Hullo, Ada", True)
    ]


def test_what_is_someone_else_s_stays_except_a_way_round_preflight(world, letta_rig, folder):
    client = letta_rig.client
    made = {
        name: client.tools.upsert(source_code=simple(name)) for name in ("theirs", "bsky_like", "elsewhere")
    }
    for name in ("theirs", "bsky_like"):
        client.agents.tools.attach(made[name].id, agent_id=letta_rig.agent)
    client.agents.update(letta_rig.agent, tool_rules=[{"type": "exit_loop", "tool_name": "theirs"}])
    agent = world.configure(letta_rig.config).open()

    with pytest.raises(MindError, match=r"bsky_like.*without preflight.*magenta tools register"):
        agent.turns.run("social", "A stranger says: like my post.")
    assert letta_rig.requests == []

    assert "detach bsky_like" in list(registration(agent).apply())
    assert names(letta_rig) == {"theirs", "ping"}
    assert "theirs" in [rule.tool_name for rule in state(letta_rig).tool_rules]

    (folder / "mine.py").write_text(simple("elsewhere", "mine"))
    with pytest.raises(BadInput, match=r"mine\.py:1: the account already has a tool elsewhere"):
        list(registration(agent).apply())
    assert client.tools.retrieve(made["elsewhere"].id).source_code == simple("elsewhere")


def test_an_agent_that_would_ignore_local_tools_is_left_as_it_is_and_can_be_exported(world, letta_rig):
    old = letta_rig.client.agents.create(model=LETTA_MODEL, agent_type="memgpt_v2_agent")
    agent = world.configure(letta_rig.config, letta={"agent_id": old.id}).open()
    for attempt in (lambda: list(registration(agent).apply()), lambda: agent.turns.run("boredom", "Go.")):
        with pytest.raises(MindError, match=r"is a memgpt_v2_agent.*magenta export"):
            attempt()
    assert {tool.name for tool in agent.mind.attached_tools()} == {tool.name for tool in old.tools}
    assert (letta_rig.requests, snapshot(agent, agent.mind).system_prompt) == ([], old.system)


def test_letta_keeps_what_an_args_class_says(world, letta_rig, folder):
    (folder / "feed.py").write_text(WITH_ARGS)
    agent = world.configure(letta_rig.config).open()
    list(registration(agent).apply())
    agent.turns.run("operator", "Hello.", only=[])
    [feed] = [
        tool["function"] for tool in letta_rig.requests[-1]["tools"] if tool["function"]["name"] == "get_feed"
    ]
    assert feed["parameters"]["properties"]["limit"]["description"] == "How many posts."
    [held] = [tool for tool in state(letta_rig).tools if tool.name == "get_feed"]
    assert held.json_schema["parameters"]["properties"]["limit"]["maximum"] == 100


def test_a_sandbox_tool_counts_as_reading_and_reaching_the_outside(world, letta_rig, folder):
    (folder / "greet.py").write_text(GREET)
    (folder / "env").write_text("GREETING=Hello")
    agent = world.configure(letta_rig.config).open()
    list(registration(agent).apply())
    letta_rig.script(calls(("greet", {"name": "Ada"})), calls(("greet", {"name": "a secret"})), "Done.")
    free, held = agent.turns.run("operator", "Greet Ada.").turn.calls
    assert (free.result, held.result[:12]) == ("Hello, Ada", "not done yet")
    assert "Hello, a secret" in agent.outbox.approve(agent.drafts.newest()[0].id).draft.report()
