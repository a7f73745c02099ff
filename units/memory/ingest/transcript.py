"""Claude Code's transcript format."""

import json
import uuid
from functools import lru_cache

from units.memory.client_text import Piece, answers_in, reason_for_refusing, split_text
from units.memory.errors import BadInput
from units.memory.ingest import fields
from units.memory.ingest.fields import Fields
from units.memory.ingest.lines import DEFAULT_AGENT, DEFAULT_USER, Line, Origin, Part, Sender
from units.memory.ingest.queue import OPERATIONS
from units.memory.ingest.redact import scrub, scrub_json
from units.memory.store.titles import Title

TOOL, SYSTEM = Sender("tool", "tool"), Sender("system", "system")
# Older versions don't flag the summary that follows a compaction.
CONTINUED = "This session is being continued from a previous conversation that ran out of context."
_scrub_folder = lru_cache(maxsize=64)(scrub)


def read(line: Fields, origin: Origin) -> Line | Title | None:
    """None for a line of metadata that no message depends on."""
    match line["type"]:
        case "summary":
            return Title(scrub(str(line.get("summary") or "")), fields.name(line.get("leafUuid"), "leafUuid"))
        case "custom-title" | "ai-title":
            text = scrub(str(line.get("customTitle") or line.get("aiTitle") or ""))
            thread = fields.optional_name(line.get("sessionId"), "sessionId")
            return Title(text, thread=thread, is_chosen="customTitle" in line) if text and thread else None
        case "queue-operation":
            return _read_queue_operation(line, origin)
    is_message = line["type"] in ("user", "assistant")
    if not is_message and not (line.get("uuid") and line.get("timestamp")):
        return None
    parent = fields.optional_name(line.get("parentUuid"), "parentUuid")
    result = _line(fields.name(line.get("uuid"), "uuid"), line, origin)
    result.parent = parent
    result.is_continuation = is_message and fields.flag(line.get("isCompactSummary"), "isCompactSummary")
    result.heap_by = "parent" if parent and not result.is_continuation else "itself"
    if fields.flag(line.get("isSidechain"), "isSidechain"):
        result.is_sidechain, result.subagent = True, fields.optional_name(line.get("agentId"), "agentId")
    if is_message:
        _read_message(line, result, origin)
    elif (attachment := _object(line.get("attachment"))).get("type") == "queued_command":
        _read_queued_command(attachment, result, origin)
        result.details = _details(line, origin) | {"queued": True}
    elif line.get("subtype") == "local_command":
        # Newer versions write a slash command and its output as lines of the system.
        _Parts(result, origin, "user").read(line.get("content"))
        result.details = _details(line, origin)
    elif line.get("subtype") == "compact_boundary":
        facts = _object(line.get("compactMetadata"))
        result.heap_by = "itself"
        result.parent = fields.optional_name(line.get("logicalParentUuid"), "logicalParentUuid")
        result.details["compaction"] = scrub_json({key: facts.get(key) for key in ("trigger", "preTokens")})
    return result


def _line(uid: str, line: Fields, origin: Origin) -> Line:
    given = {DEFAULT_AGENT: origin.agent, DEFAULT_USER: origin.user}
    return Line(
        uid,
        fields.time(line.get("timestamp"), "timestamp"),
        [],
        thread=fields.optional_name(line.get("sessionId"), "sessionId"),
        era=origin.era,
        details={},
        heap_by="thread",
        unnamed=tuple(default for default, name in given.items() if not name),
    )


def _read_message(line: Fields, result: Line, origin: Origin) -> None:
    message = _object(line.get("message"))
    content = message.get("content")
    if not isinstance(content, str | list):
        raise BadInput("`message.content` is missing, or is neither text nor a list of blocks")
    role = line["type"]
    if role == "assistant":
        if message.get("model") == "<synthetic>" or line.get("isApiErrorMessage"):
            role = "client"
    elif result.is_continuation or _text_of(content).startswith(CONTINUED):
        role, result.is_continuation = "assistant", True
    elif _is_from_client(line):
        role = "client"
    _Parts(result, origin, role, line.get("toolUseResult")).read(content)
    result.details = _details(line, origin)


def _read_queued_command(attachment: Fields, result: Line, origin: Origin) -> None:
    is_typed = attachment.get("commandMode") in (None, "prompt", "bash") and not _is_from_client(attachment)
    _Parts(result, origin, "user" if is_typed else "client").read(attachment.get("prompt"))


def _read_queue_operation(line: Fields, origin: Origin) -> Line | None:
    operation = line.get("operation")
    if operation not in OPERATIONS or not (line.get("sessionId") and line.get("timestamp")):
        return None
    result = _line("", line, origin)
    # It has no id of its own. This one is the same at every import.
    said = scrub(_text_of(line.get("content")))
    result.uid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{result.thread} {result.time} {operation} {said[:16]}"))
    result.operation, result.details = operation, _details(line, origin)
    if operation in ("enqueue", "remove") and not _is_from_client(line):
        _Parts(result, origin, "user").read([each for each in _blocks(line.get("content")) if "text" in each])
        result.parts, result.main = [part for part in result.parts if part.recipients], 0
        if len(result.parts) > 1:
            result.parts[0].text = "\n".join(part.text for part in result.parts)
            del result.parts[1:]
    return result


