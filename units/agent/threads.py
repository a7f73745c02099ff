"""What was asked and answered in each thread. It is held in memory, so that no text reaches the disk."""

import threading
from typing import NamedTuple

from units.agent.messages import Message

EXCHANGES = 10
THREADS = 200


class Exchange(NamedTuple):
    question: str
    answer: str


class Threads:
    """The latest exchanges of the latest threads. Safe to share between threads of execution."""

    def __init__(self) -> None:
        self._threads: dict[tuple[str, str], dict[str, Exchange]] = {}
        self._lock = threading.Lock()

    def earlier(self, message: Message) -> list[Exchange]:
        """Oldest first."""
        with self._lock:
            return list(self._threads.get(_key(message), {}).values())

    def add(self, message: Message, exchange: Exchange) -> None:
        with self._lock:
            exchanges = self._threads.pop(_key(message), {}) | {message.ts: exchange}
            self._threads[_key(message)] = dict(list(exchanges.items())[-EXCHANGES:])
            if len(self._threads) > THREADS:
                del self._threads[next(iter(self._threads))]

    def drop(self, message: Message) -> None:
        with self._lock:
            self._threads.get(_key(message), {}).pop(message.ts, None)


def _key(message: Message) -> tuple[str, str]:
    return message.channel, message.thread
