"""One Letta agent, as a mind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, cast

from letta_client import Letta, omit

from units.magenta.core.text import as_text
from units.magenta.mind.checks import storable
from units.magenta.mind.interface import (
    MAX_STEPS,
    Answer,
    AttachedTool,
    Block,
    Blocks,
    ContextUse,
    Message,
    Meter,
    MindError,
    MindUnavailable,
    Passages,
    RunTool,
    ToolResult,
    ToolSpec,
    Turn,
)
from units.magenta.mind.letta.connection import (
    AGENT_TYPE,
    BadRequest,
    Missing,
    delete_agent,
    read_agent,
    require_client_tools,
    tagged_agents,
    translated,
)
from units.magenta.mind.letta.memory import LettaBlocks, LettaPassages
from units.magenta.mind.letta.turns import LettaTurn, Wire, close_open_turn, parts
from units.magenta.mind.prompt import opening, render_blocks, tokens, with_blocks
from units.magenta.mind.turn_loop import Compacting, TurnLoop

MAX_HISTORY = 10_000
DEFAULT_WINDOW = 128_000


class LettaMind:
    def __init__(self, client: Letta, agent_id: str, meter: Meter = lambda calls, tokens: None) -> None:
        self._meter = meter
        self.client = client
        self.agent_id = agent_id
        self.blocks: Blocks = LettaBlocks(client, agent_id)
        self.passages: Passages = LettaPassages(client, agent_id)
        self._compacting = Compacting(self._compact)
        self._takes_tools = False

    def turn(
        self,
        prompt: str,
        tools: Sequence[ToolSpec] = (),
        run: RunTool | None = None,
        max_steps: int = MAX_STEPS,
        *,
        answer: Answer | None = None,
        apart: Sequence[Block] | None = None,
        on_mixed: Callable[[], None] = lambda: None,
    ) -> Turn:
        loop, prompt = TurnLoop(tools, run, max_steps, answer), storable(prompt)
        if apart is not None:
            system, message = opening(self.system_prompt(), apart, prompt)
            with ExitStack() as stack:
                try:
                    side = stack.enter_context(self._side_agent(system))
                except MindUnavailable:
                    raise
                except MindError as error:
                    # Such as an account that is at its limit of agents.
                    self._require_no_own_tools(error)
                    on_mixed()
                    prompt = opening(
                        "", [block for block in apart if not self.blocks.get(block.label)], prompt
                    )[1]
                else:
                    LettaTurn(self.client, side, loop, self._meter, lambda: None).take(message)
                    return loop.finish(kept_apart=True)
        if tools and not self._takes_tools:
            require_client_tools(read_agent(self.client, self.agent_id))
            self._takes_tools = True
        with self._compacting.after_this_turn():
            LettaTurn(self.client, self.agent_id, loop, self._meter, on_mixed).take(prompt)
        return loop.finish()

    @contextmanager
    def side_conversation(self) -> Iterator[Callable[[str], str]]:
        with self._side_agent(with_blocks(self.system_prompt(), self.blocks.attached())) as side:
            yield lambda text: LettaMind(self.client, side, self._meter).turn(text, max_steps=2).reply

    @contextmanager
    def _side_agent(self, system: str) -> Iterator[str]:
        """The id of a passing agent on the same model, with none of this one's messages, blocks or tools."""
        self.delete_side_agents()
        agent = read_agent(self.client, self.agent_id)
        with translated():
            side = self.client.agents.create(
                name=f"{agent.name} side conversation",
                agent_type=AGENT_TYPE,
                model=agent.model or omit,
                llm_config=omit if agent.model else cast(Any, agent.llm_config.model_dump(exclude_none=True)),
                context_window_limit=agent.llm_config.context_window,
                system=system,
                include_base_tools=False,
                initial_message_sequence=[],
                tags=[self._side_tag],
            )
        try:
            yield side.id
        finally:
            with suppress(MindUnavailable):
                delete_agent(self.client, side.id)

    def _require_no_own_tools(self, cause: MindError) -> None:
        """Letta offers an attached tool in every turn, and runs it without asking. Ours is only `ping`."""
        if names := [tool.name for tool in self.attached_tools() if tool.name != "ping"]:
            raise MindError(
                f"Letta made no second agent for a turn that reads strangers, and this one would offer "
                f"{', '.join(names)}. Make room for one more agent, or detach those tools. {cause}"
            )

    def delete_side_agents(self) -> None:
        """Those that a crash or an outage left behind."""
        for agent_id in tagged_agents(self.client, self._side_tag):
            delete_agent(self.client, agent_id)

    @translated()
    def history(self, limit: int = 20) -> list[Message]:
        if limit < 1:
            return []
        # At most every other row is Letta's bookkeeping, which the history leaves out.
        rows = self._last_rows(2 * min(limit, MAX_HISTORY) + 2)
        return [Message(kind, text, row["date"]) for row in rows for kind, text in parts(row)][-limit:]

    def compact(self) -> bool:
        return self._compacting.ask()

    def context(self) -> ContextUse:
        try:
            return self._counted_context()
        except (Missing, BadRequest, KeyError, TypeError):
            return self._estimated_context()

    def system_prompt(self) -> str:
        return read_agent(self.client, self.agent_id).system

    @translated()
    def set_system_prompt(self, text: str) -> None:
        self.client.agents.update(self.agent_id, system=storable(text))
        self.client.agents.recompile(self.agent_id)

    def attached_tools(self) -> list[AttachedTool]:
        tools = read_agent(self.client, self.agent_id, "agent.tools").tools
        attached = (
            AttachedTool(
                tool.id,
                tool.name or "",
                tool.tool_type == "custom",
                tool.description or "",
                cast(Any, tool.json_schema or {}).get("parameters") or {"type": "object", "properties": {}},
                partial(self._run_attached, tool.name or ""),
            )
            for tool in tools
        )
        return sorted(attached, key=lambda tool: tool.name)

    @translated()
    def _run_attached(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        done = self.client.agents.tools.run(name, agent_id=self.agent_id, args=dict(arguments))
        text = done.func_return if isinstance(done.func_return, str) else as_text(done.func_return)
        return ToolResult(text, ok=done.status == "success")

    def tool_env(self) -> dict[str, str]:
        secrets = read_agent(self.client, self.agent_id, "agent.secrets").secrets or ()
        return {secret.key: secret.value for secret in secrets}

    @translated()
    def update_tool_env(self, env: Mapping[str, str]) -> list[str]:
        # Letta replaces the whole set.
        merged = self.tool_env() | dict(env)
        self.client.agents.update(self.agent_id, secrets=merged)
        return sorted(merged)

    def close(self) -> None:
        self.client.close()

    @property
    def _side_tag(self) -> str:
        return f"magenta-side:{self.agent_id}"

    def _estimated_context(self) -> ContextUse:
        agent = read_agent(self.client, self.agent_id)
        count = max(0, len(agent.message_ids or ()) - 1)
        system, blocks = tokens(agent.system), tokens(render_blocks(self.blocks.attached()))
        messages = sum(tokens(message.content) for message in self.history(count))
        window = agent.llm_config.context_window or DEFAULT_WINDOW
        return ContextUse(window, system + blocks + messages, system, blocks, messages, count)

    @translated()
    def _counted_context(self) -> ContextUse:
        # The route is deprecated, and the SDK has no method for it: a server may well lack it.
        use = cast(dict[str, int], self.client.get(f"/v1/agents/{self.agent_id}/context", cast_to=object))
        return ContextUse(
            window=use["context_window_size_max"],
            used=use["context_window_size_current"],
            system=use["num_tokens_system"],
            blocks=use["num_tokens_core_memory"],
            messages=use["num_tokens_messages"] + use["num_tokens_summary_memory"],
            # Letta counts the system prompt as a message.
            message_count=use["num_messages"] - 1,
        )

    def _compact(self) -> bool:
        close_open_turn(self.client, self.agent_id)
        if len(read_agent(self.client, self.agent_id).message_ids or ()) < 4:
            return False
        # Letta discards a summary that replaces only one message, however long; then all are summarised.
        return self._summarised(omit) or self._summarised({"mode": "all"})

    def _summarised(self, settings: Any) -> bool:
        try:
            with translated():
                done = self.client.agents.messages.compact(self.agent_id, compaction_settings=settings)
        except BadRequest as error:
            if "failed to reduce" in str(error):
                return False
            raise
        # Letta gives no count of a summary's tokens.
        self._meter(1, 0)
        return done.num_messages_after < done.num_messages_before

    def _last_rows(self, count: int) -> list[Wire]:
        """Oldest first. Letta's own order varies by version, and its dates are in whole seconds."""

        def newest(limit: int) -> list[Wire]:
            page = self.client.agents.messages.list(self.agent_id, order="desc", limit=limit)
            return [message.model_dump(warnings=False) for message in page.items]

        rows = newest(count)
        if not rows or rows[0]["date"] < rows[-1]["date"]:
            return rows
        newest_first = rows[0]["date"] > rows[-1]["date"] or rows[0]["id"] in [row["id"] for row in newest(1)]
        return rows[::-1] if newest_first else rows
