"""Turning what a person types at the chat prompt into a pilot command."""

import inspect
import json
import re
import shlex
from typing import Any

from units.magenta.errors import BadInput
from units.magenta.pilot.ops import OPS

_ACTION = "harness_action"
_STRUCTURED = ("tags", "env")


def parse(line: str) -> dict[str, Any]:
    """`/op VALUE NAME=VALUE`, or `/op {JSON}`. Anything else is a message; `//` starts one with a slash."""
    if not line.startswith("/") or line.startswith("//"):
        return {"type": "letta_admin", "op": "send_message", "args": {"content": line.removeprefix("/")}}
    name, _, rest = line[1:].strip().partition(" ")
    if name != _ACTION and name not in OPS:
        raise BadInput(f"there is no /{name}; /help lists the commands")
    try:
        as_json = name == _ACTION or rest.lstrip().startswith("{")
        args = dict(json.loads(rest or "{}")) if as_json else _words(name, rest)
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"cannot read that ({error}); /help shows the forms") from None
    return args | {"type": _ACTION} if name == _ACTION else {"type": "letta_admin", "op": name, "args": args}


def usage() -> str:
    lines = ["Type a message, or one of these. Give values in order, as NAME=VALUE, or as one JSON object."]
    for name, function in OPS.items():
        lines += [f"  /{' '.join([name, *_parameters(name)])}", f"      {inspect.getdoc(function)}"]
    action = f'  /{_ACTION} {{"draft": {{"type": "post", "text": "Hello."}}, "mode": "queue"}}'
    return "\n".join([*lines, action, "      Queue or commit a draft.", "  /quit"])


def _parameters(op: str) -> list[str]:
    return list(inspect.signature(OPS[op]).parameters)[1:]


def _words(op: str, text: str) -> dict[str, Any]:
    args: dict[str, Any] = {}
    for word in shlex.split(text):
        named = re.fullmatch(r"([a-z_]+)=(.*)", word, re.DOTALL)
        name = named[1] if named else next((name for name in _parameters(op) if name not in args), None)
        if not name:
            raise ValueError("too many values; put text with spaces in quotes")
        value = named[2] if named else word
        args[name] = json.loads(value) if name in _STRUCTURED and value.startswith(("[", "{")) else value
    return args
