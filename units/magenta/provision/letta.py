"""The life of a Letta agent. Only one that this home created is ever deleted."""

import difflib
import json
import uuid
from collections.abc import Iterator
from contextlib import suppress

from director.common.files import write_atomic
from units.magenta.agent import Agent
from units.magenta.errors import BadInput
from units.magenta.mind.letta.connection import (
    BadRequest,
    Missing,
    create_agent,
    delete_agent,
    read_agent,
    tagged_agents,
    translated,
)
from units.magenta.mind.letta.memory import LettaBlocks
from units.magenta.mind.letta.mind import LettaMind
from units.magenta.mind.opening import created_key, letta_client
from units.magenta.provision.transfer import keep, snapshot


class LettaAccount:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._store = agent.store
        self._key = created_key(agent.config)
        self._client = agent.closing.enter_context(letta_client(agent.config))

    @translated()
    def check(self) -> None:
        self._client.agents.list(limit=1)

    def check_model(self, model: str) -> None:
        """Letta retires models, so a handle that once worked is asked about too."""
        with translated():
            handles = sorted({each.handle for each in self._client.models.list() if each.handle})
        if model not in handles:
            nearest = difflib.get_close_matches(model, handles, n=len(handles) or 1, cutoff=0)
            choices = ", ".join(nearest) or "it lists none"
            raise BadInput(f"Letta has no model {model}; set LETTA_MODEL to one that it has: {choices}")

    def created(self) -> str | None:
        """The agent that this home created, if it still exists."""
        agent_id: str | None = self._store.get(self._key)
        if not agent_id and (tag := self._store.get(f"{self._key} tag")):
            # The answer to its creation may have been lost.
            agent_id = next(iter(tagged_agents(self._client, tag)), None)
            if agent_id:
                self._store.put(self._key, agent_id)
        with suppress(Missing):
            return agent_id and read_agent(self._client, agent_id).id
        return None

    def current(self) -> str | None:
        """The agent in use. One that the config names must exist."""
        borrowed = self._agent.config.letta.agent_id
        return read_agent(self._client, borrowed).id if borrowed else self.created()

    def create(self, model: str, embedding: str) -> str:
        self.check_model(model)
        tag = self._store.get(f"{self._key} tag") or f"magenta-home:{uuid.uuid4()}"
        self._store.put(f"{self._key} tag", tag)
        try:
            agent_id = create_agent(self._client, self._agent.config.agent_name, model, embedding, [tag])
        except Missing:
            if not embedding:
                raise
            raise BadInput(f"Letta has no embedding model {embedding}; correct LETTA_EMBEDDING") from None
        self._store.put(self._key, agent_id)
        return agent_id

    def model_of(self, agent_id: str) -> str:
        state = read_agent(self._client, agent_id)
        return state.model or state.llm_config.model

    def set_model(self, agent_id: str, model: str) -> None:
        self.check_model(model)
        with translated():
            self._client.agents.update(agent_id, model=model)

    def delete_created(self) -> Iterator[str]:
        """Export the created agent, then delete it with its blocks and archive. Yields what was done."""
        if agent_id := self.created():
            mind = LettaMind(self._client, agent_id)
            yield from self._export(mind)
            # Both outlive their agent, and can't be found once it has gone.
            blocks, archives = LettaBlocks(self._client, agent_id).made_here(), self._own_archives(agent_id)
            self._store.put(f"{self._key} parts", " ".join([*blocks, *archives]))
            mind.delete_side_agents()
            delete_agent(self._client, agent_id)
            yield f"deleted {agent_id}"
        for part in (self._store.get(f"{self._key} parts") or "").split():
            with suppress(Missing), translated():
                (self._client.blocks if part.startswith("block-") else self._client.archives).delete(part)
        for suffix in (" parts", " tag", ""):
            self._store.put(self._key + suffix, None)

    def _export(self, mind: LettaMind) -> Iterator[str]:
        export = snapshot(self._agent, mind).model_copy(update={"mind": "letta"})
        path = keep(self._agent, export)
        yield f"exported {export.summary()} to {path}"
        try:
            with translated():
                agent_file = self._client.agents.export_file(mind.agent_id)
        except (Missing, BadRequest) as error:
            yield f"warning: its messages were not exported. {error}"
        else:
            write_atomic(path.with_suffix(".af"), _masked(self._agent, agent_file).encode())
            yield f"exported Letta's own agent file, with its recent messages, to {path.with_suffix('.af')}"

    @translated()
    def _own_archives(self, agent_id: str) -> list[str]:
        """The one that Letta made for the agent, unless someone has since shared it."""
        name = f"{read_agent(self._client, agent_id).name}'s Archive"
        own = []
        for archive in self._client.archives.list(agent_id=agent_id, name=name).items:
            # The SDK has no method for this route. A server without it keeps the archive.
            with suppress(Missing), translated():
                users = self._client.get(f"/v1/archives/{archive.id}/agents", cast_to=object)
                if isinstance(users, list) and all(user["id"] == agent_id for user in users):
                    own.append(archive.id)
        return own


def _masked(agent: Agent, agent_file: str) -> str:
    return json.dumps(agent.masker.mask_within(json.loads(agent_file)), ensure_ascii=False)