def _is_from_client(line: Fields) -> bool:
    origin = _object(line.get("origin")).get("kind")
    return fields.flag(line.get("isMeta"), "isMeta") or origin not in (None, "human")


def _details(line: Fields, origin: Origin) -> Fields:
    message = _object(line.get("message"))
    usage = _object(message.get("usage"))
    details = {
        "source_file": origin.source,
        "model": fields.optional_name(message.get("model"), "model"),
        "cwd": _scrub_folder(str(line.get("cwd") or "")),
        "git_branch": fields.optional_name(line.get("gitBranch"), "gitBranch"),
        **{key: count for key, count in usage.items() if key.isidentifier() and isinstance(count, int)},
    }
    return {key: value for key, value in details.items() if value}


class _Parts:
    """Reads a line's blocks into its parts. `role` is who wrote them: user, assistant or client.

    A part's id comes from its position. So each block gives one part, in order, and anything more that is
    found inside a block goes after them all: stored ids then keep their meaning.
    """

    def __init__(self, line: Line, origin: Origin, role: str, outcome: object = None) -> None:
        self._line, self._role, self._outcome = line, role, outcome
        self._keeps_output = origin.keep_tool_output
        self._agent = Sender(origin.agent or DEFAULT_AGENT, "ai")
        self._user = Sender(origin.user or DEFAULT_USER, "human")
        self._more: list[Part] = []

    def read(self, content: object) -> None:
        main = None
        for block in _blocks(content):
            if part := self._part(block):
                # The line's own id goes to what was said, which is what someone who has that id is after.
                if main is None and block["type"] in ("text", "image", "document"):
                    main = len(self._line.parts)
                self._line.parts.append(part)
        self._line.main = main or 0
        self._line.parts += self._more

    def _part(self, block: Fields) -> Part | None:
        match block.get("type"):
            case "text" if text := scrub(str(block.get("text") or "")):
                if self._role == "assistant":
                    return self._said(Piece("speech", text))
                first, *more = map(self._said, split_text(text))
                self._more += more
                first.block = text
                return first
            case "thinking" if text := scrub(str(block.get("thinking") or "")):
                return Part(self._agent, "thought", text)
            case "image" | "document":
                return self._said(Piece("speech", f"[{block['type']}, not kept]"))
            case "tool_use" | "server_tool_use":
                name = fields.name(block.get("name"), "name")
                arguments = json.dumps(scrub_json(block.get("input")), ensure_ascii=False)
                details = {"tool_name": name, "tool_id": fields.optional_name(block.get("id"), "id")}
                return Part(self._agent, "tool_use", f"{name} {arguments}", details=details)
            case "tool_result":
                return self._result(block)
        return None

    def _said(self, piece: Piece) -> Part:
        if piece.role == "output":
            return Part(TOOL, "tool_result", piece.text if self._keeps_output else "")
        if piece.role == "notice" or self._role == "client":
            return Part(SYSTEM, "message", piece.text, is_aside=True)
        # The user's role is also given to the agent's prompts to a sub-agent.
        if self._line.is_continuation or self._line.is_sidechain:
            return Part(self._agent, "message", piece.text)
        if self._role == "assistant":
            return Part(self._agent, "message", piece.text, [self._user.name])
        return Part(self._user, "message", piece.text, [self._agent.name], is_aside=piece.role == "command")

    def _result(self, block: Fields) -> Part:
        output = _text_of(block.get("content"))
        is_error = fields.flag(block.get("is_error"), "is_error")
        details = {"tool_use_id": fields.optional_name(block.get("tool_use_id"), "tool_use_id")}
        if words := reason_for_refusing(output) if is_error else self._answers(output):
            why = {"typed": "on refusing a call" if is_error else "in answer to a question"}
            self._more.append(Part(self._user, "message", scrub(words), [self._agent.name], details | why))
        text = scrub(output) if self._keeps_output else ""
        return Part(TOOL, "tool_result", text, details=details | {"is_error": is_error})

    def _answers(self, output: str) -> str:
        """Each under its question, which is quoted. A command that prints such text has its own outcome."""
        outcome = _object(self._outcome)
        if "questions" in outcome:
            answers = _object(outcome.get("answers")) or answers_in(output)
        else:
            answers = {} if self._outcome else answers_in(output)
        paragraphs = []
        for question, answer in answers.items():
            chosen = ", ".join(map(str, answer)) if isinstance(answer, list) else answer
            notes = _object(_object(outcome.get("annotations")).get(question)).get("notes") or ""
            paragraphs.append(f"> {' '.join(question.split())}\n{chosen}\n{notes}".strip())
        return "\n\n".join(paragraphs)


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(str(block.get("text") or "") for block in _blocks(content))


def _blocks(content: object) -> list[Fields]:
    blocks = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": each} if isinstance(each, str) else _object(each) for each in blocks]


def _object(value: object) -> Fields:
    return value if isinstance(value, dict) else {}
