"""A loopback stand-in for the four routes of X's v2 API that Magenta uses, written from X's documentation.

It checks each OAuth 1.0a signature with code of its own, pages, returns only the fields that were asked
for, and refuses what X refuses. `fail(...)` makes a later request go wrong.
"""

import base64
import hashlib
import hmac
import html
import json
import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tests.rigs.loopback import Loopback

CREDENTIALS = {
    "api_key": "consumer-key-0001",
    "api_secret": "consumer+secret/0002",
    "access_token": "1000-access-token-0003",
    "access_token_secret": "token&secret=0004",
}
ENVIRONMENT = {f"X_{name.upper()}": value for name, value in CREDENTIALS.items()}
ME, ADA, BOB = "1000", "2001", "2002"
USERS = {ME: ("magenta", "Magenta"), ADA: ("ada", "Ada L."), BOB: ("bob", "Bob")}
LOSE_ANSWER = object()
_ALWAYS = ("id", "text", "edit_history_tweet_ids")
_OPTIONAL = (
    "attachments",
    "author_id",
    "conversation_id",
    "created_at",
    "entities",
    "note_tweet",
    "referenced_tweets",
)


def signature(method, url, parameters, consumer_secret, token_secret):
    def escaped(*parts):
        return [quote(part, safe="") for part in parts]

    pairs = "&".join("=".join(pair) for pair in sorted(escaped(*pair) for pair in parameters.items()))
    key, base = "&".join(escaped(consumer_secret, token_secret)), "&".join(escaped(method, url, pairs))
    return base64.b64encode(hmac.digest(key.encode(), base.encode(), hashlib.sha1)).decode()


def problem(status, detail, kind="about:blank", headers=None):
    return {"title": detail, "detail": detail, "type": kind, "status": status}, status, headers


def too_many(reset, window="x-rate-limit"):
    headers = {"x-rate-limit-remaining": "7", "x-rate-limit-reset": str(int(time.time()) + 5)}
    spent = {f"{window}-remaining": "0", f"{window}-reset": str(int(reset))}
    return problem(429, "Too Many Requests", headers=headers | spent)


