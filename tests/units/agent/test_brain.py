import ast

import pytest

from director.common.errors import DirectorError
from tests.rigs.sandbox import ROOT
from tests.rigs.scripted_ollama import HANG_UP, MODEL, Held, fails, says
from tests.rigs.slack import APP_TOKEN
from units.agent.brain import Brain, without_thoughts
from units.agent.persona import Persona, load_persona
from units.agent.settings import read_settings
from units.agent.threads import Exchange
from units.ollama.client import Ollama
from units.slack.tokens import Tokens


@pytest.fixture
def ask(ollama):
    def answer(question, timeout=60, **env):
        with Ollama(ollama.host, timeout=timeout) as client:
            return Brain(client, read_settings({"AGENT_MODEL": "Scripted"} | env)).answer(
                question, admin=False
            )

    return answer


@pytest.mark.parametrize(
    ("message", "question", "think", "tokens"),
    [
        ("why?", "why?", False, 2048),
        ("!think why?", "why?", True, 4096),
        ("  !THINK:\nwhy?", "why?", True, 4096),
        ("!thinking aloud", "!thinking aloud", False, 2048),
        ("do not !think", "do not !think", False, 2048),
    ],
)
def test_what_the_model_is_asked(ask, ollama, message, question, think, tokens):
    assert ask(message).text == "Scripted answer."
    (chat,) = ollama.chats
    assert chat["messages"][1] == {"role": "user", "content": question}
    assert (chat["model"], chat["think"], chat["options"]) == (MODEL, think, {"num_predict": tokens})
    assert "tools" not in chat


def test_a_model_that_cannot_think_answers_and_a_long_input_is_cut_and_both_are_said(ask, ollama):
    ollama.add_model(MODEL, ["completion"])
    answer = ask("!think 0123456789abc", MAX_INPUT_CHARS="10")
    assert answer.text == "Scripted answer."
    assert answer.notes == (
        "I read only the first 10 characters of your message.",
        "This model can't think, so it answered without.",
    )
    assert [chat["think"] for chat in ollama.chats] == [True, False]
    assert ollama.chats[1]["messages"][1]["content"] == "0123456789"


@pytest.mark.parametrize(
    ("step", "text", "note"),
    [
        (says("", thinking="secret"), "", "empty answer"),
        ("<think>never closed", "", "empty answer"),
        (fails(500, "crashed"), "", "failed to answer"),
        (fails(404, "not found"), "", "model is missing"),
        (fails(400, "the input length exceeds the context length"), "", "send less"),
        (HANG_UP, "", "can't reach"),
        (says(f"it is {APP_TOKEN}", done_reason="length"), "it is [redacted]", "length limit"),
    ],
)
def test_whatever_goes_wrong_there_is_a_note(ask, ollama, step, text, note):
    ollama.script(step)
    answer = ask("hello")
    assert answer.text == text
    assert note in answer.notes[-1]


def test_a_timeout_gives_a_note(ask, ollama):
    ollama.script(held := Held("late"))
    assert "took too long" in ask("hello", timeout=0.05).notes[0]
    held.release()


def test_an_empty_question_never_reaches_the_model(ask, ollama):
    assert "no question" in ask("!think ").notes[0]
    assert not ollama.chats


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<think>a\nb</think>\n<THINK>c</THINK>one", "one"),
        (" <thought>The guest seems dim.</thought>one", "one"),
        ("<thinking>a</thinking>one </think> two", "one </think> two"),
        ("<think>they ask about `</think>`, so</think>Use `</think>`.", "Use `</think>`."),
        ("<think>unclosed", ""),
        ("no opening</think>one", "one"),
        ("Try `x`.\n</think>\none\n</think>", "\none\n</think>"),
    ],
)
def test_leading_thoughts_are_not_shown(text, shown):
    assert without_thoughts(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Strip the `<think>` tag with a regex, then call strip().",
        "Models write <think>like this</think> first.",
        "Do NOT run this:\n```\nx.split('</think>'); drop_all()\n```",
        "Do NOT run this:\n```\n</think>\n```",
        "It ends at </think> and at `a</think>`, or at (</think>).",
    ],
)
def test_a_tag_inside_an_answer_stays(text):
    assert without_thoughts(text) == text


