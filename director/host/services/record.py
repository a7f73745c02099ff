"""The record of an installed service: its definition, its service file, and which plan owns it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from director.common import locks
from director.common.files import read_versioned, write_atomic
from director.host.errors import HostError
from director.host.paths import private_dir
from director.host.services.definition import Definition
from director.host.services.names import folder_of, split

FORMAT = 1


@dataclass(frozen=True)
class Owner:
    """A plan: where it was, and what it can be recognised by once it has been renamed."""

    path: str
    id: str = ""
    title: str = ""

    @classmethod
    def calling(cls) -> Self | None:
        """The plan whose block is running this, or None for a person at a shell."""
        if not (path := os.environ.get("DIRECTOR_PLAN")):
            return None
        heading = re.search(r"(?m)^# +(.*\S)", _text(path))
        return cls(path, os.environ.get("DIRECTOR_PLAN_ID", ""), heading[1] if heading else "")

    def is_now(self, plan: "Owner", environment: str) -> bool:
        old, new = Path(self.path), Path(plan.path)
        # Paths aren't enough: a disk that ignores letter case has many spellings for one file.
        if old == new or (old.exists() and new.exists() and old.samefile(new)):
            return True
        if old.exists():
            # A copy has the id too, so the file at the old path must be another plan by now.
            state = old.parent / environment / old.name
            return bool(self.id) and self.id == plan.id and self.id not in _text(str(state))
        if self.id and plan.id:
            return self.id == plan.id
        return old.name == new.name or (bool(self.title) and self.title == plan.title)


@dataclass(frozen=True)
class InstalledService:
    definition: Definition
    owner: Owner | None
    file: str | None

    @property
    def holder(self) -> str:
        return f"the plan {self.owner.path}" if self.owner else "someone who installed it by hand"

    def belongs_to(self, plan: Owner | None) -> bool:
        """Whether `plan` (None: a person at a shell) installed this."""
        if not (self.owner and plan):
            return self.owner == plan
        return self.owner.is_now(plan, split(self.definition.name)[0])

    def is_another_plans(self) -> bool:
        """Whether the calling plan must keep its hands off. A person at a shell may manage any service."""
        plan = Owner.calling()
        return plan is not None and not self.belongs_to(plan)


def path_of(name: str) -> Path:
    return folder_of(name) / "service.json"


def load(name: str) -> InstalledService | None:
    def parse(document: Any) -> InstalledService:
        path = document["owner"]
        owner = path and Owner(path, document.get("owner_id", ""), document.get("owner_title", ""))
        return InstalledService(Definition(**document["definition"]), owner or None, document["file"])

    way_out = f"delete it, then install {name} again"
    return read_versioned(path_of(name), FORMAT, parse, if_damaged=way_out, error=HostError)


def save(service: InstalledService) -> None:
    name, owner = service.definition.name, service.owner
    document = {"format": FORMAT, "definition": asdict(service.definition), "file": service.file}
    document |= {"owner": owner and owner.path}
    document |= {"owner_id": owner.id, "owner_title": owner.title} if owner else {}
    private_dir(folder_of(name))
    write_atomic(path_of(name), json.dumps(document, indent=1).encode())


@contextmanager
def locked(name: str) -> Iterator[None]:
    """One change to a service at a time."""
    folder = folder_of(name)
    with locks.locked(private_dir(folder.parent) / f".{folder.name}.lock"):
        yield


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text("utf-8-sig", "replace")
    return ""
