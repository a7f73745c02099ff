"""Running one command, on either mind. Each op's parameters are its `args`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationError, validate_call

from director.common.errors import DirectorError
from units.magenta.agent import Agent
from units.magenta.core.clock import iso
from units.magenta.errors import describe
from units.magenta.features.notes import PREFIX
from units.magenta.mind import Block, Message, MindUnavailable, NotFound, Refused
from units.magenta.outbox.draft import Draft, DraftFields, thread_text
from units.magenta.turns.tool import Tags

Result = dict[str, Any]
Count = Annotated[int, Field(ge=1, le=10000)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

ORIGIN = "magenta_agent"
OPS: dict[str, Callable[..., Result]] = {}

# A whole draft has these too, but they are the outbox's to set.
_ASSIGNED = ("id", "status", "created_at", "updated_at")

_CODES = {NotFound: "not_found", Refused: "refused", MindUnavailable: "mind_unavailable"}


class Failed(Exception):
    """A command's failure, as the `result` that reports it."""

    def __init__(self, error: str, **more: object) -> None:
        super().__init__(error)
        self.result: Result = {"error": error, **more}


def _op(function: Callable[..., Result]) -> Callable[..., Result]:
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    OPS[function.__name__] = validate_call(config=config)(function)
    return function


@_op
def send_message(agent: Agent, /, content: str = "") -> Result:
    """Take a turn, which can reach every tool."""
    if not content.strip():
        raise Failed("missing_content", detail="give the message as content")
    session = agent.turns.run("operator", content, ask=agent.ask)
    # The mind's list, which also has the calls that it refused or ran itself.
    calls = session.turn.calls if session.turn else session.calls
    result = {
        "origin": ORIGIN,
        "prompt": content,
        "response": session.reply,
        "tool_calls": [{"name": call.name, "ok": call.ok, "result": call.result} for call in calls],
        "drafts": [agent.drafts.get(draft_id).report() for draft_id in session.drafts],
    }
    if session.failure:
        raise Failed("turn_failed", detail=session.failure, **result)
    return result


@_op
def get_recent_messages(agent: Agent, /, limit: Count = 20) -> Result:
    """The latest messages of every kind, oldest first."""
    return _messages(agent.mind.history(limit))


@_op
def get_recent_messages_clean(agent: Agent, /, limit: Count = 20) -> Result:
    """Only what was said to the agent and by it."""
    reach = limit
    while True:
        history = agent.mind.history(reach := reach * 4)
        said = [
            m
            for m in history
            if m.message_type in ("user_message", "assistant_message") and m.content.strip()
        ]
        if len(said) >= limit or len(history) < reach:
            return _messages(said[-limit:])


@_op
def list_tools(agent: Agent, /) -> Result:
    """The tools that the agent has when you talk to it."""
    ids = {tool.name: f"local:{tool.name}" for tool in agent.turns.offered("operator")}
    ids |= {tool.name: tool.id for tool in agent.mind.attached_tools()}
    return {"tools": [{"id": ids[name], "name": name} for name in sorted(ids)]}


@_op
def list_passages(agent: Agent, /, limit: Count = 20, query_text: str = "") -> Result:
    """The newest passages, or the best matches."""
    passages = agent.mind.passages
    found = passages.search(query_text, limit) if query_text.strip() else passages.recent(limit)
    return {"passages": [{"id": each.id, "text": each.text, "tags": list(each.tags)} for each in found]}


@_op
def create_passage(agent: Agent, /, text: str = "", tags: Tags = ()) -> Result:
    """Add to archival memory."""
    if not text.strip():
        raise Failed("missing_content", detail="give the passage as text")
    return {"created": True, "passage_id": agent.mind.passages.add(text, tags).id}


@_op
def delete_passage(agent: Agent, /, passage_id: str = "") -> Result:
    """Delete a passage for good."""
    if not passage_id:
        raise Failed("missing_passage_id", detail="give a passage_id; list_passages shows them")
    agent.mind.passages.delete(passage_id)
    return {"deleted": True, "passage_id": passage_id}


@_op
def update_tool_env(agent: Agent, /, env: dict[Variable, str]) -> Result:
    """Merge variables into the sandbox tools' environment."""
    with agent.turn_lock.held():
        return {"updated": True, "keys": agent.mind.update_tool_env(env)}


@_op
def list_blocks(agent: Agent, /, include_content: bool = False, include_slots: bool = False) -> Result:
    """The blocks in the agent's context."""
    blocks = [
        _facts(block) | ({"content": block.value} if include_content else {})
        for block in agent.mind.blocks.attached()
        if include_slots or not block.label.startswith(PREFIX)
    ]
    return {"blocks": blocks, "count": len(blocks)}


