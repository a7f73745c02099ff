"""Installing, restarting and removing a service."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from director.common.files import write_atomic
from director.common.retry import wait_until
from director.host.errors import HostError
from director.host.services import identity, logs, process, record
from director.host.services.definition import Definition
from director.host.services.managers import manager_for
from director.host.services.names import folder_of
from director.host.services.record import InstalledService, Owner
from director.host.services.status import status_of


def difference(wanted: Definition) -> str | None:
    """Why `install` would have to act, or None if the service runs with exactly this definition."""
    found = record.load(wanted.name)
    if not found:
        return "not installed"
    if not found.belongs_to(Owner.calling()):
        return f"belongs to {found.holder}"
    if changed := [key for key, value in vars(wanted).items() if vars(found.definition)[key] != value]:
        return f"installed with a different {', '.join(changed)}"
    manager = manager_for(wanted.mode)
    if found.file and _content(Path(found.file)) not in manager.renderings(wanted):
        return f"its service file {found.file} was changed or removed"
    status = status_of(wanted.name, environment="")
    if not status.running:
        return status.summary
    return status.boot_note if found.file and status.starts_at == "never" else None


def install(wanted: Definition, settle: float, *, restart: bool = False) -> str:
    """Make the service run with this definition. Returns what that took."""
    name = wanted.name
    with record.locked(name):
        old = record.load(name)
        if old and not old.belongs_to(Owner.calling()):
            raise HostError(
                f"the service name {name} belongs to {old.holder}.\n"
                f"Tear that down, or run `director service remove {name}`, or choose another name."
            )
        if old and not restart and difference(wanted) is None:
            record.save(InstalledService(wanted, Owner.calling(), old.file))
            return "unchanged"
        _prove(wanted)
        was_running = bool(old and identity.running_pid(folder_of(name)))
        file = manager_for(wanted.mode).file_for(name)
        new = InstalledService(wanted, Owner.calling(), str(file) if file else None)
        if file and not (old and old.file == new.file):
            _refuse_to_replace(file, wanted)
        # Two copies would compete for the same port or the same events.
        if old or (file and file.exists()):
            _take_down(old or new)
        process.stop(folder_of(name))
        try:
            _bring_up(new, settle)
        except HostError as error:
            raise HostError(f"{error}\n{_roll_back(new, old, was_running, settle)}") from None
        return "restarted" if was_running else "started"


def renew_owner(name: str) -> None:
    """Note where the calling plan is now, if the service is its own, to follow a later rename too."""
    found, plan = record.load(name), Owner.calling()
    if found and found.owner != plan and found.belongs_to(plan):
        with suppress(OSError), record.locked(name):
            if record.load(name) == found:
                record.save(InstalledService(found.definition, plan, found.file))


def restart(name: str, settle: float) -> None:
    with record.locked(name):
        found = own_record(name)
        _prove(found.definition)
        _take_down(found)
        _bring_up(found, settle)


def remove(name: str, purge: bool) -> str:
    """Stop the service and delete its definition. Returns what was done."""
    folder = folder_of(name)
    with record.locked(name):
        found = record.load(name)
        if found and found.is_another_plans():
            return f"left alone: it belongs to {found.holder}"
        if found:
            _take_down(found)
            record.path_of(name).unlink()
        if purge and folder.exists():
            process.stop(folder)
            shutil.rmtree(folder)
    if not found:
        return "was not installed"
    return "removed" if purge else f"removed; its log stays in {logs.files(folder)[0]}"


def own_record(name: str) -> InstalledService:
    found = record.load(name)
    if not found:
        raise HostError(f"no service is named {name}; `director service status` lists them")
    if found.is_another_plans():
        raise HostError(f"the service {name} belongs to {found.holder}")
    return found


def _prove(wanted: Definition) -> None:
    """Find what would stop the start, while whatever runs now is still untouched."""
    environment = manager_for(wanted.mode).environment() | wanted.env
    manager_for(wanted.mode).check(wanted)
    if wanted.port and process.port_answers(wanted.port):
        pid = identity.running_pid(folder_of(wanted.name))
        if not (pid and process.listens(pid, wanted.port)) and not _left_children(wanted):
            raise HostError(
                f"port {wanted.port} is taken by another program, so {wanted.name} was not started.\n"
                f"Choose another port, or stop that program (`lsof -i :{wanted.port}` names it)."
            )
    try:
        probe = wanted.launch_command("--probe")
        done = subprocess.run(probe, cwd=wanted.cwd, env=environment, capture_output=True, text=True)
    except OSError as error:
        raise HostError(f"{wanted.name} cannot start: {error.filename}: {error.strerror}") from None
    if done.returncode:
        raise HostError(f"{wanted.name} cannot start under {wanted.mode}: {done.stderr.strip()}")


def _refuse_to_replace(file: Path, wanted: Definition) -> None:
    """A service file that no record accounts for is someone else's, unless it is the very one wanted."""
    if _content(file) not in (None, *manager_for(wanted.mode).renderings(wanted)):
        raise HostError(
            f"{file} is already there, and Director has no record of writing it.\n"
            "Stop that service and delete the file, or choose another name."
        )


def _left_children(wanted: Definition) -> bool:
    """Whether workers of a killed service live on. They may hold its port, and will be stopped first."""
    folder = folder_of(wanted.name)
    return not identity.running_pid(folder) and process.has_workers(folder)


def _bring_up(service: InstalledService, settle: float) -> None:
    definition = service.definition
    folder, manager = folder_of(definition.name), manager_for(definition.mode)
    # The record goes first, so that after a crash here `remove` knows what to look for.
    record.save(service)
    if service.file:
        Path(service.file).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(Path(service.file), manager.renderings(definition)[0], mode=0o644)
    manager.start(definition)
    try:
        process.watch_start(folder, definition.port, settle, lambda: manager.failure(definition.name))
    except HostError as error:
        wait_until(lambda: not logs.is_kept(folder), 2)
        lines = "".join(f"\n  {line}" for line in logs.last_words(folder))
        words = f"Its last lines:{lines}" if lines else "It printed nothing."
        # The log is an earlier run's if this one never began.
        ending = f" {words}" if identity.noted(folder) else ""
        raise HostError(f"{definition.name} {error}.{ending}") from None


def _take_down(service: InstalledService) -> None:
    name = service.definition.name
    manager_for(service.definition.mode).withdraw(name, Path(service.file) if service.file else None)
    process.stop(folder_of(name))


def _roll_back(new: InstalledService, old: InstalledService | None, was_running: bool, settle: float) -> str:
    _take_down(new)
    if old and was_running and old.definition != new.definition:
        with suppress(HostError):
            _bring_up(old, settle)
            return "The previous definition is running again."
        _take_down(old)
    if old:
        record.save(old)
        return "The service is stopped."
    record.path_of(new.definition.name).unlink()
    return "Nothing was installed."


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
