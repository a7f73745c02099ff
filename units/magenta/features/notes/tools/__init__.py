"""Tools for the agent's memory."""
