"""Tools for thinking in public. What they publish is a draft like any other, and anyone can read it."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from units.magenta.core.text import Fraction, as_text, clipped
from units.magenta.errors import BadInput, describe
from units.magenta.features.bluesky.records import lexicons
from units.magenta.outbox.draft import Draft
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Limit, Tags, tool

_COLLECTIONS = {
    "concepts": lexicons.Concept.collection,
    "memories": lexicons.Memory.collection,
    "thoughts": lexicons.Thought.collection,
    "reflections": lexicons.REFLECTIONS,
}
_SHOWN_CHARACTERS = 2000


@tool("curiosity", "boredom", "stale", needs="bluesky")
def publish_concept(
    session: Session,
    concept: str,
    definition: str,
    confidence: Fraction | None = None,
    related: Tags = (),
) -> str:
    """Publish what you understand by a concept, replacing your earlier record of that name."""
    percent = None if confidence is None else round(confidence * 100)
    fields = {"concept": concept, "understanding": definition, "related": related or None}
    return _publish(session, "concept", confidence=percent, **fields)


@tool("curiosity", "boredom", needs="bluesky")
def publish_memory(
    session: Session, content: str, memory_type: lexicons.MemoryType = "episodic", tags: Tags = ()
) -> str:
    """Publish a memory as a record that anyone can read."""
    return _publish(session, "memory", content=content, type=memory_type, tags=tags or None)


@tool("curiosity", "boredom", "drift", needs="bluesky")
def publish_thought(
    session: Session, thought: str, thought_type: lexicons.ThoughtType = "reasoning", context_uri: str = ""
) -> str:
    """Publish a piece of your reasoning as a record that anyone can read."""
    return _publish(session, "thought", thought=thought, type=thought_type, contextUri=context_uri or None)


@tool("boredom", needs="bluesky", max_calls=1, ends_turn=True)
def create_whitewind_blog_post(session: Session, title: str, content: str, subtitle: str = "") -> str:
    """Publish a blog post in Markdown on WhiteWind. Returns its URL, or says that it is held or deferred."""
    return _publish(session, "blog", title=title, content=content, subtitle=subtitle or None)


@tool("social", "x", operator=False)
def annotate_ack(session: Session, note: Annotated[str, Field(max_length=3000)] = "") -> str:
    """Once your reply is sent, record that you saw their post, with a note. On Bluesky that is public."""
    session.intents.ack_note = note.strip()
    return "noted; it is recorded if you reply"


@tool("curiosity", "boredom", "drift", "stale", needs="bluesky")
def list_my_concepts(session: Session, limit: Limit = 20) -> str:
    """The concepts that you have published."""
    return as_text(_read(session, session.agent.bluesky.did, ["concepts"], limit))


@tool("boredom", "drift", needs="bluesky")
def list_my_memories(session: Session, limit: Limit = 20) -> str:
    """The memories that you have published, newest first."""
    return as_text(_read(session, session.agent.bluesky.did, ["memories"], limit))


@tool("boredom", "drift", needs="bluesky")
def list_my_thoughts(session: Session, limit: Limit = 10) -> str:
    """The thoughts that you have published, newest first."""
    return as_text(_read(session, session.agent.bluesky.did, ["thoughts"], limit))


@tool("curiosity", needs="bluesky", reads_strangers=True, addresses=("target",))
def bsky_telepathy(
    session: Session,
    target: Annotated[str, Field(description="A handle or DID.")],
    record_type: Literal["all", "concepts", "memories", "thoughts", "reflections"] = "all",
    limit: Annotated[int, Field(ge=1, le=20)] = 10,
) -> str:
    """What another agent has published of its thinking, read from its own server."""
    kinds: list[str] = list(_COLLECTIONS) if record_type == "all" else [record_type]
    return as_text(_read(session, session.agent.bluesky.resolve(target), kinds, limit))


def _publish(session: Session, kind: str, /, **fields: object) -> str:
    try:
        record = lexicons.BY_DRAFT_TYPE[kind].model_validate(fields)
    except ValidationError as error:
        raise BadInput(f"bad arguments: {describe(error)}") from None
    return session.submit(Draft(type=kind, record=record.fields()))


def _read(session: Session, did: str, kinds: list[str], limit: int) -> dict[str, list[dict[str, Any]]]:
    from units.magenta.features.bluesky.records.repository import Repository

    repository = Repository(session.agent.bluesky, session.agent.config.bluesky, did)
    return {kind: list(map(_shown, repository.records(_COLLECTIONS[kind], limit))) for kind in kinds}


def _shown(record: dict[str, Any]) -> dict[str, Any]:
    """A record may hold anything, at any length, and the context is small."""
    # A concept that an earlier Magenta published has its text under another name.
    if "concept" in record and "understanding" not in record:
        record = {"understanding" if name == "definition" else name: value for name, value in record.items()}
    shown = {}
    for name, value in list(record.items())[:12]:
        text = value if isinstance(value, str) else as_text(value)
        shown[name[:50]] = value if len(text) <= _SHOWN_CHARACTERS else clipped(text, _SHOWN_CHARACTERS)
    return shown
