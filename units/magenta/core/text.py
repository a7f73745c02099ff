"""Shaping what a model is shown, and reading what it gives back."""

import io
import json
import re
from typing import Annotated, Any

from pydantic import Field

Fraction = Annotated[float, Field(ge=0, le=1)]


def listed(given: Any) -> Any:
    """A list may come as one text with commas: models often give that, and `magenta config set` always."""
    return [item.strip() for item in given.split(",") if item.strip()] if isinstance(given, str) else given


def as_text(value: object) -> str:
    """As JSON, so that what other people wrote stays text."""
    return json.dumps(value, ensure_ascii=False)


def as_yaml(value: object, width: int = 1000) -> str:
    from ruamel.yaml import YAML

    writer, text = YAML(typ="safe"), io.StringIO()
    writer.default_flow_style, writer.width = False, width
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(value, text)
    return text.getvalue()


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def links_in(text: str) -> set[str]:
    """Each both with and without the punctuation that may only end its sentence."""
    found = re.findall(r"""https?://[^\s"<>\\]+""", text)
    return {*found, *(link.rstrip(".,;:!?)'") for link in found)}
