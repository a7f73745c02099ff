"""Whether the model can answer people, before any of them is kept waiting."""

from units.magenta.agent import Agent
from units.magenta.errors import MagentaError
from units.magenta.inbox.source import Context, Notification
from units.magenta.outbox.draft import Draft
from units.magenta.respond.observe import Observation
from units.magenta.respond.score import best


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
