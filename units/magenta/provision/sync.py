"""Bringing an agent's model, prompt, tools and tool rules to what they should be."""

from collections.abc import Iterator

from units.magenta.agent import Agent
from units.magenta.mind.prompt import built_in_prompt
from units.magenta.provision.prompt import own_prompt
from units.magenta.provision.sandbox_tools import registration


def sync(agent: Agent, model: str = "", dry_run: bool = False) -> Iterator[str]:
    """Yields each change. A borrowed agent keeps its model, and its prompt unless the home has one."""
    tools = registration(agent)
    prompt = own_prompt(agent.home)
    ours = True
    if tools:
        from units.magenta.provision.letta import LettaAccount

        account, agent_id = LettaAccount(agent), tools.mind.agent_id
        ours = account.created() == agent_id
        yield from (change.what for change in tools.changes()) if dry_run else tools.apply()
        if ours and model and account.model_of(agent_id) != model:
            if not dry_run:
                account.set_model(agent_id, model)
            yield f"set the model to {model}"
    wanted = prompt or (ours and built_in_prompt())
    if wanted and agent.mind.system_prompt() != wanted:
        if not dry_run:
            agent.mind.set_system_prompt(wanted)
        yield "set the system prompt"
