"""What a tool is: a function whose signature is its schema, and whose docstring is its description."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from random import Random
from sqlite3 import Connection
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from units.memory.errors import BadInput
from units.memory.meaning.search import Meaning
from units.memory.recall.life import Life
from units.memory.recall.render import LARGE_ANSWER, Renderer

Paragraphs = list[str]
ARGUMENTS = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_max_length=2000)


class Call:
    """One call's view of the record. The caller's name comes from its key, never from an argument."""

    def __init__(self, db: Connection, caller: str, random: Random, meaning: Meaning | None = None) -> None:
        self.db, self.caller, self.random = db, caller, random
        self.meaning = meaning or Meaning(None)
        self.show = Renderer(db)

    @cached_property
    def life(self) -> Life:
        return Life(self.db, self.caller)


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Paragraphs]
    is_keyed: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def arguments(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        return create_model(self.name, __config__=ARGUMENTS, **fields)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        return schema

    def run(self, call: Call, arguments: dict[str, Any]) -> str:
        try:
            # Models often send null for an argument that they mean to leave out.
            given = self.arguments(**{name: value for name, value in arguments.items() if value is not None})
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            takes = ", ".join(self.schema["properties"]) or "no arguments"
            raise BadInput(f"{faults[:1000]}. {self.name} takes {takes}.") from None
        if self._asks_for_more(given):
            call.show = Renderer(call.db, LARGE_ANSWER)
        opening = [call.life.opening] if self.is_keyed else []
        return "\n\n".join(opening + self.function(call, **dict(given)))

    def _asks_for_more(self, given: BaseModel) -> bool:
        counts = {
            name: field for name, field in self.arguments.model_fields.items() if field.annotation is int
        }
        return any(getattr(given, name) > field.default for name, field in counts.items() if name != "offset")
