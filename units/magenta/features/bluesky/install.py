"""Plugging Bluesky into an agent."""

from functools import partial
from typing import TYPE_CHECKING

from units.magenta.features.bluesky.names import SESSION_KEY, clean_actor
from units.magenta.features.bluesky.notifications import BlueskySource
from units.magenta.features.bluesky.writes import (
    Mutes,
    Records,
    build_like,
    build_post,
    build_relation,
    check_actor,
    check_post,
    check_target,
    look_again,
)
from units.magenta.outbox.handler import Handler

if TYPE_CHECKING:
    from units.magenta.agent import Agent


def install(agent: "Agent") -> None:
    hooks = agent.hooks
    handlers: dict[str, Handler] = {
        **dict.fromkeys(("post", "reply", "quote"), Records(agent, build_post, check_post)),
        **dict.fromkeys(("follow", "block"), Records(agent, build_relation, check_actor)),
        "like": Records(agent, build_like, check_target),
        "mute": Mutes(agent),
    }
    source = hooks.sources["bluesky"] = BlueskySource(agent)
    hooks.handles["bluesky"] = partial(_own_handle, agent)
    hooks.news.append(source.timeline)
    hooks.handlers |= {("bluesky", kind): handler for kind, handler in handlers.items()}
    hooks.before_send["bluesky"] = partial(look_again, agent)


def _own_handle(agent: "Agent") -> str:
    """With no network. The username may be an email address, which is not for the model."""
    username = clean_actor(agent.config.bluesky.username or "")
    return str(agent.store.get(SESSION_KEY, {}).get("handle") or ("" if "@" in username else username))
