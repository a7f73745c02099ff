"""Ranking: BM25 and closeness in meaning, and then what the conversation around each match adds."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice
from sqlite3 import Connection

from units.memory.recall.messages import neighbouring_turns
from units.memory.recall.query import MAX_TERMS, STOP_WORDS, Query
from units.memory.recall.scope import Scope, any_facet
from units.memory.store.entries import Message
from units.memory.store.schema import ID_SHIFT, TOOL_KINDS
from units.memory.store.words import phrase
from units.memory.times import EPOCH, MILLISECOND, show_time

Scores = dict[int, float]

# Scoring takes time for each match. The rarest words lead, as far as this many matches; the common words
# that are left add to those messages' scores.
RANKED = 20_000
MAX_COMMON = 4
# How many of the best matches have the turns around them looked at.
SEEDS = 150
# The share of a turn's score that goes to the two before it and the two after it, nearest first.
TO_EARLIER, TO_LATER = (0.3, 0.3), (0.4, 0.3)
# The turn after a question is likely to be its answer.
TO_ANSWER = 0.8
# The share of a thread's best score that each match in it gains.
FROM_THREAD = 0.3
BY_NAMED_SENDER, NAMES_THEM, AT_NAMED_DATE = 1.8, 1.3, 2.0
# Both measures favour a short text, but "Thanks!" seldom answers a question. Length counts up to a paragraph.
SHORTEST, PARAGRAPH, BY_LENGTH = 20, 300, 0.3
# The closest in meaning gains this share of the best score by words. Unrelated texts have a cosine below FAR.
BY_MEANING, FAR = 1.0, 0.25
# A session has many more calls than words said, and they repeat each other.
SAID_BETWEEN_TOOLS = 2
# To come first, a call must match the words this many times better than the best of what was said.
TOOL_FIRST = 2


class Ranking:
    """Messages, best first. `notes` says what was left out, as far as they have been read."""

    def __init__(self, db: Connection, query: Query, scope: Scope, titled: Scores, close: Scores) -> None:
        self._db, self._query, self._scope, self._titled = db, query, scope, titled
        self._close = {entry: cosine - FAR for entry, cosine in close.items() if cosine > FAR}
        self.alike = set(self._close)
        self.notes: list[str] = []
        self.matched: set[int] = set(titled)

    def __iter__(self) -> Iterator[Message]:
        seen: set[int] = set()
        for scores in self._rounds():
            self.matched.update(scores)
            for message in self._ordered(scores, seen):
                seen.add(message.id)
                yield message

    def _with_meaning(self, scores: Scores) -> Scores:
        if not self._close:
            return scores
        weight = BY_MEANING * max(scores.values(), default=1) / max(self._close.values())
        return scores | {entry: scores.get(entry, 0) + weight * near for entry, near in self._close.items()}

    def _rounds(self) -> Iterator[Scores]:
        """Each is scored only if those before it gave too few hits."""
        rare, common = self._by_rarity()
        scores = self._score(_any(rare), common) if rare else {}
        if len(common) > 1:
            # Two common words together are rare enough, and may say more than the rare ones.
            scores = self._score(f"{common[0]} AND {common[1]}", common[2:], newest=RANKED // 4) | scores
        if scores or not common:
            yield scores
        if common:
            # With no rarer word to score, a common one can have more of the time.
            is_alone = not scores and not STOP_WORDS.issuperset(self._query.terms)
            yield self._score(_any(common), [], newest=RANKED * 3 // 2 if is_alone else RANKED)
            if self._scope.condition and self.notes:
                # The newest were mostly other people's.
                self.notes.clear()
                yield self._score(_any(common), [], newest=RANKED // 4, own=True)
        if (senders := self._query.senders) and not self.matched:
            # With no other word to go by: what is said about those who are named, then what they said.
            names = f"{_any(list(map(phrase, senders)))} OR {any_facet('sender', senders)}"
            yield self._score(names, [], newest=RANKED // 4, own=True)

    def _by_rarity(self) -> tuple[list[str], list[str]]:
        """Counting stops at RANKED. Of two words that get there, the one that takes longer is the rarer."""
        first = f"SELECT rowid {self._scope.matches} ORDER BY rowid LIMIT {RANKED + 1}"
        sql = f"SELECT count(*), -max(rowid) FROM ({first})"
        terms = [phrase(term) for term in self._query.terms[:MAX_TERMS]]
        counts = {term: tuple(self._db.execute(sql, self._scope.matching(term)).fetchone()) for term in terms}
        present = sorted((term for term in terms if counts[term][0]), key=counts.__getitem__)
        totals = list(accumulate(counts[term][0] for term in present))
        if not totals or totals[-1] <= RANKED:
            return present, []
        # Beside common words, matches are scored twice. The rarest word leads even so.
        leading = max(sum(total <= RANKED // 2 for total in totals), int(totals[0] <= RANKED))
        return present[:leading], present[leading:][:MAX_COMMON]

    def _score(self, required: str, optional: list[str], newest: int = 0, own: bool = False) -> Scores:
        """The index has no optional words, so what has some of them is scored a second time."""
        scope, cursor = self._scope, self._db.cursor()
        cursor.row_factory = None
        sql = f"SELECT rowid, -bm25(search, 1, 0) {scope.own_matches if own else scope.matches}"
        if newest:
            sql += f" ORDER BY rowid DESC LIMIT {newest + 1}"
        scores = dict(cursor.execute(sql, scope.matching(required)))
        if newest and len(scores) > newest:
            edge = show_time((min(scores) >> ID_SHIFT) + 1)
            self.notes[:] = [
                "Some of these words are in so many messages that, of those with no rarer one, only the "
                f'newest were ranked. Add a word or a filter, or reach the older ones with before="{edge}".'
            ]
            del scores[min(scores)]
        if scores and optional:
            scores.update(cursor.execute(sql, scope.matching(f"({required}) AND ({_any(optional)})")))
        return scores

    def _ordered(self, by_words: Scores, seen: set[int]) -> Iterator[Message]:
        scores = by_words if seen else self._with_meaning(by_words)
        by_named = self._among(scores, any_facet("sender", self._query.senders))
        weighted = (
            scores | {entry: scores[entry] * BY_NAMED_SENDER for entry in by_named} if by_named else scores
        )
        best = sorted(scores, key=weighted.__getitem__, reverse=True)
        if seen:
            best = [entry for entry in best if entry not in seen]
        matches = self._in_scope(self._scope, best, weighted)
        seeds = {message.id: message for message in islice(matches, SEEDS)}
        if not self._scope.kind and (tools := sum(each.kind in TOOL_KINDS for each in seeds.values())):
            # As many again of what was said, however many calls score higher.
            is_said = " AND ".join(filter(None, [f"+m.kind NOT IN {TOOL_KINDS}", self._scope.condition]))
            rest = [entry for entry in best if entry not in seeds]
            said = self._in_scope(replace(self._scope, condition=is_said), rest, weighted)
            seeds |= {message.id: message for message in islice(said, tools)}
        totals = self._with_context(list(seeds.values()), scores)
        found = self._scope.keep(self._db, totals.keys() - seen)
        found.sort(key=lambda each: (totals[each.id] * self._weight(each), each.order), reverse=True)
        yield from _with_tools_apart(found, by_words)
        yield from (message for message in matches if message.id not in totals)

    def _among(self, scores: Scores, senders: str) -> set[int]:
        """The matches that these senders wrote, where there are too many matches to read them all."""
        if len(scores) <= SEEDS or not (self._query.senders and self._query.terms):
            return set()
        terms = _any([phrase(term) for term in self._query.terms[:MAX_TERMS]])
        sql = f"SELECT rowid {self._scope.matches} ORDER BY rowid DESC LIMIT {RANKED}"
        rows = self._db.execute(sql, self._scope.matching(f"({terms}) AND {senders}"))
        return {entry for (entry,) in rows if entry in scores}

    def _in_scope(self, scope: Scope, ids: list[int], scores: Scores) -> Iterator[Message]:
        for start in range(0, len(ids), SEEDS):
            found = scope.keep(self._db, ids[start : start + SEEDS])
            # Within a millisecond, ids are in the order of import, which no answer may depend on.
            yield from sorted(found, key=lambda each: (scores[each.id], each.order), reverse=True)

    def _with_context(self, seeds: list[Message], scores: Scores) -> Scores:
        """An answer often lacks the question's words, so a sentence also finds the turns beside a match."""
        totals: Scores = defaultdict(float)
        lanes = {seed.id: seed.lane for seed in seeds}
        for seed in seeds:
            if seed.kind != "message" or seed.is_aside or seed.is_continuation:
                continue
            to_later = (TO_ANSWER, *TO_LATER[1:]) if "?" in seed.text[-60:] else TO_LATER
            for shares, earlier in ((TO_EARLIER, True), (to_later, False)):
                for share, turn in zip(shares, neighbouring_turns(self._db, seed, earlier), strict=False):
                    if self._query.is_sentence or turn in scores:
                        totals[turn] += share * scores[seed.id]
                        lanes[turn] = seed.lane
        best: Scores = defaultdict(float)
        for seed in seeds:
            best[seed.lane] = max(best[seed.lane], scores[seed.id])
        for entry, lane in lanes.items():
            totals[entry] += scores.get(entry, 0) + FROM_THREAD * best[lane]
        for entry, score in self._titled.items():
            # A title is what a whole thread is about, so it counts as much as a match amid others.
            totals[entry] += 2 * score
        return totals

    def _weight(self, message: Message) -> float:
        weight, query = 1.0, self._query
        if message.sender in query.senders:
            weight = BY_NAMED_SENDER if query.terms else 1
        elif query.senders and any(name in message.text[:5000].casefold() for name in query.senders):
            weight = NAMES_THEM
        if query.is_sentence:
            weight *= (SHORTEST + min(len(message.text), PARAGRAPH)) ** BY_LENGTH
        return weight * (AT_NAMED_DATE if query.mentions_date(EPOCH + message.time * MILLISECOND) else 1)


def _with_tools_apart(ranked: list[Message], by_words: Scores) -> Iterator[Message]:
    """A call has no meaning or context to gain from, so it competes for its place by its words alone."""
    tools = deque(message for message in ranked if message.kind in TOOL_KINDS)
    since_tool, margin = SAID_BETWEEN_TOOLS, TOOL_FIRST
    for said in (message for message in ranked if message.kind not in TOOL_KINDS):
        is_better = tools and by_words.get(tools[0].id, 0) > margin * by_words.get(said.id, 0)
        if is_better and since_tool >= SAID_BETWEEN_TOOLS:
            yield tools.popleft()
            since_tool = 0
        yield said
        since_tool, margin = since_tool + 1, 1
    yield from tools


def _any(terms: list[str]) -> str:
    return " OR ".join(terms)
