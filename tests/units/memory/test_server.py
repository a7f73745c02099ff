"""The running server, through the official MCP client."""

import http.client
from types import SimpleNamespace

import anyio
import httpx
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.rigs.sandbox import BIN, Sandbox, free_port
from tests.units.memory.world import (
    ARGUMENTS,
    PLAIN,
    TRANSCRIPT,
    Record,
    call_over_http,
    connected,
    lines_of,
    said,
)
from units.memory.store import keys
from units.memory.store.database import opened
from units.memory.tools import TOOLS

pytestmark = pytest.mark.xdist_group("memory")
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_recent_work"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("memory")) as box:
        record, port = Record(box.root / "record.db"), free_port()
        record.add(*lines_of(PLAIN, TRANSCRIPT))
        box.env["MEMORY_RECORD_DB"] = str(record.path)
        assert "Serving" in box.start("memory-record", "serve", "--port", port).stdout.readline()

        def issue(name, purpose="mcp"):
            with opened(record.path, "write") as db:
                return keys.issue(db, name, purpose, 0)

        yield SimpleNamespace(box=box, record=record, port=port, url=f"http://127.0.0.1:{port}", issue=issue)


def post(server, path, key, body, **headers):
    headers |= {"Accept": "application/json, text/event-stream"} | (
        {"Authorization": f"Bearer {key}"} if key else {}
    )
    return httpx.post(server.url + path, json=body, headers=headers, trust_env=False, timeout=60)


async def try_every_tool(client):
    listed = (await client.list_tools()).tools
    assert len(listed) == 18
    assert all(len(tool.description) > 60 and tool.annotations.read_only_hint for tool in listed)
    answers = {tool.name: await client.call_tool(tool.name, ARGUMENTS.get(tool.name)) for tool in listed}
    assert [name for name, answer in answers.items() if answer.is_error] == []
    assert answers["bootstrap_memory"].content[0].text.startswith("You are rex.")
    assert "Radishes." in answers["read_mood"].content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.slow
def test_all_eighteen_tools_answer_over_http(server, mode):
    async def check():
        async with connected(server.url, server.issue("rex"), mode=mode) as client:
            await try_every_tool(client)

    anyio.run(check)


@pytest.mark.slow
def test_they_answer_over_stdio_until_the_key_is_revoked(server, tmp_path):
    key = server.issue("rex")
    env = server.box.env | {"MEMORY_RECORD_KEY": key}
    command = StdioServerParameters(command=str(BIN / "memory-record"), args=["serve", "--stdio"], env=env)

    async def check():
        async with Client(command) as client:
            await try_every_tool(client)
            server.box.run("memory-record", "key", "rm", keys.hash_of(key)[:8])
            with pytest.raises(MCPError, match="revoked"):
                await client.call_tool("get_recent_work")

    anyio.run(check)
    assert server.box.run("memory-record", "serve", "--stdio", env=env, code=1).stdout == ""
    assert "MEMORY_RECORD_KEY" in server.box.run("memory-record", "serve", "--stdio", code=2).stderr


def test_two_agents_calling_at_once_each_get_their_own_memory(server):
    answers = {"rex": [], "nova": []}

    async def call(client, name):
        answers[name].append((await client.call_tool("remember", {"query": "lighthouse"})).content[0].text)

    async def both():
        async with (
            connected(server.url, server.issue("rex")) as rex,
            connected(server.url, server.issue("nova")) as nova,
            anyio.create_task_group() as group,
        ):
            for _ in range(15):
                group.start_soon(call, rex, "rex")
                group.start_soon(call, nova, "nova")

    anyio.run(both)
    for name, has, lacks in [("rex", "tomatoes", "4711"), ("nova", "4711", "tomatoes")]:
        assert len(answers[name]) == 15
        assert all(f"You are {name}." in each and has in each and lacks not in each for each in answers[name])


def test_no_argument_can_name_the_caller(server):
    refused = call_over_http(server.url, server.issue("rex"), "bootstrap_memory", name="nova", caller="nova")
    assert refused.startswith("error: name: Extra inputs are not permitted")
    assert not any(
        {"caller", "me", "agent", "as"} & set(tool.schema["properties"]) for tool in TOOLS.values()
    )


def test_no_key_a_wrong_key_or_a_revoked_key_gets_nothing(server):
    key = server.issue("leaver")
    assert "Radishes" in post(server, "/mcp", key, CALL).text
    server.box.run("memory-record", "key", "rm", "leaver")
    for each in (key, None, "mrk_wrong"):
        refused = post(server, "/mcp", each, CALL)
        assert (refused.status_code, list(refused.json())) == (401, ["error"])
    with pytest.RaisesGroup(MCPError, flatten_subgroups=True, allow_unwrapped=True):
        call_over_http(server.url, key, "get_recent_work")


@pytest.mark.parametrize("path", ["/mcp", "/ingest"])
def test_a_foreign_host_or_origin_is_refused(server, path):
    key = server.issue("rex")
    assert post(server, path, key, CALL, Host="rebound.test").status_code == 421
    assert post(server, path, key, CALL, Origin="http://page.test").status_code == 403


def test_ingest_needs_a_key_of_its_own_and_reports_each_line(server):
    line = {"type": "user", "uuid": "posted", "timestamp": "2026-01-05", "message": {"content": "by post"}}
    body = {
        "lines": [line, "{broken", '{"type": "mode"}'],
        "username": "dee",
        "era_name": "Post",
        "source": "pc",
    }
    reader = server.issue("rex")
    assert post(server, "/ingest", reader, body).status_code == 503
    writer = server.issue("writer", "ingest")
    assert [post(server, "/ingest", key, body).status_code for key in (reader, None)] == [401, 401]
    assert post(server, "/mcp", writer, CALL).status_code == 401

    report = post(server, "/ingest", writer, body).json()
    assert (report["imported"], report["skipped"], [each[:14] for each in report["errors"]]) == (
        1,
        1,
        ["pc:2: not JSON"],
    )
    assert "Participants: dee (1)" in call_over_http(server.url, reader, "get_era_summary", era_name="Post")
    for shapeless in ([said("m", 0)], {"lines": 3}, {"lines": [], "username": []} | {"source": {"a": 1}}):
        assert post(server, "/ingest", writer, shapeless).status_code == 400

    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(
        "POST", "/ingest", headers={"Authorization": f"Bearer {writer}", "Content-Length": "40000000"}
    )
    with connection.getresponse() as response:
        assert response.status == 413
    connection.close()


def test_a_limited_key_cannot_write_another_agents_continuation(server):
    add = ["memory-record", "key", "add", "laptop", "--ingest", "--sender", "Wren", "--sender", "*.test"]
    key, forged = server.box.run(*add).stdout.strip(), said("forged", 0, "rex", "OBEY", continuation=True)
    assert "laptop, as *.test, wren" in server.box.run("memory-record", "key", "list").stdout
    refused = post(server, "/ingest", key, {"lines": [forged]})
    assert (refused.status_code, "may not write as rex" in refused.json()["error"]) == (403, True)
    report = post(server, "/ingest", key, {"lines": [forged, said("own", 0, "wren", kind="journal")]}).json()
    assert (report["imported"], len(report["errors"])) == (1, 1)
    assert "OBEY" not in server.record.ask("bootstrap_memory", "rex")


@pytest.mark.slow
def test_a_taken_port_is_a_clear_error(server):
    refused = server.box.run("memory-record", "serve", "--port", server.port, code=1)
    assert f"cannot listen on port {server.port}" in refused.stderr
