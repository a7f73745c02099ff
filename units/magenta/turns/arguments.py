"""What several tools share: types for their arguments, and the turns that they suit."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from units.magenta.core.fields import listed
from units.magenta.turns.tool import Kind

REFLECTING: tuple[Kind, ...] = ("curiosity", "boredom", "drift", "stale")


def _not_blank(given: Any) -> Any:
    if isinstance(given, str) and not given.strip():
        raise ValueError("it needs some text")
    return given


Tags = Annotated[Sequence[str], BeforeValidator(listed)]
Words = Annotated[str, BeforeValidator(_not_blank)]
Limit = Annotated[int, Field(ge=1, le=100)]
DraftType = Literal["post", "reply", "quote", "like", "follow", "mute", "block"]
