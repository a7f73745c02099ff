"""The memory record's import speed and answer times: `python -m bench.memory [MESSAGES...]`.

For each size it generates a record in each format, imports it with the real command, and times tools through
the official MCP client over HTTP. A million messages need about 3 GB of temporary space. The messages'
vectors are generated, and the queries' come from the real model, which `memory-record model` downloads.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from random import Random

import anyio
import httpx2
import numpy as np
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from director.common.sqlite import transaction
from tests.rigs.sandbox import BIN, free_port
from units.memory.meaning.model import DIMENSIONS, check_model, model_folder
from units.memory.meaning.search import Meaning
from units.memory.meaning.vectors import packed
from units.memory.store.database import opened
from units.memory.tools import TOOLS
from units.memory.tools.registry import Call

COMMAND = str(BIN / "memory-record")
AGENTS = ["rex", "nova", "juniper", "quill"]
COMMON = "the to and a of i you it is that in for this we with on be not can have file test now".split()  # noqa: SIM905


class Prose:
    """Words whose frequencies follow Zipf's law, as a language's do, in messages of about 40 words."""

    def __init__(self, random):
        self.random = random
        syllables = [a + b for a in "bcdfghklmnprstvz" for b in "aeiou"]
        self.words = COMMON + [
            "".join(random.choices(syllables, k=random.randint(2, 4))) for _ in range(50_000)
        ]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def text(self, count=None):
        count = count or 1 + int(self.random.lognormvariate(3.2, 1))
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=count))


def turns(count, random):
    """(number, id, time, thread number, place in the thread), for threads of 2 to 120 messages."""
    thread, place, length = 0, 0, 2
    for number in range(count):
        if place == length:
            thread, place, length = thread + 1, 0, random.randint(2, 120)
        moment = datetime.fromtimestamp(1_700_000_000 + 30 * number + random.random(), UTC)
        yield number, str(uuid.UUID(int=random.getrandbits(128))), moment.isoformat(), thread, place
        place += 1


def plain_lines(count, prose):
    """Four agents, one of which retires early, and 200 humans. A tenth of the threads are in Moods."""
    for number, uid, moment, thread, place in turns(count, prose.random):
        agent = AGENTS[thread % (4 if number < count // 10 else 3)]
        line = {"id": uid, "time": moment, "thread": f"thread-{thread}", "text": prose.text()}
        line["project"] = f"/home/ada/project-{thread % 10}"
        line["era"] = f"Era {1 + 5 * number // count}"
        if place % 2 == 0:
            line |= {"sender": f"human{thread % 200}", "sender_type": "human"}
        else:
            kind = prose.random.choices(["message", "thought", "tool_use", "journal"], [70, 20, 9, 1])[0]
            line |= {"sender": agent, "sender_type": "ai", "kind": kind, "continuation": place == 99}
        if thread % 10 == 0:
            line |= {
                "mood": f"room-{thread % 70}",
                "text": f"@{prose.random.choice(AGENTS[:3])} {line['text']}",
            }
        yield line


def transcript_lines(count, prose):
    """One agent and one user, who between them are the whole record."""
    parent = None
    for _, uid, moment, thread, place in turns(count, prose.random):
        role, block = [
            ("user", {"type": "text", "text": prose.text()}),
            ("assistant", {"type": "thinking", "thinking": prose.text()}),
            (
                "assistant",
                {"type": "tool_use", "id": uid, "name": "Bash", "input": {"command": prose.text(8)}},
            ),
            ("user", {"type": "tool_result", "tool_use_id": parent, "content": prose.text()}),
            ("assistant", {"type": "text", "text": prose.text()}),
        ][place % 5]
        usage = {"model": "model-1", "usage": {"input_tokens": 1200, "output_tokens": 80}}
        yield {
            "type": role,
            "uuid": uid,
            "parentUuid": parent if place else None,
            "sessionId": str(uuid.UUID(int=thread)),
            "timestamp": moment,
            "cwd": f"/home/ada/project-{thread % 10}",
            "gitBranch": "main",
            "isCompactSummary": place == 100,
            "message": {"role": role, "content": [block]} | (usage if role == "assistant" else {}),
        }
        parent = uid


def measure_import(source, count, env):
    began = time.perf_counter()
    arguments = [COMMAND, "ingest", source, "--agent", "rex", "--user", "human1", "--era", "Era 1"]
    child = subprocess.Popen(arguments, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    report = json.loads(child.stdout.read())
    _, _, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - began
    assert report == {"imported": count, "skipped": 0, "errors": []}, report
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    size = Path(env["MEMORY_RECORD_DB"]).stat().st_size / 1e6
    rate = (
        f"{count / seconds:,.0f} messages/s ({count / (usage.ru_utime + usage.ru_stime):,.0f} a CPU second)"
    )
    print(f"  import: {rate}, peak memory {peak:.0f} MB, record {size:,.0f} MB")


def generate_vectors(path, model, prose):
    """One for each waiting message: a real text's, plus noise, so that queries have near neighbours."""
    random = np.random.default_rng(1)
    topics = np.array([model.embed(prose.text(1 + index % 20)) for index in range(500)])

    def vector():
        return packed(topics[random.integers(len(topics))] + random.normal(0, 0.04, DIMENSIONS))

    with opened(path, "write") as db, transaction(db):
        db.create_function("generated", 0, vector)
        count = db.execute(
            "INSERT INTO vectors (entry, vector) SELECT entry, generated() FROM to_embed"
        ).rowcount
        db.execute("DELETE FROM to_embed")
    print(f"  {count:,} vectors, with which the record is {path.stat().st_size / 1e6:,.0f} MB")


