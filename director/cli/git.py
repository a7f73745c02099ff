"""`director git-setup`, its merge driver, and `director unlock`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from director.cli.arguments import PLAN, env_option, example, json_option, push_option, reason_option
from director.cli.screen import Screen, wants_json
from director.git import setup
from director.git.lock_ref import lock_remote
from director.git.merge import merge
from director.git.repo import Repo
from director.plan.diagnostics import Diagnostic, Refusal

_VERSION = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("git-setup", epilog=example("director git-setup", "director git-setup --lock origin"))
@click.option("--lock", "remote", metavar="REMOTE", help="Also lock each plan on this remote while it acts.")
@click.option("--no-lock", is_flag=True, help="Stop doing that.")
@json_option
def git_setup(remote: str | None, no_lock: bool) -> None:
    """Teach this clone to merge Live State. Run it in every clone."""
    if remote is not None and no_lock:
        raise click.UsageError("give --lock or --no-lock, not both")
    repo = Repo.around(Path.cwd())
    if not repo:
        raise Refusal(Diagnostic("this folder is in no git repository", "Run this in a clone."))
    if remote is not None:
        setup.lock_on(repo, remote)
    elif no_lock:
        setup.lock_off(repo)
    setup.install_driver(repo)
    out, remote = Screen(sys.stdout), lock_remote(repo)
    if wants_json():
        out.json({"repository": str(repo.root), "lock": remote or None})
        return
    out.line(
        out.wrap(
            "git now merges Live State in this clone. After adding a plan outside plans/, run this again."
        )
    )
    if remote:
        out.line(out.wrap(f"A run that may act first takes its plan's lock on {remote}."))
    else:
        out.line(out.wrap("Runs take no lock on a remote; `director git-setup --lock REMOTE` makes them."))
    out.line(out.wrap("Every other clone, CI's too, needs the same command."))


@click.command("git-merge", epilog=example("director git-merge %O %A %B %P"))
@click.argument("base", type=_VERSION)
@click.argument("ours", type=_VERSION)
@click.argument("theirs", type=_VERSION)
@click.argument("name")
def git_merge(base: Path, ours: Path, theirs: Path, name: str) -> int:
    """The merge driver that git-setup installs. It leaves the result in OURS."""
    merged = merge(base.read_bytes(), ours.read_bytes(), theirs.read_bytes())
    ours.write_bytes(merged.data)
    if merged.both_acted:
        fix = (
            "The ledger has the rows of both. Keep the side that says how things are now, "
            "then run `director verify` on it."
        )
        Screen(sys.stderr).problem(Diagnostic("both sides acted, so only you can say what is so", fix, name))
    return int(not merged.clean)


@click.command(epilog=example("director unlock plans/release.md --env production"))
@click.argument("plan", type=PLAN)
@click.option("--yes", "-y", is_flag=True, help="Give up the lost record without being asked.")
@reason_option
@push_option
@env_option
@json_option
def unlock(plan: Path, **flags: Any) -> int:
    """Break a dead run's lock, or give up a run that this file lacks.

    With no holder, it accepts this record in place of a later one. The ledger says so.
    """
    from director.cli.running import on_record_alone
    from director.schedule import commands

    return on_record_alone(partial(commands.unlock, plan), plan, **flags)
