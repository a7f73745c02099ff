"""Opening and closing a run's shell. Each call of a used plan has one of its own."""

from functools import partial

from director.common.text import digest
from director.run.context import Run
from director.shell.shell import Shell
from director.state.lock import name_shell


def open_shell(run: Run) -> Shell:
    deployment, file = run.deployment, run.deployment.file
    call = f".{digest(run.call, 8)}" if run.call else ""
    return run.ports.shell(
        deployment.text.path.parent,
        run.environment,
        run.ports.cancel,
        locks=run.lock,
        receipts=file.folder / f"{file.path.name}{call}.receipts" if run.lock else None,
        name=f"{run.state.plan_id or file.path}\0{deployment.env}{call}",
        on_pid=partial(name_shell, run.lock),
    )


def close_shell(run: Run, shell: Shell) -> None:
    """It starts again if it is used again. The receipts that the record still lacks are kept."""
    if not run.store.durable or run.store.broken:
        # This run's view of the record may not be what the next run reads.
        shell.close(None)
    else:
        shell.close({it.open.receipt for _, it in run.records() if it.open and it.open.receipt})
