"""The account's connection to X's v2 API, signed with OAuth 1.0a. X bills for what is read and written."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx
from oauthlib.oauth1 import Client

from units.magenta.core.clock import Clock
from units.magenta.core.config import Config
from units.magenta.errors import Rejected, Unavailable
from units.magenta.features.x.posts import FIELDS, NEWER_FIELDS, Post, read_posts
from units.magenta.web.api import FIX_SECONDS, Api, Forbidden

CREDENTIALS = ("x.api_key", "x.api_secret", "x.access_token", "x.access_token_secret")
READ_ONLY = (
    "Give the app Read and Write permission in X's developer console, make a new access token, "
    "and run `magenta x login`."
)
_ADVICE = "Check this machine's clock, then give `magenta x login` the app's four credentials."
# X says 403 both of one post and of an app that may not post at all.
_ABOUT_THE_APP = (
    "oauth1-permissions",
    "client-forbidden",
    "client-not-enrolled",
    "unsupported-authentication",
)


@dataclass(frozen=True)
class Account:
    id: str
    username: str
    may_write: bool


class X:
    """Every call raises Unavailable, or Rejected when X understood and said no."""

    def __init__(
        self, config: Config, credentials: Mapping[str, str] | None = None, clock: Clock = time.time
    ) -> None:
        """`credentials` are ones to try in place of the config's."""
        key, secret, token, token_secret = (
            (credentials[name] if credentials else config.require(name)).strip() for name in CREDENTIALS
        )
        self._fields = FIELDS
        self._signer = Client(key, secret, token, token_secret)
        self._api = Api(
            "X", config.x.base_url, timeout=config.x.timeout, advice=_ADVICE, sign=self._sign, clock=clock
        )
        self.login = hashlib.sha256(f"{config.x.base_url}\n{token}".encode()).hexdigest()

    def close(self) -> None:
        self._api.close()

    def account(self) -> Account:
        response = self._api.request("GET", "/2/users/me")
        user = self._api.read(response).get("data") or {}
        if not {"id", "username"} <= set(user):
            raise Unavailable("X did not say whose account this is", in_doubt=False)
        return Account(
            user["id"], user["username"], "write" in response.headers.get("x-access-level", "write")
        )

    def mentions(self, user_id: str, *, since_id: str | None, start: float) -> list[Post]:
        """Every page of those after `since_id`, or with none, after `start`. X keeps the latest 800."""
        start_time = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start))
        asked = {"since_id": since_id} if since_id else {"start_time": start_time}
        found: list[Post] = []
        tokens: set[str] = set()
        while True:
            answer = self._get_posts(f"/2/users/{user_id}/mentions", max_results=100, **asked)
            found += read_posts(answer)
            # A page whose posts were all deleted is empty, and is not the end.
            if not (token := answer.get("meta", {}).get("next_token")) or token in tokens:
                return found
            tokens.add(token)
            asked["pagination_token"] = token

    def post(self, post_id: str) -> Post | None:
        return next(iter(read_posts(self._get_posts(f"/2/tweets/{post_id}"))), None)

    def reply(self, text: str, to_id: str) -> str:
        """Returns the new post's id."""
        body = {"text": text, "reply": {"in_reply_to_tweet_id": to_id}}
        try:
            answer = self._api.read(self._api.request("POST", "/2/tweets", json=body))
        except Forbidden as error:
            if any(problem in error.body for problem in _ABOUT_THE_APP):
                raise Unavailable(f"{error}. {READ_ONLY}", in_doubt=False, retry_after=FIX_SECONDS) from None
            raise
        if not (made := (answer.get("data") or {}).get("id")):
            raise Unavailable("X accepted the post, and gave no id for it")
        return str(made)

    def _get_posts(self, path: str, **params: object) -> dict[str, Any]:
        """X's docs ask for `tweet.fields` and its own client for `post.fields`, so either may be the one."""
        if self._fields is FIELDS:
            try:
                answer = self._api.get(path, **FIELDS, **params)
                if not answer.get("data") or "created_at" in str(answer["data"]):
                    return answer
            except Rejected as error:
                if "tweet" not in str(error) and "parameter" not in str(error):
                    raise
            self._fields = NEWER_FIELDS
        return self._api.get(path, **self._fields, **params)

    def _sign(self, request: httpx.Request) -> httpx.Request:
        # A JSON body is no part of the signature.
        _, headers, _ = self._signer.sign(str(request.url), "POST" if request.method == "POST" else "GET")
        request.headers["Authorization"] = headers["Authorization"]
        return request
