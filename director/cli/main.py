"""The entry point: the list of commands, and the one place where errors become messages."""

import atexit
import gc
import io
import os
import sys

import click

from director import __version__
from director.common.commands import LazyGroup
from director.common.errors import DirectorError

COMMANDS = {
    "apply": "director.cli.running:apply",
    "run": "director.cli.running:run",
    "verify": "director.cli.running:verify",
    "update": "director.cli.running:update",
    "rollback": "director.cli.running:rollback",
    "teardown": "director.cli.running:teardown",
    "test": "director.cli.test:test",
    "walk": "director.cli.walk:walk",
    "adopt": "director.cli.adopt:adopt",
    "approve": "director.cli.running:approve",
    "forget": "director.cli.running:forget",
    "watch": "director.cli.watch:watch",
    "mcp": "director.cli.mcp:mcp",
    "serve": "director.cli.serve:serve",
    "status": "director.cli.status:status",
    "log": "director.cli.log:log",
    "report": "director.cli.report:report",
    "show": "director.cli.show:show",
    "graph": "director.cli.graph:graph",
    "lint": "director.cli.lint:lint",
    "init": "director.cli.templates:init",
    "new": "director.cli.templates:new",
    "reset": "director.cli.templates:reset",
    "git-setup": "director.cli.git:git_setup",
    "git-merge": "director.cli.git:git_merge",
    "unlock": "director.cli.git:unlock",
    "secret": "director.cli.secret:secret",
    "service": "director.cli.service:service",
    "completion": "director.cli.completion:completion",
}


@click.group(
    cls=LazyGroup,
    lazy=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example:\n\n\b\n  director init\n  director apply plans/web.local.md",
)
@click.version_option(__version__, prog_name="director", message="%(prog)s %(version)s")
@click.option("--json", "as_json", is_flag=True, help="The same as --json after the command.")
def director(as_json: bool) -> None:
    """Run self-executing Markdown plans, and record in each what was observed.

    \b
    Exit codes: 0 done; 1 a step, check or requirement failed, or drift;
    2 bad plan, input or usage; 3 waiting for a person; 4 locked; 130 interrupted.
    """


def main() -> None:
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        sys.exit(director(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        sys.exit(130)
    except (DirectorError, OSError) as error:
        sys.exit(_show(error))
    except Exception as error:
        if os.environ.get("DIRECTOR_DEBUG"):
            raise
        click.echo(
            f"error: a bug in Director ({type(error).__name__}). DIRECTOR_DEBUG=1 shows where.", err=True
        )
        sys.exit(1)


def _show(error: DirectorError | OSError) -> int:
    from director.cli.screen import show_refusal
    from director.plan.diagnostics import Diagnostic, Refusal

    if isinstance(error, OSError):
        file = str(error.filename or "")
        problem = Diagnostic(error.strerror or str(error), "Mend that, then run this again.", file)
        error = Refusal(problem, exit_code=1)
    if isinstance(error, Refusal):
        show_refusal(error)
    else:
        click.echo(f"error: {error}", err=True)
    return error.exit_code
