"""What drivers wrote down about their blocks, for a Director that wasn't there to hear it.

Each driver appends to a file of its own, in fields that begin with a NUL and a letter: B and the boot's id;
then for each block K and its key, V and `NAME=value`, A if sudo refused it, and X and its exit code, with T
after a timeout. A `.` follows a field to show that it is whole.
"""

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from director.shell.job import Receipt

_NEVER_STARTED = Receipt(False, None, False, {})


class Book(NamedTuple):
    """One driver's file."""

    boot: str
    receipts: dict[str, Receipt]


def read_book(data: bytes) -> Book:
    fields = [os.fsdecode(field) for field in data.split(b"\0")[1:]]
    receipts: dict[str, Receipt] = {}
    key = ""
    for field, following in zip(fields, [*fields[1:], ""], strict=False):
        letter, text = field[:1], field[1:]
        if letter == "K":
            key = text
            receipts.pop(key, None)
            receipts[key] = Receipt(True, None, False, {})
        elif key not in receipts or not receipts[key].started:
            continue
        elif letter == "A":
            receipts[key] = _NEVER_STARTED
        elif letter == "V" and following == ".":
            name, _, value = text.partition("=")
            receipts[key].values[name] = value
        elif letter == "X" and following == "." and text.rstrip("T").isdecimal():
            receipts[key] = receipts[key]._replace(exit_code=int(text.rstrip("T")), timed_out="T" in text)
    return Book(fields[0][1:] if fields and fields[0].startswith("B") else "", receipts)


def find_receipt(key: str, left: Collection[Book], boot: str) -> Receipt | None:
    """Look in the files that earlier drivers left."""
    found = [book.receipts[key] for book in left if key in book.receipts]
    if found:
        return max(found, key=lambda receipt: receipt.started)
    # A driver notes each start first. So if its file is whole, a block that isn't in it never began.
    return _NEVER_STARTED if left and boot and all(book.boot == boot for book in left) else None


def spent(
    books: Mapping[str, Book], own: Collection[str], settled: Collection[str], awaited: Collection[str] | None
) -> list[str]:
    """The files that nobody will ask about again.

    The results of `settled` keys were handed over. `awaited`, if known, are those that the record lacks.
    """
    names = []
    for name, book in books.items():
        keys = list(book.receipts)
        if awaited is None:
            # A driver runs one block at a time, so all before its last were handed over.
            done = keys[-1] in settled if keys else name in own
        else:
            done = not any(key in awaited for key in keys) and (
                name in own or all(key in settled for key in awaited)
            )
        names += [name] if done else []
    return names
