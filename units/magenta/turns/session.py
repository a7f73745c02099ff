"""One turn, as its tools see it: the rules on their calls, and what they have asked for."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from director.common.errors import DirectorError
from units.magenta.core.text import clipped
from units.magenta.errors import BadInput, MagentaError, Rejected, Unavailable, Unknowable
from units.magenta.inbox.source import Notification, Participant
from units.magenta.mind import Call, MindUnavailable, ToolCall, ToolResult, ToolSpec, Turn
from units.magenta.outbox.draft import CALL, HERE, Draft, Part
from units.magenta.outbox.handler import Receipt
from units.magenta.turns import offer
from units.magenta.turns.rule import Ask, Guard, Need, Waits
from units.magenta.turns.tool import Kind, Tool

if TYPE_CHECKING:
    from units.magenta.agent import Agent

MAX_HELD_CALLS = 3


@dataclass
class Intents:
    """What tools have declared about the turn's notification, for the flow to act on afterwards."""

    posts: list[str] = field(default_factory=list)
    ignore: str | None = None
    ack_note: str | None = None


class Session:
    """`agent` and `submit` keep to the rule in `rule.py`."""

    def __init__(
        self,
        agent: "Agent",
        kind: Kind,
        prompt: str,
        tools: dict[str, Tool],
        notification: Notification | None = None,
        participants: Sequence[Participant] = (),
        *,
        public: bool = False,
        ask: Ask | None = None,
    ) -> None:
        self._agent = agent
        self.kind, self.prompt, self.tools, self.notification = kind, prompt, tools, notification
        self.guard = Guard(
            agent, kind, public=public, notification=notification, participants=participants, ask=ask
        )
        self.agent, self.by_stranger = self.guard.view, self.guard.by_stranger
        self.author = notification.author if notification else None
        self.intents = Intents()
        self.calls: list[Call] = []
        # The ids of the drafts that it submitted; `parked` are those that wait for it to end well.
        self.drafts: list[str] = []
        self.parked: list[str] = []
        self.turn: Turn | None = None
        # The mind reads this list at each step.
        self.specs: list[ToolSpec] = offer.specs(kind, tools)
        self._loaded: list[str] = []
        self._held_calls = 0
        self._current: Tool | None = None

    @property
    def reply(self) -> str:
        return self.turn.reply if self.turn else ""

    @property
    def failure(self) -> str | None:
        return self.turn.failure if self.turn else "the turn was cut short"

    def add_tools(self, attached: Sequence[Tool]) -> None:
        """Each has to be sent in full, or Letta would offer its own. One of ours keeps its name."""
        for tool in attached:
            self.tools[tool.name] = replace(self.tools.get(tool.name, tool), group=offer.ATTACHED)
        self.load([])

    def load(self, names: Sequence[str]) -> None:
        """Send these tools in full from the next step on, in place of the earliest that were loaded."""
        self._loaded = [*(name for name in self._loaded if name not in names), *names][-offer.MAX_LOADED :]
        self.specs[:] = offer.specs(self.kind, self.tools, self._loaded)

    def submit(self, draft: Draft) -> str:
        """Send a tool's draft the one way out, and say where it stands. Raises if preflight aborts it.

        A turn that fails must publish nothing, so only a tool that ends the turn has its draft sent at once.
        """
        self.guard.admit(draft)
        self.drafts.append(draft.id)
        if self.by_stranger or not (self._current and self._current.ends_turn):
            return self._parked(self._agent.outbox.add(draft))
        attempt = self._agent.outbox.submit(draft)
        if attempt.draft.status == "aborted":
            raise MagentaError(attempt.draft.report())
        return attempt.draft.report()

    def park(self, draft: Draft) -> str:
        """Have a stored draft sent when this turn has ended well."""
        self.guard.admit(draft)
        self._agent.outbox.hand_in(draft)
        if draft.id not in self.drafts:
            self.drafts.append(draft.id)
        return self._parked(draft)

    def run_tool(self, call: ToolCall) -> ToolResult:
        chosen, waits = self.tools[call.name], False
        try:
            try:
                text, ok = self.perform(call), True
            except Waits as waiting:
                text, ok, waits = self._hold(call, waiting.need), True, True
        except DirectorError as error:
            text, ok = f"error: {error}", False
        except Exception as error:
            # A bug in one tool must not leave the mind waiting for an answer.
            self._agent.events.error(f"the tool {call.name} failed: {error!r}")
            text, ok = f"error: {error!r}", False
        if not ok:
            # It may have guessed the arguments from the name alone.
            self.load([call.name])
        text = self._agent.masker.mask(text).encode(errors="replace").decode()
        self.calls.append(Call(call.name, call.arguments, text, ok))
        return ToolResult(text, ok, end_turn=ok and chosen.ends_turn and not waits)

    def perform(self, call: ToolCall) -> str:
        chosen = self._current = self.tools[call.name]
        try:
            made = sum(earlier.ok and earlier.name == chosen.name for earlier in self.calls)
            if chosen.max_calls is not None and made >= chosen.max_calls:
                raise BadInput(f"{chosen.name} has reached its limit of {chosen.max_calls} in this turn")
            self.guard.before_call(chosen, call.arguments)
            with self._agent.writes.by(self.guard.author):
                result = chosen.call(self, call.arguments)
            self.guard.after_call(chosen, result)
            return result
        finally:
            self._current = None

    def _parked(self, draft: Draft) -> str:
        if draft.id not in self.parked:
            self.parked.append(draft.id)
        return f"{draft.type} {draft.id} goes to preflight when this turn ends"

    def _hold(self, call: ToolCall, need: Need) -> str:
        record = {"tool": call.name, "arguments": dict(call.arguments), "writes": need.text}
        held = self._agent.drafts.newest(["held"])
        draft = next((old for old in held if old.type == CALL and old.record == record), None)
        if not draft:
            self._held_calls += 1
            if self._held_calls > MAX_HELD_CALLS:
                raise BadInput("not allowed: too many calls of this turn already wait for your operator")
            draft = Draft(
                type=CALL,
                intent=need.what,
                platform=HERE,
                record=record,
                origin=self.kind,
                turn=self.guard.author.turn,
                holds=["saw_private"],
                reasons=["saw_private"],
            )
            self.drafts.append(self._agent.outbox.add(draft, "held").id)
        return f"not done yet: it waits for your operator to approve {draft.id}. Don't repeat it"


