"""What the committer asks of a platform, for one type of draft."""

from dataclasses import dataclass
from typing import Protocol

from units.magenta.outbox.draft import Draft, Part


@dataclass(frozen=True)
class Receipt:
    """`url` is where a person can see it."""

    uri: str
    cid: str | None = None
    url: str | None = None


class Handler(Protocol):
    """The last three methods raise Unavailable to be tried again later, and Rejected for a final no."""

    def problems(self, draft: Draft) -> list[str]:
        """Preflight's reasons that depend on the platform, such as `text_too_long`. Uses no network.

        `unsolicited` holds the draft for a person, and any other reason aborts it.
        """

    def prepare(self, draft: Draft) -> list[Part]:
        """Check the whole draft, and choose a key for each write. Writes nothing.

        It may put the draft's target and `root_uri` in their canonical form. A part that comes with a `uri`
        is already so on the server, and is not sent.
        """

    def send(self, draft: Draft, part: Part) -> Receipt:
        """Write one part. The parts before it in `draft.parts` have their `uri` and `cid`."""

    def find(self, draft: Draft, part: Part) -> Receipt | None:
        """Ask the server whether an unconfirmed send arrived. None means that sending again is safe.

        Raises Unknowable if the server can't say, and the draft is then held for a person.
        """
