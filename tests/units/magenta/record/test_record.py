"""MEMORY=on, against the real `memory-record` server."""

import json
import re
import signal
import sys

import pytest

from director.host.secrets import set_secret
from tests.rigs.sandbox import free_port
from tests.rigs.scripted_ollama import Held, calls, fails, prompt_tokens, says
from tests.units.magenta.world import proposal, use
from tests.units.memory.world import Record, said
from units.magenta.heartbeat.tick import Heartbeat
from units.memory.store import keys
from units.memory.store.database import opened
from units.memory.tools import TOOLS


class Server(Record):
    def __init__(self, box):
        super().__init__(box.root / "record.db")
        self.box, self.port = box, free_port()
        self.add(said("theirs", -(10**8), "nova", "The vault is behind the painting.", thread="old"))
        with opened(self.path, "write") as db:
            set_secret("magenta-memory-key", keys.issue(db, "rex", "mcp", 0))
            set_secret("memory-ingest-key", keys.issue(db, "writer", "ingest", 0))

    def start(self):
        env = {"MEMORY_RECORD_DB": str(self.path)}
        self.process = self.box.start("memory-record", "serve", "--port", self.port, env=env)
        assert "Serving" in self.process.stdout.readline()

    def story(self):
        """(sender, kind, text) for all that the agent has recorded."""
        with opened(self.path, "read") as db:
            rows = db.execute("SELECT sender, kind, text FROM messages WHERE uid != 'theirs' ORDER BY time")
            return [tuple(row) for row in rows]


@pytest.fixture
def server(world):
    """Not yet started. Ask for it before `agent` or `platform`, which read the config that it writes."""
    made = Server(world.box)
    world.configure(name="rex", memory={"enabled": True, "url": f"http://127.0.0.1:{made.port}"})
    return made


def waiting(agent):
    return agent.store.value("SELECT count(*) FROM record_spool")


@pytest.mark.slow
def test_turns_are_recorded_and_the_agent_remembers_them_as_itself(server, agent, ollama_rig):
    server.start()
    ollama_rig.script(calls(("ping", {"message": "x"})), says("Noted.", thinking="Worth keeping."))
    agent.turns.run("operator", f"My cat is Pixel, and my key is {agent.config.secret('memory.key')}")
    assert server.story() == [
        ("operator", "message", "My cat is Pixel, and my key is [secret]"),
        ("rex", "thought", "Worth keeping."),
        ("rex", "tool_use", 'ping {"message": "x"}'),
        ("tool", "tool_result", ""),
        ("rex", "message", "Noted."),
    ]
    assert set(TOOLS) <= set(re.findall(r"\w+", json.dumps(ollama_rig.requests[0]["tools"])))
    assert prompt_tokens(ollama_rig.requests[0]) < 3000
    assert waiting(agent) == 0

    questions = [
        ("remember", {"query": "cat"}),
        ("remember", {"query": "vault"}),
        ("read_mood", {"slug": "x"}),
    ]
    ollama_rig.script(calls(*questions), "Pixel.")
    own, others, wrong = agent.turns.run("operator", "Who is my pet?").calls
    assert own.result.startswith("You are rex.")
    assert "My cat is Pixel" in own.result
    assert "painting" not in others.result
    assert (wrong.ok, wrong.result) == (False, "error: there is no Mood 'x'. Moods: none yet.")
    assert "painting" in use(agent, "search_messages", query="vault").text

    server.box.run("memory-record", "key", "rm", "rex", env={"MEMORY_RECORD_DB": str(server.path)})
    assert "refuses this agent's key" in use(agent, "who_i_know").text


@pytest.mark.real
def test_a_mention_and_the_published_reply_are_a_conversation(server, platform, ollama_rig, world):
    server.start()
    platform.notify(text="What should I plant?")
    ollama_rig.script(
        fails(500, "out of memory"),
        proposal(action_type="reply", text="Radishes.", delta_u=0.9, salience=0.9),
    )
    platform.agent.responder.run()
    assert platform.sent == []
    world.skip(3600)
    platform.agent.responder.run()
    Heartbeat(platform.agent).tick()
    assert platform.sent == ["Radishes."]
    history = server.ask("my_history_with", name="ada.test")
    assert [line.strip() for line in history.splitlines() if line.startswith(" ")] == [
        "What should I plant?",
        "Radishes.",
    ]
    assert not set(ollama_rig.offered(1)) & set(TOOLS)


@pytest.mark.real
def test_the_record_being_down_loses_no_turn_and_stops_nothing(server, agent, ollama_rig, world):
    ollama_rig.script("One.", held := Held("Never."))
    assert agent.turns.run("operator", "first").reply == "One."
    assert "can't be used" in agent.events.outages()["memory record"]

    turn = "from units.magenta.agent import open_agent; open_agent().turns.run('operator', 'second')"
    killed = world.box.start(sys.executable, "-c", turn)
    assert held.reached.wait(60)
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    held.release()
    agent.store.run("INSERT INTO record_spool (line) VALUES (?)", json.dumps({"id": "refused"}))

    server.start()
    world.skip(3600)
    for hook in agent.hooks.each_tick:
        hook()
    assert [text for _, _, text in server.story()] == ["first", "One.", "second"]
    assert "memory record" not in agent.events.outages()
    assert [row["refusal"][:17] for row in agent.store.rows("SELECT * FROM record_spool")] == [
        "`time` is missing"
    ]

    assert use(agent, "who_i_know").ok
    server.process.kill()
    server.process.wait()
    ollama_rig.script(calls(("who_i_know", {})), "I can't look that up.")
    session = agent.turns.run("operator", "third")
    assert (session.reply, session.calls[0].ok) == ("I can't look that up.", False)


def test_another_server_on_the_port_is_not_taken_for_the_record(world, ollama_rig, server):
    agent = world.configure(ollama_rig.config, memory={"url": f"http://{ollama_rig.model.host}"}).open()
    ollama_rig.script("One.")
    assert agent.turns.run("operator", "first").reply == "One."
    assert waiting(agent) == 2
