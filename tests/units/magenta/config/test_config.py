import json
import re
from importlib import resources

import pytest

from director.host.secrets import set_secret
from units.magenta.core.config import load_config
from units.magenta.core.config.layers import read_files
from units.magenta.core.config.load import save_settings
from units.magenta.core.config.schema import VARIABLES
from units.magenta.core.home import Home
from units.magenta.errors import BadInput, ConfigError


def load(world, text, name="config.yaml", **environ):
    (world.home.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(world.home, environ)


def test_each_place_wins_over_the_one_before(world):
    def key(text, name, **environ):
        return load(world, text, name, **environ).secret("letta.api_key")

    assert key("letta: {api_key: shared, timeout: 5}", "config.yaml") == "shared"
    assert key("letta: {api_key: local}", "config.local.yaml") == "local"
    set_secret("magenta-letta-api-key", "stored")
    assert load_config(world.home, {}).secret("letta.api_key") == "stored"
    config = load_config(world.home, {"LETTA_API_KEY": "environment"})
    assert (config.secret("letta.api_key"), config.letta.timeout) == ("environment", 5)
    assert "environment" not in repr(config)


def test_two_instances_share_neither_a_home_nor_a_secret(world):
    one, two = Home.find({}), Home.find({"INSTANCE": "second"})
    set_secret("bsky-password", "the default agent's")
    assert one.path != two.path
    assert load_config(one, {}).secret("bluesky.password") == "the default agent's"
    with pytest.raises(
        ConfigError, match=r"bluesky.password is not set.*secret set second-bsky-password.*BSKY_PASS"
    ):
        load_config(two, {}).require("bluesky.password")
    with pytest.raises(BadInput, match="INSTANCE"):
        Home.find({"INSTANCE": "../elsewhere"})
    with pytest.raises(BadInput, match="no such user"):
        Home.find({"MAGENTA_HOME": "~no-such-user/agent"})


def test_every_mistake_is_named_at_once(world):
    text = "leta: {timeout: 5}\nautonomy: yolo\nbluesky: me\nletta: {base_url: localhost, api_key: [hush]}\n"
    with pytest.raises(ConfigError) as raised:
        load(
            world,
            text + "interoception: {signals: {social: {decay_rate: 0}}}",
            ELEVENLABS_MAX_AUDIO_SECONDS="long",
        )
    message = str(raised.value)
    for expected in (
        "config.yaml: there is no key leta.timeout; did you mean letta.timeout?",
        "autonomy should be 'review' or 'auto', not 'yolo'",
        "bluesky is a section",
        "letta.base_url should be a URL",
        "letta.api_key should be",
        "interoception.signals.social.decay_rate should be greater than 0",
        "$ELEVENLABS_MAX_AUDIO_SECONDS: elevenlabs.max_audio_seconds should be a valid number",
    ):
        assert expected in message
    assert "hush" not in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("letta:\n  api_key: 'hush\n", r"config.yaml:\d: not valid YAML"),
        ("letta:\n\tapi_key: hush\n", r"config.yaml:2: not valid YAML"),
        ("letta:\n  api_key: hush\n  api_key: hush\n", r"config.yaml:3: .*given twice"),
        ("letta:\n  api_key: *hush\n", r"config.yaml:2: .*put the value in quotes"),
        ("- hush\n", "should hold lines of `key: value`"),
        (b"name: caf\xe9", "not UTF-8"),
        ("- " * 600, "not valid YAML"),
        ("#" * 300_000, "over 256 KB"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_named_without_quoting_it(world, text, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        load(world, text)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(world, encoding):
    config = load(
        world, "name: Zoë \r\nletta:\r\nbluesky:\r\n  enabled: off\r\n  password: 0123".encode(encoding)
    )
    assert (config.name, config.bluesky.on, config.secret("bluesky.password")) == ("Zoë", False, "0123")


def test_only_on_and_off_count_in_the_variables_that_other_programs_use(world):
    config = load(world, "", X="5", MEMORY="on", AUTONOMY="auto")
    assert (config.x.enabled, config.memory.enabled, config.autonomy) == (False, True, "auto")


@pytest.mark.slow
def test_keys_of_older_agents_are_ignored_with_one_note(world):
    load(world, "moltbook: {api_key: x}\nletta: {project_id: p}\nrelay_audio: {port: 1}\nlogging:\n")
    note = "note: ignoring keys from an older config: letta.project_id, logging, moltbook, relay_audio.port\n"
    assert [world.magenta("resume").stderr for _ in range(2)] == [note, ""]


def test_the_example_gives_every_key_its_default_and_variable(world):
    example = resources.files("units.magenta").joinpath("config.example.yaml").read_text()
    defaults = load(world, example).values()
    assert load(world, re.sub(r"(?m)^# ", "", example)).values() == defaults
    assert set(read_files(world.home.path / "config.yaml")[0].values) == {*defaults, "tool_caps"}
    assert [name for name in VARIABLES.values() if not re.search(rf"# {name}\b", example)] == []


@pytest.mark.slow
def test_saved_settings_reach_every_process_and_leave_the_config_file_alone(world):
    load(world, "name: Iris  # mine\n")
    world.magenta("config", "set", "--check", "autonomy=auto", code=1)
    world.magenta("config", "set", "autonomy=auto", "preflight.blocked_phrases=a b, c")
    assert world.magenta("config", "get", "autonomy").stdout == "auto\n"
    assert world.magenta("config", "show").stdout.splitlines()[1:] == [
        "name: Iris  (config.yaml)",
        "autonomy: auto  (settings.json)",
        "preflight.blocked_phrases: a b, c  (settings.json)",
    ]
    assert save_settings(world.home, {"autonomy": ""}) == ["autonomy"]
    assert load_config(world.home, {}).autonomy == "review"
    assert (world.home.path / "config.yaml").read_text() == "name: Iris  # mine\n"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"autonomy": "review"}, "config.yaml sets autonomy to auto, and would win over review"),
        ({"letta.api_key": "k"}, "is a secret"),
        ({"mind": "gpt"}, "mind should be"),
        ({"mnid": ""}, "did you mean mind"),
    ],
)
def test_a_setting_that_would_not_take_effect_is_not_saved(world, changes, cause):
    load(world, "autonomy: auto")
    with pytest.raises(ConfigError, match=cause):
        save_settings(world.home, {"name": "Iris"} | changes)
    assert not (world.home.path / "settings.json").exists()


def test_saved_settings_of_a_newer_format_are_refused(world):
    with pytest.raises(ConfigError, match="newer Director"):
        load(world, json.dumps({"format": 2}), "settings.json")


def test_values_read_as_people_write_them(world):
    text = "x: {enabled: on}\nmemory: {enabled: yes}\nbluesky: {enabled: Off, password: 0123}\n"
    config = load(world, text + "preflight: {blocked_phrases: [https://spam.example, no]}")
    assert (config.x.enabled, config.memory.enabled, config.bluesky.on) == (True, True, False)
    assert config.secret("bluesky.password") == "0123"
    assert config.preflight.blocked_phrases == ("https://spam.example", "no")


def test_a_cap_on_no_tool_is_not_saved(world):
    assert (
        "tool_caps.pingg names no tool" in world.magenta("config", "set", "tool_caps.pingg=2", code=2).stderr
    )
    assert not (world.home.path / "settings.json").exists()
