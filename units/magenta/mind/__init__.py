"""The agent's mind: turns, memory and history, with Letta or Ollama behind one interface."""

from units.magenta.mind.errors import DoesNotFit, MindError, MindUnavailable, NotFound, Refused
from units.magenta.mind.interface import MAX_STEPS, Mind
from units.magenta.mind.values import (
    BLOCK_LIMIT,
    Answer,
    AttachedTool,
    Block,
    Call,
    ContextUse,
    Message,
    Passage,
    RunTool,
    Stop,
    ToolCall,
    ToolResult,
    ToolSpec,
    Turn,
)

__all__ = [
    "BLOCK_LIMIT",
    "MAX_STEPS",
    "Answer",
    "AttachedTool",
    "Block",
    "Call",
    "ContextUse",
    "DoesNotFit",
    "Message",
    "Mind",
    "MindError",
    "MindUnavailable",
    "NotFound",
    "Passage",
    "Refused",
    "RunTool",
    "Stop",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "Turn",
]
