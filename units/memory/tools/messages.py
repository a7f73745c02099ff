"""Tools that read messages by their id or their place in time."""

from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from director.common.sqlite import value
from units.memory.errors import BadInput
from units.memory.recall.messages import (
    AFTER,
    BEFORE,
    EMPTY,
    NEWEST_FIRST,
    OLDEST_FIRST,
    by_row,
    find_lane,
    find_message,
    find_moment,
    scan,
    select,
    strand_of,
)
from units.memory.recall.render import shorten, text_of
from units.memory.store.entries import Message
from units.memory.times import show_time
from units.memory.tools.arguments import Before, Everything, MessageId, UpTo
from units.memory.tools.registry import Call, Paragraphs

WHOLE = 15_000


def get_message_by_id(
    call: Call,
    message_id: MessageId,
    offset: Annotated[int, Field(ge=0, description="The character to start at, in a very long message.")] = 0,
) -> Paragraphs:
    """Read one message in full, with its heap, model and other details. Use it when another answer cut a
    message short."""
    message = find_message(call.db, message_id)
    earlier = "SELECT count(*) FROM messages WHERE heap = ? AND (time, tiebreak) < (?, ?)"
    facts = {
        "heap": message.heap,
        "message_number": value(call.db, earlier, message.heap, *message.order) + 1,
        "parent": message.parent,
        **message.facts,
    }
    details = "; ".join(
        f"{key}: {shorten(str(fact), 300)}" for key, fact in facts.items() if fact is not None
    )
    text = text_of(message)
    paragraphs = [f"{call.show.heading(message)}\n{shorten(details, 2000)}", text[offset : offset + WHOLE]]
    if len(text) > offset + WHOLE:
        paragraphs.append(f"Cut short. For the rest, call again with offset={offset + WHOLE}.")
    return paragraphs


def get_message_context(
    call: Call,
    message_id: MessageId,
    before: Annotated[int, UpTo(100, 0, "earlier messages")] = 10,
    after: Annotated[int, UpTo(100, 0, "later messages")] = 10,
) -> Paragraphs:
    """Read around one message: its neighbours in its thread (or its heap, if it has no thread), thoughts and
    tool calls included, oldest first. Around a sub-agent's message it gives that sub-agent's alone, and
    around any other it gives none of theirs. Use it to make sense of a search hit."""
    message = find_message(call.db, message_id)
    room = (call.show.room - 4500) // 2

    def side(count: int, earlier: bool) -> Paragraphs:
        found = _neighbours(call, message, count + 1, earlier)
        direction = "after=0" if earlier else "before=0"
        return call.show.page(
            found,
            count,
            call.show.message,
            lambda last, _: f'again with message_id="{last.uid}", {direction}',
            reverse=earlier,
            room=room,
        )

    return [*side(before, True), f"▶ {call.show.message(message, 4000)}", *side(after, False)]


def get_messages_before(
    call: Call,
    reference_id: Annotated[str, Field(description="A message's id. Give this or reference_timestamp.")] = "",
    reference_timestamp: Annotated[str, Field(description="ISO 8601, or milliseconds since 1970.")] = "",
    limit: Annotated[int, UpTo(1000)] = 300,
    everything: Everything = False,
) -> Paragraphs:
    """Go back in time through the whole record, across all threads, from a message or a moment. Newest
    first. To stay within one conversation, use get_message_context."""
    if not (reference_id or reference_timestamp):
        raise BadInput("give reference_id or reference_timestamp. get_recent_work starts from now.")
    moment = (
        find_message(call.db, reference_id).moment
        if reference_id
        else find_moment(call.db, reference_timestamp)
    )
    shown = _newest(call, BEFORE, moment, limit, everything, "reference_id")
    return shown or [f"The record has nothing before {show_time(moment['time'])}."]


def get_recent_work(
    call: Call,
    limit: Annotated[int, UpTo(500)] = 50,
    thread_id: Annotated[str, Field(description="Only this thread, by its id from list_threads.")] = "",
    before: Before = "",
    everything: Everything = False,
) -> Paragraphs:
    """See what has happened lately: the newest messages of the whole record or of one thread, from anyone,
    newest first."""
    lane = find_lane(call.db, thread_id) if thread_id else None
    where, place = f"m.lane = :lane AND {BEFORE}" if lane else BEFORE, find_moment(call.db, before)
    return _newest(call, where, place | {"lane": lane}, limit, everything, "before") or ["No messages."]


def random_messages(
    call: Call,
    count: Annotated[int, UpTo(20, of="starting points")] = 4,
    context_messages: Annotated[int, UpTo(20, 0, "following messages for each")] = 4,
) -> Paragraphs:
    """Dip into the whole record at random: a few starting points, each with the messages that followed it.
    For browsing and reflection, when you have nothing particular to search for."""
    total = value(call.db, "SELECT sum(size) FROM lanes") or 0
    dips: list[str] = []
    for position in sorted(call.random.sample(range(total), min(count, total))):
        entry = value(call.db, "SELECT id FROM messages ORDER BY time LIMIT 1 OFFSET ?", position)
        start = by_row(call.db, entry)
        run = [start, *_neighbours(call, start, context_messages, earlier=False)]
        dips.append(
            "\n\n".join([f"## Sample {len(dips) + 1}", *(call.show.message(each, 1000) for each in run)])
        )
    return call.show.page(dips, count, str, lambda *_: "again, for other samples") or ["No messages."]


def _newest(
    call: Call, where: str, parameters: dict[str, Any], limit: int, everything: bool, cursor: str
) -> Paragraphs:
    """Sub-agents would crowd out the conversation, so each is shown by its newest message alone."""
    subagents: set[tuple[int, str]] = set()

    def is_shown(message: Message) -> bool:
        if everything or not message.is_sidechain:
            return True
        subagent = message.lane, message.subagent or message.heap
        is_first = subagent not in subagents
        subagents.add(subagent)
        return is_first

    def show(message: Message) -> str:
        is_folded = message.is_sidechain and not everything
        more = "\n  (a sub-agent's latest; get_message_context, or everything=true, gives the rest)"
        return call.show.message(message, 500) + more if is_folded else call.show.message(message)

    rows = scan(call.db, f"{where} {'' if everything else f'AND NOT {EMPTY}'} {NEWEST_FIRST}", **parameters)
    found = list(islice(filter(is_shown, rows), limit + 1))
    return call.show.page(found, limit, show, lambda last, _: f'again with {cursor}="{last.uid}"')


def _neighbours(call: Call, message: Message, count: int, earlier: bool) -> list[Message]:
    """Nearest first."""
    strand, parameters = strand_of(message)
    place = strand if call.show.thread(message.lane) else "m.heap = :heap"
    side = f"{BEFORE} {NEWEST_FIRST}" if earlier else f"{AFTER} {OLDEST_FIRST}"
    return select(
        call.db, f"{place} AND NOT {EMPTY} AND {side} LIMIT {count}", **parameters, **message.moment
    )
