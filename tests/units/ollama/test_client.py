import re

import pytest

from tests.rigs.loopback import Loopback
from tests.rigs.sandbox import wait_for
from tests.rigs.scripted_ollama import MODEL, calls
from units.ollama import choice, machine
from units.ollama.address import parse_host
from units.ollama.answers import ModelInfo, ToolCall
from units.ollama.client import Ollama
from units.ollama.derived import Derived, is_ours, stamp
from units.ollama.errors import ModelMissing, OllamaError, Unreachable
from units.ollama.progress import PullProgress, reporting_growth
from units.ollama.sources import base_tag, fetch


@pytest.fixture
def client(ollama):
    with Ollama(ollama.host) as opened:
        yield opened


@pytest.mark.parametrize(
    ("spelling", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        (":1234", "http://127.0.0.1:1234"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("[::]:1234", "http://[::1]:1234"),
        ("::1", "http://[::1]:11434"),
        ("[::1]", "http://[::1]:11434"),
        (' "LocalHost:1234/" ', "http://localhost:1234"),
        ("box.example", "http://box.example:11434"),
        ("http://box.example", "http://box.example:80"),
        ("https://box.example/ollama/", "https://box.example:443/ollama"),
        ("ollama.com", "https://ollama.com:443"),
    ],
)
def test_every_spelling_of_the_host(spelling, url):
    assert parse_host(spelling).url == url
    assert parse_host(url).url == url


@pytest.mark.parametrize(
    "spelling", ["box:99999", "box:port", "ftp://box", "two words", "me@box", "a..b", "11434", "http://["]
)
def test_a_wrong_host_is_refused(spelling):
    with pytest.raises(OllamaError, match="Write it like"):
        parse_host(spelling)


def test_only_the_exact_tag_is_found(client, ollama):
    ollama.add_model("coder:v1")
    assert client.find("SCRIPTED").name == client.find("registry.ollama.ai/library/scripted").name == MODEL
    for near in ("coder", "script", "scripted:v1"):
        with pytest.raises(ModelMissing, match="it has: scripted:latest, coder:v1"):
            client.find(near)


def test_tool_calls_come_back_typed(client, ollama):
    ollama.script(calls(("add", {"a": 1}), prompt_eval_count=7))
    reply = client.chat(MODEL, [{"role": "user", "content": "\ud83d"}], tools=[{"type": "function"}])
    assert (reply.tool_calls, reply.prompt_tokens) == ((ToolCall("add", {"a": 1}, "call_0"),), 7)


def test_the_context_is_capped_at_the_models_own():
    facts = {"general.architecture": "llama", "llama.context_length": 8192}
    info = ModelInfo.from_json({"parameters": "num_ctx   1.048576e+06", "model_info": facts})
    assert (info.num_ctx, info.context) == (1048576, 8192)


@pytest.mark.parametrize(("body", "status"), [(b"<html>", 200), (b"[]", 200), (b"{}", 200), (b"<html>", 404)])
def test_another_server_on_the_port_is_named_and_so_is_none(body, status):
    server = Loopback(lambda request: request.send(body, status))
    with Ollama(f":{server.port}") as client:
        with pytest.raises(OllamaError, match="doesn't look like Ollama"):
            client.version()
        server.stop()
        with pytest.raises(Unreachable, match="ollama serve"):
            client.version()


def test_a_pull_warns_of_memory_shows_progress_and_explains_a_wrong_name(client, ollama):
    ollama.library["huge:latest"] = 9 * 10**12
    fetch(client, "ollama", "huge", (said := []).append)
    assert [line.split(" and ")[0] for line in said] == [
        "pulling manifest",
        "warning: huge is 9000 GB",
        "pulling 0123456789ab: 0% of 9000.0 GB",
        "pulling 0123456789ab: 100% of 9000.0 GB",
        "success",
    ]
    with pytest.raises(OllamaError, match="library has no model typo"):
        fetch(client, "ollama", "typo", said.append)
    assert not machine.memory_warning(client.address, "small", 10**6)
    assert not machine.memory_warning(parse_host("box.example"), "huge", 10**13)


def test_progress_gives_a_rate_every_ten_seconds():
    progress = PullProgress(iter([0, 1, 10]).__next__)
    lines = [progress.line({"status": "pulling", "total": 23e9, "completed": n}) for n in (0, 10**7, 10**8)]
    assert lines[1] is None
    assert lines[2].endswith("of 23.0 GB, 10.0 MB/s, about 38 min left")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent", "No such file"), (".", "holds no model"), ("notes.gguf", "not a GGUF file")],
)
def test_a_wrong_path_is_explained(client, tmp_path, name, cause):
    (tmp_path / "notes.gguf").write_text("version https://git-lfs")
    with pytest.raises(OllamaError, match=cause):
        fetch(client, "path", str(tmp_path / name), print)


def test_an_imported_model_keeps_its_name_and_shares_it_with_no_other():
    assert (
        base_tag("huggingface", "HuggingFaceTB/SmolLM2-135M-Instruct")
        == "smollm2-135m-instruct:huggingface-c2ff4a64"
    )
    assert base_tag("path", "/a/My Model.gguf") != base_tag("path", "/b/My Model.gguf")


@pytest.mark.parametrize(
    ("inputs", "named"),
    [
        (("my model", "a b.gguf", "64k", "0"), ["AGENT_MODEL", "BASE_MODEL", "NUM_CTX", "NUM_THREAD"]),
        (("Qwen3", "qwen3:latest", "4096", "auto"), ["AGENT_MODEL"]),
    ],
)
def test_wrong_inputs_are_all_named(inputs, named):
    with pytest.raises(OllamaError) as caught:
        Derived.from_inputs(*inputs)
    assert re.findall(r"(?m)^\w+", str(caught.value)) == named