class FakeX:
    def __init__(self):
        self.posts, self.requests, self.deleted = {}, [], set()
        self.fields_parameter = "tweet.fields"
        self.access_level = "read-write"
        self._faults, self._nonces = [], set()
        self._server = Loopback(self._answer)
        self.url = f"http://127.0.0.1:{self._server.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop()

    @property
    def config(self):
        return {"x": {"enabled": True, "base_url": self.url, "poll_seconds": 0, **CREDENTIALS}}

    @property
    def replies(self):
        """The agent's posts, as `(text, id of the post that it answers)`."""
        own = [post for post in self.posts.values() if post["author_id"] == ME]
        return [(html.unescape(post["text"]), post["referenced_tweets"][0]["id"]) for post in own]

    def post(self, author, text, parent=None, age=0, **fields):
        # They gain a digit after the first few, so that comparing them as text goes wrong.
        post_id = str(999_999_999_999_999_998 + len(self.posts))
        self.posts[post_id] = {
            "id": post_id,
            "edit_history_tweet_ids": [post_id],
            "text": html.escape(text, quote=False),
            "author_id": author,
            "created_at": datetime.fromtimestamp(time.time() - age, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z"),
            "conversation_id": self.posts[parent]["conversation_id"] if parent else post_id,
            **({"referenced_tweets": [{"type": "replied_to", "id": parent}]} if parent else {}),
            **fields,
        }
        return post_id

    def mention(self, text, author=ADA, **where):
        return self.post(author, f"@magenta {text}", **where)

    def fail(self, route, answer, after=0):
        """Once, for a request whose "METHOD /path" holds `route`, after letting `after` of those pass."""
        self._faults.append([route, after, answer])

    def count(self, route):
        return sum(route in line for line, _ in self.requests)

    def _answer(self, request):
        url = urlsplit(request.path)
        line, query = f"{request.command} {url.path}", dict(parse_qsl(url.query))
        self.requests.append((line, query))
        if not self._signed(request, url.path, query):
            return request.send(*problem(401, "Unauthorized"))
        fault = self._fault(line)
        if fault is LOSE_ANSWER:
            self._route(line, query, request.body)
            return request.hang_up()
        return request.send(*(fault or self._route(line, query, request.body)))

    def _fault(self, line):
        if entry := next((entry for entry in self._faults if entry[0] in line), None):
            entry[1] -= 1
            if entry[1] < 0:
                self._faults.remove(entry)
                return entry[2]
        return None

    def _signed(self, request, path, query):
        header = request.headers.get("Authorization", "")
        given = {name: unquote(value) for name, value in re.findall(r'(\w+)="([^"]*)"', header)}
        claimed, nonce = given.pop("oauth_signature", None), given.get("oauth_nonce")
        secrets = CREDENTIALS["api_secret"], CREDENTIALS["access_token_secret"]
        fresh = nonce not in self._nonces and abs(time.time() - int(given.get("oauth_timestamp", 0))) < 300
        self._nonces.add(nonce)
        return (
            header.startswith("OAuth ")
            and fresh
            and given.get("oauth_signature_method") == "HMAC-SHA1"
            and given.get("oauth_consumer_key") == CREDENTIALS["api_key"]
            and given.get("oauth_token") == CREDENTIALS["access_token"]
            and claimed == signature(request.command, self.url + path, given | query, *secrets)
        )

    def _route(self, line, query, body):
        if self.fields_parameter == "post.fields":
            if "tweet.fields" in query:
                return problem(400, "One or more parameters to your request was invalid.")
            # Under the newer names, some of what were fields are asked for as expansions.
            asked = f"{query.get('post.fields', '')},{query.get('expansions', '')}".replace("_post", "_tweet")
            query = query | {"tweet.fields": ",".join(set(asked.split(",")) & set(_OPTIONAL)) or "author_id"}
        if set(query.get("tweet.fields", "author_id").split(",")) - set(_OPTIONAL):
            return problem(400, "One or more parameters to your request was invalid.")
        if line == "GET /2/users/me":
            return {"data": _user(ME)}, 200, {"x-access-level": self.access_level}
        if line == f"GET /2/users/{ME}/mentions":
            return self._mentions(query)
        if line == "POST /2/tweets":
            return self._create(json.loads(body))
        if (wanted := line.removeprefix("GET /2/tweets/")).isdigit():
            if wanted not in self.posts or wanted in self.deleted:
                return ({"errors": [{"title": "Not Found Error", "resource_id": wanted}]},)
            answer = _expanded([self.posts[wanted]], query)
            return (answer | {"data": answer["data"][0]},)
        return problem(404, "Not Found")

    def _mentions(self, query):
        size, start = int(query.get("max_results", 10)), query.get("start_time", "2010-11-06T00:00:00Z")
        if not (5 <= size <= 100 and re.fullmatch(r"[\d-]{10}T[\d:]{8}Z", start)):
            return problem(400, "One or more parameters to your request was invalid.")
        after, before = int(query.get("since_id", 0)), int(query.get("pagination_token", "f" * 16), 16)
        listed = [
            post
            for post in reversed(self.posts.values())
            if "@magenta" in post["text"] and after < int(post["id"]) < before and post["created_at"] >= start
        ]
        page = [post for post in listed[:size] if post["id"] not in self.deleted]
        more = {"next_token": f"{int(listed[size - 1]['id']):x}"} if len(listed) > size else {}
        return ((_expanded(page, query) if page else {}) | {"meta": {"result_count": len(page), **more}},)

    def _create(self, body):
        text, parent = body["text"], self.posts.get(body["reply"]["in_reply_to_tweet_id"])
        if "write" not in self.access_level:
            return problem(
                403, "Wrong app permissions", "https://api.twitter.com/2/problems/oauth1-permissions"
            )
        if not parent or parent["id"] in self.deleted:
            return problem(403, "You attempted to reply to a Tweet that is deleted or not visible to you.")
        if parent["author_id"] != ME and "@magenta" not in parent["text"]:
            return problem(403, "Reply to this conversation is not allowed: you have not been mentioned.")
        if (text, parent["id"]) in self.replies:
            return problem(403, "You are not allowed to create a Tweet with duplicate content.")
        return {"data": {"id": self.post(ME, text, parent["id"]), "text": text}}, 201


def _user(user_id):
    return {"id": user_id, "username": USERS[user_id][0], "name": USERS[user_id][1]}


def _expanded(posts, query):
    wanted = (*_ALWAYS, *query.get("tweet.fields", "").split(","))
    answer = {"data": [{name: post[name] for name in wanted if name in post} for post in posts]}
    if "author_id" in query.get("expansions", "").split(","):
        answer["includes"] = {"users": [_user(author) for author in {post["author_id"] for post in posts}]}
    if "alt_text" in query.get("media.fields", ""):
        keys = [key for post in answer["data"] for key in post.get("attachments", {}).get("media_keys", [])]
        answer["includes"]["media"] = [
            {"media_key": key, "type": "photo", "alt_text": "A heron."} for key in keys
        ]
    return answer
