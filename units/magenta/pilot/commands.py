"""Running one command. Whatever goes wrong becomes its result."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from director.common.errors import DirectorError
from units.magenta.agent import Agent
from units.magenta.errors import describe
from units.magenta.mind import MindUnavailable, NotFound, Refused
from units.magenta.pilot.actions import harness_action
from units.magenta.pilot.ops import OPS, Failed, Result

_CODES = {NotFound: "not_found", Refused: "refused", MindUnavailable: "mind_unavailable"}


def run_command(agent: Agent, command: Mapping[str, Any]) -> Result:
    """It succeeded exactly when the result has no `error`, or a null one."""
    try:
        result = _dispatch(agent, _without_nulls(command))
    except Failed as failure:
        result = failure.result
    except ValidationError as error:
        result = {"error": "invalid_args", "detail": describe(error)}
    except DirectorError as error:
        code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "failed")
        result = {"error": code, "detail": str(error)}
    except Exception as error:
        # Even a bug gets one answer, and doesn't hold up the commands behind it.
        result = {"error": "internal_error", "detail": repr(error)}
    return dict(agent.masker.mask_within(result))


def _dispatch(agent: Agent, command: Mapping[str, Any]) -> Result:
    if command.get("type") == "harness_action":
        return harness_action(agent, command)
    if command.get("type") != "letta_admin":
        raise Failed("unknown_command_type", detail="type is letta_admin or harness_action")
    name, args = str(command.get("op", "")), command.get("args", {})
    if name not in OPS:
        raise Failed(f"unknown_op:{name}", detail=f"the ops are {', '.join(OPS)}")
    if not isinstance(args, dict):
        raise Failed("invalid_args", detail="args must be an object")
    return OPS[name](agent, **_without_nulls(args))


def _without_nulls(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value is not None}
