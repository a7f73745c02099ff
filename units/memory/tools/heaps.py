"""Tools for context windows and the eras that group them."""

import json
from sqlite3 import Connection
from typing import Annotated

from pydantic import Field

from director.common.sqlite import value
from units.memory.errors import BadInput
from units.memory.recall.messages import (
    CONVERSATION,
    EMPTY,
    NEWEST_FIRST,
    OLDEST_FIRST,
    find_heap,
    first,
    select,
)
from units.memory.recall.render import indent, shorten
from units.memory.store.eras import find_era
from units.memory.times import show_time
from units.memory.tools.arguments import Everything, Offset
from units.memory.tools.registry import Call, Paragraphs

HEAPS_A_PAGE, MESSAGES_A_PAGE = 100, 500
ERA_ENTRIES = "FROM era_heaps h CROSS JOIN entries e ON e.heap = h.heap WHERE era = ? AND sender != ''"


def get_era_summary(
    call: Call, era_name: Annotated[str, Field(description="The era's name.")] = "Era 1", offset: Offset = 0
) -> Paragraphs:
    """Get an overview of one era, a named period of the record: its dates, who took part, and its context
    heaps, each with its opening words. Read one of those with get_context_heap."""
    db, era = call.db, find_era(call.db, era_name or "Era 1")
    if era is None:
        known = [row[0] for row in db.execute("SELECT name FROM eras ORDER BY name LIMIT 100")]
        raise BadInput(
            f"there is no era {era_name!r}. Eras: {', '.join(known) or 'none has been named yet'}."
        )
    name, description, is_current = db.execute(
        "SELECT name, description, is_current FROM eras WHERE key = ?", (era,)
    ).fetchone()
    by_heap = f"SELECT h.heap, count(*), min(time), max(time) {ERA_ENTRIES} GROUP BY h.heap ORDER BY 3, 1"
    heaps = [tuple(row) for row in db.execute(by_heap, (era,))]
    opening = [f"# {name}{' (current)' if is_current else ''}", *([description] if description else [])]
    if not heaps:
        return [*opening, "It has no messages yet."]
    senders = db.execute(f"SELECT sender, count(*) {ERA_ENTRIES} GROUP BY sender ORDER BY 2 DESC, 1", (era,))
    names = ", ".join(f"{call.show.name(key)} ({count:,})" for key, count in senders)
    opening.append(
        f"{sum(heap[1] for heap in heaps):,} messages in {len(heaps):,} heaps, "
        f"from {show_time(heaps[0][2])} to {show_time(max(heap[3] for heap in heaps))}.\n"
        f"Participants: {shorten(names, 1000)}"
    )

    def show(heap: tuple[str, int, int, int]) -> str:
        words = first(
            db, f"m.heap = :heap AND (m.is_continuation OR {CONVERSATION}) {OLDEST_FIRST}", heap=heap[0]
        )
        start = f"\n{indent(shorten(words.text, 200))}" if words else ""
        size = f"{heap[1]:,} messages from {show_time(heap[2])}"
        return f"heap {heap[0]} ({_heap_type(db, heap[0])}): {size}{start}"

    return opening + call.show.page(
        heaps[offset:],
        HEAPS_A_PAGE,
        show,
        lambda _, shown: f"again with offset={offset + shown}",
        room=call.show.room - 1000,
    )


def get_context_heap(
    call: Call,
    heap_id: Annotated[str, Field(description="The heap's id, or the id of any message in it.")],
    offset: Offset = 0,
    everything: Everything = False,
) -> Paragraphs:
    """Read one context heap, which is all that was in one context window, in order."""
    db, heap = call.db, find_heap(call.db, heap_id)
    era = value(db, "SELECT name FROM era_heaps JOIN eras ON key = era WHERE heap = ?", heap)
    size = value(db, "SELECT count(*) FROM messages WHERE heap = ?", heap)
    summaries = db.execute(
        """SELECT s.text FROM entries JOIN titles s ON leaf = uid WHERE heap = ?
           ORDER BY time DESC, 1 LIMIT 3""",
        (heap,),
    )
    opening = [
        f"Heap {heap} ({_heap_type(db, heap)}): {size:,} messages{f', in {era}' if era else ''}.",
        *_compaction(db, heap),
        *(f"Summary: {shorten(' '.join(row[0].split()), 200)}" for row in summaries),
    ]
    where = f"m.heap = :heap {'' if everything else f'AND NOT {EMPTY}'} {OLDEST_FIRST}"
    found = select(db, f"{where} LIMIT {MESSAGES_A_PAGE + 1} OFFSET {offset}", heap=heap)
    return opening + call.show.page(
        found, MESSAGES_A_PAGE, call.show.message, lambda _, shown: f"again with offset={offset + shown}"
    )


def get_latest_continuation(call: Call) -> Paragraphs:
    """Read the newest continuation in the whole record: the summary that opened a context window after a
    compaction. It may be another agent's; bootstrap_memory gives your own."""
    ids = "SELECT id FROM entries INDEXED BY continuations WHERE is_continuation"
    found = first(call.db, f"m.id IN ({ids}) {NEWEST_FIRST}")
    if not found:
        return ["The record has no continuation yet."]
    return [*_compaction(call.db, found.heap), call.show.message(found, 17_000)]


def _heap_type(db: Connection, heap: str) -> str:
    """`split_point` is a heap whose first message has a parent that the record lacks."""
    if _compaction(db, heap) or value(db, "SELECT is_continuation FROM entries WHERE uid = ?", heap):
        return "post_compacting"
    has_start = value(db, "SELECT 1 FROM entries WHERE uid = ?", heap)
    is_orphaned = not has_start and value(db, "SELECT parent FROM entries WHERE heap = ?", heap)
    return "split_point" if is_orphaned else "fresh"


def _compaction(db: Connection, heap: str) -> Paragraphs:
    """The compaction that opened a heap: its first line, or that line's parent."""
    sql = """SELECT details, parent FROM entries
             WHERE kind = 'link' AND uid IN (?1, (SELECT parent FROM entries WHERE uid = ?1))"""
    for details, final_message in db.execute(sql, (heap,)):
        if facts := json.loads(details).get("compaction"):
            return [
                f"After a compaction (trigger: {facts['trigger']}; tokens before: {facts['preTokens']}; "
                f"final message: {final_message})."
            ]
    return []
