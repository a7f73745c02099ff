"""Which mind the config asks for. Its client library is imported only then."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from units.magenta.core.config import Config
from units.magenta.core.store import Store
from units.magenta.mind.interface import Meter, Mind, MindError

if TYPE_CHECKING:
    from letta_client import Letta

LETTA_CLOUD = "https://api.letta.com"


def open_mind(config: Config, store: Store, meter: Meter) -> Mind:
    """Nothing is sent until the mind is used."""
    if config.mind == "ollama":
        from units.magenta.mind.ollama.mind import OllamaMind
        from units.ollama.client import Ollama

        client = Ollama(config.ollama.host, timeout=config.ollama.timeout)
        return OllamaMind(client, config.ollama.model, store, lambda: datetime.now(UTC), meter)

    agent_id = letta_agent_id(config, store)
    from units.magenta.mind.letta.mind import LettaMind

    return LettaMind(letta_client(config), agent_id, meter)


def letta_url(config: Config) -> str:
    return config.letta.base_url or LETTA_CLOUD


def letta_client(config: Config) -> "Letta":
    from units.magenta.mind.letta.connection import connect

    url = letta_url(config)
    # A server of one's own may have no password.
    key = config.require("letta.api_key") if url == LETTA_CLOUD else config.secret("letta.api_key")
    return connect(url, key, config.letta.timeout)


def created_key(config: Config) -> str:
    """The name that holds the id of the agent that this home created on this server."""
    return f"mind.letta_agent {letta_url(config)}"


def letta_agent_id(config: Config, store: Store) -> str:
    agent_id = config.letta.agent_id or store.get(created_key(config))
    if not agent_id:
        raise MindError(
            "There is no Letta agent yet. Run `director apply plans/magenta.letta.md`, or set letta.agent_id "
            "to one that you have. With no Letta account, apply plans/magenta.ollama.md. "
            "If you gave your agent a name of its own, set INSTANCE to that name."
        )
    return str(agent_id)
