"""Writing lines to the record, with everything that is derived from them, inside one transaction."""

import json
import uuid
from collections import defaultdict
from dataclasses import replace
from functools import cache, lru_cache, partial
from sqlite3 import Connection
from typing import Literal

from director.common.sqlite import value
from units.memory.errors import BadInput
from units.memory.ingest import chain, participants
from units.memory.ingest.answers import link_answers
from units.memory.ingest.copies import note_copy, settle_copies
from units.memory.ingest.heaps import join_heap
from units.memory.ingest.lines import Line, Part, Sender
from units.memory.ingest.mend import is_found_in, mended
from units.memory.ingest.permits import Permit
from units.memory.ingest.queue import Delivery, settle_queue
from units.memory.ingest.redact import REDACTED, same_but_for_redaction
from units.memory.ingest.tally import Tally
from units.memory.names import key_of
from units.memory.store import eras, moods
from units.memory.store.entries import Message, Writer, ensure_folder, entries, line_entries, to_json
from units.memory.store.order import line_of, put_parents_first, shared_times, tiebreak
from units.memory.store.titles import Title, add_title, drop_forgotten_titles

Outcome = Literal["new", "mended", "skipped"]
LINK = Part(Sender("", "system"), "link", "")
LATEST_FOLDER = """SELECT folder FROM entries WHERE lane = ? AND time <= ? AND folder IS NOT NULL
                    ORDER BY time DESC LIMIT 1"""

_key_of = lru_cache(maxsize=4096)(key_of)


