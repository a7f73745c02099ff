"""Which sandbox tools, rules and environment an agent should have."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from units.magenta.agent import Agent
from units.magenta.catalogue import all_tools, with_caps
from units.magenta.core.home import Home, expanded
from units.magenta.errors import BadInput
from units.magenta.features.sandbox.environment import read_env
from units.magenta.features.sandbox.files import SandboxTool, read_tools
from units.magenta.mind.state import MindState

if TYPE_CHECKING:
    from units.magenta.features.sandbox.reconcile import Registration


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
    if with_env and (waiting := MindState(agent.store.db).tool_env()):
        env = waiting | agent.mind.tool_env() | env
    return Registration(agent.mind, tools, with_caps(agent.config), env, complete=not chosen)
