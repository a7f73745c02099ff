"""The arguments that several tools share."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True)
class UpTo:
    """A count. Asking for too many gets the most, and an answer that says how to get the rest."""

    most: int
    least: int = 1
    of: str = "to return"

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        number = core_schema.int_schema(ge=self.least)
        return core_schema.no_info_after_validator_function(lambda count: min(count, self.most), number)

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return handler(schema) | {"description": f"How many {self.of}; at most {self.most}."}


Query = Annotated[str, Field(description="Words, or a whole question. Nothing in it is an operator.")]
Exact = Annotated[
    bool, Field(description="Match the query as one phrase, in any case, newest first, instead of ranking.")
]
Before = Annotated[str, Field(description="Only what is earlier than this message id or ISO 8601 time.")]
Offset = Annotated[int, Field(ge=0, le=10**9, description="How many to skip, to go on from a cut answer.")]
MessageId = Annotated[str, Field(description="A full id, its first 8 or more characters, or a #m-<id> link.")]
Since = Annotated[str, Field(description="Only what is at or after this ISO 8601 date or time.")]
Project = Annotated[str, Field(description="Only this project: its working folder's name or full path.")]
Kind = Annotated[
    str, Field(description="Only this kind: message, thought, tool_use, tool_result or journal.")
]
Everything = Annotated[
    bool, Field(description="Also all of each sub-agent's messages, and tool results with no output kept.")
]