class Batch:
    """Lines must be added in time order."""

    def __init__(self, db: Connection, now: int, senders: list[str] | None = None) -> None:
        """`senders` are whom the lines may be from, if not anyone."""
        self._db, self._now = db, now
        self._permit = None if senders is None else Permit(db, senders)
        self._writer, self._tally = Writer(db), Tally()
        self._senders: set[Sender] = set()
        self._displaced: set[str] = set()
        self._renamed: set[str] = set()
        # Lanes that share lines with another, that have lines of the queue, and that lost entries.
        self._copied_to: set[int] = set()
        self._queued_in: set[int] = set()
        self._altered: set[int] = set()
        self._forgotten: dict[int, list[Delivery]] = defaultdict(list)
        self._times: set[int] = set()
        # The transcript lines that are new, or have an earlier time now, with their lanes.
        self._chained: dict[str, int] = {}
        self._current_era = eras.current_era(db)
        self._mood = cache(partial(moods.ensure_mood, db))
        self._era = cache(partial(eras.ensure_era, db))
        self._place_heap = cache(partial(eras.place_heap, db))
        self._folder = cache(partial(ensure_folder, db))
        self._lane = cache(partial(_ensure_lane, db))
        self._names = cache(partial(_names_in_lane, db))
        self._is_forgotten = cache(partial(value, db, "SELECT is_forgotten FROM lanes WHERE id = ?"))

    def add(self, line: Line | Title) -> Outcome:
        if isinstance(line, Title):
            return "new" if add_title(self._db, line) else "skipped"
        if stored := entries(self._db, "uid = ?", line.uid):
            if line.heap_by == "time":
                return self._mend_plain(line, stored[0])
            return self._mend_transcript(line, stored[0])
        if line.unnamed and line.thread:
            _rename(line, self._names(self._lane(line.thread, None)))
        self._check_permit(line, [])
        mood = self._mood(line.mood) if line.mood else None
        lane = self._lane(line.thread, None if line.thread else mood)
        if line.operation and not self._note_operation(line, lane):
            return "skipped"
        era = self._era(line.era) if line.era else None
        heap = join_heap(self._db, line, lane, mood, era)
        if era := era or self._current_era:
            self._place_heap(era, heap)
        found = self._entries(line, lane, heap, mood)
        if is_forgotten := self._is_forgotten(lane):
            found = [found[line.main].forgotten()]
        else:
            self._note_senders(line)
        for entry in found:
            self._writer.insert(entry, line.parts[0].handed_to if line.parts else None)
            self._tally.add(entry)
        if line.heap_by != "time":
            self._times.add(line.time)
            self._chained[line.uid] = lane
        return "new" if line.parts and not is_forgotten else "skipped"

    def finish(self) -> None:
        db = self._db
        for time in shared_times(db, self._times):
            put_parents_first(db, time)
        self._altered |= chain.follow_parents(db, self._writer, self._chained_lanes())
        self._tally.save(db)
        changed = self._copied_to | self._tally.spans().keys()
        self._altered |= settle_copies(db, changed)
        for lane in changed | self._queued_in | self._altered:
            if settle_queue(db, self._writer, lane, self._forgotten[lane]):
                self._altered.add(lane)
        self._writer.save()
        for lane in self._altered:
            self._tally.recount(db, lane)
        for key in self._renamed:
            participants.doubt_type(db, key)
        retyped = [sender for sender in self._senders if participants.note_participant(db, sender)]
        participants.drop_absent(db, self._displaced)
        link_answers(db, self._tally.spans(), [key_of(sender.name) for sender in retyped])
        if any(map(self._is_forgotten, changed)):
            drop_forgotten_titles(db)

    def _chained_lanes(self) -> set[int]:
        """Those that gained a transcript's line, and the forks that were waiting for one."""
        if not self._chained:
            return set()
        forks = "SELECT id FROM lanes WHERE origin IN (SELECT value FROM json_each(?))"
        waiting = self._db.execute(forks, (json.dumps(list(self._chained)),))
        return {*self._chained.values(), *(lane for (lane,) in waiting)}

    def _check_permit(self, line: Line, stored: list[Message]) -> None:
        if self._permit:
            self._permit.check(line)
            self._permit.check_stored({each.sender for each in stored})

    def _entries(self, line: Line, lane: int, heap: str, mood: str | None) -> list[Message]:
        folder = self._folder(line.details["cwd"]) if "cwd" in line.details else None
        if line.operation:
            folder = value(self._db, LATEST_FOLDER, lane, line.time)
        return [
            Message(
                0,
                line.uid if index == line.main else _part_id(line, index),
                line.time,
                tiebreak(line.uid, index),
                _key_of(part.sender.name),
                part.kind,
                lane,
                heap,
                mood,
                line.is_sidechain,
                line.is_continuation and index == line.main,
                to_json(part.recipients) if part.recipients else None,
                None,
                line.parent,
                self._now,
                to_json(line.details | part.details),
                part.text,
                part.is_aside,
                folder,
                line.subagent,
            )
            for index, part in enumerate(line.parts or [LINK])
        ]

    def _note_senders(self, line: Line) -> None:
        for part in line.parts:
            self._senders.add(part.sender)
            if part.recipients and part.kind == "message":
                self._senders.update(Sender(name, "human", is_stated=False) for name in part.recipients)

    def _note_operation(self, line: Line, lane: int) -> bool:
        """Says whether it has words to store."""
        # Its id comes from its first words, so it had another when they were redacted by other rules.
        known = "SELECT 1 FROM queue WHERE lane = ? AND time = ? AND operation = ?"
        is_redacted = any(REDACTED in part.text[:30] for part in line.parts)
        if is_redacted and value(self._db, known, lane, line.time, line.operation):
            return False
        sql = "INSERT OR IGNORE INTO queue VALUES (?, ?, ?, ?, NULL)"
        if not self._db.execute(sql, (line.uid, lane, line.time, line.operation)).rowcount:
            return False
        self._queued_in.add(lane)
        return bool(line.parts)

    def _mend_plain(self, line: Line, old: Message) -> Outcome:
        if old.is_forgotten:
            return "skipped"
        self._check_permit(line, [old])
        # A plain line's id is its writer's choice, and two writers can choose the same.
        (part,) = line.parts
        is_sender = old.sender == _key_of(part.sender.name)
        is_same = part.kind == "tool_result" or old.text == part.text
        if old.time != line.time or not (
            is_same or (is_sender and same_but_for_redaction(old.text, part.text))
        ):
            raise BadInput(f"the id {line.uid} belongs to a different message; give this one its own")
        if is_sender:
            self._senders.add(part.sender)
        if is_same:
            return "skipped"
        self._replace([old], [old._replace(text=part.text, answers=None)], part.handed_to)
        return "mended"

    def _mend_transcript(self, line: Line, main: Message) -> Outcome:
        holders = set()
        if line.thread and (lane := self._lane(line.thread, None)) != main.lane:
            holders.add(lane)
        stored = [each for each in line_entries(self._db, main) if line_of(each.tiebreak) == line.uid]
        if line.unnamed:
            _rename(line, self._names(main.lane) | participants.stored_names(self._db, stored))
        self._check_permit(line, stored)
        if any(each.is_forgotten for each in stored):
            is_attachment = "queued" in line.details
            self._forgotten[main.lane] += [
                Delivery(line.time, line.uid, part.text, is_attachment) for part in line.parts
            ]
        new = None
        stamp = chain.stamp_of(main)
        # A resumed session may repeat it with another time.
        is_same_line = bool(stored) and (line.time == stamp or line.parent == main.parent)
        if line.parts and is_same_line:
            fresh = self._entries(line, main.lane, main.heap, None)
            new = mended(stored, [chain.placed(each, main.time, stamp) for each in fresh], line)
        if new:
            holders |= {
                row[0] for row in self._db.execute("SELECT lane FROM copies WHERE entry = ?", (main.id,))
            }
            self._note_senders(line)
            self._renamed |= {each.sender for each in new} - {each.sender for each in stored}
            self._displaced |= participants.involved(stored + new)
            self._replace(stored, new)
            self._times.add(main.time)
        for holder in holders - {main.lane}:
            if not self._is_forgotten(holder):
                note_copy(self._db, line.uid, holder)
                self._copied_to |= {holder, main.lane}
        if is_same_line and line.time < stamp and is_found_in(stored, line):
            self._restamp(line)
        return "mended" if new else "skipped"

    def _restamp(self, line: Line) -> None:
        (main,) = entries(self._db, "uid = ?", line.uid)
        time = min(line.time, main.time)
        chain.move(self._db, self._writer, main, time, line.time)
        for each in {time, main.time}:
            put_parents_first(self._db, each)
        self._altered.add(main.lane)
        self._chained[line.uid] = main.lane

    def _replace(self, old: list[Message], new: list[Message], handed_to: str | None = None) -> None:
        for entry in old:
            self._writer.remove(entry)
        for entry in new:
            self._writer.insert(entry, handed_to)
        self._altered.add(old[0].lane)


def _part_id(line: Line, index: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{line.uid}#{index}"))


def _ensure_lane(db: Connection, thread: str | None, mood: str | None) -> int:
    key = f"thread:{thread}" if thread else f"mood:{mood or ''}"
    db.execute("INSERT OR IGNORE INTO lanes (key, thread) VALUES (?, ?)", (key, thread))
    return int(value(db, "SELECT id FROM lanes WHERE key = ?", key))


def _names_in_lane(db: Connection, lane: int) -> dict[str, str]:
    where = """lane = ? AND kind = 'message' AND recipients IS NOT NULL
               AND (SELECT thread FROM lanes WHERE id = ?1) IS NOT NULL ORDER BY time DESC LIMIT 1"""
    return participants.stored_names(db, entries(db, where, lane))


def _rename(line: Line, known: dict[str, str]) -> None:
    """Put the names that the record has in place of those that weren't given."""
    if names := {default: known[default] for default in line.unnamed if default in known}:
        line.parts = [
            replace(
                part,
                sender=part.sender._replace(name=names.get(part.sender.name, part.sender.name)),
                recipients=[names.get(name, name) for name in part.recipients],
            )
            for part in line.parts
        ]
