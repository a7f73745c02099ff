"""The bottom layer's services, made once for an agent and handed to the parts above."""

from collections.abc import Callable

from units.magenta.core.budget import Budget
from units.magenta.core.clock import Clock
from units.magenta.core.config import Config
from units.magenta.core.halt import Halt
from units.magenta.core.home import Home
from units.magenta.core.masking import Masker
from units.magenta.core.store import Store
from units.magenta.core.store.events import Events


class Core:
    def __init__(
        self, home: Home, config: Config, store: Store, clock: Clock, secrets: Callable[[], set[str]]
    ) -> None:
        self.home, self.config, self.store, self.clock = home, config, store, clock
        self.masker = Masker(secrets)
        self.events = Events(store, clock, self.masker.mask)
        self.halt = Halt(store)
        self.budget = Budget(config.budget, self.events, clock)
