"""Handles, AT URIs, links and record keys. No network."""

import re
import secrets

from units.magenta.errors import Rejected

# Where the store keeps the session, and with it the account's DID.
SESSION_KEY = "bluesky.session"

_POST = re.compile(
    r"(?:at://([^/\s]+)/app\.bsky\.feed\.post|https://bsky\.app/profile/([^/\s]+)/post)/([\w.~:-]+)/?(?:[?#].*)?"
)
_SORTABLE_DIGITS = "234567abcdefghijklmnopqrstuvwxyz"


def clean_actor(text: str) -> str:
    """A handle or DID, from the forms in which people paste one."""
    # The app wraps a copied handle in invisible direction marks.
    name = text.strip(" \t\r\n\u202a\u202c").removeprefix("https://bsky.app/profile/").removeprefix("at://")
    name = name.lstrip("@").rstrip("/")
    return name if name.startswith("did:") else name.lower()


def split_post(text: str) -> tuple[str, str]:
    """The author and record key of a post's AT URI or bsky.app link."""
    if match := _POST.fullmatch(text.strip()):
        return match[1] or match[2], match[3]
    raise Rejected(f"{text[:200]!r} is neither a post's at:// URI nor its bsky.app link")


def split_uri(uri: str) -> tuple[str, str, str]:
    if match := re.fullmatch(r"at://([^/]+)/([^/]+)/([^/]+)", uri):
        return match[1], match[2], match[3]
    raise Rejected(f"{uri[:200]!r} is not the at:// URI of a record")


def new_key(now: float) -> str:
    """A TID: 53 bits of microseconds and 10 random ones, in sortable base 32."""
    number = int(now * 1e6) << 10 | secrets.randbits(10)
    return "".join(_SORTABLE_DIGITS[number >> shift & 31] for shift in range(60, -1, -5))
