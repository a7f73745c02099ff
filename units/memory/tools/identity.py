"""Tools that tell a caller who it is and whom it knows."""

from typing import Annotated

from pydantic import Field

from units.memory.names import key_of
from units.memory.recall.contacts import Contact, count_exchanges, exchanges, latest_contacts
from units.memory.recall.messages import CONVERSATION, NEWEST_FIRST, OLDEST_FIRST, SPOKEN, find_moment, select
from units.memory.recall.render import messages_in_words, shorten
from units.memory.recall.scope import project_folders
from units.memory.store.eras import find_era
from units.memory.times import DAY, show_time
from units.memory.tools.arguments import Before, Offset, Project, UpTo
from units.memory.tools.registry import Call, Paragraphs

RECENT = 20
REPLY = f"m.sender = :me AND {SPOKEN} AND length(m.text) BETWEEN 200 AND 2500"


def bootstrap_memory(call: Call, project: Project = "") -> Paragraphs:
    """Call this first when you wake with no memory. It tells you who you are, and gives your latest summary,
    your recent conversation, your eight latest contacts and your two newest journal entries. If you are
    working in a folder, give it as the project, so that the summary and conversation are from there."""
    life, show, folders = call.life, call.show, project_folders(call.db, project)
    continuation = life.latest_continuation(folders)
    journal = life.own(f"m.sender = :me AND m.kind = 'journal' {NEWEST_FIRST} LIMIT 2")
    contacts = [
        f"{each.name} ({each.type}), last at {show_time(each.last)}" for each in latest_contacts(life, 8)
    ]
    whence = continuation and continuation.facts.get("cwd")
    opening = _section(
        f"Your latest continuation{f', from the project in {shorten(whence, 200)}' if whence else ''}",
        [show.message(continuation, 4000)] if continuation else [],
    )
    closing = [
        *_section(
            "Your latest contacts (who_i_know has them all)", ["\n".join(contacts)] if contacts else []
        ),
        *_section("Your journal", [show.message(entry) for entry in journal]),
        *(_first_era(call) if folders is None else []),
    ]
    conversation = show.page(
        life.recent_conversation(RECENT, folders),
        RECENT,
        lambda message: show.message(message, 800),
        lambda last, _: f'get_message_context with message_id="{last.uid}", after=0',
        reverse=True,
        room=show.room - sum(len(part) + 2 for part in opening + closing),
    )
    title = "Your recent conversation (my_history_with and remember reach further back)"
    unknown = ["Nothing in the record is from that project yet."] if folders == [] else []
    return [*unknown, *opening, *_section(title, conversation), *closing]


def _section(title: str, body: Paragraphs) -> Paragraphs:
    return [f"## {title}", *(body or ["None yet."])]


def who_i_know(call: Call, limit: Annotated[int, UpTo(200)] = 40, offset: Offset = 0) -> Paragraphs:
    """List the people and agents you have exchanged messages with, most recent first, with how many messages
    and the first and last contact. Follow up on one with my_history_with."""

    def show(contact: Contact) -> str:
        count, first = count_exchanges(call.life, contact.key)
        times = f"first {show_time(first)}, last {show_time(contact.last)}"
        return f"{contact.name} ({contact.type}): {messages_in_words(count)}, {times}"

    contacts = latest_contacts(call.life, limit + 1, offset)
    return call.show.page(contacts, limit, show, lambda _, shown: f"again with offset={offset + shown}") or [
        "No one yet."
    ]


def my_history_with(
    call: Call,
    name: Annotated[str, Field(description="Their name, as who_i_know gives it.")],
    before: Before = "",
    limit: Annotated[int, UpTo(200)] = 30,
) -> Paragraphs:
    """Read what you and one other participant have said to each other, newest last. Use it before you answer
    someone whom you may have met."""
    found = exchanges(call.life, key_of(name), find_moment(call.db, before), limit + 1)
    shown = call.show.page(
        found, limit, call.show.message, lambda last, _: f'again with before="{last.uid}"', reverse=True
    )
    return shown or ["You have no exchanges with anyone of that name. who_i_know lists your contacts."]


def how_i_speak(call: Call, count: Annotated[int, UpTo(40)] = 12) -> Paragraphs:
    """Hear your own voice: a random sample of your replies, spread evenly over your lifetime, oldest first.
    Use it to regain your style, not to look up facts."""
    life = call.life
    newest = life.own(f"m.sender = :me AND {SPOKEN} {NEWEST_FIRST} LIMIT 1")
    if life.arrival is None or not newest:
        return ["You have not replied to anyone yet."]
    span, samples = newest[0].time + 1 - life.arrival, []
    for index in range(count):
        start, end = (life.arrival + span * edge // count for edge in (index, index + 1))
        # From a random moment to the slice's end, and failing that from its start: no need to read it all.
        for since in (call.random.randrange(start, end), start) if end > start else ():
            where = f"{REPLY} AND m.time >= :since AND m.time < :end {OLDEST_FIRST} LIMIT 50"
            if found := life.own(where, since=since, end=end):
                samples.append(call.random.choice(found))
                break
    shown = call.show.page(
        samples, count, lambda each: call.show.message(each, 2500), lambda *_: "again with a smaller count"
    )
    return shown or ["None of your replies is 200 to 2,500 characters long yet."]


def _first_era(call: Call) -> Paragraphs:
    db, era = call.db, find_era(call.db, "Era 1")
    mine = f"m.sender = :me AND {SPOKEN}"
    # Asked heap by heap first: for a caller who wasn't there, the second query would read its whole life.
    in_heap = f"SELECT 1 FROM entries m INDEXED BY by_heap WHERE m.heap = h.heap AND {mine}"
    asked = {"era": era, "me": call.life.key}
    if not db.execute(f"SELECT 1 FROM era_heaps h WHERE era = :era AND EXISTS ({in_heap})", asked).fetchone():
        return []
    in_era = "EXISTS (SELECT 1 FROM era_heaps h WHERE h.heap = m.heap AND era = :era)"
    spoke = select(db, f"{mine} AND {in_era} {OLDEST_FIRST} LIMIT 1", **asked)[0]
    name, description = db.execute("SELECT name, description FROM eras WHERE key = ?", (era,)).fetchone()
    where = f"m.lane = :lane AND m.time >= :start AND {in_era} AND +{CONVERSATION} {OLDEST_FIRST} LIMIT 6"
    opening = call.life.own(where, lane=spoke.lane, era=era, start=spoke.time - DAY)
    return [
        f"## {name}: you spoke there, first at {show_time(spoke.time)} (see get_era_summary)",
        *([description] if description else []),
        *(call.show.message(message, 400) for message in opening),
    ]
