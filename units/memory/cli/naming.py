"""`memory-record mood` and `era`: giving names to parts of the record."""

import click

from director.common.sqlite import transaction, value
from units.memory.ingest import fields
from units.memory.recall.messages import find_heap, find_lane
from units.memory.store import eras, moods
from units.memory.store.database import opened, record_path


@click.command()
@click.argument("slug", required=False)
@click.option("--title", help="Its title.")
@click.option("--description", help="What it is for.")
@click.option("--rename", metavar="SLUG", help="Give it a new slug. The old one goes on working.")
@click.option("--thread", "threads", multiple=True, metavar="ID", help="Claim this thread and its forks.")
def mood(
    slug: str | None, title: str | None, description: str | None, rename: str | None, threads: tuple[str, ...]
) -> None:
    """Create or change a Mood, a shared room with one topic. With no SLUG, list them.

    \b
    Example:
      memory-record mood release --title "The next release" --thread 3f2a9c1e
    """
    if slug is None:
        with opened(record_path(), "read") as db:
            rows = db.execute("SELECT slug, coalesce(title, '') FROM moods ORDER BY slug").fetchall()
        click.echo("\n".join("  ".join(row).strip() for row in rows) or "No Moods.")
        return
    with opened(record_path(), "create") as db, transaction(db):
        found = moods.find_mood(db, slug) if rename else moods.ensure_mood(db, fields.name(slug, "SLUG"))
        moods.describe_mood(
            db,
            found,
            fields.optional_name(title, "--title"),
            fields.optional_name(description, "--description"),
        )
        if rename:
            moods.rename_mood(db, found, fields.name(rename, "--rename"))
        for thread in threads:
            moods.claim(db, found, find_lane(db, thread))
        now = value(db, "SELECT slug FROM moods WHERE id = ?", found)
    click.echo(f"Saved the Mood {now}")


@click.command()
@click.argument("name", required=False)
@click.option("--description", help="What marks this period.")
@click.option("--current/--not-current", default=None, help="Whether imports that name no era go into it.")
@click.option("--thread", "threads", multiple=True, metavar="ID", help="Move this thread's heaps into it.")
@click.option("--heap", "heaps", multiple=True, metavar="ID", help="Move this heap into it.")
def era(
    name: str | None,
    description: str | None,
    current: bool | None,
    threads: tuple[str, ...],
    heaps: tuple[str, ...],
) -> None:
    """Create or change an era, a named group of context heaps. With no NAME, list them.

    \b
    Example:
      memory-record era "Era 2" --description "After the move" --current
    """
    if name is None:
        with opened(record_path(), "read") as db:
            rows = db.execute(
                "SELECT name || iif(is_current, ' (current)', '') FROM eras ORDER BY key"
            ).fetchall()
        click.echo("\n".join(row[0] for row in rows) or "No eras.")
        return
    with opened(record_path(), "create") as db, transaction(db):
        found = eras.ensure_era(db, fields.name(name, "NAME"))
        if description:
            eras.describe_era(db, found, fields.name(description, "--description"))
        if current is not None:
            eras.set_current(db, found, current)
        moved = {find_heap(db, heap) for heap in heaps}
        for thread in threads:
            in_thread = db.execute(
                "SELECT DISTINCT heap FROM messages WHERE lane = ?", (find_lane(db, thread),)
            )
            moved.update(row[0] for row in in_thread)
        for heap in moved:
            eras.place_heap(db, found, heap, move=True)
    click.echo(f"Saved the era {name}{f'; heaps moved into it: {len(moved)}' if moved else ''}")
