"""A small record with a history worth asking about, and the ways that tests reach one."""

import json
from contextlib import asynccontextmanager
from random import Random

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.rigs.sandbox import ROOT
from units.memory.ingest.importer import Importer
from units.memory.ingest.lines import Origin
from units.memory.store.database import opened
from units.memory.tools import TOOLS
from units.memory.tools.registry import Call

PLAIN = ROOT / "tests/samples/memory-plain.jsonl"
TRANSCRIPT = ROOT / "tests/samples/memory-transcript.jsonl"
ORIGIN = Origin("test", agent="quill", user="ada")
ARGUMENTS = {
    "remember": {"query": "lighthouse"},
    "mentions_of_me": {"named": True},
    "my_history_with": {"name": "ada"},
    "search_messages": {"query": "lighthouse"},
    "get_message_by_id": {"message_id": "garden-2"},
    "get_message_context": {"message_id": "garden-2"},
    "get_messages_before": {"reference_timestamp": "2027-01-01"},
    "get_context_heap": {"heap_id": "garden-2"},
    "read_mood": {"slug": "porch"},
}


def lines_of(*paths):
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def said(uid, second, sender="ada", text="hello", **more):
    return {"id": uid, "time": 1_800_000_000 + second, "sender": sender, "text": text} | more


def session(*steps, name="s", start=0, **shared):
    """A transcript, a second to each line. A step is (role, content, fields), or a line that has no id."""
    lines, parent = [], None
    for number, step in enumerate(steps, start):
        line = {"sessionId": name, "timestamp": 1_800_000_000 + number}
        if isinstance(step, dict):
            lines.append(line | step)
            continue
        role, content, *more = step
        line |= {"type": role, "uuid": f"{name}{number}", "parentUuid": parent, "cwd": "/home/ada/site"}
        lines.append(line | {"message": {"content": content}} | shared | dict(*more))
        parent = lines[-1]["uuid"]
    return lines


class Record:
    """A record used in this process, with no server."""

    def __init__(self, path):
        self.path, self.meaning = path, None

    def add(self, *lines, origin=ORIGIN, batch=None, senders=None):
        with opened(self.path, "create") as db:
            db.execute("PRAGMA synchronous = OFF")
            importer = Importer(db, senders)
            for number, line in enumerate(lines, 1):
                importer.add(line, origin, number)
                if batch and number % batch == 0:
                    importer.flush()
            importer.flush()
        return importer.report.as_json()

    def ask(self, tool, caller="rex", **arguments):
        with opened(self.path, "read") as db:
            return TOOLS[tool].run(Call(db, caller, Random(1), self.meaning), arguments)

    def ids(self, tool, caller="rex", **arguments):
        """The ids of the messages in an answer, in its order."""
        lines = self.ask(tool, caller, **arguments).replace("▶ ", "").splitlines()
        return [line[1 : line.index("]")] for line in lines if line.startswith("[")]

    def texts(self, sender):
        with opened(self.path, "read") as db:
            rows = db.execute("SELECT text FROM messages WHERE sender = ? ORDER BY time, tiebreak", (sender,))
            return [row[0] for row in rows]

    def contents(self):
        """Every table, less the row numbers and import times that no tool shows."""
        queries = [
            """SELECT uid, time, tiebreak, sender, kind, l.key, heap, e.mood, is_sidechain, is_continuation,
                      recipients, answers, parent, json_remove(details, '$.source_file'), text,
                      is_aside, subagent, (SELECT path FROM folders f WHERE f.id = folder)
               FROM entries e JOIN lanes l ON l.id = lane""",
            "SELECT key, size, first, last, origin, mood, claimed_at FROM lanes",
            "SELECT sender, key, s.first, s.last, last_open FROM speakers s JOIN lanes ON id = lane",
            "SELECT recipient, a.sender, uid, how FROM addressed a JOIN entries ON id = message",
            "SELECT uid, term, offset FROM words LEFT JOIN entries ON id = doc WHERE col = 'words'",
            "SELECT leaf, thread, text, is_chosen FROM titles",
            """SELECT uid FROM (SELECT entry FROM to_embed UNION SELECT entry FROM vectors)
               LEFT JOIN entries ON id = entry""",
            *(f"SELECT * FROM {table}" for table in ("participants", "eras", "era_heaps", "moods")),
        ]
        with opened(self.path, "write") as db:
            db.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab(main, search, instance)")
            return [sorted((tuple(row) for row in db.execute(query)), key=repr) for query in queries]


@asynccontextmanager
async def connected(url, key, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def call_over_http(url, key, tool, **arguments):
    async def call():
        async with connected(url, key) as client:
            return await client.call_tool(tool, arguments)

    return anyio.run(call).content[0].text
