"""What a turn leaves in the record, as lines of its plain format."""

import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from units.magenta.core.clock import iso
from units.magenta.core.core import Core
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import Notification
from units.magenta.outbox.draft import Draft
from units.magenta.turns.session import Session

Line = dict[str, Any]
# Far past what a model can write or read, and well inside what the record takes in one request.
MAX_TEXT = 1_000_000


class TurnRecorder:
    """Threads bear the agent's name: two agents answering one post must not share their thoughts."""

    def __init__(self, core: Core, inbox: Inbox, keep: Callable[[list[Line]], None]) -> None:
        self._core, self._inbox, self._keep = core, inbox, keep
        self._name = core.config.agent_name
        self._time = 0

    @contextmanager
    def turn(self, session: Session) -> Iterator[None]:
        """What was asked is kept before the model is called, and the rest however the turn ends."""
        thread = self._thread_of(session.notification) if session.notification else self._daily(session.kind)
        self._keep([self._opening(session, thread)])
        try:
            yield
        finally:
            self._keep(list(self._outcome(session, thread)))

    def published(self, draft: Draft) -> None:
        if not draft.text:
            return
        answered = self._inbox.get(draft.target_uri) if draft.target_uri else None
        if answered:
            self._keep([self._own(self._thread_of(answered), "message", draft.text, to=_author(answered))])
        else:
            self._keep([self._own(self._daily(draft.platform), "message", draft.text)])

    def _opening(self, session: Session, thread: str) -> Line:
        if post := session.notification:
            # The same id and time on every try, so that a post which takes several turns is recorded once.
            same = {"id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self._name} {post.id}")), "time": post.at}
            to = self._name if post.addressed else None
            return self._line(thread, _author(post), "message", post.text or f"({post.reason})", to=to) | same
        if session.kind == "operator":
            return self._line(
                thread, "operator", "message", session.prompt, sender_type="human", to=self._name
            )
        return self._line(thread, "heartbeat", "message", session.prompt, sender_type="system")

    def _outcome(self, session: Session, thread: str) -> Iterator[Line]:
        for thought in session.turn.thoughts if session.turn else ():
            yield self._own(thread, "thought", thought)
        for call in session.turn.calls if session.turn else session.calls:
            use = f"{call.name} {json.dumps(dict(call.arguments), ensure_ascii=False)}"
            yield (used := self._own(thread, "tool_use", use, tool_name=call.name))
            # Without its output, or the record would fill with copies of its own answers.
            yield self._line(thread, "tool", "tool_result", "", tool_use_id=used["id"], is_error=not call.ok)
        if session.reply and session.kind == "operator":
            yield self._own(thread, "message", session.reply, to="operator")
        elif session.reply:
            # No one hears these. To a post it is a proposal; what is then published is the message.
            yield self._own(thread, "thought" if session.notification else "journal", session.reply)

    def _own(self, thread: str, kind: str, text: str, **more: Any) -> Line:
        return self._line(thread, self._name, kind, text, sender_type="ai", **more)

    def _line(self, thread: str, sender: str, kind: str, text: str, **more: Any) -> Line:
        # The record orders by time alone, so no two lines get the same millisecond.
        self._time = max(self._time + 1, int(self._core.clock() * 1000))
        text = self._core.masker.mask(text)[:MAX_TEXT]
        return dict(
            id=str(uuid.uuid4()), time=self._time, thread=thread, sender=sender, kind=kind, text=text, **more
        )

    def _thread_of(self, post: Notification) -> str:
        return f"{self._name}/{post.root_uri or post.id}"

    def _daily(self, what: str) -> str:
        return f"{self._name}/{what}/{iso(self._core.clock())[:10]}"


def _author(post: Notification) -> str:
    """A Bluesky handle is a domain. A bare one is marked, so that it can't pass for an agent's name."""
    return post.actor if "." in post.actor else f"{post.actor}@{post.platform}"
