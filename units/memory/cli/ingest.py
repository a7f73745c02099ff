"""`memory-record ingest`."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection

import click

from director.common.sqlite import value
from units.memory.ingest import fields
from units.memory.ingest.files import FileReader, files_in
from units.memory.ingest.importer import Importer, Report
from units.memory.ingest.lines import DEFAULT_AGENT, DEFAULT_USER, Origin
from units.memory.ingest.sweep import is_swept, mark_swept, sweep
from units.memory.store.database import opened, purge, record_path

POLL_SECONDS = 0.5
LOG_SECONDS = 5


@click.command()
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path), metavar="PATH..."
)
@click.option("--follow", is_flag=True, help="Keep running, and import lines and files as they appear.")
@click.option(
    "--agent", help=f"The assistant's name in a transcript. [default: as stored, or {DEFAULT_AGENT}]"
)
@click.option("--user", help=f"The user's name in a transcript. [default: as stored, or {DEFAULT_USER}]")
@click.option("--era", help="The era for what is imported. [default: the current era, if one is]")
@click.option("--keep-tool-output", is_flag=True, help="Store what tools returned, too.")
def ingest(
    paths: tuple[Path, ...],
    follow: bool,
    agent: str | None,
    user: str | None,
    era: str | None,
    keep_tool_output: bool,
) -> None:
    """Import JSON Lines files, or every *.jsonl under a folder: plain lines or Claude Code transcripts.

    Prints {imported, skipped, errors}, and exits 1 if a line was bad; the others still go in. It is safe to
    interrupt and to repeat. Repeating it corrects the names, and mends what an older version misread.

    \b
    Example:
      memory-record ingest ~/.claude/projects --agent rex --user ada --follow
    """
    names = fields.speaker(agent, "--agent"), fields.speaker(user, "--user")
    origin = Origin("", *names, fields.optional_name(era, "--era"), keep_tool_output)
    files = list(files_in(paths))
    if not files and not follow:
        raise click.UsageError("there is no *.jsonl file there; name the files themselves")
    with opened(record_path(), "create") as db:
        if not is_swept(db) and (count := _redact_stored(db)):
            click.echo(f"Stored messages and titles with a secret that is now redacted: {count:,}", err=True)
        importer = Importer(db)
        with _progress(files, importer) as advance:
            reader = FileReader(importer, origin, advance)
            for path in files:
                (reader.read_new if follow else reader.read)(path)
            importer.flush()
        _print(importer.report)
        if mended := importer.report.mended:
            click.echo(f"Lines that were in the record already, and have been mended: {mended:,}", err=True)
            # Mending can drop a command's output, or a secret that was missed.
            purge(db)
        while follow:
            time.sleep(POLL_SECONDS)
            importer.report = Report()
            for path in files_in(paths):
                reader.read_new(path)
            importer.flush()
            if importer.report.imported or importer.report.failed:
                _print(importer.report)
    sys.exit(1 if importer.report.failed else 0)


@click.command()
def redact() -> None:
    """Apply today's redaction to everything that is stored. The first import after an upgrade does this too.

    \b
    Example:
      memory-record redact
    """
    with opened(record_path(), "write") as db:
        click.echo(f"Stored messages and titles with a secret that is now redacted: {_redact_stored(db):,}")


def _redact_stored(db: Connection) -> int:
    count = sweep(db)
    # Even with no change now, since an earlier sweep may have been cut short before its purge.
    if count or (not is_swept(db) and value(db, "SELECT 1 FROM entries")):
        purge(db)
    mark_swept(db)
    return count


def _print(report: Report) -> None:
    click.echo(
        json.dumps(
            report.as_json(), ensure_ascii=False, indent=1 if report.errors and sys.stdout.isatty() else None
        )
    )


@contextmanager
def _progress(files: list[Path], importer: Importer) -> Iterator[Callable[[int], None]]:
    """On standard error: one line that is redrawn on a terminal, and elsewhere a line every few seconds."""
    total = sum(path.stat().st_size for path in files if path.is_file())
    terminal = sys.stderr.isatty()
    pause = 0.2 if terminal else LOG_SECONDS
    done, due, active = 0, time.monotonic() + pause, True

    def advance(size: int) -> None:
        nonlocal done, due
        done += size
        if active and time.monotonic() > due:
            due = time.monotonic() + pause
            share = (
                f"{min(done / total, 1):.0%} of {total / 1e6:,.0f} MB" if total else f"{done / 1e6:,.0f} MB"
            )
            line = f"{share} read, {importer.report.imported:,} lines imported"
            click.echo(f"\r{line}\x1b[K" if terminal else line, err=True, nl=not terminal)

    try:
        yield advance
    finally:
        active = False
        if terminal:
            click.echo("\r\x1b[K", err=True, nl=False)
