"""Bringing an agent's model, prompt, tools and tool rules to what they should be."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from units.magenta.agent import Agent
from units.magenta.catalogue import all_tools, with_caps
from units.magenta.core import takeover
from units.magenta.core.home import Home, expanded
from units.magenta.errors import BadInput
from units.magenta.features.sandbox.files import SandboxTool, read_env, read_tools
from units.magenta.mind.checks import storable
from units.magenta.mind.interface import TOOL_ENV
from units.magenta.mind.prompt import built_in_prompt

if TYPE_CHECKING:
    from units.magenta.features.sandbox.reconcile import Registration

FILE_NAME = "system_prompt.md"


def own_prompt(home: Home) -> str | None:
    """The operator's, which takes the place of the built-in one."""
    path = home.path / (FILE_NAME if (home.path / FILE_NAME).exists() else takeover.PROMPT_FILE)
    try:
        text = path.read_text("utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise BadInput(f"{path} isn't UTF-8; save it as UTF-8") from None
    if not text.strip():
        raise BadInput(f"{path} is empty; write a prompt in it, or delete it to use the built-in one")
    return storable(text)


def sandbox_tools(home: Home, chosen: Sequence[str] = ()) -> list[SandboxTool]:
    """Those bundled and in the home's `tools` folder, or only the `chosen` names, files and folders."""
    names = {each for each in chosen if "/" not in each and not each.endswith(".py")}
    paths = [expanded(each) for each in chosen if each not in names]
    if missing := [path for path in paths if not path.exists()]:
        raise BadInput(f"there is no file {missing[0]}")
    local = {tool.name for tool in all_tools()}
    folder = home.path / "tools"
    tools = read_tools([*([folder] if folder.is_dir() else []), *paths], local)
    if unknown := names - local - {tool.name for tool in tools}:
        raise BadInput(f"there is no tool {min(unknown)}; `magenta tools register --list` names them")
    return [
        tool for tool in tools if not chosen or tool.name in names or {tool.path, tool.path.parent} & {*paths}
    ]


def registration(agent: Agent, chosen: Sequence[str] = (), with_env: bool = True) -> "Registration | None":
    """None for a mind that has no sandbox. The tools are checked first, before any account is needed."""
    tools = sandbox_tools(agent.home, chosen)
    if agent.config.mind != "letta":
        return None
    from units.magenta.features.sandbox.reconcile import Registration
    from units.magenta.mind.letta.mind import LettaMind

    env = read_env(agent.home) if with_env else {}
    assert isinstance(agent.mind, LettaMind)
    if with_env and (waiting := agent.store.get(TOOL_ENV)):
        env = waiting | agent.mind.tool_env() | env
    return Registration(agent.mind, tools, with_caps(agent.config), env, complete=not chosen)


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
