"""Indexing by meaning while the server runs."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from units.memory.errors import RecordError
from units.memory.meaning.indexing import embed_some
from units.memory.meaning.model import model_folder
from units.memory.meaning.search import Meaning
from units.memory.store.database import opened

POLL_SECONDS, RETRY_SECONDS = 1, 5


@contextmanager
def indexing(path: Path) -> Iterator[Meaning]:
    meaning, stop = Meaning(model_folder()), threading.Event()
    thread = threading.Thread(target=_index, args=(path, meaning, stop), daemon=True)
    thread.start()
    try:
        yield meaning
    finally:
        stop.set()
        thread.join()


def _index(path: Path, meaning: Meaning, stop: threading.Event) -> None:
    said = ""
    while not stop.is_set():
        try:
            model = meaning.model()
            with opened(path, "write") as db:
                while not stop.is_set():
                    # So that no search has to wait for a million vectors to be read.
                    meaning.signs.catch_up(db)
                    if not embed_some(db, model, newest_first=True):
                        stop.wait(POLL_SECONDS)
        except RecordError as error:
            if str(error) != said:
                said = str(error)
                print(f"Not indexing by meaning: {said}", file=sys.stderr, flush=True)
            stop.wait(RETRY_SECONDS)
