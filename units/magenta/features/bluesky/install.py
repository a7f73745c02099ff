"""Plugging Bluesky into an agent."""

from functools import partial

from units.magenta.features.bluesky.account import Account
from units.magenta.features.bluesky.graph import Mutes, build_relation, check_actor, look_again
from units.magenta.features.bluesky.notifications import BlueskySource
from units.magenta.features.bluesky.posts import build_like, build_post, check_post, check_target
from units.magenta.features.bluesky.repo_writes import Records
from units.magenta.hooks import Host
from units.magenta.outbox.handler import Handler


def install(agent: Host) -> None:
    account, hooks = Account.of(agent), agent.hooks
    handlers: dict[str, Handler] = {
        **dict.fromkeys(("post", "reply", "quote"), Records(account, build_post, check_post)),
        **dict.fromkeys(("follow", "block"), Records(account, build_relation, check_actor)),
        "like": Records(account, build_like, check_target),
        "mute": Mutes(account),
    }
    source = hooks.sources["bluesky"] = BlueskySource(account)
    hooks.handles["bluesky"] = account.handle
    hooks.news.append(source.timeline)
    hooks.handlers |= {("bluesky", kind): handler for kind, handler in handlers.items()}
    hooks.before_send["bluesky"] = partial(look_again, account)
