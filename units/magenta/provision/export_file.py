"""The file that carries an agent from one mind to another."""

import json
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, PositiveInt, ValidationError

from director.common.files import write_atomic
from units.magenta.errors import BadInput, MagentaError, describe
from units.magenta.mind import BLOCK_LIMIT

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
