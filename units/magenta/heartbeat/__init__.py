"""When the agent wakes, and what for: nine pressures, and the tick that moves them."""
