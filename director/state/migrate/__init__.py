"""Formats 1 and 2 of Live State and the journal. Nothing outside this package knows their shape.

`records` converts the bookkeeping as it is read, and `journals` the events. What only the plan can tell,
`completion` adds in the first run that has the plan's variables.
"""

from director.state.migrate.journals import events, replay
from director.state.migrate.records import Books, digests, read

__all__ = ["Books", "digests", "events", "read", "replay"]
