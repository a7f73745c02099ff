"""What a model's text may hold besides its answer: its thinking, and tool calls that weren't made."""

import re
from collections.abc import Collection

# A template may open the tag for the model, and a token limit may cut the model off before it closes it.
_THINKING = re.compile(
    r"<think(?:ing)?>(.*?)(?:</think(?:ing)?>|\Z)|\A((?:(?!<think).)*?)</think(?:ing)?>",
    re.DOTALL | re.IGNORECASE,
)
_CALL_MARKS = re.compile(r"</?tool_call>|<function[= ]|\[TOOL_CALLS\]|<\|python_tag\|>|\bto=functions\.")
_CALL_AS_JSON = re.compile(r'"name"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters)"\s*:')
# Ollama reports these as faults of its own. Each model's parser has wordings of its own.
_PARSER_ERRORS = (
    "error parsing tool call",
    "XML syntax error",
    "expected element type",
    "failed to parse JSON",
    "llama-server returned invalid tool call arguments",
    "empty function name",
)


def split_thinking(text: str) -> tuple[str, list[str]]:
    """The text without its thinking, and the thoughts."""
    thoughts = [(inside or before).strip() for inside, before in _THINKING.findall(text)]
    return _THINKING.sub("", text).strip(), [thought for thought in thoughts if thought]


def has_thinking(text: str) -> bool:
    return _THINKING.search(text) is not None


def is_call_as_text(text: str, offered: Collection[str]) -> bool:
    bare = re.sub(r"\A[\s`]*(?:json|python|tool_code)?\s*", "", text)
    named = _CALL_AS_JSON.findall(text)
    return bool(
        _CALL_MARKS.search(text)
        or (named and (bare.startswith(("{", "[")) or set(named) & set(offered)))
        or bare.lstrip("[").startswith(tuple(f"{name}(" for name in offered))
    )


def is_parser_error(error: Exception) -> bool:
    return any(wording in str(error) for wording in _PARSER_ERRORS)
