"""`memory-record model` and `index`."""

import sys

import click

from units.memory.meaning.model import NAME, OFF, Model, check_model, download, model_folder
from units.memory.recall.render import messages_in_words
from units.memory.store.database import opened, record_path


@click.command()
@click.option("--check", is_flag=True, help="Download nothing, and exit 1 if it isn't there and whole.")
@click.option("--path", "only_path", is_flag=True, help=f"Print only where it is or would be, or `{OFF}`.")
def model(check: bool, only_path: bool) -> None:
    """Download the model for search by meaning: 24 MB, from Hugging Face. A running server takes it up.

    MEMORY_RECORD_MODEL names its folder, or is `off`; the default is in Director's data folder.

    \b
    Example:
      memory-record model
    """
    folder = model_folder()
    if only_path:
        click.echo(folder or OFF)
    elif folder is None:
        click.echo(f"searches by words alone, since MEMORY_RECORD_MODEL is {OFF}")
    else:
        if not check:
            download(folder)
        click.echo(f"searches by words and by meaning, with {NAME} in {check_model(folder)}")


@click.command()
def index() -> None:
    """Index by meaning whatever is still waiting, on every core. It downloads the model if it must.

    A running server does the same on one core. It is safe to interrupt, and to run beside the server.

    \b
    Example:
      memory-record index
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from units.memory.meaning.indexing import embed_some, waiting

    with opened(record_path(), "write") as db:
        if folder := model_folder():
            download(folder)
        embedder, done = Model(folder, threads=None), 0
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress:
            task = progress.add_task("Indexing", total=waiting(db))
            # The server starts from the other end.
            while count := embed_some(db, embedder, newest_first=False):
                done += count
                progress.update(task, completed=done, total=done + waiting(db))
    click.echo(f"Indexed {messages_in_words(done)}; none is waiting")
