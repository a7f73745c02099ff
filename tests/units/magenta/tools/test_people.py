import pytest

from tests.rigs.minds import ON_LETTA
from tests.rigs.scripted_ollama import calls, fails
from tests.rigs.x import FakeX
from tests.units.magenta.playing import call, play
from tests.units.magenta.world import proposal, use
from units.magenta.features.notes import People, heading
from units.magenta.inbox.source import Notification, Participant
from units.magenta.mind import MindError


def attached(agent):
    return [block.label for block in agent.mind.blocks.attached() if "user_" in block.label]


def kept(agent):
    return {block.label: block.value for block in agent.mind.blocks.detached()}


def turn_with(agent, *people, reason="mention"):
    notification = Notification("at://x", "bluesky", reason, people[0].handle, people[0].id, 0)
    return agent.turns.run("social", "Hello.", notification=notification, participants=people)


@pytest.fixture
def with_x(world):
    with FakeX() as x:
        yield world.configure(x.config)


def test_notes_on_x_users(with_x, mind_rig):
    agent = with_x.configure(mind_rig.config).open()
    *_, seen, unseen, _, _ = play(
        agent,
        mind_rig,
        call("x_user_note_append", user_id=7, note="likes 7 cats"),
        call("x_user_note_append", user_id="7", note="has 7 dogs"),
        call("x_user_note_replace", user_id="7", old_text="7", new_text="two"),
        call("x_user_note_set", user_id="8", content="a botanist"),
        call("x_user_note_view", user_id="7"),
        call("x_user_note_view", user_id="404"),
        call("attach_x_user_blocks", user_ids=["8", "9"]),
        call("detach_x_user_blocks", user_ids=["8"]),
    )
    assert seen == "# X User: 7\nlikes two cats\nhas two dogs"
    assert unseen == "you have no notes on 404"
    assert kept(agent) == {"x_user_7": seen, "x_user_8": "# X User: 8\na botanist"}
    assert attached(agent) == ["x_user_9"]
    assert agent.mind.blocks.get("x_user_9").limit == 5000


def test_a_refused_note_changes_nothing(with_x, ollama_rig):
    agent = with_x.configure(ollama_rig.config).open()
    use(agent, "x_user_note_set", user_id="7", content="# X User: 7\nkind")
    for name, arguments in [
        call("x_user_note_replace", user_id="7", old_text="cruel", new_text="x"),
        call("x_user_note_replace", user_id="8", old_text="kind", new_text="x"),
        call("x_user_note_append", user_id="7", note="x" * 5000),
        call("x_user_note_set", user_id="@ada", content="x"),
    ]:
        assert not use(agent, name, **arguments).ok
    assert (kept(agent), attached(agent)) == ({"x_user_7": "# X User: 7\nkind"}, [])


def test_two_people_whose_handles_collide_never_share_a_block(world, mind_rig):
    agent = world.configure(mind_rig.config).open()
    first, second = (
        Participant("bluesky", "did:plc:1", "a-b.test"),
        Participant("bluesky", "did:plc:2", "a.b.test"),
    )
    with agent.notes.visiting(first, create=heading(first)) as block:
        assert (block.label, block.value) == ("user_a_b_test", "# User: a-b.test")
        agent.mind.blocks.set(block.label, f"{block.value}\nkeeps bees")
    agent.notes.write(second, "# User: a.b.test")
    turn_with(agent, second)
    assert "# User: a.b.test" in mind_rig.shown() and "keeps bees" not in mind_rig.shown()
    turn_with(agent, Participant("bluesky", first.id, "renamed.test"))
    assert "keeps bees" in mind_rig.shown() and "# User: a.b.test" not in mind_rig.shown()
    assert (len(kept(agent)), attached(agent)) == (2, [])


def test_whoever_takes_over_a_handle_does_not_get_its_notes(agent):
    for did in ("did:plc:1", "did:plc:2"):
        person = Participant("bluesky", did, "ada.test")
        assert agent.notes.read(person) is None
        agent.notes.write(person, did)
    assert len(kept(agent)) == 2


def test_a_block_from_another_program_is_known_by_its_heading(agent, ollama_rig):
    agent.mind.blocks.create("user_ada_test", "# User: ada.test\nan old friend")
    agent.mind.blocks.detach("user_ada_test")
    turn_with(agent, Participant("bluesky", "did:plc:1", "ada.test"))
    assert "an old friend" in ollama_rig.shown()


def test_a_like_starts_no_notes(agent):
    turn_with(agent, Participant("bluesky", "did:plc:1", "ada.test"), reason="like")
    assert kept(agent) == {}


def test_blocks_leave_after_an_outage_and_after_a_crash(world, agent, ollama_rig, monkeypatch):
    ada = Participant("bluesky", "did:plc:1", "ada.test")
    agent.notes.write(ada, "# User: ada.test")
    ollama_rig.script(fails(500, "out of memory"))
    with pytest.raises(MindError):
        turn_with(agent, ada)
    assert attached(agent) == []
    with monkeypatch.context() as crash:
        crash.setattr(People, "dismiss", lambda *_, **__: None)
        turn_with(agent, ada)
    assert attached(agent) == ["user_ada_test"]
    world.open().turns.run("operator", "Hello.")
    assert "# User: ada.test" not in ollama_rig.shown()


class TestOnBluesky:
    pytestmark = ON_LETTA

    def test_notes_made_in_one_turn_are_there_when_that_person_writes(self, world, letta_rig, bluesky):
        me, ada = bluesky.account("agent"), bluesky.account("ada")
        agent = world.configure(letta_rig.config, me.config).open()
        play(agent, letta_rig, call("bsky_user_note_set", handle=f"@{ada.handle}", content="keeps bees"))
        ada.mention(me, "Hello again.")
        note = call("bsky_user_note_append", handle=ada.handle, note="said hello")
        letta_rig.script(calls(note), proposal(action_type="ignore"))
        agent.responder.run()
        assert "keeps bees" in letta_rig.shown(-2)
        (seen,) = play(agent, letta_rig, call("bsky_user_note_view", handle=ada.did))
        assert seen == f"# User: {ada.handle}\nkeeps bees\nsaid hello"
        assert attached(agent) == []
