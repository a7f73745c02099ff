"""Ollama: its client, and the `director-ollama` command that plans/inference.ollama.md runs."""

import sys

# httpx imports its own command line, with rich and pygments, wherever it can. That takes longer than a probe.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
