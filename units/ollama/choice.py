"""What `auto` means for the base model, its context and the derived tag's name."""

import re
from dataclasses import dataclass

from units.ollama.errors import OllamaError
from units.ollama.names import full_name

AUTO = "auto"
# For a model that isn't one of those below. Ollama caps it at the model's own limit.
USUAL_CONTEXT = 16384


@dataclass(frozen=True)
class Suggestion:
    model: str
    size: int
    context: int
    least_memory: int
    """In GiB, a little under the nominal size, since the system keeps some for itself."""
    stem: str = ""
    """What the tag is called, if not after the model."""


SUGGESTIONS = (
    Suggestion("qwen3.6", 23_000_000_000, 65536, 30, "qwen3.6-coder"),
    Suggestion("qwen3:14b", 9_300_000_000, 32768, 22),
    Suggestion("qwen3:8b", 5_200_000_000, 16384, 14),
    Suggestion("llama3.2:3b", 2_000_000_000, 8192, 0),
)


def fitting(memory: int) -> Suggestion:
    return next(each for each in SUGGESTIONS if memory >= each.least_memory * 2**30)


def known(model: str) -> Suggestion | None:
    return next((each for each in SUGGESTIONS if full_name(each.model) == full_name(model)), None)


def base_model(given: str, source: str, memory: int) -> str:
    if given != AUTO:
        return given
    if source != "ollama":
        raise OllamaError(f"With MODEL_SOURCE={source}, say which model: --set BASE_MODEL=…", 2)
    return fitting(memory).model


def context(given: str, model: str) -> str:
    suggestion = known(model)
    return given if given != AUTO else str(suggestion.context if suggestion else USUAL_CONTEXT)


def tag_name(given: str, model: str, tokens: str) -> str:
    """Such as qwen3-8b-16k."""
    if given != AUTO:
        return given
    suggestion = known(model)
    name = model.lower().rstrip("/").rpartition("/")[2].removesuffix(":latest").removesuffix(".gguf")
    stem = (suggestion and suggestion.stem) or re.sub(r"[^a-z0-9.]+", "-", name)[:60].strip("-.") or "model"
    is_round = tokens.isdecimal() and int(tokens) % 1024 == 0
    return f"{stem}-{f'{int(tokens) // 1024}k' if is_round else tokens}"
