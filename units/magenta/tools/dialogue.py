"""Thinking something through in a conversation of its own."""

import re
from typing import Annotated

from pydantic import Field

from units.magenta.core.text import as_text
from units.magenta.errors import MagentaError
from units.magenta.turns.arguments import Words
from units.magenta.turns.session import Session
from units.magenta.turns.tool import tool

_CONCLUDED = re.compile(r"\b(?:conclusion[*_]*:|in conclusion\b)", re.IGNORECASE)
_OPENING = (
    "You are talking to yourself, for {purpose}. No one else reads this. "
    "Once you are sure, write a line that starts with CONCLUSION:\n\n{prompt}"
)
_AGAIN = "What is weakest in that? Answer the objection, or write your CONCLUSION:"
_LAST = "Weigh what you have said, and write your CONCLUSION:"


@tool("curiosity", "boredom", "drift", "uncanny", max_calls=1, private=True)
def self_dialogue(
    session: Session,
    initial_prompt: Words,
    purpose: str = "deliberation",
    max_turns: Annotated[int, Field(ge=1, le=5)] = 3,
) -> str:
    """Argue something out with yourself in a temporary conversation, which ends at a conclusion."""
    turns: list[str] = []
    message = _OPENING.format(purpose=purpose, prompt=initial_prompt)
    with session.agent.mind.side_conversation() as say:
        while len(turns) < max_turns and (answer := say(message)):
            turns.append(answer)
            if _CONCLUDED.search(answer):
                break
            message = _LAST if len(turns) == max_turns - 1 else _AGAIN
    if not turns:
        raise MagentaError("the dialogue gave no answer")
    return as_text({"purpose": purpose, "turns": turns, "concluded": bool(_CONCLUDED.search(turns[-1]))})
