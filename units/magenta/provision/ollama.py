"""Whether an Ollama model can be this agent's mind."""

from units.magenta.agent import Agent
from units.magenta.errors import MagentaError
from units.magenta.mind.ollama.mind import OllamaMind
from units.magenta.mind.prompt import tokens
from units.magenta.turns import offer


def check_model(agent: Agent) -> str:
    mind = agent.mind
    assert isinstance(mind, OllamaMind)
    model, use = mind.model(), mind.context()
    if "tools" not in model.capabilities:
        raise MagentaError(
            f"{model.name} can't call tools. Choose a BASE_MODEL that can, such as qwen3, "
            "in plans/inference.ollama.md."
        )
    tools = offer.specs("operator", {tool.name: tool for tool in agent.turns.offered("operator")})
    fixed = use.system + use.blocks + tokens([tool.wire() for tool in tools if tool.listed])
    room = f"about {fixed} of its {model.window} tokens go to the prompt, blocks and tools"
    if fixed + model.answer_room > model.window:
        raise MagentaError(
            f"{model.name} has no room to talk: {room}. Raise NUM_CTX in plans/inference.ollama.md."
        )
    advice = (
        "\nwarning: it will summarise often; raise NUM_CTX if you can" if fixed > model.window / 2 else ""
    )
    return f"{model.name} can call tools; {room}{advice}"