@dataclass(frozen=True)
class HeldCalls:
    """The outbox's handler for a tool call that waited: approving it makes the call."""

    agent: "Agent"

    def problems(self, draft: Draft) -> list[str]:
        # Only a turn that was stopped makes one, and only a person lets it go on.
        return [] if "saw_private" in draft.holds else ["unsupported_type"]

    def prepare(self, draft: Draft) -> list[Part]:
        return [Part(key=draft.id)]

    def send(self, draft: Draft, part: Part) -> Receipt:
        record = draft.record or {}

        def as_approved(need: Need) -> bool:
            if need.text and record["writes"] not in ("", need.text):
                raise BadInput("it would now write something other than what you were shown")
            return True

        try:
            tools = {
                tool.name: tool
                for tool in (*self.agent.turns.attached(), *self.agent.turns.offered("operator"))
            }
            if record["tool"] not in tools:
                raise BadInput(f"there is no tool {record['tool']} now")
            session = Session(self.agent, "operator", "", tools, ask=as_approved)
            session.guard.mix()
            result = session.perform(ToolCall(draft.id, record["tool"], record["arguments"]))
        except (Unavailable, MindUnavailable) as error:
            raise Unavailable(str(error), in_doubt=False) from None
        except DirectorError as error:
            raise Rejected(str(error)) from None
        result = self.agent.masker.mask(result)
        facts = {"person": None, "kept_apart": False, "text": draft.content, "result": clipped(result, 4000)}
        self.agent.events.add("call_made", json.dumps(facts))
        return Receipt(clipped(" ".join(result.split()), 100) or "done")

    def find(self, draft: Draft, part: Part) -> Receipt | None:
        raise Unknowable(
            "the call may have been made. Look at `magenta memory log`: approving makes it again"
        )
