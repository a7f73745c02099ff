"""`director mcp`."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from director.cli.arguments import env_option, example, plans_in
from director.common.commands import how_to_add
from director.plan.diagnostics import Diagnostic, Refusal


@click.command(epilog=example("director mcp plans", "director mcp ~/ops/plans --env staging"))
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@env_option
def mcp(folder: Path | None, env: str) -> None:
    """Let a model run a folder's plans, while people hold the gates.

    It serves MCP on standard input and output. FOLDER is ./plans, else this one.
    With --env, it reaches that environment alone.
    """
    if not find_spec("mcp"):
        raise Refusal(Diagnostic("this command needs Director's `mcp` extra", how_to_add("mcp")))
    from director.mcp.server import serve
    from director.schedule.folder import Folder

    os.environ["DIRECTOR_ACTOR"] = os.environ.get("DIRECTOR_ACTOR") or "mcp"
    folder = folder or Path("plans" if Path("plans").is_dir() else ".")
    serve(Folder(folder.resolve(), env, plans_in))
