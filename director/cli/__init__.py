"""The `director` command, and the renderers of its events."""

import gc

# Before any other import. A command makes few cycles, and the collector would be much of what it costs.
gc.set_threshold(100_000)
