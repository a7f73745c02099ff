"""Copying an agent's prompt, blocks and passages out of a mind and into one, and the file between."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, PositiveInt, ValidationError

from director.common.files import write_atomic
from director.host.paths import private_dir
from units.magenta.agent import Agent
from units.magenta.errors import BadInput, MagentaError, describe
from units.magenta.mind import BLOCK_LIMIT, Mind, Refused
from units.magenta.mind.checks import checked_label, storable
from units.magenta.mind.prompt import built_in_prompt
from units.magenta.mind.writes import Author
from units.magenta.provision.sync import FILE_NAME, own_prompt

FORMAT = 1
MAX_BYTES = 1024**3


class ExportedBlock(BaseModel):
    label: str
    value: str
    limit: PositiveInt = BLOCK_LIMIT
    description: str = ""
    attached: bool = True


class ExportedPassage(BaseModel):
    text: str
    tags: tuple[str, ...] = ()
    created_at: AwareDatetime


class Export(BaseModel):
    format: Literal[1] = 1
    name: str
    mind: str
    exported_at: AwareDatetime
    system_prompt: str
    blocks: list[ExportedBlock]
    passages: list[ExportedPassage]
    """Oldest first."""

    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def summary(self) -> str:
        return f"the prompt, {len(self.blocks)} blocks and {len(self.passages)} passages"


def write_export(path: Path, export: Export) -> None:
    """Read back, since the agent may be deleted on the strength of it."""
    write_atomic(path, export.text().encode())
    if read_export(path) != export:
        raise MagentaError(f"{path} doesn't read back as it was written; check the disk")


def read_export(path: Path) -> Export:
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is over 1 GB, the most that an export may be")
    return parse_export(path.read_bytes(), str(path))


def parse_export(data: bytes, origin: str) -> Export:
    try:
        # From bytes, json finds a BOM or UTF-16 by itself.
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{origin} is not whole JSON ({error}); make it again with `magenta export`") from None
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise BadInput(f"{origin} is not an agent's export; `magenta export` makes one")
    if version > FORMAT:
        raise BadInput(f"{origin} has format {version}, from a newer Magenta; upgrade Director to read it")
    try:
        return Export.model_validate(document)
    except ValidationError as error:
        raise BadInput(f"{origin} is damaged: {describe(error)}") from None


@dataclass
class Imported:
    backup: Path
    prompt: bool = False
    blocks: int = 0
    passages: int = 0
    refused: list[str] = field(default_factory=list)


def snapshot(agent: Agent, mind: Mind) -> Export:
    blocks = [(block, True) for block in mind.blocks.attached()]
    blocks += [(block, False) for block in mind.blocks.detached()]
    export = Export(
        name=agent.config.agent_name,
        mind=agent.config.mind,
        exported_at=datetime.fromtimestamp(agent.clock(), UTC),
        system_prompt=mind.system_prompt(),
        blocks=[ExportedBlock(**asdict(block), attached=attached) for block, attached in blocks],
        passages=[ExportedPassage(**asdict(passage)) for passage in reversed(mind.passages.recent(None))],
    )
    # A secret may have been stored in memory: typed in a chat, or set in a block.
    return Export.model_validate(agent.masker.mask_within(export.model_dump()))


def keep(agent: Agent, export: Export) -> Path:
    """Write an export to a new file in the agent's home."""
    folder = private_dir(agent.home.path / "exports")
    stem = f"{export.mind}-{export.exported_at:%Y%m%dT%H%M%SZ}"
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.json" for number in count(1))
    path = next(path for path in paths if not path.exists())
    write_export(path, export)
    return path


Progress = Callable[[list[ExportedPassage]], Iterable[ExportedPassage]]


def restore(agent: Agent, export: Export, progress: Progress = iter) -> Imported:
    """Adds and replaces, and removes nothing. Doing it again, after a failure too, adds nothing twice."""
    _check(export)
    mind = agent.mind
    before = snapshot(agent, mind)
    done = Imported(keep(agent, before))

    prompt = storable(export.system_prompt)
    if prompt != (own_prompt(agent.home) or built_in_prompt()):
        # Or the next update would put the old prompt back.
        _replace_prompt_file(agent.home.path / FILE_NAME, prompt, done.backup)
    if prompt != before.system_prompt:
        mind.set_system_prompt(prompt)
        done.prompt = True

    for block in export.blocks:
        # Letta lets a block outgrow its limit.
        block = block.model_copy(update={"limit": max(block.limit, len(block.value))})
        if block not in before.blocks:
            old = next((old.value for old in before.blocks if old.label == block.label), None)
            with agent.writes.by(Author("import")), agent.writes.recording(block.label, old, block.value):
                _replace_block(agent, block)
            done.blocks += 1

    for passage in progress(_new(export.passages, before.passages, agent.masker.mask)):
        try:
            mind.passages.add(passage.text, passage.tags, passage.created_at)
            done.passages += 1
        except Refused as error:
            done.refused.append(f"the passage that starts {passage.text[:40]!r}: {error}")
    return done


def _replace_block(agent: Agent, block: ExportedBlock) -> None:
    blocks = agent.mind.blocks
    blocks.detach(block.label)
    with agent.writes.by(None):
        blocks.create(block.label, block.value, block.limit, block.description)
    if not block.attached:
        blocks.detach(block.label)


def _check(export: Export) -> None:
    try:
        labels = Counter(checked_label(block.label) for block in export.blocks)
    except Refused as error:
        raise BadInput(f"{error} Change it in the export. Nothing was imported.") from None
    if twice := [label for label, times in labels.items() if times > 1]:
        raise BadInput(f"the export has two blocks {twice[0]}; remove one. Nothing was imported.")
    if not export.system_prompt.strip():
        raise BadInput("the export's system_prompt is empty; write one in it. Nothing was imported.")


def _replace_prompt_file(path: Path, prompt: str, backup: Path) -> None:
    if path.exists():
        write_atomic(backup.with_suffix(f".{FILE_NAME}"), path.read_bytes())
    write_atomic(path, prompt.encode())


def _new(
    wanted: list[ExportedPassage], held: list[ExportedPassage], mask: Callable[[str], str]
) -> list[ExportedPassage]:
    """Counted, since an agent may well have noted the same thing twice."""

    def key(passage: ExportedPassage) -> tuple[str, frozenset[str]]:
        return mask(storable(passage.text)), frozenset(map(storable, passage.tags))

    spare = Counter(map(key, held))
    new = []
    for passage in wanted:
        spare[key(passage)] -= 1
        if spare[key(passage)] < 0:
            new.append(passage)
    return new
