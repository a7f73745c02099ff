"""What plugs into an agent. A feature that has hooks has an `install(agent)`."""
