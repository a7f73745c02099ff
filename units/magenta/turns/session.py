"""One turn, as its tools see it: the rules on their calls, and what they have asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from director.common.errors import DirectorError
from units.magenta.errors import BadInput, MagentaError
from units.magenta.inbox.source import Notification, Participant
from units.magenta.mind import Call, ToolCall, ToolResult, Turn
from units.magenta.outbox.draft import STRANGERS, Draft
from units.magenta.turns import stranger
from units.magenta.turns.tool import Kind, Tool
from units.magenta.turns.view import AgentView


@dataclass
class Intents:
    """What tools have declared about the turn's notification, for the flow to act on afterwards."""

    posts: list[str] = field(default_factory=list)
    ignore: str | None = None
    ack_note: str | None = None


@dataclass
class Session:
    _agent: AgentView
    kind: Kind
    prompt: str
    tools: dict[str, Tool]
    notification: Notification | None = None
    participants: Sequence[Participant] = ()
    intents: Intents = field(default_factory=Intents)
    calls: list[Call] = field(default_factory=list)
    # The ids of the drafts that it submitted; `parked` are those that wait for it to end well.
    drafts: list[str] = field(default_factory=list)
    parked: list[str] = field(default_factory=list)
    turn: Turn | None = None
    _current: Tool | None = None

    @property
    def by_stranger(self) -> bool:
        return self.kind in STRANGERS or self.notification is not None

    @property
    def author(self) -> Participant | None:
        return self.notification.author if self.notification else None

    @property
    def agent(self) -> AgentView:
        return stranger.confined(self._agent, self.author) if self.by_stranger else self._agent

    @property
    def reply(self) -> str:
        return self.turn.reply if self.turn else ""

    @property
    def failure(self) -> str | None:
        return self.turn.failure if self.turn else "the turn was cut short"

    def submit(self, draft: Draft) -> str:
        """Send a tool's draft the one way out, and say where it stands. Raises if preflight aborts it.

        A turn that fails must publish nothing, so only a tool that ends the turn has its draft sent at once.
        """
        draft.origin = self.kind
        if self.by_stranger:
            if not self.notification:
                raise BadInput("this turn has no post to answer")
            stranger.admit(draft, self.notification, self.participants, kept_apart=True)
        # Only at its end is it known whether a stranger's turn was kept apart.
        if self.by_stranger or not (self._current and self._current.ends_turn):
            return self.park(self._agent.outbox.add(draft))
        self.drafts.append(draft.id)
        attempt = self._agent.outbox.submit(draft)
        if attempt.draft.status == "aborted":
            raise MagentaError(attempt.draft.report())
        return attempt.draft.report()

    def park(self, draft: Draft) -> str:
        """Have a stored draft sent when this turn has ended well."""
        if draft.id not in self.drafts:
            self.drafts.append(draft.id)
            self.parked.append(draft.id)
        return f"{draft.type} {draft.id} goes to preflight when this turn ends"

    def run_tool(self, call: ToolCall) -> ToolResult:
        chosen = self._current = self.tools[call.name]
        try:
            self._check_rules(chosen)
            text, ok = chosen.call(self, call.arguments), True
        except DirectorError as error:
            text, ok = f"error: {error}", False
        except Exception as error:
            # A bug in one tool must not leave the mind waiting for an answer.
            self._agent.events.error(f"the tool {call.name} failed: {error!r}")
            text, ok = f"error: {error!r}", False
        finally:
            self._current = None
        text = self._agent.masker.mask(text).encode(errors="replace").decode()
        self.calls.append(Call(call.name, call.arguments, text, ok))
        return ToolResult(text, ok, end_turn=ok and chosen.ends_turn)

    def _check_rules(self, chosen: Tool) -> None:
        made = Counter(call.name for call in self.calls if call.ok)
        if chosen.max_calls is not None and made[chosen.name] >= chosen.max_calls:
            raise BadInput(f"{chosen.name} has reached its limit of {chosen.max_calls} in this turn")
        if chosen.changes_config and any(self.tools[name].reads_strangers for name in made):
            raise BadInput(f"{chosen.name} can't be used in a turn that has read other people's text")
