"""A guide as something to run. It has a lock and a journal, but no Live State: it is never written."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from director.plan.flow import Flow
from director.plan.guide.model import Entry, Guide
from director.plan.guide.read import read_guide
from director.plan.source import Source
from director.run.deployment import Deployment
from director.run.ports import Ports
from director.shell.syntax import check_syntax
from director.state import events as ev
from director.state.journal import read_run, run_files
from director.state.lock import hold_lock
from director.state.model import LiveState
from director.state.plan_file import PlanFile


class GuideFile(PlanFile):
    def refresh(self) -> bool:
        self.state = LiveState()
        return False

    def save(self, state: LiveState, *, resetting: bool = False) -> bool:
        return False


class GuideDeployment(Deployment):
    def __init__(self, name: Path) -> None:
        self.guide = read_guide(Source.read(name), check_syntax)
        self.file = self.text = GuideFile(name)
        self.name, self.env, self.plan = self.file.name, "", self.guide.plan
        self.flow, self.digest = Flow(self.plan), _digest(self.plan.source.text)
        self.variables = frozenset()

    @contextmanager
    def locked(self, verb: str, ports: Ports, *, writing: bool = True) -> Iterator[list[int] | None]:
        with hold_lock(self.file, verb) as lock:
            yield lock


class WalkBegan(ev.Event):
    cleanup: bool
    # False when it goes on from the walks before it.
    afresh: bool


class Walked(ev.Event):
    """A block has passed or been skipped, and this is what it left for the later ones."""

    vetted = ("values", "exported", "functions")
    key: str
    ran: bool
    began_in: str
    folder: str
    # None for a variable that is unset, or is a secret and so isn't kept.
    values: dict[str, str | None]
    exported: list[str]
    functions: dict[str, str]


@dataclass
class WalkHistory:
    """What earlier walks of a guide have left, as the journal has it."""

    # By key, the blocks that have run; and those of this part that have run or been skipped.
    ran: dict[str, Walked] = field(default_factory=dict)
    done: set[str] = field(default_factory=set)
    # Where the last block left off, and where the last one before the clean-up did.
    folder: str = ""
    folder_before_cleanup: str = ""
    values: dict[str, str | None] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    functions: dict[str, str] = field(default_factory=dict)

    def add(self, walked: Walked, *, cleanup: bool) -> None:
        self.done.add(walked.key)
        self.ran |= {walked.key: walked} if walked.ran else {}
        self.folder = walked.folder
        self.folder_before_cleanup = self.folder_before_cleanup if cleanup else walked.folder
        self.values |= walked.values
        self.exported.update(walked.exported)
        self.functions |= walked.functions


def walks_of(file: PlanFile) -> list[Path]:
    return [path for path in run_files(file) if path.stem.endswith("-walk")]


def read_history(file: PlanFile, *, cleanup: bool) -> WalkHistory:
    """The values are those of both parts, since a clean-up needs the walk's. `done` is this part's alone."""
    history, was_cleanup = WalkHistory(), False
    for path in walks_of(file):
        for event in read_run(path):
            if isinstance(event, Walked):
                history.add(event, cleanup=was_cleanup)
            elif isinstance(event, WalkBegan):
                if event.afresh and not event.cleanup:
                    history = WalkHistory()
                elif event.afresh or event.cleanup != was_cleanup:
                    history.done.clear()
                was_cleanup = event.cleanup
    if was_cleanup != cleanup:
        history.done.clear()
    return history


def keys_of(guide: Guide) -> dict[Entry, str]:
    """A name for each block that outlasts edits to the rest of the guide."""
    seen, keys = Counter[str](), {}
    for entry in guide.entries:
        text = f"{entry.heading.text}\n{entry.command}"
        seen[text] += 1
        keys[entry] = f"{_digest(text)}-{seen[text]}"
    return keys


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
