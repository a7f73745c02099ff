"""What a tool may ask of the agent, as `session.agent`."""

from typing import Any, Protocol

from units.magenta.core.budget import Budget
from units.magenta.core.clock import Clock
from units.magenta.core.config import Config
from units.magenta.core.halt import Halt
from units.magenta.core.masking import Masker
from units.magenta.core.store import Store
from units.magenta.core.store.events import Events
from units.magenta.drives.limbic import LimbicLayer
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import Participant
from units.magenta.mind import Block, Mind
from units.magenta.mind.writes import Writes
from units.magenta.outbox.commitments import Commitments
from units.magenta.outbox.drafts import Drafts
from units.magenta.outbox.outbox import Outbox


class Notes(Protocol):
    """The agent's notes on people: one block for each."""

    def read(self, person: Participant) -> Block | None: ...

    def write(self, person: Participant, text: str) -> Block: ...

    def pin(self, person: Participant) -> Block:
        """Keep their block in the context until it is detached."""


class Xrpc(Protocol):
    """An account's connection to Bluesky."""

    @property
    def did(self) -> str: ...

    @property
    def handle(self) -> str: ...

    def query(self, method: str, **params: Any) -> dict[str, Any]: ...

    def procedure(self, method: str, body: dict[str, Any]) -> dict[str, Any]: ...

    def resolve(self, actor: str) -> str: ...

    def identify(self, actor: str) -> Participant: ...

    def post_uri(self, post: str) -> str: ...

    def record(self, uri: str) -> dict[str, Any] | None: ...

    def facets(self, text: str) -> list[dict[str, Any]]: ...


class AgentView(Protocol):
    """In a public turn, most of this is refused: see `rule.py`."""

    config: Config
    clock: Clock
    store: Store
    masker: Masker
    events: Events
    halt: Halt
    budget: Budget
    inbox: Inbox
    drafts: Drafts
    commitments: Commitments
    outbox: Outbox
    limbic: LimbicLayer
    notes: Notes
    writes: Writes

    @property
    def mind(self) -> Mind: ...

    @property
    def bluesky(self) -> Xrpc: ...
