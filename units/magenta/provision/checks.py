"""Whether a model can be this agent's mind, before anyone is kept waiting."""

from units.magenta.agent import Agent
from units.magenta.errors import MagentaError
from units.magenta.inbox.source import Context, Notification
from units.magenta.mind.ollama.mind import OllamaMind
from units.magenta.mind.prompt import tokens
from units.magenta.outbox.draft import Draft
from units.magenta.respond.candidate import best
from units.magenta.respond.observe import Observation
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


def answer_a_mention(agent: Agent) -> str:
    """The reply to a made-up one, which gets the same turn and attempts as a real one. It makes no draft."""
    text = "Hello! What is your favourite season, and why?"
    made_up = Notification("check", "bluesky", "mention", "operator", "operator", agent.clock(), text)
    observation, outcome = Observation(made_up, Context("")), ""
    for _ in range(agent.config.flow.max_attempts):
        proposal = agent.hooks.propose(agent, observation)
        chosen = best(proposal.candidates, observation, agent.config.flow).candidate
        if chosen.action_type == "reply":
            return agent.masker.mask(" / ".join(Draft(text=chosen.text).posts))
        outcome = proposal.failure or f"it chose to {chosen.action_type}"
    raise MagentaError(f"the model gave no reply to a plain mention: {outcome}. Choose a stronger model.")
