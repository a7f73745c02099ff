"""MEMORY=on: turns go to the memory record over HTTP, and its tools come back over MCP."""
