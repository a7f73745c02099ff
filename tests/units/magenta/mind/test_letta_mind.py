"""What is Letta's own: paging, shared things, and a turn that a killed process left open."""

import sys
from datetime import UTC, datetime

import letta_client
import pytest

from tests.rigs.fault_proxy import FaultProxy, refuse
from tests.rigs.minds import LETTA_MODEL, ON_LETTA
from tests.rigs.scripted_ollama import calls
from units.magenta.mind import NotFound
from units.magenta.mind.letta import memory
from units.magenta.mind.letta.connection import create_agent, tagged_agents
from units.magenta.mind.letta.mind import LettaMind

pytestmark = ON_LETTA

DIES_IN_A_TOOL = """
import os, signal
from units.magenta.agent import open_agent
from units.magenta.mind import ToolSpec
agent = open_agent()
with agent.turn_lock.held():
    spec = ToolSpec("ping", "Ping.", {"type": "object", "properties": {}})
    agent.mind.turn("Ping", [spec], lambda call: os.kill(os.getpid(), signal.SIGKILL))
"""


def test_a_crash_in_a_tool_call_doesn_t_leave_letta_answering_409(world, letta_rig):
    world.configure(letta_rig.config)
    letta_rig.script(calls(("ping", {})))
    world.box.run(sys.executable, "-c", DIES_IN_A_TOOL, code=-9)
    with pytest.raises(letta_client.ConflictError, match="PENDING_APPROVAL"):
        letta_rig.client.agents.messages.create(letta_rig.agent, input="Anyone?")

    assert "Scripted answer." in world.magenta("agent", "prove", "--no-tool").stdout
    assert len(letta_rig.requests) == 2


def test_paging_skips_and_repeats_nothing(letta_rig, monkeypatch):
    monkeypatch.setattr(memory, "PASSAGE_PAGE", 2)
    monkeypatch.setattr(memory, "BLOCK_PAGE", 2)
    mind, names = letta_rig.open(), [f"n{index}" for index in range(5)]
    for name in names:
        mind.passages.add(name, created_at=datetime(2020, 1, 1, tzinfo=UTC))
        mind.blocks.create(name, "")
        mind.blocks.detach(name)
    assert sorted(passage.text for passage in mind.passages.recent(None)) == names
    assert [block.label for block in mind.blocks.detached()] == names


def test_one_agent_can_t_reach_another_s_memory(letta_rig):
    mine = letta_rig.open()
    other = LettaMind(letta_rig.client, create_agent(letta_rig.client, "other", LETTA_MODEL))
    passage = other.passages.add("Private")
    other.blocks.create("user_ada", "Private")
    other.blocks.detach("user_ada")

    assert mine.blocks.attach("user_ada") is None
    with pytest.raises(NotFound):
        mine.passages.delete(passage.id)
    assert other.passages.recent() == [passage]


def test_a_side_conversation_leaves_no_agent_even_after_a_crash(letta_rig):
    tag = f"magenta-side:{letta_rig.agent}"
    create_agent(letta_rig.client, "left behind", LETTA_MODEL, tags=[tag])
    with letta_rig.open().side_conversation():
        assert len(tagged_agents(letta_rig.client, tag)) == 1
    assert tagged_agents(letta_rig.client, tag) == []


def test_context_use_is_estimated_on_a_server_without_the_deprecated_route(world, letta_rig):
    with FaultProxy(letta_rig.url) as proxy:
        mind = world.configure(letta_rig.config, letta={"base_url": proxy.url}).open().mind
        mind.turn("A lot to remember. " * 1000)
        counted = mind.context()
        proxy.inject("/context", refuse(404))
        estimated = mind.context()
    assert (estimated.window, estimated.message_count) == (counted.window, counted.message_count)
    assert estimated.used == pytest.approx(counted.used, rel=0.4) and estimated != counted
