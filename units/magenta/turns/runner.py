"""Running one turn at a time, across all of an agent's processes."""

import json
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from units.magenta.core.limits import BudgetKind
from units.magenta.core.text import as_text, clipped
from units.magenta.errors import BadInput, MagentaError
from units.magenta.inbox.source import Notification, Participant
from units.magenta.mind import MAX_STEPS, Answer, AttachedTool, DoesNotFit, MindError
from units.magenta.outbox.draft import OPERATOR, STRANGERS
from units.magenta.turns import offer
from units.magenta.turns.rule import Ask, is_private
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Kind, Tool

if TYPE_CHECKING:
    from units.magenta.agent import Agent

log = logging.getLogger(__name__)

FETCH = "fetch_webpage"
_MAX_RESULT = 50_000

_SHOWN = 5


class Turns:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent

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
            for attached in self._agent.mind.attached_tools()
            if attached.run and attached.name != "ping"
        ]

    def is_public(self, kind: Kind) -> bool:
        return _is_public(kind, self._suited(kind))

    def _suited(self, kind: Kind) -> list[Tool]:
        # Reversed, so that no later provider can replace a built-in tool.
        catalogue = [tool for provider in reversed(self._agent.hooks.tools) for tool in provider()]
        return [
            tool
            for tool in catalogue
            if kind in tool.kinds and tool.needs in (None, *self._agent.hooks.sources)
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
        with self._agent.turn_lock.held():
            if kind != "operator":
                self._agent.halt.check()
            tools = {tool.name: tool for tool in self.offered(kind) if only is None or tool.name in only}
            session = Session(
                self._agent,
                kind,
                prompt,
                tools,
                notification,
                participants,
                public=self.is_public(kind),
                ask=ask,
            )
            calls_left = self._agent.budget.left("model_calls") if budget else None
            log.info("the %s turn begins, with %d tools", kind, len(tools))
            try:
                self._converse(session, min(MAX_STEPS, calls_left or MAX_STEPS), answer and answer(session))
            finally:
                if budget and (session.turn or session.calls):
                    self._agent.budget.spend(budget)
                self._send_parked(session)
                for observer in self._agent.hooks.after_turn:
                    observer(session)
        return session

    def _converse(self, session: Session, max_steps: int, answer: Answer | None) -> None:
        events, guard = self._agent.events, session.guard
        lessons, marks = untold(self._agent, session)
        prompt = "\n".join([*self._introductions(session), *lessons, session.prompt])
        try:
            with ExitStack() as stack:
                for around in self._agent.hooks.around_turn:
                    stack.enter_context(around(session))
                self._agent.writes.undo_rejected()
                if not guard.public:
                    session.add_tools(self.attached())
                session.turn = self._agent.mind.turn(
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
                self._agent.model_backoff.note(error)
                events.outage("model", error)
            # A hook that fails to tidy up doesn't undo a turn that has been paid for.
            if not session.turn:
                raise
        else:
            self._agent.model_backoff.note(None)
            events.outage("model", None)
        for key, mark in marks.items():
            self._agent.store.put(key, mark)
        # A stranger's turn that fails is counted against its notification, and raises no anxiety.
        if session.failure and not session.by_stranger:
            events.error(f"the {session.kind} turn failed: {session.failure}")
        elif session.kind == "operator" and session.reply:
            events.add("operator_turn")
            if not self._agent.hooks.sources:
                # With nowhere to post, what it tells its operator is the writing in which drift can show.
                events.add("output", amount=len(session.reply))

    def _introductions(self, session: Session) -> list[str]:
        """The operator's messages stay as they were typed."""
        handles = {} if session.kind == "operator" else self._agent.hooks.handles
        return [f"You are @{handle} on {platform}." for platform, own in handles.items() if (handle := own())]

    def _send_parked(self, session: Session) -> None:
        for draft_id in session.parked:
            # A later call in the same turn may have closed it.
            with suppress(BadInput):
                if session.failure:
                    self._agent.outbox.close(
                        draft_id, "aborted", f"turn_failed: {session.failure}", by=session.kind
                    )
                else:
                    queued = self._agent.outbox.queue(draft_id)
                    log.info("%s", self._agent.outbox.commit(queued.id).draft.report())


def _is_public(kind: Kind, tools: Sequence[Tool]) -> bool:
    """Whether it can read strangers. A wake fetches only links that it was shown, so that alone can't."""
    reads = any(tool.reads_strangers and not tool.private and tool.name != FETCH for tool in tools)
    return kind in STRANGERS or (kind != OPERATOR and reads)


def untold(agent: "Agent", session: Session) -> tuple[list[str], dict[str, int]]:
    """Lines for this turn's prompt, and the marks to store once the model has seen them.

    A draft for a person is told of only in that person's turn. One for nobody is told of in the agent's own
    turns, and its reason only in a private one.
    """
    if session.by_stranger and not session.author:
        return [], {}
    person = session.author.id if session.author else None
    key = f"rejections_told.{person or ('public' if session.guard.public else 'own')}"
    mark = agent.store.get(key, 0)
    lines = []
    for event in agent.events.since(["rejected", "call_made"], 0):
        facts = json.loads(event.detail)
        if event.id > mark and facts["person"] == person and (line := _line(event.kind, facts, session)):
            lines.append(agent.masker.mask(line))
            mark = event.id
    return lines[-_SHOWN:], {key: mark} if lines else {}


def _line(kind: str, facts: dict[str, Any], session: Session) -> str | None:
    # It may have been rejected for what it gave away.
    if session.guard.public and not (facts["kept_apart"] or session.author):
        return None
    if kind == "call_made":
        return f"Your operator approved your {facts['text']}. It returned: {as_text(facts['result'])}"
    text, reason = facts["text"], facts["reason"]
    if session.guard.public:
        text = text if facts["kept_apart"] else ""
        reason = reason if session.author and not is_private(reason) else ""
    elif facts["kept_apart"]:
        session.guard.recall()
    said = f" {as_text(clipped(text, 200))}" if text else ""
    why = f" Their reason: {as_text(clipped(reason, 300))}" if reason else ""
    return f"Your operator rejected your {facts['type']}{said}, so it was not sent.{why}"
