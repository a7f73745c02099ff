"""Bluesky: the client, its notifications, and the handlers that write to it."""