def test_a_thread_too_long_for_the_context_loses_its_start_and_says_so(ollama):
    ollama.script(fails(400, "the input length exceeds the context length"))
    earlier = [Exchange(f"q{number}", f"a{number}") for number in range(4)]
    with Ollama(ollama.host) as client:
        answer = Brain(client, read_settings({"AGENT_MODEL": MODEL})).answer(
            "q", admin=False, earlier=earlier
        )
    assert [message["content"] for message in ollama.chats[1]["messages"][1:]] == [
        "q2",
        "a2",
        "q3",
        "a3",
        "q",
    ]
    assert "left out its start" in answer.notes[0]


def test_an_installation_keeps_its_released_id_until_thread_memory_is_on():
    tokens = Tokens("xoxb-1", "xapp-1")
    assert read_settings({}).installation(tokens) == "d7696c8ddc95"
    assert read_settings({"THREAD_MEMORY": "on"}).installation(tokens) != "d7696c8ddc95"


def test_ask_at_a_terminal_uses_the_persona_and_prints_no_escape_sequence(box, ollama):
    box.write("voice.md", "# admin\nBe blunt.\n# guest\nBe kind.\n")
    ollama.script("Fine\x1b]0;title\x07.")
    done = box.run("slack-agent", "ask", "--admin", "how", "so?", env={"PERSONA": "voice.md"})
    assert done.stdout == "Fine\\x1b]0;title\\x07.\n"
    assert [message["content"] for message in ollama.chats[0]["messages"]] == ["Be blunt.", "how so?"]


def test_every_wrong_input_is_named_at_once():
    wrong = {
        "THREAD_MEMORY": "maybe",
        "OLLAMA_HOST": "localhost:port",
        "SLACK_API_URL": "http://example.invalid/api/",
        "TRIGGERS": "all",
        "PERSONA": "/no/such/file",
        "ADMIN_USER": "@sam",
        "MAX_INPUT_CHARS": "0",
        "THINK_TRIGGER": "/think",
    }
    with pytest.raises(DirectorError) as caught:
        read_settings(wrong)
    assert caught.value.exit_code == 2
    for name, line in zip(wrong, str(caught.value).splitlines(), strict=True):
        assert line.startswith(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_persona_as_people_save_it(tmp_path, encoding, newline):
    path = tmp_path / "voice.md"
    path.write_text("## Guest \n\nBé kind.\nAlways.\n\n#\u00a0ADMIN\nBe blunt.", encoding, newline=newline)
    assert load_persona(str(path)) == Persona(admin="Be blunt.", guest="Bé kind.\nAlways.")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# admin\nA\n", "one `# guest` heading"),
        (b"# admin\n\n# guest\nB", "one `# admin` heading"),
        (b"# admin\nA\n# admin\nB\n# guest\nC", "one `# admin` heading"),
        (b"# admin\ncaf\xe9\n# guest\nB", "isn't UTF-8"),
        (b"x" * 100_001, "over 100,000 bytes"),
    ],
    ids=["missing", "empty", "twice", "latin-1", "huge"],
)
def test_a_bad_persona_is_explained(tmp_path, content, cause):
    (tmp_path / "voice.md").write_bytes(content)
    with pytest.raises(DirectorError, match=cause):
        load_persona(str(tmp_path / "voice.md"))


def ways_to_execute(source):
    banned = {"eval", "exec", "__import__", "subprocess", "multiprocessing", "pty", "ctypes", "importlib"}
    banned |= {"system", "popen", "Popen", "fork", "runpy", "pickle"}
    prefixes = ("execv", "execl", "spawn", "posix_spawn", "create_subprocess")
    names = {
        part
        for node in ast.walk(ast.parse(source))
        for field in ("id", "attr", "name", "module")
        for part in str(getattr(node, field, "")).split(".")
    }
    return {name for name in names if name in banned or name.startswith(prefixes)}


def test_nothing_that_handles_the_models_output_can_execute_it():
    sample = "import subprocess\nfrom os import execvp\neval(x)\nos.system(x)"
    assert ways_to_execute(sample) == {"subprocess", "execvp", "eval", "system"}
    files = [file for unit in ("agent", "ollama", "slack") for file in (ROOT / "units" / unit).rglob("*.py")]
    assert len(files) > 20
    assert {file.name: found for file in files if (found := ways_to_execute(file.read_text()))} == {}
