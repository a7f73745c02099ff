"""A tool is one typed function: its schema and description are derived from it."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, create_model

from units.magenta.core.text import listed
from units.magenta.errors import BadInput, describe
from units.magenta.mind import ToolSpec
from units.magenta.outbox.draft import STRANGERS

if TYPE_CHECKING:
    from units.magenta.turns.session import Session

# `social` weighs a Bluesky notification and `x` a mention on X; `operator` is chat and the pilot bridge.
Kind = Literal["social", "x", "curiosity", "boredom", "anxiety", "drift", "stale", "uncanny", "operator"]
EVERY_TURN: tuple[Kind, ...] = get_args(Kind)
OWN_TURNS = tuple(kind for kind in EVERY_TURN if kind not in STRANGERS)

REFLECTING: tuple[Kind, ...] = ("curiosity", "boredom", "drift", "stale")


@dataclass(frozen=True)
class Tool:
    """See `tool` for the fields. Make one directly only when its schema comes from elsewhere."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    call: Callable[["Session", Mapping[str, Any]], str]
    kinds: frozenset[Kind]
    needs: str | None = None
    max_calls: int | None = None
    ends_turn: bool = False
    reads_strangers: bool = False
    changes_config: bool = False
    group: str = ""
    private: bool = False
    addresses: tuple[str, ...] = ()

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters)


def tool(
    *kinds: Kind,
    needs: str | None = None,
    max_calls: int | None = None,
    ends_turn: bool = False,
    reads_strangers: bool = False,
    changes_config: bool = False,
    private: bool = False,
    addresses: tuple[str, ...] = (),
    ignores: tuple[str, ...] = (),
    operator: bool = True,
) -> Callable[[Callable[..., str]], Tool]:
    """Make a tool of `function(session, ...) -> str`. To fail, it raises a MagentaError or MindError.

    It is offered in turns of the given `kinds`, and in the operator's unless `operator` is false, provided
    that the platform it `needs` is on. `max_calls` caps its successful calls in a turn, and with `ends_turn`
    the first is the turn's last. It `ignores` some arguments that models send unasked.

    One that `reads_strangers` makes its wakes public, and its `addresses` are the arguments that name a link
    or an account. One that is `private` or `changes_config` is not offered in a public turn. What such a
    turn may touch depends on neither: see `rule.py`.
    """

    def derive(function: Callable[..., str]) -> Tool:
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {
            item.name: (hints[item.name], ... if item.default is item.empty else item.default)
            for item in list(inspect.signature(function).parameters.values())[1:]
        }
        strictness = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
        model = create_model(function.__name__, __config__=strictness, **fields)

        def call(session: "Session", arguments: Mapping[str, Any]) -> str:
            try:
                # Models often send null for an argument that they mean to leave out.
                given = {k: v for k, v in arguments.items() if v is not None and k not in ignores}
                checked = model.model_validate(given)
            except ValidationError as error:
                raise BadInput(f"bad arguments: {describe(error)}") from None
            return function(session, **dict(checked))

        offered: Iterable[Kind] = (*kinds, "operator") if operator else kinds
        return Tool(
            name=function.__name__,
            description=" ".join((inspect.getdoc(function) or "").split()),
            parameters={"required": []} | _plain(model.model_json_schema()),
            call=call,
            kinds=frozenset(offered),
            needs=needs,
            max_calls=max_calls,
            ends_turn=ends_turn,
            reads_strangers=reads_strangers,
            changes_config=changes_config,
            private=private,
            addresses=addresses,
            group=function.__module__.rpartition(".")[2],
        )

    return derive


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Without titles and nullable unions: they cost tokens, and some providers refuse the unions."""
    options = [option for option in schema.get("anyOf", []) if option != {"type": "null"}]
    plain = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if len(options) == 1:
        del plain["anyOf"]
        plain = options[0] | plain
    if "properties" in plain:
        plain["properties"] = {name: _plain(item) for name, item in plain["properties"].items()}
    return plain


def _not_blank(given: Any) -> Any:
    if isinstance(given, str) and not given.strip():
        raise ValueError("it needs some text")
    return given


Tags = Annotated[Sequence[str], BeforeValidator(listed)]
Words = Annotated[str, BeforeValidator(_not_blank)]
Limit = Annotated[int, Field(ge=1, le=100)]
DraftType = Literal["post", "reply", "quote", "like", "follow", "mute", "block"]
