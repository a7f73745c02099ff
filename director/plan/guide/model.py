"""A guide, as Director reads it. Lines count from 1."""

from dataclasses import dataclass
from enum import StrEnum

from director.common.secret_shapes import is_secret_name
from director.plan.guide.outline import Listing
from director.plan.markdown import Heading, Node
from director.plan.model import Block, Plan


class Kind(StrEnum):
    RUN = "run"
    CLEANUP = "cleanup"
    INTERACTIVE = "interactive"
    OUTPUT = "output"
    IGNORED = "ignored"
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Question:
    # The variable that holds the answer.
    name: str
    # As the guide has it: `<your-cluster>`, `{{ name }}` or `$REGION`.
    written: str
    line: int
    # Other names that `--set` may give it by.
    aliases: frozenset[str] = frozenset()

    @property
    def is_variable(self) -> bool:
        return self.written.startswith("$")

    @property
    def takes_environment(self) -> bool:
        """A variable that happens to share a placeholder's name doesn't answer it, unless it is a secret."""
        return self.is_variable or is_secret_name(self.name)


@dataclass(slots=True, eq=False)
class Entry:
    """One shell fence; or, for `adopt`, a fence that is a file's text."""

    listing: Listing
    heading: Heading
    kind: Kind
    # Its commands as a reader would type them, with no prompt or output.
    command: str
    # Why it is of its kind, where that isn't RUN or CLEANUP.
    reason: str = ""
    in_cleanup: bool = False
    # What runs: each placeholder is a variable, and `elsewhere` is left out.
    block: Block | None = None
    asks: tuple[str, ...] = ()
    # The lines that are for the session that an `ssh HOST` or the like opened, and never run here.
    elsewhere: str = ""
    # The command in it that destroys something.
    destroys: str = ""
    # Why a person may not want it, such as that it is one of several ways.
    caution: str = ""
    # Runme's `cwd`, from the guide's folder.
    folder: str = ""
    # InnovationEngine's result block for it.
    result: Listing | None = None
    # The `ssh HOST` of an earlier block, whose session it may be meant for.
    after_opener: str = ""
    # The file that the prose says it is the text of; and what the prose says that it prints.
    writes: str = ""
    prints: str = ""

    @property
    def line(self) -> int:
        return self.listing.line

    @property
    def is_offered(self) -> bool:
        return self.kind not in (Kind.OUTPUT, Kind.IGNORED)


@dataclass(frozen=True, slots=True, eq=False)
class Guide:
    # Its steps are the headings that have commands, its inputs the questions, and its teardown the clean-up.
    plan: Plan
    entries: tuple[Entry, ...]
    questions: tuple[Question, ...]
    nodes: tuple[Node | Listing, ...]
    # The lines of the headings that open a clean-up section, or stand in one.
    cleanup_headings: frozenset[int]
