"""`director test` on each shipped plan, as far as its steps need no person."""

import re

import pytest

from tests.engine.writing import director
from tests.rigs.agent_stack import ollama, slack, store_tokens
from tests.rigs.managers import use_manager
from tests.rigs.sandbox import free_port, wait_for
from tests.rigs.scripted_ollama import MODEL
from tests.rigs.slack import TerseSlack
from tests.rigs.x import ENVIRONMENT, FakeX
from units.ollama import choice, machine
from units.ollama.names import full_name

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
    return shown


def test_the_web_server(box):
    assert "Left behind" not in prove(box, "web.local", PORT=free_port())


def test_the_watch(box):
    assert "Left behind" not in prove(box, "watch.local")


def test_the_memory_record(box):
    prove(box, "memory.local", MEMORY_PORT=free_port(), MEMORY_RECORD_MODEL="off")


def test_the_model_whose_defaults_are_one_that_fits_and_a_tag_named_after_it(box, ollama):
    del box.env["AGENT_MODEL"]
    best = choice.fitting(machine.total_memory())
    ollama.library[full_name(best.model)] = 10**9
    shown = prove(box, "inference.ollama", "--verbose", PURGE="on")
    assert re.search(rf"recorded agent_tag = \S+-{best.context // 1024}k", shown)
    assert list(ollama.models) == [MODEL]


def test_the_slack_app_with_tokens_that_are_there(box, slack):
    store_tokens(box)
    prove(box, "messaging.slack")
    director(box, "secret", "has", "slack-bot-token")


@pytest.mark.timeout(600)
def test_the_slack_agent_on_a_terse_slack_in_an_awkward_folder(box, ollama):
    box.cwd /= "Sam's $HOME & 100% [bots]"
    box.cwd.mkdir()
    with TerseSlack() as slack:
        box.env |= {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
        # Slack offers this to the plan's trial connection first, which must leave it for the runner.
        question = slack.dm("hello")
        inputs = {"AGENT_MODEL": "agent", "BASE_MODEL": MODEL, "SLACK_API_URL": slack.url}
        shown = prove(box, "agent.local", "--verbose", code=1, **inputs)
        assert slack.replies(question) == ["Scripted answer."]
    assert "scopes unchecked" in shown and "recorded team = Two Words" in shown
    assert re.search(r"3\. Run it( +PASS){6}", shown)
    assert "nothing failed, but step 4" in shown and "Left behind" not in shown
    assert list(ollama.models) == [MODEL]


def test_the_x_identity(box):
    box.env |= ENVIRONMENT | {"SSL_CERT_DIR": str(box.root)}
    with FakeX() as x:
        prove(box, "social.x", X_BASE_URL=x.url)
        assert x.count("POST") == 0
