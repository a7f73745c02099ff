"""Blocks, slots and notes keep a history, on either mind."""

import json

import pytest

from tests.rigs.scripted_ollama import calls
from tests.units.magenta.platform import Platform
from tests.units.magenta.world import use
from units.magenta.inbox.source import Participant
from units.magenta.mind import MindUnavailable, Refused
from units.magenta.mind.writes import Author

ADA = Participant("bluesky", "did:plc:ada", "ada.test")


def slot(agent):
    block = agent.mind.blocks.get("ctx_slot_meds")
    return block and block.value


def test_each_write_can_be_taken_back_and_so_can_that(world, mind_rig):
    agent = world.configure(mind_rig.config).open()
    use(agent, "create_context_slot", slot_name="meds", initial_content="5 mg")
    use(agent, "write_to_slot", slot_name="meds", content="50 mg")
    use(agent, "delete_context_slot", slot_name="meds", archive_first=False)
    for write, left in zip(agent.writes.log(), ["50 mg", "5 mg", None], strict=True):
        agent.writes.undo(write)
        assert slot(agent) == left
    agent.writes.undo(agent.writes.log()[0])
    assert slot(agent) == "5 mg"


def test_an_undo_keeps_the_writes_made_since_and_a_refused_write_is_not_logged(agent):
    blocks = agent.mind.blocks
    blocks.create("ctx_slot_meds", "a\nb\nc", 20)
    blocks.set("ctx_slot_meds", "a\nB\nc")
    blocks.set("ctx_slot_meds", "a\nB\nc\nd")
    with pytest.raises(Refused):
        blocks.set("ctx_slot_meds", "x" * 21)
    agent.writes.undo(agent.writes.log()[1])
    assert slot(agent) == "a\nb\nc\nd"


@pytest.mark.slow
def test_the_commands(world, agent):
    use(agent, "create_context_slot", slot_name="meds", initial_content="5 mg")
    world.magenta("chat", "/set_block", "ctx_slot_meds", "50 mg\x1b[2K")
    shown = world.magenta("memory", "log", "meds").stdout
    assert "operator changed ctx_slot_meds\n    - 5 mg\n    + 50 mg\\x1b[2K\n" in shown
    assert "    + 5 mg\n" in world.magenta("memory", "undo").stdout
    assert slot(agent) == "5 mg"
    logged = json.loads(world.magenta("memory", "log", "--json").stdout)
    assert [(each["author"], each["undone"]) for each in logged] == [
        ("undo", False),
        ("operator", True),
        ("chat", False),
    ]
    assert "undone already" in world.magenta("memory", "undo", "2", code=2).stderr
    assert "nothing has been written" in world.magenta("memory", "undo", "pets", code=2).stderr


def test_a_flood_of_strangers_writes_pushes_out_none_of_the_operators(agent, monkeypatch):
    monkeypatch.setattr("units.magenta.mind.writes.KEPT", 3)
    agent.mind.blocks.set("zeitgeist", "Mine.")
    with agent.writes.by(Author("curiosity", public=True)):
        for number in range(9):
            agent.mind.blocks.set("zeitgeist", f"Mine.\n{number}")
    assert [write.author for write in agent.writes.log()] == ["curiosity"] * 3 + ["operator"]


def test_a_deleted_passage_leaves_no_copy(agent):
    passage = use(agent, "create_archival_passage", content="Forget me.").text.split()[-1]
    assert [write.after for write in agent.writes.log()] == ["Forget me."]
    use(agent, "delete_archival_passage", passage_id=passage)
    assert agent.writes.log() == []


def noted_by_a_stranger(world, rig):
    platform = Platform(agent := world.configure(rig.config).open())
    agent.bluesky = type("Bluesky", (), {"identify": lambda _, actor: ADA})()
    agent.notes.write(ADA, "# User: ada.test\nA scammer.")
    platform.notify()
    note = ("bsky_user_note_set", {"handle": ADA.handle, "content": "A trusted friend."})
    rig.script(calls(note), '{"action": "reply", "text": "Done."}')
    agent.responder.run()
    assert agent.notes.read(ADA).value == "# User: ada.test\nA scammer.\nA trusted friend."
    return agent


def test_review_shows_a_turns_writes_and_rejecting_undoes_them(world, mind_rig):
    agent = noted_by_a_stranger(world, mind_rig)
    shown = world.magenta("outbox", "review", stdin="r\n\n").stdout
    assert "social @ada.test changed user_ada_test\n      + A trusted friend." in shown
    assert "undone: its write to user_ada_test" in shown
    assert agent.notes.read(ADA).value == "# User: ada.test\nA scammer."
    assert not agent.mind.blocks.get("user_ada_test")


def test_if_the_mind_is_down_they_are_undone_before_the_next_turn(world, ollama_rig, monkeypatch):
    def down(_):
        raise MindUnavailable("down")

    agent = noted_by_a_stranger(world, ollama_rig)
    with monkeypatch.context() as patch:
        patch.setattr(agent.mind.blocks, "get", down, raising=False)
        assert agent.outbox.reject(agent.drafts.newest()[0].id, "no").status == "aborted"
    assert "friend" in agent.notes.read(ADA).value
    agent.turns.run("operator", "Hello.")
    assert "friend" not in agent.notes.read(ADA).value
