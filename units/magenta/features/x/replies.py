"""The commit handler for a reply chain on X."""

import re

from director.common.errors import DirectorError
from units.magenta.errors import Rejected, Unavailable, Unknowable
from units.magenta.features.x.length import LIMIT, weighted_length
from units.magenta.features.x.mentions import Connect
from units.magenta.features.x.posts import id_in, link_to
from units.magenta.inbox.inbox import Inbox
from units.magenta.outbox.draft import OPERATOR, Draft, Part
from units.magenta.outbox.handler import Receipt


def text_problem(text: str) -> str | None:
    if re.search("[\0\ud800-\udfff\ufeff\ufffe\uffff]", text):
        return "invalid_text"
    return "text_too_long" if weighted_length(text) > LIMIT else None


class Replies:
    def __init__(self, inbox: Inbox, connect: Connect) -> None:
        self._inbox = inbox
        self._connect = connect

    def problems(self, draft: Draft) -> list[str]:
        problems = sorted({problem for post in draft.posts if (problem := text_problem(post))})
        if not (target := id_in(draft.target_uri)):
            problems.append("invalid_target" if draft.target_uri else "missing_target")
        elif draft.origin != OPERATOR and self._reaches_a_stranger(draft, link_to(target)):
            problems.append("unsolicited")
        return problems

    def prepare(self, draft: Draft) -> list[Part]:
        draft.target_uri = link_to(str(id_in(draft.target_uri)))
        return [Part(key=str(index), payload={"text": text}) for index, text in enumerate(draft.posts)]

    def send(self, draft: Draft, part: Part) -> Receipt:
        index = draft.parts.index(part)
        parent = draft.parts[index - 1].uri if index else draft.target_uri
        try:
            with self._connect() as x:
                link = link_to(x.reply(part.payload["text"], str(id_in(parent))))
        except (Rejected, Unavailable):
            raise
        except DirectorError as error:
            # A missing credential or a locked keychain: nothing has left this machine.
            raise Unavailable(str(error), in_doubt=False) from None
        return Receipt(link, url=link)

    def find(self, draft: Draft, part: Part) -> Receipt | None:
        raise Unknowable(
            f"X did not confirm post {int(part.key) + 1} of {len(draft.parts)}. Look at {draft.target_uri}: "
            "approve the draft to send that post again, or reject it if the post is there"
        )

    def _reaches_a_stranger(self, draft: Draft, target: str) -> bool:
        named = {name for post in draft.posts for name in re.findall(r"(?<!\w)[@＠](\w+)", post, re.ASCII)}
        return not (self._inbox.knows(target) and all(map(self._inbox.addressed_by, named)))
