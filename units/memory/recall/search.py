"""Searching. A query is never syntax: every piece of it reaches the index quoted."""

import heapq
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from sqlite3 import Connection

from units.memory.errors import BadInput
from units.memory.meaning.search import Meaning
from units.memory.recall.messages import NEWEST_FIRST, OLDEST_FIRST, first, select
from units.memory.recall.query import MAX_TERMS, read_query
from units.memory.recall.ranking import Ranking
from units.memory.recall.scope import Scope
from units.memory.store.entries import Message, entries
from units.memory.store.schema import FIRST_TITLE
from units.memory.store.words import phrase, readable
from units.memory.times import EARLIEST, show_time

# Punctuation isn't in the index, so a query of nothing else has to read messages: this many a call.
SCANNED = 100_000
MAX_TITLES = 100


@dataclass
class Hits:
    messages: list[Message]
    terms: list[str]
    notes: list[str] = field(default_factory=list)
    titles: dict[int, str] = field(default_factory=dict)
    """For a message that stands for its session, the title that matched."""
    beside: set[int] = field(default_factory=set)
    """The messages that have none of the words, but are next to a match."""
    alike: set[int] = field(default_factory=set)
    """The messages that have none of the words, but are close in meaning."""
    meaning_note: str = ""


def search(
    db: Connection, meaning: Meaning, typed: str, exact: bool, scope: Scope, limit: int, offset: int
) -> Hits:
    if not (typed := typed.strip()):
        raise BadInput("the query is empty; give a word or a phrase to look for")
    if scope.folders == []:
        return Hits([], [], ["No message is from that project. Give its folder's name or full path."])
    if not any(character.isalnum() for character in typed):
        return _scan_for(db, typed, scope, limit, offset)
    if exact:
        return _exactly(db, typed, scope, limit, offset)
    query = read_query(db, typed)
    terms = query.terms[:MAX_TERMS] or query.senders
    titled = _titled(db, " OR ".join(map(phrase, terms)), scope)
    # Names alone ask for those people's messages, whatever they mean.
    close, meaning_note = meaning.closest(db, query.in_first_person, scope) if query.terms else ({}, "")
    ranking = Ranking(db, query, scope, {message.id: score for message, (score, _) in titled.items()}, close)
    found = list(islice(ranking, offset, offset + limit))
    notes = [f"Only the first {MAX_TERMS} words were used."] if len(query.terms) > MAX_TERMS else []
    wordless = {each.id for each in found} - ranking.matched
    return Hits(
        found,
        terms + query.senders,
        notes + ranking.notes,
        titles={message.id: title for message, (_, title) in titled.items()},
        beside=wordless - ranking.alike,
        alike=wordless & ranking.alike,
        meaning_note=meaning_note,
    )


def newest_with_phrase(
    db: Connection, text: str, scope: Scope, test: Callable[[str], bool]
) -> Iterator[Message]:
    """The index knows only stems, so it proposes and `test` decides."""
    rows = db.execute(f"SELECT rowid {scope.matches} ORDER BY rowid DESC", scope.matching(phrase(text)))
    chunks = iter(lambda: [row[0] for row in rows.fetchmany(100)], [])
    found = (each for chunk in chunks for each in sorted(scope.keep(db, chunk), reverse=True))
    passed = (message for message in found if test(readable(message.text, message.kind)))
    for _, simultaneous in groupby(passed, lambda message: message.time):
        # Within a millisecond, ids are in the order of import, which no answer may depend on.
        yield from sorted(simultaneous, key=lambda message: message.order, reverse=True)


def _exactly(db: Connection, text: str, scope: Scope, limit: int, offset: int) -> Hits:
    wanted = _folded(text)
    titled = {
        each: title
        for each, (_, title) in _titled(db, phrase(text), scope).items()
        if wanted in _folded(title)
    }
    found = heapq.merge(
        newest_with_phrase(db, text, scope, lambda said: wanted in _folded(said)),
        sorted(titled, key=lambda message: message.order, reverse=True),
        key=lambda message: message.order,
        reverse=True,
    )
    once = (message for message, _ in groupby(found))
    titles = {message.id: title for message, title in titled.items()}
    return Hits(list(islice(once, offset, offset + limit)), [text, *text.split()], titles=titles)


def _titled(db: Connection, expression: str, scope: Scope) -> dict[Message, tuple[float, str]]:
    """For the titles that match: the message that stands for each, with its score and its text."""
    best = f"""SELECT rowid, -bm25(search, 1, 0) AS score FROM search WHERE search MATCH ?
               AND rowid > {FIRST_TITLE} ORDER BY score DESC LIMIT {MAX_TITLES * 10}"""
    rows = db.execute(
        f"""SELECT leaf, thread, text, score FROM ({best}) hit CROSS JOIN titles t
            ON t.id = hit.rowid - {FIRST_TITLE} ORDER BY score DESC, text""",
        (expression,),
    )
    found: dict[Message, tuple[float, str]] = {}
    for leaf, thread, text, score in rows:
        if message := _standing_for(db, leaf, thread, scope):
            found.setdefault(message, (score, text))
        if len(found) == MAX_TITLES:
            break
    return found


def _standing_for(db: Connection, leaf: str, thread: str, scope: Scope) -> Message | None:
    """The last thing said before a summary, or the first in a thread."""
    said = f"m.kind = 'message' AND NOT m.is_aside AND ({scope.where}) IS TRUE"
    if thread:
        lane = "m.lane = (SELECT id FROM lanes WHERE key = 'thread:' || :thread)"
        return first(db, f"{lane} AND {said} {OLDEST_FIRST}", thread=thread, **scope.bound)
    for end in entries(db, "uid = ?", leaf):
        place = f"m.lane = :lane AND m.time <= :end AND {said} {NEWEST_FIRST}"
        return first(db, place, lane=end.lane, end=end.time, **scope.bound)
    return None


def _scan_for(db: Connection, text: str, scope: Scope, limit: int, offset: int) -> Hits:
    edge = db.execute(
        f"SELECT time FROM messages WHERE time <= ? ORDER BY time DESC LIMIT 1 OFFSET {SCANNED}",
        (scope.before["time"],),
    ).fetchone()
    since = max(edge[0] if edge else EARLIEST, scope.since)
    where = f"instr(m.text, :text) AND {scope.where} {NEWEST_FIRST} LIMIT {limit} OFFSET {offset}"
    hits = Hits(select(db, where, **scope.bound | {"since": since, "text": text}), [text])
    if len(hits.messages) < limit and since > scope.since and first(db, "m.time < :since", since=since):
        hits.notes.append(
            f'With no word to look up, the search stopped early. Go on with before="{show_time(since)}".'
        )
    return hits


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
