"""The one rule for a turn that someone else starts.

It may answer that post, and change only its notes on and standing with that author. It sees the public
blocks, those notes and the public passages, without what is marked private. The rule is in what the turn's
tools are handed, so it holds for any tool, and on either mind.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from units.magenta.errors import BadInput
from units.magenta.inbox.source import Notification, Participant
from units.magenta.mind import Block, Mind, Passage
from units.magenta.outbox.after_commit import PUBLIC
from units.magenta.outbox.draft import Draft
from units.magenta.turns.view import AgentView, Notes

ANSWERS = ("reply", "quote", "like")
STANDINGS = ("follow", "mute", "block")
_PRIVATE = re.compile(r"\W*private\s*[:\]]", re.IGNORECASE)


def is_private(line: str) -> bool:
    return _PRIVATE.match(line) is not None


def may_do(action: str, notification: Notification) -> bool:
    """The agent never starts on someone who didn't address it, and only a post can be liked."""
    if action in ANSWERS:
        return notification.addressed or (action, notification.reason) == ("like", "quote")
    return action in STANDINGS


def admit(
    draft: Draft, notification: Notification, others: Sequence[Participant], *, kept_apart: bool
) -> None:
    """Refuse a draft that the rule forbids, and mark one that it leaves to a person."""
    target = notification.actor_id if draft.type in STANDINGS else notification.id
    if not may_do(draft.type, notification) or (draft.platform, draft.target_uri) != (
        notification.platform,
        target,
    ):
        raise _refusal(f"a {draft.type} there")
    draft.approved = draft.bypass_preflight = False
    if draft.named - {person.handle.lower() for person in (notification.author, *others)}:
        draft.holds.append("names_third_person")
    if not kept_apart:
        draft.holds.append("saw_private")


def shown_blocks(agent: AgentView, author: Participant | None) -> list[Block]:
    """Of a confined agent."""
    notes = agent.notes.read(author) if author else None
    return [*agent.mind.blocks.attached(), *([notes] if notes else [])]


def confined(agent: AgentView, author: Participant | None) -> AgentView:
    labels = agent.config.flow.public_blocks
    reading = ("did", "handle", "query", "resolve", "post_uri", "record")

    def attached() -> list[Block]:
        return [_public(block) for block in agent.mind.blocks.attached() if block.label in labels]

    def get(label: str) -> Block | None:
        return next((block for block in attached() if block.label == label), None)

    mind = _Only(
        blocks=lambda: _Only(attached=lambda: attached, get=lambda: get),
        passages=lambda: _Only(search=lambda: _PublicPassages(agent.mind).search),
    )
    view = _Only(
        config=lambda: agent.config,
        clock=lambda: agent.clock,
        masker=lambda: agent.masker,
        mind=lambda: mind,
        notes=lambda: _AuthorsNotes(agent.notes, author),
        bluesky=lambda: _Only(**{name: partial(getattr, agent.bluesky, name) for name in reading}),
    )
    return cast(AgentView, view)


class _Only:
    """An object with just these attributes, each got when it is asked for."""

    def __init__(self, **allowed: Callable[[], Any]) -> None:
        self._allowed = allowed

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in self._allowed:
            raise _refusal(f"`{name}`")
        return self._allowed[name]()


@dataclass(frozen=True)
class _PublicPassages:
    _mind: Mind

    def search(self, query: str, limit: int = 5, tags: Sequence[str] = ()) -> list[Passage]:
        return [
            replace(passage, text=_without_private(passage.text))
            for passage in self._mind.passages.search(query, limit, [PUBLIC])
            if "private" not in passage.tags and (not tags or {*tags} & {*passage.tags})
        ]


@dataclass(frozen=True)
class _AuthorsNotes:
    _notes: Notes
    _author: Participant | None

    def read(self, person: Participant) -> Block | None:
        block = self._notes.read(self._checked(person))
        return block and _public(block)

    def write(self, person: Participant, text: str) -> Block:
        """The private lines stay, since this turn can't see them."""
        old = self._notes.read(self._checked(person))
        hidden = filter(is_private, old.value.splitlines() if old else [])
        return _public(self._notes.write(person, "\n".join([text, *hidden])))

    def pin(self, person: Participant) -> Block:
        raise _refusal("keeping notes in the context")

    def _checked(self, person: Participant) -> Participant:
        if not self._author or (person.platform, person.id) != (self._author.platform, self._author.id):
            raise _refusal("your notes on anyone else")
        return person


def _public(block: Block) -> Block:
    return replace(block, value=_without_private(block.value))


def _without_private(text: str) -> str:
    return "\n".join(line for line in text.splitlines() if not is_private(line))


def _refusal(what: str) -> BadInput:
    return BadInput(
        f"not allowed: {what}. This turn may only answer this post, and change your notes on its author"
    )
