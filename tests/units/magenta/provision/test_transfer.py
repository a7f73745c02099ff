"""`magenta export` and `magenta import`."""

import json
from pathlib import Path

import pytest

from tests.rigs.sandbox import ROOT
from units.magenta.errors import BadInput
from units.magenta.mind.prompt import built_in_prompt
from units.magenta.provision.sync import sync
from units.magenta.provision.transfer import parse_export, restore

SAMPLE = ROOT / "tests/samples/magenta-export-1.json"
TEXT = SAMPLE.read_text()


def content(document):
    return {key: document[key] for key in ("format", "system_prompt", "blocks", "passages")}


def test_the_sample_goes_in_whole_once_and_comes_out_the_same(world, ollama_rig):
    world.configure(ollama_rig.config)
    first = world.magenta("import", SAMPLE).stdout
    assert "imported the prompt, 3 blocks and 3 passages" in first
    backup = Path(first.split(" is in ")[1].strip())
    assert json.loads(backup.read_text())["system_prompt"] == built_in_prompt()
    assert "imported 0 blocks and 0 passages" in world.magenta("import", "-", stdin=TEXT).stdout
    assert list(sync(world.open())) == []
    assert content(world.magenta("export", "-").json()) == content(json.loads(TEXT))


@pytest.mark.real
@pytest.mark.xdist_group("magenta")
def test_an_agent_moves_to_letta_and_back(world, ollama_rig, letta_rig):
    world.configure(letta_rig.config, ollama_rig.config)
    restore(world.open(), parse_export(TEXT.encode(), "sample"))
    world.magenta("export", "out.json")
    world.magenta("import", "out.json", "--mind", "letta")
    letta_rig.open().turn("Who are you?")
    assert all(text in letta_rig.shown() for text in ("You keep a lighthouse.", "I am patient."))
    assert "Keeps bees" not in letta_rig.shown()

    world.magenta("export", "back.json", "--mind", "letta")
    elsewhere = {"MAGENTA_HOME": str(world.box.home / "elsewhere"), "MAGENTA_MIND": "ollama"}
    world.magenta("import", "back.json", env=elsewhere)
    assert content(world.magenta("export", "-", env=elsewhere).json()) == content(json.loads(TEXT))


def test_an_export_is_private_and_replaces_no_file(world, ollama_rig):
    path = world.configure(ollama_rig.config).box.write("mine.json", "precious")
    assert "--force" in world.magenta("export", path, code=2).stderr
    assert path.read_text() == "precious"
    world.magenta("export")
    (made,) = (world.home.path / "exports").iterdir()
    assert made.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it(encoding):
    saved = TEXT.replace("\n", "\r\n").encode(encoding)
    assert parse_export(saved, "saved") == parse_export(TEXT.encode(), "clean")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[:200], "not whole JSON"),
        ("[]", "not an agent's export"),
        (TEXT.replace('"format": 1', '"format": 2'), "newer Magenta"),
        (TEXT.replace('"limit": 800', '"limit": "many"'), "blocks.1.limit"),
        (TEXT.replace("user_ada", "user ada"), "can't be a block's label"),
        (TEXT.replace("user_ada", "persona"), "two blocks persona"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_and_changes_nothing(agent, text, cause):
    with pytest.raises(BadInput, match=cause):
        restore(agent, parse_export(text.encode(), "file"))
    assert (agent.mind.system_prompt(), agent.mind.passages.recent()) == (built_in_prompt(), [])


def test_one_refused_passage_doesn_t_stop_the_rest_and_a_prompt_file_is_kept(agent):
    (agent.home.path / "system_prompt.md").write_text("Not yet synced")
    done = restore(agent, parse_export(TEXT.replace("The lamp was lit.", " ", 1).encode(), "file"))
    assert (done.passages, len(done.refused)) == (2, 1)
    assert done.backup.with_suffix(".system_prompt.md").read_text() == "Not yet synced"


@pytest.mark.slow
def test_an_export_masks_the_secrets_that_were_stored_in_memory(world, ollama_rig):
    password, token = 'pass"word\\123', "ghp_" + "a1" * 18
    agent = world.configure(ollama_rig.config, bluesky={"enabled": False, "password": password}).open()
    agent.mind.blocks.create("ctx_slot_keys", f"login: {password}")
    agent.mind.passages.add(f"The token is {token}.")
    exported = world.magenta("export", "-").stdout
    assert json.loads(exported)["blocks"][0]["value"] == "login: [secret]" and token not in exported
    # Its own export changes nothing, so what is masked there isn't lost here.
    assert "0 blocks and 0 passages" in world.magenta("import", "-", stdin=exported).stdout
    assert password in agent.mind.blocks.get("ctx_slot_keys").value
