"""One agent in one process: all its parts, wired together. Nothing here uses the network until asked to."""

import logging
import random
import time
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from units.magenta.catalogue import all_tools, check_caps, with_caps
from units.magenta.core import takeover
from units.magenta.core.clock import Clock
from units.magenta.core.config import Config, load_config
from units.magenta.core.home import Home
from units.magenta.core.limits import Backoff, Budget, Halt
from units.magenta.core.masking import Masker
from units.magenta.core.store import FILE_NAME, Events, Lock, Store
from units.magenta.errors import BadInput
from units.magenta.features.notes import People
from units.magenta.features.sandbox.files import refuse_name_clashes, secrets_in_env
from units.magenta.heartbeat.limbic import LimbicLayer
from units.magenta.heartbeat.senses import Senses
from units.magenta.heartbeat.tick import Notices
from units.magenta.hooks import Hooks
from units.magenta.inbox.inbox import Inbox
from units.magenta.mind import Mind
from units.magenta.mind.writes import LoggedBlocks, LoggedPassages, Writes
from units.magenta.outbox.commitments import Commitments
from units.magenta.outbox.draft import CALL, HERE
from units.magenta.outbox.drafts import Drafts
from units.magenta.outbox.outbox import Outbox
from units.magenta.respond.cycle import Responder
from units.magenta.respond.observe import observe
from units.magenta.respond.propose import propose
from units.magenta.turns.rule import Ask
from units.magenta.turns.runner import Turns
from units.magenta.turns.session import HeldCalls
from units.magenta.wiring import install_features

if TYPE_CHECKING:
    from units.magenta.features.bluesky.client import Bluesky

log = logging.getLogger(__name__)


class Agent:
    """Use it in a `with`. Features put their own clean-up on `closing`."""

    def __init__(
        self,
        home: Home,
        config: Config,
        *,
        clock: Clock = time.time,
        rng: random.Random | None = None,
        store: Store | None = None,
    ) -> None:
        check_caps(config.tool_caps)
        self.home, self.config, self.clock, self.rng = home, config, clock, rng or random.Random()
        self.store = store or Store(home.state / FILE_NAME)
        self.closing = ExitStack()
        self.closing.callback(self.store.close)
        self.masker = Masker(lambda: config.known_secrets() | secrets_in_env(home))
        self.events = Events(self.store, clock, self.masker.mask)
        self.halt = Halt(self.store)
        self.budget = Budget(config.budget, self.events, clock)
        self.turn_lock = Lock(home.state / "turn.lock", "a turn")
        self.commit_lock = Lock(home.state / "commit.lock", "a send")
        self.model_backoff = Backoff(config.budget, clock)

        # What it keeps.
        self.inbox = Inbox(self.store, config, clock)
        self.drafts = Drafts(self.store, clock)
        self.commitments = Commitments(self.store, config.flow, clock)
        self.writes = Writes(self.store, clock, lambda: self.mind)
        self.notes = People(self.store, lambda: self.mind)

        # Platforms fill the inbox, the drives wake a turn, and everything leaves through the outbox.
        self.senses = Senses(self)
        self.limbic = LimbicLayer(
            self.senses, settings=config.interoception, store=self.store, clock=clock, rng=self.rng
        )
        self.turns = Turns(self)
        self.responder = Responder(self)
        self.outbox = Outbox(self)
        self.notices = Notices(self)
        # Set where the operator is at a terminal, to be asked there and then.
        self.ask: Ask | None = None

        self.hooks = Hooks(
            observe,
            propose,
            handlers={(HERE, CALL): HeldCalls(self)},
            tools=[partial(with_caps, config)],
            around_turn=[
                lambda _: refuse_name_clashes(self.mind, all_tools()),
                lambda _: self.notes.none_left_over(),
            ],
        )
        try:
            self._take_over()
            install_features(self)
        except BaseException:
            self.closing.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.close()

    def _take_over(self) -> None:
        if (path := self.home.state / takeover.STATE_FILE).exists() and not self.store.get("legacy_imported"):
            processed, responded = takeover.already_answered(path)
            with self.store.transaction():
                self.inbox.add_processed([*processed, *responded])
                for uri in responded:
                    self.inbox.mark_answered(uri)
                self.store.put("legacy_imported", True)
            log.warning("imported %d processed and %d answered from %s", len(processed), len(responded), path)

    def end_tick(self) -> None:
        for hook in self.hooks.each_tick:
            hook()
        self.notices.send_new()

    @cached_property
    def mind(self) -> Mind:
        from units.magenta.mind.opening import open_mind

        mind = open_mind(self.config, self.store, self.budget.count_use)
        self.closing.callback(mind.close)
        mind.blocks = LoggedBlocks(mind.blocks, self.writes)
        mind.passages = LoggedPassages(mind.passages, self.writes)
        return mind

    @cached_property
    def bluesky(self) -> "Bluesky":
        if not self.config.bluesky.on:
            raise BadInput("Bluesky is off for this agent; apply plans/social.bluesky.md and set BLUESKY=on")
        return self.connect_bluesky()

    def connect_bluesky(self, password: str | None = None) -> "Bluesky":
        """Even while Bluesky is off, since a login is proved first. `password` replaces the config's."""
        from units.magenta.features.bluesky.client import Bluesky

        bluesky = Bluesky(self.config, self.store, password)
        self.closing.callback(bluesky.close)
        return bluesky


def open_agent(config_file: Path | None = None) -> Agent:
    """The agent that INSTANCE or MAGENTA_HOME names."""
    home = Home.find()
    config = load_config(home, file=config_file)
    agent = Agent(home, config)
    if config.ignored != agent.store.get("ignored_keys", []):
        agent.store.put("ignored_keys", config.ignored)
        if config.ignored:
            log.warning("note: ignoring keys from an older config: %s", ", ".join(config.ignored))
    return agent
