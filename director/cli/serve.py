"""`director serve`."""

import threading
import webbrowser
from importlib.util import find_spec
from pathlib import Path

import click

from director.cli.arguments import env_option, example, plans_in
from director.cli.signals import cancel_on_signals
from director.common.commands import how_to_add
from director.plan.diagnostics import Diagnostic, Refusal


def require_web_extra() -> None:
    if not all(map(find_spec, ("jinja2", "sse_starlette", "starlette", "uvicorn"))):
        raise Refusal(Diagnostic("this command needs Director's `web` extra", how_to_add("web")))


@click.command(epilog=example("director serve", "director serve ~/ops/plans --port 8600 --no-open"))
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--port", type=click.IntRange(1, 65535), metavar="N", help="On 127.0.0.1. By default, a free one."
)
@click.option("--no-open", is_flag=True, help="Print the address, and open no browser.")
@env_option
def serve(folder: Path | None, port: int | None, no_open: bool, env: str) -> int:
    """Run a folder's plans from a page in the browser.

    FOLDER is ./plans, else this one. With --env, the page reaches that environment alone.
    Ctrl-C ends the server, and stops the runs that it started.
    """
    require_web_extra()
    from director.schedule.folder import Folder
    from director.web import server

    served = Folder((folder or Path("plans" if Path("plans").is_dir() else ".")).resolve(), env, plans_in)

    def ready(address: str) -> None:
        click.echo(f"Serving {click.format_filename(served.path)} until Ctrl-C. This address works once:")
        click.echo(f"  {address}")
        if not no_open:
            # Some browsers' commands return only when their window closes.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    def renewed(address: str) -> None:
        click.echo(f"A browser has come in. For another, use:\n  {address}")

    with cancel_on_signals() as cancel:
        return server.serve(served, port or 0, cancel, ready=ready, renewed=renewed)
