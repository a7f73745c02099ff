"""Applying today's redaction to what was stored under earlier rules, whether or not its file still exists."""

import json
from contextlib import suppress
from sqlite3 import Connection

from director.common.sqlite import transaction, value
from units.memory.ingest.redact import rules_digest, scrub, scrub_json
from units.memory.store.entries import Message, Writer, entries, to_json
from units.memory.store.schema import ID_SHIFT
from units.memory.store.titles import replace_title
from units.memory.times import EARLIEST

BATCH = 5000


def is_swept(db: Connection) -> bool:
    return bool(value(db, "SELECT 1 FROM sweeps WHERE rules = ?", rules_digest()))


def mark_swept(db: Connection) -> None:
    db.execute("INSERT OR IGNORE INTO sweeps VALUES (?)", (rules_digest(),))


def sweep(db: Connection) -> int:
    """Returns how many messages and titles changed. Call `purge` after."""
    changed, last = 0, EARLIEST << ID_SHIFT
    while True:
        # A batch at a time, so that a server's writers get their turn.
        with transaction(db):
            batch = entries(db, f"id > ? ORDER BY id LIMIT {BATCH}", last)
            if not batch:
                break
            writer, last = Writer(db), batch[-1].id
            for old in batch:
                if (new := _scrubbed(old)) != old:
                    writer.rewrite(old, new)
                    changed += 1
            writer.save()
    with transaction(db):
        for title, text in db.execute("SELECT id, text FROM titles").fetchall():
            if scrub(text) != text:
                replace_title(db, title, scrub(text))
                changed += 1
    return changed


def _scrubbed(entry: Message) -> Message:
    if '"content":' in entry.details and "content" in (facts := entry.facts):
        entry = entry._replace(details=to_json(facts | {"content": scrub_json(facts["content"])}))
    # A call's arguments, and a plain line's object, were scrubbed as values and then stored as JSON.
    opening, document = entry.text.partition(" ")[::2] if entry.kind == "tool_use" else ("", entry.text)
    if document.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(document)
            if (scrubbed := scrub_json(parsed)) == parsed:
                return entry
            return entry._replace(text=f"{opening} {json.dumps(scrubbed, ensure_ascii=False)}".lstrip())
    return entry._replace(text=scrub(entry.text))
