"""Both minds behind one scripted model, so that one test can run on either.

    def test_it(mind_rig):  # or ollama_rig (quick), or letta_rig (mark the test with ON_LETTA)
        mind_rig.script(calls(("ping", {"message": "x"})), "Done.")
        ...  # write mind_rig.config into config.yaml, or call mind_rig.open()
        assert "ping" in mind_rig.offered()

The steps are those of tests.rigs.scripted_ollama. Each test gets a new agent.
"""

from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest

from tests.rigs.letta.model import ScriptedModel
from tests.rigs.letta.server import KEY, letta_server
from tests.rigs.scripted_ollama import MODEL
from units.magenta.core.store import Store
from units.magenta.mind.ollama.mind import OllamaMind
from units.ollama.client import Ollama

ON_LETTA = [pytest.mark.real, pytest.mark.xdist_group("magenta")]
LETTA_MODEL = f"ollama/{MODEL}"
WINDOW = 65536


class Rig:
    def __init__(self, model, config, opener, cleanup):
        self.model, self.config = model, config
        self.kind = config["mind"]
        self._opener, self._cleanup = opener, cleanup

    def open(self):
        """A mind on this test's agent. On Ollama its store is the rig's own, not a Magenta home's."""
        return self._cleanup.enter_context(closing(self._opener()))

    def script(self, *steps):
        self.model.script(*steps)

    @property
    def requests(self):
        """The body of each request to the model."""
        return self.model.chats

    def offered(self, request=-1):
        return [tool["function"]["name"] for tool in self.requests[request].get("tools") or ()]

    def shown(self, request=-1):
        """All the text that the model was given in a request."""
        return "\n".join(_text(message.get("content")) for message in self.requests[request]["messages"])


def _text(content):
    return "\n".join(part["text"] for part in content) if isinstance(content, list) else content or ""


@pytest.fixture
def ollama_rig():
    with ExitStack() as cleanup:
        model = cleanup.enter_context(ScriptedModel())
        model.add_model(MODEL, num_ctx=WINDOW)
        store = cleanup.enter_context(closing(Store(None)))
        config = {"mind": "ollama", "ollama": {"host": model.host, "model": MODEL}}
        yield Rig(
            model,
            config,
            lambda: OllamaMind(
                Ollama(model.host), MODEL, store, lambda: datetime.now(UTC), lambda calls, tokens: None
            ),
            cleanup,
        )


@pytest.fixture(scope="session")
def letta(tmp_path_factory):
    """The server's URL, and the model behind it."""
    with ExitStack() as cleanup:
        model = cleanup.enter_context(ScriptedModel())
        model.add_model(MODEL, num_ctx=WINDOW, max_context=WINDOW)
        yield cleanup.enter_context(letta_server(tmp_path_factory.mktemp("letta"), model.host)), model


@pytest.fixture
def letta_rig(letta):
    from units.magenta.mind.letta.connection import connect, create_agent
    from units.magenta.mind.letta.mind import LettaMind

    url, model = letta
    model.forget()
    with ExitStack() as cleanup:
        client = cleanup.enter_context(connect(url, KEY, 120))
        agent = create_agent(client, "test", LETTA_MODEL)
        config = {"mind": "letta", "letta": {"base_url": url, "api_key": KEY, "agent_id": agent}}
        rig = Rig(model, config, lambda: LettaMind(connect(url, KEY, 120), agent), cleanup)
        rig.client, rig.agent, rig.url = client, agent, url
        yield rig


@pytest.fixture(params=["ollama", pytest.param("letta", marks=ON_LETTA)])
def mind_rig(request):
    return request.getfixturevalue(f"{request.param}_rig")
