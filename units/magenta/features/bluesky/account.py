"""What Bluesky's source and handlers work with."""

from collections.abc import Callable
from dataclasses import dataclass

from units.magenta.core.clock import Clock
from units.magenta.core.config import Config
from units.magenta.core.store import Store
from units.magenta.features.bluesky.names import SESSION_KEY, clean_actor
from units.magenta.hooks import Host
from units.magenta.inbox.inbox import Inbox
from units.magenta.turns.view import Xrpc


@dataclass(frozen=True)
class Account:
    config: Config
    store: Store
    clock: Clock
    inbox: Inbox
    # Importing the client is slow, so it waits for the first request.
    connect: Callable[[], Xrpc]

    @classmethod
    def of(cls, agent: Host) -> "Account":
        return cls(agent.config, agent.store, agent.clock, agent.inbox, lambda: agent.bluesky)

    @property
    def bluesky(self) -> Xrpc:
        return self.connect()

    def handle(self) -> str:
        """With no network. The username may be an email address, which is not for the model."""
        username = clean_actor(self.config.bluesky.username or "")
        return str(self.store.get(SESSION_KEY, {}).get("handle") or ("" if "@" in username else username))
