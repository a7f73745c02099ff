"""Gets a base model into Ollama: from its library, from Hugging Face, or from files."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from director.host.paths import data_dir
from units.ollama.errors import OllamaError, TimedOut, Unreachable
from units.ollama.machine import memory_warning
from units.ollama.names import full_name
from units.ollama.progress import PullProgress, reporting_growth

if TYPE_CHECKING:
    from units.ollama.client import Ollama

# What Ollama's converter reads. A repository often holds the same weights in other formats too.
_MODEL_FILES = ("model*.safetensors", "*.json", "tokenizer.model", "chat_template.jinja")

Say = Callable[[str], None]


def base_tag(source: str, model: str) -> str:
    """The name that the model has in Ollama. Different inputs never share one."""
    if source == "ollama":
        return model
    origin = str(Path(model).expanduser().absolute()) if source == "path" else model.lower()
    name = re.sub(r"[^a-z0-9.]+", "-", Path(origin).name.lower()).strip("-.")[:60] or "model"
    return f"{name}:{source}-{hashlib.sha256(os.fsencode(origin)).hexdigest()[:8]}"


def fetch(ollama: Ollama, source: str, model: str, say: Say) -> None:
    tag = base_tag(source, model)
    if source == "ollama":
        _pull(ollama, model, say)
    elif source == "path":
        _import(ollama, tag, Path(model).expanduser(), say)
    else:
        _import(ollama, tag, _download(model, downloads(tag), say), say)
        discard_downloads(tag)


def downloads(tag: str) -> Path:
    """Where a Hugging Face download stays until Ollama has its own copy."""
    return data_dir("ollama", "downloads", re.sub(r"[^\w.-]", "-", full_name(tag)))


def discard_downloads(tag: str) -> None:
    shutil.rmtree(downloads(tag), ignore_errors=True)


def _pull(ollama: Ollama, model: str, say: Say) -> None:
    progress = PullProgress()
    warning = None
    try:
        for event in ollama.pull(model):
            if not warning and (warning := memory_warning(ollama.address, model, event.get("total", 0))):
                say(warning)
            if line := progress.line(event):
                say(line)
    except OllamaError as error:
        if "file does not exist" in str(error):
            raise OllamaError(
                f"Ollama's library has no model {model}. Find its name at https://ollama.com/library, "
                "and give it with --set BASE_MODEL=NAME."
            ) from None
        raise OllamaError(f"{error}\nApply again to resume the download.") from None


def _download(repository: str, cache: Path, say: Say) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Its bars need a terminal, and a plan's output is a pipe.
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    from huggingface_hub import snapshot_download

    say(f"downloading {repository} from Hugging Face")
    try:
        with reporting_growth(cache, say):
            folder = snapshot_download(
                repository, cache_dir=cache, allow_patterns=list(_MODEL_FILES), ignore_patterns=["*/*"]
            )
    # The hub raises its own errors, those of whichever HTTP library it uses, and the disk's.
    except Exception as error:
        raise OllamaError(
            f"Could not download {repository} from Hugging Face: {str(error).strip().partition(chr(10))[0]}\n"
            "BASE_MODEL must be a repository, such as HuggingFaceTB/SmolLM2-135M-Instruct. "
            "A gated one needs HF_TOKEN in the environment."
        ) from None
    if not any(Path(folder).glob("*.safetensors")):
        raise OllamaError(
            f"{repository} has no safetensors weights. If it holds GGUF files, Ollama can pull it: "
            f"--set MODEL_SOURCE=ollama --set BASE_MODEL=hf.co/{repository}"
        )
    return Path(folder)


def _import(ollama: Ollama, tag: str, path: Path, say: Say) -> None:
    digests = {}
    try:
        files = _model_files(path)
        if warning := memory_warning(ollama.address, tag, sum(file.stat().st_size for file in files)):
            say(warning)
        for file in files:
            say(f"copying {file.name} into Ollama")
            digests[file.name] = ollama.upload(file)
    except OSError as error:
        raise OllamaError(
            f"Cannot read {Path(error.filename or path).absolute()}: {error.strerror}. "
            "BASE_MODEL must be a GGUF file or a folder of safetensors.",
            2,
        ) from None
    try:
        for status in ollama.assemble(tag, digests):
            say(status)
    except OllamaError as error:
        if isinstance(error, Unreachable | TimedOut) or not path.is_dir():
            raise
        raise OllamaError(
            f"{error}\nOllama converts only some architectures, and from 0.34 imports safetensors only for "
            "MLX, on Apple Silicon. Use the model's GGUF: a file with MODEL_SOURCE=path, or "
            "BASE_MODEL=hf.co/USER/REPOSITORY with MODEL_SOURCE=ollama."
        ) from None


def _model_files(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted({file for pattern in _MODEL_FILES for file in path.glob(pattern)})
        if any(file.suffix == ".safetensors" for file in files):
            return files
        raise OllamaError(f"{path} holds no model*.safetensors. For a GGUF model, name the file itself.", 2)
    with path.open("rb") as file:
        if file.read(4) == b"GGUF":
            return [path]
    raise OllamaError(f"{path} is not a GGUF file. For safetensors, name the folder that holds them.", 2)
