"""The embedding model: where it is, fetching it, and turning text into vectors."""

import hashlib
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from director.host.paths import data_dir
from units.memory.errors import BadInput, RecordError

if TYPE_CHECKING:
    import numpy as np
    from fastembed import TextEmbedding
    from numpy.typing import NDArray

# Stored vectors can be compared only with this model's, so another needs a new format of the record.
NAME = "all-MiniLM-L6-v2"
REPOSITORY, REVISION = f"Xenova/{NAME}", "751bff37182d3f1213fa05d7196b954e230abad9"
DIMENSIONS = 384
WEIGHTS = "onnx/model_quantized.onnx"
SHA256 = {
    WEIGHTS: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "tokenizer_config.json": "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3",
}
OFF = "off"


class NoModel(RecordError):
    """Its message can follow "by words alone:"."""


def model_folder() -> Path | None:
    """None if search by meaning is turned off. Environments share the one download."""
    named = os.environ.get("MEMORY_RECORD_MODEL")
    if named == OFF:
        return None
    try:
        return Path(named).expanduser().absolute() if named else data_dir("memory", NAME, environment="")
    except RuntimeError:
        raise BadInput(
            f"MEMORY_RECORD_MODEL is {named}, but there is no such home; give a full path"
        ) from None


def check_model(folder: Path | None) -> Path:
    """The folder, if the model in it can be used."""
    if folder is None:
        raise NoModel(f"MEMORY_RECORD_MODEL is {OFF}")
    if _wrong_files(folder):
        fault = "damaged or incomplete" if (folder / WEIGHTS).exists() else "not installed"
        raise NoModel(f"the model is {fault}; `memory-record model` downloads it")
    if not find_spec("fastembed"):
        raise NoModel(
            "fastembed is missing. It comes with Director's memory extra, except on an Intel Mac with "
            f"Python 3.14 or later. To do without, set MEMORY_RECORD_MODEL={OFF}"
        )
    return folder


def download(folder: Path) -> None:
    """Fetch whichever files are missing or damaged."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    from huggingface_hub import hf_hub_download

    for name in _wrong_files(folder):
        if (folder / name).exists() and not (folder / ".cache/huggingface").exists():
            raise RecordError(
                f"{folder} has a {name} that is not {NAME}'s; choose another MEMORY_RECORD_MODEL"
            )
    for name in _wrong_files(folder):
        try:
            hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=folder, force_download=True)
        # The hub raises its own errors, those of whichever HTTP library it uses, and the disk's.
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise RecordError(
                f"cannot download {REPOSITORY} from Hugging Face ({cause}). Try again, or copy its folder "
                f"from another machine to {folder}. To search by words alone, set MEMORY_RECORD_MODEL={OFF}"
            ) from None


def _wrong_files(folder: Path) -> list[str]:
    wrong = []
    for name, wanted in SHA256.items():
        try:
            found = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        except OSError:
            found = None
        if found != wanted:
            wrong.append(name)
    return wrong


class Model:
    def __init__(self, folder: Path | None, threads: int | None = 1) -> None:
        """With `threads=None` it uses every core."""
        path = str(check_model(folder))
        self._model = _embedding_class()(
            REPOSITORY, cache_dir=path, specific_model_path=path, threads=threads, cuda=False
        )

    def embed(self, text: str) -> "NDArray[np.float32]":
        """Of unit length. One text at a time, since a quantised model's result depends on its batch."""
        (vector,) = self._model.embed([text.encode(errors="replace").decode()], batch_size=1)
        return vector.astype("float32")


@cache
def _embedding_class() -> type["TextEmbedding"]:
    # Otherwise ONNX Runtime reports its use to its makers, starting when it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        REPOSITORY,
        PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=REPOSITORY),
        dim=DIMENSIONS,
        model_file=WEIGHTS,
    )
    return TextEmbedding
