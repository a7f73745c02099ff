"""A platform in memory, plugged in through the hooks, for quick tests of what doesn't depend on a server."""

from units.magenta.features.bluesky.writes import check_post
from units.magenta.inbox.source import Context, Notification
from units.magenta.outbox.draft import TEXT_TYPES, Draft, Part
from units.magenta.outbox.handler import Receipt


def post_uri(key, author="did:plc:ada"):
    return f"at://{author}/app.bsky.feed.post/{key}"


class Platform:
    """`failures` are raised by the next sends, where None lets one through."""

    def __init__(self, agent):
        self.agent = agent
        self.notifications, self.failures, self.sent = [], [], []
        self.thread_failed = False
        agent.hooks.sources["bluesky"] = self
        for kind in (*TEXT_TYPES, "like", "follow", "mute", "block", "ack"):
            agent.hooks.handlers["bluesky", kind] = self

    def notify(self, reason="mention", text="Hello?", age=0, by="ada", **fields):
        uri = post_uri(f"n{len(self.notifications)}", f"did:plc:{by}")
        at = self.agent.clock() - age
        self.notifications.append(
            Notification(uri, "bluesky", reason, f"{by}.test", f"did:plc:{by}", at, text, **fields)
        )
        self.agent.inbox.add(self.notifications)
        return uri

    def submit(self, text="Hello.", **fields):
        return self.agent.outbox.submit(Draft(text=text, **fields)).draft

    def poll(self):
        return self.notifications

    def context(self, notification):
        return Context("{}", thread_failed=self.thread_failed)

    def problems(self, draft):
        return check_post(self.agent, draft) if draft.type in TEXT_TYPES else []

    def prepare(self, draft):
        return [
            Part(key=f"{draft.id}{index}", payload={"text": text}) for index, text in enumerate(draft.posts)
        ]

    def send(self, draft, part):
        if self.failures and (failure := self.failures.pop(0)):
            raise failure
        self.sent.append(part.payload["text"] or (draft.type, draft.target_uri))
        return Receipt(post_uri(part.key, "did:plc:me"))

    def find(self, draft, part):
        return None
