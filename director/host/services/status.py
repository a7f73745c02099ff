"""How a service is doing now. The process is looked at, and the manager's word is not taken for it."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from director.host.services import identity, logs, process, record
from director.host.services.names import folder_of, full_name


@dataclass(frozen=True)
class Status:
    name: str
    summary: str
    log: str
    files: list[str]
    installed: bool = False
    running: bool = False
    pid: int | None = None
    mode: str | None = None
    owner: str | None = None
    command: list[str] = field(default_factory=list)
    cwd: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    port: int | None = None

    @property
    def starts_at(self) -> str:
        return self._boot[0]

    @property
    def boot_note(self) -> str:
        return self._boot[1]

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"starts_at": self.starts_at, "boot_note": self.boot_note}

    @cached_property
    def _boot(self) -> tuple[str, str]:
        from director.host.services.managers import manager_for

        return manager_for(self.mode).boot(self.name) if self.mode else ("never", "It is not installed.")


def status_of(name: str, environment: str | None = None, *, any_owner: bool = False) -> Status:
    """To a plan, another plan's service is not installed, unless `any_owner`: no check may pass on it."""
    name = full_name(name, environment)
    folder, found = folder_of(name), record.load(name)
    log = str(logs.files(folder)[0])
    if found and not any_owner and found.is_another_plans():
        return Status(
            name, f"belongs to {found.holder}", log, [], owner=found.owner.path if found.owner else None
        )
    files = [str(path) for path in (*logs.files(folder), record.path_of(name)) if path.exists()]
    if not found:
        return Status(name, "not installed", log, files)
    definition, pid = found.definition, identity.running_pid(folder)
    running = bool(pid and (not definition.port or process.listens(pid, definition.port)))
    if running:
        summary = (
            f"running (pid {pid}, {definition.mode}{f', port {definition.port}' if definition.port else ''})"
        )
    elif pid:
        summary = f"not listening on port {definition.port} (pid {pid}, {definition.mode})"
    else:
        summary = f"stopped ({definition.mode}); `director service logs {name}` may say why"
    return Status(
        name,
        summary,
        log,
        files + ([found.file] if found.file and Path(found.file).exists() else []),
        installed=True,
        running=running,
        pid=pid,
        mode=definition.mode,
        owner=found.owner.path if found.owner else None,
        command=definition.command,
        cwd=definition.cwd,
        env=definition.env,
        port=definition.port,
    )
