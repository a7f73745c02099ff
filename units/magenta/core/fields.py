"""Kinds of value that settings, proposals and tools' arguments share."""

from typing import Annotated, Any

from pydantic import Field

Fraction = Annotated[float, Field(ge=0, le=1)]


def listed(given: Any) -> Any:
    """A list may come as one text with commas: models often give that, and `magenta config set` always."""
    return [item.strip() for item in given.split(",") if item.strip()] if isinstance(given, str) else given
