"""The course of one turn, whichever mind takes it: which calls run, and when it has to stop."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from units.magenta.mind.checks import storable
from units.magenta.mind.interface import (
    Answer,
    Call,
    MindError,
    RunTool,
    Stop,
    ToolCall,
    ToolResult,
    ToolSpec,
    Turn,
)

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

MAX_CALLS_PER_STEP = 10
MAX_FAILED_STEPS = 4
INTERRUPTED = "The process stopped during this call, so its outcome is unknown. Check before you repeat it."
_UNREADABLE_CALL = "That tool call could not be read, so nothing was run."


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


class Compacting:
    def __init__(self, compact: Callable[[], bool]) -> None:
        self._compact = compact
        self._in_turn = self._asked = False

    def ask(self) -> bool:
        self._asked = self._in_turn
        return self._in_turn or self._compact()

    @contextmanager
    def after_this_turn(self) -> Iterator[None]:
        self._in_turn, self._asked = True, False
        try:
            yield
        finally:
            self._in_turn = False
        if self._asked:
            # The turn's work is done, and must reach the caller. A context still too full is seen again.
            with suppress(MindError):
                self._compact()


@dataclass(frozen=True)
class Request:
    """A call as the model wrote it: the name may be invented, and the arguments may be anything."""

    id: str
    name: str
    arguments: Any


@dataclass
class TurnLoop:
    tools: Sequence[ToolSpec]
    run: RunTool | None
    steps_left: int
    expected: Answer | None = None
    reply: str = ""
    thoughts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    stop: Stop | None = None
    """Set once the model may take no further step."""
    _failed_steps: int = 0
    _tool_steps: int = 0
    _corrected: bool = False
    _tools_asked_for: bool = False

    @property
    def listed(self) -> list[dict[str, Any]]:
        """Read at each step, since a call may have added to `tools`."""
        return [tool.wire() for tool in self.tools if tool.listed]

    @property
    def schema(self) -> Mapping[str, Any] | None:
        """What the next step is held to. A model that is held to a schema can't call a tool."""
        if not (expected := self.expected):
            return None
        if self._corrected or not self.tools or self._tool_steps >= expected.tool_steps:
            return expected.schema
        return None if self._tools_asked_for or self._tool_steps else expected.first_schema

    def hear(self, text: str, thinking: str = "") -> None:
        said, thoughts = split_thinking(storable(text))
        self.reply = said or self.reply
        self.thoughts += [storable(thinking), *thoughts] if thinking else thoughts

    def correction(self, *, unreadable_call: bool = False) -> str | None:
        """After a step that ran no tool: what to tell the model, or None if the turn is over."""
        asks = self.expected and self.expected.asks_for_tools(self.reply)
        if asks and not self._tools_asked_for and self.steps_left > 0:
            self._tools_asked_for, self.reply = True, ""
            return "Call the tools that you need now."
        offered = [tool.name for tool in self.tools]
        if unreadable_call or (offered and is_call_as_text(self.reply, offered)):
            self.reply, unreadable_call = "", True
        problem = self.expected.correct(self.reply) if self.expected else None
        if unreadable_call:
            problem = (
                f"{_UNREADABLE_CALL} {problem or 'Make it again as a real tool call, or answer without it.'}"
            )
        if problem and not self._corrected and self.steps_left > 0:
            self._corrected = True
            return problem
        if unreadable_call:
            self.stop = "failing_calls"
        return None

    def answer(self, requests: Sequence[Request]) -> list[ToolResult]:
        """Run one step's calls, in order. The step has already been taken from `steps_left`."""
        self._tool_steps += 1
        results = [self._answer(request, index) for index, request in enumerate(requests)]
        self._failed_steps = 0 if any(result.ok for result in results) else self._failed_steps + 1
        if not self.stop and self._failed_steps >= MAX_FAILED_STEPS:
            self.stop = "failing_calls"
        if not self.stop and self.steps_left <= 0:
            self.stop = "step_limit"
        return results

    def note(self, request: Request, result: str, ok: bool) -> None:
        arguments = request.arguments if isinstance(request.arguments, dict) else {}
        self.calls.append(Call(request.name, arguments, result, ok))

    def finish(self, *, kept_apart: bool = False) -> Turn:
        # Many models have nothing to add once a tool has done the work.
        answered = self.reply.strip() or any(call.ok for call in self.calls)
        stop = self.stop or ("answered" if answered else "empty")
        return Turn(self.reply.strip(), tuple(self.thoughts), tuple(self.calls), stop, kept_apart)

    def _answer(self, request: Request, index: int) -> ToolResult:
        result = self._attempt(request, index)
        if result.end_turn:
            self.stop = "ended_by_tool"
        self.note(request, result.text, result.ok)
        return ToolResult(storable(result.text), result.ok)

    def _attempt(self, request: Request, index: int) -> ToolResult:
        offered = [tool.name for tool in self.tools]
        if self.stop:
            refusal = "Not run: an earlier call ended the turn."
        elif index >= MAX_CALLS_PER_STEP:
            refusal = f"Not run: make at most {MAX_CALLS_PER_STEP} calls at a time."
        elif not self.run or request.name not in offered:
            listed = ", ".join(tool["name"] for tool in self.listed) or "none"
            refusal = f"There is no tool {request.name} in this turn. There are: {listed}."
        elif not isinstance(request.arguments, dict):
            refusal = f"The arguments of {request.name} must be one JSON object."
        else:
            return self.run(ToolCall(request.id, request.name, request.arguments))
        return ToolResult(refusal, ok=False)
