"""Running one turn at a time, across all of an agent's processes."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field

from units.magenta.core.backoff import Backoff
from units.magenta.core.budget import BudgetKind
from units.magenta.core.core import Core
from units.magenta.core.store.locks import Lock
from units.magenta.errors import BadInput
from units.magenta.inbox.source import InboxHooks, Notification, Participant
from units.magenta.mind import MAX_STEPS, Answer, DoesNotFit, Mind, MindError
from units.magenta.outbox.draft import STRANGERS
from units.magenta.outbox.outbox import Outbox
from units.magenta.turns.rejections import Rejections
from units.magenta.turns.session import Session
from units.magenta.turns.stranger import shown_blocks
from units.magenta.turns.tool import Kind, Tool
from units.magenta.turns.view import AgentView

log = logging.getLogger(__name__)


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
    # Only handed on, to the tools.
    for_tools: AgentView

    def offered(self, kind: Kind) -> list[Tool]:
        # Reversed, so that no later provider can replace a built-in tool.
        catalogue = [tool for provider in reversed(self.hooks.tools) for tool in provider()]
        tools = [
            tool for tool in catalogue if kind in tool.kinds and tool.needs in (None, *self.hooks.sources)
        ]
        # The operator's turns have every tool, and lose these only once they do read a stranger: see Session.
        if kind in STRANGERS or (kind != "operator" and any(tool.reads_strangers for tool in tools)):
            return [tool for tool in tools if not tool.changes_config]
        return tools

    def run(
        self,
        kind: Kind,
        prompt: str,
        *,
        notification: Notification | None = None,
        participants: Sequence[Participant] = (),
        only: Collection[str] | None = None,
        purse: BudgetKind | None = None,
        answer: Callable[[Session], Answer] | None = None,
    ) -> Session:
        """Raises MindError in an outage, and Halted unless the turn is the operator's.

        A model that misbehaves gives a session with a `failure`. `only` narrows the tools by name, `purse`
        is the budget that pays for the turn, and `answer` says what the turn must end with.
        """
        with self.lock.held():
            if kind != "operator":
                self.core.halt.check()
            tools = {tool.name: tool for tool in self.offered(kind) if only is None or tool.name in only}
            session = Session(self.for_tools, kind, prompt, tools, notification, participants)
            calls_left = self.core.budget.left("model_calls") if purse else None
            log.info("the %s turn begins, with %d tools", kind, len(tools))
            try:
                self._converse(session, min(MAX_STEPS, calls_left or MAX_STEPS), answer and answer(session))
            finally:
                if purse and (session.turn or session.calls):
                    self.core.budget.spend(purse)
                self._send_parked(session)
                for observer in self.hooks.after_turn:
                    observer(session)
        return session

    def _converse(self, session: Session, max_steps: int, answer: Answer | None) -> None:
        events, rejections = self.core.events, Rejections(self.core, session.by_stranger)
        lessons, mark = rejections.untold(session.author)
        try:
            with ExitStack() as stack:
                for around in self.hooks.around_turn:
                    stack.enter_context(around(session))
                session.turn = self.mind().turn(
                    "\n".join(
                        [*self._introductions(session), *map(self.core.masker.mask, lessons), session.prompt]
                    ),
                    [tool.spec for tool in session.tools.values()],
                    session.run_tool,
                    max_steps,
                    answer=answer,
                    apart=shown_blocks(session.agent, session.author) if session.by_stranger else None,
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
        rejections.told(mark)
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
        exposed = session.by_stranger and not (session.turn and session.turn.kept_apart)
        for draft_id in session.parked:
            # A later call in the same turn may have closed it.
            with suppress(BadInput):
                if session.failure:
                    self.outbox.close(draft_id, "aborted", f"turn_failed: {session.failure}", by=session.kind)
                else:
                    queued = self.outbox.queue(draft_id, holds=["saw_private"] if exposed else [])
                    log.info("%s", self.outbox.commit(queued.id).draft.report())
