"""Self-contained tools that run in Letta's sandbox: reading them, checking them and registering them."""
