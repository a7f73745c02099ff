"""What has to change for a Letta agent to have the wanted sandbox tools, tool rules and environment."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from letta_client.types import AgentState
from letta_client.types import Tool as LettaTool

from units.magenta.errors import BadInput, MagentaError
from units.magenta.features.sandbox.files import SandboxTool, local_only_names
from units.magenta.mind.letta.connection import read_agent, require_client_tools, translated
from units.magenta.mind.letta.mind import LettaMind
from units.magenta.turns.tool import Tool

TAG = "magenta"
_OUR_RULES = ("exit_loop", "max_count_per_step")


@dataclass(frozen=True)
class Change:
    what: str
    make: Callable[[], object]


@dataclass(frozen=True)
class Registration:
    mind: LettaMind
    tools: Sequence[SandboxTool]
    catalogue: Sequence[Tool]
    env: Mapping[str, str]
    complete: bool
    """Whether `tools` is all that there should be, so that others of ours are stale."""

    @translated()
    def changes(self) -> list[Change]:
        """Only looks. Raises BadInput for a tool that can't be registered on this agent."""
        agent = read_agent(self.mind.client, self.mind.agent_id, "agent.tools", "agent.secrets")
        require_client_tools(agent)
        return [*self._env(agent), *self._stale(agent), *self._missing(agent), *self._rules(agent)]

    def apply(self) -> Iterator[str]:
        """Make the changes, yielding each as it is made, and then look again."""
        for change in self.changes():
            with translated():
                change.make()
            yield change.what
        if left := self.changes():
            raise MagentaError(
                f"Letta took the changes, but still needs these: {'; '.join(each.what for each in left)}. "
                "Another agent may be registering tools of the same names; run this again."
            )

    def _env(self, agent: AgentState) -> Iterator[Change]:
        held = {secret.key: secret.value for secret in agent.secrets or ()}
        unset = {
            f"{tool.path}:{line}: the sandbox has no variable {name}; add it to the home's tools/env"
            for tool in self.tools
            for name, line in tool.variables.items()
            if name not in held and name not in self.env
        }
        if unset:
            raise BadInput("\n".join(["nothing was registered:", *sorted(unset)]))
        if names := sorted(name for name, value in self.env.items() if held.get(name) != value):
            yield Change(f"set {', '.join(names)}", partial(self.mind.update_tool_env, self.env))

    def _stale(self, agent: AgentState) -> Iterator[Change]:
        """Ours that are gone from the files, and namesakes of local tools, which skip preflight."""
        wanted = {tool.name for tool in self.tools}
        local = local_only_names(self.catalogue)
        for tool in agent.tools:
            gone = self.complete and TAG in (tool.tags or ())
            if tool.tool_type == "custom" and tool.name not in wanted and (gone or tool.name in local):
                detach = self.mind.client.agents.tools.detach
                yield Change(f"detach {tool.name}", partial(detach, tool.id, agent_id=agent.id))

    def _missing(self, agent: AgentState) -> Iterator[Change]:
        attached = {tool.name: tool for tool in agent.tools}
        for tool in self.tools:
            # Letta has one tool of each name for all of an account's agents.
            shared = attached.get(tool.name) or self._named(tool.name)
            someone_else_s = shared and TAG not in (shared.tags or ())
            if someone_else_s and tool.bundled:
                continue
            if shared and _is_current(shared, tool):
                if tool.name not in attached:
                    yield Change(f"attach {tool.name}", partial(self._attach, shared.id))
            elif shared and someone_else_s and (tool.name not in attached or shared.tool_type != "custom"):
                raise BadInput(
                    f"nothing was registered:\n{tool.path}:{tool.line}: the account already has a tool "
                    f"{tool.name}, which other agents may use; rename yours, or delete that one in Letta"
                )
            else:
                verb = "update" if tool.name in attached else "add"
                yield Change(f"{verb} {tool.name}", partial(self._upload, tool, attached.get(tool.name)))

    def _rules(self, agent: AgentState) -> Iterator[Change]:
        held = [rule.model_dump(exclude_none=True) for rule in agent.tool_rules or ()]
        names = {tool.name for tool in self.catalogue}
        wanted: list[Any] = [
            rule for rule in held if rule["tool_name"] not in names or rule["type"] not in _OUR_RULES
        ]
        for tool in self.catalogue:
            if tool.max_calls:
                wanted.append(
                    {"type": "max_count_per_step", "tool_name": tool.name, "max_count_limit": tool.max_calls}
                )
            if tool.ends_turn:
                wanted.append({"type": "exit_loop", "tool_name": tool.name})
        if any(rule not in held for rule in wanted) or any(rule not in wanted for rule in held):
            update = self.mind.client.agents.update
            yield Change(f"set {len(wanted)} tool rules", partial(update, agent.id, tool_rules=wanted))

    def _named(self, name: str) -> LettaTool | None:
        return next(iter(self.mind.client.tools.list(name=name, limit=1).items), None)

    def _upload(self, tool: SandboxTool, attached: LettaTool | None) -> None:
        uploaded = self.mind.client.tools.upsert(
            source_code=tool.source,
            json_schema=tool.schema,
            description=tool.schema["description"],
            pip_requirements=[{"name": name} for name in tool.requirements],
            tags=[TAG],
        )
        if attached and attached.id != uploaded.id:
            self.mind.client.agents.tools.detach(attached.id, agent_id=self.mind.agent_id)
        self._attach(uploaded.id)

    def _attach(self, tool_id: str) -> None:
        self.mind.client.agents.tools.attach(tool_id, agent_id=self.mind.agent_id)


def _is_current(held: LettaTool, tool: SandboxTool) -> bool:
    """The requirements are read from the source. So is the schema, but an earlier Magenta read less of it."""
    schema = held.json_schema or {}
    parameters: Any = schema.get("parameters") or {}
    return (held.source_code, schema.get("name"), parameters.get("properties", {})) == (
        tool.source,
        tool.name,
        tool.schema["parameters"]["properties"],
    )
