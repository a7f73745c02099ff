"""Running one turn at a time, across all of an agent's processes."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from units.magenta.core.backoff import Backoff
from units.magenta.core.budget import BudgetKind
from units.magenta.core.core import Core
from units.magenta.core.store.locks import Lock
from units.magenta.errors import BadInput, MagentaError
from units.magenta.inbox.source import InboxHooks, Notification, Participant
from units.magenta.mind import MAX_STEPS, Answer, AttachedTool, DoesNotFit, Mind, MindError
from units.magenta.outbox.draft import OPERATOR, STRANGERS
from units.magenta.outbox.outbox import Outbox
from units.magenta.turns import feedback, offer
from units.magenta.turns.rule import Ask
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Kind, Tool
from units.magenta.turns.view import AgentView

log = logging.getLogger(__name__)

FETCH = "fetch_webpage"
_MAX_RESULT = 50_000


@dataclass
class TurnHooks(InboxHooks):
    # The tools, asked for before each turn.
    tools: list[Callable[[], Iterable[Tool]]] = field(default_factory=list)
    # Entered before each turn and left after it, under the turn lock.
    around_turn: list[Callable[[Session], AbstractContextManager[object]]] = field(default_factory=list)
    # After each turn, even one that an outage cut short: `session.turn` is then None.
    after_turn: list[Callable[[Session], None]] = field(default_factory=list)


@dataclass(frozen=True)
class Turns:
    core: Core
    hooks: TurnHooks
    mind: Callable[[], Mind]
    outbox: Outbox
    lock: Lock
    model_backoff: Backoff
    for_tools: AgentView

    def offered(self, kind: Kind) -> list[Tool]:
        """Every tool that such a turn can reach."""
        tools = self._suited(kind)
        if _is_public(kind, tools):
            return [tool for tool in tools if not (tool.private or tool.changes_config)]
        return [tool for tool in tools if kind == OPERATOR or tool.name != FETCH]

    def attached(self) -> list[Tool]:
        """The tools that Letta holds, as ones of ours, so that their calls come here and meet the rule."""

        def call(attached: AttachedTool, _: Session, arguments: Mapping[str, Any]) -> str:
            assert attached.run
            if not (result := attached.run(arguments)).ok:
                raise MagentaError(result.text)
            return result.text[:_MAX_RESULT]

        # Nothing says what one reads or changes, so it counts as doing both.
        return [
            Tool(
                attached.name,
                attached.description,
                attached.parameters,
                partial(call, attached),
                frozenset(),
                reads_strangers=True,
                changes_config=True,
                group=offer.ATTACHED,
                private=True,
            )
            for attached in self.mind().attached_tools()
            if attached.run and attached.name != "ping"
        ]

    def is_public(self, kind: Kind) -> bool:
        return _is_public(kind, self._suited(kind))

    def _suited(self, kind: Kind) -> list[Tool]:
        # Reversed, so that no later provider can replace a built-in tool.
        catalogue = [tool for provider in reversed(self.hooks.tools) for tool in provider()]
        return [
            tool for tool in catalogue if kind in tool.kinds and tool.needs in (None, *self.hooks.sources)
        ]

    def run(
        self,
        kind: Kind,
        prompt: str,
        *,
        notification: Notification | None = None,
        participants: Sequence[Participant] = (),
        only: Collection[str] | None = None,
        budget: BudgetKind | None = None,
        ask: Ask | None = None,
        answer: Callable[[Session], Answer] | None = None,
    ) -> Session:
        """Raises MindError in an outage, and Halted unless the turn is the operator's.

        A model that misbehaves gives a session with a `failure`. `only` narrows the tools by name, `budget`
        pays for the turn, `answer` says what it must end with, and `ask` reaches an operator who is there.
        """
        with self.lock.held():
            if kind != "operator":
                self.core.halt.check()
            tools = {tool.name: tool for tool in self.offered(kind) if only is None or tool.name in only}
            session = Session(
                self.for_tools,
                kind,
                prompt,
                tools,
                notification,
                participants,
                public=self.is_public(kind),
                ask=ask,
            )
            calls_left = self.core.budget.left("model_calls") if budget else None
            log.info("the %s turn begins, with %d tools", kind, len(tools))
            try:
                self._converse(session, min(MAX_STEPS, calls_left or MAX_STEPS), answer and answer(session))
            finally:
                if budget and (session.turn or session.calls):
                    self.core.budget.spend(budget)
                self._send_parked(session)
                for observer in self.hooks.after_turn:
                    observer(session)
        return session

    def _converse(self, session: Session, max_steps: int, answer: Answer | None) -> None:
        events, guard = self.core.events, session.guard
        lessons, marks = feedback.untold(self.core, session)
        prompt = "\n".join([*self._introductions(session), *lessons, session.prompt])
        try:
            with ExitStack() as stack:
                for around in self.hooks.around_turn:
                    stack.enter_context(around(session))
                self.for_tools.writes.undo_rejected()
                if not guard.public:
                    session.add_tools(self.attached())
                session.turn = self.mind().turn(
                    prompt,
                    session.specs,
                    session.run_tool,
                    max_steps,
                    answer=answer,
                    apart=guard.begin(session.prompt),
                    on_mixed=guard.mix,
                )
        except MindError as error:
            # A post that doesn't fit the context is that post's failure, and no outage.
            if not (session.by_stranger and isinstance(error, DoesNotFit)):
                self.model_backoff.note(error)
                events.outage("model", error)
            # A hook that fails to tidy up doesn't undo a turn that has been paid for.
            if not session.turn:
                raise
        else:
            self.model_backoff.note(None)
            events.outage("model", None)
        for key, mark in marks.items():
            self.core.store.put(key, mark)
        # A stranger's turn that fails is counted against its notification, and raises no anxiety.
        if session.failure and not session.by_stranger:
            events.error(f"the {session.kind} turn failed: {session.failure}")
        elif session.kind == "operator" and session.reply:
            events.add("operator_turn")
            if not self.hooks.sources:
                # With nowhere to post, what it tells its operator is the writing in which drift can show.
                events.add("output", amount=len(session.reply))

    def _introductions(self, session: Session) -> list[str]:
        """The operator's messages stay as they were typed."""
        handles = {} if session.kind == "operator" else self.hooks.handles
        return [f"You are @{handle} on {platform}." for platform, own in handles.items() if (handle := own())]

    def _send_parked(self, session: Session) -> None:
        for draft_id in session.parked:
            # A later call in the same turn may have closed it.
            with suppress(BadInput):
                if session.failure:
                    self.outbox.close(draft_id, "aborted", f"turn_failed: {session.failure}", by=session.kind)
                else:
                    queued = self.outbox.queue(draft_id)
                    log.info("%s", self.outbox.commit(queued.id).draft.report())


def _is_public(kind: Kind, tools: Sequence[Tool]) -> bool:
    """Whether it can read strangers. A wake fetches only links that it was shown, so that alone can't."""
    reads = any(tool.reads_strangers and not tool.private and tool.name != FETCH for tool in tools)
    return kind in STRANGERS or (kind != OPERATOR and reads)
