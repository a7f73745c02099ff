"""The agent's settings: what they are, where they come from, and how a plan writes them."""

from units.magenta.core.config.load import Config, load_config

__all__ = ["Config", "load_config"]
