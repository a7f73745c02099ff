"""The account's connection to its PDS. atproto keeps the session fresh; its errors become ours here.

Replies are read as plain JSON: one stranger's malformed record must not make a whole page unreadable.
"""

# mypy: disable-error-code="import-untyped"

import hashlib
import json
import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx
from atproto_client import Client, Session, SessionEvent
from atproto_client.exceptions import RateLimitExceededError, RequestErrorBase
from atproto_client.models.dot_dict import DotDict
from atproto_client.models.utils import get_model_as_dict
from atproto_client.request import Request, Response
from atproto_core.exceptions import AtProtocolError

from units.magenta.core.config import Config
from units.magenta.core.store import Store
from units.magenta.errors import Rejected, Unavailable
from units.magenta.features.bluesky.names import SESSION_KEY, clean_actor, split_post, split_uri
from units.magenta.features.bluesky.views import Json
from units.magenta.inbox.source import Participant

T = TypeVar("T")

# Bluesky allows 300 logins a day, the failed ones included.
_LOGIN_RETRY_SECONDS = 900
_DEAD_SESSION = ("ExpiredToken", "InvalidToken")


class XrpcRejected(Rejected):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class _SessionEnded(Unavailable):
    pass


class Bluesky:
    """Every call raises Unavailable, or Rejected when the server understood and said no."""

    def __init__(self, config: Config, store: Store, password: str | None = None) -> None:
        """`password` is one to try in place of the config's."""
        self._password = password
        self._config = config
        self._store = store
        self._request: Request | None = None
        self._client: Client | None = None

    def close(self) -> None:
        if self._request:
            self._request.close()

    @property
    def did(self) -> str:
        return str(self._session().did)

    @property
    def handle(self) -> str:
        return str(self._session().handle)

    def query(self, method: str, **params: Any) -> Json:
        given = DotDict({name: value for name, value in params.items() if value is not None})
        return self._call(lambda client: _body(client.invoke_query(method, given)))

    def procedure(self, method: str, body: Json) -> Json:
        request = {"content": json.dumps(body), "input_encoding": "application/json"}
        return self._call(lambda client: _body(client.invoke_procedure(method, **request)))

    def resolve(self, actor: str) -> str:
        """The DID of a handle, a DID or a profile link."""
        name = clean_actor(actor)
        if name.startswith("did:"):
            return name
        return str(self.query("com.atproto.identity.resolveHandle", handle=name)["did"])

    def identify(self, actor: str) -> Participant:
        profile = self.query("app.bsky.actor.getProfile", actor=clean_actor(actor))
        return Participant("bluesky", profile["did"], profile["handle"])

    def post_uri(self, post: str) -> str:
        """The canonical URI of an AT URI or a bsky.app link."""
        actor, key = split_post(post)
        return f"at://{self.resolve(actor)}/app.bsky.feed.post/{key}"

    def record(self, uri: str) -> Json | None:
        """`{uri, cid, value}`, or None if there is no such record."""
        repo, collection, key = split_uri(uri)
        try:
            return self.query("com.atproto.repo.getRecord", repo=repo, collection=collection, rkey=key)
        except XrpcRejected as error:
            if error.code == "RecordNotFound":
                return None
            raise

    def facets(self, text: str) -> list[Json]:
        """Links, tags and mentions, at their UTF-8 offsets. An unknown handle stays plain text."""
        return [get_model_as_dict(facet) for facet in self._call(lambda client: client.detect_facets(text))]

    def _session(self) -> Session:
        return Session.decode(self._call(Client.export_session_string))

    def _call(self, action: Callable[[Client], T]) -> T:
        try:
            return self._translated(lambda: action(self._client or self._connect(resume=True)))
        except _SessionEnded:
            return self._translated(lambda: action(self._connect(resume=False)))

    def _connect(self, *, resume: bool) -> Client:
        settings = self._config.bluesky
        username = clean_actor(self._config.require("bluesky.username"))
        password = self._password or self._config.require("bluesky.password")
        # A session stands only for the login that made it, so a changed password is really tried.
        login = hashlib.sha256(f"{settings.pds_uri}\n{username}\n{password}".encode()).hexdigest()

        def keep(event: SessionEvent, session: Session) -> None:
            if event != SessionEvent.IMPORT:
                self._store.put(
                    SESSION_KEY,
                    {
                        "login": login,
                        "did": session.did,
                        "handle": session.handle,
                        "session": session.encode(),
                    },
                )

        self.close()
        self._client, self._request = None, Request(timeout=settings.timeout)
        client = Client(settings.pds_uri, self._request)
        client.on_session_change(keep)
        stored = self._store.get(SESSION_KEY, {})
        if resume and stored.get("login") == login:
            client.login(session_string=stored["session"], fetch_bsky_profile=False)
        else:
            try:
                self._translated(lambda: client.login(username, password, fetch_bsky_profile=False))
            except (_SessionEnded, Rejected) as error:
                raise Unavailable(
                    f"cannot log in as {username}. {error}. Check bluesky.username, then give "
                    "`magenta bluesky login` an app password (Settings → Privacy and security).",
                    in_doubt=False,
                    retry_after=_LOGIN_RETRY_SECONDS,
                ) from None
        self._client = client
        return client

    def _translated(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except (AtProtocolError, httpx.HTTPError, ValueError) as error:
            raise _ours(error, f"Bluesky ({self._config.bluesky.pds_uri})") from None


def _body(response: Response) -> Json:
    if isinstance(response.content, dict):
        return response.content
    if response.content:
        raise ValueError("its answer was not JSON")
    return {}


def _ours(error: Exception, server: str) -> Unavailable | Rejected:
    response = error.response if isinstance(error, RequestErrorBase) else None
    if response is None:
        cause = error.__cause__ or error
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            return Unavailable(f"cannot reach {server}: {cause}", in_doubt=False)
        return Unavailable(f"{server} gave no usable answer: {cause or type(cause).__name__}")
    code = str(getattr(response.content, "error", None) or "")
    detail = getattr(response.content, "message", None) or "no detail"
    said = f"{server} said {response.status_code} {code}: {detail}"
    if isinstance(error, RateLimitExceededError):
        wait = error.retry_after or (error.reset_at.timestamp() - time.time() if error.reset_at else 0)
        return Unavailable(said, in_doubt=False, retry_after=min(max(0, wait), 86400))
    if response.status_code == 401 or code in _DEAD_SESSION:
        return _SessionEnded(said, in_doubt=False)
    if response.status_code in (400, 413) and not code.startswith("Account"):
        return XrpcRejected(said, code)
    return Unavailable(said, in_doubt=response.status_code >= 500)
