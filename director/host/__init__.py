"""This machine: secrets, services, notifications and per-user paths. Units may import it."""
