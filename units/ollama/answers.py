"""What Ollama answers, as typed values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class Tag:
    name: str
    digest: str
    size: int
    written: int
    """When, in Unix seconds; 0 if Ollama doesn't say."""

    @classmethod
    def from_json(cls, data: Json) -> Self:
        written = datetime.fromisoformat(data["modified_at"]).timestamp() if "modified_at" in data else 0
        return cls(data["name"], data["digest"], data.get("size", 0), int(written))


@dataclass(frozen=True)
class ModelInfo:
    capabilities: frozenset[str]
    """Such as `completion`, `tools` and `thinking`."""
    parameters: Mapping[str, str]
    """The tag's own PARAMETER lines. Of a repeated one (`stop`), the last."""
    max_context: int | None
    """The longest context that the weights allow."""
    parent: str
    """The tag that this one was derived from, if any."""
    weights: tuple[str, ...]
    """The digests of its weights, where Ollama shows them."""
    license: str = ""
    system_prompt: str = ""

    @classmethod
    def from_json(cls, data: Json) -> Self:
        lines = (line.split(None, 1) for line in (data.get("parameters") or "").splitlines())
        facts = data.get("model_info") or {}
        return cls(
            capabilities=frozenset(data.get("capabilities") or ()),
            parameters={pair[0]: pair[1] for pair in lines if len(pair) == 2},
            max_context=facts.get(f"{facts.get('general.architecture')}.context_length"),
            parent=(data.get("details") or {}).get("parent_model", ""),
            weights=tuple(re.findall(r"(?m)^FROM .*sha256[-:](\w+)$", data.get("modelfile") or "")),
            license=data.get("license") or "",
            system_prompt=data.get("system") or "",
        )

    @property
    def num_ctx(self) -> int | None:
        # Ollama prints numbers from a million up as floats: 1.048576e+06.
        return int(float(self.parameters["num_ctx"])) if "num_ctx" in self.parameters else None

    @property
    def context(self) -> int | None:
        """The context in effect, since Ollama silently caps `num_ctx`. None: the daemon's default applies."""
        return self.num_ctx and min(self.num_ctx, self.max_context or self.num_ctx)


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any
    """As the model wrote them: usually a dict, and never validated."""
    id: str = ""


@dataclass(frozen=True)
class Reply:
    content: str
    thinking: str
    tool_calls: tuple[ToolCall, ...]
    done_reason: str
    """`stop`, or `length` when `num_predict` cut the answer."""
    prompt_tokens: int
    output_tokens: int
    output_seconds: float
    message: Json
    """The assistant's message as sent, to append to the history."""

    @classmethod
    def from_json(cls, data: Json) -> Self:
        message = data["message"]
        return cls(
            content=message.get("content") or "",
            thinking=message.get("thinking") or "",
            tool_calls=tuple(
                ToolCall(call["function"]["name"], call["function"].get("arguments"), call.get("id", ""))
                for call in message.get("tool_calls") or ()
            ),
            done_reason=data.get("done_reason", ""),
            prompt_tokens=data.get("prompt_eval_count", 0),
            output_tokens=data.get("eval_count", 0),
            output_seconds=data.get("eval_duration", 0) / 1e9,
            message=message,
        )

    @property
    def tokens_per_second(self) -> float:
        return self.output_tokens / self.output_seconds if self.output_seconds else 0.0
