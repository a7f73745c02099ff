"""One agent in one process: all its parts, wired together. Nothing here uses the network until asked to."""

import logging
import random
import time
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from units.magenta.catalogue import all_tools, check_caps, with_caps
from units.magenta.core.backoff import Backoff
from units.magenta.core.clock import Clock
from units.magenta.core.config import Config, load_config
from units.magenta.core.core import Core
from units.magenta.core.home import Home
from units.magenta.core.store import Store
from units.magenta.core.store.database import FILE_NAME
from units.magenta.core.store.locks import Lock
from units.magenta.drives.limbic import LimbicLayer
from units.magenta.errors import BadInput
from units.magenta.features.notes.people import People
from units.magenta.features.sandbox.environment import secrets_in_env
from units.magenta.features.sandbox.name_clashes import refuse_name_clashes
from units.magenta.heartbeat.findings import Finder
from units.magenta.heartbeat.notices import Notices
from units.magenta.heartbeat.senses import Senses
from units.magenta.heartbeat.snapshot import Snapshot, snapshot_problem
from units.magenta.heartbeat.wake import Waker
from units.magenta.heartbeat.world import WorldSensor
from units.magenta.hooks import Hooks
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.legacy import import_once
from units.magenta.mind import Mind
from units.magenta.mind.writes import LoggedBlocks, LoggedPassages, Writes
from units.magenta.outbox.after_commit import AfterCommit
from units.magenta.outbox.commitments import Commitments
from units.magenta.outbox.committer import Committer
from units.magenta.outbox.draft import CALL, HERE
from units.magenta.outbox.drafts import Drafts
from units.magenta.outbox.outbox import Outbox
from units.magenta.outbox.preflight import Preflight
from units.magenta.respond.cycle import Responder
from units.magenta.respond.observe import Observer
from units.magenta.respond.propose import Proposer
from units.magenta.respond.telemetry import Telemetry
from units.magenta.turns.rule import Ask
from units.magenta.turns.runner import Turns
from units.magenta.turns.session import HeldCalls
from units.magenta.turns.view import Notes, Xrpc
from units.magenta.wiring import install_features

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
        core = self.core = Core(
            home, config, self.store, clock, lambda: config.known_secrets() | secrets_in_env(home)
        )
        self.masker, self.events, self.halt, self.budget = core.masker, core.events, core.halt, core.budget
        self.turn_lock = Lock(home.state / "turn.lock", "a turn")
        self.commit_lock = Lock(home.state / "commit.lock", "a send")
        self.model_backoff = Backoff(config.budget, clock)
        hooks = self.hooks = Hooks(
            observe=lambda _: observer.observe(), propose=lambda _, observation: proposer.propose(observation)
        )

        def mind() -> Mind:
            return self.mind

        writes = self.writes = Writes(self.store, clock, mind)

        # Platforms fill the inbox, and the drives feel what is in it.
        inbox = self.inbox = Inbox(self.store, config, clock)
        drafts = self.drafts = Drafts(self.store, clock)
        commitments = self.commitments = Commitments(self.store, config.flow, clock)
        self.world = WorldSensor(core, hooks, inbox, drafts, self.model_backoff)
        self.limbic = LimbicLayer(
            self.world, settings=config.interoception, store=self.store, clock=clock, rng=self.rng
        )
        self.snapshot = Snapshot(core, inbox, drafts, self.limbic)
        senses = self.senses = Senses(core, hooks, inbox, mind, self.snapshot)

        # Everything leaves through the outbox. A send doesn't ask the mind, which may be hanging.
        max_age = config.preflight.max_snapshot_age_seconds
        preflight = Preflight(core, hooks, inbox, drafts, lambda: snapshot_problem(home, clock(), max_age))
        after_commit = AfterCommit(core, hooks, inbox, drafts, commitments, mind, senses.mind_backoff, writes)
        look = partial(senses.refresh, recent_will_do=True)
        committer = Committer(
            core, hooks, drafts, preflight, after_commit, self.commit_lock, partial(look, ask_mind=False)
        )
        self.outbox = Outbox(core, inbox, drafts, preflight, committer, writes, self.turn_lock)

        # A drive wakes a turn.
        people = People(self.store, mind)
        self.notes: Notes = people
        # Set where the operator is at a terminal, to be asked there and then.
        self.ask: Ask | None = None
        hooks.tools.append(partial(with_caps, config))
        hooks.around_turn += [
            lambda _: refuse_name_clashes(self.mind, all_tools()),
            lambda _: people.none_left_over(),
        ]
        self.turns = Turns(core, hooks, mind, self.outbox, self.turn_lock, self.model_backoff, self)
        hooks.handlers[HERE, CALL] = HeldCalls(
            self, lambda: [*self.turns.attached(), *self.turns.offered("operator")]
        )
        observer = Observer(core, hooks, inbox, drafts, look)
        proposer = Proposer(core, hooks, self.turns, commitments)
        self.telemetry = Telemetry(core)
        self.responder = Responder(
            *(core, hooks, inbox, self.outbox, self.telemetry, self.turn_lock),
            observe=lambda: hooks.observe(self),
            propose=lambda observation: hooks.propose(self, observation),
        )
        finder = Finder(core, hooks, self.world, drafts, commitments, mind)
        self.waker = Waker(
            core, senses, finder, self.responder, self.turns, drafts, commitments, self.limbic.history, mind
        )
        self.notices = Notices(core, drafts)
        try:
            import_once(home.state / "agent_state.json", self.store, self.inbox)
            install_features(self)
        except BaseException:
            self.closing.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.close()

    def end_tick(self) -> None:
        for hook in self.hooks.each_tick:
            hook()
        self.notices.send_new()

    @cached_property
    def mind(self) -> Mind:
        from units.magenta.mind.opening import open_mind

        mind = open_mind(self.config, self.store.db, self.budget.count_use)
        self.closing.callback(mind.close)
        mind.blocks = LoggedBlocks(mind.blocks, self.writes)
        mind.passages = LoggedPassages(mind.passages, self.writes)
        return mind

    @cached_property
    def bluesky(self) -> Xrpc:
        if not self.config.bluesky.on:
            raise BadInput("Bluesky is off for this agent; apply plans/social.bluesky.md and set BLUESKY=on")
        return self.connect_bluesky()

    def connect_bluesky(self, password: str | None = None) -> Xrpc:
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
