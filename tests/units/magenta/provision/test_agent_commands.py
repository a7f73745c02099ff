"""`magenta agent`, beyond what the plans' own tests show."""

import pytest

from tests.rigs.letta.server import KEY
from tests.rigs.minds import LETTA_MODEL
from tests.rigs.sandbox import free_port
from tests.rigs.scripted_ollama import MODEL
from units.magenta.errors import BadInput, MagentaError
from units.magenta.mind import MindError
from units.magenta.mind.letta.connection import create_agent
from units.magenta.mind.letta.mind import LettaMind
from units.magenta.mind.opening import created_key
from units.magenta.provision.checks import check_model
from units.magenta.provision.letta import LettaAccount
from units.magenta.provision.sync import sync


def on_letta(test):
    return pytest.mark.real(pytest.mark.xdist_group("magenta")(test))


@pytest.fixture
def homeless(world, letta_rig):
    """An agent on the real Letta, with no agent there yet."""
    return world.configure(letta={"base_url": letta_rig.url, "api_key": KEY}).open()


@pytest.mark.parametrize(
    ("model", "cause"),
    [({"capabilities": ["completion"]}, "can't call tools"), ({"num_ctx": 1024}, "no room to talk")],
)
def test_a_model_that_won_t_do(agent, ollama_rig, model, cause):
    ollama_rig.model.add_model(MODEL, **model)
    with pytest.raises(MagentaError, match=cause):
        check_model(agent)


def test_a_model_that_only_says_it_called_the_tool_proves_nothing(world, ollama_rig):
    ollama_rig.model.default = "I called ping, and got pong."
    assert "didn't call ping" in world.configure(ollama_rig.config).magenta("agent", "prove", code=1).stderr


@pytest.mark.parametrize("name", ["system_prompt.md", "SYSTEM_PROMPT.md"])
def test_the_operator_s_prompt_wins(agent, name):
    path = agent.home.path / name
    path.write_bytes("\ufeffBe brief.\r\n".encode())
    assert list(sync(agent, dry_run=True)) == list(sync(agent)) == ["set the system prompt"]
    assert (agent.mind.system_prompt(), list(sync(agent))) == ("Be brief.\n", [])
    path.write_text("\n")
    with pytest.raises(BadInput, match="is empty"):
        list(sync(agent))


@pytest.mark.slow
def test_a_letta_that_is_down_is_not_taken_for_a_missing_key(world):
    world.configure(letta={"base_url": f"http://127.0.0.1:{free_port()}"})
    assert "does not answer at" in world.magenta("agent", "login", "--check", code=126).stderr


@on_letta
def test_a_wrong_key_model_or_id_is_named(world, letta_rig, homeless):
    wrong = world.magenta("agent", "login", stdin="not-the-key\n", code=1)
    assert "refused that API key, so it was not stored" in wrong.stderr
    world.box.run("director", "secret", "has", "magenta-letta-api-key", code=1)
    with pytest.raises(BadInput, match=f"no model ollama/scriptd; .*: {LETTA_MODEL}"):
        LettaAccount(homeless).create("ollama/scriptd", "")
    for letta, cause in [
        ({"agent_id": "my-agent"}, "is no agent's id"),
        ({"agent_id": "agent-00000000-0000-4000-8000-000000000000"}, "not found"),
        ({"api_key": "not-the-key"}, "refused the API key"),
    ]:
        with pytest.raises(MindError, match=cause):
            LettaAccount(world.configure(letta=letta).open()).current()


@on_letta
def test_an_agent_whose_creation_was_never_answered_is_found_again(homeless):
    account = LettaAccount(homeless)
    agent_id = account.create(LETTA_MODEL, "")
    homeless.store.put(created_key(homeless.config), None)
    assert account.current() == agent_id


@on_letta
def test_deleting_takes_what_was_made_for_the_agent_and_only_after_its_export(homeless, letta_rig):
    client, account = letta_rig.client, LettaAccount(homeless)
    mind = LettaMind(client, account.create(LETTA_MODEL, ""))
    mind.passages.add("Remember me")
    (archive,) = client.archives.list(agent_id=mind.agent_id).items
    ours = [mind.blocks.get("persona").id, mind.blocks.create("slot", "").id]
    mind.blocks.detach("slot")
    kept = [mind.blocks.get("zeitgeist").id, client.blocks.create(label="theirs", value="").id]
    client.agents.blocks.attach(kept[0], agent_id=(other := create_agent_without_zeitgeist(client)))
    client.agents.blocks.attach(kept[1], agent_id=mind.agent_id)

    (homeless.home.path / "exports").write_text("in the way")
    with pytest.raises(OSError):
        list(account.delete_created())
    assert account.created() == mind.agent_id

    (homeless.home.path / "exports").unlink()
    assert list(account.delete_created())[-1] == f"deleted {mind.agent_id}"
    left = {block.id for block in client.blocks.list(limit=1000).items}
    assert (left & {*ours, *kept}, account.created()) == (set(kept), None)
    assert archive.id not in [each.id for each in client.archives.list(limit=1000).items]
    assert LettaMind(client, other).blocks.get("zeitgeist").id == kept[0]


def create_agent_without_zeitgeist(client):
    agent_id = create_agent(client, "other", LETTA_MODEL)
    LettaMind(client, agent_id).blocks.detach("zeitgeist")
    return agent_id


def test_a_context_of_8192_is_enough_with_bluesky_and_x_on(world, ollama_rig):
    ollama_rig.model.add_model(MODEL, num_ctx=8192)
    world.configure(ollama_rig.config, bluesky={"username": "me.test"}, x={"enabled": True})
    checked = world.magenta("agent", "check").stdout
    assert "of its 8192 tokens" in checked and "warning" not in checked
