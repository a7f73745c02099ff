"""`magenta outbox` and `magenta people`: a person's say over what goes out, and to whom."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import get_args

import click

from units.magenta.agent import Agent, open_agent
from units.magenta.cli.memory import write_lines
from units.magenta.cli.terminal import printable
from units.magenta.core.clock import iso
from units.magenta.errors import BadInput
from units.magenta.heartbeat.service import heartbeat_status
from units.magenta.outbox.draft import CALL, OPEN, Draft, Status, thread_text

_NO_REASON = "rejected by a person"
_CHOICES = {"a": "approve", "e": "edit", "r": "reject", "s": "skip", "q": "quit"}


@click.group()
def outbox() -> None:
    """Review, list, read, edit, approve and reject drafts. The first four characters of an id will do.

    \b
    Example:
      magenta outbox review
    """


@outbox.command("list")
@click.option("--status", type=click.Choice(get_args(Status)), help="Only drafts with this status.")
@click.option("--all", "everything", is_flag=True, help="Include those that were sent or closed.")
@click.option(
    "--limit", type=click.IntRange(1, 1_000_000), default=50, show_default=True, help="At most this many."
)
@click.option("--json", "as_json", is_flag=True, help="Print them in full, as JSON.")
def list_(status: str | None, everything: bool, limit: int, as_json: bool) -> None:
    """List the open drafts, newest first.

    \b
    Example:
      magenta outbox list --status held
    """
    with open_agent() as agent:
        drafts = agent.drafts.newest([status] if status else () if everything else OPEN, limit + 1)
        if as_json:
            click.echo(agent.masker.mask(json.dumps([draft.view() for draft in drafts[:limit]], indent=2)))
            return
        for draft in drafts[:limit]:
            click.echo(draft_line(agent, draft))
        if len(drafts) > limit:
            click.echo("There are more: raise --limit.")
        if not drafts:
            click.echo(
                "No such drafts." if status or everything else "No open drafts; --all includes closed ones."
            )


@outbox.command()
@click.argument("draft_id", metavar="ID")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def show(draft_id: str, as_json: bool) -> None:
    """Show a draft, what it answers, and its history.

    \b
    Example:
      magenta outbox show 3fa9
    """
    with open_agent() as agent:
        draft = agent.drafts.get(draft_id)
        if as_json:
            writes = [asdict(write) | {"at": iso(write.at)} for write in agent.writes.of_turn(draft.turn)]
            more = {"history": agent.drafts.history(draft.id), "memory_writes": writes}
            text = json.dumps(agent.masker.mask_within(draft.view() | more), indent=2)
        else:
            text = "\n".join(map(printable, [*_details(agent, draft), *_history(agent, draft)]))
        click.echo(agent.masker.mask(text))


@outbox.command()
@click.argument("draft_ids", metavar="ID...", nargs=-1, required=True)
def approve(draft_ids: tuple[str, ...]) -> None:
    """Send a draft. It still passes preflight; one that a cooldown defers goes out at a later tick.

    Exits 1 if a draft was aborted, or its send failed.

    \b
    Example:
      magenta outbox approve 3fa9
    """
    failed = False
    with open_agent() as agent:
        for draft in [agent.drafts.get(draft_id) for draft_id in draft_ids]:
            attempt = agent.outbox.approve(draft.id)
            click.echo(printable(attempt.draft.report()))
            failed |= bool(attempt.error) or attempt.draft.status == "aborted"
        _note_unsent(agent)
    if failed:
        raise SystemExit(1)


@outbox.command()
@click.argument("draft_ids", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--reason",
    default=_NO_REASON,
    help="Told to the agent in its next turn with that person, unless it starts `private:`.",
)
def reject(draft_ids: tuple[str, ...], reason: str) -> None:
    """Abort a draft, and undo the memory writes of its turn. Any part that is already published stays.

    \b
    Example:
      magenta outbox reject 3fa9 --reason "too sharp"
    """
    with open_agent() as agent:
        for draft in [agent.drafts.get(draft_id) for draft_id in draft_ids]:
            _reject(agent, draft, reason)


@outbox.command()
@click.argument("draft_id", metavar="ID")
@click.option("--text", help="The new text, in place of opening $EDITOR. A JSON array of texts is a thread.")
def edit(draft_id: str, text: str | None) -> None:
    """Rewrite a draft, which is then held until you approve it. In the editor, `---` parts a thread's posts.

    \b
    Example:
      magenta outbox edit 3fa9 --text "Two bulges, one on each side."
    """
    with open_agent() as agent:
        draft = agent.drafts.get(draft_id)
        text = _from_editor(draft.posts) if text is None else text
        click.echo("Unchanged." if text is None else printable(agent.outbox.rewrite(draft.id, text).report()))


@outbox.command()
@click.argument("draft_ids", metavar="[ID]...", nargs=-1)
def review(draft_ids: tuple[str, ...]) -> None:
    """Go through the held drafts, oldest first, each with its thread: approve, edit, reject or skip it.

    \b
    Example:
      magenta outbox review
    """
    with open_agent() as agent:
        agent.outbox.drop_unwelcome()
        ids = [agent.drafts.get(draft_id).id for draft_id in draft_ids] or list(agent.drafts.ids("held"))
        for number, draft_id in enumerate(ids, 1):
            click.secho(f"\n── {number} of {len(ids)} ──", bold=True)
            if not _review(agent, draft_id):
                break
        held = agent.drafts.count("held")
        click.echo(f"{held} still held." if held else "No draft is held.")
        _note_unsent(agent)


def _review(agent: Agent, draft_id: str) -> bool:
    """Returns whether to go on to the next."""
    refused: list[str] = []
    # Read afresh each time: the heartbeat, or the block that was just approved, may have closed it.
    while (draft := agent.drafts.get(draft_id)).status == "held":
        if not refused:
            click.echo(agent.masker.mask("\n".join(map(printable, _details(agent, draft)))))
        choices = click.Choice([*_CHOICES, *_CHOICES.values()], case_sensitive=False)
        question = ", ".join(f"[{key}]{word[1:]}" for key, word in _CHOICES.items())
        choice = click.prompt(question, type=choices, show_choices=False)[0]
        try:
            if choice == "a":
                click.echo(printable(agent.outbox.approve(draft.id, as_read=draft.text).draft.report()))
            elif choice == "r":
                told = " in its next turn with them, unless you start with `private:`" if draft.person else ""
                reason = click.prompt(f"Why? The agent is told{told}", default="", show_default=False)
                _reject(agent, draft, reason.strip() or _NO_REASON)
            elif choice == "e":
                # A text that was refused comes back, so that the work on it isn't lost.
                text = _from_editor(refused or draft.posts)
                if text is not None:
                    refused = Draft(text=text).posts
                    agent.outbox.rewrite(draft.id, text)
                refused = []
                continue
        except BadInput as error:
            click.echo(printable(f"error: {error}"), err=True)
            if choice != "e":
                refused = []
            continue
        return choice != "q"
    click.echo(printable(draft.report()))
    return True


def _reject(agent: Agent, draft: Draft, reason: str) -> None:
    writes = [write for write in agent.writes.of_turn(draft.turn) if not write.undone]
    closed = agent.outbox.reject(draft.id, reason)
    lines = [closed.report(), *_published(closed)]
    waiting = {write.id for write in agent.writes.rejected()}
    standing = {write.id for write in agent.writes.of_turn(draft.turn) if not write.undone}
    for write in writes:
        if write.id in waiting:
            lines.append(f"the mind is down, so write {write.id} is undone before its next turn")
        elif write.id in standing:
            lines.append(f"write {write.id} still stands: `magenta memory undo {write.id}` says why")
        else:
            lines.append(f"undone: its write to {write.label}")
    click.echo("\n".join(map(printable, lines)))


def _from_editor(posts: list[str]) -> str | None:
    """None if the editor was left without saving."""
    edited = click.edit("\n---\n".join(posts) + "\n")
    return (
        None if edited is None else thread_text([post.strip() for post in re.split(r"(?m)^---\s*$", edited)])
    )


def _note_unsent(agent: Agent) -> None:
    if agent.drafts.waiting(due_by=float("inf"), limit=1) and not heartbeat_status(agent)["running"]:
        click.echo("No heartbeat is running to send what is waiting: start one, or run `magenta queue`.")


def draft_line(agent: Agent, draft: Draft) -> str:
    actor = f" @{draft.actor}" if draft.actor else ""
    content = " / ".join(draft.posts) or draft.target_uri or draft.content
    line = printable(agent.masker.mask(f"{draft.id}  {draft.status:<9} {draft.type}{actor}: {content}"))
    width = shutil.get_terminal_size((120, 24)).columns - 2
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _details(agent: Agent, draft: Draft) -> Iterator[str]:
    yield draft.report()
    facts = {
        "created": f"{iso(draft.created_at)}, by {draft.origin}",
        "platform": draft.platform,
        "target": draft.target_uri,
        "intent": draft.intent,
        "figures": f"confidence {draft.confidence}, salience {draft.salience:g}",
        "risks": ", ".join(draft.risk_flags),
        "limits": "; ".join(draft.constraints),
        "abort if": "; ".join(draft.abort_if),
    }
    yield from (f"  {name:<10}{value}" for name, value in facts.items() if value)
    if thread := agent.inbox.thread(str(draft.notification_id)):
        yield from _quoted("The thread, as the model saw it:", thread)
    elif (answered := agent.inbox.get(draft.target_uri or "")) and answered.text:
        yield from _quoted(f"@{answered.actor} wrote:", answered.text)
    for number, post in enumerate(filter(None, draft.posts), 1):
        yield from _quoted(f"Post {number} of {len(draft.posts)}:" if len(draft.posts) > 1 else "Text:", post)
    if draft.type == CALL:
        yield from _quoted("Approving makes this call:", draft.content)
        if written := (draft.record or {}).get("writes"):
            yield from _quoted("It writes:", written)
    elif draft.record:
        yield from _quoted("Record:", json.dumps(draft.record, indent=2, ensure_ascii=False))
    if writes := agent.writes.of_turn(draft.turn):
        yield from ["", "Its turn wrote to memory, which rejecting undoes:"]
        yield from (f"  {line}" for write in writes for line in write_lines(write))
    yield ""
    yield from _published(draft)


def _history(agent: Agent, draft: Draft) -> Iterator[str]:
    for entry in agent.drafts.history(draft.id):
        why = ", ".join(entry["changes"].get("reasons", []))
        yield f"{entry['at']}  {entry['note']}{f' ({why})' if why else ''}"


def _quoted(heading: str, text: str) -> list[str]:
    return ["", heading, *textwrap.indent(text, "  > ", lambda _: True).splitlines()]


def _published(draft: Draft) -> list[str]:
    return [
        f"published: {part.uri}" if part.uri else f"may be published: {part.key}"
        for part in draft.parts
        if part.started
    ]


@click.group()
def people() -> None:
    """List the people who have asked it to stop, or let it answer one of them again.

    \b
    Example:
      magenta people list
    """


@people.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
def list_people(as_json: bool) -> None:
    """List the people who have asked it to stop, with the post in which they did.

    \b
    Example:
      magenta people list
    """
    with open_agent() as agent:
        found = agent.inbox.opt_outs.all()
    lines = [
        printable(f"@{each['handle']}  {each['platform']}  {each['at']}  {each['post_uri']}")
        for each in found
    ]
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(lines) or "Nobody has asked it to stop.")


@people.command()
@click.argument("handle")
def allow(handle: str) -> None:
    """Let it answer someone again. What they wrote meanwhile stays unanswered.

    \b
    Example:
      magenta people allow ada.example
    """
    with open_agent() as agent:
        agent.inbox.opt_outs.remove(handle)
    click.echo(f"It may answer {printable(handle)} again.")
