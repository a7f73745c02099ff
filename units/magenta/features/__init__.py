"""What plugs into an agent. Each feature keeps its own tools, and has an `install(agent)` if it has hooks."""
