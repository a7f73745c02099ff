"""MEMORY=on: turns go to the memory record over HTTP, and its tools come back over MCP."""

import json
import re
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from director.common.errors import DirectorError
from units.magenta.core.clock import iso
from units.magenta.core.config import Config
from units.magenta.core.limits import Backoff
from units.magenta.errors import BadInput, Unavailable
from units.magenta.inbox.source import Notification
from units.magenta.outbox.draft import Draft
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Kind, Tool

if TYPE_CHECKING:
    from mcp import Client

    from units.magenta.agent import Agent

T = TypeVar("T")

SOURCE = "magenta"
# It is on this machine, and a turn waits on it.
QUICK_SECONDS, CALL_SECONDS = 10, 30

# The record names at most 100 bad lines of a request.
BATCH_LINES, BATCH_BYTES = 100, 4_000_000
# A long backlog goes over several ticks, so that it never holds up a mention.
BATCHES_AT_ONCE = 20

Line = dict[str, Any]
# Far past what a model can write or read, and well inside what the record takes in one request.
MAX_TEXT = 1_000_000

LISTING = "record.tools"
FRESH_SECONDS = 3600
OUTAGE = "memory record's tools"
# The record holds what the operator said, so a wake has these only where it reads no stranger.
REFLECTIVE: frozenset[Kind] = frozenset({"operator", "curiosity", "boredom", "stale", "uncanny"})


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


class Spool:
    def __init__(self, agent: "Agent") -> None:
        self._agent, self._store = agent, agent.store
        self._backoff = Backoff(agent.config.budget, agent.clock)

    def add(self, lines: list[dict[str, Any]]) -> None:
        with self._store.transaction():
            for line in lines:
                self._store.run("INSERT INTO record_spool (line) VALUES (?)", json.dumps(line))

    def send(self) -> None:
        """An outage is noted, never raised."""
        for _ in range(BATCHES_AT_ONCE):
            if self._backoff.waiting or not (batch := self._next_batch()):
                return
            problem = None
            try:
                self._apply_receipt(list(batch), ingest(self._agent.config, list(batch.values())))
            except DirectorError as error:
                problem = error
            self._backoff.note(problem)
            self._agent.events.outage("memory record", problem)
            if problem:
                return

    def _next_batch(self) -> dict[int, str]:
        batch: dict[int, str] = {}
        size = 0
        waiting = f"SELECT id, line FROM record_spool WHERE refusal IS NULL ORDER BY id LIMIT {BATCH_LINES}"
        for row in self._store.rows(waiting):
            size += len(row["line"])
            if batch and size > BATCH_BYTES:
                break
            batch[row["id"]] = row["line"]
        return batch

    def _apply_receipt(self, ids: list[int], errors: list[str]) -> None:
        named = (re.match(rf"{SOURCE}:(\d+): (.*)", error) for error in errors)
        refusals = {int(found[1]): found[2] for found in named if found}
        with self._store.transaction():
            for number, row in enumerate(ids, 1):
                if number in refusals:
                    self._store.run("UPDATE record_spool SET refusal = ? WHERE id = ?", refusals[number], row)
                else:
                    self._store.run("DELETE FROM record_spool WHERE id = ?", row)
        if errors:
            self._agent.events.error(
                f"the memory record refused lines, which stay in record_spool: {errors[0]}"
            )