@_op
def get_block(agent: Agent, /, label: str = "", line_numbers: bool = True) -> Result:
    """One block's text."""
    block = _block(agent, label)
    numbered = (f"{number:3}| {line}" for number, line in enumerate(block.value.split("\n"), 1))
    return _facts(block) | {"content": "\n".join(numbered) if line_numbers else block.value}


@_op
def set_block(agent: Agent, /, label: str = "", value: str | None = None) -> Result:
    """Replace a block's text."""
    # A turn may be between reading this block and writing it.
    with agent.turn_lock.held():
        block = _block(agent, label)
        if value is None:
            raise Failed("missing_content", detail='give a value; "" empties the block')
        return {
            "updated": True,
            "label": label,
            "chars": len(agent.mind.blocks.set(block.label, value).value),
        }


@_op
def replace_block_lines(
    agent: Agent,
    /,
    label: str = "",
    start_line: int | None = None,
    end_line: int | None = None,
    new_content: str | None = None,
) -> Result:
    """Replace some lines, counted from 1 with both ends included."""
    if not label or start_line is None or end_line is None:
        raise Failed("missing_label_or_lines", detail="give a label, a start_line and an end_line")
    with agent.turn_lock.held():
        lines = _block(agent, label).value.split("\n")
        if not 1 <= start_line <= end_line <= len(lines):
            raise Failed("line_range_out_of_bounds", detail=f"{label} has lines 1 to {len(lines)}")
        if new_content is None:
            raise Failed("missing_content", detail='give the new_content; "" deletes the lines')
        lines[start_line - 1 : end_line] = [new_content] if new_content else []
        return set_block(agent, label, "\n".join(lines))


@_op
def compact_messages(agent: Agent, /, pre_limit: Count = 50, post_limit: Count = 50) -> Result:
    """Summarise the older messages, and count those in the context before and after."""
    with agent.turn_lock.held():
        before = agent.mind.context().message_count
        compacted = agent.mind.compact()
        after = agent.mind.context().message_count
    return {"compacted": compacted, "pre_count": min(before, pre_limit), "post_count": min(after, post_limit)}


def _block(agent: Agent, label: str) -> Block:
    if not label:
        raise Failed("missing_label", detail="give a block's label, such as persona")
    if block := agent.mind.blocks.get(label):
        return block
    raise NotFound(f"There is no block {label}; list_blocks shows those there are.")


def _facts(block: Block) -> Result:
    return {"label": block.label, "block_id": block.id, "chars": len(block.value), "limit": block.limit}


def _messages(messages: list[Message]) -> Result:
    return {
        "messages": [
            {
                "origin": ORIGIN,
                "message_type": message.message_type,
                "role": message.role,
                "content": message.content,
                "created_at": iso(message.created_at.timestamp()),
            }
            for message in messages
        ]
    }


def harness_action(agent: Agent, command: Mapping[str, Any]) -> Result:
    mode, bypass = command.get("mode", "queue"), command.get("bypass_preflight", False)
    if mode not in ("queue", "commit"):
        raise Failed(f"unknown_mode:{mode}", detail="mode is queue or commit; nothing was stored")
    if not isinstance(bypass, bool):
        raise Failed("invalid_args", detail="bypass_preflight is true or false, with no quotes")
    draft = Draft(**dict(_fields(command.get("draft"))), bypass_preflight=bypass)
    if mode == "queue":
        return {"queued": True, "draft_id": agent.outbox.add(draft, "queued").id}
    attempt = agent.outbox.submit(draft)
    draft = attempt.draft
    result = {
        "committed": draft.status == "committed",
        "draft_id": draft.id,
        "external_uri": draft.commit_uri if draft.status == "committed" else None,
        "status": draft.status,
    }
    if result["committed"]:
        return result | {"error": None}
    # The detail matters: a draft that is held or deferred may still go out, and must not be sent again.
    if attempt.verdict and attempt.verdict.reasons:
        raise Failed("preflight_failed", reasons=attempt.verdict.reasons, detail=draft.report(), **result)
    error = attempt.error or ("held_for_review" if draft.status == "held" else ", ".join(draft.reasons))
    raise Failed(error, detail=draft.report(), **result)


def _fields(given: object) -> DraftFields:
    if not (given and isinstance(given, dict)):
        raise Failed("missing_draft", detail='give a draft, such as {"type": "post", "text": "Hello."}')
    fields = {name: value for name, value in given.items() if value is not None and name not in _ASSIGNED}
    if isinstance(posts := fields.get("text"), list) and all(isinstance(post, str) for post in posts):
        fields["text"] = thread_text(posts)
    return DraftFields.model_validate(fields)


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
