"""Messages as text for a model. Whatever is cut says so, and how to get the rest."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from sqlite3 import Connection
from typing import TypeVar

from director.common.sqlite import value
from units.memory.store.entries import Message
from units.memory.store.moods import mood_of_lane
from units.memory.store.words import readable
from units.memory.times import show_time

T = TypeVar("T")

# An answer's size, and its size for a caller who asks for more than the default number of things.
DEFAULT_ANSWER, LARGE_ANSWER = 20_000, 60_000
# Left free for an answer's opening lines and its closing notes.
MARGIN = 2000
SNIPPET = 240


class Renderer:
    def __init__(self, db: Connection, answer: int = DEFAULT_ANSWER) -> None:
        self.room = answer - MARGIN
        self.name = cache(partial(value, db, "SELECT name FROM participants WHERE key = ?"))
        self.thread = cache(partial(value, db, "SELECT thread FROM lanes WHERE id = ?"))
        self._slug = cache(partial(value, db, "SELECT slug FROM moods WHERE id = ?"))
        self._claim = cache(partial(mood_of_lane, db))

    def heading(self, message: Message) -> str:
        recipients = json.loads(message.recipients or "[]")
        if message.answers and self.name(message.answers) not in recipients:
            recipients.append(self.name(message.answers))
        who = self.name(message.sender) + (f" → {shorten(', '.join(recipients), 200)}" if recipients else "")
        kind = "continuation" if message.is_continuation else message.kind
        sidechain = " in a sidechain" if message.is_sidechain else ""
        return f"[{message.uid}] {show_time(message.time)} {who} ({kind}{sidechain}; {self.place(message)})"

    def place(self, message: Message) -> str:
        mood, thread = message.mood or self._claim(message.lane), self.thread(message.lane)
        places = [mood and f"Mood {self._slug(mood)}", thread and f"thread {thread}"]
        return ", ".join(filter(None, places)) or f"heap {message.heap}"

    def message(self, message: Message, characters: int = 2000) -> str:
        text = text_of(message)
        # Each line's indent takes room too.
        shown = text[:characters]
        shown = shown[: max(characters + 200 - 2 * len(shown.splitlines()), characters // 3)]
        if len(shown) < len(text):
            shown += f'… [cut short: get_message_by_id("{message.uid}") has all {len(text):,} characters]'
        return f"{self.heading(message)}\n{indent(shown)}"

    def hit(self, message: Message, terms: Sequence[str]) -> str:
        """A message's heading, and the stretch of it where a term occurs."""
        text = " ".join(readable(message.text, message.kind).split())
        # A word may have matched by its stem, so its opening letters are the last resort.
        guesses = [*terms, *(re.sub(r"\W", "", term)[:4] for term in terms)]
        found = (re.search(re.escape(guess), text, re.IGNORECASE) for guess in guesses if guess)
        start = max(0, next((each.start() for each in found if each), 0) - SNIPPET // 3)
        start = min(start, max(0, len(text) - SNIPPET))
        return f"{self.heading(message)}\n  {'…' if start else ''}{shorten(text[start:], SNIPPET)}"

    def page(
        self,
        items: Sequence[T],
        limit: int,
        show: Callable[[T], str],
        go_on: Callable[[T, int], str],
        *,
        reverse: bool = False,
        room: int | None = None,
    ) -> list[str]:
        """Up to `limit` items, as far as there is room. Fetch one more, to learn whether there is a rest.

        `go_on` has the last item shown and the number shown, and gives the arguments that reach the rest.
        """
        shown: list[str] = []
        room = self.room if room is None else room
        for item in items[:limit]:
            text = show(item)
            room -= len(text) + 2
            if room < 0 and shown:
                break
            shown.append(text)
        count = len(shown)
        if reverse:
            shown.reverse()
        if 0 < count < len(items):
            rest = go_on(items[count - 1], count)
            shown.append(f"Cut short after {count}: there is more. For the rest, call {rest}.")
        return shown


def text_of(message: Message) -> str:
    if message.kind == "tool_result" and not message.text:
        return f"({'failed; ' if message.facts.get('is_error') else ''}output not kept)"
    return message.text


def indent(text: str) -> str:
    """Indented, so that nothing in a message can pass for the heading of another."""
    return "\n".join(f"  {line}" for line in text.splitlines())


def shorten(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[:characters]}…"


def messages_in_words(count: int) -> str:
    return "1 message" if count == 1 else f"{count:,} messages"
