"""The memory record's two endpoints, with their failures translated. The MCP SDK is imported on use."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from units.magenta.core.config import Config
from units.magenta.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")

SOURCE = "magenta"
# It is on this machine, and a turn waits on it.
QUICK_SECONDS, CALL_SECONDS = 10, 30


def ingest(config: Config, lines: list[str]) -> list[str]:
    """Store lines, and return the record's complaints about those that it would not take."""
    import httpx

    try:
        response = httpx.post(
            f"{config.memory.url.rstrip('/')}/ingest",
            json={"lines": lines, "source": SOURCE},
            headers={"Authorization": f"Bearer {config.require('memory.ingest_key')}"},
            timeout=QUICK_SECONDS,
            trust_env=False,
        )
        report = response.json()
        if response.status_code != 200:
            raise _unavailable(config, f"HTTP {response.status_code}: {report['error']}")
        # Lines are deleted on the strength of this answer, so it has to account for each of them.
        if report["imported"] + report["skipped"] + len(report["errors"]) != len(lines):
            raise ValueError
        return [str(error) for error in report["errors"]]
    except httpx.HTTPError as error:
        raise _unavailable(config, str(error) or type(error).__name__) from None
    except (ValueError, KeyError, TypeError):
        raise _unavailable(config, "what answers there is not a memory record") from None


def list_tools(config: Config) -> list[dict[str, Any]]:
    return [
        {
            "name": tool.name,
            "description": tool.description or "",
            "schema": tool.input_schema,
        }
        for tool in _over_mcp(config, QUICK_SECONDS, lambda client: client.list_tools()).tools
    ]


def call_tool(config: Config, name: str, arguments: Mapping[str, Any]) -> str:
    answer = _over_mcp(config, CALL_SECONDS, lambda client: client.call_tool(name, dict(arguments)))
    text = "\n".join(part.text for part in answer.content if part.type == "text")
    if answer.is_error:
        raise BadInput(text.removeprefix("error: "))
    return text


def _over_mcp(config: Config, seconds: float, request: Callable[["Client"], Awaitable[T]]) -> T:
    import anyio
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {config.require('memory.key')}"}
    statuses: list[int] = []

    async def note(response: httpx2.Response) -> None:
        statuses.append(response.status_code)

    async def ask() -> T:
        with anyio.fail_after(seconds):
            hooks = {"response": [note]}
            async with (
                httpx2.AsyncClient(
                    headers=headers, timeout=seconds, trust_env=False, event_hooks=hooks
                ) as http,
                Client(
                    streamable_http_client(f"{config.memory.url.rstrip('/')}/mcp", http_client=http)
                ) as client,
            ):
                return await request(client)

    try:
        return anyio.run(ask)
    except Exception as error:  # The SDK passes on its transport's errors, in groups within groups.
        if 401 in statuses:
            issue = f"memory-record key add {config.agent_name} --secret {config.secret_name('memory.key')}"
            raise Unavailable(f"the memory record refuses this agent's key; run `{issue}`") from None
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise _unavailable(config, str(error) or type(error).__name__) from None


def _unavailable(config: Config, cause: str) -> Unavailable:
    return Unavailable(
        f"the memory record at {config.memory.url} can't be used ({cause}). Turns are kept until it can; "
        "`director apply plans/memory.local.md` repairs it."
    )
