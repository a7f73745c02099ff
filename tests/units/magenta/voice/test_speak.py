import json

import pytest
from click.testing import CliRunner

from tests.rigs.voice import AUDIO, KEY, FakeVoice
from units.magenta.cli.speak import speak
from units.magenta.errors import MagentaError


@pytest.fixture
def voice(world, monkeypatch):
    monkeypatch.setenv("MAGENTA_HOME", str(world.home.path))
    monkeypatch.chdir(world.box.cwd)
    with FakeVoice() as fake:
        world.configure(fake.config)
        yield fake


def run(*args):
    """In this process, which is quicker. Errors are raised, and not yet printed."""
    return CliRunner().invoke(speak, args, catch_exceptions=False).output


def test_speech_is_written_to_a_file(world, voice):
    assert (
        world.magenta("speak", "-", "-o", "a.mp3", stdin="\ufeffOlá.\r\n").stdout
        == "wrote a.mp3 (about 2 s)\n"
    )
    assert (world.box.cwd / "a.mp3").read_bytes() == AUDIO
    assert voice.bodies == [
        {
            "voice": "v-ada",
            "text": "Olá.",
            "model_id": "eleven_flash_v2_5",
            "voice_settings": {"stability": 0.5, "similarity_boost": 0.75},
        }
    ]


def test_voices_are_listed(voice):
    assert run("--voices") == "v-ada  Ada\nv-bob  Bob\n"


def test_every_page_of_voices_is_listed(voice):
    voice.voices = {f"v-{number}": f"Voice {number}" for number in range(601)}
    assert run("--voices").splitlines() == [f"{key}  {name}" for key, name in voice.voices.items()]


def test_the_relay_gets_a_text_or_a_dialogue(world, voice):
    lines = [{"text": "Hello.", "voice_id": "v-bob"}]
    world.box.write("lines.json", json.dumps(lines).encode("utf-8-sig"))
    assert run("--relay", "Hi.", "--caption", "A greeting") == "delivered\n"
    run("--relay", "--dialogue", "lines.json")
    usual = {
        "text": None,
        "dialogue": None,
        "voice_id": "v-ada",
        "model_id": "eleven_flash_v2_5",
        "caption": None,
    }
    assert voice.bodies == [usual | {"text": "Hi.", "caption": "A greeting"}, usual | {"dialogue": lines}]


@pytest.mark.parametrize(
    ("args", "why"),
    [
        ([" "], "nothing to say"),
        (["--relay"], "nothing to say"),
        (["word " * 200], "max_audio_seconds is 59"),
        ([f"The key is {KEY}."], "holds a secret"),
        (["Hi.", "-o", "nowhere/a.mp3"], "cannot write"),
        (["Hi.", "--caption", "x"], "--relay"),
        (["Hi.", "--voice", "../voices"], "404: That voice was not found"),
    ],
)
def test_bad_input_costs_nothing(world, voice, args, why):
    with pytest.raises(MagentaError, match=why):
        run(*args)
    assert voice.bodies == list(world.box.cwd.iterdir()) == []


def test_a_wrong_key_says_where_the_right_one_goes(world, voice):
    world.configure(elevenlabs={"api_key": "wrong"}, relay_audio={"token": "wrong"})
    with pytest.raises(
        MagentaError, match=r"Invalid API key.*director secret set magenta-elevenlabs-api-key"
    ):
        run("Hi.")
    with pytest.raises(MagentaError, match=r"401.*director secret set magenta-relay-audio-token"):
        run("Hi.", "--relay")
    world.configure(elevenlabs={"api_key": "two\nlines"})
    with pytest.raises(MagentaError, match="holds a character that no key has"):
        run("Hi.")


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (({"detail": {"message": "Too many requests."}}, 429, {"Retry-After": "30"}), "Try again in 30 s"),
        ((b"<html>", 502), "502: Bad Gateway"),
        ((b"", 200, {"Content-Type": "audio/mpeg"}), "sent no audio"),
    ],
)
def test_a_failure_leaves_the_old_file(world, voice, fault, why):
    world.box.write("a.mp3", "old")
    voice.faults.append(fault)
    with pytest.raises(MagentaError, match=why):
        run("Hi.", "-o", "a.mp3")
    assert world.box.read("a.mp3") == "old"


def test_the_relays_429_is_reported_and_not_retried(voice):
    voice.faults.append(({"error": "slow down"}, 429))
    with pytest.raises(MagentaError, match=r"429: slow down\. Try again later"):
        run("Hi.", "--relay")
    assert voice.bodies == []
