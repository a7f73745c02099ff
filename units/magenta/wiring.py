"""Which features plug into an agent, given its config."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from units.magenta.agent import Agent


def install_features(agent: "Agent") -> None:
    """Each module has an `install(agent)` that adds to `agent.hooks`, and uses no network."""
    features = {
        "units.magenta.features.bluesky.install": agent.config.bluesky.on,
        "units.magenta.features.bluesky.records.repository": agent.config.bluesky.on,
        "units.magenta.features.x.platform": agent.config.x.enabled,
        "units.magenta.features.memory_record": agent.config.memory.enabled,
    }
    for module, wanted in features.items():
        if wanted:
            importlib.import_module(module).install(agent)
