"""Which features plug into an agent, given its config."""

import importlib

from units.magenta.hooks import Host


def install_features(agent: Host) -> None:
    """Each module has an `install(agent)` that adds to `agent.hooks`, and uses no network."""
    features = {
        "units.magenta.features.bluesky.install": agent.config.bluesky.on,
        "units.magenta.features.bluesky.records.install": agent.config.bluesky.on,
        "units.magenta.features.x.install": agent.config.x.enabled,
        "units.magenta.features.memory_record.install": agent.config.memory.enabled,
    }
    for module, wanted in features.items():
        if wanted:
            importlib.import_module(module).install(agent)