class TurnRecorder:
    """Threads bear the agent's name: two agents answering one post must not share their thoughts."""

    def __init__(self, agent: "Agent", keep: Callable[[list[Line]], None]) -> None:
        self._agent, self._keep = agent, keep
        self._name = agent.config.agent_name
        self._time = 0

    @contextmanager
    def turn(self, session: Session) -> Iterator[None]:
        """What was asked is kept before the model is called, and the rest however the turn ends."""
        thread = self._thread_of(session.notification) if session.notification else self._daily(session.kind)
        self._keep([self._opening(session, thread)])
        try:
            yield
        finally:
            self._keep(list(self._outcome(session, thread)))

    def published(self, draft: Draft) -> None:
        if not draft.text:
            return
        answered = self._agent.inbox.get(draft.target_uri) if draft.target_uri else None
        if answered:
            self._keep([self._own(self._thread_of(answered), "message", draft.text, to=_author(answered))])
        else:
            self._keep([self._own(self._daily(draft.platform), "message", draft.text)])

    def _opening(self, session: Session, thread: str) -> Line:
        if post := session.notification:
            # The same id and time on every try, so that a post which takes several turns is recorded once.
            same = {"id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self._name} {post.id}")), "time": post.at}
            to = self._name if post.addressed else None
            return self._line(thread, _author(post), "message", post.text or f"({post.reason})", to=to) | same
        if session.kind == "operator":
            return self._line(
                thread, "operator", "message", session.prompt, sender_type="human", to=self._name
            )
        return self._line(thread, "heartbeat", "message", session.prompt, sender_type="system")

    def _outcome(self, session: Session, thread: str) -> Iterator[Line]:
        if session.turn:
            yield from (self._own(thread, "thought", thought) for thought in session.turn.thoughts)
        for call in session.turn.calls if session.turn else session.calls:
            use = f"{call.name} {json.dumps(dict(call.arguments), ensure_ascii=False)}"
            yield (used := self._own(thread, "tool_use", use, tool_name=call.name))
            # Without its output, or the record would fill with copies of its own answers.
            yield self._line(thread, "tool", "tool_result", "", tool_use_id=used["id"], is_error=not call.ok)
        if session.reply and session.kind == "operator":
            yield self._own(thread, "message", session.reply, to="operator")
        elif session.reply:
            # No one hears these. To a post it is a proposal; what is then published is the message.
            yield self._own(thread, "thought" if session.notification else "journal", session.reply)

    def _own(self, thread: str, kind: str, text: str, **more: Any) -> Line:
        return self._line(thread, self._name, kind, text, sender_type="ai", **more)

    def _line(self, thread: str, sender: str, kind: str, text: str, **more: Any) -> Line:
        # The record orders by time alone, so no two lines get the same millisecond.
        self._time = max(self._time + 1, int(self._agent.clock() * 1000))
        text = self._agent.masker.mask(text)[:MAX_TEXT]
        return dict(
            id=str(uuid.uuid4()), time=self._time, thread=thread, sender=sender, kind=kind, text=text, **more
        )

    def _thread_of(self, post: Notification) -> str:
        return f"{self._name}/{post.root_uri or post.id}"

    def _daily(self, what: str) -> str:
        return f"{self._name}/{what}/{iso(self._agent.clock())[:10]}"


def _author(post: Notification) -> str:
    """A Bluesky handle is a domain. A bare one is marked, so that it can't pass for an agent's name."""
    return post.actor if "." in post.actor else f"{post.actor}@{post.platform}"


class RecordTools:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._backoff = Backoff(agent.config.budget, agent.clock)

    def offer(self) -> list[Tool]:
        return [
            Tool(
                name=listed["name"],
                description=listed["description"],
                parameters={"required": []} | listed["schema"],
                call=partial(self._call, listed["name"]),
                kinds=REFLECTIVE,
                reads_strangers=True,
                private=True,
                group="record",
            )
            for listed in self._listing()
        ]

    def _listing(self) -> list[dict[str, Any]]:
        """The last list is kept, so that most turns don't pay for asking, and an outage changes no prompt."""
        agent = self._agent
        known = agent.store.get(LISTING, {"at": 0, "tools": []})
        if not (0 <= agent.clock() - known["at"] < FRESH_SECONDS or self._backoff.waiting):
            try:
                known = {"at": agent.clock(), "tools": list_tools(agent.config)}
            except DirectorError as error:
                self._note(error)
            else:
                self._note(None)
                agent.store.put(LISTING, known)
        return list(known["tools"])

    def _call(self, name: str, _: Session, arguments: Mapping[str, Any]) -> str:
        try:
            answer = call_tool(self._agent.config, name, arguments)
        except Unavailable as error:
            self._note(error)
            raise
        self._note(None)
        return answer

    def _note(self, problem: Exception | None) -> None:
        self._backoff.note(problem)
        self._agent.events.outage(OUTAGE, problem)


def install(agent: "Agent") -> None:
    spool = Spool(agent)
    recorder = TurnRecorder(agent, spool.add)
    agent.hooks.around_turn.append(recorder.turn)
    agent.hooks.on_commit.append(recorder.published)
    agent.hooks.after_turn.append(lambda _: spool.send())
    agent.hooks.each_tick.append(spool.send)
    agent.hooks.tools.append(RecordTools(agent).offer)
