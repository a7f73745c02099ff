"""Asking the model what to do about a notification."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from units.magenta.core.clock import iso
from units.magenta.core.core import Core
from units.magenta.core.text import links_in
from units.magenta.inbox.source import Context, Notification
from units.magenta.mind import Answer
from units.magenta.outbox.commitments import Commitments
from units.magenta.outbox.draft import TEXT_TYPES, Draft, thread_text
from units.magenta.outbox.handler import OutboxHooks
from units.magenta.respond.candidate import Candidate, read_candidates
from units.magenta.respond.observe import Observation
from units.magenta.respond.prompt import USE_TOOLS, how_to_answer, post_of, prompt_for, schema_for
from units.magenta.respond.score import best
from units.magenta.turns.rule import ANSWERS, STANDINGS, may_do
from units.magenta.turns.runner import FETCH, Turns
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Kind

_PLACEHOLDER = re.compile(r"[\s.…]*|\s*<[a-z][^<>]*>\s*", re.IGNORECASE)
_MAX_PARTS = 3
# Last of all, where a small model attends to it.
_CUE = "\nWhat do you say to them? Keep it to one or two short sentences."


@dataclass(frozen=True)
class Proposal:
    """With a `failure`, the notification is left for later. `metadata` joins the draft's."""

    candidates: list[Candidate] = field(default_factory=list)
    failure: str | None = None
    tools_called: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    kept_apart: bool = True
    # The id of the turn, whose memory writes go with the draft.
    turn: str = ""


@dataclass(frozen=True)
class Proposer:
    core: Core
    hooks: OutboxHooks
    turns: Turns
    commitments: Commitments

    def propose(self, observation: Observation) -> Proposal:
        notification, context, config = observation.notification, observation.context, self.core.config
        actions, flags = self._actions(notification), config.preflight.human_risk_flags
        first_actions = [*actions, USE_TOOLS] if self._starts_held(context) else actions
        instructions = context.instructions or how_to_answer(actions, flags)
        promises = self.commitments.reminders(thread=notification.root_uri or notification.id)
        cue = _CUE if notification.addressed and not context.instructions else ""
        reminder = f"{instructions}\n\n{post_of(observation)}{cue}"
        # Every answer that could be read, so that a correction which goes wrong loses nothing.
        answers: list[list[Candidate]] = []

        def correct(session: Session, reply: str) -> str | None:
            if session.intents.posts or session.intents.ignore is not None or session.parked:
                return None
            if (candidates := _written(reply, notification)) is None:
                return f"That was not an answer in the form asked for.\n{reminder}"
            answers.append(candidates[: config.flow.max_candidates])
            return self._fault(answers[-1], observation)

        schema = None if context.instructions else schema_for(actions, flags)
        first_schema = schema_for(first_actions, flags) if USE_TOOLS in first_actions else None
        kind: Kind = "x" if notification.platform == "x" else "social"
        prompt = prompt_for(
            observation,
            iso(self.core.clock()),
            promises,
            (context.instructions or how_to_answer(first_actions, flags)) + cue,
        )
        session = self.turns.run(
            kind,
            prompt,
            only=[tool.name for tool in self.turns.offered(kind) if tool.name != FETCH or links_in(prompt)],
            notification=notification,
            participants=context.participants,
            budget=notification.budget_kind,
            answer=lambda session: Answer(
                partial(correct, session),
                schema,
                config.flow.tool_steps,
                reminder,
                first_schema,
                _asks_for_tools,
            ),
        )
        called = [call.name for call in session.calls]
        found = _outcome(session, answers)
        if isinstance(found, str):
            return Proposal(failure=found, tools_called=called)
        found = [self._fitted(candidate, notification) for candidate in found]
        metadata = {} if session.intents.ack_note is None else {"ack_note": session.intents.ack_note}
        return Proposal(found, None, called, metadata, not session.guard.mixed, session.guard.author.turn)

    def _starts_held(self, context: Context) -> bool:
        """Only Ollama holds a model to a schema, and a prompt of one's own may ask for another form."""
        config = self.core.config
        if config.mind != "ollama" or not config.flow.tool_steps or context.instructions:
            return False
        return "candidates" not in self.turns.mind().system_prompt()

    def _actions(self, notification: Notification) -> list[str]:
        """The likeliest first."""
        possible = [
            action
            for action in (*ANSWERS, *STANDINGS)
            if (action == "reply" or (notification.platform, action) in self.hooks.handlers)
            and may_do(action, notification)
            and not (action in ("like", "quote") and _is_question(notification))
        ]
        first = ["reply", "ignore"] if "reply" in possible else ["ignore"]
        return list(dict.fromkeys([*first, *possible, "stop"]))

    def _fault(self, candidates: list[Candidate], observation: Observation) -> str | None:
        notification = observation.notification
        chosen = best(candidates, observation, self.core.config.flow).candidate
        if chosen.action_type == "like" and _is_question(notification):
            return "They asked a question, which a like doesn't answer. Reply to it, or ignore it."
        if self._too_long(chosen.action_type, chosen.text, notification):
            return "That text is too long to post. Answer in the same form again, with half as many words."
        return None

    def _fitted(self, candidate: Candidate, notification: Notification) -> Candidate:
        """An answer that is still too long becomes a short thread, parted between its sentences."""
        action = candidate.action_type
        if not self._too_long(action, candidate.text, notification):
            return candidate
        posts: list[str] = []
        for sentence in re.split(r"(?<=[.!?]\s)|(?<=[。！？\n])", " ".join(Draft(text=candidate.text).posts)):
            if posts and not self._too_long(action, (posts[-1] + sentence).strip(), notification):
                posts[-1] += sentence
            else:
                posts.append(sentence)
        if len(posts) > _MAX_PARTS:
            return candidate
        return candidate.model_copy(update={"text": thread_text([post.strip() for post in posts])})

    def _too_long(self, action: str, text: str, notification: Notification) -> bool:
        handler = self.hooks.handlers.get((notification.platform, action))
        draft = Draft(type=action, text=text, target_uri=notification.id)
        return bool(handler and "text_too_long" in handler.problems(draft))


