"""A home that version 1 wrote must go on working, whatever changes later."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

from director.common.sqlite import open_database
from tests.rigs.sandbox import ROOT
from tests.units.magenta.platform import Platform
from units.magenta import Signal
from units.magenta.core.clock import from_iso
from units.magenta.core.store import Store
from units.magenta.core.tables import SCHEMA

SAMPLE = ROOT / "tests/samples/magenta-home-1"


def schema(store):
    return {row["name"]: row["sql"] for row in store.rows("SELECT name, sql FROM sqlite_schema")}


def test_a_version_1_home_opens_whole(world, ollama_rig):
    shutil.copytree(SAMPLE, world.home.path, dirs_exist_ok=True)
    written = from_iso(json.loads((SAMPLE / "state/sync_state.json").read_text())["timestamp"])
    world.skip(written + 120 - world.now())
    agent = world.configure(ollama=ollama_rig.config["ollama"]).open()

    fresh = Store(None)
    assert schema(agent.store) == schema(fresh)
    fresh.close()
    assert (agent.config.mind, agent.config.autonomy) == ("ollama", "auto")
    thread, held, reply = agent.drafts.newest()
    assert [thread.status, held.reasons, reply.status] == ["sending", ["risk_flag:political"], "committed"]
    assert agent.drafts.history(reply.id)[0]["note"] == "created by social"
    assert agent.inbox.get(reply.target_uri).text == "Why are there two tides a day?"
    assert agent.inbox.answered(reply.target_uri) and agent.inbox.pending() == {("bluesky", "like"): 1}
    assert [promise.text for promise in agent.commitments.open()] == [reply.text]
    assert agent.limbic.status()["signals"]["social"]["emission_count"] == agent.budget.spent("mentions") == 1
    assert agent.limbic.history.of(Signal.SOCIAL)[0]["outcome"] == "high_engagement"
    assert "Two bulges" in agent.mind.blocks.get("recent_interactions").value
    assert "Two bulges" in agent.mind.passages.search("diagrams")[0].text
    assert [message.role for message in agent.mind.history()] == ["user", "assistant"]
    assert json.loads(agent.store.value("SELECT line FROM record_spool"))["text"] == "Two bulges."

    platform = Platform(agent)
    agent.outbox.send_due()
    assert platform.sent == ["Two.", "Three."]


def test_a_version_2_home_opens_whole(world, ollama_rig):
    shutil.copytree(SAMPLE.with_name("magenta-home-2"), world.home.path, dirs_exist_ok=True)
    world.skip(1_798_000_000 - world.now())
    agent = world.configure(ollama_rig.config).open()
    [held] = agent.drafts.newest(["held"])
    assert held.holds == ["names_third_person"] and "Why two tides?" in agent.inbox.thread(held.target_uri)
    assert [person["handle"] for person in agent.inbox.opt_outs.all()] == ["cy.test"]
    assert [each["actor"] for each in agent.inbox.given_up()] == ["bob.test"]
    assert agent.budget.spent("model_calls") == 8
    [rejected] = agent.drafts.newest(["aborted"])
    agent.turns.run("social", "Go.", notification=agent.inbox.get(rejected.target_uri))
    assert "too sharp" in ollama_rig.shown()
    # Its earlier turns may have read anything.
    assert agent.turns.run("operator", "Go.").guard.mixed


def test_a_version_3_home_opens_whole(world, ollama_rig):
    shutil.copytree(SAMPLE.with_name("magenta-home-3"), world.home.path, dirs_exist_ok=True)
    agent = world.configure(ollama_rig.config).open()
    call, reply = agent.drafts.newest(["held"])
    assert (reply.actor, reply.public, agent.mind.system_prompt()) == ("ada.test", True, "Be brief.")
    assert [write.author for write in agent.writes.log()] == ["social @ada.test", "operator", "chat"]
    agent.outbox.reject(reply.id, "no")
    assert agent.notes.read(agent.inbox.get(reply.target_uri).author).value == "# User: ada.test\nKeeps bees."
    agent.outbox.approve(call.id)
    assert agent.mind.blocks.get("zeitgeist").value.endswith("It rains.")


def test_the_minds_values_move_to_the_one_table(tmp_path):
    values = {"system_prompt": 'Say "é".\n', "tool_env": '{"A": "1"}', "letta_agent http://x": "agent-1"}
    with closing(open_database(tmp_path / "old.db", replace(SCHEMA, versions=SCHEMA.versions[:2]))) as db:
        db.executemany("INSERT INTO mind_settings VALUES (?, ?)", values.items())
    with closing(Store(tmp_path / "old.db")) as store:
        assert {name: store.get(f"mind.{name}") for name in values} == values | {"tool_env": {"A": "1"}}
