"""Asking whether a step's thing is there. Its probe is its observe blocks and files, or else its checks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from director.common.text import digest
from director.plan.model import Block, Role, Step
from director.plan.template import fill
from director.run.active import ActiveStep, Unset, missing
from director.run.blocks import BlockResult, Lost, run_block
from director.run.context import Stop
from director.run.files import FileState, read_file
from director.run.values import record_values
from director.shell.state import Entry, Kind

_BEFORE_ASKING_AGAIN = 0.1
_WORD = re.compile(r"""[^\s"'`;|&()<>{}\[\]!]+""")


class Answer(Enum):
    PRESENT = auto()
    ABSENT = auto()
    PARTLY = auto()
    # There is no probe, or it can't be asked.
    SILENT = auto()
    # It failed for want of a command.
    BLIND = auto()


class Sight(NamedTuple):
    answer: Answer = Answer.SILENT
    # The exit code by which it said absent.
    code: int = 1
    by_checks: bool = False


@dataclass
class Seen:
    """What a step's observe blocks and files showed before it was decided."""

    # Whether the blocks all passed; None if it has none.
    observed: bool | None = None
    sight: Sight = field(default_factory=Sight)
    results: dict[Block, BlockResult] = field(default_factory=dict)
    files: dict[Block, FileState] = field(default_factory=dict)
    # A file that can't be compared until the step has set a variable.
    files_unread: bool = False

    @property
    def files_match(self) -> bool:
        return not self.files_unread and all(state.matches for state in self.files.values())


def observe(active: ActiveStep, *, quiet: bool = False) -> Seen:
    """Raises Stop if an observe block gives no answer."""
    site, step, seen = active.site, active.step, Seen()
    sights: list[Sight] = []
    for block in active.observes:
        try:
            if not active.holds(block.branch):
                continue
            result = _ask(active, block, quiet=quiet or seen.observed is False)
            if not (quiet or result.failure):
                record_values(active)
        except Unset:
            # `kill -0 "$PID"` can't be asked before the step has ever set PID, and then it acts.
            own = missing(site, site.run.flow.of(block).needs, block).keys() <= site.run.flow.sets(step)
            if not own or (site.record(step).finished and not quiet):
                raise
            seen.observed = False
            sights.append(Sight())
            continue
        # Once one has said absent, the next may lack even its command.
        if result.broken and seen.observed is not False:
            why = f"its observe block gave no answer ({result.failure})"
            raise site.run.failure(
                step, block.line, why, "Nothing acted. Mend the block, or install what it runs."
            )
        if not result.broken:
            sights.append(_sight_of(result))
        seen.observed = seen.observed is not False and not result.failure
        seen.results |= {} if result.failure else {block: result}
    for block in active.writes:
        try:
            if active.holds(block.branch):
                state = seen.files[block] = read_file(site, step, block)
                seen.results |= {block: state.as_check} if state.matches else {}
                sights.append(Sight(Answer.ABSENT if state.text is None else Answer.PRESENT))
        except Unset:
            seen.files_unread = True
            sights.append(Sight())
    seen.sight = _sum(sights)
    return seen


def look(active: ActiveStep) -> Sight:
    """Ask the probe, showing nothing and leaving the variables as they are."""
    blocks, site = probe_of(active.blocks), active.site
    if not blocks or any(block.tty for block in blocks):
        return Sight()
    sets = (name for block in blocks for name in site.run.flow.of(block).sets if name.isidentifier())
    now = {name: site.shell.values.get(name) for name in sets if name not in site.run.flow.step_zero}
    same = {(Kind.VARIABLE, name): None if value is None else Entry("", value) for name, value in now.items()}
    try:
        with site.shell.lent(same):
            if blocks[0].role is not Role.VERIFY:
                return observe(active, quiet=True).sight
            results = [_ask(active, block, quiet=True) for block in blocks if active.holds(block.branch)]
            return _sum([_sight_of(result, by_checks=True) for result in results])._replace(by_checks=True)
    except Lost:
        raise
    except Stop:
        return Sight()


def probe_of(blocks: Sequence[Block]) -> list[Block]:
    observing = [block for block in blocks if block.role is Role.OBSERVE or block.write]
    checks = (block for block in blocks if block.role is Role.VERIFY)
    return observing or [block for block in checks if not (block.once or block.tty or block.needs_person)]


def operands(blocks: Iterable[Block]) -> list[str]:
    """The words that may name something: not the options, and no comment."""
    texts = (
        block.write.path if block.write else re.sub(r"(?m)(?:^|\s)#.*", "", block.code) for block in blocks
    )
    words = (word.removeprefix("./") for text in texts for word in _WORD.findall(text.replace("${", "$")))
    return [
        word
        for word in dict.fromkeys(words)
        if word not in ("", "test", "\\", "/dev/null") and word[0] != "-"
    ]


def signature(active: ActiveStep) -> str:
    return " ".join(digest(word, 3) for word in operands(probe_of(active.blocks)))


def is_edited(step: Step, then: str) -> bool:
    """Whether a word that the probe had is gone from it, so that it may name something else."""
    blocks = (block for block in step.blocks if block.role is not Role.ACTION or block.write)
    return not {*then.split()} <= {digest(word, 3) for word in operands(blocks)}


def target(active: ActiveStep) -> str:
    """The same for two records that probe the same thing, as far as the text shows."""
    site = active.site
    blocks = probe_of(active.blocks)
    # A function of the plan's may be all that names the thing.
    texts = [*operands(blocks), *site.run.flow.definitions(blocks)]
    words = [fill(text, site.shell.values) for text in texts]
    place = site.machine, site.scopes.portable(site.shell.folder), site.scopes.selectors
    return digest((list(map(site.run.masker.mask, words)), place), 8) if words else ""


def _ask(active: ActiveStep, block: Block, *, quiet: bool) -> BlockResult:
    """Exit 1 is an answer. Another failure may be an outage, so it is asked twice."""
    result = run_block(active, block, quiet=quiet)
    if result.shell and result.shell.exit_code > 1 and not result.broken:
        active.site.run.ports.cancel.sleep(_BEFORE_ASKING_AGAIN)
        result = run_block(active, block, quiet=quiet)
    return result


def _sight_of(result: BlockResult, *, by_checks: bool = False) -> Sight:
    if not result.failure:
        return Sight(Answer.PRESENT)
    # A check may well run the very program that its step installs.
    if not result.shell or (result.shell.missing and not by_checks):
        return Sight(Answer.BLIND)
    if result.cut_off:
        return Sight()
    return Sight(Answer.ABSENT, result.shell.exit_code or 1)


def _sum(sights: Sequence[Sight]) -> Sight:
    answers = {sight.answer for sight in sights}
    if Answer.PRESENT in answers:
        return Sight(Answer.PRESENT if len(answers) == 1 else Answer.PARTLY)
    for answer in (Answer.BLIND, Answer.SILENT):
        if answer in answers:
            return Sight(answer)
    return max(sights, key=lambda sight: sight.code, default=Sight())
