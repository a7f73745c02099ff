"""The long-running process: starts up, keeps its state on record, and exits when it can't do its job."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NoReturn, TypeVar

from director.common.retry import retry
from units.agent.brain import TIMEOUT, Brain
from units.agent.courier import Courier
from units.agent.record import Record, Runner, record_path
from units.agent.responder import Responder
from units.agent.settings import Settings
from units.ollama.client import Ollama
from units.ollama.errors import TimedOut, Unreachable
from units.slack.api import SlackApi
from units.slack.errors import NotSent, SlackError, Unconfirmed
from units.slack.listener import Listener
from units.slack.presence import listening, listening_with
from units.slack.tokens import Tokens

T = TypeVar("T")
TICK = 0.25
BEAT = 5.0

log = logging.getLogger(__name__)


def run(settings: Settings, account: str) -> NoReturn:
    # Never closed: that would fail a generation in flight, whose note would then race with the exit.
    ollama = Ollama(settings.ollama_url, timeout=TIMEOUT)
    with listening(account), Record(record_path(account)) as record, ExitStack() as held:
        status = StatusReporter(record, settings.patience_seconds)
        status.report("reading its tokens, for which the keychain may be asking you")
        tokens = Tokens.load(account)
        held.enter_context(listening_with(tokens.app))
        status.installation = settings.installation(tokens)
        api = SlackApi(settings.slack_url, tokens.bot)

        # After a reboot, Ollama and the network may both come up later than the agent.
        brain = status.retry_until_up("Ollama", lambda: Brain(ollama, settings))
        bot = status.retry_until_up("Slack", api.identify)
        log.info("answering as @%s in %s, with %s", bot.name, bot.team, brain.model)
        courier = Courier(api, bot, record)
        responder = Responder(settings, bot.user_id, status.installation, brain, courier, record)
        responder.finish_interrupted(time.time())
        listener = Listener(api, tokens.app, responder.receive, settings.ping_seconds)
        status.retry_until_up("Slack", listener.connect)
        _watch(listener, responder, status, settings)


def _watch(
    listener: Listener, responder: Responder, status: "StatusReporter", settings: Settings
) -> NoReturn:
    """The SDK retries for ever, even with a revoked token. A supervisor can act only on an exit."""
    session, last_connected = None, time.monotonic()
    while not responder.rejection:
        previous, session = session, listener.session()
        if session != previous:
            log.info("connected to Slack" if session else "disconnected from Slack")
        status.report("connected to Slack" if session else "not connected to Slack", connected=bool(session))
        if session:
            last_connected = time.monotonic()
        elif time.monotonic() - last_connected > settings.patience_seconds:
            raise SlackError(
                f"Not connected to Slack for {settings.patience_seconds:g} s. {listener.diagnose()}"
            )
        time.sleep(TICK)
    raise responder.rejection


class StatusReporter:
    """Puts the runner's state on record when it changes, and every few seconds as a sign of life."""

    def __init__(self, record: Record, patience: float) -> None:
        self._record, self._patience = record, patience
        self._last: Runner | None = None
        self.installation = ""

    def report(self, detail: str, *, connected: bool = False) -> None:
        now = Runner(os.getpid(), self.installation, connected, detail, time.time())
        if not self._last or detail != self._last.detail or abs(now.beat - self._last.beat) >= BEAT:
            self._record.report(now)
            self._last = now

    def retry_until_up(self, service: str, call: Callable[[], T]) -> T:
        warned = False

        def attempt() -> T:
            self.report(f"waiting for {service}")
            return call()

        def warn_once(error: Exception) -> None:
            nonlocal warned
            if not warned:
                log.warning("waiting for %s: %s", service, error)
            warned = True

        passing = (Unreachable, TimedOut, NotSent, Unconfirmed)
        return retry(attempt, passing, self._patience, pause=TICK, longest_pause=BEAT, notice=warn_once)
