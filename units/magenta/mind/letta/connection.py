"""Reaching Letta and its agents. A request is never sent twice unless it was turned away."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Final, Literal
from urllib.parse import urlsplit

import httpx
import letta_client
from letta_client import Letta
from letta_client.types import AgentState

from units.magenta.mind.interface import BLOCK_LIMIT, MindError, MindUnavailable, Refused
from units.magenta.mind.prompt import STARTING_BLOCKS, built_in_prompt

CONNECT_TIMEOUT = 10
RATE_LIMIT_RETRIES = 2
MAX_RATE_LIMIT_WAIT = 10

AGENT_TYPE: Final = "letta_v1_agent"
Part = Literal["agent.blocks", "agent.tools", "agent.secrets", "agent.pending_approval"]


class Missing(MindError):
    """HTTP 404: the caller knows better than the server what that means."""


class KeyRefused(MindError):
    pass


class BadRequest(Refused):
    """Letta understood the request and said no."""


class TurnLeftOpen(MindUnavailable):
    """Letta takes no message until an earlier turn's tool calls have been answered."""


class _RateLimitRetryClient(httpx.Client):
    """Waits out a short rate limit: giving up in mid-turn would lose the results of tools that have run."""

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        for _ in range(RATE_LIMIT_RETRIES):
            response = super().send(request, **options)
            wait = response.headers.get("Retry-After", "1")
            if response.status_code != 429 or not wait.isdecimal() or int(wait) > MAX_RATE_LIMIT_WAIT:
                return response
            response.close()
            time.sleep(int(wait))
        return super().send(request, **options)


def _expect_json(response: httpx.Response) -> None:
    """The SDK would hand a web page to its caller as if it were the object that was asked for."""
    if response.is_success and response.read():
        try:
            response.json()
        except ValueError:
            raise MindError(
                f"What answers at {response.url.netloc.decode()} doesn't look like Letta. "
                "Correct letta.base_url (LETTA_BASE_URL), which has no /v1 at its end."
            ) from None


def connect(url: str, key: str | None, timeout: float) -> Letta:
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise MindError("letta.api_key has a space or an unusual character in it. Copy it again.")
    parts = urlsplit(url)
    http = _RateLimitRetryClient(
        follow_redirects=True,
        event_hooks={"response": [_expect_json]},
        trust_env=parts.hostname not in ("127.0.0.1", "localhost", "::1"),
    )
    # The SDK's own retries resend after a timeout or a 5xx, which would run, and bill, a turn twice.
    return Letta(
        base_url=url,
        api_key=key,
        max_retries=0,
        timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
        http_client=http,
    )


@contextmanager
def translated() -> Iterator[None]:
    """Also a decorator."""
    try:
        yield
    except letta_client.APITimeoutError as error:
        raise MindUnavailable(
            f"Letta at {_server(error)} gave no answer in time. Try again, or raise letta.timeout."
        ) from None
    except letta_client.APIConnectionError as error:
        if isinstance(error.__cause__, MindError):
            raise error.__cause__ from None
        raise MindUnavailable(
            f"Letta does not answer at {_server(error)} ({error.__cause__}). "
            "Start it, or correct letta.base_url (LETTA_BASE_URL)."
        ) from None
    except letta_client.APIStatusError as error:
        raise _refusal(error) from None


def _refusal(error: letta_client.APIStatusError) -> MindError:
    status, letta = error.status_code, f"Letta at {_server(error)}"
    body = error.body if isinstance(error.body, dict) else {}
    reason = str(body.get("detail") or body.get("error") or body.get("message") or "no reason given")[:400]
    if status in (401, 403):
        return KeyRefused(
            f"{letta} refused the API key (HTTP {status}). Correct letta.api_key: it comes from "
            "LETTA_API_KEY, else the secret store (`director secret set INSTANCE-letta-api-key`), "
            "else the config file."
        )
    if status == 402:
        return MindError(f"{letta} wants payment: {reason}. Look at the account's credits and limits.")
    if status == 422 and "agent-{uuid4}" in reason:
        return MindError("letta.agent_id is no agent's id, which is `agent-` and a UUID. Copy it again.")
    if status in (405, 410) or (status == 404 and reason == "Not Found"):
        route = f"{error.request.method} {error.request.url.path}"
        return Missing(f"{letta} has no route {route}. Check letta.base_url, or Letta may have retired it.")
    if status == 404:
        return Missing(f"{letta} found no such thing: {reason}. Check letta.agent_id and letta.base_url.")
    if status == 409 and "PENDING_APPROVAL" in str(error.body):
        return TurnLeftOpen(f"{letta} is waiting for another client's tool call. Try again.")
    if status in (408, 409, 429) or status >= 500:
        return MindUnavailable(f"{letta} can't answer now (HTTP {status}): {reason}. Try again later.")
    return BadRequest(f"{letta} refused the request (HTTP {status}): {reason}")


def _server(error: letta_client.APIError) -> str:
    url = error.request.url
    return f"{url.scheme}://{url.netloc.decode()}"


@translated()
def read_agent(client: Letta, agent_id: str, *parts: Part) -> AgentState:
    """Parts come whole only this way: the paged lists of an agent's tools and blocks skip and repeat."""
    return client.agents.retrieve(agent_id, include=list(parts))


@translated()
def create_agent(client: Letta, name: str, model: str, embedding: str = "", tags: Sequence[str] = ()) -> str:
    return client.agents.create(
        name=name,
        model=model,
        embedding=embedding or None,
        agent_type=AGENT_TYPE,
        system=built_in_prompt(),
        memory_blocks=[
            {"label": label, "value": value, "description": about, "limit": BLOCK_LIMIT}
            for label, (value, about) in STARTING_BLOCKS.items()
        ],
        # Letta offers an attached tool on every turn, also one that reads a stranger's text.
        include_base_tools=False,
        initial_message_sequence=[],
        tags=list(tags),
    ).id


@translated()
def tagged_agents(client: Letta, tag: str) -> list[str]:
    return [agent.id for agent in client.agents.list(tags=[tag], limit=100).items]


def delete_agent(client: Letta, agent_id: str) -> None:
    with suppress(Missing), translated():
        client.agents.delete(agent_id)


def require_client_tools(agent: AgentState) -> None:
    """Letta's older kinds of agent ignore a client's tools without a word."""
    if agent.agent_type not in (AGENT_TYPE, "sleeptime_agent"):
        raise MindError(
            f"{agent.id} is a {agent.agent_type}, which can't call tools that run here. Move it to a new "
            "agent: run `magenta export old.json`, unset letta.agent_id (LETTA_AGENT_ID), apply "
            "plans/magenta.letta.md, and run `magenta import old.json`."
        )