def _asks_for_tools(reply: str) -> bool:
    return bool(re.search(rf'"action"\s*:\s*"{USE_TOOLS}"', reply))


def _is_question(notification: Notification) -> bool:
    return notification.addressed and bool(re.search(r"[?？؟](?![\w=])|？", notification.text))


def _written(reply: str, notification: Notification | None) -> list[Candidate] | None:
    """None if it holds no answer. A small model may write a placeholder, or just repeat the question."""
    if not (candidates := read_candidates(reply)):
        return candidates
    question = _words(notification.text) if notification and _is_question(notification) else None

    def is_empty(text: str) -> bool:
        return bool(_PLACEHOLDER.fullmatch(text)) or ("?" in text and _words(text) == question)

    return [
        each for each in candidates if not (each.action_type in TEXT_TYPES and is_empty(each.text))
    ] or None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"@[\w.-]+", "", text.lower()))


def _outcome(session: Session, answers: list[list[Candidate]]) -> list[Candidate] | str:
    """What the tools declared, else what the model wrote. A string says what is wrong."""
    intents = session.intents
    if intents.ignore is not None:
        if intents.posts or any(
            each.action_type == "reply" for each in _written(session.reply, session.notification) or []
        ):
            return "the model both ignored it and replied to it"
        return [Candidate(action_type="ignore", intent=intents.ignore)]
    if answers and not intents.posts:
        return answers[-1]
    if session.failure:
        return session.failure
    if intents.posts:
        return [Candidate(action_type="reply", text=thread_text(intents.posts))]
    return [] if session.parked else "the model's answer was unreadable"
