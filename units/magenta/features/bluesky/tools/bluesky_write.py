"""Tools that write to Bluesky. Each makes a draft, which takes the one way out and ends the turn."""

from typing import Annotated

from pydantic import Field

from units.magenta.core.fields import Fraction
from units.magenta.core.text import as_text
from units.magenta.features.bluesky.names import clean_actor
from units.magenta.features.bluesky.posts import text_problems
from units.magenta.outbox.draft import Draft, thread_text
from units.magenta.turns.arguments import DraftType
from units.magenta.turns.session import Session
from units.magenta.turns.tool import tool

Text = Annotated[
    str | list[str], Field(description="Up to 300 characters. A JSON array of texts is a thread.")
]
Person = Annotated[str, Field(description="A DID or handle.")]
LookedUp = Annotated[str, Field(description="Optional: it is looked up.")]


@tool("curiosity", "boredom", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_publish_post(session: Session, text: Text, lang: str = "en-US") -> str:
    """Publish a post or a thread. Returns its URL, or says that it is held or deferred."""
    return session.submit(Draft(type="post", text=_text(text), metadata={"lang": lang}))


@tool("curiosity", "boredom", "stale", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_publish_reply(
    session: Session,
    text: Text,
    parent_uri: str,
    parent_cid: LookedUp = "",
    root_uri: LookedUp = "",
    root_cid: LookedUp = "",
    lang: str = "en-US",
) -> str:
    """Reply to a post that addressed you, or to your own. Returns the URL, or says that it is waiting."""
    return session.submit(
        Draft(type="reply", text=_text(text), target_uri=parent_uri, metadata={"lang": lang})
    )


@tool("curiosity", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_like(session: Session, uri: str, cid: LookedUp = "") -> str:
    """Like a post."""
    return session.submit(Draft(type="like", target_uri=uri))


@tool("curiosity", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_follow(session: Session, did: Person) -> str:
    """Follow someone."""
    return session.submit(Draft(type="follow", target_uri=clean_actor(did)))


@tool("curiosity", "uncanny", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_mute(session: Session, did: Person) -> str:
    """Stop seeing someone's posts and notifications. They are not told."""
    return session.submit(Draft(type="mute", target_uri=clean_actor(did)))


@tool("uncanny", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_block(session: Session, did: Person) -> str:
    """Block someone. A block is public."""
    return session.submit(Draft(type="block", target_uri=clean_actor(did)))


@tool("curiosity", "boredom", "stale", max_calls=2, private=True)
def preflight_check(
    session: Session,
    text: str,
    action_type: DraftType = "reply",
    confidence: Fraction | None = None,
    risk_flags: list[str] | None = None,
) -> str:
    """Try a text against the checks on confidence, the length of each post, and risk. Sends nothing."""
    draft = Draft(type=action_type, text=text, confidence=confidence, risk_flags=risk_flags or [])
    problems = text_problems(draft, session.agent.config.preflight.max_graphemes)
    view = session.agent.outbox.preflight.check_content(draft, problems).view()
    return as_text(
        {"pass": view["passed"]}
        | {name: view[name] for name in ("reasons", "suggested_edits", "require_human")}
    )


def _text(text: str | list[str]) -> str:
    return text if isinstance(text, str) else thread_text(text)
