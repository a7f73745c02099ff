"""`director serve`."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from director.cli.arguments import example
from director.plan.diagnostics import Diagnostic, Refusal


def require_web_extra() -> None:
    if not all(map(find_spec, ("jinja2", "sse_starlette", "starlette", "uvicorn"))):
        fix = "From a clone of Director, run: pip install '.[web]'"
        raise Refusal(Diagnostic("this command needs Director's `web` extra", fix))


@click.command(epilog=example("director serve", "director serve ~/ops/plans --port 8600 --no-open"))
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
def serve(folder: Path | None) -> None:
    """Run a folder's plans from a page in the browser."""
    require_web_extra()
    raise Refusal(Diagnostic(f"the page is not built yet, so {os.fspath(folder or '.')} can't be served"))
