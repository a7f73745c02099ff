"""`memory-record forget`."""

import sys
from sqlite3 import Connection

import click

from director.common.sqlite import transaction, value
from director.common.text import printable
from units.memory.errors import BadInput
from units.memory.ingest import forget as forgetting
from units.memory.recall.messages import candidates, find_lane, find_message, only
from units.memory.recall.render import Renderer, messages_in_words, shorten, text_of
from units.memory.store.database import opened, purge, record_path
from units.memory.store.entries import FORGOTTEN, Message

ALREADY_FORGOTTEN = f"(SELECT uid FROM entries WHERE details = '{FORGOTTEN}')"


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--message", "message_ids", multiple=True, metavar="ID", help="An id that is a message's.")
@click.option("--thread", "thread_ids", multiple=True, metavar="ID", help="An id that is a thread's.")
@click.option("--yes", is_flag=True, help="Don't ask first, as it does at a terminal.")
def forget(
    ids: tuple[str, ...], message_ids: tuple[str, ...], thread_ids: tuple[str, ...], yes: bool
) -> None:
    """Remove messages or whole threads for good, from the file and its search index.

    Importing them again brings nothing back, and a forgotten thread takes no new lines. The files that they
    were imported from are not touched.

    \b
    Examples:
      memory-record forget 9b1d22c0
      memory-record forget --thread 3f2a9c1e
    """
    if not (ids or message_ids or thread_ids):
        raise click.UsageError("give the id of a message or a thread")
    with opened(record_path(), "write") as db:
        threads = [*thread_ids, *(each for each in ids if _is_thread(db, each))]
        singles = [*message_ids, *(each for each in ids if each not in threads)]
        lanes = [find_lane(db, thread) for thread in threads]
        if (sys.stdin.isatty() and not yes) and (listed := _describe(db, _messages(db, singles), lanes)):
            click.echo(printable(listed))
            click.confirm("Forget this for good?", abort=True)
        with transaction(db):
            count = forgetting.forget(db, _messages(db, singles), lanes)
        purge(db)
    click.echo(f"Forgot {messages_in_words(count)}" if count else "That is forgotten already")


def _is_thread(db: Connection, reference: str) -> bool:
    threads, messages = candidates(db, reference, "lanes", "thread"), candidates(db, reference, "entries")
    if threads and messages:
        raise BadInput(f"{reference} could be a message or a thread; say which, with --message or --thread")
    only(threads or messages, "thread" if threads else "message or thread")
    return bool(threads)


def _messages(db: Connection, references: list[str]) -> list[Message]:
    """A forgotten one's id is passed over, and never taken for the start of another's."""
    return [
        find_message(db, reference)
        for reference in references
        if not set(candidates(db, reference, "entries") or [""])
        <= set(candidates(db, reference, ALREADY_FORGOTTEN))
    ]


def _describe(db: Connection, messages: list[Message], lanes: list[int]) -> str:
    show = Renderer(db)
    lines = [f"{show.heading(each)}\n  {shorten(' '.join(text_of(each).split()), 200)}" for each in messages]
    for lane in lanes:
        size = value(db, "SELECT size FROM lanes WHERE id = ?", lane)
        lines.append(f"thread {show.thread(lane)}: {size:,} messages, and any that it gains later")
    return "\n".join(lines)