def workloads(prose, calls, every_tool):
    """Query words are drawn as a text's are, so most queries have a word that is very common."""

    def queries(**more):
        return [{"query": prose.text(1 + index % 4)} | more for index in range(calls)]

    yield "search_messages", "ranked", queries()
    yield "search_messages", "questions", [{"query": prose.text(6 + index % 10)} for index in range(calls)]
    yield "search_messages", "by project and kind", queries(project="project-3", kind="message")
    yield "search_messages", "exact", queries(exact=True)
    yield "search_messages", "by sender", queries(sender="human1")
    yield "bootstrap_memory", "", [{}] * calls
    yield "bootstrap_memory", "of a project", [{"project": "project-3"}] * (calls // 4)
    yield "remember", "", queries()
    if every_tool:
        for tool in ("mentions_of_me", "who_i_know", "how_i_speak", "get_era_summary", "list_moods"):
            yield tool, "", [{}] * 4
        for tool in ("list_threads", "get_recent_work", "random_messages", "get_latest_continuation"):
            yield tool, "", [{}] * 4
        yield "my_history_with", "", [{"name": "human1"}] * 4


def cpu_p95(path, meaning, agents, tool, calls):
    """The same calls in this process, in milliseconds of CPU time, which a busy machine changes least."""
    times = []
    for index, arguments in enumerate(calls):
        began = time.process_time()
        with opened(path, "read") as db:
            TOOLS[tool].run(Call(db, agents[index % len(agents)], Random(), meaning), arguments)
        times.append(1000 * (time.process_time() - began))
    return sorted(times)[int(0.95 * len(times))]


async def measure_tools(port, keys, work, cpu):
    for tool, label, calls in work:
        times = []
        for index, key in enumerate(keys):
            async with (
                httpx2.AsyncClient(
                    headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False
                ) as http,
                Client(streamable_http_client(f"http://127.0.0.1:{port}/mcp", http_client=http)) as client,
            ):
                await client.list_tools()
                # A server's first search waits for it to load the model and read the vectors.
                await client.call_tool("search_messages", {"query": "ready"})
                for arguments in calls[index :: len(keys)]:
                    began = time.perf_counter()
                    answer = await client.call_tool(tool, arguments)
                    times.append(1000 * (time.perf_counter() - began))
                    assert not answer.is_error, answer
        times.sort()
        median, p95 = times[len(times) // 2], times[int(0.95 * len(times))]
        waited = f"median {median:.0f} ms, p95 {p95:.0f} ms, worst {times[-1]:.0f} ms"
        print(f"  {tool} {label}: {waited}; p95 of CPU {cpu(tool, calls):.0f} ms")


def run(count, lines, agents, folder, options):
    prose, source, port = Prose(Random(1)), folder / "lines.jsonl", free_port()
    env = os.environ | {"MEMORY_RECORD_DB": str(folder / "record.db")}
    with source.open("w") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines(count, prose))
    print(f"{count:,} messages, {lines.__name__.replace('_', ' ')} ({source.stat().st_size / 1e6:,.0f} MB)")
    measure_import(source, count, env)
    source.unlink()
    meaning = Meaning(model_folder())
    generate_vectors(folder / "record.db", meaning.model(), prose)
    with opened(folder / "record.db", "read") as db:
        began = time.process_time()
        meaning.signs.catch_up(db)
        print(f"  reading them at a server's start: {time.process_time() - began:.1f} s of CPU")
    add = [COMMAND, "key", "add"]
    keys = [
        subprocess.run([*add, name], env=env, capture_output=True, text=True).stdout.strip()
        for name in agents
    ]
    with subprocess.Popen([COMMAND, "serve", "--port", str(port)], env=env, stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()
            work = workloads(prose, options.calls, options.every_tool)
            anyio.run(
                measure_tools, port, keys, work, partial(cpu_p95, folder / "record.db", meaning, agents)
            )
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000, 1_000_000], metavar="MESSAGES")
    parser.add_argument("--calls", type=int, default=200, help="calls of each kind")
    parser.add_argument("--every-tool", action="store_true", help="also time the other tools")
    options = parser.parse_args()
    check_model(model_folder())
    sys.stdout.reconfigure(line_buffering=True)
    for count in options.sizes:
        for lines, agents in ((plain_lines, AGENTS), (transcript_lines, ["rex"])):
            with tempfile.TemporaryDirectory() as folder:
                run(count, lines, agents, Path(folder), options)


if __name__ == "__main__":
    main()