def test_a_growing_download_is_reported(tmp_path):
    (tmp_path / "part").write_bytes(b"x" * 2500)
    (tmp_path / "link").symlink_to("part")
    with reporting_growth(tmp_path, (said := []).append, 0.01):
        assert wait_for(lambda: said)[0] == "2.5 kB so far"


def test_deriving_never_downloads_or_replaces_what_is_not_ours(client, ollama):
    ours = Derived("mine", MODEL, 512, None).build(client, "")
    assert Derived("mine", MODEL, 512, None).build(client, "") == ""
    with pytest.raises(OllamaError, match="didn't make it, and its num_ctx is 512, not 1024"):
        Derived("mine", MODEL, 1024, None).build(client, "another")
    with pytest.raises(ModelMissing):
        Derived("other", "absent", 512, None).build(client, "")
    assert [path for path, _ in ollama.requests].count("/api/create") == 1
    assert Derived("mine", MODEL, 1024, 2).build(client, ours) != ours
    assert client.show("mine").parameters == {"num_ctx": "1024", "num_thread": "2"}

    ours = stamp(client, client.find("mine"))
    ollama.modified_at = "2026-01-01T17:30:00Z"
    assert stamp(client, client.find("mine")) == ours, "the daemon's time zone is no difference"
    ollama.modified_at = "2025-01-01T00:00:00Z"
    with pytest.raises(OllamaError, match="didn't make it"):
        Derived("mine", MODEL, 512, None).build(client, ours)


def test_a_tag_with_other_weights_is_not_taken_for_derived(client, ollama):
    ollama.add_model("imported", num_ctx=512)
    assert "weights are not those of" in Derived("imported", MODEL, 512, None).difference(client)
    (mine := Derived("mine", MODEL, 512, None)).build(client, "")
    assert mine.difference(client) is None
    ollama.add_model(MODEL, size=2000)
    assert "weights are not those of" in mine.difference(client)


def test_a_tag_is_still_ours_once_ollama_has_converted_its_weights_but_not_once_edited(client, ollama):
    ours = (mine := Derived("mine", MODEL, 512, None)).build(client, "")
    assert is_ours(client, client.find("mine"), ours.partition("+")[0]), "as the first release stamped it"
    ollama.modified_at = "2027-01-01T00:00:00Z"
    converted = ollama.models["mine:latest"] | {"weights": "c0" * 32, "parent": ""}
    for change, still_ours in [
        ({}, True),
        ({"parent": "mine:latest"}, False),
        ({"parameters": {"num_ctx": 512, "temperature": 0}}, False),
        ({"license": ""}, False),
    ]:
        ollama.models["mine:latest"] = converted | change
        assert is_ours(client, client.find("mine"), ours) == still_ours
    ollama.models["mine:latest"] = converted
    assert mine.difference(client) is None


@pytest.mark.parametrize(
    ("gigabytes", "model", "tokens", "chosen"),
    [
        (64, "auto", "auto", ("qwen3.6", "65536", "qwen3.6-coder-64k")),
        (23.5, "auto", "auto", ("qwen3:14b", "32768", "qwen3-14b-32k")),
        (15.3, "auto", "5000", ("qwen3:8b", "5000", "qwen3-8b-5000")),
        (8, "auto", "auto", ("llama3.2:3b", "8192", "llama3.2-3b-8k")),
        (64, "qwen3:8b", "auto", ("qwen3:8b", "16384", "qwen3-8b-16k")),
        (8, "../My Model.gguf", "auto", ("../My Model.gguf", "16384", "my-model-16k")),
    ],
)
def test_auto_fits_the_memory_and_the_rest_follows_the_model(gigabytes, model, tokens, chosen):
    model = choice.base_model(model, "ollama", gigabytes * 2**30)
    tokens = choice.context(tokens, model)
    assert (model, tokens, choice.tag_name("auto", model, tokens)) == chosen


def test_the_mac_app_is_warned_of_only_on_its_own_port(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_APPS", (str(tmp_path),))
    assert "ends any other Ollama" in machine.app_warning(parse_host("localhost"))
    assert machine.app_warning(parse_host(":11435")) is None


def test_the_program_is_found_off_a_bare_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(machine, "_USUAL_FOLDERS", ("~/brew",))
    assert machine.find_program() is None
    for folder in ("brew", "conda"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "ollama").touch(0o755)
    assert machine.find_program("/gone/ollama") == f"{tmp_path}/brew/ollama"
    assert machine.find_program(f"{tmp_path}/conda/ollama") == f"{tmp_path}/conda/ollama"


def test_a_borrowed_daemon_that_nothing_starts_gets_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setattr(machine, "_AUTOSTART_FILES", ("~/*.plist",))
    assert machine.reboot_note(parse_host(""), "ollama").startswith("warning:")
    (tmp_path / "brew.plist").touch()
    assert machine.reboot_note(parse_host(""), "ollama").startswith("Ollama starts by itself")


def test_check_needs_the_capability_and_an_answer(box, ollama):
    ollama.add_model(MODEL, ["completion"])
    assert (
        "does not support tools" in box.run("director-ollama", "check", MODEL, "--can=tools", code=1).stderr
    )
    ollama.default = ""
    assert "empty answer" in box.run("director-ollama", "check", MODEL, code=1).stderr
