"""`director test` on each shipped plan, as far as its steps need no person."""

import pytest

from tests.engine.writing import director
from tests.rigs.agent_stack import ollama, slack, store_tokens
from tests.rigs.managers import use_manager
from tests.rigs.sandbox import free_port, wait_for
from tests.rigs.scripted_ollama import MODEL
from tests.rigs.x import ENVIRONMENT, FakeX

__all__ = ["ollama", "slack"]
pytestmark = pytest.mark.slow


def prove(box, name, *flags, code=0, **inputs):
    use_manager(box, "foreground")
    director(box, "init", name)
    before = sorted(box.cwd.rglob("*"))
    settings = [f"--set={name}={value}" for name, value in inputs.items()]
    shown = director(box, "test", f"plans/{name}.md", "--yes", *flags, *settings, code=code).stdout
    wait_for(lambda: not box.processes(), "every process to end")
    assert sorted(box.cwd.rglob("*")) == before
    assert list(box.home.glob("**/environments/*")) == []
    print(shown)
    return shown


def test_the_web_server(box):
    assert "Left behind" not in prove(box, "web.local", PORT=free_port())


def test_the_watch(box):
    assert "Left behind" not in prove(box, "watch.local")


def test_the_memory_record(box):
    prove(box, "memory.local", MEMORY_PORT=free_port(), MEMORY_RECORD_MODEL="off")


def test_the_model(box, ollama):
    ollama.library["qwen3.6:latest"] = 10**9
    prove(box, "inference.ollama", AGENT_MODEL="mine", BASE_MODEL="qwen3.6", PURGE="on")
    assert list(ollama.models) == [MODEL]


def test_the_slack_app_with_tokens_that_are_there(box, slack):
    store_tokens(box)
    prove(box, "messaging.slack")
    director(box, "secret", "has", "slack-bot-token")


def test_the_slack_agent_up_to_the_message_that_a_person_sends(box, ollama, slack):
    store_tokens(box)
    shown = prove(box, "agent.local", code=1, AGENT_MODEL="agent", BASE_MODEL=MODEL)
    assert "nothing failed, but step 4, 5 was not tested" in shown
    assert list(ollama.models) == [MODEL]


def test_the_x_identity(box):
    box.env |= ENVIRONMENT | {"SSL_CERT_DIR": str(box.root)}
    with FakeX() as x:
        prove(box, "social.x", X_BASE_URL=x.url)
        assert x.count("POST") == 0
