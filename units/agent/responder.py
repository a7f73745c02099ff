"""Gives each message one reply: the model's answer, or a note saying why there is none."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from director.common.errors import DirectorError
from units.agent.brain import Answer, Brain
from units.agent.courier import Courier
from units.agent.messages import Message, message_in
from units.agent.mrkdwn import to_messages
from units.agent.record import Entry, Outcome, Record
from units.agent.settings import Settings
from units.agent.threads import Exchange, Threads
from units.slack.errors import BadToken
from units.slack.tokens import redact

BUSY = Answer("", ("I'm busy with another message. Please ask again in a moment.",), "busy")
INTERRUPTED = Answer("", ("I was restarted before I could answer. Please ask again.",), "interrupted")
FORGOTTEN = "I no longer have this thread's earlier messages, so I read only this one."
# After this long, an apology is only noise.
APOLOGY_SECONDS = 86400

log = logging.getLogger(__name__)


class Responder:
    def __init__(
        self,
        settings: Settings,
        bot_user: str,
        installation: str,
        brain: Brain,
        courier: Courier,
        record: Record,
    ) -> None:
        self._settings, self._bot_user, self._installation = settings, bot_user, installation
        self._brain, self._courier, self._record = brain, courier, record
        self._generating = threading.Lock()
        self._threads = Threads()
        self.rejection: BadToken | None = None
        """Set once Slack rejects the bot token, after which no reply can get through."""

    def receive(self, event: dict[str, Any]) -> None:
        """Claim the message and return at once, so that it is on record before it is acknowledged."""
        message = message_in(event, self._bot_user, self._settings.triggers)
        fresh = message and self._record.take(message, self._installation)
        log.info(
            "event %s user=%s channel=%s length=%d: %s",
            *(event.get(key) for key in ("type", "user", "channel")),
            len(event.get("text") or ""),
            "taken" if fresh else "seen before" if message else "ignored",
        )
        if message and fresh:
            free = self._generating.acquire(blocking=False)
            self._start(message, lambda: self._reply(message, self._generate(message) if free else BUSY))

    def finish_interrupted(self, now: float) -> None:
        """Slack won't resend what an earlier runner acknowledged, and its text isn't kept. So apologise."""
        for entry in self._record.unfinished():
            if now - entry.received > APOLOGY_SECONDS:
                self._record.mark(entry.message, Outcome.UNDELIVERED)
            else:
                self._start(entry.message, partial(self._apologise, entry))

    def _apologise(self, entry: Entry) -> None:
        if self._courier.was_sent(entry):
            self._record.mark(entry.message, Outcome.NOTED)
            log.info("an earlier runner's reply in channel=%s had got through", entry.message.channel)
        else:
            self._reply(entry.message, INTERRUPTED)

    def _generate(self, message: Message) -> Answer:
        try:
            admin, earlier = message.user == self._settings.admin_user, self._threads.earlier(message)
            answer = self._brain.answer(message.text, admin=admin, files=message.files, earlier=earlier)
            if self._settings.thread_memory and answer.text:
                # Before it is posted, since a follow-up can arrive ahead of Slack's confirmation.
                self._threads.add(message, Exchange(answer.question, answer.text))
                if not earlier and self._record.has_answered_in(message.channel, message.thread):
                    answer = replace(answer, notes=(FORGOTTEN, *answer.notes))
            return answer
        finally:
            self._generating.release()

    def _reply(self, message: Message, answer: Answer) -> None:
        # Redacted again, since removing Markdown can join the halves of a token.
        parts = [redact(part) for part in to_messages(answer.text, answer.notes)]
        self._courier.send(message, parts)
        self._record.mark(message, Outcome.ANSWERED if answer.text else Outcome.NOTED)
        remark = f", with no answer: {answer.problem}" if answer.problem else ""
        log.info("replied channel=%s length=%d%s", message.channel, sum(map(len, parts)), remark)

    def _start(self, message: Message, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except DirectorError as error:
                log.error("no reply confirmed in channel=%s: %s", message.channel, error)
                self._threads.drop(message)
                if isinstance(error, BadToken):
                    self.rejection = error
                with suppress(DirectorError):
                    self._record.mark(message, Outcome.UNDELIVERED)

        threading.Thread(target=guarded, daemon=True).start()
