"""Tools for the agent's notes on people."""

from collections.abc import Callable
from typing import Annotated

from pydantic import BeforeValidator, Field

from units.magenta.core.text import listed
from units.magenta.errors import BadInput
from units.magenta.features.notes import MAX_IN_CONTEXT, X_PREFIX, heading, plain_label, usage
from units.magenta.inbox.source import Participant
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Words, tool

UserId = Annotated[str, Field(pattern=r"^[0-9]{1,20}$", description="The numeric author_id.")]
UserIds = Annotated[list[UserId], Field(min_length=1, max_length=MAX_IN_CONTEXT), BeforeValidator(listed)]


@tool(needs="x", private=True)
def attach_x_user_blocks(session: Session, user_ids: UserIds) -> str:
    """Keep your notes on these X users in your context until you detach them. Missing ones are made."""
    wanted = {plain_label(_on_x(user_id)) for user_id in user_ids}
    present = {block.label for block in session.agent.mind.blocks.attached()}
    if sum(label.startswith(X_PREFIX) for label in present | wanted) > 2 * MAX_IN_CONTEXT:
        raise BadInput(f"at most {2 * MAX_IN_CONTEXT} X users' notes fit in your context; detach some first")
    for person in map(_on_x, user_ids):
        session.agent.notes.pin(person)
    return f"attached {', '.join(sorted(wanted))}"


@tool("stale", needs="x", private=True)
def detach_x_user_blocks(session: Session, user_ids: UserIds) -> str:
    """Take your notes on these X users out of your context. The notes are kept."""
    labels = [plain_label(_on_x(user_id)) for user_id in user_ids]
    for label in labels:
        session.agent.mind.blocks.detach(label)
    return f"out of your context: {', '.join(labels)}"


@tool("x", needs="x")
def x_user_note_append(session: Session, user_id: UserId, note: Words) -> str:
    """Add a line to your notes on an X user."""
    return _edit(session, _on_x(user_id), lambda old: f"{old}\n{note}")


@tool("x", needs="x")
def x_user_note_set(session: Session, user_id: UserId, content: str) -> str:
    """Replace all your notes on an X user."""
    return _edit(session, _on_x(user_id), lambda _: content)


@tool("x", needs="x")
def x_user_note_replace(
    session: Session, user_id: UserId, old_text: Annotated[str, Field(min_length=1)], new_text: str
) -> str:
    """Replace every occurrence of a text in your notes on an X user."""

    def replace(old: str) -> str:
        if old_text not in old:
            raise BadInput(f"your notes on {user_id} don't hold that text")
        return old.replace(old_text, new_text)

    return _edit(session, _on_x(user_id), replace)


@tool("stale", needs="x", private=True)
def x_user_note_view(session: Session, user_id: UserId) -> str:
    """Your notes on an X user."""
    return _view(session, _on_x(user_id))


@tool("social", "stale", needs="bluesky")
def bsky_user_note_append(session: Session, handle: str, note: Words) -> str:
    """Add a line to your notes on a Bluesky user."""
    return _edit(session, session.agent.bluesky.identify(handle), lambda old: f"{old}\n{note}")


@tool("social", "stale", needs="bluesky")
def bsky_user_note_set(session: Session, handle: str, content: str) -> str:
    """Replace all your notes on a Bluesky user."""
    return _edit(session, session.agent.bluesky.identify(handle), lambda _: content)


@tool("stale", needs="bluesky", private=True)
def bsky_user_note_view(session: Session, handle: str) -> str:
    """Your notes on a Bluesky user."""
    return _view(session, session.agent.bluesky.identify(handle))


def _on_x(user_id: str) -> Participant:
    return Participant("x", user_id, "")


def _view(session: Session, person: Participant) -> str:
    block = session.agent.notes.read(person)
    return block.value if block else f"you have no notes on {person.handle or person.id}"


def _edit(session: Session, person: Participant, change: Callable[[str], str]) -> str:
    """`change` gets the notes without their heading, so that it can't lose or spoil that."""
    block = session.agent.notes.read(person)
    notes = _without_heading(change(_without_heading(block.value if block else "")))
    return f"wrote {usage(session.agent.notes.write(person, f'{heading(person)}{notes}'))}"


def _without_heading(text: str) -> str:
    """Each line of what is left starts with a line break."""
    first, _, rest = text.strip().partition("\n")
    notes = rest.strip() if first.startswith(("# User: ", "# X User: ")) else text.strip()
    return f"\n{notes}" if notes else ""
